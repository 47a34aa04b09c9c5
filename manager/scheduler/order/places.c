#include "manager/scheduler/order/places.h"

#include <stdlib.h>

#include "manager/scheduler/order/line.h"

enum {
    ROUTES_COUNTED = 2048,
    DORMANT_LINES_COUNTED = 256,
};

typedef ARRAY(struct route *) route_array;

/* Those whose jobs may be tried in the queue. The caller frees them. */
static route_array list_routes(struct lines *lines, const struct queue *queue)
{
    route_array routes = {0};
    struct route *next = routes_first_in_queue(lines->routes, queue);
    for (size_t counted = 0; next && counted < ROUTES_COUNTED; counted++) {
        struct route *route = next;
        next = route_next_in_queue(route);
        const struct routing *routing = route_routing(route);
        *lines->work += JOB_WORK;
        if (!routing->problem && routing->queue == queue)
            ARRAY_ADD(routes, route);
    }
    return routes;
}

/* Counting */

/* The jobs with a delayed key below `key` that follow a dormant one. */
static size_t count_dormant_followers(struct lines *lines, struct lane *lane, int64_t key,
                                      size_t *lines_left)
{
    size_t count = 0;
    for (struct lane_job *each = NULL;
         *lines_left > 0 && (each = lane_job_after(lane, each, true)) &&
         lane_delayed_key(lane, each->item.key) < key;
         --*lines_left) {
        const struct scheduler_job *job = lines_job_of(each);
        const struct ranking *line = &line_of(job)->jobs;
        int64_t delay = lane_delayed_key(lane, each->item.key) - each->item.key;
        if (!job->single)
            count += ranking_count_before(line, &(struct ranking_item){.key = key - delay}) -
                     ranking_count_before(line, &job->in_line) - 1;
        *lines->work += JOB_WORK;
    }
    return count;
}

size_t places_count_ahead(struct lines *lines, const struct precedence *job, int64_t now)
{
    size_t ahead = 0;
    size_t lines_left = DORMANT_LINES_COUNTED;
    route_array routes = list_routes(lines, job->queue);
    ARRAY_EACH (route, routes) {
        struct precedence first = {job->queue, route_local_queue(*route),
                                   route_routing(*route)->priority, true, .key = INT64_MIN};
        struct precedence last = {job->queue, first.local, first.priority, .key = INT64_MAX};
        if (!precedence_is_ahead(&first, job, now))
            continue;
        bool is_level = !precedence_is_ahead(&last, job, now);
        int64_t bound = is_level ? job->key : INT64_MAX;
        bool passes = job->goes_first && is_level;
        size_t all = lane_count_before(route_lane(*route), bound, passes);
        size_t dormant =
            passes ? 0 : count_dormant_followers(lines, route_lane(*route), bound, &lines_left);
        ahead += all > dormant ? all - dormant : 0;
    }
    free(routes.items);
    return ahead;
}

/* Listing */

/* The next job of a lane that has yet to be listed. */
struct cursor {
    struct scheduler_job *job;
    struct precedence precedence;
};

static void advance(struct cursor *cursor, struct lane *lane)
{
    struct lane_job *next = lane_job_after(lane, cursor->job ? &cursor->job->in_lane : NULL, false);
    cursor->job = next ? lines_job_of(next) : NULL;
    if (next)
        cursor->precedence = lines_job_precedence(cursor->job);
}

/* The first goes last. */
static int compare_cursors(const void *left, const void *right, void *now)
{
    const struct precedence *first = &((const struct cursor *)left)->precedence;
    const struct precedence *second = &((const struct cursor *)right)->precedence;
    return precedence_is_ahead(first, second, *(int64_t *)now) -
           precedence_is_ahead(second, first, *(int64_t *)now);
}

size_t places_list(struct lines *lines, struct queue *queue, int64_t now,
                   struct scheduler_job **jobs, size_t limit)
{
    route_array routes = list_routes(lines, queue);
    SCOPED_FREE struct cursor *cursors = memory_allocate_array(routes.count + 1, sizeof(*cursors));
    size_t open = 0;
    ARRAY_EACH (route, routes) {
        advance(&cursors[open], route_lane(*route));
        open += cursors[open].job != NULL;
    }
    free(routes.items);
    qsort_r(cursors, open, sizeof(*cursors), compare_cursors, &now);
    size_t count = 0;
    for (size_t seen = 0; open > 0 && count < limit && seen < 4 * limit; seen++) {
        struct cursor cursor = cursors[--open];
        if (!lines_job_is_dormant(cursor.job))
            jobs[count++] = cursor.job;
        advance(&cursor, route_lane(lines_job_route(cursor.job)));
        *lines->work += JOB_WORK;
        if (!cursor.job)
            continue;
        size_t place = open++;
        for (; place > 0 && compare_cursors(&cursors[place - 1], &cursor, &now) > 0; place--)
            cursors[place] = cursors[place - 1];
        cursors[place] = cursor;
        *lines->work += 5 * (int64_t)(open - place);
    }
    return count;
}
