#include "manager/scheduler/flavors.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "common/kube/selector.h"

enum {
    ASSIGNMENT_LIMIT = 256
};

char *flavors_objection(const struct pod_set *set, const json_t *flavor)
{
    const char *name = tree_string(flavor, "metadata", "name");
    TREE_EACH_MEMBER (key, value, tree_get(flavor, "spec", "nodeLabels")) {
        const json_t *wanted = tree_get(set->source, "nodeSelector", key);
        if (wanted && !tree_equal(wanted, value))
            return text_format("%s selects %s=%s, but flavor %s has %s", set->name, key,
                               tree_as_string(wanted), name, tree_as_string(value));
    }
    const json_t *taints = tree_get(flavor, "spec", "nodeTaints");
    if (json_array_size(taints) == 0)
        return NULL;
    json_auto_t *tolerations = json_array();
    json_array_extend(tolerations, tree_get(set->source, "tolerations"));
    json_array_extend(tolerations, tree_get(flavor, "spec", "tolerations"));
    const json_t *taint = selector_untolerated_taint(taints, tolerations);
    if (!taint)
        return NULL;
    return text_format("%s does not tolerate the taint %s of flavor %s", set->name,
                       tree_string(taint, "key"), name);
}

static bool draws_on(const struct pod_set *set, const struct resource_group *group)
{
    for (size_t i = 0; set->count > 0 && i < set->request_count; i++)
        if (tree_contains_string(group->resources, set->requests[i].resource))
            return true;
    return false;
}

static void add_choice(struct flavors *flavors, size_t pod_set, const struct resource_group *group)
{
    struct group_choice choice = {.pod_set = pod_set, .group = group};
    ARRAY_EACH (flavor, group->flavors) {
        SCOPED_FREE char *objection =
            flavors_objection(&flavors->shape->demand.pod_sets[pod_set], flavor->object);
        if (!objection)
            ARRAY_ADD(choice.options, flavor);
    }
    ARRAY_ADD(flavors->choices, choice);
}

static size_t capped_product(size_t left, size_t right)
{
    return left * right > ASSIGNMENT_LIMIT ? ASSIGNMENT_LIMIT + 1 : left * right;
}

static size_t flavors_in_play(const struct flavors *flavors, const struct resource_group *group)
{
    ARRAY_EACH (choice, flavors->choices)
        if (choice->group == group)
            return group->flavors.count;
    return 1;
}

void flavors_init(struct flavors *flavors, const struct scheduler_shape *shape)
{
    const struct queue_rules *rules = &shape->queue->rules;
    *flavors = (struct flavors){.shape = shape, .assignments = 1};
    for (size_t i = 0; i < shape->demand.count; i++)
        ARRAY_EACH (group, rules->groups)
            if (draws_on(&shape->demand.pod_sets[i], group))
                add_choice(flavors, i, group);
    ARRAY_EACH (choice, flavors->choices)
        flavors->assignments = capped_product(flavors->assignments, choice->options.count);
    if (flavors->assignments <= ASSIGNMENT_LIMIT)
        return;
    flavors->tied = true;
    flavors->assignments = 1;
    ARRAY_EACH (group, rules->groups)
        flavors->assignments =
            capped_product(flavors->assignments, flavors_in_play(flavors, group));
}

void flavors_release(struct flavors *flavors)
{
    ARRAY_EACH (choice, flavors->choices)
        free(choice->options.items);
    for (size_t i = 0; flavors->confinements && i < flavors->shape->demand.count; i++) {
        free(flavors->confinements[i].flavors.items);
        buffer_release(&flavors->confinements[i].key);
    }
    free(flavors->confinements);
    free(flavors->choices.items);
    free(flavors->charges.items);
}

/* The assignment's number is read as digits, of which the last choice has the lowest. */
static void choose_freely(struct flavors *flavors, size_t assignment)
{
    for (size_t i = flavors->choices.count; i-- > 0;) {
        struct group_choice *choice = &flavors->choices.items[i];
        choice->chosen = choice->options.items[assignment % choice->options.count];
        assignment /= choice->options.count;
    }
}

