/* Usage by job: the whole life of each job that has been placed, and was alive within a range. */
#pragma once

#include "manager/jobs/jobs.h"
#include "manager/usage/statement.h"

struct job_usage_page;

/* Of the jobs with an ID below `before`, at most `limit`, newest first. It takes the range and the
 * namespaces from the query, and keeps a reference to the latter. */
struct job_usage_page *job_usage_page_create(struct jobs *jobs, const struct statement_query *query,
                                             int64_t before, int64_t limit, struct error *error);
/* Has it tell what each job asked for too. Call it before the first step. */
void job_usage_page_show_requests(struct job_usage_page *page);
void job_usage_page_destroy(struct job_usage_page *page);

/* Returns 1 while there is more to do. */
int job_usage_page_step(struct job_usage_page *page, struct error *error);
/* After the last step, the reply that docs/usage.md describes. New reference. */
json_t *job_usage_page_describe(const struct job_usage_page *page);
