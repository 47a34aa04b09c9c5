/* The first job of each line is in one of five stages:
 *
 *   NEW       not tried since it became the first, or since the configuration changed
 *   FAILED    tried since the queue was last woken
 *   UNSWEPT   failed before that, so it may fit now
 *   SWEPT     the same, but the present sweep has been past it
 *   DORMANT   cannot fit until nodes, configuration or what it avoids change, and blocks nothing
 *
 * Lines are tried in order, but retrying every one each time a job ends would be quadratic in the
 * number of shapes. So a wake retries PATIENCE of them, and then as many as an allowance of work
 * pays for, which is thousands. A lane whose smallest job could not fit counts as one. Any beyond
 * those are reached by a sweep that runs in slices, paced by the clock, and that wakes do not
 * restart. A job may then overtake an older one, but is never tried while one of higher priority
 * has yet to be. */
#include "manager/scheduler/order/agenda.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "common/base/clock.h"
#include "manager/scheduler/support/allowance.h"

enum {
    PATIENCE = 32,
    RETRY_SAVINGS = 8000000,
    RETRY_INCOME = 10000,
    SWEEP_WORK = 200000,
    SWEEP_PAUSE = 5, /* milliseconds */
    WAKE_WORK = 20,
};

struct agenda_tier {
    struct agenda_queue *part;
    const struct local_queue *local; /* NULL if it is for all of them */
    double past_use;                 /* as of the last change in its queue */
    size_t lanes;
    struct ranking entries;
    LIST_ENTRY(agenda_tier) link;
};

/* One ClusterQueue's part of the agenda. */
struct agenda_queue {
    struct agenda *agenda;
    struct queue *queue;
    LIST_HEAD(, agenda_tier) tiers;
    struct queue_turn *turn;
    struct ranking_item timer;
    int64_t alarm;
    int64_t dormant_alarm;
    int64_t sweep_at;
    int64_t sweep_budget;
    int64_t weighed_at; /* when its tiers' past use was read */
    int patience;       /* 0 while it is left to the sweep */
    bool sweep_again;
    bool wants_room;
    bool has_reclaimer; /* among those that have failed since it was woken */
    bool owes_wake;
    LIST_ENTRY(agenda_queue) room_link;
    LIST_ENTRY(agenda_queue) debt_link;
};

struct agenda {
    const struct configuration *configuration;
    int64_t *work;
    int64_t now;
    struct map *queues;
    struct turns *turns;
    struct ranking timers;
    LIST_HEAD(, agenda_queue) room_waiters;
    LIST_HEAD(, agenda_queue) debtors; /* see agenda_owe_wake() */
    struct allowance retries;
    bool room_freed;
    uint64_t changes;
};

struct agenda *agenda_create(const struct configuration *configuration, int64_t *work)
{
    struct agenda *agenda = memory_allocate(sizeof(*agenda));
    agenda->configuration = configuration;
    agenda->work = work;
    agenda->retries = allowance_create(RETRY_SAVINGS, RETRY_INCOME);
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

static void reschedule(struct agenda_queue *part);

static struct agenda_queue *use_part(struct agenda *agenda, struct queue *queue)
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
    return part;
}

struct agenda_tier *agenda_join(struct agenda *agenda, struct queue *queue,
                                const struct local_queue *local)
{
    struct agenda_queue *part = use_part(agenda, queue);
    const struct local_queue *wanted = queue_rules(queue)->by_past_use ? local : NULL;
    struct agenda_tier *tier = LIST_FIRST(&part->tiers);
    while (tier && tier->local != wanted)
        tier = LIST_NEXT(tier, link);
    if (!tier) {
        tier = memory_allocate(sizeof(*tier));
        *tier = (struct agenda_tier){part, .local = wanted};
        LIST_INSERT_HEAD(&part->tiers, tier, link);
    }
    tier->lanes++;
    return tier;
}

bool agenda_tier_serves(const struct agenda_tier *tier, const struct queue *queue)
{
    return tier->part->queue == queue && queue_rules(queue)->by_past_use == (tier->local != NULL);
}

