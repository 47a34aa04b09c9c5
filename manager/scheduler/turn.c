#include "manager/scheduler/turn.h"

#include "manager/scheduler/fit/claiming.h"
#include "manager/scheduler/fit/placing.h"
#include "manager/scheduler/fit/planning.h"
#include "manager/scheduler/fit/preemption.h"
#include "manager/scheduler/fit/screening.h"
#include "manager/scheduler/fit/tightening.h"
#include "manager/scheduler/fit/yielding.h"
#include "manager/scheduler/promises.h"

enum {
    CLAIM_LIMIT = 256 /* preemptors of one queue that may wait for victims at a time */
};

struct turn {
    const struct turn_context *context;
    struct scheduler_job *job;
    struct search search;
    int64_t work_before;
    bool has_outbid; /* it takes what was held for a preemptor */
};

struct search_subject turn_subject(const struct scheduler_job *job, const struct shape *shape)
{
    const struct circumstances *own = lines_job_circumstances(job);
    struct run_estimate estimate = lines_job_estimate(job);
    return (struct search_subject){.shape = shape,
                                   .routing = route_routing(lines_job_route(job)),
                                   .job_id = lines_job_id(job),
                                   .precedence = lines_job_precedence(job),
                                   .preferences = &own->preferences,
                                   .setbacks = own->setbacks,
                                   .claim = own->claim,
                                   .run_time = estimate.judged,
                                   .stated_run_time = estimate.stated};
}

static int64_t work_done(const struct turn *turn)
{
    return *turn->search.grounds.work - turn->work_before;
}

/* Room bears on a claim, and on whether a promise can be found, even for a job that lacks quota. */
static void keep_waiting(const struct turn *turn)
{
    const struct search *search = &turn->search;
    const struct circumstances *own = lines_job_circumstances(turn->job);
    lines_fail(
        turn->context->lines, turn->job,
        &(struct failed_try){.lacked_room = search->lacked_room || own->claim || own->refusal,
                             .may_reclaim = search->may_reclaim,
                             .retry_at = search->retry_at,
                             .work = work_done(turn),
                             .window = search->window});
}

/* This may free claims that the search had lifted, so it puts them back first. */
static void drop_claim(struct turn *turn)
{
    search_restore_to(&turn->search, 0);
    lines_drop_claim(turn->context->lines, turn->job);
}

/* The claims that yielded to the job must be worked out again. */
static void notify_loser(void *context, struct claim *claim)
{
    struct turn *turn = context;
    turn->has_outbid |= claim_is_preempting(claim);
    lines_renew(claim_terms(claim)->owner);
}

static void preempt(struct turn *turn)
{
    struct search *search = &turn->search;
    struct setbacks setbacks = search->subject.setbacks;
    struct claim_draft draft = claiming_draft(search);
    yielding_find_losers(search, notify_loser, turn);
    search_restore_to(search, 0);
    lines_claim(turn->context->lines, turn->job, draft);
    ARRAY_EACH (victim, search->plan.victims) {
        const struct admitted_entry *entry = admitted_entry(*victim);
        /* Within one queue, priority and age already rule out a cycle. */
        bool set_back = account_parent(queue_account(entry->queue)) != NULL;
        setback_records_put(turn->context->setbacks, entry->job_id, entry->setbacks, set_back,
                            search->now);
        admitted_evict(search->grounds.admitted, *victim, search->subject.job_id,
                       preemption_message(search, *victim));
        setbacks.has_preempted = true;
    }
    struct pledges *pledges = claim_pledges(lines_job_circumstances(turn->job)->claim);
    ARRAY_EACH (cut, search->plan.cuts) {
        resizes_pledge(pledges, cut->attempt, cut->pods, search->subject.job_id,
                       preemption_cut_message(search, cut));
        setbacks.has_preempted |= !cut->only_grown;
    }
    lines_set_setbacks(turn->context->lines, turn->job, setbacks);
    keep_waiting(turn);
}

