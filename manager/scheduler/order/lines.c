/* Every job without a gate is in its route's lane. Of a line, only the first job is in a stage from
 * which it is tried, and so is the first that is not paused. The rest are STAGE_FOLLOWING. */
#include "manager/scheduler/order/lines.h"

#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "common/base/text.h"
#include "manager/scheduler/shapes/packed_shape.h"

enum {
    JOB_WORK = 200,
    ROUTES_COUNTED = 2048,
    DORMANT_LINES_COUNTED = 256,
};

struct scheduler_shape {
    LIST_ENTRY(scheduler_shape) link;
    struct route *route;
    struct ranking line;
    uint64_t possible_in;
    uint32_t references;
    char packed[];
};

/* What a job has once it has left its line. */
struct single {
    LIST_ENTRY(single) link;
    struct scheduler_job *job;
    struct circumstances circumstances;
    uint64_t possible_in;
};

struct scheduler_job {
    struct ranking_item in_lane;
    struct ranking_item in_line;
    struct scheduler_shape *shape;
    struct single *single;
    int64_t since;
};

struct lines {
    struct routes *routes;
    struct agenda *agenda;
    struct claims *claims;
    int64_t *work;
    struct fragments *fragments;
    LIST_HEAD(, scheduler_shape) shapes;
    LIST_HEAD(, single) singles;
    int64_t highest_id;
};

/* Lines */

/* The first job with an ID above this one, or NULL. */
static struct scheduler_job *first_after(const struct scheduler_shape *shape, int64_t id)
{
    struct ranking_item *item =
        ranking_first(&shape->line, RANKING_ANY, &(struct ranking_item){.key = id});
    return item ? CONTAINER_OF(item, struct scheduler_job, in_line) : NULL;
}

/* Whether it is the first of the line's paused jobs, or the first of the others. */
static bool leads(const struct lines *lines, const struct scheduler_job *job)
{
    int64_t paused_through = routes_paused_through(lines->routes);
    int64_t start = lines_job_id(job) > paused_through ? paused_through : INT64_MIN;
    return job->single || first_after(job->shape, start) == job;
}

static bool is_following(const struct scheduler_job *job)
{
    return lane_stage(route_lane(job->shape->route), &job->in_lane) == STAGE_FOLLOWING;
}

/* Corrects the stage of a job whose place in its line may have changed. Accepts NULL. */
static void settle(const struct lines *lines, struct scheduler_job *job)
{
    if (job && leads(lines, job) == is_following(job))
        route_set_stage(job->shape->route, &job->in_lane,
                        is_following(job) ? STAGE_NEW : STAGE_FOLLOWING);
}

static void join_line(struct lines *lines, struct scheduler_job *job)
{
    ranking_add(&job->shape->line, &job->in_line, 0);
    route_add_job(job->shape->route, &job->in_lane,
                  leads(lines, job) ? STAGE_NEW : STAGE_FOLLOWING);
    settle(lines, first_after(job->shape, lines_job_id(job)));
}

static void leave_line(struct lines *lines, struct scheduler_job *job)
{
    ranking_remove(&job->shape->line, &job->in_line);
    route_remove_job(job->shape->route, &job->in_lane);
    settle(lines, first_after(job->shape, lines_job_id(job)));
}

void lines_renew(struct scheduler_job *job)
{
    const struct circumstances *own = lines_job_circumstances(job);
    route_remove_job(job->shape->route, &job->in_lane);
    job->in_lane.rank = claim_is_preempting(own->claim) ? RANK_PREEMPTOR
                        : own->goes_first               ? RANK_FIRST
                                                        : RANK_ORDINARY;
    if (!own->gate)
        route_add_job(job->shape->route, &job->in_lane, STAGE_NEW);
}

static struct circumstances *single_out(struct lines *lines, struct scheduler_job *job)
{
    if (!job->single) {
        leave_line(lines, job);
        job->single = memory_allocate(sizeof(*job->single));
        job->single->job = job;
        LIST_INSERT_HEAD(&lines->singles, job->single, link);
        lines_renew(job);
    }
    return &job->single->circumstances;
}

static void drop_paused_claims(struct lines *lines, bool preempting, int64_t id)
{
    for (struct claim *claim = claims_first(lines->claims, preempting), *next; claim;
         claim = next) {
        next = claim_next(claim);
        if (claim_terms(claim)->job_id <= id)
            lines_drop_claim(lines, claim_terms(claim)->owner);
    }
}

