/* GPU-hours and CPU-hours over a range of time, summed in bounded steps. */
#pragma once

#include "manager/usage/metering.h"

/* Usage by job is kept apart; see manager/views/job_usage.h. */
#define STATEMENT_BY_JOB "job"

struct statement;

struct statement_query {
    /* Some of namespace, queue, cluster and flavor, separated by commas. */
    const char *by;
    /* Each is the edge of a USAGE_PERIOD, but `until` may be CLOCK_NEVER. */
    int64_t since;
    int64_t until;
    json_t *namespaces; /* an array of those to count, or NULL for all */
    int64_t frozen_at;  /* a steady instant that stands for the present, or 0 */
};

/* The steady instant up to which running attempts count. */
int64_t statement_present(const struct statement_query *query);

/* A fault is ERROR_BAD_REQUEST. */
int statement_check_range(const struct statement_query *query, struct error *error);
/* A new reply that has `since`, `until` and, if it applies, `completeSince`. */
json_t *statement_describe_range(const struct statement_query *query, int64_t now,
                                 int64_t complete_since);

/* Keeps a reference to the namespaces. A fault in the query is ERROR_BAD_REQUEST. */
struct statement *statement_create(const struct statement_query *query, struct error *error);
void statement_destroy(struct statement *statement);

/* Counts the spans that have ended, also those that end between steps. `now` is a date. Returns 1
 * if there is more to do. */
int statement_step(struct statement *statement, struct store *store, int64_t now,
                   struct error *error);
/* Counts one that had not ended at the last of those steps. */
int statement_add_span(struct statement *statement, const struct metering_span *span,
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
