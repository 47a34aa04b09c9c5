/* A route is shared by all the shapes that the configuration treats alike; see routing.h. An edit
 * of the configuration therefore costs work for each route, and none for each shape or job. */
#pragma once

#include "manager/scheduler/charges/run_times.h"
#include "manager/scheduler/configuration/routing.h"
#include "manager/scheduler/order/agenda.h"

struct routes;
struct route;

struct routes *routes_create(struct configuration *configuration, struct agenda *agenda,
                             struct run_times *run_times, int64_t *work);
/* Every use must have ended. */
void routes_destroy(struct routes *routes);

/* Each use ends with route_let_go(). */
struct route *routes_use(struct routes *routes, const struct shape *shape);
void route_let_go(struct route *route);

/* Marks every route as stale. With `renew`, all their jobs count as untried. */
void routes_invalidate(struct routes *routes, bool renew);
/* Does the same. */
void routes_pause_through(struct routes *routes, int64_t id);
int64_t routes_paused_through(const struct routes *routes);
/* Updates stale routes until the work reaches `limit`. The agenda's order is wrong, and must not be
 * acted on, until none is left. */
void routes_update(struct routes *routes, int64_t limit);
bool routes_are_current(const struct routes *routes);

/* True if some route with jobs has begun or ceased to be timed. The second also resets that. */
bool routes_need_reordering(const struct routes *routes);
bool routes_take_reordering(struct routes *routes);

/* Oldest first; NULL past the last. */
struct route *routes_first(const struct routes *routes);
struct route *route_next(const struct route *route);

/* Updates the route if it is stale. */
const struct routing *route_routing(struct route *route);
/* See routing_outline(). */
const struct shape *route_outline(const struct route *route);
/* The resource by which its jobs' bulks are measured: a device if they use one. NULL for none. */
const char *route_bulk_resource(const struct route *route);
/* A job cannot start with less than this much of it, in one flavor and on one cluster. */
uint32_t route_bulk_of(const struct route *route, const struct demand *demand);
const struct local_queue *route_local_queue(const struct route *route);
const struct run_record *route_run_record(const struct route *route);
/* Whether its ordinary jobs are to have timed keys. A pause goes by ID, so during one none is. */
bool route_is_timed(const struct route *route);
/* Puts the jobs of such a route back by its LocalQueue's handicap. That changes with each attempt
 * that ends, so it is followed only when asked. False if it is as it was. */
bool route_follow_handicap(struct route *route);
/* The key of an ordinary job in such a route. A run time of 0 is not known. */
int64_t route_timed_key(int64_t run_time, int64_t submitted_at, int64_t id);
size_t route_waiting(const struct route *route);
void route_count_waiting(struct route *route, int change);

/* Change it only through the calls below, which keep the agenda informed. */
struct lane *route_lane(const struct route *route);
void route_add_job(struct route *route, struct lane_job *job, enum stage stage);
void route_remove_job(struct route *route, struct lane_job *job);
void route_set_stage(struct route *route, struct lane_job *job, enum stage stage);
/* NULL if its jobs may not be tried. */
struct agenda_tier *route_agenda(const struct route *route);

/* The routes whose jobs may be tried in that queue; NULL past the last. */
struct route *routes_first_in_queue(const struct routes *routes, const struct queue *queue);
struct route *route_next_in_queue(const struct route *route);
