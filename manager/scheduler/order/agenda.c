/* The first job of each line is in one of five stages:
 *
 *   NEW       not tried since it became the first, or since the configuration changed
 *   FAILED    tried since the queue was last woken
 *   UNSWEPT   failed before that, so it may fit now
 *   SWEPT     the same, but the present sweep has been past it
 *   DORMANT   cannot fit until nodes, configuration or what it avoids change, and blocks nothing
 *
 * Retrying every line each time a job ends would be quadratic in the number of shapes. So a wake
 * retries lines in order only until PATIENCE of them have failed. Any beyond those are reached by a
 * sweep that runs in slices, paced by the clock, and that wakes do not restart. */
#include "manager/scheduler/order/agenda.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "common/base/clock.h"

enum {
    PATIENCE = 32,
    SWEEP_WORK = 200000,
    SWEEP_PAUSE = 5, /* milliseconds */
    WAKE_WORK = 20,
};

struct agenda_queue {
    struct agenda *agenda;
    struct queue *queue;
    size_t lanes;
    struct ranking entries;
    struct queue_turn *turn;
    struct ranking_item timer;
    int64_t alarm;
    int64_t dormant_alarm;
    int64_t sweep_at;
    int64_t sweep_budget;
    int patience;
    bool sweep_again;
    bool wants_room;
    LIST_ENTRY(agenda_queue) room_link;
};

struct agenda {
    const struct configuration *configuration;
    int64_t *work;
    int64_t now;
    struct map *queues;
    struct turns *turns;
    struct ranking timers;
    LIST_HEAD(, agenda_queue) room_waiters;
    bool room_freed;
    uint64_t changes;
};

struct agenda *agenda_create(const struct configuration *configuration, int64_t *work)
{
    struct agenda *agenda = memory_allocate(sizeof(*agenda));
    agenda->configuration = configuration;
    agenda->work = work;
    agenda->queues = map_create();
    agenda->turns = turns_create(configuration, work);
    return agenda;
}

void agenda_destroy(struct agenda *agenda)
{
    map_destroy(agenda->queues, NULL);
    turns_destroy(agenda->turns);
    free(agenda);
}

void agenda_set_time(struct agenda *agenda, int64_t now)
{
    agenda->now = now;
}

struct agenda_queue *agenda_join(struct agenda *agenda, struct queue *queue)
{
    struct agenda_queue *part = map_get(agenda->queues, queue_name(queue));
    if (!part) {
        part = memory_allocate(sizeof(*part));
        *part = (struct agenda_queue){agenda,
                                      queue,
                                      .alarm = CLOCK_NEVER,
                                      .dormant_alarm = CLOCK_NEVER,
                                      .sweep_at = CLOCK_NEVER,
                                      .patience = PATIENCE};
        map_put(agenda->queues, queue_name(queue), part);
        part->turn = turns_join(agenda->turns, queue, part);
        queue_hold(queue);
    }
    part->lanes++;
    return part;
}

void agenda_leave(struct agenda_queue *part)
{
    if (--part->lanes > 0) {
        agenda_reschedule(part);
        return;
    }
    part->agenda->changes++;
    turns_leave(part->turn);
    ranking_remove(&part->agenda->timers, &part->timer);
    if (part->wants_room)
        LIST_REMOVE(part, room_link);
    map_remove(part->agenda->queues, queue_name(part->queue));
    queue_let_go(part->queue);
    free(part);
}

struct ranking *agenda_entries(struct agenda_queue *part)
{
    return &part->entries;
}

static bool is_strict(const struct agenda_queue *part)
{
    return queue_rules(part->queue)->strict;
}

static bool has_stage(const struct agenda_queue *part, enum stage stage)
{
    return ranking_has(&part->entries, RANKING_STAGE(stage));
}

static void move_stage(struct agenda_queue *part, enum stage from, enum stage to)
{
    if (has_stage(part, from))
        ranking_move(&part->entries, ranking_with_move(0, from, to));
}

