#include "manager/scheduler/outlook/rehearsal.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "manager/scheduler/order/places.h"
#include "manager/scheduler/outlook/pools.h"

#define NO_END "it waits for jobs that have no expected run time"
#define OUT_OF_SIGHT "the queues are too long and varied to look that far ahead"

enum {
    MOST_JOBS = 4096, /* over all queues, each of which has an equal share */
    LEAST_DEPTH = 16,
    MOST_DEPTH = 2048,
    MOST_LINES = 128, /* of one queue */
    JOB_WORK = 60
};

/* A line of the timetable. */
struct cast {
    const void *identity; /* of the scheduler's line, while its queue is being listed */
    struct shape shape;   /* until it has been given its ways */
    int size_class;
    bool has_ways;
};

struct listed_job {
    int64_t id;
    size_t number; /* in the timetable */
    size_t line;
};

struct listed_queue {
    size_t first_job;
    size_t job_count;
    size_t started;
    int64_t last_start;
    bool is_stuck; /* one of its jobs would wait for ever */
    /* Of its jobs that no promise plans around, the first in the order between queues. It names no
     * queue, and its ID is 0 if there is none. */
    struct precedence rival;
};

struct rehearsal {
    struct search_grounds grounds;
    struct lines *lines;
    struct habits *habits;
    struct rehearsal_guest guest;
    int64_t now;
    int64_t work; /* in all */
    struct timetable *timetable;
    struct pools *pools; /* until it is filled */
    ARRAY(struct queue *) queues;
    struct map *listed; /* a struct listed_queue for each of the first of those */
    ARRAY(struct cast) casts;
    size_t cast_count;             /* how many have been given their ways */
    ARRAY(struct listed_job) jobs; /* by ID, once it is finished */
    int64_t horizon;               /* the timetable holds only until then */
};

struct rehearsal *rehearsal_create(const struct search_grounds *grounds, struct lines *lines,
                                   struct habits *habits, const struct rehearsal_guest *guest,
                                   int64_t now)
{
    struct rehearsal *self = memory_allocate(sizeof *self);
    *self = (struct rehearsal){*grounds,
                               lines,
                               habits,
                               .now = now,
                               .timetable = timetable_create(now),
                               .listed = map_create()};
    self->pools = pools_create(self->timetable, grounds->work);
    if (guest) {
        self->guest = *guest;
        ARRAY_ADD(self->queues, guest->routing->queue);
    }
    MAP_EACH (struct queue, queue, queues_all(configuration_queues(grounds->configuration))) {
        if (queue_counts(queue).waiting && (!guest || queue != guest->routing->queue))
            ARRAY_ADD(self->queues, queue);
        ++*grounds->work;
    }
    return self;
}

void rehearsal_destroy(struct rehearsal *rehearsal)
{
    if (!rehearsal)
        return;
    ARRAY_EACH (cast, rehearsal->casts)
        shape_release(&cast->shape);
    free(rehearsal->casts.items);
    free(rehearsal->jobs.items);
    free(rehearsal->queues.items);
    map_destroy(rehearsal->listed, free);
    pools_destroy(rehearsal->pools);
    timetable_destroy(rehearsal->timetable);
    free(rehearsal);
}

/* Listing */

/* As a Reservation's lead time stands in for a run time that is not stated. */
static int64_t plan_length(const struct rehearsal *rehearsal, const struct queue *queue,
                           struct run_time planned)
{
    int64_t length = planned.length;
    ARRAY_EACH (each, *reservations_current(rehearsal->grounds.reservations))
        if (planned.basis < RUN_DECLARED && !reservation_names(*each, queue))
            length = MAX(length, (*each)->lead_time);
    return length;
}

static size_t add_cast(struct rehearsal *rehearsal, size_t queue, const void *identity,
                       struct shape shape)
{
    ARRAY_ADD(rehearsal->casts,
              (struct cast){identity, shape, .size_class = run_times_class_of(&shape.demand)});
    return timetable_add_line(rehearsal->timetable, queue);
}

