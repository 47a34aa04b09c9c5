#include "manager/scheduler/fit/flavors.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "common/kube/selector.h"

enum {
    ASSIGNMENT_LIMIT = 256
};

struct group_choice {
    size_t pod_set;
    const struct resource_group *group;
    ARRAY(const struct group_flavor *) options;
    const struct group_flavor *chosen;
};

struct flavors {
    const struct gang *gang;
    const struct queue_rules *rules;
    const struct wariness *wariness;
    int64_t *work;
    ARRAY(struct group_choice) choices;
    size_t assignments;
    bool tied; /* too many to try, so pod sets go through a group's flavors together */

    size_t selected;
    charge_list charges;
    charge_list in_stage;
    struct suitability **suitabilities; /* NULL until they are asked for */
    size_t suited;                      /* the assignment that they are for */
};

/* Why a pod set may not use a flavor, for the caller to free; or NULL. */
static char *find_objection(const struct pod_set *set, const json_t *flavor)
{
    const char *name = tree_string(flavor, "metadata", "name");
    TREE_EACH_MEMBER (key, value, tree_get(flavor, "spec", "nodeLabels")) {
        const json_t *wanted = tree_get(set->source->node_selector, key);
        if (wanted && !tree_equal(wanted, value))
            return text_format("%s selects %s=%s, but flavor %s has %s", set->source->name, key,
                               tree_as_string(wanted), name, tree_as_string(value));
    }
    const json_t *taints = tree_get(flavor, "spec", "nodeTaints");
    if (json_array_size(taints) == 0)
        return NULL;
    json_auto_t *tolerations = json_array();
    json_array_extend(tolerations, set->source->tolerations);
    json_array_extend(tolerations, tree_get(flavor, "spec", "tolerations"));
    const json_t *taint = selector_untolerated_taint(taints, tolerations);
    if (!taint)
        return NULL;
    return text_format("%s does not tolerate the taint %s of flavor %s", set->source->name,
                       tree_string(taint, "key"), name);
}

static bool draws_on(const struct pod_set *set, const struct resource_group *group)
{
    for (size_t i = 0; set->most > 0 && i < set->request_count; i++)
        if (tree_contains_string(group->resources, set->requests[i].resource))
            return true;
    return false;
}

static void add_choice(struct flavors *flavors, size_t pod_set, const struct resource_group *group)
{
    struct group_choice choice = {.pod_set = pod_set, .group = group};
    ARRAY_EACH (flavor, group->flavors) {
        SCOPED_FREE char *objection =
            find_objection(&flavors->gang->pod_sets[pod_set], flavor->object);
        if (!objection)
            ARRAY_ADD(choice.options, flavor);
    }
    ARRAY_ADD(flavors->choices, choice);
}

static bool group_serves(const struct resource_group *group, const struct pod_set *set)
{
    ARRAY_EACH (flavor, group->flavors) {
        SCOPED_FREE char *objection = find_objection(set, flavor->object);
        if (!objection)
            return true;
    }
    return false;
}

