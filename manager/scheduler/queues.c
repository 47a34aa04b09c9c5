/* ClusterQueues and cohorts, read afresh from their objects after each edit. A queue outlives its
 * object for as long as something is charged to it. */
#include <stdlib.h>

#include "common/base/text.h"
#include "common/model/marks.h"
#include "manager/scheduler/agenda.h"

#define DEFAULT_RESERVE_AFTER (30 * CLOCK_MINUTE)

struct queue *queue_of(struct account *account)
{
    return CONTAINER_OF(account, struct queue, account);
}

bool queue_may_preempt(const struct queue *queue)
{
    return queue->rules.within_queue != PREEMPT_NEVER || queue->rules.reclaim != PREEMPT_NEVER;
}

const struct resource_group *queue_find_group(const struct queue *queue, const char *resource,
                                              size_t *position)
{
    ARRAY_EACH (group, queue->rules.groups) {
        TREE_EACH_ITEM (name, group->resources) {
            *position = name_index;
            if (text_equal(json_string_value(name), resource))
                return group;
        }
    }
    return NULL;
}

struct queue *queues_use(struct scheduler *scheduler, const char *name)
{
    struct queue *queue = map_get(scheduler->queues, name);
    if (!queue) {
        queue = memory_allocate(sizeof(*queue));
        account_init(&queue->account, name, true);
        queue->alarm = queue->sweep_at = CLOCK_NEVER;
        map_put(scheduler->queues, name, queue);
    }
    return queue;
}

static void rules_release(struct queue_rules *rules)
{
    ARRAY_EACH (group, rules->groups) {
        ARRAY_EACH (flavor, group->flavors)
            free(flavor->quotas);
        free(group->flavors.items);
    }
    free(rules->groups.items);
    free(rules->problem);
    *rules = (struct queue_rules){0};
}

static void queue_destroy(struct scheduler *scheduler, struct queue *queue)
{
    map_remove(scheduler->queues, queue->account.name);
    if (queue->status_changed)
        LIST_REMOVE(queue, changed_link);
    agenda_forget_queue(scheduler, queue);
    rules_release(&queue->rules);
    heap_release(&queue->attempts);
    account_release(&queue->account);
    free(queue);
}

static void cohort_destroy(void *cohort)
{
    account_release(cohort);
    free(cohort);
}

/* Takes over `message`. The first problem stands. */
static void report(struct queue_rules *rules, const char *reason, char *message)
{
    if (rules->problem) {
        free(message);
        return;
    }
    rules->problem = message;
    rules->problem_reason = reason;
}

static void read_group(const struct scheduler *scheduler, struct queue *queue, const json_t *source)
{
    struct resource_group group = {.resources = tree_get(source, "coveredResources")};
    TREE_EACH_ITEM (entry, tree_get(source, "flavors")) {
        const char *name = tree_string(entry, "name");
        struct group_flavor flavor = {
            facts_get(scheduler, KIND_FLAVOR, name),
            memory_allocate_array(json_array_size(group.resources) + 1, sizeof(void *))};
        TREE_EACH_ITEM (resource, group.resources)
            flavor.quotas[resource_index] =
                account_quota(&queue->account, name, tree_as_string(resource));
        ARRAY_ADD(group.flavors, flavor);
        if (!flavor.object)
            report(&queue->rules, "FlavorNotFound",
                   text_format("ResourceFlavor %s does not exist", name));
    }
    ARRAY_ADD(queue->rules.groups, group);
}

static void read_cluster_set(const struct scheduler *scheduler, struct queue_rules *rules)
{
    const char *name =
        tree_string(rules->object, "metadata", "annotations", ANNOTATION_CLUSTER_SET);
    const json_t *checks =
        tree_get(rules->object, "spec", "admissionChecksStrategy", "admissionChecks");
    rules->set = scheduler->fleet;
    TREE_EACH_ITEM (check, checks) {
        char *problem = NULL;
        rules->set = cluster_sets_of_check(scheduler, tree_string(check, "name"), &problem);
        if (problem)
            report(rules, "AdmissionCheckInactive", problem);
    }
    if (json_array_size(checks) > 1)
        report(rules, "MultipleMultiKueueAdmissionChecks",
               text_copy("it has more than one MultiKueue AdmissionCheck"));
    if (!*name)
        return;
    rules->set = cluster_sets_find(scheduler, KIND_CLUSTER_SET, name);
    if (!rules->set)
        report(rules, "ClusterSetNotFound", text_format("ClusterSet %s does not exist", name));
}

static int64_t read_duration(struct queue_rules *rules, const char *annotation, int64_t fallback)
{
    const char *text = tree_string(rules->object, "metadata", "annotations", annotation);
    int64_t duration;
    if (text_equal(text, "never"))
        return CLOCK_NEVER;
    if (clock_parse_duration(text, &duration))
        return duration;
    if (*text)
        report(rules, "InvalidAnnotation",
               text_format("its annotation %s is \"%.40s\", not a duration such as 10m", annotation,
                           text));
    return fallback;
}