static void add_job(struct rehearsal *rehearsal, const struct queue *queue,
                    struct timetable_job job, struct run_time planned)
{
    const struct habit_question question = {queue_name(queue), planned, .job_id = job.id,
                                            .crowd = queue_counts(queue).attempts};
    job.length.time = planned.basis == RUN_UNKNOWN
                          ? CLOCK_NEVER
                          : habits_guess(rehearsal->habits, &question, rehearsal->grounds.work);
    job.length.is_guess = planned.basis == RUN_LEARNED;
    job.planned_length = plan_length(rehearsal, queue, planned);
    const struct listed_job listed = {job.id, rehearsal->jobs.count, job.line};
    ARRAY_ADD(rehearsal->jobs, listed);
    timetable_add_job(rehearsal->timetable, job);
    *rehearsal->grounds.work +=
        JOB_WORK + (int64_t)reservations_current(rehearsal->grounds.reservations)->count;
}

static void add_guest(struct rehearsal *rehearsal, size_t queue)
{
    const struct rehearsal_guest *guest = &rehearsal->guest;
    json_auto_t *encoded = shape_encode(guest->shape);
    size_t line = add_cast(rehearsal, queue, guest, shape_decode(encoded));
    add_job(rehearsal, guest->routing->queue,
            (struct timetable_job){REHEARSAL_GUEST_ID, line, guest->routing->priority,
                                   .since = rehearsal->now, .promised_at = CLOCK_NEVER},
            guest->run_time);
}

/* False if the queue has too many lines for it to have another. */
static bool add_waiting(struct rehearsal *rehearsal, size_t queue, size_t first_line,
                        const struct scheduler_job *job)
{
    size_t line = first_line;
    while (line < rehearsal->casts.count &&
           rehearsal->casts.items[line].identity != lines_job_shared_shape(job))
        line++;
    if (line - first_line >= MOST_LINES)
        return false;
    if (line == rehearsal->casts.count)
        add_cast(rehearsal, queue, lines_job_shared_shape(job),
                 lines_job_shape(rehearsal->lines, job));
    const struct routing *routing = route_routing(lines_job_route(job));
    const struct claim *claim = lines_job_circumstances(job)->claim;
    add_job(rehearsal, routing->queue,
            (struct timetable_job){
                lines_job_id(job), line, routing->priority, .since = lines_job_since(job),
                .promised_at = claim ? claim_terms(claim)->promised_at : CLOCK_NEVER},
            lines_job_estimate(job).judged);
    return true;
}

/* As precedence_is_ahead() has it for jobs of different queues. */
static bool outranks(const struct precedence *left, const struct precedence *right)
{
    if (left->priority != right->priority)
        return left->priority > right->priority;
    return left->goes_first != right->goes_first ? left->goes_first : left->job_id < right->job_id;
}

/* A promise that borrows may yield to another queue's, which then does not plan around it. Its job
 * can still start first, and take what the other was promised. */
static bool is_planned_around(const struct claim *claim)
{
    return claim && (claim_is_preempting(claim) || claim_terms(claim)->height == 0);
}

static struct precedence find_rival(struct scheduler_job *const *jobs, size_t count)
{
    struct precedence first = {0};
    for (size_t place = 0; place < count; place++) {
        struct precedence job = lines_job_precedence(jobs[place]);
        if (!is_planned_around(lines_job_circumstances(jobs[place])->claim) &&
            (!first.job_id || outranks(&job, &first)))
            first = job;
    }
    return (struct precedence){.priority = first.priority, first.goes_first, first.job_id};
}

