/* What a move takes to the cluster. Private to this folder. */
#pragma once

#include "manager/attach/upstream.h"
#include "manager/move/move.h"
#include "manager/objects/owner.h"

/* The IDs of stored objects: the configuration, with namespaces first, and then the unfinished
 * jobs, oldest first. Start from `SCOPED(cargo_release) struct cargo cargo = {0};`. */
struct cargo {
    int64_t *ids;
    size_t count;
    size_t capacity;
    size_t namespace_count;
};

int cargo_list(struct store *store, struct objects *objects, struct cargo *cargo,
               struct error *error);
void cargo_release(struct cargo *cargo);

/* Remarks on each job that cannot move, and returns how many there are. */
int cargo_check(struct store *store, struct objects *objects, const struct cargo *cargo,
                const struct move_options *options, struct error *error);

/* The object as the cluster is to have it. A job is marked as the webhook would have marked it, but
 * for its ticket. New reference. */
json_t *cargo_manifest(const struct object *object, const struct upstream *upstream);
/* "Job team/train", for the caller to free(). */
char *cargo_title(const struct object *object);
