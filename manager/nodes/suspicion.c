#include "manager/nodes/suspicion.h"

#include <string.h>

#include "common/base/text.h"

/* An outage or a shortage hits all of a node's pods, and their jobs end over some minutes. */
#define ONE_OCCASION (15 * CLOCK_MINUTE)

enum {
    POINTS_WEAK = 1,
    POINTS_PLAIN = 2,
    POINTS_DEVICE = 3,
    CAP_PERCENT = 5,
    SMALLEST_CLUSTER = 4 /* that can do without a node */
};

static bool is_one_of(const char *reason, const char *const *reasons)
{
    while (*reasons && !text_equal(reason, *reasons))
        reasons++;
    return *reasons;
}

bool suspicion_classify(const struct pod_failure *failure, enum evidence_kind *kind)
{
    /* A pod outgrew its own limit, gave way to another, or was drained. */
    static const char *const blameless[] = {"OOMKilled",
                                            "DeadlineExceeded",
                                            "Preempting",
                                            "PreemptionByScheduler",
                                            "EvictionByEvictionAPI",
                                            NULL};
    static const char *const losses[] = {
        "NodeNotReady",           "NodeDeleted", "NodeLost", "DeletionByPodGC",
        "DeletionByTaintManager", NULL};
    if (failure->kind < POD_FAILURE_NODE || !*failure->node ||
        is_one_of(failure->reason, blameless))
        return false;
    if (failure->kind == POD_FAILURE_NODE || is_one_of(failure->reason, losses))
        *kind = EVIDENCE_NODE_LOSS;
    else if (!failure->infrastructure)
        *kind = EVIDENCE_EXIT;
    else
        *kind = failure->exit_code != 0 ? EVIDENCE_DEVICE : EVIDENCE_EVICTION;
    return true;
}

static bool hits_whole_node(enum evidence_kind kind)
{
    return kind == EVIDENCE_EVICTION || kind == EVIDENCE_NODE_LOSS;
}

/* What a program can bring about on a sound node. */
static bool may_be_jobs_fault(enum evidence_kind kind)
{
    return kind == EVIDENCE_EXIT || kind == EVIDENCE_EVICTION;
}

/* How a failure relates to the evidence that is already there. */
struct precedent {
    bool is_repeat;     /* of a job, or of an occasion */
    bool has_shape;     /* a like job has failed here */
    bool has_namespace; /* and then, when the last of its jobs did */
    int64_t namespace_at;
};

static struct precedent find_precedent(const struct evidence_list *list,
                                       const struct evidence *failure)
{
    struct precedent precedent = {0};
    for (size_t index = 0; index < list->count; index++) {
        const struct evidence *earlier = &list->items[index];
        precedent.is_repeat |= earlier->job_id == failure->job_id ||
                               (hits_whole_node(earlier->kind) && hits_whole_node(failure->kind) &&
                                failure->at - earlier->at < ONE_OCCASION);
        if (!text_equal(earlier->namespace, failure->namespace))
            continue;
        precedent.has_shape |= text_equal(earlier->shape, failure->shape);
        precedent.has_namespace = true;
        precedent.namespace_at = earlier->at;
    }
    return precedent;
}

static bool is_flaky(const struct track_record *record)
{
    return 4 * record->failing_nodes > record->nodes;
}

static bool fails_everywhere(const struct track_record *record)
{
    return record->failing_nodes >= 2 && record->latest_success == INT64_MIN;
}

/* A shape's digest has no slash. */
static char *group_of_namespace(const char *namespace)
{
    return text_format("/%s", namespace);
}

static int64_t weigh(const struct track_records *records, const struct evidence_list *list,
                     const struct evidence *failure, const struct track_run *run)
{
    const struct precedent precedent = find_precedent(list, failure);
    int64_t since = failure->at - SUSPICION_LIFETIME;
    const struct track_record of_shape =
        track_records_elsewhere(records, failure->shape, run, since);
    bool may_be_job = may_be_jobs_fault(failure->kind);
    if (precedent.is_repeat || (may_be_job && fails_everywhere(&of_shape)))
        return 0;
    int64_t full = failure->kind == EVIDENCE_DEVICE ? POINTS_DEVICE : POINTS_PLAIN;
    if (!precedent.has_namespace || (!may_be_job && !precedent.has_shape))
        return may_be_job && is_flaky(&of_shape) ? POINTS_WEAK : full;

    /* Earlier successes prove nothing, since the bug may be new. The scheduler treats like jobs
     * alike, so it takes one of those to speak for a second of a shape. */
    SCOPED_FREE char *namespace = group_of_namespace(failure->namespace);
    const struct track_record control =
        precedent.has_shape ? of_shape : track_records_elsewhere(records, namespace, run, since);
    if (is_flaky(&of_shape) || is_flaky(&control) ||
        control.latest_success < precedent.namespace_at || run->placed_at < precedent.namespace_at)
        return 0;
    return may_be_job ? POINTS_WEAK : full;
}

static void note_outcome(struct track_records *records, const char *namespace, const char *shape,
                         const struct track_run *run, bool has_succeeded)
{
    SCOPED_FREE char *group = group_of_namespace(namespace);
    track_records_note(records, group, run, has_succeeded);
    track_records_note(records, shape, run, has_succeeded);
}

bool suspicion_hear_failure(struct track_records *records, struct evidence_list *list,
                            const struct evidence *failure, const struct track_run *run)
{
    struct evidence weighed = *failure;
    weighed.at = run->ended_at;
    weighed.points = weigh(records, list, &weighed, run);
    if (may_be_jobs_fault(failure->kind))
        note_outcome(records, failure->namespace, failure->shape, run, false);
    if (weighed.points == 0)
        return false;
    if (list->count == SUSPICION_MOST_EVIDENCE)
        evidence_list_remove(list, 0);
    evidence_list_add(list, &weighed);
    return true;
}

void suspicion_note_success(struct track_records *records, const char *namespace, const char *shape,
                            const struct track_run *run)
{
    note_outcome(records, namespace, shape, run, true);
}

bool suspicion_hear_success(struct evidence_list *list, unsigned uses)
{
    for (size_t index = 0; index < list->count; index++) {
        if (list->items[index].uses & ~uses)
            continue;
        evidence_list_remove(list, index);
        return true;
    }
    return false;
}

bool suspicion_expire(struct evidence_list *list, int64_t now)
{
    size_t before = list->count;
    while (list->count > 0 && now - list->items[0].at >= SUSPICION_LIFETIME)
        evidence_list_remove(list, 0);
    return list->count < before;
}

int64_t suspicion_points(const struct evidence_list *list)
{
    int64_t points = 0;
    for (size_t index = 0; index < list->count; index++)
        points += list->items[index].points;
    return points;
}

int64_t suspicion_lapses_at(const struct evidence_list *list)
{
    int64_t points = 0;
    size_t index = list->count;
    while (index > 0 && points < SUSPICION_THRESHOLD)
        points += list->items[--index].points;
    return list->items[index].at + SUSPICION_LIFETIME;
}

size_t suspicion_cap(size_t node_count)
{
    size_t share = node_count * CAP_PERCENT / 100;
    return share == 0 && node_count >= SMALLEST_CLUSTER ? 1 : share;
}

int suspicion_compare(const struct standing_row *left, const struct standing_row *right)
{
    int64_t lead = suspicion_points(&left->evidence) - suspicion_points(&right->evidence);
    if (lead != 0)
        return lead > 0 ? -1 : 1;
    if (left->suspect_since != right->suspect_since)
        return left->suspect_since < right->suspect_since ? -1 : 1;
    return strcmp(left->node, right->node);
}
