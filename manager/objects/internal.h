/* Shared by the files of this folder. */
#pragma once

#include "manager/objects/owner.h"

struct objects {
    struct store *store;
    struct feed *feed;
    struct write_hook *hooks;
    size_t hook_count;
    struct retention retention;
    int64_t next_expiry;
};

/* Gives the object the next resourceVersion, changes its row, and adds the change to the feed. With
 * CHANGE_ADDED it also gives the object its ID. `old` is the body before a modification, or NULL if
 * its labels are the same. With `stored`, the object's text, the body need have only its head. */
int objects_record(struct objects *objects, enum change_type type, struct object *object,
                   const json_t *old, const char *stored, struct error *error);

/* Deletes an object as a user would, given its stored text. */
int write_delete_stored(struct objects *objects, int64_t id, const struct resource *resource,
                        const char *text, struct error *error);

/* Sets the UID and creation time. */
void objects_stamp_new(json_t *body);

/* Something expires `delay` after `instant`. Either may be CLOCK_NEVER. */
void expiry_note(struct objects *objects, int64_t instant, int64_t delay);
/* Deletes a bounded number of the objects in a namespace. Returns 1 if there may be more. */
int expiry_empty_namespace(struct objects *objects, const char *namespace, struct error *error);