/* The end of a pause walks no lines: lines_next() deals with the jobs that no longer lead. */
void lines_pause_through(struct lines *lines, int64_t id)
{
    if (routes_paused_through(lines->routes) == id)
        return;
    routes_pause_through(lines->routes, id);
    drop_paused_claims(lines, true, id);
    drop_paused_claims(lines, false, id);
    if (id == 0 || id >= lines->highest_id)
        return;
    struct scheduler_shape *shape;
    LIST_FOREACH (shape, &lines->shapes, link) {
        settle(lines, first_after(shape, id));
        *lines->work += JOB_WORK;
    }
}

struct scheduler_job *lines_job_of(struct ranking_item *item)
{
    return CONTAINER_OF(item, struct scheduler_job, in_lane);
}

struct scheduler_job *lines_next(struct lines *lines, bool *may_borrow, int64_t limit)
{
    struct ranking_item *item;
    while (*lines->work < limit && (item = agenda_next(lines->agenda, may_borrow))) {
        struct scheduler_job *job = lines_job_of(item);
        *lines->work += JOB_WORK;
        if (leads(lines, job))
            return job;
        settle(lines, job);
    }
    return NULL;
}

void lines_fail(struct scheduler_job *job, const struct failed_try *failure)
{
    const struct route *route = job->shape->route;
    agenda_fail(route_agenda(route), route_lane(route), &job->in_lane, failure);
}

/* The jobs with an ID below `id` that follow a dormant one. */
static size_t count_dormant_followers(struct lines *lines, struct lane *lane, int64_t id,
                                      size_t *lines_left)
{
    size_t count = 0;
    for (const struct ranking_item *item = NULL;
         *lines_left > 0 && (item = lane_next_dormant(lane, item)) && item->key < id;
         --*lines_left) {
        const struct scheduler_job *job = CONTAINER_OF(item, struct scheduler_job, in_lane);
        const struct ranking *line = &job->shape->line;
        if (!job->single)
            count += ranking_count_before(line, &(struct ranking_item){.key = id}) -
                     ranking_count_before(line, &job->in_line) - 1;
        *lines->work += JOB_WORK;
    }
    return count;
}

size_t lines_count_ahead(struct lines *lines, const struct queue *queue, int32_t priority,
                         int64_t id, bool goes_first)
{
    size_t ahead = 0;
    size_t lines_left = DORMANT_LINES_COUNTED;
    struct route *next = routes_first_in_queue(lines->routes, queue);
    for (size_t counted = 0; next && counted < ROUTES_COUNTED; counted++) {
        struct route *route = next;
        next = route_next_in_queue(route);
        const struct routing *routing = route_routing(route);
        *lines->work += JOB_WORK;
        if (routing->problem || routing->queue != queue || routing->priority < priority)
            continue;
        int64_t bound = routing->priority > priority ? INT64_MAX : id;
        bool passes = goes_first && routing->priority == priority;
        size_t all = lane_count_before(route_lane(route), bound, passes);
        size_t dormant =
            passes ? 0 : count_dormant_followers(lines, route_lane(route), bound, &lines_left);
        ahead += all > dormant ? all - dormant : 0;
    }
    return ahead;
}

/* Circumstances */

void lines_drop_claim(struct lines *lines, struct scheduler_job *job)
{
    struct claim *claim = job->single ? TAKE(job->single->circumstances.claim) : NULL;
    if (!claim)
        return;
    if (claim_is_preempting(claim))
        lines_renew(job);
    agenda_wake_tree(lines->agenda, claim_terms(claim)->queue);
    agenda_note_freed_room(lines->agenda);
    claims_remove(lines->claims, claim);
}

void lines_claim(struct lines *lines, struct scheduler_job *job, struct claim_terms terms,
                 struct booking booking)
{
    struct circumstances *own = single_out(lines, job);
    lines_drop_claim(lines, job);
    const struct claim *reservation = claims_reservation(lines->claims, terms.queue);
    if (reservation && !terms.preempting)
        lines_drop_claim(lines, claim_terms(reservation)->owner);
    terms.owner = job;
    own->claim = claims_add(lines->claims, terms, booking);
    if (terms.preempting)
        lines_renew(job);
}

void lines_gate(struct lines *lines, struct scheduler_job *job, const char *reason)
{
    text_replace(&single_out(lines, job)->gate, reason);
    lines_drop_claim(lines, job);
    lines_renew(job);
}

void lines_avoid(struct lines *lines, struct scheduler_job *job, const char *cluster, int64_t until,
                 const char *reason)
{
    preferences_avoid(&single_out(lines, job)->preferences, cluster, until, reason);
    job->single->possible_in = 0;
    lines_renew(job);
}

