#include "manager/scheduler/outlook/timetable.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "manager/scheduler/support/tally.h"

#define NONE SIZE_MAX

enum {
    SORTING_WORK = 30
};

struct pool {
    double free;
    double later; /* scratch: what will be free */
    /* The promise that it serves, if any. Jobs that outlast that share what is spare. */
    size_t promised_to;
    int64_t promised_at;
    double spare;
};

struct queue_state {
    struct timetable_queue rules;
    size_t first; /* its first job that has yet to start, or NONE */
    const struct timetable_way *promised;
    size_t last_refused; /* a first job for which no time could be found */
};

struct line {
    size_t queue;
    ARRAY(struct timetable_way) ways;
    size_t first;
    size_t last;
    int64_t shortest; /* none of its jobs is shorter */
};

struct job {
    struct timetable_job given;
    int64_t
        age; /* the highest ID up to its own in its queue, which orders it among other queues' */
    size_t next_in_line;
    struct timetable_span start;
    bool awaits_opening;
};

struct end {
    struct timetable_span when;
    size_t first_need;
    size_t need_count;
};

struct timetable {
    int64_t now;
    bool has_guessed;
    bool has_begun;
    int64_t work;
    ARRAY(struct pool) pools;
    ARRAY(struct queue_state) queues;
    ARRAY(struct line) lines;
    ARRAY(struct job) jobs;
    ARRAY(struct timetable_need) held; /* by the ends */
    ARRAY(struct end) ends;            /* in order of time */
    size_t ended;                      /* how many of those have passed */
    size_t waiting;
};

static int64_t after(int64_t instant, int64_t duration)
{
    return (int64_t)tally_min((tally)instant + duration, CLOCK_NEVER);
}

/* Setting it up */

struct timetable *timetable_create(int64_t now)
{
    struct timetable *timetable = memory_allocate(sizeof *timetable);
    timetable->now = now;
    return timetable;
}

void timetable_destroy(struct timetable *timetable)
{
    if (!timetable)
        return;
    ARRAY_EACH (line, timetable->lines) {
        ARRAY_EACH (way, line->ways) {
            free(way->needs.items);
            free(way->closures.items);
        }
        free(line->ways.items);
    }
    free(timetable->pools.items);
    free(timetable->queues.items);
    free(timetable->lines.items);
    free(timetable->jobs.items);
    free(timetable->held.items);
    free(timetable->ends.items);
    free(timetable);
}

size_t timetable_add_pool(struct timetable *timetable)
{
    ARRAY_ADD(timetable->pools, (struct pool){.promised_to = NONE});
    return timetable->pools.count - 1;
}

void timetable_set_free(struct timetable *timetable, size_t pool, double amount)
{
    timetable->pools.items[pool].free = amount;
}

size_t timetable_add_queue(struct timetable *timetable, struct timetable_queue queue)
{
    ARRAY_ADD(timetable->queues, (struct queue_state){queue, .first = NONE, .last_refused = NONE});
    return timetable->queues.count - 1;
}

size_t timetable_add_line(struct timetable *timetable, size_t queue)
{
    ARRAY_ADD(timetable->lines, (struct line){queue, .first = NONE, .last = NONE});
    return timetable->lines.count - 1;
}

void timetable_add_way(struct timetable *timetable, size_t line, struct timetable_way way)
{
    ARRAY_ADD(timetable->lines.items[line].ways, way);
}

static struct line *line_of(const struct timetable *timetable, size_t job)
{
    return &timetable->lines.items[timetable->jobs.items[job].given.line];
}

void timetable_add_job(struct timetable *timetable, struct timetable_job job)
{
    size_t index = timetable->jobs.count;
    ARRAY_ADD(timetable->jobs, (struct job){job, job.id, NONE, .start.time = CLOCK_NEVER});
    struct job *added = &timetable->jobs.items[index];
    if (index > 0 && line_of(timetable, index - 1)->queue == line_of(timetable, index)->queue &&
        added[-1].given.priority == job.priority)
        added->age = MAX(added->age, added[-1].age);
}

