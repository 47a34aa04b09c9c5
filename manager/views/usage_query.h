/* Draws up a usage statement in steps: first from the spans that have ended, and then from those
 * that were under way when the last of those was read. So none is missed, or counted twice. */
#pragma once

#include "manager/jobs/jobs.h"
#include "manager/usage/statement.h"

struct usage_query;

struct usage_query *usage_query_create(struct jobs *jobs, const struct statement_query *wanted,
                                       struct error *error);
void usage_query_destroy(struct usage_query *query);

/* Returns 1 while there is more to do. */
int usage_query_step(struct usage_query *query, struct error *error);
/* See statement_describe(). */
json_t *usage_query_describe(const struct usage_query *query);
