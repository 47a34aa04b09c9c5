#include "manager/scheduler/charges/forecast.h"

#include <stdlib.h>

#include "common/base/map.h"
#include "common/base/text.h"

typedef ARRAY(struct node_share) share_list;

struct expected_set {
    char *name;
    struct requests requests;
    share_list shares;
};

struct forecast {
    size_t count;
    struct expected_set sets[];
};

struct forecast *forecast_create(const struct placement *placement)
{
    size_t count = placement->cluster_queue ? placement->pod_set_count : 0;
    struct forecast *forecast =
        memory_allocate(sizeof(*forecast) + count * sizeof(struct expected_set));
    forecast->count = count;
    for (size_t i = 0; i < count; i++) {
        const struct pod_set_placement *placed = &placement->pod_sets[i];
        struct expected_set *set = &forecast->sets[i];
        set->name = text_copy(placed->name);
        set->requests = requests_copy(&placed->requests);
        for (size_t n = 0; n < placed->node_count; n++)
            if (placed->nodes[n].pods > 0)
                ARRAY_ADD(set->shares, (struct node_share){text_copy(placed->nodes[n].node),
                                                           placed->nodes[n].pods});
        ARRAY_TRIM(set->shares);
    }
    return forecast;
}

void forecast_destroy(struct forecast *forecast)
{
    for (size_t i = 0; i < forecast->count; i++) {
        struct expected_set *set = &forecast->sets[i];
        ARRAY_EACH (share, set->shares)
            free(share->node);
        free(set->shares.items);
        requests_release(&set->requests);
        free(set->name);
    }
    free(forecast);
}

static void hold_pods(holding_list *holdings, struct capacity *cluster, const char *node,
                      const struct requests *requests, int64_t pods)
{
    if (pods <= 0)
        return;
    uint32_t slot = holdings_find_slot(cluster, node);
    holdings_add(holdings, cluster, slot, "pods", pods);
    for (size_t i = 0; i < requests->count; i++)
        if (!text_equal(requests->items[i].resource, "pods"))
            holdings_add(holdings, cluster, slot, requests->items[i].resource,
                         (tally)requests->items[i].amount * pods);
}

static int64_t bound_pods(const struct pod_group *group)
{
    return text_is_empty(group->node) ? 0
                                      : (int64_t)tally_max(0, tally_min(group->count, INT32_MAX));
}

/* How the bound pods of one set compare with its forecast on one node. */
struct difference {
    const char *node;
    int64_t expected;
    int64_t unbound; /* expected there, and not yet bound */
    int64_t surplus; /* bound there beyond what was expected */
};

/* The first `set->shares.count` are for those shares. Gives the number of differences. */
static size_t compare_pods(const struct expected_set *set, const struct pod_group *groups,
                           size_t count, struct difference *differences)
{
    size_t used = 0;
    struct map *by_node = count ? map_create() : NULL;
    ARRAY_EACH (share, set->shares) {
        differences[used] = (struct difference){share->node, share->pods, share->pods, 0};
        if (by_node)
            map_put(by_node, share->node, &differences[used]);
        used++;
    }
    for (size_t i = 0; i < count; i++) {
        int64_t pods = bound_pods(&groups[i]);
        if (pods == 0 || !text_equal(groups[i].pod_set, set->name))
            continue;
        struct difference *difference = map_get(by_node, groups[i].node);
        if (!difference) {
            difference = &differences[used++];
            difference->node = groups[i].node;
            map_put(by_node, difference->node, difference);
        }
        int64_t foreseen = (int64_t)tally_min(pods, difference->unbound);
        difference->unbound -= foreseen;
        difference->surplus += pods - foreseen;
    }
    map_destroy(by_node, NULL);
    return used;
}

static void rewrite_shares(struct expected_set *set, const struct difference *differences,
                           size_t count)
{
    share_list before = set->shares;
    set->shares = (share_list){0};
    for (size_t i = 0; i < count; i++)
        if (differences[i].expected > 0)
            ARRAY_ADD(set->shares,
                      (struct node_share){text_copy(differences[i].node), differences[i].expected});
    ARRAY_TRIM(set->shares);
    ARRAY_EACH (share, before)
        free(share->node);
    free(before.items);
}

/* A bound pod replaces one of the forecast: on its own node if there is one, else the first. */
static void hold_unbound(holding_list *holdings, struct capacity *cluster, struct expected_set *set,
                         const struct pod_group *groups, size_t count)
{
    SCOPED_FREE struct difference *differences =
        memory_allocate_array(set->shares.count + count + 1, sizeof(*differences));
    const struct difference *end = differences + compare_pods(set, groups, count, differences);
    struct difference *to = differences;
    bool has_moved = false;
    for (struct difference *from = differences; from < differences + set->shares.count; from++) {
        while (from->unbound > 0 && to < end) {
            int64_t moved = (int64_t)tally_min(from->unbound, to->surplus);
            from->unbound -= moved;
            from->expected -= moved;
            to->surplus -= moved;
            to->expected += moved;
            has_moved = has_moved || moved > 0;
            to += to->surplus == 0;
        }
        hold_pods(holdings, cluster, from->node, &set->requests, from->unbound);
    }
    if (has_moved)
        rewrite_shares(set, differences, (size_t)(end - differences));
}

holding_list forecast_follow(struct forecast *forecast, struct capacity *cluster,
                             const struct pod_group *groups, size_t count)
{
    holding_list holdings = {0};
    for (size_t i = 0; i < count; i++)
        hold_pods(&holdings, cluster, groups[i].node, &groups[i].requests, bound_pods(&groups[i]));
    for (size_t i = 0; i < forecast->count; i++)
        hold_unbound(&holdings, cluster, &forecast->sets[i], groups, count);
    ARRAY_TRIM(holdings);
    return holdings;
}
