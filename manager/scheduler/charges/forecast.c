#include "manager/scheduler/charges/forecast.h"

#include <stdlib.h>

#include "common/base/map.h"
#include "common/base/text.h"
#include "common/model/separation.h"

struct share {
    char *node;
    int32_t pods;
    int32_t unbound; /* of those */
};

typedef ARRAY(struct share) share_list;

/* A struct dismissal that owns its node. */
struct place {
    char *node;
    bool keeps_room;
    bool keeps_quota;
};

struct expected_set {
    char *name;
    struct requests requests;
    char *occupant;  /* from separation_key() */
    bool shuns_sets; /* of its own job */
    share_list shares;
    ARRAY(struct place) places; /* by number; none if the order is not known */
    int64_t limit;
    struct stage_span stages;
};

struct forecast {
    size_t count;
    bool takes_turns;
    struct expected_set sets[];
};

static struct share make_share(const char *node, int64_t pods, int64_t unbound)
{
    return (struct share){text_copy(node), (int32_t)tally_min(pods, INT32_MAX),
                          (int32_t)tally_min(unbound, INT32_MAX)};
}

struct forecast *forecast_create(const struct placement *placement)
{
    size_t count = placement->pod_set_count;
    struct forecast *forecast =
        memory_allocate(sizeof(*forecast) + count * sizeof(struct expected_set));
    struct stages stages = STAGES_NONE;
    forecast->count = count;
    for (size_t i = 0; i < count; i++) {
        const struct pod_set_placement *placed = &placement->pod_sets[i];
        struct expected_set *set = &forecast->sets[i];
        set->name = text_copy(placed->name);
        set->stages = placed->stages;
        stages_add(&stages, placed->stages);
        set->requests = requests_copy(&placed->requests);
        set->occupant = separation_key(placed->separation);
        set->shuns_sets = placed->separation && placed->separation->pod_sets;
        for (size_t n = 0; placement->cluster_queue && n < placed->node_count; n++)
            if (placed->nodes[n].pods > 0)
                ARRAY_ADD(set->shares, make_share(placed->nodes[n].node, placed->nodes[n].pods,
                                                  placed->nodes[n].pods));
        ARRAY_TRIM(set->shares);
    }
    forecast->takes_turns = stages_take_turns(stages);
    return forecast;
}

void forecast_set_limits(struct forecast *forecast, const struct placement *placement)
{
    for (size_t i = 0; i < forecast->count; i++)
        forecast->sets[i].limit = pod_set_placement_charged(&placement->pod_sets[i]);
}

static void forget_order(struct expected_set *set)
{
    ARRAY_EACH (place, set->places)
        free(place->node);
    free(TAKE(set->places.items));
    set->places.count = set->places.capacity = 0;
}

void forecast_forget_orders(struct forecast *forecast)
{
    for (size_t i = 0; i < forecast->count; i++)
        forget_order(&forecast->sets[i]);
}

void forecast_destroy(struct forecast *forecast)
{
    forecast_forget_orders(forecast);
    for (size_t i = 0; i < forecast->count; i++) {
        struct expected_set *set = &forecast->sets[i];
        ARRAY_EACH (share, set->shares)
            free(share->node);
        free(set->shares.items);
        requests_release(&set->requests);
        free(set->occupant);
        free(set->name);
    }
    free(forecast);
}

static void hold_pods(holding_list *holdings, struct capacity *cluster, const char *node,
                      const struct requests *requests, const char *occupant, int64_t pods)
{
    if (pods <= 0)
        return;
    uint32_t slot = holdings_find_slot(cluster, node);
    holdings_add(holdings, cluster, slot, "pods", pods);
    for (size_t i = 0; i < requests->count; i++)
        if (!text_equal(requests->items[i].resource, "pods"))
            holdings_add(holdings, cluster, slot, requests->items[i].resource,
                         (tally)requests->items[i].amount * pods);
    holdings_add_occupant(holdings, cluster, slot, occupant, pods);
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
            ARRAY_ADD(set->shares, make_share(differences[i].node, differences[i].expected,
                                              differences[i].unbound));
    ARRAY_TRIM(set->shares);
    ARRAY_EACH (share, before)
        free(share->node);
    free(before.items);
}

/* A bound pod replaces one of the forecast: on its own node if there is one, else the first. */
static void move_expected(struct difference *differences, size_t shares, size_t count)
{
    struct difference *to = differences;
    for (struct difference *from = differences; from < differences + shares; from++) {
        while (from->unbound > 0 && to < differences + count) {
            int64_t moved = (int64_t)tally_min(from->unbound, to->surplus);
            from->unbound -= moved;
            from->expected -= moved;
            to->surplus -= moved;
            to->expected += moved;
            to += to->surplus == 0;
        }
    }
}

