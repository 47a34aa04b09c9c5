/* A workload is the object that holds a job's pod templates as they are to be charged: the job
 * itself, or a completed copy, or the runtime that it is rendered into. It has the defaults of the
 * LimitRanges in `related`. A returned json_t is a new reference. */
#pragma once

#include "adapters/kind.h"

/* The job without its status, for editing. Its templates are as from pod_template_copy(). */
json_t *workload_copy_job(const struct adapter *adapter, const json_t *job);

/* The workload of such a copy, which may be edited, and may be the result. Lists its pod sets. */
json_t *workload_prepare(const struct adapter *adapter, json_t *copy, const json_t *related,
                         struct pod_sets *sets, struct error *error);
/* The same for a caller that only reads. The job is copied only if it has to be edited. */
json_t *workload_read(const struct adapter *adapter, const json_t *job, const json_t *related,
                      struct pod_sets *sets, struct error *error);

/* The template as the operator makes pods from it, with the same defaults. */
json_t *workload_pod_template(const struct adapter *adapter, const json_t *workload,
                              const struct pod_set *set, const json_t *related,
                              struct error *error);
