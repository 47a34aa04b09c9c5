#include "manager/jobs/gang.h"

#include "common/base/text.h"

static int64_t count_needed(const struct pod_set_placement *set)
{
    int64_t wanted = set->count - set->released;
    return wanted < set->minimum_count ? wanted : set->minimum_count;
}

/* A node's word on a device is often about all of its pods, so one that has long stopped failing is
 * not using the bad one. */
static int64_t count_recovered(const struct attempt_row *attempt, const char *pod_set,
                               const struct cluster_facts *cluster)
{
    int64_t recovered = 0, steady_since = clock_now() - cluster->recovery_timeout / 2;
    for (size_t index = 0; index < attempt->pods.count; index++) {
        const struct pod_status *pod = &attempt->pods.items[index];
        recovered += pod->device_problem && pod->restarts > 0 && pod->phase == POD_RUNNING &&
                     !pod->waiting && !pod->terminating && !pod->node_problem &&
                     pod->seen_at <= steady_since && text_equal(pod->pod_set, pod_set);
    }
    return recovered;
}

static bool has_lost_a_pod(const struct attempt_row *attempt, size_t set)
{
    return attempt->life.short_since != CLOCK_NEVER && attempt->short_set == set &&
           attempt->incident && attempt->incident_at >= attempt->life.short_since;
}

/* The Job controller ends the other pods of a job that has failed, and says so only once they have
 * gone. */
static bool is_being_wound_up(const struct attempt_row *attempt)
{
    const struct pod_failure *first = attempt->first_failure;
    if (!first || first->kind != POD_FAILURE_FAULT || first->infrastructure)
        return false;
    bool has_ending_pod = false;
    for (size_t index = 0; index < attempt->pods.count; index++) {
        const struct pod_status *pod = &attempt->pods.items[index];
        if (!pod_status_is_live(pod) || pod_status_is_sound(pod))
            continue;
        if (!pod->terminating || pod->disrupted || pod->node_problem)
            return false;
        has_ending_pod = true;
    }
    return has_ending_pod;
}

static bool is_short(const struct attempt_row *attempt, size_t index, struct pod_set_count pods,
                     const struct cluster_facts *cluster)
{
    const struct pod_set_placement *set = &attempt->placement.pod_sets[index];
    int64_t needed = count_needed(set);
    if (pods.sound >= needed)
        return false;
    /* Until the gang has formed, its start timeout is the clock for pods that wait. */
    if (attempt->life.start_deadline != CLOCK_NEVER)
        return pods.stranded > 0;
    int64_t sound = pods.sound + count_recovered(attempt, set->name, cluster);
    if (sound >= needed || is_being_wound_up(attempt))
        return false;
    return pods.live > sound || (pods.bound < needed && has_lost_a_pod(attempt, index));
}

struct gang gang_judge(const struct attempt_row *attempt, const struct pod_tally *tally,
                       const struct cluster_facts *cluster)
{
    if (!tally->known || lifecycle_is_ending(&attempt->life))
        return (struct gang){GANG_UNKNOWN, 0};
    for (size_t index = 0; index < attempt->placement.pod_set_count; index++)
        if (is_short(attempt, index, tally->sets[index], cluster))
            return (struct gang){GANG_SHORT, index};
    return (struct gang){GANG_WHOLE, 0};
}

static const char *name_short_set(const struct attempt_row *attempt)
{
    const struct placement *placement = &attempt->placement;
    return attempt->short_set < placement->pod_set_count
               ? placement->pod_sets[attempt->short_set].name
               : "";
}

const struct pod_status *gang_find_missing(const struct attempt_row *attempt)
{
    const struct pod_status *found = NULL;
    for (size_t index = 0; index < attempt->pods.count; index++) {
        const struct pod_status *pod = &attempt->pods.items[index];
        if (!pod_status_is_live(pod) || pod_status_is_sound(pod) ||
            !text_equal(pod->pod_set, name_short_set(attempt)))
            continue;
        if (pod_status_is_stranded(pod))
            return pod;
        if (!found || (!pod_status_is_waiting(found) && pod_status_is_waiting(pod)))
            found = pod;
    }
    return found;
}

char *gang_describe_missing(const struct attempt_row *attempt)
{
    const struct pod_status *pod = gang_find_missing(attempt);
    if (!pod && attempt->incident) {
        SCOPED_FREE char *incident = pod_failure_describe(attempt->incident);
        return text_format("%s, and nothing has taken its place", incident);
    }
    if (!pod)
        return text_format("pod set %s lacks a pod", name_short_set(attempt));
    if (pod_status_is_stranded(pod))
        return text_format("pod %s is on node %s, which %s", pod->name, pod->node,
                           text_equal(pod->node_problem, "NodeDeleted") ? "has been deleted"
                                                                        : "is not ready");
    if (pod_status_is_waiting(pod))
        return text_format("pod %s has no node%s%s", pod->name, pod->message ? ": " : "",
                           pod->message ? pod->message : "");
    if (pod->terminating || !pod->device_problem)
        return text_format("pod %s on node %s has been told to end, and not by Ferry", pod->name,
                           pod->node);
    return text_format("pod %s keeps failing on node %s: %s", pod->name, pod->node,
                       pod->device_problem);
}