void agenda_leave(struct agenda_tier *tier)
{
    struct agenda_queue *part = tier->part;
    if (--tier->lanes == 0) {
        LIST_REMOVE(tier, link);
        free(tier);
    }
    if (!LIST_EMPTY(&part->tiers)) {
        reschedule(part);
        return;
    }
    if (part->owes_wake)
        agenda_give_owed_wakes(part->agenda);
    part->agenda->changes++;
    turns_leave(part->turn);
    ranking_remove(&part->agenda->timers, &part->timer);
    if (part->wants_room)
        LIST_REMOVE(part, room_link);
    map_remove(part->agenda->queues, queue_name(part->queue));
    queue_let_go(part->queue);
    free(part);
}

struct ranking *agenda_entries(struct agenda_tier *tier)
{
    return &tier->entries;
}

static bool is_strict(const struct agenda_queue *part)
{
    return queue_rules(part->queue)->strict;
}

/* A lane's entry, with what it takes to compare it with those of other tiers. */
struct contender {
    const struct ranking_item *entry; /* NULL for none */
    double past_use;
};

/* Whether `left` comes first by more than age. */
static bool is_above(struct contender left, struct contender right)
{
    return left.past_use != right.past_use ? left.past_use < right.past_use
                                           : left.entry->rank > right.entry->rank;
}

static bool precedes(struct contender left, struct contender right)
{
    return left.past_use != right.past_use ? left.past_use < right.past_use
                                           : ranking_precedes(left.entry, right.entry);
}

static struct contender first_in(const struct agenda_queue *part, unsigned stages)
{
    struct contender first = {0};
    struct agenda_tier *tier;
    LIST_FOREACH (tier, &part->tiers, link) {
        struct contender next = {ranking_first(&tier->entries, stages, NULL), tier->past_use};
        if (next.entry && next.entry->rank == LANE_TOP_RANK && is_strict(part))
            next.past_use = -1;
        if (next.entry && (!first.entry || precedes(next, first)))
            first = next;
    }
    return first;
}

static bool has_stage(const struct agenda_queue *part, enum stage stage)
{
    struct agenda_tier *tier;
    LIST_FOREACH (tier, &part->tiers, link)
        if (ranking_has(&tier->entries, RANKING_STAGE(stage)))
            return true;
    return false;
}

static void move_stage(struct agenda_queue *part, enum stage from, enum stage to)
{
    struct agenda_tier *tier;
    LIST_FOREACH (tier, &part->tiers, link)
        if (ranking_has(&tier->entries, RANKING_STAGE(from)))
            ranking_move(&tier->entries, ranking_with_move(0, from, to));
}

static const struct ranking_item *next_entry(const struct agenda_queue *part)
{
    const unsigned stale =
        RANKING_STAGE(STAGE_UNSWEPT) | (part->sweep_again ? RANKING_STAGE(STAGE_SWEPT) : 0);
    if (is_strict(part)) {
        struct contender next = first_in(part, RANKING_STAGE(STAGE_NEW) | stale);
        struct contender failed = first_in(part, RANKING_STAGE(STAGE_FAILED));
        return next.entry && failed.entry && precedes(failed, next) ? NULL : next.entry;
    }
    if (part->patience > 0)
        return first_in(part, RANKING_STAGE(STAGE_NEW) | stale).entry;
    struct contender next =
        first_in(part, RANKING_STAGE(STAGE_NEW) |
                           (part->sweep_budget > 0 ? RANKING_STAGE(STAGE_UNSWEPT) : 0));
    struct contender passed = first_in(part, stale);
    return next.entry && passed.entry && is_above(passed, next) ? NULL : next.entry;
}

/* It goes no lower while there is something to try again further up. */
static bool sweep_is_over(const struct agenda_queue *part)
{
    struct contender next = first_in(part, RANKING_STAGE(STAGE_UNSWEPT));
    struct contender swept = first_in(part, RANKING_STAGE(STAGE_SWEPT));
    return !next.entry || (part->sweep_again && swept.entry && is_above(swept, next));
}

