#include "manager/jobs/start_check.h"

#include "common/base/text.h"

/* How many pods have had a node: of one set, or with NULL of all. */
static int64_t count_bound(const struct attempt_row *attempt, const char *pod_set)
{
    int64_t bound = 0;
    for (size_t index = 0; index < attempt->pod_counts.set_count; index++) {
        const struct pod_set_count *set = &attempt->pod_counts.sets[index];
        bound += !pod_set || text_equal(set->pod_set, pod_set) ? set->bound : 0;
    }
    for (size_t index = 0; index < attempt->pods.count && !attempt->pods_omitted; index++) {
        const struct pod_status *pod = &attempt->pods.items[index];
        bound += pod->node && (!pod_set || text_equal(pod->pod_set, pod_set));
    }
    return bound;
}

static bool is_short(const struct attempt_row *attempt, const struct pod_set_placement *set)
{
    int64_t missing = set->minimum_count;
    for (size_t index = 0; index < attempt->collected_count; index++)
        if (text_equal(attempt->collected[index].pod_set, set->name))
            missing -= attempt->collected[index].count;
    return missing > 0 && count_bound(attempt, set->name) < missing;
}

bool start_check_is_bound(const struct attempt_row *attempt, bool all)
{
    for (size_t index = 0; index < attempt->placement.pod_set_count; index++) {
        const struct pod_set_placement *set = &attempt->placement.pod_sets[index];
        if ((all || !set->starts_later) && is_short(attempt, set))
            return false;
    }
    return true;
}

struct awaited_pods start_check_awaited(const struct attempt_row *attempt)
{
    if (attempt->life.start_deadline == CLOCK_NEVER ||
        (attempt->pods_omitted && !attempt->pod_counts.known))
        return (struct awaited_pods){0};
    struct awaited_pods awaited = {.any = attempt->life.progress == JOB_PLACED &&
                                          count_bound(attempt, NULL) == 0};
    const struct placement *placement = &attempt->placement;
    SCOPED_FREE bool *is_set_short = memory_allocate_array(placement->pod_set_count + 1, 1);
    for (size_t index = 0; index < placement->pod_set_count; index++)
        is_set_short[index] = is_short(attempt, &placement->pod_sets[index]);
    for (size_t index = 0; index < attempt->pods.count; index++) {
        struct pod_status *pod = &attempt->pods.items[index];
        if (!pod_status_is_waiting(pod))
            continue;
        const struct pod_set_placement *set = placement_find_pod_set(placement, pod->pod_set);
        if (!awaited.any && !(set && is_set_short[set - placement->pod_sets]))
            continue;
        if (!awaited.names)
            awaited.names = map_create();
        map_put(awaited.names, pod->name, pod);
    }
    return awaited;
}

void start_check_release(struct awaited_pods *awaited)
{
    map_destroy(TAKE(awaited->names), NULL);
}

bool start_check_is_new_wait(const struct attempt_row *attempt, const struct awaited_pods *before)
{
    SCOPED(start_check_release) struct awaited_pods awaited = start_check_awaited(attempt);
    if (awaited.any && before->any)
        return false;
    if (awaited.names && before->names)
        MAP_EACH (struct pod_status, pod, awaited.names)
            if (map_get(before->names, pod->name))
                return false;
    return awaited.any || awaited.names;
}

bool start_check_is_settled(const struct attempt_row *attempt)
{
    SCOPED(start_check_release) struct awaited_pods awaited = start_check_awaited(attempt);
    return attempt->life.progress == JOB_RUNNING && count_bound(attempt, NULL) > 0 &&
           !awaited.names;
}

/* The latest about that pod; or with NULL about anything but a pod, where a failure to create
 * comes before the complaints that follow from it. */
static const struct worker_warning *find_warning(const struct attempt_row *attempt, const char *pod)
{
    const struct worker_warning *found = NULL;
    for (size_t index = 0; index < attempt->warnings.count; index++) {
        const struct worker_warning *warning = &attempt->warnings.items[index];
        bool is_of_pod = text_equal(warning->kind, "Pod");
        if ((pod ? !is_of_pod || !text_equal(warning->name, pod) : is_of_pod) ||
            text_equal(warning->reason, WORKER_WARNING_ACCEPTED))
            continue;
        if (!found || text_starts_with(warning->reason, "FailedCreate") ||
            !text_starts_with(found->reason, "FailedCreate"))
            found = warning;
    }
    return found;
}

static const struct pod_status *first_awaited(const struct awaited_pods *awaited)
{
    if (!awaited->names)
        return NULL;
    struct map_cursor cursor = map_begin(awaited->names);
    return map_next(&cursor);
}

char *start_check_explain(const struct attempt_row *attempt)
{
    SCOPED(start_check_release) struct awaited_pods awaited = start_check_awaited(attempt);
    const struct pod_status *pod = first_awaited(&awaited);
    if (!pod && !awaited.any)
        return NULL;
    const struct worker_warning *warning = find_warning(attempt, pod ? pod->name : NULL);
    const char *words = pod ? pod->message : attempt->message;
    struct buffer text = {0};
    buffer_format(&text, "%s on cluster %s within %s",
                  pod ? "its pods did not all find nodes" : "it had no pods", attempt->cluster,
                  clock_format_duration(attempt->life.start_timeout).text);
    if (warning && (!pod || text_is_empty(words)))
        buffer_format(&text, ": %s: %s", warning->reason, warning->message);
    else if (!text_is_empty(words))
        buffer_format(&text, ": %s", words);
    return buffer_take(&text);
}
