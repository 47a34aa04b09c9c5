/* Estimated starts, as the API serves them. They are worked out for each request and never stored,
 * so they are no part of any object, and cause no watch event. */
#pragma once

#include "manager/jobs/jobs.h"

/* Does a slice of the work behind the named job's estimate. True when there is none left, which is
 * at once unless the job is Pending. */
bool start_view_prepare(struct jobs *jobs, const struct resource *resource, const char *namespace,
                        const char *name);

/* Each gives a new reference, or NULL unless the job waits: see start_estimate_encode(), and the
 * text of a table's cell. */
json_t *start_view_describe(struct jobs *jobs, int64_t origin_id);
json_t *start_view_cell(struct jobs *jobs, const struct resource *resource, const json_t *origin);

/* Appends the counts of how estimates have turned out, for /metrics. */
void start_view_write_metrics(struct jobs *jobs, struct buffer *out);
