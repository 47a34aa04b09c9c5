#include "manager/scheduler/configuration/queue_rules.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/model/marks.h"
#include "manager/scheduler/configuration/queue_meters.h"

#define DEFAULT_BIND_AFTER CLOCK_DAY
#define DEFAULT_RESERVE_AFTER (30 * CLOCK_MINUTE)

bool queue_rules_may_preempt(const struct queue_rules *rules)
{
    return rules->within_queue != PREEMPT_NEVER || rules->reclaim != PREEMPT_NEVER;
}

bool queue_rules_cover(const struct queue_rules *rules, const char *resource)
{
    ARRAY_EACH (group, rules->groups)
        if (tree_contains_string(group->resources, resource))
            return true;
    return false;
}

void queue_rules_release(struct queue_rules *rules)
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

void queue_rules_report(struct queue_rules *rules, const char *reason, char *message)
{
    if (rules->problem) {
        free(message);
        return;
    }
    rules->problem = message;
    rules->problem_reason = reason;
}

static void read_group(struct queue_rules *rules, struct account *account,
                       const struct settings *settings, const json_t *source)
{
    struct resource_group group = {.resources = tree_get(source, "coveredResources")};
    TREE_EACH_ITEM (entry, tree_get(source, "flavors")) {
        const char *name = tree_string(entry, "name");
        struct group_flavor flavor = {
            settings_get(settings, KIND_FLAVOR, name),
            memory_allocate_array(json_array_size(group.resources) + 1, sizeof(void *))};
        TREE_EACH_ITEM (resource, group.resources)
            flavor.quotas[resource_index] = account_quota(account, name, tree_as_string(resource));
        ARRAY_ADD(group.flavors, flavor);
        if (!flavor.object)
            queue_rules_report(rules, "FlavorNotFound",
                               text_format("ResourceFlavor %s does not exist", name));
    }
    ARRAY_ADD(rules->groups, group);
}

static void read_cluster_set(struct queue_rules *rules, const struct cluster_sets *sets)
{
    const char *name =
        tree_string(rules->object, "metadata", "annotations", ANNOTATION_CLUSTER_SET);
    const json_t *checks =
        tree_get(rules->object, "spec", "admissionChecksStrategy", "admissionChecks");
    rules->set = cluster_sets_fleet(sets);
    TREE_EACH_ITEM (check, checks) {
        char *problem = NULL;
        rules->set = cluster_sets_of_check(sets, tree_string(check, "name"), &problem);
        if (problem)
            queue_rules_report(rules, "AdmissionCheckInactive", problem);
    }
    if (json_array_size(checks) > 1)
        queue_rules_report(rules, "MultipleMultiKueueAdmissionChecks",
                           text_copy("it has more than one MultiKueue AdmissionCheck"));
    if (!*name)
        return;
    rules->set = cluster_sets_find(sets, KIND_CLUSTER_SET, name);
    if (!rules->set)
        queue_rules_report(rules, "ClusterSetNotFound",
                           text_format("ClusterSet %s does not exist", name));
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
        queue_rules_report(rules, "InvalidAnnotation",
                           text_format("its annotation %s is \"%.40s\", not a duration such as 10m",
                                       annotation, text));
    return fallback;
}

static void read_order(struct queue_rules *rules)
{
    const char *order = tree_string(rules->object, "metadata", "annotations", ANNOTATION_ORDER);
    rules->shortest_first = text_equal(order, "ShortestFirst");
    if (*order && !rules->shortest_first && !text_equal(order, "OldestFirst"))
        queue_rules_report(
            rules, "InvalidAnnotation",
            text_format("its annotation %s is \"%.40s\", not OldestFirst or ShortestFirst",
                        ANNOTATION_ORDER, order));
}

static void read_limits_on_use(struct queue_rules *rules)
{
    struct error error;
    rules->by_past_use =
        text_equal(tree_string(rules->object, "spec", "admissionScope", "admissionMode"),
                   "UsageBasedAdmissionFairSharing");
    rules->half_life = read_duration(rules, ANNOTATION_USAGE_HALF_LIFE, METER_DEFAULT_HALF_LIFE);
    if (budget_read(rules->object, &rules->budget, &error) < 0)
        queue_rules_report(rules, "InvalidAnnotation", text_copy(error.message));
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
    rules->promise_after = read_duration(rules, ANNOTATION_RESERVE_AFTER, 0);
    rules->reserve_after = read_duration(rules, ANNOTATION_RESERVE_AFTER, DEFAULT_RESERVE_AFTER);
    rules->bind_after = read_duration(rules, ANNOTATION_RESERVE_AFTER, DEFAULT_BIND_AFTER);
}

void queue_rules_read(struct queue_rules *rules, const json_t *object, struct account *account,
                      const struct settings *settings, const struct cluster_sets *sets)
{
    *rules = (struct queue_rules){.object = object};
    if (!object)
        return;
    TREE_EACH_ITEM (group, tree_get(object, "spec", "resourceGroups"))
        read_group(rules, account, settings, group);
    read_cluster_set(rules, sets);
    read_order(rules);
    read_limits_on_use(rules);
    read_policies(rules, tree_get(object, "spec"));
}
