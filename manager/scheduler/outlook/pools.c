#include "manager/scheduler/outlook/pools.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/search_tree.h"
#include "common/base/text.h"

enum {
    MOST_ASSIGNMENTS = 8,
    MOST_WAYS = 64,
    MOST_ENDS = 4096,
    LOOKUP_WORK = 10
};

/* Of a quota, or of a cluster's resource. */
struct pool {
    RB_ENTRY(pool) link;
    const struct quota *quota;
    const struct capacity *cluster;
    const char *resource; /* borrowed from a quota */
    size_t index;
    struct pool *shared; /* of a queue's quota: that of its whole cohort, if it has one */
    bool is_shared;
    tally free;
};

static int compare_pools(const struct pool *left, const struct pool *right)
{
    uintptr_t first = left->quota ? (uintptr_t)left->quota : (uintptr_t)left->cluster;
    uintptr_t second = right->quota ? (uintptr_t)right->quota : (uintptr_t)right->cluster;
    if (first != second)
        return first < second ? -1 : 1;
    return !left->resource || !right->resource ? 0 : strcmp(left->resource, right->resource);
}

RB_HEAD(pool_tree, pool);
SEARCH_TREE_FUNCTIONS(pool_tree, pool, link, compare_pools)

struct pools {
    struct timetable *timetable;
    int64_t *work;
    struct pool_tree all;
};

struct pools *pools_create(struct timetable *timetable, int64_t *work)
{
    struct pools *pools = memory_allocate(sizeof *pools);
    pools->timetable = timetable;
    pools->work = work;
    return pools;
}

void pools_destroy(struct pools *pools)
{
    if (pools)
        SEARCH_TREE_DESTROY(pool_tree, &pools->all, free);
    free(pools);
}

/* NULL if it is missing and is not to be made. */
static struct pool *find_pool(struct pools *pools, struct pool key, bool makes)
{
    struct pool *pool = RB_FIND(pool_tree, &pools->all, &key);
    *pools->work += LOOKUP_WORK;
    if (pool || !makes)
        return pool;
    pool = memory_allocate(sizeof *pool);
    *pool = key;
    pool->index = timetable_add_pool(pools->timetable);
    RB_INSERT(pool_tree, &pools->all, pool);
    return pool;
}

static void add_need(struct timetable_way *way, const struct pool *pool, tally amount)
{
    if (!pool)
        return;
    ARRAY_EACH (need, way->needs) {
        if (need->pool == pool->index) {
            need->amount += (double)amount;
            return;
        }
    }
    ARRAY_ADD(way->needs, (struct timetable_need){pool->index, .amount = (double)amount});
}

/* A charge takes its queue's quota, its cohort's, and as much of the cluster. The cohorts between a
 * queue and the root count only by the limits that they put on the queue. */
static void add_needs(struct pools *pools, struct timetable_way *way, const struct queue *queue,
                      const struct booking *booking, bool makes)
{
    struct account *root = account_root(queue_account(queue));
    ARRAY_EACH (charge, booking->charges) {
        const struct quota_figures *figures = quota_figures(charge->quota);
        const struct quota *top = account_find_quota(root, figures->flavor, figures->resource);
        struct pool *own = find_pool(pools, (struct pool){.quota = charge->quota}, makes);
        struct pool *shared =
            top && top != charge->quota
                ? find_pool(pools, (struct pool){.quota = top, .is_shared = true}, makes)
                : NULL;
        struct pool *room = find_pool(
            pools, (struct pool){.cluster = booking->cluster, .resource = figures->resource},
            makes);
        if (makes)
            own->shared = shared;
        add_need(way, own, charge->amount);
        add_need(way, shared, charge->amount);
        add_need(way, room, charge->amount);
    }
}

/* Ways */

static void lift_claims(struct search *search)
{
    for (int preempting = 0; preempting <= 1; preempting++)
        for (struct claim *claim = claims_first(search->grounds.claims, preempting); claim;
             claim = claim_next(claim))
            search_lift(search, claim_booking(claim));
}