static void list_queue(struct rehearsal *rehearsal, struct queue *queue)
{
    const struct queue_rules *rules = queue_rules(queue);
    size_t index = timetable_add_queue(
        rehearsal->timetable,
        (struct timetable_queue){rules->strict, rules->promise_after, rules->reserve_after});
    size_t depth = MIN(MAX(MOST_JOBS / rehearsal->queues.count, LEAST_DEPTH), MOST_DEPTH);
    SCOPED_FREE struct scheduler_job **jobs =
        (struct scheduler_job **)memory_allocate_array(depth, sizeof(void *));
    size_t count = places_list(rehearsal->lines, queue, rehearsal->now, jobs, depth);
    size_t guest_place = SIZE_MAX;
    if (rehearsal->guest.shape && index == 0)
        guest_place = count < depth ? MIN(rehearsal->guest.ahead, count) : rehearsal->guest.ahead;
    struct listed_queue *listed = memory_allocate(sizeof *listed);
    map_put(rehearsal->listed, queue_name(queue), listed);
    listed->rival = find_rival(jobs, count);
    listed->first_job = rehearsal->jobs.count;
    size_t first_line = rehearsal->casts.count;
    for (size_t place = 0; place <= count; place++) {
        if (place == guest_place)
            add_guest(rehearsal, index);
        if (place < count && !add_waiting(rehearsal, index, first_line, jobs[place]))
            break;
    }
    listed->job_count = rehearsal->jobs.count - listed->first_job;
}

/* What one job of the line avoids or prefers is left out. */
static void give_ways(struct rehearsal *rehearsal)
{
    static const struct preferences none;
    size_t line = rehearsal->cast_count++;
    struct cast *cast = &rehearsal->casts.items[line];
    SCOPED(shape_release) struct shape shape = cast->shape;
    cast->shape = (struct shape){0};
    SCOPED(routing_release)
    struct routing routing = routing_find(rehearsal->grounds.configuration, &shape);
    if (routing.problem)
        return;
    const struct search_subject subject = {
        &shape,
        &routing,
        INT64_MAX,
        {routing.queue, routing_find_local_queue(rehearsal->grounds.configuration, &shape),
         .priority = routing.priority, .job_id = INT64_MAX, .key = INT64_MAX},
        .preferences = &none};
    SCOPED(search_end) struct search search;
    struct search_grounds unreserved = rehearsal->grounds;
    unreserved.reservations = NULL;
    search_begin(&search, &unreserved, &subject, rehearsal->now);
    cast->has_ways = pools_add_ways(rehearsal->pools, &search,
                                    reservations_current(rehearsal->grounds.reservations), line);
}

/* Playing */

/* CLOCK_NEVER if it does not start within the horizon. */
static struct timetable_span start_of(const struct rehearsal *rehearsal, size_t number)
{
    struct timetable_span start = timetable_start(rehearsal->timetable, number);
    start.time = start.time <= rehearsal->horizon ? start.time : CLOCK_NEVER;
    return start;
}

static int compare_jobs(const void *left, const void *right)
{
    int64_t first = ((const struct listed_job *)left)->id;
    int64_t second = ((const struct listed_job *)right)->id;
    return (first > second) - (first < second);
}

static void sum_up(struct rehearsal *rehearsal)
{
    MAP_EACH (struct listed_queue, queue, rehearsal->listed) {
        for (size_t number = queue->first_job; number < queue->first_job + queue->job_count;
             number++) {
            int64_t start = start_of(rehearsal, number).time;
            if (start == CLOCK_NEVER) {
                queue->is_stuck |=
                    rehearsal->horizon == CLOCK_NEVER &&
                    rehearsal->casts.items[rehearsal->jobs.items[number].line].has_ways;
                continue;
            }
            queue->started++;
            queue->last_start = MAX(queue->last_start, start);
        }
    }
    if (rehearsal->jobs.count)
        qsort(rehearsal->jobs.items, rehearsal->jobs.count, sizeof *rehearsal->jobs.items,
              compare_jobs);
    *rehearsal->grounds.work += JOB_WORK * (int64_t)rehearsal->jobs.count;
}

/* Half of the allowance is for setting the timetable up. False once that is done. */
static bool set_up(struct rehearsal *rehearsal, int64_t allowance)
{
    bool has_time = rehearsal->work < allowance / 2;
    if (has_time && rehearsal->cast_count < rehearsal->casts.count)
        give_ways(rehearsal);
    else if (has_time && map_size(rehearsal->listed) < rehearsal->queues.count)
        list_queue(rehearsal, rehearsal->queues.items[map_size(rehearsal->listed)]);
    else
        return false;
    return true;
}

