/* GPU-hours and CPU-hours over a range of time, summed in bounded steps. */
#pragma once

#include "manager/store/attempt_table.h"

struct statement;

struct statement_query {
    /* Some of namespace, queue, cluster and flavor, separated by commas. */
    const char *by;
    /* Each is the edge of a USAGE_PERIOD, but `until` may be CLOCK_NEVER. */
    int64_t since;
    int64_t until;
    json_t *namespaces; /* an array of those to count, or NULL for all */
};

/* Keeps a reference to the namespaces. A fault in the query is ERROR_BAD_REQUEST. */
struct statement *statement_create(const struct statement_query *query, struct error *error);
void statement_destroy(struct statement *statement);

/* Counts attempts that have ended, also those that end between steps. Returns 1 if there is more to
 * do. */
int statement_step(struct statement *statement, struct store *store, int64_t now,
                   struct error *error);
/* Counts one that was running at the last of those steps. */
int statement_add_running(struct statement *statement, const struct attempt_row *attempt,
                          struct error *error);

/* After the last step, a new reference to:
 *
 *   {"since": "RFC 3339", "until": "..", "by": ["namespace"],
 *    "completeSince": "..",              only if usage from the start of the range has been pruned
 *    "items": [{"namespace": "a", "gpuHours": 1.5, "cpuHours": 12,
 *               "preemptedGpuHours": 0.5, "preemptedCpuHours": 4}],
 *    "total": {"gpuHours": ..}}
 *
 * The items with the most GPU-hours come first. */
json_t *statement_describe(const struct statement *statement);
