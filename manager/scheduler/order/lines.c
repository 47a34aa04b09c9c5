#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "manager/scheduler/order/line.h"
#include "manager/scheduler/shapes/packed_shape.h"

/* Jobs that are tried by themselves */

void lines_renew(struct scheduler_job *job)
{
    const struct circumstances *own = lines_job_circumstances(job);
    struct ranking_item *item = &job->in_lane.item;
    route_remove_job(job->shape->route, &job->in_lane);
    item->rank = claim_is_preempting(own->claim) ? RANK_PREEMPTOR
                 : own->goes_first               ? RANK_FIRST
                                                 : RANK_ORDINARY;
    if ((job->in_line.key >= LANE_TIMED_KEYS) != route_is_timed(job->shape->route))
        job->in_line.key = line_key_for(job->shape, job->terms, job->submitted_at, job->in_lane.id);
    item->key = item->rank == RANK_ORDINARY ? job->in_line.key : job->in_lane.id;
    if (!own->gate)
        route_add_job(job->shape->route, &job->in_lane, STAGE_NEW);
}

static struct circumstances *single_out(struct lines *lines, struct scheduler_job *job)
{
    if (!job->single) {
        line_leave(lines, job);
        job->single = memory_allocate(sizeof(*job->single));
        job->single->job = job;
        LIST_INSERT_HEAD(&lines->singles, job->single, link);
        lines_renew(job);
    }
    return &job->single->circumstances;
}

static void forget_single(struct lines *lines, struct scheduler_job *job)
{
    route_remove_job(job->shape->route, &job->in_lane);
    preferences_release(&job->single->circumstances.preferences);
    free(job->single->circumstances.gate);
    if (lines->next_single == job->single)
        lines->next_single = LIST_NEXT(job->single, link);
    LIST_REMOVE(job->single, link);
    free(TAKE(job->single));
}

/* As is one that had a promise, and lost it. */
static bool is_like_its_line(const struct circumstances *own)
{
    return !own->claim && !own->refusal && !own->gate && !own->goes_first &&
           !own->missed_deadline && !own->setbacks.count && !own->setbacks.has_preempted &&
           !own->preferences.home && !own->preferences.avoidances.count &&
           !own->preferences.nodes.count;
}

/* Order */

static void drop_paused_claims(struct lines *lines, bool preempting, int64_t id)
{
    for (struct claim *claim = claims_first(lines->claims, preempting), *next; claim;
         claim = next) {
        next = claim_next(claim);
        if (claim_terms(claim)->precedence.job_id <= id)
            lines_drop_claim(lines, claim_terms(claim)->owner);
    }
}

static void settle_after_pause(struct lines *lines, const struct line *line)
{
    line_settle(lines, line_first_after(line, routes_paused_through(lines->routes)));
}

/* The end of a pause walks no lines: lines_next() deals with the jobs that no longer lead. */
void lines_pause_through(struct lines *lines, int64_t id)
{
    if (routes_paused_through(lines->routes) == id)
        return;
    routes_pause_through(lines->routes, id);
    lines_drop_refusals(lines);
    drop_paused_claims(lines, true, id);
    drop_paused_claims(lines, false, id);
    if (id == 0 || id >= lines->highest_id)
        return;
    struct scheduler_shape *shape;
    LIST_FOREACH (shape, &lines->shapes, link) {
        for (size_t kind = 0; kind < LINE_KINDS; kind++)
            settle_after_pause(lines, &shape->lines[kind]);
        *lines->work += JOB_WORK;
    }
}

static bool reorder_shape(struct lines *lines, struct scheduler_shape *shape, int64_t limit)
{
    for (size_t kind = 0; kind < LINE_KINDS; kind++) {
        if (!line_reorder(lines, &shape->lines[kind], shape->route, limit))
            return false;
        settle_after_pause(lines, &shape->lines[kind]);
    }
    *lines->work += JOB_WORK;
    return true;
}

void lines_reorder(struct lines *lines, int64_t limit)
{
    if (!routes_are_current(lines->routes))
        return;
    if (routes_take_reordering(lines->routes)) {
        lines->next_shape = LIST_FIRST(&lines->shapes);
        lines->next_single = LIST_FIRST(&lines->singles);
    }
    while (lines->next_shape && *lines->work < limit &&
           reorder_shape(lines, lines->next_shape, limit))
        lines->next_shape = LIST_NEXT(lines->next_shape, link);
    for (; lines->next_single && *lines->work < limit; *lines->work += JOB_WORK) {
        lines_renew(lines->next_single->job);
        lines->next_single = LIST_NEXT(lines->next_single, link);
    }
}

