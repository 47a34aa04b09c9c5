#include "manager/views/usage_query.h"

#include <stdlib.h>

enum {
    STEP_ATTEMPTS = 1024
};

struct usage_query {
    struct jobs *jobs;
    struct statement *statement;
    bool has_ended_attempts;
    struct attempt **running; /* open, and yet to be counted */
    size_t count;
};

struct usage_query *usage_query_create(struct jobs *jobs, const struct statement_query *wanted,
                                       struct error *error)
{
    struct statement *statement = statement_create(wanted, error);
    if (!statement)
        return NULL;
    struct usage_query *query = memory_allocate(sizeof *query);
    *query = (struct usage_query){jobs, .statement = statement};
    return query;
}

void usage_query_destroy(struct usage_query *query)
{
    while (query->count > 0)
        attempt_index_close(&query->running[--query->count]);
    free((void *)query->running);
    statement_destroy(query->statement);
    free(query);
}

int usage_query_step(struct usage_query *query, struct error *error)
{
    if (!query->has_ended_attempts) {
        int more = statement_step(query->statement, jobs_store(query->jobs), clock_now(), error);
        if (more != 0)
            return more;
        query->has_ended_attempts = true;
        query->running = attempt_index_open_charged(jobs_attempts(query->jobs), &query->count);
    }
    for (int counted = 0; counted < STEP_ATTEMPTS && query->count > 0; counted++) {
        SCOPED(attempt_index_close) struct attempt *attempt = query->running[--query->count];
        if (statement_add_running(query->statement, &attempt->row, error) < 0)
            return -1;
    }
    return query->count > 0;
}

json_t *usage_query_describe(const struct usage_query *query)
{
    return statement_describe(query->statement);
}
