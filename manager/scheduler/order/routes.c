#include "manager/scheduler/order/routes.h"

#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "common/base/clock.h"
#include "common/base/search_tree.h"
#include "common/kube/names.h"

/* For a job of which nothing is known. */
#define ASSUMED_RUN_TIME CLOCK_DAY

enum {
    ROUTE_WORK = 600
};

struct route {
    RB_ENTRY(route) key_link;
    TAILQ_ENTRY(route) link;
    LIST_ENTRY(route) queue_link; /* while it has `tier` */
    struct routes *routes;
    struct buffer key;
    struct shape outline;
    struct local_queue *local;
    struct run_record *record;
    size_t users;
    size_t waiting;
    struct lane *lane;

    struct routing routing; /* its queue is held */
    struct agenda_tier *tier;
    bool is_timed;
    uint64_t version;
};

LIST_HEAD(route_list, route);

struct routes {
    struct configuration *configuration;
    struct agenda *agenda;
    struct run_times *run_times;
    int64_t *work;
    RB_HEAD(route_tree, route) by_key;
    TAILQ_HEAD(, route) all;
    struct map *by_queue; /* of struct route_list */
    struct route *next_stale;
    uint64_t version;
    uint64_t renewed_in; /* the last version in which all jobs came to count as untried */
    int64_t paused_through;
    bool needs_reordering;
};

static int compare_keys(const struct route *left, const struct route *right)
{
    if (left->key.length != right->key.length)
        return left->key.length < right->key.length ? -1 : 1;
    return memcmp(left->key.bytes, right->key.bytes, left->key.length);
}

SEARCH_TREE_FUNCTIONS(route_tree, route, key_link, compare_keys)

struct routes *routes_create(struct configuration *configuration, struct agenda *agenda,
                             struct run_times *run_times, int64_t *work)
{
    struct routes *routes = memory_allocate(sizeof(*routes));
    routes->configuration = configuration;
    routes->agenda = agenda;
    routes->run_times = run_times;
    routes->work = work;
    routes->by_queue = map_create();
    TAILQ_INIT(&routes->all);
    return routes;
}

void routes_destroy(struct routes *routes)
{
    map_destroy(routes->by_queue, NULL);
    free(routes);
}

/* Following the configuration */

static void join_queue(struct route *route)
{
    struct routes *routes = route->routes;
    const char *name = queue_name(route->routing.queue);
    struct route_list *list = map_get(routes->by_queue, name);
    if (!list) {
        list = memory_allocate(sizeof(*list));
        map_put(routes->by_queue, name, list);
    }
    LIST_INSERT_HEAD(list, route, queue_link);
    route->tier = agenda_join(routes->agenda, route->routing.queue, route->local);
}

static void leave_queue(struct route *route)
{
    const char *name = queue_name(route->routing.queue);
    LIST_REMOVE(route, queue_link);
    const struct route_list *list = map_get(route->routes->by_queue, name);
    if (LIST_EMPTY(list))
        free(map_remove(route->routes->by_queue, name));
    lane_attach(route->lane, (struct lane_terms){.paused_through = route->routes->paused_through},
                true);
    agenda_leave(TAKE(route->tier));
}

static void set_routing(struct route *route, struct routing routing)
{
    if (route->tier && (routing.problem || !agenda_tier_serves(route->tier, routing.queue)))
        leave_queue(route);
    if (routing.queue)
        queue_hold(routing.queue);
    if (route->routing.queue)
        queue_let_go(route->routing.queue);
    routing_release(&route->routing);
    route->routing = routing;
}

/* Under ShortestFirst, a job is put back by this long. So none is overtaken by a job that came that
 * much later, and none waits for ever. Past the first day, to put it back as far would add more to
 * the longest waits than it takes from the mean. */
static int64_t delay_for(int64_t run_time)
{
    int64_t first_day = (int64_t)tally_min(run_time, CLOCK_DAY);
    return first_day * 2 / 3 + (run_time - first_day) / 2;
}

static void reschedule(const struct route *route)
{
    if (route->tier)
        agenda_reschedule(route->tier);
}

static void update(struct route *route)
{
    struct routes *routes = route->routes;
    bool renew = route->version < routes->renewed_in;
    route->version = routes->version;
    *routes->work += ROUTE_WORK;
    set_routing(route, routing_find(routes->configuration, &route->outline));
    const struct queue *queue = route->routing.queue;
    bool is_timed = queue && queue_rules(queue)->shortest_first && routes->paused_through == 0;
    routes->needs_reordering |= is_timed != route->is_timed && route->waiting > 0;
    route->is_timed = is_timed;
    if (route->routing.problem)
        return;
    if (!route->tier)
        join_queue(route);
    lane_attach(route->lane,
                (struct lane_terms){agenda_entries(route->tier), route->routing.priority,
                                    queue_rules(queue)->strict, routes->paused_through},
                renew);
    reschedule(route);
}

const struct routing *route_routing(struct route *route)
{
    if (route->version != route->routes->version)
        update(route);
    return &route->routing;
}

void routes_invalidate(struct routes *routes, bool renew)
{
    routes->version++;
    if (renew)
        routes->renewed_in = routes->version;
    routes->next_stale = TAILQ_FIRST(&routes->all);
}

void routes_pause_through(struct routes *routes, int64_t id)
{
    routes->paused_through = id;
    routes_invalidate(routes, true);
}