bool lines_are_in_order(const struct lines *lines)
{
    return routes_are_current(lines->routes) && !routes_need_reordering(lines->routes) &&
           !lines->next_shape && !lines->next_single;
}

/* Tries */

static void wake_for(struct lines *lines, const struct claim *claim)
{
    agenda_wake_tree(lines->agenda, claim_terms(claim)->precedence.queue);
    agenda_note_freed_room(lines->agenda);
}

/* True if the route's jobs have moved, and with them any promise that one of them has. */
static bool follow_handicap(struct lines *lines, struct route *route)
{
    if (!route_follow_handicap(route))
        return false;
    struct claim *promise = claims_promise(lines->claims, route_routing(route)->queue);
    const struct scheduler_job *holder = promise ? claim_terms(promise)->owner : NULL;
    if (holder && holder->shape->route == route) {
        claim_set_precedence(promise, lines_job_precedence(holder));
        wake_for(lines, promise);
    }
    return true;
}

struct scheduler_job *lines_job_of(struct lane_job *job)
{
    return CONTAINER_OF(job, struct scheduler_job, in_lane);
}

struct scheduler_job *lines_next(struct lines *lines, bool *may_borrow, int64_t limit)
{
    struct lane_job *next;
    while (*lines->work < limit && (next = agenda_next(lines->agenda, may_borrow))) {
        struct scheduler_job *job = lines_job_of(next);
        *lines->work += JOB_WORK;
        if (follow_handicap(lines, job->shape->route))
            continue;
        if (line_is_led_by(lines, job))
            return job;
        line_settle(lines, job);
    }
    return NULL;
}

void lines_fail(struct lines *lines, struct scheduler_job *job, const struct failed_try *failure)
{
    const struct route *route = job->shape->route;
    if (job->single && is_like_its_line(&job->single->circumstances)) {
        forget_single(lines, job);
        line_join(lines, job);
        if (!line_is_led_by(lines, job))
            return;
    }
    agenda_fail(route_agenda(route), route_lane(route), &job->in_lane, failure);
    if (!job->single)
        line_pass_on(lines, job, failure->window);
}

/* Circumstances */

static void forget_refusal(struct lines *lines, struct scheduler_job *job)
{
    struct refusal *refusal = TAKE(job->single->circumstances.refusal);
    map_remove(lines->refusals, queue_name(refusal->precedence.queue));
    queue_let_go(refusal->precedence.queue);
    free(refusal);
}

void lines_drop_refusals(struct lines *lines)
{
    MAP_EACH (struct refusal, refusal, lines->refusals)
        forget_refusal(lines, refusal->job);
}

const struct refusal *lines_refusal(const struct lines *lines, const struct queue *queue)
{
    return map_get(lines->refusals, queue_name(queue));
}

/* Neither this nor a promise to a job that was refused counts as a change, so each job is planned
 * for at most once between real changes. */
void lines_refuse(struct lines *lines, struct refusal refusal)
{
    struct circumstances *own = single_out(lines, refusal.job);
    struct queue *queue = refusal.precedence.queue;
    if (own->claim) {
        wake_for(lines, own->claim);
        claims_remove(lines->claims, TAKE(own->claim));
    }
    const struct refusal *former = lines_refusal(lines, queue);
    if (former)
        forget_refusal(lines, former->job);
    own->refusal = memory_allocate(sizeof(*own->refusal));
    *own->refusal = refusal;
    map_put(lines->refusals, queue_name(queue), own->refusal);
    queue_hold(queue);
}

void lines_drop_claim(struct lines *lines, struct scheduler_job *job)
{
    const struct refusal *refusal = lines_job_circumstances(job)->refusal;
    if (refusal) {
        agenda_wake_tree(lines->agenda, refusal->precedence.queue);
        forget_refusal(lines, job);
    }
    struct claim *claim = job->single ? TAKE(job->single->circumstances.claim) : NULL;
    if (!claim)
        return;
    if (claim_is_preempting(claim))
        lines_renew(job);
    wake_for(lines, claim);
    claims_note_change(lines->claims);
    claims_remove(lines->claims, claim);
}

static void give_promise(struct lines *lines, struct scheduler_job *job, struct claim_draft draft)
{
    struct circumstances *own = &job->single->circumstances;
    struct claim *present = claims_promise(lines->claims, draft.terms.precedence.queue);
    own->missed_deadline =
        draft.terms.deadline < draft.terms.promised_at ? draft.terms.deadline : 0;
    if (own->claim) {
        if (claim_is_eased_by(present, &draft))
            agenda_owe_wake(route_agenda(job->shape->route));
        own->claim = claims_replace(lines->claims, present, draft);
        return;
    }
    if (present)
        lines_drop_claim(lines, claim_terms(present)->owner);
    if (own->refusal)
        forget_refusal(lines, job);
    else
        claims_note_change(lines->claims);
    /* The promises of other queues must now plan around it. */
    if (claims_first(lines->claims, false))
        agenda_note_freed_room(lines->agenda);
    own->claim = claims_add(lines->claims, draft);
}

