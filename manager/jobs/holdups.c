#include "manager/jobs/holdups.h"

#include "common/base/map.h"
#include "common/base/text.h"
#include "manager/jobs/gang.h"
#include "manager/jobs/lost_nodes.h"
#include "manager/jobs/resizing.h"

/* A pod that is killed at the end of its grace period still takes a moment to go. */
#define ENDING_SLACK (30 * CLOCK_SECOND)

enum {
    MOST_NODES_NAMED = 8
};

static const char *const kind_names[] = {[HOLDUP_NONE] = "",
                                         [HOLDUP_MISSING_POD] = "MissingPod",
                                         [HOLDUP_SHRINKING] = "Shrinking",
                                         [HOLDUP_LATE_PODS] = "LatePods",
                                         [HOLDUP_ENDING] = "Ending",
                                         [HOLDUP_OVERDUE] = "Overdue",
                                         [HOLDUP_LOST_NODE] = "LostNode",
                                         [HOLDUP_SILENT_CLUSTER] = "SilentCluster"};

const char *holdup_kind_name(enum holdup_kind kind)
{
    return kind_names[kind];
}

int64_t holdup_overdue_time(struct jobs *jobs, const struct attempt_row *attempt)
{
    const struct cluster_facts *cluster = jobs_cluster(jobs, attempt->cluster);
    const struct lifecycle_attempt *life = &attempt->life;
    int64_t allowed = cluster->grace_limit + ENDING_SLACK;
    if (!lifecycle_is_ending(life) && !attempt_is_shrinking(attempt))
        return CLOCK_NEVER;
    if (!lifecycle_is_ending(life))
        return attempt->confirmed_generation < attempt->placement.generation
                   ? resizing_refusal_time(attempt)
                   : attempt->resized_at + allowed;
    return life->stopped_at + allowed +
           (life->progress == JOB_SUCCEEDED ? cluster->finish_timeout : 0);
}

/* One that has been told to end comes first. */
static const struct pod_status *find_live_pod(const struct attempt_row *attempt)
{
    const struct pod_status *found = NULL;
    for (size_t index = 0; index < attempt->pods.count; index++) {
        const struct pod_status *pod = &attempt->pods.items[index];
        if (pod_status_is_live(pod) && pod->node &&
            (!found || pod->terminating > found->terminating))
            found = pod;
    }
    return found;
}

/* One whose node is still waited for comes first. */
static const struct pod_status *find_stranded_pod(const struct attempt_row *attempt)
{
    for (size_t index = 0; index < attempt->pods.count; index++) {
        const struct pod_status *pod = &attempt->pods.items[index];
        if (pod_status_is_stranded(pod) && !pod->forgotten && !pod->given_up)
            return pod;
    }
    return pod_tally_find_stranded(attempt);
}

static struct holdup holdup_by(enum holdup_kind kind, const struct pod_status *pod, int64_t since,
                               int64_t until)
{
    return (struct holdup){kind, pod ? pod->name : NULL, pod ? pod->node : NULL, since, until};
}

static struct holdup holdup_of_running(struct jobs *jobs, const struct attempt_row *attempt)
{
    int64_t since = attempt->life.short_since;
    const struct pod_status *stranded = find_stranded_pod(attempt);
    if (since == CLOCK_NEVER && stranded)
        return holdup_by(HOLDUP_LOST_NODE, stranded, stranded->lost_at,
                         lost_nodes_give_up_time(jobs, attempt, stranded));
    if (since == CLOCK_NEVER) {
        const struct pod_status *pod = find_live_pod(attempt);
        return holdup_by(clock_steady() >= holdup_overdue_time(jobs, attempt) ? HOLDUP_OVERDUE
                                                                              : HOLDUP_SHRINKING,
                         pod && pod->terminating ? pod : NULL, attempt->resized_at, CLOCK_NEVER);
    }
    struct holdup holdup =
        holdup_by(HOLDUP_MISSING_POD, gang_find_missing(attempt), since,
                  since + jobs_cluster(jobs, attempt->cluster)->recovery_timeout);
    if (!holdup.pod && attempt->incident) {
        holdup.pod = attempt->incident->pod;
        holdup.node = attempt->incident->node;
    }
    return holdup;
}