static void plan_sweep(struct agenda_queue *part)
{
    if (is_strict(part) || part->patience > 0)
        return;
    if (sweep_is_over(part)) {
        part->sweep_budget = 0;
        if (part->sweep_again)
            move_stage(part, STAGE_SWEPT, STAGE_UNSWEPT);
        part->sweep_again = false;
    }
    if (has_stage(part, STAGE_UNSWEPT) && part->sweep_budget <= 0 && part->sweep_at == CLOCK_NEVER)
        part->sweep_at = part->agenda->now + SWEEP_PAUSE;
}

static void weigh_tiers(struct agenda_queue *part)
{
    struct agenda_tier *tier;
    part->weighed_at = part->agenda->now;
    LIST_FOREACH (tier, &part->tiers, link) {
        if (!tier->local)
            continue;
        tier->past_use = local_queue_past_use(tier->local, part->agenda->now);
        *part->agenda->work += WAKE_WORK;
    }
}

static void set_timer(struct agenda_queue *part)
{
    int64_t due = (int64_t)tally_min(tally_min(part->alarm, part->dormant_alarm), part->sweep_at);
    if (ranking_is_listed(&part->timer) && part->timer.key == due)
        return;
    ranking_remove(&part->agenda->timers, &part->timer);
    part->timer.key = due;
    if (due != CLOCK_NEVER)
        ranking_add(&part->agenda->timers, &part->timer, 0);
}

static void reschedule(struct agenda_queue *part)
{
    struct agenda *agenda = part->agenda;
    agenda->changes++;
    weigh_tiers(part);
    plan_sweep(part);
    const struct ranking_item *next = next_entry(part);
    struct ranking_item standing = next ? lane_entry_by_age(next) : (struct ranking_item){0};
    turns_offer(part->turn, next ? &standing : NULL);
    set_timer(part);
}

void agenda_reschedule(struct agenda_tier *tier)
{
    reschedule(tier->part);
}

/* Waking */

static void wake(struct agenda_queue *part)
{
    move_stage(part, STAGE_FAILED, STAGE_UNSWEPT);
    part->has_reclaimer = false;
    part->patience = PATIENCE;
    part->sweep_again = has_stage(part, STAGE_SWEPT);
    if (has_stage(part, STAGE_UNSWEPT) || part->sweep_again)
        reschedule(part);
    *part->agenda->work += WAKE_WORK;
}

/* NULL for a cohort, and for a queue in which no job may be tried. */
static struct agenda_queue *part_of(const struct agenda *agenda, const struct account *account)
{
    return account_owner(account) ? map_get(agenda->queues, account_name(account)) : NULL;
}

static void wake_below(struct agenda *agenda, const struct account *account, bool only_reclaimers)
{
    struct agenda_queue *part = part_of(agenda, account);
    if (part && (!only_reclaimers || part->has_reclaimer))
        wake(part);
    ACCOUNT_EACH_CHILD (child, account)
        wake_below(agenda, child, only_reclaimers);
}

void agenda_wake_tree(struct agenda *agenda, const struct queue *queue)
{
    agenda->changes++;
    wake_below(agenda, account_root(queue_account(queue)), false);
}

void agenda_wake_reclaimers(struct agenda *agenda, const struct queue *queue)
{
    agenda->changes++;
    wake_below(agenda, account_root(queue_account(queue)), true);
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

void agenda_owe_wake(struct agenda_tier *tier)
{
    struct agenda_queue *part = tier->part;
    part->agenda->changes++;
    if (!part->owes_wake)
        LIST_INSERT_HEAD(&part->agenda->debtors, part, debt_link);
    part->owes_wake = true;
}

bool agenda_give_owed_wakes(struct agenda *agenda)
{
    if (LIST_EMPTY(&agenda->debtors))
        return false;
    const struct account *woken = NULL;
    struct agenda_queue *part;
    LIST_FOREACH (part, &agenda->debtors, debt_link) {
        const struct account *root = account_root(queue_account(part->queue));
        part->owes_wake = false;
        if (root != woken)
            wake_below(agenda, root, false);
        woken = root;
    }
    LIST_INIT(&agenda->debtors);
    agenda_note_freed_room(agenda);
    return true;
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
        reschedule(part);
    }
}