void timetable_add_end(struct timetable *timetable, struct timetable_span end,
                       const struct timetable_need *needs, size_t count)
{
    if (end.time == CLOCK_NEVER)
        return;
    const struct end added = {end, timetable->held.count, count};
    for (size_t index = 0; index < count; index++)
        ARRAY_ADD(timetable->held, needs[index]);
    ARRAY_ADD(timetable->ends, added);
    if (!timetable->has_begun)
        return;
    struct end *ends = timetable->ends.items;
    size_t last = timetable->ends.count - 1;
    size_t place = last;
    while (place > timetable->ended && ends[place - 1].when.time > end.time)
        place--;
    memmove(&ends[place + 1], &ends[place], (last - place) * sizeof *ends);
    ends[place] = added;
    timetable->work += (int64_t)(count + (last - place) / 4);
}

static int compare_ends(const void *left, const void *right)
{
    const struct end *first = left;
    const struct end *second = right;
    return (first->when.time > second->when.time) - (first->when.time < second->when.time);
}

static void line_up(struct timetable *timetable)
{
    if (timetable->ends.count)
        qsort(timetable->ends.items, timetable->ends.count, sizeof(struct end), compare_ends);
    ARRAY_EACH (job, timetable->jobs) {
        size_t index = (size_t)(job - timetable->jobs.items);
        struct line *line = line_of(timetable, index);
        struct queue_state *queue = &timetable->queues.items[line->queue];
        if (line->ways.count == 0)
            continue;
        *(line->last == NONE ? &line->first : &timetable->jobs.items[line->last].next_in_line) =
            index;
        line->last = index;
        queue->first = MIN(queue->first, index);
        timetable->waiting++;
    }
    timetable->work += (int64_t)(timetable->jobs.count + SORTING_WORK * timetable->ends.count);
}

/* What fits */

static double unusable_to(const struct timetable *timetable, size_t job,
                          const struct timetable_need *need, int64_t start)
{
    return start < timetable->jobs.items[job].given.promised_at ? need->unusable : 0;
}

/* The longest that a job could run from `start` without meeting a closure, or -1 if it does not
 * fit at all. */
static int64_t room_lasts(struct timetable *timetable, size_t job, const struct timetable_way *way,
                          int64_t start, bool is_later)
{
    int64_t longest = CLOCK_NEVER;
    timetable->work += (int64_t)way->closures.count;
    ARRAY_EACH (closure, way->closures)
        if (closure->pool == TIMETABLE_WHOLE_WAY && closure->until > start)
            longest = MIN(longest, MAX(closure->from - start, -1));
    ARRAY_EACH (need, way->needs) {
        const struct pool *pool = &timetable->pools.items[need->pool];
        double left = (is_later ? pool->later : pool->free) - need->amount;
        timetable->work += 1 + (int64_t)way->closures.count;
        if (left < unusable_to(timetable, job, need, start))
            return -1;
        ARRAY_EACH (closure, way->closures)
            if (closure->pool == need->pool && closure->until > start && left < closure->amount)
                longest = MIN(longest, MAX(closure->from - start, -1));
    }
    return longest;
}

static bool precedes(const struct timetable *timetable, size_t left, size_t right)
{
    const struct job *first = &timetable->jobs.items[left];
    const struct job *second = &timetable->jobs.items[right];
    if (first->given.priority != second->given.priority)
        return first->given.priority > second->given.priority;
    return first->age != second->age ? first->age < second->age : left < right;
}

/* The longest that a job could run from now and keep the promises to those before this one. */
static int64_t find_window(const struct timetable *timetable, const struct timetable_way *way,
                           size_t job)
{
    int64_t longest = CLOCK_NEVER;
    ARRAY_EACH (need, way->needs) {
        const struct pool *pool = &timetable->pools.items[need->pool];
        if (pool->promised_to != NONE && need->amount > pool->spare &&
            precedes(timetable, pool->promised_to, job))
            longest = MIN(longest, pool->promised_at - timetable->now);
    }
    return longest;
}

struct choice {
    size_t job;
    size_t previous; /* in its line */
    const struct timetable_way *way;
};

