/* What the manager itself may do to objects, and how it hears of users' writes. */
#pragma once

#include "manager/objects/objects.h"

/* Start from `SCOPED(object_release) struct object object = {0};`. */
struct object {
    int64_t id; /* rises with age, and is never reused */
    const struct resource *resource;
    json_t *body;
};

void object_release(struct object *object);
const char *object_name(const json_t *body);
const char *object_namespace(const json_t *body);

/* Each returns 1 if found and 0 if not. */
int objects_find(struct objects *objects, const struct resource *resource, const char *namespace,
                 const char *name, struct object *object, struct error *error);
int objects_find_id(struct objects *objects, int64_t id, struct object *object,
                    struct error *error);
int objects_exists(struct objects *objects, int64_t id, struct error *error);
/* No stored object has a higher ID. */
int objects_newest_id(struct objects *objects, int64_t *id, struct error *error);
/* As objects_find(), but a missing object is ERROR_NOT_FOUND. */
int objects_require(struct objects *objects, const struct resource *resource, const char *namespace,
                    const char *name, struct object *object, struct error *error);
/* ERROR_NOT_FOUND and ERROR_CONFLICT, in Kubernetes' wording. */
int objects_not_found(const struct resource *resource, const char *name, struct error *error);
int objects_modified(const struct resource *resource, const char *name, struct error *error);
/* A new array of the objects in a namespace, or with NULL in all. For kinds that have few. */
json_t *objects_list(struct objects *objects, const struct resource *resource,
                     const char *namespace, struct error *error);

/* Stores the manager's edit of a found object, which leaves its labels alone. The edit is not
 * checked, and the hook does not hear of it. */
int objects_put(struct objects *objects, struct object *object, struct error *error);

/* The same for a job, of which it stores only the status, `suspend` and the annotations that the
 * manager owns, and so leaves the manifest as it was written. The body may be an outline; see
 * adapter_outline(). `cluster` may be NULL. */
int objects_put_state(struct objects *objects, const struct object *origin, enum job_state state,
                      const char *cluster, struct error *error);

/* `type` is "Normal" or "Warning". The Event expires by itself. */
int objects_add_event(struct objects *objects, const json_t *about, const char *type,
                      const char *reason, const char *message, struct error *error);

/* At `instant`, objects_expire() deletes the object as a user would. These times are all on the
 * steady clock. */
int objects_set_expiry(struct objects *objects, int64_t id, int64_t instant, struct error *error);
/* The job finished at `instant`, from which its retention counts. */
int objects_set_finished(struct objects *objects, int64_t id, int64_t instant, struct error *error);
/* Deletes a bounded number of objects whose time has come. */
int objects_expire(struct objects *objects, int64_t now, struct error *error);
/* No object expires before this. */
int64_t objects_next_expiry(const struct objects *objects);

/* One valid write on its way through. */
struct write {
    const struct write_request *request;
    struct findings *findings;
    const json_t *old; /* NULL on creation */
    struct object
        object; /* on deletion, the body is `old`, which may lack all but its type and metadata */
    /* For one hook to pass from `check` to `stored`. The write frees it. */
    void *note;
    void (*free_note)(void *note);
};

/* Any callback may be NULL. Hooks are called in the order in which they were added. */
struct write_hook {
    void *context;
    /* May fill gaps in a user's object before it is validated. */
    int (*prepare)(void *context, struct write *write, struct error *error);
    /* May refuse or correct the valid object, before it is compared with the old. */
    int (*admit)(void *context, struct write *write, struct error *error);
    /* May refuse the write, and changes nothing else. Also called for dry runs and reviews. */
    int (*check)(void *context, struct write *write, struct error *error);
    /* Acts on the write in its transaction, which a failure dooms. */
    int (*stored)(void *context, struct write *write, struct error *error);
    /* A write of an object that is no job or Event has been rolled back. This is the object as it
     * is stored, or if it does not exist, as it was written. It must not write. */
    int (*undone)(void *context, const struct object *object, bool exists, struct error *error);
};

void objects_add_hook(struct objects *objects, struct write_hook hook);
/* Drops the hooks that have this context. */
void objects_remove_hooks(struct objects *objects, const void *context);

/* For when what a failed transaction wrote cannot be read back, so that memory and the database
 * disagree. It logs the cause and ends the process, which leaves every job running. */
_Noreturn void objects_give_up(const struct error *cause);
