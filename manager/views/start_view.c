#include "manager/views/start_view.h"

#include "manager/jobs/expectations.h"
#include "manager/metrics/exposition.h"
#include "manager/store/job_search.h"

#define METRIC "ferry_start_estimates_total"

/* 0 if there is none. A store that cannot be read fails the rest of the request. */
static int64_t find_id(struct jobs *jobs, const struct resource *resource, const char *namespace,
                       const char *name)
{
    int64_t id = 0;
    struct error ignored;
    return job_search_find_id(jobs_store(jobs), resource->key, namespace, name, &id, &ignored) < 0
               ? 0
               : id;
}

bool start_view_prepare(struct jobs *jobs, const struct resource *resource, const char *namespace,
                        const char *name)
{
    enum job_state state = JOB_PLACED;
    jobs_find_state(jobs, find_id(jobs, resource, namespace, name), &state);
    return state != JOB_PENDING || expectations_prepare(jobs);
}

json_t *start_view_describe(struct jobs *jobs, int64_t origin_id)
{
    struct start_estimate estimate;
    return expectations_start(jobs, origin_id, &estimate)
               ? start_estimate_encode(&estimate, clock_steady())
               : NULL;
}

json_t *start_view_cell(struct jobs *jobs, const struct resource *resource, const json_t *origin)
{
    struct start_estimate estimate;
    if (!job_state_is_waiting(job_state_of(origin)) ||
        !expectations_start(jobs,
                            find_id(jobs, resource, object_namespace(origin), object_name(origin)),
                            &estimate))
        return NULL;
    SCOPED_FREE char *text = start_estimate_abbreviate(&estimate, clock_steady());
    return json_string(text);
}

void start_view_write_metrics(struct jobs *jobs, struct buffer *out)
{
    exposition_family(
        out, METRIC, "counter",
        "Jobs that started, by where that fell in the range of their first estimate.");
    for (enum start_sureness sureness = START_ROUGH; sureness < START_SURENESSES; sureness++)
        for (enum start_outcome outcome = START_EARLY; outcome < START_OUTCOMES; outcome++)
            exposition_sample(
                out, METRIC,
                EXPOSITION_LABELS("sureness", start_sureness_name(sureness), "outcome",
                                  start_outcome_name(outcome)),
                (double)scheduler_count_estimates(jobs_scheduler(jobs), sureness, outcome));
}