struct holdup holdup_of(struct jobs *jobs, const struct attempt_row *attempt)
{
    const struct lifecycle_attempt *life = &attempt->life;
    if (!attempt_is_troubled(attempt))
        return holdup_by(HOLDUP_NONE, NULL, 0, CLOCK_NEVER);
    if (!lifecycle_is_ending(life))
        return holdup_of_running(jobs, attempt);
    const struct pod_status *stranded = find_stranded_pod(attempt), *live = find_live_pod(attempt);
    if (!jobs_cluster(jobs, attempt->cluster)->online)
        return holdup_by(HOLDUP_SILENT_CLUSTER, NULL, life->stopped_at, CLOCK_NEVER);
    if (life->order == ORDER_RUN || lifecycle_was_stopped_too_late(life))
        return holdup_by(HOLDUP_LATE_PODS, live, life->stopped_at, life->end_deadline);
    if (stranded)
        return holdup_by(HOLDUP_LOST_NODE, stranded, life->stopped_at,
                         lost_nodes_give_up_time(jobs, attempt, stranded));
    bool is_overdue = clock_steady() >= holdup_overdue_time(jobs, attempt);
    return holdup_by(is_overdue ? HOLDUP_OVERDUE : HOLDUP_ENDING, live, life->stopped_at,
                     CLOCK_NEVER);
}

static struct clock_text date_of(int64_t instant)
{
    return clock_format(clock_date_of(instant));
}

static void name_other_nodes(const struct attempt_row *attempt, const char *node,
                             struct buffer *text)
{
    struct map *named = map_create();
    map_put(named, node, named);
    for (size_t index = 0; index < attempt->pods.count && map_size(named) <= MOST_NODES_NAMED;
         index++) {
        const struct pod_status *pod = &attempt->pods.items[index];
        if (!pod_status_is_stranded(pod) || map_get(named, pod->node))
            continue;
        buffer_format(text, "%s%s",
                      map_size(named) == 1 ? "; the job also has pods on lost nodes: " : ", ",
                      map_size(named) == MOST_NODES_NAMED ? "and more" : pod->node);
        map_put(named, pod->node, named);
    }
    map_destroy(named, NULL);
}

static char *describe_lost_node(const struct attempt_row *attempt, const struct holdup *holdup)
{
    struct buffer text = {0};
    buffer_format(&text, "pod %s may still be running on node %s, which cluster %s has lost; ",
                  holdup->pod, holdup->node, attempt->cluster);
    if (holdup->until <= clock_steady())
        buffer_append_text(&text, "Ferry has given the node up, and the pod is to be deleted");
    else if (holdup->until != CLOCK_NEVER)
        buffer_format(&text, "Ferry gives the node up at %s", date_of(holdup->until).text);
    else
        buffer_format(&text,
                      "the wait ends when the node returns, is deleted or is marked out of "
                      "service, or when an admin runs `ferry node forget %s %s`",
                      attempt->cluster, holdup->node);
    name_other_nodes(attempt, holdup->node, &text);
    return buffer_take(&text);
}

char *holdup_describe(const struct attempt_row *attempt, const struct holdup *holdup)
{
    SCOPED_FREE char *pod = holdup->pod && holdup->node
                                ? text_format("pod %s on node %s", holdup->pod, holdup->node)
                                : text_copy("a pod");
    switch (holdup->kind) {
    case HOLDUP_MISSING_POD: {
        SCOPED_FREE char *missing = gang_describe_missing(attempt);
        return text_format("%s; unless the job is whole again by %s, it is %s", missing,
                           date_of(holdup->until).text,
                           attempt->life.recoveries_left > 0 ? "withdrawn and placed again"
                                                             : "stopped, with no recoveries left");
    }
    case HOLDUP_SHRINKING:
        return text_format("it is shrinking, and %s has yet to end", pod);
    case HOLDUP_LATE_PODS:
        return holdup->until == CLOCK_NEVER
                   ? text_format("it has finished, and %s has yet to end", pod)
                   : text_format("it has succeeded, and %s may go on until %s", pod,
                                 date_of(holdup->until).text);
    case HOLDUP_ENDING:
        if (attempt->life.verdict == VERDICT_PENDING)
            return text_format(
                "it has failed, and whether a dead node is to blame shows when %s ends", pod);
        return holdup->pod ? text_format("%s has yet to end", pod)
                           : text_format("cluster %s has yet to confirm that no pod is left",
                                         attempt->cluster);
    case HOLDUP_OVERDUE:
        if (!lifecycle_is_ending(&attempt->life) &&
            attempt->confirmed_generation < attempt->placement.generation)
            return text_format("cluster %s has not carried out its shrink", attempt->cluster);
        return text_format(
            "%s has not ended within the maxGracePeriod of cluster %s; look there for a "
            "long grace period, a finalizer or a kubelet in trouble",
            pod, attempt->cluster);
    case HOLDUP_LOST_NODE:
        return describe_lost_node(attempt, holdup);
    case HOLDUP_SILENT_CLUSTER:
        return text_format(
            "cluster %s is out of touch, so it cannot confirm that the pods have ended",
            attempt->cluster);
    default:
        return NULL;
    }
}