/* The first of the line's jobs before `bound` that can start now in this way. */
static struct choice choose_by_way(struct timetable *timetable, struct line *line,
                                   const struct timetable_way *way, size_t bound)
{
    int64_t open_for = room_lasts(timetable, line->first, way, timetable->now, false);
    int64_t window = open_for < 0 ? -1 : find_window(timetable, way, line->first);
    if (window < line->shortest)
        return (struct choice){.job = NONE};
    int64_t shortest = CLOCK_NEVER;
    struct choice choice = {line->first, NONE, way};
    while (choice.job < bound) {
        const struct job *job = &timetable->jobs.items[choice.job];
        timetable->work++;
        if (job->given.length.time <= window && job->given.planned_length <= open_for)
            return choice;
        shortest = MIN(shortest, job->given.length.time);
        choice.previous = choice.job;
        choice.job = job->next_in_line;
    }
    if (choice.job == NONE)
        line->shortest = shortest;
    return (struct choice){.job = NONE};
}

static struct choice choose_in_line(struct timetable *timetable, struct line *line)
{
    const struct queue_state *queue = &timetable->queues.items[line->queue];
    struct choice best = {.job = queue->rules.strict ? queue->first + 1 : NONE};
    for (size_t index = 0; index < line->ways.count && line->first < best.job; index++) {
        struct choice choice = choose_by_way(timetable, line, &line->ways.items[index], best.job);
        best = choice.way ? choice : best;
    }
    return best;
}

/* Promises */

static void withdraw_promise(struct timetable *timetable, struct queue_state *queue)
{
    if (!queue->promised)
        return;
    ARRAY_EACH (need, queue->promised->needs)
        if (timetable->pools.items[need->pool].promised_to == queue->first)
            timetable->pools.items[need->pool].promised_to = NONE;
    queue->promised = NULL;
}

/* How much of a pool is closed to a run. */
static double find_closed(const struct timetable_way *way, size_t pool, int64_t start,
                          int64_t length)
{
    double closed = 0;
    ARRAY_EACH (closure, way->closures)
        if (closure->pool == pool && closure->until > start && closure->from < after(start, length))
            closed = MAX(closed, closure->amount);
    return closed;
}

/* A pool serves one promise, which is that of the job that comes first. */
static void promise(struct timetable *timetable, struct queue_state *queue,
                    const struct timetable_way *way, int64_t time)
{
    int64_t length = timetable->jobs.items[queue->first].given.planned_length;
    queue->promised = way;
    ARRAY_EACH (need, way->needs) {
        struct pool *pool = &timetable->pools.items[need->pool];
        if (pool->promised_to != NONE && precedes(timetable, pool->promised_to, queue->first))
            continue;
        pool->promised_to = queue->first;
        pool->promised_at = time;
        pool->spare = pool->later - need->amount -
                      MAX(unusable_to(timetable, queue->first, need, time),
                          find_closed(way, need->pool, time, length));
    }
}

static void give_back(struct timetable *timetable, const struct end *end, bool is_later)
{
    for (size_t index = end->first_need; index < end->first_need + end->need_count; index++) {
        const struct timetable_need *need = &timetable->held.items[index];
        struct pool *pool = &timetable->pools.items[need->pool];
        *(is_later ? &pool->later : &pool->free) += need->amount;
    }
    timetable->work += 1 + (int64_t)end->need_count;
}

static void find_promise(struct timetable *timetable, struct queue_state *queue)
{
    const struct timetable_job *job = &timetable->jobs.items[queue->first].given;
    const struct line *line = line_of(timetable, queue->first);
    ARRAY_EACH (pool, timetable->pools)
        pool->later = pool->free;
    timetable->work += (int64_t)timetable->pools.count;
    for (size_t next = timetable->ended;
         queue->last_refused != queue->first && next < timetable->ends.count; next++) {
        const struct end *end = &timetable->ends.items[next];
        give_back(timetable, end, true);
        ARRAY_EACH (way, line->ways) {
            if (room_lasts(timetable, queue->first, way, end->when.time, true) >=
                job->planned_length) {
                promise(timetable, queue, way, end->when.time);
                return;
            }
        }
    }
    queue->last_refused = queue->first;
    if (line->ways.items && after(job->since, queue->rules.reserve_after) <= timetable->now)
        promise(timetable, queue, line->ways.items, timetable->now);
}

