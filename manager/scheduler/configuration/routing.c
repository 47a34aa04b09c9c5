#include "manager/scheduler/configuration/routing.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/kube/gpus.h"
#include "common/kube/selector.h"
#include "common/model/marks.h"
#include "manager/scheduler/configuration/queue_budgets.h"
#include "manager/scheduler/shapes/gang.h"

typedef ARRAY(const char *) resource_list;

/* Those that need quota, in the order of their first mention. The caller frees the items. */
static resource_list list_resources(const struct demand *demand)
{
    resource_list resources = {0};
    for (size_t i = 0; i < demand->pod_set_count; i++) {
        const struct pod_set_demand *set = &demand->pod_sets[i];
        size_t earlier = resources.count;
        for (size_t r = 0; set->count > 0 && r < set->requests.count; r++) {
            const struct resource_amount *request = &set->requests.items[r];
            bool is_new = gang_counts_request(request);
            for (size_t known = 0; is_new && known < earlier; known++)
                is_new = !text_equal(resources.items[known], request->resource);
            if (is_new)
                ARRAY_ADD(resources, request->resource);
        }
    }
    return resources;
}

static bool has_invalid_selector(const struct shape *shape, struct error *error)
{
    if (text_is_empty(shape->cluster_selector))
        return false;
    json_auto_t *selector = selector_parse(shape->cluster_selector, error);
    return !selector;
}

struct shape routing_outline(const struct shape *shape)
{
    struct error ignored;
    resource_list resources = list_resources(&shape->demand);
    struct pod_set_demand *set = memory_allocate(sizeof(*set));
    set->count = 1;
    set->requests.items = memory_allocate_array(resources.count + 1, sizeof(*set->requests.items));
    ARRAY_EACH (resource, resources)
        set->requests.items[set->requests.count++] =
            (struct resource_amount){text_copy(*resource), 1};
    free(resources.items);
    return (struct shape){
        .demand = {set, 1, .priority_class = text_copy(shape->demand.priority_class)},
        .kind = text_copy(shape->kind),
        .namespace = text_copy(shape->namespace),
        .queue = text_copy(shape->queue),
        .workload_priority_class = text_copy(shape->workload_priority_class),
        .cluster_selector =
            has_invalid_selector(shape, &ignored) ? text_copy(shape->cluster_selector) : NULL};
}

static void append_part(struct buffer *key, const char *text)
{
    buffer_append(key, text ? text : "", (text ? strlen(text) : 0) + 1);
}

void routing_key(const struct shape *shape, struct buffer *key)
{
    struct error ignored;
    append_part(key, shape->kind);
    append_part(key, shape->namespace);
    append_part(key, shape->queue);
    append_part(key, shape->workload_priority_class);
    append_part(key, shape->demand.priority_class);
    append_part(key, has_invalid_selector(shape, &ignored) ? shape->cluster_selector : NULL);
    resource_list resources = list_resources(&shape->demand);
    ARRAY_EACH (resource, resources)
        append_part(key, *resource);
    free(resources.items);
}

/* Problems, each for the caller to free */

static char *find_priority(struct settings *settings, const struct shape *shape,
                           struct routing *routing)
{
    struct priority_class class =
        settings_choose_class(shape->workload_priority_class, shape->demand.priority_class);
    bool exists = settings_priority(settings, class, &routing->priority);
    routing->needs_workers_class = !exists && class.kind == KIND_PRIORITY_CLASS;
    if (exists || routing->needs_workers_class)
        return NULL;
    return text_format("%s %s does not exist", settings_kind_name(class.kind), class.name);
}

static char *find_queue_problem(const struct settings *settings, const struct shape *shape,
                                const struct queue *queue)
{
    const char *name = queue_name(queue);
    const struct queue_rules *rules = queue_rules(queue);
    if (!rules->object)
        return text_format("ClusterQueue %s, which LocalQueue %s names, does not exist", name,
                           shape->queue);
    if (rules->problem)
        return text_format("ClusterQueue %s is inactive: %s", name, rules->problem);

    const json_t *selector = tree_get(rules->object, "spec", "namespaceSelector");
    const json_t *namespace = settings_get(settings, KIND_NAMESPACE, shape->namespace);
    if (!json_is_object(selector))
        return text_format("ClusterQueue %s has no namespaceSelector, so it admits no namespace; "
                           "{} admits all",
                           name);
    if (!namespace && json_object_size(selector))
        return text_format("Namespace %s does not exist", shape->namespace);
    if (!selector_matches(selector, tree_get(namespace, "metadata", "labels")))
        return text_format("the namespaceSelector of ClusterQueue %s does not match namespace %s",
                           name, shape->namespace);
    return NULL;
}