static const struct ranking_item *next_entry(const struct agenda_queue *part)
{
    unsigned stages = RANKING_STAGE(STAGE_NEW);
    if (part->patience > 0 || is_strict(part))
        stages |= RANKING_STAGE(STAGE_UNSWEPT) | RANKING_STAGE(STAGE_SWEPT);
    if (part->sweep_budget > 0)
        stages |= RANKING_STAGE(STAGE_UNSWEPT);
    const struct ranking_item *next = ranking_first(&part->entries, stages, NULL);
    if (!next || !is_strict(part))
        return next;
    const struct ranking_item *failed =
        ranking_first(&part->entries, RANKING_STAGE(STAGE_FAILED), NULL);
    return failed && ranking_precedes(failed, next) ? NULL : next;
}

static void plan_sweep(struct agenda_queue *part)
{
    if (is_strict(part) || part->patience > 0)
        return;
    if (!has_stage(part, STAGE_UNSWEPT)) {
        part->sweep_budget = 0;
        if (part->sweep_again)
            move_stage(part, STAGE_SWEPT, STAGE_UNSWEPT);
        part->sweep_again = false;
    }
    if (has_stage(part, STAGE_UNSWEPT) && part->sweep_budget <= 0 && part->sweep_at == CLOCK_NEVER)
        part->sweep_at = part->agenda->now + SWEEP_PAUSE;
}

void agenda_reschedule(struct agenda_queue *part)
{
    struct agenda *agenda = part->agenda;
    agenda->changes++;
    plan_sweep(part);
    turns_offer(part->turn, next_entry(part));
    ranking_remove(&agenda->timers, &part->timer);
    part->timer.key =
        (int64_t)tally_min(tally_min(part->alarm, part->dormant_alarm), part->sweep_at);
    if (part->timer.key != CLOCK_NEVER)
        ranking_add(&agenda->timers, &part->timer, 0);
}

/* Waking */

static void wake(struct agenda_queue *part)
{
    move_stage(part, STAGE_FAILED, STAGE_UNSWEPT);
    part->patience = PATIENCE;
    part->sweep_again = has_stage(part, STAGE_SWEPT);
    if (has_stage(part, STAGE_UNSWEPT) || part->sweep_again)
        agenda_reschedule(part);
    *part->agenda->work += WAKE_WORK;
}

/* NULL for a cohort, and for a queue in which no job may be tried. */
static struct agenda_queue *part_of(const struct agenda *agenda, const struct account *account)
{
    return account_owner(account) ? map_get(agenda->queues, account_name(account)) : NULL;
}

static void wake_below(struct agenda *agenda, const struct account *account)
{
    struct agenda_queue *part = part_of(agenda, account);
    if (part)
        wake(part);
    ACCOUNT_EACH_CHILD (child, account)
        wake_below(agenda, child);
}

void agenda_wake_tree(struct agenda *agenda, const struct queue *queue)
{
    agenda->changes++;
    wake_below(agenda, account_root(queue_account(queue)));
}

void agenda_wake_all(struct agenda *agenda)
{
    agenda->changes++;
    MAP_EACH (struct agenda_queue, part, agenda->queues) {
        move_stage(part, STAGE_DORMANT, STAGE_UNSWEPT);
        wake(part);
    }
}

void agenda_note_freed_room(struct agenda *agenda)
{
    agenda->changes++;
    agenda->room_freed = true;
}

static void wake_room_waiters(struct agenda *agenda)
{
    struct agenda_queue *part;
    LIST_FOREACH (part, &agenda->room_waiters, room_link) {
        part->wants_room = false;
        wake(part);
    }
    LIST_INIT(&agenda->room_waiters);
    agenda->room_freed = false;
}