bool rehearsal_step(struct rehearsal *rehearsal, int64_t limit, int64_t allowance)
{
    int64_t *work = rehearsal->grounds.work;
    bool is_finished = false;
    while (!is_finished && *work < limit) {
        int64_t before = *work;
        if (!rehearsal->pools) {
            is_finished = timetable_play(rehearsal->timetable, work, limit);
        } else if (!set_up(rehearsal, allowance)) {
            rehearsal->horizon =
                rehearsal->jobs.count
                    ? pools_fill(rehearsal->pools, &rehearsal->grounds, rehearsal->habits)
                    : CLOCK_NEVER;
            pools_destroy(TAKE(rehearsal->pools));
        }
        rehearsal->work += *work - before;
    }
    if (!is_finished && (rehearsal->pools || rehearsal->work < allowance))
        return false;
    if (!is_finished)
        rehearsal->horizon = MIN(rehearsal->horizon, timetable_time(rehearsal->timetable));
    sum_up(rehearsal);
    return true;
}

/* Reading */

bool rehearsal_find_job(const struct rehearsal *rehearsal, int64_t id, struct raw_start *start,
                        const char **reason)
{
    const struct listed_job *job =
        rehearsal->jobs.count ? bsearch(&(struct listed_job){.id = id}, rehearsal->jobs.items,
                                        rehearsal->jobs.count, sizeof *job, compare_jobs)
                              : NULL;
    if (!job || job->line >= rehearsal->cast_count)
        return false;
    const struct cast *cast = &rehearsal->casts.items[job->line];
    struct timetable_span found = start_of(rehearsal, job->number);
    start->source = found.is_guess ? SOURCE_GUESSED : SOURCE_STATED;
    start->awaits_opening = timetable_awaits_opening(rehearsal->timetable, job->number);
    start->at = found.time;
    start->size_class = cast->size_class;
    *reason = !cast->has_ways ? REHEARSAL_NO_WAY : found.time == CLOCK_NEVER ? NO_END : NULL;
    return !cast->has_ways || found.time != CLOCK_NEVER || rehearsal->horizon == CLOCK_NEVER;
}

const char *rehearsal_find_place(const struct rehearsal *rehearsal, size_t ahead,
                                 struct raw_start *start)
{
    const struct listed_queue *queue = map_get(rehearsal->listed, start->queue);
    start->source = SOURCE_PACE;
    start->size_class = 0;
    start->awaits_opening = false;
    start->at = queue && ahead < queue->job_count
                    ? start_of(rehearsal, queue->first_job + ahead).time
                    : CLOCK_NEVER;
    if (start->at != CLOCK_NEVER)
        return NULL;
    if (queue && queue->is_stuck)
        return NO_END;
    if (!queue || queue->last_start <= rehearsal->now)
        return OUT_OF_SIGHT;
    double times = fmax((double)(ahead + 1) / (double)queue->started, 1);
    start->at = rehearsal->now + llround(fmin((double)(queue->last_start - rehearsal->now) * times,
                                              (double)CLOCK_NEVER / 4));
    return NULL;
}

static bool may_use(const struct queue *queue, const struct capacity *cluster)
{
    const struct cluster_set *set = queue_rules(queue)->set;
    for (size_t index = 0; set && index < set->members.count; index++)
        if (set->members.items[index] == cluster)
            return true;
    return false;
}

bool rehearsal_has_rival(const struct rehearsal *rehearsal, struct claim *promise)
{
    const struct precedence *own = &claim_terms(promise)->precedence;
    const struct queues *queues = configuration_queues(rehearsal->grounds.configuration);
    MAP_EACH (struct listed_queue, listed, rehearsal->listed) {
        if (!listed->rival.job_id || !outranks(&listed->rival, own))
            continue;
        const struct queue *queue = queues_find(queues, listed_cursor.key);
        if (queue && queue != own->queue &&
            (queue_shares_quota(own->queue, queue) ||
             may_use(queue, claim_booking(promise)->cluster)))
            return true;
    }
    return map_size(rehearsal->listed) < rehearsal->queues.count;
}
