/* A queue keeps each of its lines in one of five heaps:
 *
 *   NEW       not tried since it got its first job
 *   FAILED    tried since the queue was last woken
 *   UNSWEPT   failed before that, so it may fit now
 *   SWEPT     the same, but the present sweep has been past it
 *   DORMANT   cannot fit until nodes or configuration change, and blocks nothing
 *
 * Retrying every line each time a job ends would be quadratic in the number of shapes. So a wake
 * retries lines in order only until PATIENCE of them have failed. Any beyond those are reached by a
 * sweep that runs in slices, paced by the clock, and that wakes do not restart. */
#include "manager/scheduler/agenda.h"

#include <math.h>

enum {
    PATIENCE = 32,
    SWEEP_WORK = 200000,
    SWEEP_PAUSE = 5, /* milliseconds */
};

static struct line *line_of(struct heap_item *item)
{
    return item ? CONTAINER_OF(item, struct line, order) : NULL;
}

static struct heap_item *earlier(struct heap_item *left, struct heap_item *right)
{
    return !left || (right && heap_precedes(right, left)) ? right : left;
}

static struct heap_item *first_in(const struct queue *queue, enum line_stage stage)
{
    return heap_first(&queue->lines[stage]);
}

static struct line *next_line(const struct queue *queue)
{
    struct heap_item *next = first_in(queue, LINE_NEW);
    bool everything = queue->patience > 0 || queue->rules.strict;
    if (everything || queue->sweep_budget > 0)
        next = earlier(next, first_in(queue, LINE_UNSWEPT));
    if (everything)
        next = earlier(next, first_in(queue, LINE_SWEPT));
    if (queue->rules.strict && earlier(next, first_in(queue, LINE_FAILED)) != next)
        return NULL;
    return line_of(next);
}

static void plan_sweep(const struct scheduler *scheduler, struct queue *queue)
{
    if (queue->rules.strict || queue->patience > 0)
        return;
    if (!queue->lines[LINE_UNSWEPT].count) {
        queue->sweep_budget = 0;
        if (queue->sweep_again)
            heap_move_all(&queue->lines[LINE_SWEPT], &queue->lines[LINE_UNSWEPT]);
        queue->sweep_again = false;
    }
    if (queue->lines[LINE_UNSWEPT].count && queue->sweep_budget <= 0 &&
        queue->sweep_at == CLOCK_NEVER)
        queue->sweep_at = scheduler->now + SWEEP_PAUSE;
}

/* Gives the queue the turn and the timer that its lines now call for. */
static void reschedule(struct scheduler *scheduler, struct queue *queue)
{
    plan_sweep(scheduler, queue);
    heap_remove(&scheduler->turns, &queue->turn);
    heap_remove(&scheduler->borrowers, &queue->turn);
    const struct line *next = next_line(queue);
    if (next) {
        queue->turn = next->order;
        heap_add(&scheduler->turns, &queue->turn);
    }
    heap_remove(&scheduler->timers, &queue->timer);
    queue->timer.key = queue->alarm < queue->sweep_at ? queue->alarm : queue->sweep_at;
    if (queue->timer.key != CLOCK_NEVER)
        heap_add(&scheduler->timers, &queue->timer);
}

static void take_off(struct line *line)
{
    for (int stage = 0; stage < LINE_STAGES; stage++)
        heap_remove(&line->listed_in->lines[stage], &line->order);
}

void agenda_unlist(struct scheduler *scheduler, struct line *line)
{
    if (!line->listed_in)
        return;
    take_off(line);
    reschedule(scheduler, TAKE(line->listed_in));
}

void agenda_list(struct scheduler *scheduler, struct line *line)
{
    const struct scheduler_job *job = line_first_job(line);
    agenda_unlist(scheduler, line);
    if (!job || line->gate || line->shape->problem)
        return;
    line->order = (struct heap_item){.rank = line->shape->priority, .key = job->order.key};
    /* Its room is spoken for, so a StrictFIFO queue would be stuck if a newcomer could block it. */
    if (line->claim && line->claim->preempting)
        line->order.rank = INT32_MAX;
    line->listed_in = line->shape->queue;
    heap_add(&line->listed_in->lines[LINE_NEW], &line->order);
    reschedule(scheduler, line->listed_in);
}

/* Waking */

static void wake(struct scheduler *scheduler, struct queue *queue)
{
    heap_move_all(&queue->lines[LINE_FAILED], &queue->lines[LINE_UNSWEPT]);
    queue->patience = PATIENCE;
    queue->sweep_again = queue->lines[LINE_SWEPT].count > 0;
    if (queue->lines[LINE_UNSWEPT].count || queue->sweep_again)
        reschedule(scheduler, queue);
}

static void wake_below(struct scheduler *scheduler, struct account *account)
{
    struct account *child;
    if (account->is_queue)
        wake(scheduler, queue_of(account));
    SLIST_FOREACH (child, &account->children, sibling)
        wake_below(scheduler, child);
}

void agenda_wake_tree(struct scheduler *scheduler, struct queue *queue)
{
    /* A rebuild wakes everything, and the trees are not whole while it runs. */
    if (!scheduler->configuration_changed)
        wake_below(scheduler, account_root(&queue->account));
}