static char *find_demand_problem(const struct shape *shape, const struct queue *queue)
{
    struct error error;
    if (has_invalid_selector(shape, &error))
        return text_format("the annotation %s is an %s", ANNOTATION_CLUSTER_SELECTOR,
                           error.message);
    char *problem = NULL;
    resource_list resources = list_resources(&shape->demand);
    ARRAY_EACH (resource, resources)
        if (!problem && !queue_rules_cover(queue_rules(queue), *resource))
            problem =
                text_format("ClusterQueue %s has no quota for %s", queue_name(queue), *resource);
    free(resources.items);
    return problem;
}

static char *find_hold(const struct shape *shape, const struct local_queue_facts *local)
{
    if (local->held)
        return text_format("LocalQueue %s is on hold (stopPolicy)", shape->queue);
    if (queue_rules(local->queue)->held)
        return text_format("ClusterQueue %s is on hold (stopPolicy)", queue_name(local->queue));
    return NULL;
}

static bool asks_for_gpus(const struct shape *shape)
{
    bool asks = false;
    resource_list resources = list_resources(&shape->demand);
    ARRAY_EACH (resource, resources)
        asks = asks || gpus_include(*resource);
    free(resources.items);
    return asks;
}

static void find_budget_hold(const struct configuration *configuration, const struct shape *shape,
                             const struct local_queue_facts *local, struct routing *routing)
{
    if (budgets_level(local) != BUDGET_SPENT || !asks_for_gpus(shape))
        return;
    int64_t date;
    routing->problem = budgets_describe_lowest(local, &date);
    routing->held = true;
    if (date != CLOCK_NEVER)
        routing->held_until = date - configuration_date_offset(configuration);
}

const struct local_queue *routing_find_local_queue(const struct configuration *configuration,
                                                   const struct shape *shape)
{
    SCOPED_FREE char *key = text_format("%s/%s", shape->namespace, shape->queue);
    return map_get(local_queues_defined(configuration_local_queues(configuration)), key);
}

char *routing_warn_of_budget(const struct configuration *configuration, const struct shape *shape)
{
    const struct local_queue *local = routing_find_local_queue(configuration, shape);
    if (!local || budgets_level(local_queue_facts(local)) == BUDGET_AMPLE || !asks_for_gpus(shape))
        return NULL;
    return budgets_describe_lowest(local_queue_facts(local), &(int64_t){0});
}

int64_t routing_budget_end(const struct configuration *configuration, const struct queue *queue,
                           const struct local_queue *local, const struct shape *shape)
{
    const struct meter *meters[] = {queue_meter(queue), local_queue_facts(local)->meter};
    int64_t date = CLOCK_NEVER;
    for (size_t i = 0; i < COUNT_OF(meters); i++) {
        struct budget_standing standing = meter_present_standing(meters[i]);
        if (standing.budget.is_set && standing.spent_on < date)
            date = standing.spent_on;
    }
    return date == CLOCK_NEVER || !asks_for_gpus(shape)
               ? CLOCK_NEVER
               : date - configuration_date_offset(configuration);
}

struct routing routing_find(const struct configuration *configuration, const struct shape *shape)
{
    struct settings *settings = configuration_settings(configuration);
    const struct local_queue *local = routing_find_local_queue(configuration, shape);
    struct routing routing = {.queue = local ? local_queue_facts(local)->queue : NULL};
    routing.problem = find_priority(settings, shape, &routing);
    if (!routing.problem && !local)
        routing.problem = text_format("LocalQueue %s does not exist in namespace %s", shape->queue,
                                      shape->namespace);
    if (!routing.problem && local_queue_facts(local)->problem)
        routing.problem = text_format("LocalQueue %s is inactive: %s", shape->queue,
                                      local_queue_facts(local)->problem);
    if (!routing.problem)
        routing.problem = find_queue_problem(settings, shape, routing.queue);
    if (!routing.problem)
        routing.problem = find_demand_problem(shape, routing.queue);
    if (!routing.problem) {
        routing.problem = find_hold(shape, local_queue_facts(local));
        routing.held = routing.problem != NULL;
    }
    if (!routing.problem)
        find_budget_hold(configuration, shape, local_queue_facts(local), &routing);
    return routing;
}

void routing_release(struct routing *routing)
{
    free(TAKE(routing->problem));
}
