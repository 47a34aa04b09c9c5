/* The order in which the Job controller deletes surplus pods: those that are not bound, then those
 * that are pending, then those that are not ready, and then those that became ready last. Among
 * pods that are not ready, more restarts and then a later creation come first. */
#include <stdlib.h>
#include <sys/param.h>

#include "adapters/kinds/batch/batch_job.h"
#include "common/base/clock.h"

enum progress {
    PROGRESS_UNBOUND,
    PROGRESS_PENDING,
    PROGRESS_UNKNOWN,
    PROGRESS_UNREADY,
    PROGRESS_READY
};

struct candidate {
    const struct pod_status *pod;
    enum progress progress;
    int64_t ready_at;
    int64_t behind; /* how many of the pods that it ties with come after it on its node */
};

/* The pods of a lost node are marked as not ready, though their containers still claim to be. */
static struct candidate assess(const struct pod_status *pod)
{
    struct candidate candidate = {pod, .progress = PROGRESS_READY};
    for (size_t index = 0; index < pod->container_count; index++) {
        const struct container_status *container = &pod->containers[index];
        if (container->unready)
            candidate.progress = PROGRESS_UNREADY;
        if (container->run)
            candidate.ready_at = MAX(candidate.ready_at, container->run->started_at);
    }
    if (pod_status_is_waiting(pod))
        candidate.progress = PROGRESS_UNBOUND;
    else if (pod->phase != POD_RUNNING)
        candidate.progress = pod->phase == POD_PENDING ? PROGRESS_PENDING : PROGRESS_UNKNOWN;
    else if (pod->node_problem)
        candidate.progress = PROGRESS_UNREADY;
    if (candidate.progress != PROGRESS_READY)
        candidate.ready_at = 0;
    return candidate;
}

static int greater_first(int64_t left, int64_t right)
{
    return (left < right) - (left > right);
}

static int compare_candidates(const void *one, const void *other)
{
    const struct candidate *left = one;
    const struct candidate *right = other;
    const int orders[] = {greater_first(left->behind, right->behind),
                          greater_first(right->progress, left->progress),
                          greater_first(left->ready_at, right->ready_at),
                          greater_first(left->pod->restarts, right->pod->restarts),
                          greater_first(left->pod->created_at, right->pod->created_at)};
    for (size_t index = 0; index < COUNT_OF(orders); index++)
        if (orders[index] != 0)
            return orders[index];
    return greater_first(left->pod - right->pod, 0);
}

/* Times are in whole seconds, and a kubelet may take one more to see that a container runs. */
static bool may_swap(const struct candidate *first, const struct candidate *next)
{
    if (first->progress != next->progress)
        return false;
    if (first->progress == PROGRESS_READY)
        return first->ready_at - next->ready_at <= CLOCK_SECOND;
    return first->pod->restarts == next->pod->restarts &&
           first->pod->created_at == next->pod->created_at;
}

/* The controller's choice among these cannot be foreseen, so this takes the one that is slowest to
 * empty a node: always a pod from the node that has the most left. */
static void break_tie(struct candidate *tied, size_t count)
{
    for (size_t index = 0; index < count; index++)
        tied[index].ready_at = 0;
    qsort(tied, count, sizeof *tied, compare_candidates);
    json_auto_t *seen = json_object();
    for (size_t index = count; index-- > 0;) {
        const char *node = tied[index].pod->node ? tied[index].pod->node : "";
        tied[index].behind = tree_integer(seen, 0, node);
        json_object_set_new_nocheck(seen, node, json_integer(tied[index].behind + 1));
    }
    qsort(tied, count, sizeof *tied, compare_candidates);
}

void batch_job_sort_for_dismissal(const struct pod_status **pods, size_t count)
{
    SCOPED_FREE struct candidate *candidates = memory_allocate_array(count + 1, sizeof *candidates);
    for (size_t index = 0; index < count; index++)
        candidates[index] = assess(pods[index]);
    qsort(candidates, count, sizeof *candidates, compare_candidates);
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && may_swap(&candidates[end - 1], &candidates[end]))
            end++;
        break_tie(candidates + first, end - first);
    }
    for (size_t index = 0; index < count; index++)
        pods[index] = candidates[index].pod;
}
