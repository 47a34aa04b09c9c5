#include "manager/scheduler/reservations/kept_quota.h"

#include <stdlib.h>

#include "common/base/text.h"

static tally kept_already(const charge_list *kept, const struct quota_figures *like)
{
    tally sum = 0;
    ARRAY_EACH (charge, *kept) {
        const struct quota_figures *figures = quota_figures(charge->quota);
        if (text_equal(figures->flavor, like->flavor) &&
            text_equal(figures->resource, like->resource))
            sum += charge->amount;
    }
    return sum;
}

static void keep_flavor(charge_list *kept, const struct queue_rules *rules,
                        const struct resource_group *group, const struct group_flavor *flavor,
                        const struct node_set *nodes)
{
    size_t count = json_array_size(group->resources);
    SCOPED_FREE tally *totals = memory_allocate_array(count + 1, sizeof(tally));
    ARRAY_EACH (member, rules->set->members) {
        slot_list slots = node_set_list_slots(nodes, *member);
        SCOPED(requests_release) struct requests total = node_set_total(*member, &slots);
        for (size_t i = 0; i < count; i++)
            totals[i] += requests_amount(&total, quota_figures(flavor->quotas[i])->resource);
        free(slots.items);
    }
    for (size_t i = 0; i < count; i++) {
        const struct quota_figures *figures = quota_figures(flavor->quotas[i]);
        charge_list_add(kept, flavor->quotas[i],
                        tally_min(figures->nominal, totals[i] - kept_already(kept, figures)));
    }
}

/* A node counts for the first flavor that has its labels, which is the one that jobs try first. */
static void keep_group(charge_list *kept, const struct queue_rules *rules,
                       const struct resource_group *group, const struct node_set *nodes,
                       int64_t *work)
{
    SCOPED(node_set_release) struct node_set *left = node_set_create(work);
    node_set_unite(left, nodes);
    ARRAY_EACH (flavor, group->flavors) {
        SCOPED(node_set_release) struct node_set *own = node_set_create(work);
        ARRAY_EACH (member, rules->set->members)
            node_set_add_matching(own, *member, NULL,
                                  tree_get(flavor->object, "spec", "nodeLabels"));
        node_set_keep(own, left, true);
        node_set_keep(left, own, false);
        keep_flavor(kept, rules, group, flavor, own);
    }
}

static bool are_equal(const charge_list *left, const charge_list *right)
{
    for (size_t i = 0; i < left->count && i < right->count; i++)
        if (left->items[i].quota != right->items[i].quota ||
            left->items[i].amount != right->items[i].amount)
            return false;
    return left->count == right->count;
}

bool kept_quota_review(const struct choice_grounds *grounds, struct reservation *reservation)
{
    charge_list kept = {0};
    TREE_EACH_ITEM (name, tree_get(reservation->spec, "queues")) {
        const struct queue *queue =
            queues_find(configuration_queues(grounds->configuration), tree_as_string(name));
        const struct queue_rules *rules = queue ? queue_rules(queue) : NULL;
        if (!rules || rules->problem || !rules->set)
            continue;
        ARRAY_EACH (group, rules->groups)
            keep_group(&kept, rules, group, reservation->nodes, grounds->work);
    }
    bool has_changed = !are_equal(&kept, &reservation->quota);
    free(reservation->quota.items);
    reservation->quota = kept;
    return has_changed;
}
