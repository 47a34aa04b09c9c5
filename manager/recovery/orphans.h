/* Stamped mirrors that no charged attempt accounts for: another manager's, or those that this one
 * lost track of when it was restored from a backup. They take room, and are never stopped unasked.
 * One whose job is waiting is adopted before anything more is placed.
 *
 * An attached manager knows more, from its cluster. So it also takes back those of its own whose
 * jobs have gone on without them, have finished, or have been deleted. */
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
/* Finds out whether an orphan's origin has been deleted, for one that the store has no job for. */
struct orphan_inquirer {
    void *context;
    void (*inquire)(void *context, const char *cluster, const struct orphan *orphan);
};

/* With {0}, there is none. */
void orphans_set_inquirer(struct orphans *orphans, struct orphan_inquirer inquirer);
/* True while one has yet to be adopted, taken back, or handed to the inquirer. */
bool orphans_have_work(const struct orphans *orphans);
/* The inquirer's answer: its origin has been deleted. */
void orphans_disown(struct orphans *orphans, const struct orphan *orphan);

/* It is about to be removed, and so must not be adopted. */
void orphans_renounce(struct orphans *orphans, const struct orphan *orphan);