void agenda_wake_all(struct scheduler *scheduler)
{
    MAP_EACH (struct queue, queue, scheduler->queues) {
        heap_move_all(&queue->lines[LINE_DORMANT], &queue->lines[LINE_UNSWEPT]);
        wake(scheduler, queue);
    }
}

static void wake_room_waiters(struct scheduler *scheduler)
{
    struct queue *queue;
    LIST_FOREACH (queue, &scheduler->room_waiters, room_link) {
        queue->wants_room = false;
        wake(scheduler, queue);
    }
    LIST_INIT(&scheduler->room_waiters);
    scheduler->room_freed = false;
}

void agenda_set_alarm(struct scheduler *scheduler, struct queue *queue, int64_t time)
{
    if (time < queue->alarm) {
        queue->alarm = time;
        reschedule(scheduler, queue);
    }
}

static void fire_timers(struct scheduler *scheduler)
{
    struct heap_item *timer;
    while ((timer = heap_first(&scheduler->timers)) && timer->key <= scheduler->now) {
        struct queue *queue = CONTAINER_OF(timer, struct queue, timer);
        if (queue->sweep_at <= scheduler->now) {
            queue->sweep_at = CLOCK_NEVER;
            queue->sweep_budget = SWEEP_WORK;
        }
        if (queue->alarm <= scheduler->now) {
            queue->alarm = CLOCK_NEVER;
            wake(scheduler, queue);
        }
        reschedule(scheduler, queue);
    }
}

/* Taking turns */

static double admission_share(const struct account *account)
{
    return account->weight > 0 ? account_share(account) : INFINITY;
}

/* Descends from `account` through the branches of lowest share that have a borrower waiting. */
static struct queue *fairest_borrower(const struct scheduler *scheduler, struct account *account)
{
    if (account->is_queue) {
        struct queue *queue = queue_of(account);
        return heap_contains(&scheduler->borrowers, &queue->turn) ? queue : NULL;
    }
    struct queue *best = NULL;
    double lowest = 0;
    struct account *child;
    SLIST_FOREACH (child, &account->children, sibling) {
        struct queue *queue = fairest_borrower(scheduler, child);
        if (!queue)
            continue;
        double share = admission_share(child);
        if (!best || share < lowest ||
            (share == lowest && heap_precedes(&queue->turn, &best->turn))) {
            best = queue;
            lowest = share;
        }
    }
    return best;
}

struct line *agenda_next(struct scheduler *scheduler, bool *may_borrow)
{
    if (scheduler->room_freed)
        wake_room_waiters(scheduler);
    fire_timers(scheduler);
    struct heap_item *turn = heap_first(&scheduler->turns);
    *may_borrow = !turn || scheduler->turns.count + scheduler->borrowers.count == 1;
    if (turn)
        return next_line(CONTAINER_OF(turn, struct queue, turn));
    turn = heap_first(&scheduler->borrowers);
    if (!turn)
        return NULL;
    struct queue *queue = CONTAINER_OF(turn, struct queue, turn);
    if (scheduler->fair_sharing)
        queue = fairest_borrower(scheduler, account_root(&queue->account));
    return next_line(queue);
}

void agenda_defer_borrower(struct scheduler *scheduler, struct line *line)
{
    heap_remove(&scheduler->turns, &line->listed_in->turn);
    heap_add(&scheduler->borrowers, &line->listed_in->turn);
}

static void settle_line(struct scheduler *scheduler, struct line *line, bool dormant, int64_t work)
{
    struct queue *queue = line->listed_in;
    enum line_stage stage = LINE_FAILED;
    if (!queue->rules.strict && !heap_contains(&queue->lines[LINE_NEW], &line->order)) {
        if (queue->patience > 0) {
            queue->patience--;
        } else {
            queue->sweep_budget -= work;
            stage = LINE_SWEPT;
        }
    }
    take_off(line);
    heap_add(&queue->lines[dormant ? LINE_DORMANT : stage], &line->order);
    reschedule(scheduler, queue);
}

void agenda_failed(struct scheduler *scheduler, struct line *line, bool lacked_room, int64_t work)
{
    struct queue *queue = line->listed_in;
    if (lacked_room && !queue->wants_room) {
        queue->wants_room = true;
        LIST_INSERT_HEAD(&scheduler->room_waiters, queue, room_link);
    }
    settle_line(scheduler, line, false, work);
}

void agenda_set_dormant(struct scheduler *scheduler, struct line *line, int64_t work)
{
    settle_line(scheduler, line, true, work);
}

int64_t agenda_wake_time(const struct scheduler *scheduler)
{
    if (scheduler->turns.count || scheduler->borrowers.count ||
        (scheduler->room_freed && !LIST_EMPTY(&scheduler->room_waiters)))
        return scheduler->now;
    const struct heap_item *timer = heap_first(&scheduler->timers);
    return timer ? timer->key : CLOCK_NEVER;
}

void agenda_forget_queue(struct scheduler *scheduler, struct queue *queue)
{
    heap_remove(&scheduler->turns, &queue->turn);
    heap_remove(&scheduler->borrowers, &queue->turn);
    heap_remove(&scheduler->timers, &queue->timer);
    if (queue->wants_room)
        LIST_REMOVE(queue, room_link);
    for (int stage = 0; stage < LINE_STAGES; stage++)
        heap_release(&queue->lines[stage]);
}
