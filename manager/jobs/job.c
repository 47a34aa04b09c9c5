#include "manager/jobs/job.h"

#include <sys/param.h>

#include "common/base/text.h"
#include "common/model/marks.h"
#include "manager/jobs/pod_tally.h"

char *job_describe_gate(const struct job_row *job, const struct cluster_facts *awaited)
{
    if (!job->awaited_cluster || (awaited && awaited->heard))
        return text_copy(job->gate);
    return text_format(
        "it was placed on cluster %s before the manager lost its data, and may still be "
        "running there; connect that cluster, or if it is gone, suspend and resume the job",
        job->awaited_cluster);
}

int64_t job_recovery_limit(const json_t *manifest)
{
    int64_t limit = LIFECYCLE_RECOVERY_LIMIT;
    text_to_integer(tree_string(manifest, "metadata", "annotations", ANNOTATION_MAX_RECOVERIES),
                    &limit);
    return limit;
}

int64_t job_limit_of_seconds(int64_t seconds)
{
    return seconds >= 0 && seconds < CLOCK_NEVER / CLOCK_SECOND ? seconds * CLOCK_SECOND
                                                                : CLOCK_NEVER;
}

struct stated_times job_stated_times(const json_t *manifest)
{
    const json_t *metadata = tree_get(manifest, "metadata");
    struct stated_times times = {0};
    int64_t declared = 0;
    int64_t seconds = -1;
    if (clock_parse_duration(tree_string(metadata, "annotations", ANNOTATION_EXPECTED_RUN_TIME),
                             &declared))
        times.declared = MIN(declared, RUN_TIME_LONGEST);
    text_to_integer(tree_string(metadata, "labels", LABEL_MAX_EXECUTION_TIME), &seconds);
    if (job_limit_of_seconds(seconds) != CLOCK_NEVER)
        times.limit = job_limit_of_seconds(seconds);
    return times;
}

struct run_terms job_run_terms(struct stated_times times, int64_t time_used, int64_t active_seconds)
{
    int64_t left = job_limit_of_seconds(active_seconds);
    if (times.limit)
        left = MIN(left, times.limit - time_used);
    /* A limit of many years is a way to say that there is none, and tells nothing of the job. */
    return (struct run_terms){times.declared, left > RUN_TIME_LONGEST ? 0 : MAX(left, 1)};
}

bool attempt_is_owed(const struct attempt_row *attempt)
{
    return attempt->life.charged || attempt->life.order == ORDER_REMOVE;
}

bool attempt_is_shrinking(const struct attempt_row *attempt)
{
    for (size_t index = 0; index < attempt->placement.pod_set_count; index++)
        if (attempt->placement.pod_sets[index].leaving > 0)
            return true;
    return false;
}

bool attempt_is_troubled(const struct attempt_row *attempt)
{
    const struct lifecycle_attempt *life = &attempt->life;
    return life->charged && (lifecycle_is_ending(life) || life->short_since != CLOCK_NEVER ||
                             attempt_is_shrinking(attempt) || pod_tally_find_stranded(attempt));
}

struct order_subject attempt_order_subject(const struct attempt_row *attempt)
{
    return (struct order_subject){attempt->id, attempt->api_version, attempt->kind,
                                  attempt->namespace, attempt->name};
}
