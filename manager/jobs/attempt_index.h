/* The attempts in memory: all that are owed (see attempt_is_owed()), and any other while someone
 * has it open. */
#pragma once

#include "manager/jobs/job.h"

struct attempt_index;
struct scheduler;

/* Start from `SCOPED(attempt_index_close) struct attempt *attempt = NULL;`. It stays NULL if there
 * is no such attempt. An open attempt stays valid, whatever happens to it. */
int attempt_index_open(struct attempt_index *attempts, const char *id, struct attempt **attempt,
                       struct error *error);
/* Opens one that is in memory, and returns it. */
struct attempt *attempt_index_keep_open(struct attempt *attempt);
/* Opens every charged one. The caller frees the array. */
struct attempt **attempt_index_open_charged(struct attempt_index *attempts, size_t *count);
void attempt_index_close(struct attempt **attempt);

/* Each gives an owed attempt that is valid until one next changes, or NULL. The second gives the
 * next by ID after `id`, which may be "", on one cluster or with NULL on any. */
struct attempt *attempt_index_find_owed(const struct attempt_index *attempts, const char *id);
struct attempt *attempt_index_next_owed(const struct attempt_index *attempts, const char *cluster,
                                        const char *id);

/* The same among those that are troubled (see attempt_is_troubled()), on any cluster. */
struct attempt *attempt_index_next_troubled(const struct attempt_index *attempts, const char *id);

struct attempt_counts {
    size_t charged;
    /* Among those. */
    size_t doubted;
    size_t ending;
    size_t broken;   /* it runs below its minimum */
    size_t stranded; /* it is ending, and has a pod on a lost node */
};

struct attempt_counts attempt_index_count(const struct attempt_index *attempts,
                                          const char *cluster);

/* The rest is for this folder. */

struct attempt_index *attempt_index_create(struct store *store, struct scheduler *scheduler);
/* Leaves the charges to the scheduler. No attempt may be open. */
void attempt_index_destroy(struct attempt_index *attempts);

/* Enters an attempt, which is open, and takes over the row. */
struct attempt *attempt_index_add(struct attempt_index *attempts, struct attempt_row *row);
/* Those that are charged and have a stranded pod, whether or not they are ending. */
struct attempt *attempt_index_next_stranded(const struct attempt_index *attempts, const char *id);
bool attempt_index_is_stranded(const struct attempt *attempt);
/* Call it after changing an attempt's life, doubt, pods or placement. */
void attempt_index_refile(struct attempt *attempt);
/* Has the scheduler count a charged attempt afresh, as its row has it. */
void attempt_index_recharge(struct attempt *attempt);
/* Tells the scheduler where a charged attempt's pods are. */
void attempt_index_charge_pods(struct attempt *attempt);
/* Drops an attempt and its charge from memory alone, so that it can be loaded again. */
void attempt_index_forget(struct attempt_index *attempts, const char *id);