/* The request that takes the largest share of the cluster, among those that are charged. */
static const struct pod_request *find_scarcest(const struct pod_set *set,
                                               const struct capacity *cluster)
{
    const struct pod_request *scarcest = NULL;
    double largest = 0;
    for (size_t index = 0; index < set->request_count; index++) {
        tally total = capacity_total(cluster, set->requests[index].resource, ROOM_EMPTY);
        double share = total > 0 ? (double)set->requests[index].amount / (double)total : 0;
        if (share > largest) {
            largest = share;
            scarcest = &set->requests[index];
        }
    }
    return scarcest;
}

/* What is free now but of no use to these pods is taken to stay so: it is on the wrong nodes, or in
 * pieces that are too small. */
static void note_unusable(struct pools *pools, struct search *search, struct capacity *cluster,
                          struct timetable_way *way)
{
    SCOPED(packing_release) struct packing packing = {0};
    struct packing_request request = search_request(search, 0, ROOM_NOW);
    request.diagnose = true;
    if (packing_find(&packing, cluster, &request, pools->work))
        return;
    const struct pod_request *scarcest =
        find_scarcest(&search->gang.pod_sets[packing.short_pod_set], cluster);
    const struct pool *pool =
        scarcest
            ? find_pool(pools, (struct pool){.cluster = cluster, .resource = scarcest->resource},
                        false)
            : NULL;
    ARRAY_EACH (need, way->needs) {
        if (!pool || need->pool != pool->index)
            continue;
        tally unusable = capacity_total(cluster, pool->resource, ROOM_NOW) -
                         (tally)packing.short_found * scarcest->amount;
        tally most = capacity_total(cluster, pool->resource, ROOM_EMPTY) - (tally)need->amount;
        need->unusable = (double)tally_max(tally_min(unusable, most), 0);
    }
}

/* It counts the Reservation's nodes, but not the quota that is kept with them. */
static void close_for(struct pools *pools, struct timetable_way *way,
                      const struct capacity *cluster, const struct reservation *reservation)
{
    ARRAY_EACH (place, reservation->places) {
        if (!text_equal(place->cluster, capacity_name(cluster)))
            continue;
        const size_t *nodes = capacity_facts(cluster)->nodes;
        if (place->nodes >= nodes[NODE_READY] + nodes[NODE_DOWN] + nodes[NODE_GROWABLE])
            ARRAY_ADD(way->closures,
                      (struct timetable_closure){TIMETABLE_WHOLE_WAY, 0, reservation->start,
                                                 reservation->end});
        for (size_t index = 0; index < place->resources.count; index++) {
            const struct resource_amount *closed = &place->resources.items[index];
            const struct pool *pool = find_pool(
                pools, (struct pool){.cluster = cluster, .resource = closed->resource}, false);
            if (pool)
                ARRAY_ADD(way->closures,
                          (struct timetable_closure){pool->index, (double)closed->amount,
                                                     reservation->start, reservation->end});
        }
    }
}

static bool could_hold(struct pools *pools, struct search *search, struct capacity *cluster)
{
    SCOPED(packing_release) struct packing packing = {0};
    struct packing_request request = search_request(search, 0, ROOM_DRAINED);
    return packing_find(&packing, cluster, &request, pools->work);
}

bool pools_add_ways(struct pools *pools, struct search *search,
                    const reservation_list *reservations, size_t line)
{
    size_t count = 0;
    size_t assignments = flavors_count_assignments(search->flavors);
    lift_claims(search);
    search_list_targets(search);
    for (size_t assignment = 0;
         assignment < assignments && (assignment < MOST_ASSIGNMENTS || count == 0); assignment++) {
        flavors_select(search->flavors, assignment, 0);
        if (!charge_list_is_possible(search->charges))
            continue;
        ARRAY_EACH (target, search->targets) {
            if (count == MOST_WAYS || !could_hold(pools, search, target->cluster))
                continue;
            struct timetable_way way = {0};
            add_needs(pools, &way, search->queue,
                      &(struct booking){target->cluster, .charges = *search->charges}, true);
            note_unusable(pools, search, target->cluster, &way);
            ARRAY_EACH (each, *reservations)
                if (!reservation_names(*each, search->queue))
                    close_for(pools, &way, target->cluster, *each);
            timetable_add_way(pools->timetable, line, way);
            count++;
        }
    }
    return count > 0;
}