static enum preemption_policy read_policy(const char *policy)
{
    if (text_equal(policy, "LowerPriority"))
        return PREEMPT_LOWER;
    if (text_equal(policy, "LowerOrNewerEqualPriority"))
        return PREEMPT_LOWER_OR_NEWER;
    return text_equal(policy, "Any") ? PREEMPT_ANY : PREEMPT_NEVER;
}

static void read_policies(struct queue_rules *rules, const json_t *spec)
{
    const json_t *fungibility = tree_get(spec, "flavorFungibility");
    const json_t *borrowing = tree_get(spec, "preemption", "borrowWithinCohort");
    rules->strict = text_equal(tree_string(spec, "queueingStrategy"), "StrictFIFO");
    rules->held = text_starts_with(tree_string(spec, "stopPolicy"), "Hold");
    rules->draining = text_equal(tree_string(spec, "stopPolicy"), "HoldAndDrain");
    rules->search_past_borrowing =
        text_equal(tree_string(fungibility, "whenCanBorrow"), "TryNextFlavor");
    rules->stop_at_preemption =
        text_equal(tree_string(fungibility, "whenCanPreempt"), "MayStopSearch");
    rules->prefer_preemption =
        text_equal(tree_string(fungibility, "preference"), "PreemptionOverBorrowing");
    rules->within_queue = read_policy(tree_string(spec, "preemption", "withinClusterQueue"));
    rules->reclaim = read_policy(tree_string(spec, "preemption", "reclaimWithinCohort"));
    rules->borrow_threshold = read_policy(tree_string(borrowing, "policy")) == PREEMPT_NEVER
                                  ? INT64_MIN
                                  : tree_integer(borrowing, INT64_MAX, "maxPriorityThreshold");
    rules->minimum_run = read_duration(rules, ANNOTATION_MINIMUM_RUN, 0);
    rules->reserve_after = read_duration(rules, ANNOTATION_RESERVE_AFTER, DEFAULT_RESERVE_AFTER);
}

static struct account *use_cohort(struct scheduler *scheduler, const char *name)
{
    struct account *cohort = map_get(scheduler->cohorts, name);
    if (!cohort) {
        cohort = memory_allocate(sizeof(*cohort));
        account_init(cohort, name, false);
        account_configure(cohort, tree_get(facts_get(scheduler, KIND_COHORT, name), "spec"));
        map_put(scheduler->cohorts, name, cohort);
    }
    return cohort;
}

static const char *parent_name(const struct scheduler *scheduler, const char *cohort)
{
    return tree_string(facts_get(scheduler, KIND_COHORT, cohort), "spec", "parentName");
}

static void join_cohort(struct scheduler *scheduler, struct queue *queue, const char *name)
{
    account_attach(&queue->account, use_cohort(scheduler, name));
    /* The link that would have closed a cycle was left out, so such a root still names a parent. */
    const char *root = account_root(&queue->account)->name;
    if (*parent_name(scheduler, root))
        report(&queue->rules, "CohortCycle", text_format("Cohort %s is its own ancestor", root));
}

static void read_queue(struct scheduler *scheduler, struct queue *queue, const json_t *object)
{
    const json_t *spec = tree_get(object, "spec");
    rules_release(&queue->rules);
    account_configure(&queue->account, spec);
    queue->rules.object = object;
    if (!object)
        return;
    TREE_EACH_ITEM (group, tree_get(spec, "resourceGroups"))
        read_group(scheduler, queue, group);
    read_cluster_set(scheduler, &queue->rules);
    read_policies(&queue->rules, spec);
    if (*tree_string(spec, "cohortName"))
        join_cohort(scheduler, queue, tree_string(spec, "cohortName"));
}

void queues_rebuild(struct scheduler *scheduler)
{
    map_destroy(scheduler->cohorts, cohort_destroy);
    scheduler->cohorts = map_create();
    MAP_EACH (json_t, object, scheduler->objects[KIND_COHORT]) {
        struct account *cohort = use_cohort(scheduler, object_cursor.key);
        const char *parent = parent_name(scheduler, cohort->name);
        if (*parent)
            account_attach(cohort, use_cohort(scheduler, parent));
    }
    MAP_EACH (json_t, object, scheduler->objects[KIND_CLUSTER_QUEUE])
        queues_use(scheduler, object_cursor.key);
    MAP_EACH (struct queue, queue, scheduler->queues) {
        const json_t *object = facts_get(scheduler, KIND_CLUSTER_QUEUE, queue->account.name);
        if (!object && !queue->attempts.count && !queue->waiting) {
            queue_destroy(scheduler, queue);
            continue;
        }
        read_queue(scheduler, queue, object);
        queue->waiting = 0; /* until the shapes are routed again */
        if (!queue->account.parent)
            account_total(&queue->account);
    }
    MAP_EACH (struct account, cohort, scheduler->cohorts)
        if (!cohort->parent)
            account_total(cohort);
}

void queues_release(struct scheduler *scheduler)
{
    MAP_EACH (struct queue, queue, scheduler->queues)
        queue_destroy(scheduler, queue);
    map_destroy(scheduler->queues, NULL);
    map_destroy(scheduler->cohorts, cohort_destroy);
}
