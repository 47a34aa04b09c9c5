/* Stamped mirrors that no charged attempt accounts for: another manager's, or those that this one
 * lost track of when it was restored from a backup. They take room, and are never stopped unasked.
 * One whose job is waiting is adopted before anything more is placed. */
#pragma once

#include "manager/recovery/restore.h"

struct orphans;

struct orphans *orphans_create(struct jobs *jobs, struct clusters *clusters,
                               struct restore *restore);
/* Call it after clusters_destroy(). Accepts NULL. */
void orphans_destroy(struct orphans *orphans);

/* Valid until control returns to the event loop. */
struct orphan {
    char *id;
    struct report_origin origin; /* its texts may be NULL */
    enum job_state state;
    bool is_adoptable;
};

size_t orphans_count(const struct orphans *orphans, const char *cluster);
/* NULL if there is none. */
const struct orphan *orphans_find(const struct orphans *orphans, const char *cluster,
                                  const char *id);
/* At most `limit` of those whose IDs come after `after`, which may be "", in order. They come as a
 * new array of {"attempt", "kind", "namespace", "name", "state", "manager", "foreign"}. The last
 * says that `manager` is another. */
json_t *orphans_describe(struct orphans *orphans, const char *cluster, const char *after,
                         size_t limit);
/* It is about to be removed, and so must not be adopted. */
void orphans_renounce(struct orphans *orphans, const struct orphan *orphan);
