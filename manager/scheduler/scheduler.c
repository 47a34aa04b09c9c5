/* The decision loop: take the next line from the agenda, search, and act on the outcome. */
#include <stdlib.h>

#include "manager/scheduler/agenda.h"
#include "manager/scheduler/claims.h"
#include "manager/scheduler/preemption.h"
#include "manager/scheduler/setbacks.h"

enum {
    DECISION_WORK = 300000, /* after this much, the rest waits for the next call */
    CLAIM_LIMIT = 256,      /* preemptors of one queue that may wait for victims at a time */
};

struct scheduler *scheduler_create(void)
{
    struct scheduler *scheduler = memory_allocate(sizeof(*scheduler));
    for (int kind = 0; kind < KIND_COUNT; kind++)
        scheduler->objects[kind] = map_create();
    scheduler->clusters = map_create();
    scheduler->queues = map_create();
    scheduler->local_queues = map_create();
    scheduler->shapes = map_create();
    scheduler->setbacks = map_create();
    scheduler->touched = json_array();
    scheduler->configuration_changed = true;
    TAILQ_INIT(&scheduler->evictions);
    return scheduler;
}

void scheduler_destroy(struct scheduler *scheduler)
{
    if (!scheduler)
        return;
    waiting_release(scheduler);
    attempts_release(scheduler);
    queues_release(scheduler);
    cluster_sets_release(scheduler);
    facts_release(scheduler);
    heap_release(&scheduler->turns);
    heap_release(&scheduler->borrowers);
    heap_release(&scheduler->timers);
    map_destroy(scheduler->setbacks, free);
    json_decref(scheduler->touched);
    free(scheduler);
}

/* One try of one line's first job. */
struct turn {
    struct search search;
    struct scheduler_job *job;
    int64_t work_before;
};

static int64_t work_done(const struct turn *turn)
{
    return turn->search.scheduler->work - turn->work_before;
}

static void keep_waiting(struct turn *turn)
{
    struct search *search = &turn->search;
    struct line *line = turn->job->line;
    search_restore(search);
    agenda_set_alarm(search->scheduler, search->queue, search->retry_at);
    agenda_failed(search->scheduler, line, search->lacked_room || line->claim, work_done(turn));
}

static void preempt(struct turn *turn)
{
    struct search *search = &turn->search;
    struct line *line = claims_make(search, turn->job);
    agenda_list(search->scheduler, line);
    ARRAY_EACH (victim, search->plan.victims) {
        line->setbacks.has_preempted = true;
        setbacks_note_victim(search->scheduler, *victim);
        attempts_evict(search->scheduler, *victim, search->job_id,
                       preemption_message(search, *victim));
    }
    keep_waiting(turn);
}

static void reserve_if_due(struct turn *turn)
{
    struct search *search = &turn->search;
    tally due = (tally)turn->job->since + search->queue->rules.reserve_after;
    if (due > search->now)
        search->retry_at = (int64_t)tally_min(search->retry_at, due);
    else if (claims_may_reserve(search) && search_find_eventually(search, ROOM_DRAINED))
        claims_make(search, turn->job);
}

/* A job that is backing off from a cluster keeps its place in the queue meanwhile. */
static bool could_ever_fit(struct turn *turn)
{
    struct search *search = &turn->search;
    struct line *line = turn->job->line;
    if (line->possible_in == search->scheduler->layout)
        return true;
    if (search_find_eventually(search, ROOM_EMPTY)) {
        line->possible_in = search->scheduler->layout;
        return true;
    }
    ARRAY_EACH (avoidance, line->avoidances)
        if (avoidance->until > search->now && avoidance->until < SCHEDULER_UNTIL_ASKED)
            return true;
    return false;
}

static void give_up_turn(struct turn *turn)
{
    if (!could_ever_fit(turn)) {
        agenda_set_dormant(turn->search.scheduler, turn->job->line, work_done(turn));
        return;
    }
    reserve_if_due(turn);
    keep_waiting(turn);
}

/* Gives the placement of the line's first job, or does whatever else is to be done for it. */
static json_t *take_turn(struct scheduler *scheduler, struct line *line, bool may_borrow)
{
    struct turn turn = {.job = line_first_job(line), .work_before = scheduler->work};
    struct search *search = &turn.search;
    json_t *placement = NULL;
    search_begin(search, scheduler, line, turn.job->order.key, scheduler->now);
    bool awaits_victims = line->claim && line->claim->preempting;
    if (!search_find(search, search->queue->claim_count < CLAIM_LIMIT)) {
        if (!line->claim) {
            give_up_turn(&turn);
        } else if (!claims_still_stands(search)) {
            search_restore(search);
            claims_drop(scheduler, line);
            agenda_list(scheduler, line);
        } else if (claims_redeem(search)) {
            placement = search_placement(search);
        } else {
            keep_waiting(&turn);
        }
    } else if (search->plan.borrows && !may_borrow && !awaits_victims) {
        agenda_defer_borrower(scheduler, line);
    } else if (search->plan.waits) {
        preempt(&turn);
    } else {
        placement = search_placement(search);
    }
    search_end(search);
    return placement;
}

static void place(struct scheduler *scheduler, struct scheduler_job *job, json_t *placement,
                  struct scheduler_decision *decision)
{
    struct placement placed = placement_decode(placement);
    json_decref(placement);
    *decision = (struct scheduler_decision){
        .type = SCHEDULER_PLACE,
        .job_id = job->order.key,
        .attempt = scheduler_attempt_add(scheduler, &placed, job->order.key, scheduler->now),
        .placement = placed};
    decision->attempt->setbacks = job->line->setbacks;
    scheduler_job_remove(scheduler, job);
}

bool scheduler_decide(struct scheduler *scheduler, int64_t now, struct scheduler_decision *decision)
{
    scheduler->now = now;
    scheduler->work = 0;
    facts_refresh(scheduler);
    if (scheduler->drain_due)
        attempts_drain(scheduler);
    while (!attempts_next_eviction(scheduler, decision)) {
        bool may_borrow;
        struct line *line =
            scheduler->work < DECISION_WORK ? agenda_next(scheduler, &may_borrow) : NULL;
        if (!line)
            return false;
        json_t *placement = take_turn(scheduler, line, may_borrow);
        if (placement) {
            place(scheduler, line_first_job(line), placement, decision);
            break;
        }
    }
    return true;
}

int64_t scheduler_wake_time(const struct scheduler *scheduler)
{
    if (scheduler->configuration_changed || scheduler->layout_changed || scheduler->drain_due ||
        !TAILQ_EMPTY(&scheduler->evictions))
        return scheduler->now;
    return agenda_wake_time(scheduler);
}