/* Filling */

static tally find_free_room(const struct pool *pool)
{
    return capacity_total(pool->cluster, pool->resource, ROOM_NOW);
}

/* A queue may have more than its cohort does, by what it does not lend. */
static void read_free(struct pools *pools)
{
    struct pool *pool;
    RB_FOREACH(pool, pool_tree, &pools->all)
    pool->free = 0;
    RB_FOREACH(pool, pool_tree, &pools->all)
    {
        if (pool->cluster)
            pool->free += find_free_room(pool);
        else if (pool->is_shared)
            pool->free += quota_available(pool->quota);
        else
            pool->free += quota_potential(pool->quota) - quota_figures(pool->quota)->usage;
        if (pool->shared)
            pool->shared->free +=
                tally_max(quota_available(pool->quota) - quota_available(pool->shared->quota), 0);
        *pools->work += LOOKUP_WORK;
    }
}

/* What is stopping comes back in one end. */
static void fill_free(struct pools *pools, struct admitted *admitted)
{
    struct timetable_way stopping = {0};
    struct pool *pool;
    read_free(pools);
    RB_FOREACH(pool, pool_tree, &pools->all)
    {
        timetable_set_free(pools->timetable, pool->index, (double)pool->free);
        ARRAY_ADD(stopping.needs,
                  (struct timetable_need){pool->index, .amount = -(double)pool->free});
    }
    if (admitted_lift_ending(admitted) > 0) {
        read_free(pools);
        pool = RB_MIN(pool_tree, &pools->all);
        for (size_t i = 0; i < stopping.needs.count; i++) {
            stopping.needs.items[i].amount += (double)pool->free;
            pool = RB_NEXT(pool_tree, NULL, pool);
        }
        timetable_add_end(
            pools->timetable,
            (struct timetable_span){.time = timetable_time(pools->timetable) + POOLS_SHORT_STOP},
            stopping.needs.items, stopping.needs.count);
    }
    admitted_restore_ending(admitted);
    free(stopping.needs.items);
}

static struct timetable_span guess_end(struct pools *pools, const struct admitted_entry *entry,
                                       struct habits *habits)
{
    int64_t now = timetable_time(pools->timetable);
    const struct habit_question question = {queue_name(entry->queue),
                                            {entry->expected_end - entry->placed_at, entry->basis},
                                            now - entry->placed_at,
                                            entry->job_id,
                                            queue_counts(entry->queue).attempts};
    return (struct timetable_span){entry->placed_at + habits_guess(habits, &question, pools->work),
                                   entry->basis == RUN_LEARNED};
}

int64_t pools_fill(struct pools *pools, const struct search_grounds *grounds, struct habits *habits)
{
    /* The timetable makes its own promises. */
    struct search lifting = {.grounds = *grounds};
    lift_claims(&lifting);
    fill_free(pools, grounds->admitted);
    search_restore_to(&lifting, 0);
    free(lifting.lifted.items);

    ARRAY_EACH (each, *reservations_current(grounds->reservations))
        timetable_add_end(pools->timetable, (struct timetable_span){.time = (*each)->end}, NULL, 0);
    struct timetable_way held = {0};
    struct scheduler_attempt *attempt = admitted_first_ending(grounds->admitted);
    for (int count = 0; attempt && count < MOST_ENDS;
         count++, attempt = admitted_next_ending(attempt)) {
        const struct admitted_entry *entry = admitted_entry(attempt);
        held.needs.count = 0;
        if (entry->queue)
            add_needs(pools, &held, entry->queue, admitted_booking(attempt), false);
        if (held.needs.count)
            timetable_add_end(pools->timetable, guess_end(pools, entry, habits), held.needs.items,
                              held.needs.count);
    }
    free(held.needs.items);
    return attempt ? admitted_entry(attempt)->expected_end : CLOCK_NEVER;
}