static bool is_owed_promise(struct timetable *timetable, const struct queue_state *queue)
{
    if (queue->first == NONE || queue->promised)
        return false;
    int64_t delay = queue->last_refused == queue->first ? queue->rules.reserve_after
                                                        : queue->rules.promise_after;
    return after(timetable->jobs.items[queue->first].given.since, delay) <= timetable->now;
}

/* Playing */

static void pass_first_place(struct timetable *timetable, size_t queue_index)
{
    struct queue_state *queue = &timetable->queues.items[queue_index];
    withdraw_promise(timetable, queue);
    size_t next = queue->first;
    for (queue->first = NONE; queue->first == NONE && ++next < timetable->jobs.count &&
                              line_of(timetable, next)->queue == queue_index;)
        if (timetable->jobs.items[next].start.time == CLOCK_NEVER &&
            line_of(timetable, next)->ways.count)
            queue->first = next;
}

static void start(struct timetable *timetable, struct choice choice)
{
    struct job *job = &timetable->jobs.items[choice.job];
    struct line *line = line_of(timetable, choice.job);
    const struct timetable_span end = {after(timetable->now, job->given.length.time),
                                       job->given.length.is_guess};
    job->start = (struct timetable_span){timetable->now, timetable->has_guessed};
    *(choice.previous == NONE ? &line->first
                              : &timetable->jobs.items[choice.previous].next_in_line) =
        job->next_in_line;
    timetable->waiting--;
    ARRAY_EACH (closure, choice.way->closures)
        job->awaits_opening |= closure->until == timetable->now;
    ARRAY_EACH (need, choice.way->needs) {
        struct pool *pool = &timetable->pools.items[need->pool];
        pool->free -= need->amount;
        pool->spare -= end.time > pool->promised_at ? need->amount : 0;
    }
    timetable_add_end(timetable, end, choice.way->needs.items, choice.way->needs.count);
    if (timetable->queues.items[line->queue].first == choice.job)
        pass_first_place(timetable, line->queue);
}

/* Starts a job, or promises a time to one that comes before it. False if there is neither to do. */
static bool take_turn(struct timetable *timetable)
{
    struct choice best = {.job = NONE};
    timetable->work += (int64_t)(timetable->lines.count + timetable->queues.count);
    ARRAY_EACH (line, timetable->lines) {
        if (line->first == NONE || (best.way && precedes(timetable, best.job, line->first)))
            continue;
        struct choice choice = choose_in_line(timetable, line);
        if (choice.way && (!best.way || precedes(timetable, choice.job, best.job)))
            best = choice;
    }
    ARRAY_EACH (queue, timetable->queues) {
        if (best.way && is_owed_promise(timetable, queue) &&
            precedes(timetable, queue->first, best.job)) {
            find_promise(timetable, queue);
            return true;
        }
    }
    if (best.way)
        start(timetable, best);
    return best.way;
}

/* False if nothing is left to end. */
static bool move_on(struct timetable *timetable)
{
    if (timetable->ended == timetable->ends.count)
        return false;
    timetable->now = MAX(timetable->now, timetable->ends.items[timetable->ended].when.time);
    for (; timetable->ended < timetable->ends.count &&
           timetable->ends.items[timetable->ended].when.time <= timetable->now;
         timetable->ended++) {
        give_back(timetable, &timetable->ends.items[timetable->ended], false);
        timetable->has_guessed |= timetable->ends.items[timetable->ended].when.is_guess;
    }
    return true;
}

bool timetable_play(struct timetable *timetable, int64_t *work, int64_t limit)
{
    timetable->work = *work;
    if (!timetable->has_begun)
        line_up(timetable);
    timetable->has_begun = true;
    bool goes_on = true;
    while (goes_on && timetable->work < limit)
        goes_on = timetable->waiting > 0 && (take_turn(timetable) || move_on(timetable));
    *work = timetable->work;
    return !goes_on;
}

int64_t timetable_time(const struct timetable *timetable)
{
    return timetable->now;
}

bool timetable_awaits_opening(const struct timetable *timetable, size_t job)
{
    return timetable->jobs.items[job].awaits_opening;
}

struct timetable_span timetable_start(const struct timetable *timetable, size_t job)
{
    return timetable->jobs.items[job].start;
}
