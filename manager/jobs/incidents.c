#include "manager/jobs/incidents.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "manager/jobs/pod_tally.h"

/* Kubernetes takes most of a minute to call a silent node not ready, and a peer crashes sooner. */
#define VERDICT_WAIT (2 * CLOCK_MINUTE)

bool incidents_note(struct attempt_row *attempt, const struct pod_failure *failure)
{
    if (!failure->infrastructure || !attempt->life.charged ||
        lifecycle_is_recovery(attempt->life.cause) || job_state_is_finished(attempt->life.progress))
        return false;
    if (!attempt->incident)
        attempt->incident = memory_allocate(sizeof *attempt->incident);
    *attempt->incident = *failure;
    attempt->incident_at = clock_steady();
    return true;
}

/* A container that failed long before its node spoke of a device did not fail because of that. */
static bool is_old_failure(const struct pod_status *pod, const struct pod_status *before)
{
    return before && !pod->disrupted && !pod->node_problem && pod->phase == POD_RUNNING &&
           !pod->waiting && pod->restarts == before->restarts;
}

bool incidents_note_pod(struct attempt_row *attempt, const struct pod_status *pod,
                        const struct pod_status *before)
{
    bool was_stranded = before && pod_status_is_stranded(before);
    if (!was_stranded && !(pod && (pod->disrupted || pod->node_problem || pod->device_problem)))
        return false;
    struct pod_failure was =
        before ? pod_failure_of_infrastructure(before) : (struct pod_failure){0};
    struct pod_failure is = pod ? pod_failure_of_infrastructure(pod) : (struct pod_failure){0};
    /* Its peers may fail some time after a node has come back or been deleted. */
    if (was_stranded && !(pod && pod_status_is_stranded(pod)))
        return incidents_note(attempt, is.infrastructure ? &is : &was);
    return !pod_failure_equal(&is, &was) && !is_old_failure(pod, before) &&
           incidents_note(attempt, &is);
}

/* The job's own rules have ended it, whatever led to that. */
static bool is_final(const struct lifecycle_attempt *life, const char *reason)
{
    return text_equal(reason, "DeadlineExceeded") || text_equal(reason, "PodFailurePolicy") ||
           clock_steady() - life->placed_at >= life->active_limit;
}

/* The first pod to fail may only have lost touch with one whose node has died unnoticed. And an
 * agent may hear of a job's failure before it hears of the pod's. */
static bool has_unheard_pod(const struct attempt_row *attempt)
{
    const char *heard = attempt->first_failure ? attempt->first_failure->node : NULL;
    for (size_t index = 0; index < attempt->pods.count; index++) {
        const struct pod_status *pod = &attempt->pods.items[index];
        if (pod->node && pod_status_is_live(pod) && !text_equal(pod->node, heard))
            return true;
    }
    return false;
}

/* The news of the job's failure may come long after that of its pods', as when a watch lags.
 */
static bool has_only_excused_failures(const struct attempt_row *attempt)
{
    bool has_any = false;
    for (size_t index = 0; index < attempt->pods.count; index++) {
        const struct pod_status *pod = &attempt->pods.items[index];
        if (pod->phase != POD_FAILED || (pod->terminating && !pod->disrupted))
            continue;
        if (!pod_failure_of_infrastructure(pod).infrastructure)
            return false;
        has_any = true;
    }
    return has_any && !has_unheard_pod(attempt);
}

int64_t incidents_verdict_time(const struct attempt_row *attempt)
{
    return attempt->life.verdict == VERDICT_PENDING ? attempt->life.stopped_at + VERDICT_WAIT
                                                    : CLOCK_NEVER;
}

enum failure_blame incidents_blame(const struct attempt_row *attempt, const char *reason,
                                   const struct cluster_facts *cluster)
{
    if (attempt->life.verdict == VERDICT_NONE && is_final(&attempt->life, reason))
        return BLAME_PROGRAM;
    /* A failure that is told as a cluster comes back may have followed its incident at once. */
    bool is_undated = !cluster->online && attempt->life.verdict == VERDICT_NONE;
    if (attempt->incident &&
        (is_undated || pod_tally_find_stranded(attempt) || has_only_excused_failures(attempt) ||
         clock_steady() - attempt->incident_at <= cluster->recovery_timeout))
        return BLAME_INFRASTRUCTURE;
    return has_unheard_pod(attempt) && clock_steady() < incidents_verdict_time(attempt)
               ? BLAME_UNCLEAR
               : BLAME_PROGRAM;
}

void incidents_settle(struct attempt_row *attempt, const struct cluster_facts *cluster)
{
    const struct pod_status *stranded = pod_tally_find_stranded(attempt);
    if (stranded) {
        const struct pod_failure failure = pod_failure_of_infrastructure(stranded);
        incidents_note(attempt, &failure);
    } else if (attempt->life.short_since - attempt->incident_at > cluster->recovery_timeout) {
        free(TAKE(attempt->incident));
    }
}
