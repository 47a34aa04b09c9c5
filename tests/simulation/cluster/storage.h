/* A model cluster's etcd: its objects, and the history of their changes.
 *
 * Objects are filed by their resource's plural and their name, since all that have a namespace are
 * in one. A stored object is never changed, and lasts as long as the storage. */
#pragma once

#include "common/base/map.h"
#include "common/document/tree.h"

struct storage;

struct storage_change {
    const char *plural;
    const json_t *before; /* NULL for a creation */
    const json_t *after;  /* for a removal, the object as it last stood, with a new version */
    bool is_removal;
    bool by_client; /* through the API, and not by one of the cluster's own controllers */
    int64_t at;     /* world_elapsed() */
};

typedef void storage_listener(void *context, const struct storage_change *change);

struct storage *storage_create(void);
void storage_destroy(struct storage *storage);
/* The listener hears each change as it is made, and must not write. */
void storage_subscribe(struct storage *storage, storage_listener *listener, void *context);
/* Says who makes the changes that follow. */
void storage_set_by_client(struct storage *storage, bool by_client);

/* By name. While going through them, a caller may replace or remove the present one. */
struct map *storage_objects(struct storage *storage, const char *plural);
const json_t *storage_get(struct storage *storage, const char *plural, const char *name);
/* The object with the name and UID of `known`, as it is now, or NULL. */
const json_t *storage_refresh(struct storage *storage, const char *plural, const json_t *known);

/* Creates or replaces, and takes over the reference. An object that has not changed keeps its
 * version. Returns the stored object. */
const json_t *storage_put(struct storage *storage, const char *plural, json_t *object);
/* Takes over the reference to `status`. */
void storage_set_status(struct storage *storage, const char *plural, const json_t *object,
                        json_t *status);
void storage_remove(struct storage *storage, const char *plural, const json_t *object);

/* Changes are numbered from 1, and that number is the object's resourceVersion. */
int64_t storage_version(const struct storage *storage);
const struct storage_change *storage_change_at(const struct storage *storage, int64_t version);

const char *storage_name_of(const json_t *object);
const char *storage_uid_of(const json_t *object);
bool storage_is_deleting(const json_t *object);
