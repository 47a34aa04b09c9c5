/* To find a time, attempts are lifted in the order of their ends until the job fits. */
#include "manager/scheduler/fit/promising.h"

#include <stdlib.h>

#include "manager/scheduler/fit/claiming.h"
#include "manager/scheduler/fit/reserved.h"
#include "manager/scheduler/fit/yielding.h"

enum {
    LIFT_LIMIT =
        30000, /* a job is given no time that is after the ends of more attempts than this */
    LIFT_WORK = 40,
    SPELL_LIMIT = 16, /* see find_first_opening() */
    GAP_LIMIT = 4,    /* see find_gap() */
    STRIDE = 4,       /* by which each step through the attempts is longer than the last */
};

/* The fleet as it is expected to be. */
struct future {
    struct search *search;
    attempt_list ends; /* the first `lifted` of them have ended */
    size_t lifted;
    struct scheduler_attempt *next; /* on the timeline, after those */
    size_t walked;                  /* how many are before that */
    booking_list started;           /* what the promises ahead of the job's await */
    int64_t gap_end; /* promises that are due no sooner are left out; or CLOCK_NEVER */
    size_t stopping;
    int64_t not_before;  /* the Reservations are applied for a start at this time */
    size_t first_choice; /* of flavors and cluster: those before it have failed at a later time */
};

static bool is_due_from(const struct claim *promise, int64_t time)
{
    return claim_terms(promise)->promised_at != CLOCK_NEVER &&
           claim_terms(promise)->deadline >= time;
}

/* Any other promise that is ahead is taken to keep all that it needs, whatever the time. */
static void start_others(struct future *future)
{
    struct search *search = future->search;
    for (struct claim *other = claims_first(search->grounds.claims, false); other;
         other = claim_next(other)) {
        if (other == search->subject.claim)
            continue;
        *search->grounds.work += 10 + 4 * (int64_t)claim_awaited(other)->holdings.count;
        if (is_due_from(other, future->gap_end) || yielding_is_by_right(search, other))
            continue;
        if (!claim_booking(other)->applied)
            ARRAY_ADD(future->started, claim_booking(other));
        ARRAY_ADD(future->started, claim_awaited(other));
    }
    ARRAY_EACH (booking, future->started)
        booking_apply(*booking);
}

static void future_begin(struct future *future, struct search *search, int64_t gap_end)
{
    *future = (struct future){search, .next = admitted_first_ending(search->grounds.admitted),
                              .gap_end = gap_end, .not_before = search->now};
    start_others(future);
    future->stopping = admitted_lift_ending(search->grounds.admitted);
}

static bool is_target(const struct search *search, const struct capacity *cluster)
{
    ARRAY_EACH (target, search->targets)
        if (target->cluster == cluster)
            return true;
    return false;
}

/* Nothing on a silent cluster can be seen to end. */
static bool bears_on(const struct search *search, struct scheduler_attempt *attempt)
{
    const struct capacity *cluster = admitted_booking(attempt)->cluster;
    return capacity_facts(cluster)->online &&
           (queue_shares_quota(search->queue, admitted_entry(attempt)->queue) ||
            is_target(search, cluster));
}

/* False if there are not so many. */
static bool list_ends(struct future *future, size_t count)
{
    for (; future->next && future->ends.count < count && future->walked++ < LIFT_LIMIT;
         future->next = admitted_next_ending(future->next)) {
        *future->search->grounds.work += 10;
        if (bears_on(future->search, future->next))
            ARRAY_ADD(future->ends, future->next);
    }
    return future->ends.count >= count;
}

static int64_t end_of(const struct future *future, size_t index)
{
    return admitted_entry(future->ends.items[index])->expected_end;
}

static void move_to(struct future *future, size_t count)
{
    struct search *search = future->search;
    while (future->lifted != count) {
        bool forward = future->lifted < count;
        const struct booking *booking =
            admitted_booking(future->ends.items[forward ? future->lifted++ : --future->lifted]);
        booking_use_now(booking, forward ? -1 : 1);
        *search->grounds.work += LIFT_WORK + 4 * (int64_t)booking->holdings.count;
    }
    search->starts_at =
        (int64_t)tally_max(future->not_before, count ? end_of(future, count - 1) : 0);
}