/* One digit for each group. A pod set that cannot use that flavor takes the next that it can. */
static void choose_together(struct flavors *flavors, size_t assignment)
{
    const struct queue_rules *rules = &flavors->shape->queue->rules;
    for (size_t i = rules->groups.count; i-- > 0;) {
        const struct resource_group *group = &rules->groups.items[i];
        size_t base = flavors_in_play(flavors, group);
        ARRAY_EACH (choice, flavors->choices) {
            if (choice->group != group)
                continue;
            size_t option = 0;
            while (option + 1 < choice->options.count &&
                   choice->options.items[option] < &group->flavors.items[assignment % base])
                option++;
            choice->chosen = choice->options.items[option];
        }
        assignment /= base;
    }
}

/* NULL if the choice's group does not cover the resource. */
static struct quota *chosen_quota(const struct group_choice *choice, const char *resource)
{
    TREE_EACH_ITEM (name, choice->group->resources)
        if (text_equal(json_string_value(name), resource))
            return choice->chosen->quotas[name_index];
    return NULL;
}

void flavors_select(struct flavors *flavors, size_t assignment, int64_t size)
{
    const struct gang *demand = &flavors->shape->demand;
    if (flavors->tied)
        choose_together(flavors, assignment);
    else
        choose_freely(flavors, assignment);
    flavors->confined = false;
    flavors->charges.count = 0;
    ARRAY_EACH (choice, flavors->choices) {
        const struct pod_set *set = &demand->pod_sets[choice->pod_set];
        tally pods = gang_charged_pods(demand, choice->pod_set, size);
        for (size_t i = 0; i < set->request_count; i++) {
            struct quota *quota = chosen_quota(choice, set->requests[i].resource);
            if (quota)
                charges_add(&flavors->charges, quota, pods * set->requests[i].amount);
        }
    }
}

const struct confinement *flavors_confinements(struct flavors *flavors)
{
    const struct gang *demand = &flavors->shape->demand;
    if (flavors->confined)
        return flavors->confinements;
    if (!flavors->confinements)
        flavors->confinements =
            memory_allocate_array(demand->count + 1, sizeof(struct confinement));
    for (size_t i = 0; i < demand->count; i++) {
        flavors->confinements[i].flavors.count = 0;
        buffer_truncate(&flavors->confinements[i].key, 0);
        buffer_append_text(&flavors->confinements[i].key, demand->pod_sets[i].constraints);
    }
    ARRAY_EACH (choice, flavors->choices) {
        struct confinement *confinement = &flavors->confinements[choice->pod_set];
        ARRAY_ADD(confinement->flavors, choice->chosen->object);
        buffer_format(&confinement->key, " %s",
                      tree_string(choice->chosen->object, "metadata", "name"));
    }
    flavors->confined = true;
    return flavors->confinements;
}

void flavors_describe(const struct flavors *flavors, size_t pod_set, json_t *placed)
{
    const struct pod_set *set = &flavors->shape->demand.pod_sets[pod_set];
    json_t *names = tree_ensure(placed, "flavors");
    json_auto_t *tolerations = json_array();
    ARRAY_EACH (choice, flavors->choices) {
        if (choice->pod_set != pod_set)
            continue;
        const json_t *spec = tree_get(choice->chosen->object, "spec");
        for (size_t i = 0; i < set->request_count; i++) {
            const struct quota *quota = chosen_quota(choice, set->requests[i].resource);
            if (quota)
                tree_set_string(names, quota->flavor, quota->resource);
        }
        TREE_EACH_MEMBER (key, value, tree_get(spec, "nodeLabels"))
            tree_set(placed, json_copy(value), "nodeSelector", key);
        json_array_extend(tolerations, tree_get(spec, "tolerations"));
    }
    if (json_array_size(tolerations))
        tree_set(placed, json_deep_copy(tolerations), "tolerations");
}