static void fire_timers(struct agenda *agenda)
{
    struct ranking_item *timer;
    while ((timer = ranking_first(&agenda->timers, RANKING_ANY, NULL)) &&
           timer->key <= agenda->now) {
        struct agenda_queue *part = CONTAINER_OF(timer, struct agenda_queue, timer);
        if (part->sweep_at <= agenda->now) {
            part->sweep_at = CLOCK_NEVER;
            part->sweep_budget = SWEEP_WORK;
        }
        if (part->dormant_alarm <= agenda->now) {
            part->dormant_alarm = CLOCK_NEVER;
            move_stage(part, STAGE_DORMANT, STAGE_UNSWEPT);
            wake(part);
        }
        if (part->alarm <= agenda->now) {
            part->alarm = CLOCK_NEVER;
            wake(part);
        }
        agenda_reschedule(part);
    }
}

/* Taking turns */

struct ranking_item *agenda_next(struct agenda *agenda, bool *may_borrow)
{
    if (agenda->room_freed)
        wake_room_waiters(agenda);
    fire_timers(agenda);
    const struct agenda_queue *part = turns_next(agenda->turns, may_borrow);
    return part ? lane_entry_job(next_entry(part)) : NULL;
}

void agenda_defer_borrower(struct agenda_queue *part, const struct bid *bid)
{
    turns_defer(part->turn, bid);
}

void agenda_fail(struct agenda_queue *part, struct lane *lane, struct ranking_item *job,
                 const struct failed_try *failure)
{
    enum stage stage = STAGE_FAILED;
    int64_t *alarm = failure->dormant ? &part->dormant_alarm : &part->alarm;
    if (failure->retry_at < *alarm)
        *alarm = failure->retry_at;
    if (failure->lacked_room && !part->wants_room) {
        part->wants_room = true;
        LIST_INSERT_HEAD(&part->agenda->room_waiters, part, room_link);
    }
    if (!is_strict(part) && lane_stage(lane, job) != STAGE_NEW) {
        if (part->patience > 0) {
            part->patience--;
        } else {
            part->sweep_budget -= failure->work;
            stage = STAGE_SWEPT;
        }
    }
    lane_set_stage(lane, job, failure->dormant ? STAGE_DORMANT : stage);
    agenda_reschedule(part);
}

int64_t agenda_wake_time(const struct agenda *agenda)
{
    if (turns_any_offered(agenda->turns) ||
        (agenda->room_freed && !LIST_EMPTY(&agenda->room_waiters)))
        return agenda->now;
    const struct ranking_item *timer = ranking_first(&agenda->timers, RANKING_ANY, NULL);
    return timer ? timer->key : CLOCK_NEVER;
}

/* Who waits */

uint64_t agenda_changes(const struct agenda *agenda)
{
    return agenda->changes;
}

/* The lines that a sweep has yet to reach have not said what they lack. */
static bool may_want_room(const struct agenda_queue *part, const struct capacity *cluster)
{
    if (!part->wants_room && (is_strict(part) || !has_stage(part, STAGE_UNSWEPT)))
        return false;
    *part->agenda->work += (int64_t)queue_rules(part->queue)->set->members.count;
    ARRAY_EACH (member, queue_rules(part->queue)->set->members)
        if (*member == cluster)
            return true;
    return false;
}

size_t agenda_list_rivals(const struct agenda *agenda, const struct queue *queue,
                          const struct capacity *cluster, struct ranking_item **jobs, size_t limit)
{
    const unsigned awake = RANKING_ANY & ~RANKING_STAGE(STAGE_DORMANT);
    const struct account *root = account_root(queue_account(queue));
    size_t count = 0;
    MAP_EACH (struct agenda_queue, part, agenda->queues) {
        *agenda->work += WAKE_WORK;
        if (!account_contains(root, queue_account(part->queue)) && !may_want_room(part, cluster))
            continue;
        for (const struct ranking_item *entry = NULL;
             (entry = ranking_first(&part->entries, awake, entry));) {
            for (struct ranking_item *job = lane_entry_job(entry); job;
                 job = lane_entry_next_job(entry, job)) {
                if (count == limit)
                    return limit + 1;
                jobs[count++] = job;
            }
        }
    }
    return count;
}