static void future_end(struct future *future)
{
    future->not_before = future->search->now;
    move_to(future, 0);
    admitted_restore_ending(future->search->grounds.admitted);
    ARRAY_EACH (booking, future->started)
        booking_lift(*booking);
    reserved_follow_start(future->search, future->not_before);
    free(future->started.items);
    free(future->ends.items);
}

/* Makes that the search's plan if so. */
static bool fits(struct future *future)
{
    struct search *search = future->search;
    struct plan *plan = &search->plan;
    size_t targets = search->targets.count;
    size_t choices = flavors_count_assignments(search->flavors) * targets;
    for (size_t choice = future->first_choice; choice < choices; choice++) {
        if (choice == future->first_choice || choice % targets == 0) {
            plan->assignment = choice / targets;
            flavors_select(search->flavors, plan->assignment, 0);
        }
        if (!charge_list_fits(search->charges))
            continue;
        struct packing_request request = search_request(search, 0, ROOM_NOW);
        plan->cluster = search->targets.items[choice % targets].cluster;
        if (packing_find(&plan->packing, plan->cluster, &request, search->grounds.work)) {
            plan_note_borrowing(plan, search->charges);
            future->first_choice = choice;
            return true;
        }
        search->lacked_room = true;
    }
    return false;
}

/* How many attempts will have ended by a time. No fewer than `count` will. */
static size_t count_ends_by(struct future *future, size_t count, int64_t time)
{
    while (list_ends(future, count + 1) && end_of(future, count) <= time)
        count++;
    return count;
}

static bool fits_after(struct future *future, size_t count)
{
    move_to(future, count);
    return fits(future);
}

/* Leaves the future at the first time at which the job fits. That is seldom far from the time that
 * it was last promised, so the search strides outwards from there. */
static bool find_first_fit(struct future *future)
{
    const struct claim *own = future->search->subject.claim;
    bool is_later = future->not_before > future->search->now;
    size_t too_few = is_later ? count_ends_by(future, 0, future->not_before) : 0;
    future->first_choice = 0;
    if ((future->stopping || future->started.count || is_later) && fits_after(future, too_few))
        return true;
    size_t guess = own && claim_terms(own)->promised_at != CLOCK_NEVER
                       ? count_ends_by(future, too_few, claim_terms(own)->promised_at)
                       : too_few;
    size_t enough = guess;
    for (size_t step = 1; enough == too_few || !fits_after(future, enough); step *= STRIDE) {
        too_few = enough;
        list_ends(future, too_few + step);
        enough = (size_t)tally_min(future->ends.count, too_few + step);
        if (enough == too_few)
            return false;
    }
    for (size_t step = enough == guess ? 1 : enough; enough - too_few > 1;
         step = (size_t)tally_min((tally)step * STRIDE, enough)) {
        size_t middle = enough - (size_t)tally_min(step, (enough - too_few) / 2);
        *(fits_after(future, middle) ? &enough : &too_few) = middle;
    }
    return fits_after(future, count_ends_by(future, enough, end_of(future, enough - 1)));
}

/* A later start may meet more Reservations, or fewer. So time is searched in spells, each with the
 * Reservations that a start at its beginning would meet. */
static bool find_first_opening(struct future *future)
{
    struct search *search = future->search;
    for (int spell = 0; spell < SPELL_LIMIT && future->not_before != CLOCK_NEVER; spell++) {
        reserved_follow_start(search, future->not_before);
        int64_t opening = reserved_next_opening(search);
        if (!find_first_fit(future) || search->starts_at >= opening)
            future->not_before = opening;
        else if (reserved_follow_start(search, search->starts_at))
            future->not_before = search->starts_at;
        else
            return true;
    }
    return false;
}

/* Whether all the attempts that it has to wait for gave their own times. */
static bool is_sure(const struct future *future, const struct booking *needs, bool lacks_quota)
{
    for (size_t i = 0; i < future->lifted; i++) {
        struct scheduler_attempt *attempt = future->ends.items[i];
        const struct booking *booking = admitted_booking(attempt);
        if (admitted_entry(attempt)->basis == RUN_LEARNED &&
            ((lacks_quota &&
              queue_shares_quota(future->search->queue, admitted_entry(attempt)->queue)) ||
             (booking->cluster == needs->cluster &&
              holdings_meet(&needs->holdings, &booking->holdings))))
            return false;
    }
    return true;
}

