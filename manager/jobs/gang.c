#include "manager/jobs/gang.h"

#include "common/base/text.h"

static int64_t count_needed(const struct pod_set_placement *set)
{
    int64_t wanted = set->count - set->released;
    return wanted < set->minimum_count ? wanted : set->minimum_count;
}

/* What a set's listed pods say beyond its tally. */
struct evidence {
    int64_t recovered;
    int64_t succeeded;
    int64_t left_over; /* told to end, but stranded */
};

/* A node's word on a device is often about all of its pods, so one that has long stopped failing is
 * not using the bad one. */
static bool has_recovered(const struct pod_status *pod, const struct cluster_facts *cluster)
{
    return pod->device_problem && pod->restarts > 0 && pod->phase == POD_RUNNING && !pod->waiting &&
           !pod->terminating && !pod->node_problem &&
           pod->seen_at <= clock_now() - cluster->recovery_timeout / 2;
}

static struct evidence gather_evidence(const struct attempt_row *attempt, const char *pod_set,
                                       const struct cluster_facts *cluster)
{
    struct evidence found = {0};
    for (size_t index = 0; index < attempt->pods.count; index++) {
        const struct pod_status *pod = &attempt->pods.items[index];
        if (!text_equal(pod->pod_set, pod_set))
            continue;
        found.recovered += has_recovered(pod, cluster);
        found.succeeded += pod->phase == POD_SUCCEEDED && !pod->terminating;
        found.left_over += pod->terminating && pod_status_is_stranded(pod);
    }
    return found;
}

/* A Job does not complete while such a pod is left, so a kind that wraps Jobs cannot say that the
 * work is done. Counts do not tell how pods have ended. */
static bool has_done_its_work(const struct attempt_row *attempt,
                              const struct pod_set_placement *set, struct pod_set_count pods,
                              const struct evidence *evidence)
{
    int64_t succeeded = attempt->pods_omitted ? pods.bound - pods.live : evidence->succeeded;
    return pods.live > 0 && evidence->left_over == pods.live && succeeded > 0 &&
           succeeded + attempt->placement.skipped_pods >= set->count;
}

static bool has_lost_a_pod(const struct attempt_row *attempt, size_t set)
{
    return attempt->life.short_since != CLOCK_NEVER && attempt->short_set == set &&
           attempt->incident && attempt->incident_at >= attempt->life.short_since;
}

/* The Job controller ends the other pods of a Job that has failed or met its success policy, and a
 * kind that wraps Jobs says so only once they have gone. */
static bool is_being_wound_up(const struct attempt_row *attempt, const struct evidence *evidence)
{
    const struct pod_failure *first = attempt->first_failure;
    bool has_failed = first && first->kind == POD_FAILURE_FAULT && !first->infrastructure;
    if (!has_failed && evidence->succeeded == 0)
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

static bool is_forming(const struct attempt_row *attempt)
{
    return attempt->life.start_deadline != CLOCK_NEVER;
}

static bool is_below_minimum(const struct attempt_row *attempt, size_t index,
                             struct pod_set_count pods, const struct cluster_facts *cluster)
{
    const struct pod_set_placement *set = &attempt->placement.pod_sets[index];
    int64_t needed = count_needed(set);
    if (pods.sound >= needed)
        return false;
    const struct evidence evidence = gather_evidence(attempt, set->name, cluster);
    if (has_done_its_work(attempt, set, pods, &evidence))
        return false;
    /* Until the gang has formed, its start timeout is the clock for pods that wait. */
    if (is_forming(attempt))
        return pods.stranded > 0;
    int64_t sound = pods.sound + evidence.recovered;
    if (sound >= needed || is_being_wound_up(attempt, &evidence))
        return false;
    return pods.live > sound || (pods.bound < needed && has_lost_a_pod(attempt, index));
}

static const struct pod_status *find_essential_pod(const struct attempt_row *attempt, size_t set)
{
    const struct placement *placement = &attempt->placement;
    const char *name =
        set < placement->pod_set_count ? placement->pod_sets[set].essential_pod : NULL;
    return name ? pod_list_find(&attempt->pods, name) : NULL;
}

/* A list that leaves pods out has those that are in trouble. */
static bool lacks_essential_pod(const struct attempt_row *attempt, size_t index,
                                const struct cluster_facts *cluster)
{
    if (!attempt->placement.pod_sets[index].essential_pod)
        return false;
    const struct pod_status *pod = find_essential_pod(attempt, index);
    if (is_forming(attempt))
        return pod && pod_status_is_stranded(pod);
    if (!pod)
        return !attempt->pods_omitted && has_lost_a_pod(attempt, index);
    if (!pod_status_is_live(pod))
        return pod->disrupted;
    return !pod_status_is_sound(pod) && !has_recovered(pod, cluster);
}

struct gang gang_judge(const struct attempt_row *attempt, const struct pod_tally *tally,
                       const struct cluster_facts *cluster)
{
    if (!tally->known || lifecycle_is_ending(&attempt->life))
        return (struct gang){GANG_UNKNOWN, 0};
    for (size_t index = 0; index < attempt->placement.pod_set_count; index++)
        if (is_below_minimum(attempt, index, tally->sets[index], cluster) ||
            lacks_essential_pod(attempt, index, cluster))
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
    const struct pod_status *essential = find_essential_pod(attempt, attempt->short_set);
    if (essential && pod_status_is_live(essential) && !pod_status_is_sound(essential))
        return essential;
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
    bool is_essential = pod == find_essential_pod(attempt, attempt->short_set);
    SCOPED_FREE char *name = text_format(
        "%s%s", pod->name, is_essential ? ", which the others cannot work without," : "");
    if (pod_status_is_stranded(pod))
        return text_format("pod %s is on node %s, which %s", name, pod->node,
                           text_equal(pod->node_problem, "NodeDeleted") ? "has been deleted"
                                                                        : "is not ready");
    if (pod_status_is_waiting(pod))
        return text_format("pod %s has no node%s%s", name, pod->message ? ": " : "",
                           pod->message ? pod->message : "");
    if (pod->terminating || !pod->device_problem)
        return text_format("pod %s on node %s has been told to end, and not by Ferry", name,
                           pod->node);
    return text_format("pod %s keeps failing on node %s: %s", name, pod->node, pod->device_problem);
}