void lines_avoid_node(struct lines *lines, struct scheduler_job *job, const char *cluster,
                      const char *node, int64_t until)
{
    preferences_avoid_node(&single_out(lines, job)->preferences, cluster, node, until);
    lines_renew(job);
}

void lines_put_first(struct lines *lines, struct scheduler_job *job)
{
    single_out(lines, job)->goes_first = true;
    lines_renew(job);
}

void lines_prefer(struct lines *lines, struct scheduler_job *job, const char *cluster)
{
    text_replace(&single_out(lines, job)->preferences.home, cluster);
}

void lines_set_setbacks(struct lines *lines, struct scheduler_job *job, struct setbacks setbacks)
{
    single_out(lines, job)->setbacks = setbacks;
}

/* Shapes and jobs */

struct scheduler_shape *lines_add_shape(struct lines *lines, const struct shape *shape)
{
    SCOPED(buffer_release) struct buffer packed = {0};
    packed_shape_write(&packed, lines->fragments, shape);
    struct scheduler_shape *added = memory_allocate(sizeof(*added) + packed.length);
    memcpy(added->packed, packed.bytes, packed.length);
    added->route = routes_use(lines->routes, shape);
    added->references = 1;
    LIST_INSERT_HEAD(&lines->shapes, added, link);
    *lines->work += JOB_WORK;
    return added;
}

void lines_release_shape(struct lines *lines, struct scheduler_shape *shape)
{
    if (--shape->references > 0)
        return;
    LIST_REMOVE(shape, link);
    route_let_go(shape->route);
    packed_shape_release(shape->packed, lines->fragments);
    free(shape);
}

struct shape lines_read_shape(struct lines *lines, const struct scheduler_shape *shape)
{
    return packed_shape_read(shape->packed, lines->work);
}

struct scheduler_job *lines_add_job(struct lines *lines, struct scheduler_shape *shape, int64_t id,
                                    int64_t since)
{
    struct scheduler_job *job = memory_allocate(sizeof(*job));
    job->in_lane.key = job->in_line.key = id;
    job->shape = shape;
    job->since = since;
    shape->references++;
    if (id > lines->highest_id)
        lines->highest_id = id;
    route_count_waiting(shape->route, 1);
    join_line(lines, job);
    *lines->work += JOB_WORK;
    return job;
}

void lines_remove_job(struct lines *lines, struct scheduler_job *job)
{
    struct scheduler_shape *shape = job->shape;
    if (job->single) {
        lines_drop_claim(lines, job);
        route_remove_job(shape->route, &job->in_lane);
        preferences_release(&job->single->circumstances.preferences);
        free(job->single->circumstances.gate);
        LIST_REMOVE(job->single, link);
        free(job->single);
    } else {
        leave_line(lines, job);
    }
    free(job);
    route_count_waiting(shape->route, -1);
    lines_release_shape(lines, shape);
    *lines->work += JOB_WORK;
}

int64_t lines_job_id(const struct scheduler_job *job)
{
    return job->in_lane.key;
}

int64_t lines_job_since(const struct scheduler_job *job)
{
    return job->since;
}

struct route *lines_job_route(const struct scheduler_job *job)
{
    return job->shape->route;
}

struct shape lines_job_shape(struct lines *lines, const struct scheduler_job *job)
{
    return lines_read_shape(lines, job->shape);
}

const struct circumstances *lines_job_circumstances(const struct scheduler_job *job)
{
    static const struct circumstances none;
    return job->single ? &job->single->circumstances : &none;
}

uint64_t *lines_job_possible_in(struct scheduler_job *job)
{
    return job->single ? &job->single->possible_in : &job->shape->possible_in;
}

struct lines *lines_create(struct routes *routes, struct agenda *agenda, struct claims *claims,
                           int64_t *work)
{
    struct lines *lines = memory_allocate(sizeof(*lines));
    lines->routes = routes;
    lines->agenda = agenda;
    lines->claims = claims;
    lines->work = work;
    lines->fragments = fragments_create();
    return lines;
}

void lines_destroy(struct lines *lines)
{
    for (struct single *single = LIST_FIRST(&lines->singles), *next; single; single = next) {
        next = LIST_NEXT(single, link);
        lines_remove_job(lines, single->job);
    }
    for (struct scheduler_shape *shape = LIST_FIRST(&lines->shapes), *next; shape; shape = next) {
        next = LIST_NEXT(shape, link);
        shape->references = (uint32_t)ranking_size(&shape->line) + 1;
        for (size_t left = ranking_size(&shape->line); left > 0; left--)
            lines_remove_job(lines, first_after(shape, INT64_MIN));
        lines_release_shape(lines, shape);
    }
    fragments_destroy(lines->fragments);
    free(lines);
}