/* Only pods that are not bound can be given up. */
static void keep_to_limit(struct difference *differences, size_t count, int64_t limit)
{
    int64_t excess = -limit;
    for (size_t i = 0; i < count; i++)
        excess += differences[i].expected;
    for (size_t i = count; excess > 0 && i-- > 0;) {
        int64_t dropped = (int64_t)tally_min(excess, differences[i].unbound);
        differences[i].unbound -= dropped;
        differences[i].expected -= dropped;
        excess -= dropped;
    }
}

static void follow_pods(struct expected_set *set, const struct pod_group *groups, size_t count)
{
    SCOPED_FREE struct difference *differences =
        memory_allocate_array(set->shares.count + count + 1, sizeof(*differences));
    size_t used = compare_pods(set, groups, count, differences);
    move_expected(differences, set->shares.count, used);
    keep_to_limit(differences, used, set->limit);
    bool has_moved = false;
    for (size_t i = 0; i < used; i++) {
        struct share *share = i < set->shares.count ? &set->shares.items[i] : NULL;
        has_moved = has_moved || differences[i].expected != (share ? share->pods : 0);
        if (share)
            share->unbound = (int32_t)differences[i].unbound;
    }
    if (has_moved)
        rewrite_shares(set, differences, used);
}

static const struct expected_set *find_set(const struct forecast *forecast, const char *name)
{
    static const struct expected_set unknown = {.stages = {0, STAGE_LIMIT - 1}};
    for (size_t i = 0; i < forecast->count; i++)
        if (text_equal(forecast->sets[i].name, name))
            return &forecast->sets[i];
    return &unknown;
}

/* The pods that are bound count as one more stage, in case the job's own stages do overlap. */
static void hold_bound(holding_list *holdings, struct capacity *cluster,
                       const struct forecast *forecast, const struct pod_group *group)
{
    const struct expected_set *set = find_set(forecast, group->pod_set);
    size_t first = holdings->count;
    hold_pods(holdings, cluster, group->node, &group->requests, set->occupant, bound_pods(group));
    if (!forecast->takes_turns)
        return;
    holdings_set_stages(holdings, first, set->stages);
    first = holdings->count;
    hold_pods(holdings, cluster, group->node, &group->requests, set->occupant, bound_pods(group));
    holdings_set_stages(holdings, first, (struct stage_span){STAGE_LIMIT, STAGE_LIMIT});
}

holding_list forecast_follow(struct forecast *forecast, struct capacity *cluster,
                             const struct pod_group *groups, size_t count)
{
    holding_list holdings = {0};
    for (size_t i = 0; i < count; i++)
        hold_bound(&holdings, cluster, forecast, &groups[i]);
    for (size_t i = 0; i < forecast->count; i++) {
        struct expected_set *set = &forecast->sets[i];
        size_t first = holdings.count;
        follow_pods(set, groups, count);
        ARRAY_EACH (share, set->shares)
            hold_pods(&holdings, cluster, share->node, &set->requests, set->occupant,
                      share->unbound);
        if (forecast->takes_turns)
            holdings_set_stages(&holdings, first, set->stages);
    }
    if (forecast->takes_turns)
        holdings_reduce(&holdings, cluster);
    ARRAY_TRIM(holdings);
    return holdings;
}

int64_t forecast_count_bound(const struct forecast *forecast, size_t pod_set)
{
    int64_t bound = 0;
    ARRAY_EACH (share, forecast->sets[pod_set].shares)
        bound += share->pods - share->unbound;
    return bound;
}

/* Resizing */

static bool has_order(const struct expected_set *set, struct dismissal_order order)
{
    size_t index = order.count;
    if (order.count != set->places.count)
        return false;
    ARRAY_EACH (place, set->places) {
        const struct dismissal *item = &order.items[--index];
        if (place->keeps_room != item->keeps_room || place->keeps_quota != item->keeps_quota ||
            !text_equal(place->node ? place->node : "", item->node ? item->node : ""))
            return false;
    }
    return true;
}

bool forecast_set_order(struct forecast *forecast, size_t pod_set, struct dismissal_order order)
{
    struct expected_set *set = &forecast->sets[pod_set];
    if (has_order(set, order))
        return false;
    forget_order(set);
    for (size_t index = order.count; index-- > 0;) {
        const struct dismissal *item = &order.items[index];
        ARRAY_ADD(set->places,
                  (struct place){text_is_empty(item->node) ? NULL : text_copy(item->node),
                                 item->keeps_room, item->keeps_quota});
    }
    return true;
}