/* A job that is backing off from a cluster keeps its place in the queue meanwhile. */
static bool could_ever_fit(struct turn *turn)
{
    struct search *search = &turn->search;
    uint64_t *possible_in = lines_job_possible_in(turn->job);
    if (*possible_in != turn->context->layout && plan_could_ever_fit(search))
        *possible_in = turn->context->layout;
    return *possible_in == turn->context->layout ||
           preferences_next_end(search->subject.preferences, search->now) != CLOCK_NEVER;
}

static void give_up(struct turn *turn)
{
    if (could_ever_fit(turn)) {
        promises_review(turn->context, turn->job, &turn->search);
        keep_waiting(turn);
    } else {
        drop_claim(turn);
        lines_fail(turn->context->lines, turn->job,
                   &(struct failed_try){.dormant = true,
                                        .retry_at = preferences_next_node_end(
                                            turn->search.subject.preferences, turn->search.now),
                                        .work = work_done(turn)});
    }
}

/* For a preemptor that found no way to start. True if that is now its plan. */
static bool fall_back_on_claim(struct turn *turn)
{
    if (!claiming_still_stands(&turn->search)) {
        drop_claim(turn);
        lines_set_setbacks(turn->context->lines, turn->job,
                           setbacks_after_lapse(turn->search.subject.setbacks, turn->search.now));
        lines_renew(turn->job);
        return false;
    }
    if (claiming_redeem(&turn->search))
        return true;
    keep_waiting(turn);
    return false;
}

static bool can_start(struct turn *turn, bool may_borrow)
{
    struct search *search = &turn->search;
    const struct claim *claim = search->subject.claim;
    size_t preemptors = claims_count_preemptors(search->grounds.claims, search->queue);
    bool found = plan_find(search, preemptors < CLAIM_LIMIT);
    if ((found || claim_is_preempting(claim)) && agenda_give_owed_wakes(turn->context->agenda))
        return false;
    if (!found) {
        claims_note_failure(search->grounds.claims, search->grounds.work);
        if (claim_is_preempting(claim))
            return fall_back_on_claim(turn);
        give_up(turn);
    } else if (!may_borrow && !claim_is_preempting(claim) && plan_can_be_outbid(search)) {
        agenda_defer_borrower(
            route_agenda(lines_job_route(turn->job)),
            &(struct bid){search->charges, search->plan.height, search->plan.waits});
    } else if (search->plan.waits) {
        preempt(turn);
    } else {
        tightening_choose_nodes(search);
        return true;
    }
    return false;
}

static void screen_route(const struct turn_context *context, struct route *route)
{
    const char *resource = route_bulk_resource(route);
    struct screen screen;
    if (!resource || !agenda_is_deep(route_agenda(route)) ||
        !screening_measure(context->grounds, route_routing(route)->queue, resource, &screen))
        return;
    tally least = lane_least_bulk(route_lane(route));
    if (screen.quota < least || screen.room < least)
        agenda_fail_lane(route_agenda(route), route_lane(route), screen.quota >= least);
}

bool turn_take(const struct turn_context *context, struct scheduler_job *job, bool may_borrow,
               struct placement *placement)
{
    struct turn turn = {context, job, .work_before = *context->grounds->work};
    SCOPED(shape_release) struct shape shape = lines_job_shape(context->lines, job);
    struct search_subject subject = turn_subject(job, &shape);
    search_begin(&turn.search, context->grounds, &subject, context->now);
    bool starts = can_start(&turn, may_borrow);
    if (starts) {
        *placement = plan_placement(&turn.search);
        yielding_find_losers(&turn.search, notify_loser, &turn);
    }
    search_end(&turn.search);
    const struct claim *promise = claims_promise(context->grounds->claims, subject.routing->queue);
    if (starts && promise && claim_terms(promise)->headroom.count)
        lines_renew(claim_terms(promise)->owner);
    if (!starts)
        screen_route(context, lines_job_route(job));
    if (starts && turn.has_outbid) {
        subject.setbacks.has_preempted = true;
        lines_set_setbacks(context->lines, job, subject.setbacks);
    }
    return starts;
}
