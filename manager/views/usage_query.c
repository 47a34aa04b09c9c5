#include "manager/views/usage_query.h"

#include <stdlib.h>
#include <string.h>

#include "manager/views/accounting.h"

enum {
    STEP_ATTEMPTS = 1024
};

struct usage_query {
    struct jobs *jobs;
    struct statement *statement;
    int64_t frozen_at;
    bool has_ended_spans;
    int64_t now;              /* on the steady clock: when the last of those was read */
    struct attempt **running; /* open, in order of ID, and yet to be counted */
    size_t count;
};

struct usage_query *usage_query_create(struct jobs *jobs, const struct statement_query *wanted,
                                       struct error *error)
{
    struct statement *statement = statement_create(wanted, error);
    if (!statement)
        return NULL;
    struct usage_query *query = memory_allocate(sizeof *query);
    *query = (struct usage_query){jobs, .statement = statement, .frozen_at = wanted->frozen_at};
    return query;
}

void usage_query_destroy(struct usage_query *query)
{
    stream_unsubscribe(jobs_stream(query->jobs), query);
    while (query->count > 0)
        attempt_index_close(&query->running[--query->count]);
    free((void *)query->running);
    statement_destroy(query->statement);
    free(query);
}

static int add_span(struct usage_query *query, struct metering_span span, struct error *error)
{
    if (span.end > query->now)
        span.end = query->now;
    return statement_add_span(query->statement, &span, error);
}

/* A span that ends before its attempt's turn has come would otherwise be in neither part. */
static int follow_recharge(void *context, const struct job_change *change, struct error *error)
{
    (void)error;
    struct usage_query *query = context;
    struct error found_again_by_next_step;
    if (change->type == JOB_RECHARGED && query->count > 0 &&
        strcmp(change->attempt->row.id, query->running[query->count - 1]->row.id) <= 0)
        add_span(query, accounting_span_before(change), &found_again_by_next_step);
    return 0;
}

int usage_query_step(struct usage_query *query, struct error *error)
{
    if (!query->has_ended_spans) {
        query->now = query->frozen_at ? query->frozen_at : clock_steady();
        int more = statement_step(query->statement, jobs_store(query->jobs),
                                  clock_date_of(query->now), error);
        if (more != 0)
            return more;
        query->has_ended_spans = true;
        query->running = attempt_index_open_charged(jobs_attempts(query->jobs), &query->count);
        stream_subscribe(jobs_stream(query->jobs),
                         (struct stream_subscriber){query, .record = follow_recharge});
    }
    for (int counted = 0; counted < STEP_ATTEMPTS && query->count > 0; counted++) {
        SCOPED(attempt_index_close) struct attempt *attempt = query->running[--query->count];
        if (add_span(query, metering_last_span(&attempt->row, query->now), error) < 0)
            return -1;
    }
    return query->count > 0;
}

json_t *usage_query_describe(const struct usage_query *query)
{
    return statement_describe(query->statement);
}