int64_t forecast_count_keeping_quota(const struct forecast *forecast, size_t pod_set, int64_t first,
                                     int64_t count)
{
    const struct expected_set *set = &forecast->sets[pod_set];
    int64_t keeping = 0;
    for (int64_t number = first; number < tally_min(first + count, set->places.count); number++)
        keeping += set->places.items[number].keeps_quota;
    return keeping;
}

/* Of the pods that are bound, or else of the rest, in the order of the shares. */
static void hold_range(const struct expected_set *set, bool bound, int64_t first, int64_t count,
                       struct capacity *cluster, holding_list *holdings)
{
    int64_t start = 0;
    ARRAY_EACH (share, set->shares) {
        int64_t end = start + (bound ? share->pods - share->unbound : share->unbound);
        hold_pods(holdings, cluster, share->node, &set->requests, set->occupant,
                  (int64_t)(tally_min(end, first + count) - tally_max(start, first)));
        start = end;
    }
}

void forecast_hold_some(const struct forecast *forecast, size_t pod_set, int64_t first,
                        int64_t count, struct capacity *cluster, holding_list *freed,
                        holding_list *kept)
{
    const struct expected_set *set = &forecast->sets[pod_set];
    if (set->places.count == 0) {
        hold_range(set, true, first, count, cluster, freed);
        hold_range(set, false, first - forecast_count_bound(forecast, pod_set), count, cluster,
                   freed);
        return;
    }
    /* A pod that is not bound, as none is that came after the order, has its room in the shares. */
    int64_t first_unbound = first;
    int64_t unbound = count;
    for (int64_t number = 0; number < tally_min(first + count, set->places.count); number++) {
        const struct place *place = &set->places.items[number];
        holding_list *holdings = place->keeps_room ? kept : freed;
        if (!place->node)
            continue;
        *(number < first ? &first_unbound : &unbound) -= 1;
        if (number >= first && holdings)
            hold_pods(holdings, cluster, place->node, &set->requests, set->occupant, 1);
    }
    hold_range(set, false, first_unbound, unbound, cluster, freed);
}

/* A node that gets more pods moves to the end, where a shrink begins. */
static void extend_set(struct expected_set *set, size_t pod_set, const spot_list *spots,
                       struct capacity *cluster, holding_list *holdings)
{
    share_list before = set->shares;
    share_list added = {0};
    struct map *by_node = map_create();
    ARRAY_EACH (share, before)
        map_put(by_node, share->node, share);
    ARRAY_EACH (spot, *spots) {
        if (spot->pod_set != pod_set)
            continue;
        const char *node = capacity_node_name(cluster, spot->slot);
        struct share none = {0};
        struct share *old = map_get(by_node, node) ? map_get(by_node, node) : &none;
        ARRAY_ADD(added, make_share(node, old->pods + spot->pods, old->unbound + spot->pods));
        free(TAKE(old->node));
        hold_pods(holdings, cluster, node, &set->requests, set->occupant, spot->pods);
    }
    set->shares = (share_list){0};
    ARRAY_EACH (share, before)
        if (share->node)
            ARRAY_ADD(set->shares, *share);
    ARRAY_EACH (share, added)
        ARRAY_ADD(set->shares, *share);
    map_destroy(by_node, NULL);
    free(before.items);
    free(added.items);
}

void forecast_extend(struct forecast *forecast, const spot_list *spots, struct capacity *cluster,
                     holding_list *holdings)
{
    for (size_t i = 0; i < forecast->count; i++)
        extend_set(&forecast->sets[i], i, spots, cluster, holdings);
}

spot_list forecast_separated_spots(const struct forecast *forecast, const struct capacity *cluster)
{
    spot_list spots = {0};
    uint32_t slot;
    for (size_t i = 0; i < forecast->count; i++)
        ARRAY_EACH (share, forecast->sets[i].shares)
            if (forecast->sets[i].shuns_sets && capacity_find_slot(cluster, share->node, &slot))
                ARRAY_ADD(spots, (struct spot){slot, (uint32_t)i, share->pods});
    return spots;
}

void forecast_describe(const struct forecast *forecast, struct placement *placement)
{
    for (size_t i = 0; i < forecast->count; i++) {
        struct pod_set_placement *placed = &placement->pod_sets[i];
        ARRAY(struct node_share) nodes = {0};
        ARRAY_EACH (share, forecast->sets[i].shares)
            ARRAY_ADD(nodes, (struct node_share){text_copy(share->node), share->pods});
        while (placed->node_count > 0)
            free(placed->nodes[--placed->node_count].node);
        free(placed->nodes);
        placed->nodes = nodes.items;
        placed->node_count = nodes.count;
    }
}