void lines_claim(struct lines *lines, struct scheduler_job *job, struct claim_draft draft)
{
    struct circumstances *own = single_out(lines, job);
    draft.terms.owner = job;
    if (!draft.terms.preempting) {
        give_promise(lines, job, draft);
        return;
    }
    lines_drop_claim(lines, job);
    claims_note_change(lines->claims);
    own->claim = claims_add(lines->claims, draft);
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
    added->bulk = route_bulk_of(added->route, &shape->demand);
    added->size_class = run_times_class_of(&shape->demand);
    LIST_INSERT_HEAD(&lines->shapes, added, link);
    *lines->work += JOB_WORK;
    return added;
}

void lines_release_shape(struct lines *lines, struct scheduler_shape *shape)
{
    if (--shape->references > 0)
        return;
    if (lines->next_shape == shape)
        lines->next_shape = LIST_NEXT(shape, link);
    LIST_REMOVE(shape, link);
    route_let_go(shape->route);
    packed_shape_release(shape->packed, lines->fragments);
    free(shape);
}

struct shape lines_read_shape(struct lines *lines, const struct scheduler_shape *shape)
{
    return packed_shape_read(shape->packed, lines->work);
}

struct scheduler_job *lines_add_job(struct lines *lines, struct scheduler_shape *shape,
                                    const struct job_facts *facts)
{
    struct scheduler_job *job = memory_allocate(sizeof(*job));
    job->in_lane.id = facts->id;
    job->in_lane.item.weight = shape->bulk;
    job->shape = shape;
    job->since = facts->since;
    job->submitted_at = facts->submitted_at;
    job->terms = facts->terms;
    shape->references++;
    if (facts->id > lines->highest_id)
        lines->highest_id = facts->id;
    route_count_waiting(shape->route, 1);
    if (route_agenda(shape->route) && routes_are_current(lines->routes))
        follow_handicap(lines, shape->route);
    line_join(lines, job);
    *lines->work += JOB_WORK;
    return job;
}

void lines_remove_job(struct lines *lines, struct scheduler_job *job)
{
    struct scheduler_shape *shape = job->shape;
    if (job->single) {
        lines_drop_claim(lines, job);
        forget_single(lines, job);
    } else {
        line_leave(lines, job);
    }
    free(job);
    route_count_waiting(shape->route, -1);
    lines_release_shape(lines, shape);
    *lines->work += JOB_WORK;
}

int64_t lines_job_id(const struct scheduler_job *job)
{
    return job->in_lane.id;
}

int64_t lines_job_since(const struct scheduler_job *job)
{
    return job->since;
}

struct route *lines_job_route(const struct scheduler_job *job)
{
    return job->shape->route;
}

struct precedence lines_job_precedence(const struct scheduler_job *job)
{
    struct route *route = job->shape->route;
    const struct routing *routing = route_routing(route);
    bool goes_first = lines_job_circumstances(job)->goes_first;
    return (struct precedence){routing->queue,
                               route_local_queue(route),
                               routing->priority,
                               goes_first,
                               job->in_lane.id,
                               goes_first ? job->in_lane.id
                                          : lane_delayed_key(route_lane(route), job->in_line.key)};
}

struct run_estimate lines_job_estimate(const struct scheduler_job *job)
{
    return run_record_estimate(route_run_record(job->shape->route), job->shape->size_class,
                               job->terms);
}

bool lines_job_is_dormant(const struct scheduler_job *job)
{
    const struct scheduler_job *first = job->single ? job : line_first_after(line_of(job), 0);
    return ranking_is_listed(&first->in_lane.item) &&
           lane_stage(route_lane(job->shape->route), &first->in_lane) == STAGE_DORMANT;
}

const struct scheduler_shape *lines_job_shared_shape(const struct scheduler_job *job)
{
    return job->shape;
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
    lines->refusals = map_create();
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
        shape->references = 1;
        for (struct line *line = shape->lines; line < shape->lines + LINE_KINDS; line++) {
            shape->references += (uint32_t)ranking_size(&line->jobs);
            for (size_t left = ranking_size(&line->jobs); left > 0; left--)
                lines_remove_job(lines, line_first_after(line, INT64_MIN));
        }
        lines_release_shape(lines, shape);
    }
    map_destroy(lines->refusals, NULL);
    fragments_destroy(lines->fragments);
    free(lines);
}
