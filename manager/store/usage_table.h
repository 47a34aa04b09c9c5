/* The GPU and CPU time of spans that have ended. In a span, an attempt's charge does not change.
 *
 * Time is cut into periods, numbered from the Unix epoch. Spans that began in one period and
 * ended in another, under the same names, share a row. So a span costs one write however long
 * it was, and any range of whole periods can be summed exactly. */
#pragma once

#include "common/base/clock.h"
#include "manager/store/store.h"

/* Midnight in every time zone is the edge of a period. */
#define USAGE_PERIOD (15 * CLOCK_MINUTE)

/* In GPUs or cores, times milliseconds. */
struct usage_amounts {
    double first; /* in the first period */
    double each;  /* in each of those between */
    double last;  /* in the last, if that is not also the first */
};

/* The strings are borrowed. */
struct usage_row {
    int64_t first_period;
    int64_t last_period;
    const char *namespace;
    const char *queue;
    const char *cluster;
    const char *flavor;
    bool preempted;
    struct usage_amounts gpu;
    struct usage_amounts cpu;
};

/* Adds to the row that has the same periods and names, in the open transaction. */
int usage_table_add(struct store *store, const struct usage_row *row, struct error *error);

/* Visits the rows whose last period is `*period` or later, in that order. After a few thousand it
 * stops between two periods, moves `*period` to the later one, and returns 1. New rows are only
 * ever in the present period, so a scan in such steps misses none. `visit` must not write. */
int usage_table_scan(struct store *store, int64_t *period,
                     void (*visit)(void *context, const struct usage_row *row), void *context,
                     struct error *error);

/* Deletes a batch of the rows that ended before `instant`. Returns 1 if there were any. */
int usage_table_prune(struct store *store, int64_t instant, struct error *error);
/* The edge of a period, before which pruning has left the table incomplete; or 0. */
int usage_table_complete_since(struct store *store, int64_t *instant, struct error *error);