/* Nodes that are busy until then are better than those that others could use meanwhile. */
static void prefer_busy_nodes(struct future *future)
{
    struct search *search = future->search;
    struct plan *plan = &search->plan;
    slot_list freed = {0};
    for (size_t i = future->lifted; i-- > 0;) {
        const struct booking *booking = admitted_booking(future->ends.items[i]);
        ARRAY_EACH (holding, booking->holdings)
            if (booking->cluster == plan->cluster &&
                (freed.count == 0 || freed.items[freed.count - 1] != holding->slot))
                ARRAY_ADD(freed, holding->slot);
    }
    ARRAY_EACH (spot, plan->packing.spots)
        ARRAY_ADD(freed, spot->slot);
    SCOPED(packing_release) struct packing packing = {0};
    struct packing_request request = search_request(search, 0, ROOM_NOW);
    request.among = &freed;
    if (packing_find(&packing, plan->cluster, &request, search->grounds.work))
        packing_copy(&plan->packing, &packing);
    free(freed.items);
}

static void note_headroom(const struct search *search, struct claim_terms *terms)
{
    if (terms->height > 0 || !account_parent(queue_account(search->queue)))
        return;
    ARRAY_EACH (charge, *search->charges) {
        const struct quota_figures *figures = quota_figures(charge->quota);
        ARRAY_ADD(terms->headroom,
                  (struct quota_charge){charge->quota,
                                        figures->nominal - figures->usage - charge->amount});
    }
}

static bool draft_promise(struct search *search, bool lacks_quota, int64_t gap_end,
                          struct claim_draft *draft)
{
    struct future future;
    plan_release(&search->plan);
    future_begin(&future, search, gap_end);
    if (!find_first_opening(&future)) {
        future_end(&future);
        return false;
    }
    prefer_busy_nodes(&future);
    *draft = claiming_draft(search);
    draft->terms.promised_at = search->starts_at;
    note_headroom(search, &draft->terms);
    SCOPED_FREE tally *later = claiming_measure(&draft->booking);
    draft->terms.is_sure = is_sure(&future, &draft->booking, lacks_quota);
    future_end(&future);
    SCOPED_FREE tally *now = claiming_measure(&draft->booking);
    claiming_divide(draft, now, later);
    return true;
}

/* Lifts the promises ahead of the job's that are due at this time or later. Gives the first of
 * their deadlines, or CLOCK_NEVER if there are none. */
static int64_t lift_later_promises(struct search *search, int64_t time)
{
    int64_t first = CLOCK_NEVER;
    for (struct claim *other = claims_first(search->grounds.claims, false); other;
         other = claim_next(other)) {
        if (other == search->subject.claim || !is_due_from(other, time) ||
            yielding_is_by_right(search, other))
            continue;
        first = (int64_t)tally_min(first, claim_terms(other)->deadline);
        search_lift(search, claim_booking(other));
    }
    return first;
}

static int64_t end_of_run(const struct search *search, int64_t start)
{
    return (int64_t)tally_min((tally)start + search->subject.run_time.length, CLOCK_NEVER);
}

/* For a job that has no place beside the promises ahead of it: a time from which it would have
 * ended before the later ones are due. Each round counts in those that the last would have met. */
static bool find_gap(struct search *search, bool lacks_quota, struct claim_draft *draft)
{
    size_t mark = search->lifted.count;
    int64_t end = end_of_run(search, search->now);
    for (int round = 0; round < GAP_LIMIT; round++) {
        int64_t gap_end = lift_later_promises(search, end);
        bool found = gap_end != CLOCK_NEVER && draft_promise(search, lacks_quota, gap_end, draft);
        search_restore_to(search, mark);
        if (!found)
            return false;
        end = end_of_run(search, draft->terms.promised_at);
        draft->terms.is_in_gap = true;
        if (end <= gap_end)
            return true;
        claiming_release(draft);
    }
    return false;
}

bool promising_find_time(struct search *search, struct claim_draft *draft)
{
    search_list_targets(search);
    bool lacks_quota = !search->lacked_room;
    return draft_promise(search, lacks_quota, CLOCK_NEVER, draft) ||
           (search->subject.run_time.basis != RUN_UNKNOWN && find_gap(search, lacks_quota, draft));
}