bool flavors_can_serve(const struct queue_rules *rules, const struct pod_set *set)
{
    for (size_t i = 0; i < set->request_count; i++) {
        bool is_served = text_equal(set->requests[i].resource, "pods");
        ARRAY_EACH (group, rules->groups)
            if (tree_contains_string(group->resources, set->requests[i].resource))
                is_served = group_serves(group, set);
        if (!is_served)
            return false;
    }
    return true;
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

struct flavors *flavors_create(const struct gang *gang, const struct queue_rules *rules,
                               const struct wariness *wariness, int64_t *work)
{
    struct flavors *flavors = memory_allocate(sizeof(*flavors));
    *flavors = (struct flavors){gang, rules, wariness, .assignments = 1, .suited = SIZE_MAX};
    flavors->work = work;
    for (size_t i = 0; i < gang->count; i++)
        ARRAY_EACH (group, rules->groups)
            if (draws_on(&gang->pod_sets[i], group))
                add_choice(flavors, i, group);
    ARRAY_EACH (choice, flavors->choices) {
        flavors->assignments = capped_product(flavors->assignments, choice->options.count);
        *work += 30 * (int64_t)choice->group->flavors.count;
    }
    if (flavors->assignments <= ASSIGNMENT_LIMIT)
        return flavors;
    flavors->tied = true;
    flavors->assignments = 1;
    ARRAY_EACH (group, rules->groups)
        flavors->assignments =
            capped_product(flavors->assignments, flavors_in_play(flavors, group));
    return flavors;
}

void flavors_destroy(struct flavors *flavors)
{
    ARRAY_EACH (choice, flavors->choices)
        free(choice->options.items);
    for (size_t i = 0; flavors->suitabilities && i < flavors->gang->count; i++)
        suitability_destroy(flavors->suitabilities[i]);
    free(flavors->suitabilities);
    free(flavors->choices.items);
    free(flavors->charges.items);
    free(flavors->in_stage.items);
    free(flavors);
}

size_t flavors_count_assignments(const struct flavors *flavors)
{
    return flavors->assignments;
}

void flavors_list_objections(const struct flavors *flavors, json_t *sentences)
{
    ARRAY_EACH (choice, flavors->choices) {
        if (choice->options.count)
            continue;
        ARRAY_EACH (flavor, choice->group->flavors) {
            SCOPED_FREE char *objection =
                find_objection(&flavors->gang->pod_sets[choice->pod_set], flavor->object);
            json_array_append_new(sentences, tree_new_string(objection));
        }
    }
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
    const struct queue_rules *rules = flavors->rules;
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

static void charge_stage(const struct flavors *flavors, int32_t stage, int64_t size,
                         charge_list *charges)
{
    charges->count = 0;
    ARRAY_EACH (choice, flavors->choices) {
        const struct pod_set *set = &flavors->gang->pod_sets[choice->pod_set];
        if (!stages_include(set->source->stages, stage))
            continue;
        tally pods = gang_charged_pods(flavors->gang, choice->pod_set, size);
        for (size_t i = 0; i < set->request_count; i++) {
            struct quota *quota = chosen_quota(choice, set->requests[i].resource);
            if (quota)
                charge_list_add(charges, quota, pods * set->requests[i].amount);
        }
    }
}

void flavors_select(struct flavors *flavors, size_t assignment, int64_t size)
{
    if (flavors->tied)
        choose_together(flavors, assignment);
    else
        choose_freely(flavors, assignment);
    flavors->selected = assignment;
    flavors->charges.count = 0;
    for (struct stages stages = flavors->gang->stages; stages.starts;) {
        charge_stage(flavors, stages_take_start(&stages), size, &flavors->in_stage);
        charge_list_raise(&flavors->charges, &flavors->in_stage);
    }
}

void flavors_forget_suitabilities(struct flavors *flavors)
{
    flavors->suited = SIZE_MAX;
}

const charge_list *flavors_charges(const struct flavors *flavors)
{
    return &flavors->charges;
}

size_t flavors_count_choices(const struct flavors *flavors)
{
    return flavors->choices.count;
}

bool flavors_choice_uses(const struct flavors *flavors, size_t choice, const struct quota *quota)
{
    const struct group_choice *made = &flavors->choices.items[choice];
    const struct pod_set *set = &flavors->gang->pod_sets[made->pod_set];
    for (size_t i = 0; i < set->request_count; i++)
        if (chosen_quota(made, set->requests[i].resource) == quota)
            return true;
    return false;
}

struct suitability *const *flavors_suitabilities(struct flavors *flavors)
{
    const struct gang *gang = flavors->gang;
    if (flavors->suited == flavors->selected)
        return flavors->suitabilities;
    if (!flavors->suitabilities)
        flavors->suitabilities = memory_allocate_array(gang->count + 1, sizeof(void *));
    for (size_t i = 0; i < gang->count; i++) {
        if (!flavors->suitabilities[i])
            flavors->suitabilities[i] =
                suitability_create(&gang->pod_sets[i], flavors->wariness, flavors->work);
        suitability_clear_flavors(flavors->suitabilities[i]);
    }
    ARRAY_EACH (choice, flavors->choices)
        suitability_add_flavor(flavors->suitabilities[choice->pod_set], choice->chosen->object);
    flavors->suited = flavors->selected;
    return flavors->suitabilities;
}

void flavors_describe(const struct flavors *flavors, size_t pod_set,
                      struct pod_set_placement *placed)
{
    const struct pod_set *set = &flavors->gang->pod_sets[pod_set];
    ARRAY(struct flavor_choice) names = {0};
    ARRAY_EACH (choice, flavors->choices) {
        if (choice->pod_set != pod_set)
            continue;
        const json_t *spec = tree_get(choice->chosen->object, "spec");
        for (size_t i = 0; i < set->request_count; i++) {
            const struct quota *quota = chosen_quota(choice, set->requests[i].resource);
            if (quota)
                ARRAY_ADD(names, (struct flavor_choice){text_copy(set->requests[i].resource),
                                                        text_copy(quota_figures(quota)->flavor)});
        }
        if (!placed->node_selector && json_object_size(tree_get(spec, "nodeLabels")))
            placed->node_selector = json_object();
        json_object_update(placed->node_selector, tree_get(spec, "nodeLabels"));
        if (!placed->tolerations && json_array_size(tree_get(spec, "tolerations")))
            placed->tolerations = json_array();
        json_array_extend(placed->tolerations, tree_get(spec, "tolerations"));
    }
    ARRAY_TRIM(names);
    placed->flavors = names.items;
    placed->flavor_count = names.count;
}