int64_t routes_paused_through(const struct routes *routes)
{
    return routes->paused_through;
}

void routes_update(struct routes *routes, int64_t limit)
{
    for (; routes->next_stale && *routes->work < limit; *routes->work += 10) {
        route_routing(routes->next_stale);
        routes->next_stale = route_next(routes->next_stale);
    }
}

bool routes_are_current(const struct routes *routes)
{
    return !routes->next_stale;
}

bool routes_need_reordering(const struct routes *routes)
{
    return routes->needs_reordering;
}

bool routes_take_reordering(struct routes *routes)
{
    bool was_needed = routes->needs_reordering;
    routes->needs_reordering = false;
    return was_needed;
}

/* Routes */

struct route *routes_use(struct routes *routes, const struct shape *shape)
{
    struct route probe = {0};
    routing_key(shape, &probe.key);
    struct route *route = RB_FIND(route_tree, &routes->by_key, &probe);
    if (route) {
        buffer_release(&probe.key);
        route->users++;
        return route;
    }
    route = memory_allocate(sizeof(*route));
    route->routes = routes;
    route->key = probe.key;
    route->outline = routing_outline(shape);
    route->local = local_queues_use(configuration_local_queues(routes->configuration),
                                    shape->namespace, shape->queue);
    route->record = run_times_use(routes->run_times, shape->namespace, shape->queue);
    route->users = 1;
    route->lane = lane_create();
    RB_INSERT(route_tree, &routes->by_key, route);
    TAILQ_INSERT_TAIL(&routes->all, route, link);
    update(route);
    return route;
}

void route_let_go(struct route *route)
{
    struct routes *routes = route->routes;
    if (--route->users > 0)
        return;
    set_routing(route, (struct routing){0});
    if (routes->next_stale == route)
        routes->next_stale = route_next(route);
    RB_REMOVE(route_tree, &routes->by_key, route);
    TAILQ_REMOVE(&routes->all, route, link);
    lane_destroy(route->lane);
    local_queue_let_go(route->local);
    run_record_let_go(route->record);
    shape_release(&route->outline);
    buffer_release(&route->key);
    free(route);
}

struct route *routes_first(const struct routes *routes)
{
    return TAILQ_FIRST(&routes->all);
}

struct route *route_next(const struct route *route)
{
    return TAILQ_NEXT(route, link);
}

struct route *routes_first_in_queue(const struct routes *routes, const struct queue *queue)
{
    const struct route_list *list = map_get(routes->by_queue, queue_name(queue));
    return list ? LIST_FIRST(list) : NULL;
}

struct route *route_next_in_queue(const struct route *route)
{
    return LIST_NEXT(route, queue_link);
}

const struct shape *route_outline(const struct route *route)
{
    return &route->outline;
}

const char *route_bulk_resource(const struct route *route)
{
    const struct requests *requests = &route->outline.demand.pod_sets->requests;
    for (size_t i = 0; i < requests->count; i++)
        if (name_is_extended_resource(requests->items[i].resource))
            return requests->items[i].resource;
    return requests_amount(requests, "cpu") ? "cpu" : NULL;
}

uint32_t route_bulk_of(const struct route *route, const struct demand *demand)
{
    const char *resource = route_bulk_resource(route);
    tally bulk = 0;
    for (size_t i = 0; resource && i < demand->pod_set_count; i++) {
        const struct pod_set_demand *set = &demand->pod_sets[i];
        bulk = tally_max(bulk, tally_min(set->count, set->minimum_count) *
                                   requests_amount(&set->requests, resource));
    }
    return (uint32_t)tally_min(bulk, UINT32_MAX);
}

const struct local_queue *route_local_queue(const struct route *route)
{
    return route->local;
}

const struct run_record *route_run_record(const struct route *route)
{
    return route->record;
}

bool route_is_timed(const struct route *route)
{
    return route->is_timed;
}

bool route_follow_handicap(struct route *route)
{
    if (!route->is_timed ||
        !lane_set_delay(route->lane, delay_for(run_record_handicap(route->record))))
        return false;
    reschedule(route);
    return true;
}

int64_t route_timed_key(int64_t run_time, int64_t submitted_at, int64_t id)
{
    int64_t length = run_time ? run_time : ASSUMED_RUN_TIME;
    return lane_timed_key(submitted_at + delay_for(length), id);
}

size_t route_waiting(const struct route *route)
{
    return route->waiting;
}

void route_count_waiting(struct route *route, int change)
{
    route->waiting += (size_t)change;
    local_queue_count(route->local, change, 0);
}

/* Jobs */

struct lane *route_lane(const struct route *route)
{
    return route->lane;
}

struct agenda_tier *route_agenda(const struct route *route)
{
    return route->tier;
}

void route_add_job(struct route *route, struct lane_job *job, enum stage stage)
{
    lane_add(route->lane, job, stage);
    if (stage != STAGE_FOLLOWING)
        reschedule(route);
}

void route_remove_job(struct route *route, struct lane_job *job)
{
    if (!ranking_is_listed(&job->item))
        return;
    bool was_following = lane_stage(route->lane, job) == STAGE_FOLLOWING;
    lane_remove(route->lane, job);
    if (!was_following)
        reschedule(route);
}

void route_set_stage(struct route *route, struct lane_job *job, enum stage stage)
{
    lane_set_stage(route->lane, job, stage);
    reschedule(route);
}