/* Taking turns */

struct lane_job *agenda_next(struct agenda *agenda, bool *may_borrow)
{
    if (!turns_any_offered(agenda->turns))
        agenda_give_owed_wakes(agenda);
    if (agenda->room_freed)
        wake_room_waiters(agenda);
    fire_timers(agenda);
    struct agenda_queue *part;
    /* Jobs come and end between decisions, when the time is not known. */
    while ((part = turns_next(agenda->turns, may_borrow)) && part->weighed_at != agenda->now &&
           queue_rules(part->queue)->by_past_use)
        reschedule(part);
    return part ? lane_entry_job(next_entry(part)) : NULL;
}

void agenda_defer_borrower(struct agenda_tier *tier, const struct bid *bid)
{
    turns_defer(tier->part->turn, bid);
}

static void await_room(struct agenda_queue *part)
{
    if (!part->wants_room)
        LIST_INSERT_HEAD(&part->agenda->room_waiters, part, room_link);
    part->wants_room = true;
}

void agenda_fail(struct agenda_tier *tier, struct lane *lane, struct lane_job *job,
                 const struct failed_try *failure)
{
    struct agenda_queue *part = tier->part;
    struct agenda *agenda = part->agenda;
    enum stage stage = STAGE_FAILED;
    int64_t *alarm = failure->dormant ? &part->dormant_alarm : &part->alarm;
    if (failure->retry_at < *alarm)
        *alarm = failure->retry_at;
    part->has_reclaimer |= failure->may_reclaim;
    if (failure->lacked_room)
        await_room(part);
    if (!is_strict(part) && lane_stage(lane, job) != STAGE_NEW) {
        if (part->patience == 1 && allowance_is_left(&agenda->retries, agenda->now)) {
            allowance_spend(&agenda->retries, failure->work);
        } else if (part->patience > 0) {
            part->patience--;
        } else {
            part->sweep_budget -= failure->work;
            stage = STAGE_SWEPT;
        }
    }
    lane_set_stage(lane, job, failure->dormant ? STAGE_DORMANT : stage);
    reschedule(part);
}

bool agenda_is_deep(const struct agenda_tier *tier)
{
    return tier->part->patience <= 1 && !is_strict(tier->part);
}

void agenda_fail_lane(struct agenda_tier *tier, struct lane *lane, bool lacks_room)
{
    if (lacks_room)
        await_room(tier->part);
    lane_fail_all(lane);
    reschedule(tier->part);
}

int64_t agenda_wake_time(const struct agenda *agenda)
{
    if (turns_any_offered(agenda->turns) || !LIST_EMPTY(&agenda->debtors) ||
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

/* False if there are more than `limit`. */
static bool list_awake(const struct agenda_tier *tier, struct lane_job **jobs, size_t *count,
                       size_t limit)
{
    const unsigned awake = RANKING_ANY & ~RANKING_STAGE(STAGE_DORMANT);
    for (const struct ranking_item *entry = NULL;
         (entry = ranking_first(&tier->entries, awake, entry));) {
        for (struct lane_job *job = lane_entry_job(entry); job;
             job = lane_entry_next_job(entry, job)) {
            if (*count == limit)
                return false;
            jobs[(*count)++] = job;
        }
    }
    return true;
}

size_t agenda_list_rivals(const struct agenda *agenda, const struct queue *queue,
                          const struct capacity *cluster, struct lane_job **jobs, size_t limit)
{
    const struct account *root = account_root(queue_account(queue));
    size_t count = 0;
    MAP_EACH (struct agenda_queue, part, agenda->queues) {
        *agenda->work += WAKE_WORK;
        if (!account_contains(root, queue_account(part->queue)) && !may_want_room(part, cluster))
            continue;
        struct agenda_tier *tier;
        LIST_FOREACH (tier, &part->tiers, link)
            if (!list_awake(tier, jobs, &count, limit))
                return limit + 1;
    }
    return count;
}
