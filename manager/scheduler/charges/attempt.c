/* What one attempt is charged, and which part of that is about to come free. */
#include "manager/scheduler/charges/attempt.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "manager/scheduler/support/stages.h"

/* Bookings that are ending */

struct ending_sum {
    struct capacity *cluster;
    charge_list charges;
    size_t count;
};

static void count_ending(struct admitted *admitted, const struct booking *booking, int sign)
{
    const char *name = capacity_name(booking->cluster);
    struct ending_sum *sum = map_get(admitted->ending, name);
    if (!sum) {
        sum = memory_allocate(sizeof(*sum));
        sum->cluster = booking->cluster;
        map_put(admitted->ending, name, sum);
    }
    ARRAY_EACH (charge, booking->charges)
        charge_list_add(&sum->charges, charge->quota, sign * charge->amount);
    sum->count += (size_t)sign;
    if (sum->count > 0)
        return;
    map_remove(admitted->ending, name);
    free(sum->charges.items);
    free(sum);
}

static size_t shift_ending(struct admitted *admitted, int sign)
{
    size_t count = 0;
    MAP_EACH (struct ending_sum, sum, admitted->ending) {
        if (!capacity_facts(sum->cluster)->online)
            continue;
        charge_list_use(&sum->charges, sign);
        capacity_swap_views(sum->cluster);
        count += sum->count;
        *admitted->work += VISIT_WORK + 5 * (int64_t)sum->charges.count;
    }
    return count;
}

size_t admitted_lift_ending(struct admitted *admitted)
{
    return shift_ending(admitted, -1);
}

void admitted_restore_ending(struct admitted *admitted)
{
    shift_ending(admitted, 1);
}

const booking_list *admitted_held_up(const struct admitted *admitted)
{
    return &admitted->held_up;
}

/* Quota */

static void charge_pods(const struct scheduler_attempt *attempt,
                        const struct pod_set_placement *set, int64_t pods, charge_list *charges)
{
    for (size_t i = 0; attempt->entry.queue && i < set->flavor_count; i++) {
        const char *resource = set->flavors[i].resource;
        tally each = text_equal(resource, "pods") ? 1 : requests_amount(&set->requests, resource);
        charge_list_add(
            charges,
            account_quota(queue_account(attempt->entry.queue), set->flavors[i].flavor, resource),
            each * pods);
    }
}

static void charge_peak(struct scheduler_attempt *attempt, const struct placement *placement,
                        struct stages stages)
{
    charge_list in_stage = {0};
    attempt->booking.charges.count = 0;
    while (stages.starts) {
        int32_t stage = stages_take_start(&stages);
        in_stage.count = 0;
        for (size_t i = 0; i < placement->pod_set_count; i++) {
            const struct pod_set_placement *set = &placement->pod_sets[i];
            if (stages_include(set->stages, stage))
                charge_pods(attempt, set, pod_set_placement_charged(set), &in_stage);
        }
        charge_list_raise(&attempt->booking.charges, &in_stage);
    }
    ARRAY_TRIM(attempt->booking.charges);
    free(in_stage.items);
}

static void count_in_local_queue(const struct scheduler_attempt *attempt, int sign)
{
    if (!attempt->entry.queue)
        return;
    ARRAY_EACH (charge, attempt->booking.charges)
        local_queue_charge(attempt->local, attempt->entry.queue, charge->quota,
                           sign * charge->amount);
}

/* Sizes */

void attempt_drop_sizing(struct scheduler_attempt *attempt)
{
    if (attempt->sizing)
        placement_release(&attempt->sizing->placement);
    free(TAKE(attempt->sizing));
}

void attempt_set_placement(struct scheduler_attempt *attempt, const struct placement *placement,
                           bool resizable)
{
    struct stages stages = STAGES_NONE;
    bool has_leavers = false;
    for (size_t i = 0; i < placement->pod_set_count; i++) {
        stages_add(&stages, placement->pod_sets[i].stages);
        has_leavers = has_leavers || placement->pod_sets[i].leaving > 0;
    }
    charge_peak(attempt, placement, stages);
    forecast_set_limits(attempt->forecast, placement);
    if (!(resizable || has_leavers) || stages_take_turns(stages) || !attempt->entry.queue) {
        attempt_drop_sizing(attempt);
        return;
    }
    struct placement copy = placement_copy(placement);
    if (attempt->sizing)
        placement_release(&attempt->sizing->placement);
    else
        attempt->sizing =
            memory_allocate(sizeof(struct sizing) + copy.pod_set_count * sizeof(struct set_sizing));
    attempt->sizing->placement = copy;
    attempt->sizing->leaving.cluster = attempt->sizing->held_up.cluster = attempt->booking.cluster;
    for (size_t i = 0; i < copy.pod_set_count; i++)
        if (attempt->sizing->sets[i].stuck > copy.pod_sets[i].leaving)
            attempt->sizing->sets[i].stuck = copy.pod_sets[i].leaving;
}

void attempt_set_stuck(struct scheduler_attempt *attempt, bool stuck)
{
    struct sizing *sizing = attempt->sizing;
    attempt->stuck = stuck;
    for (size_t i = 0; sizing && i < sizing->placement.pod_set_count; i++)
        sizing->sets[i].stuck = stuck ? sizing->placement.pod_sets[i].leaving : 0;
}

int64_t attempt_kept_pods(const struct scheduler_attempt *attempt, size_t pod_set)
{
    const struct pod_set_placement *set = &attempt->sizing->placement.pod_sets[pod_set];
    return set->count - set->released - attempt->sizing->sets[pod_set].pledged;
}

void attempt_add_pods(const struct scheduler_attempt *attempt, size_t pod_set, int64_t first,
                      int64_t count, struct booking *freed, struct booking *kept)
{
    if (count == 0)
        return;
    const struct pod_set_placement *set = &attempt->sizing->placement.pod_sets[pod_set];
    int64_t charged = forecast_count_keeping_quota(attempt->forecast, pod_set, first, count);
    if (charged < count)
        charge_pods(attempt, set, count - charged, &freed->charges);
    if (kept && charged > 0)
        charge_pods(attempt, set, charged, &kept->charges);
    forecast_hold_some(attempt->forecast, pod_set, first, count, attempt->booking.cluster,
                       &freed->holdings, kept ? &kept->holdings : NULL);
}

/* Booking */

static void move_into(struct booking *whole, const struct booking *part, int sign)
{
    ARRAY_EACH (charge, part->charges)
        charge_list_add(&whole->charges, charge->quota, sign * charge->amount);
    holdings_merge(&whole->holdings, whole->cluster, &part->holdings, sign);
}

/* For a part that is meant to come free. */
static void book_going(struct admitted *admitted, struct booking *going, bool is_held_up)
{
    going->ending = !is_held_up;
    booking_apply(going);
    if (going->ending)
        count_ending(admitted, going, 1);
    else
        ARRAY_ADD(admitted->held_up, going);
}

static void split_off(struct admitted *admitted, struct scheduler_attempt *attempt,
                      struct booking *part)
{
    if (part->charges.count + part->holdings.count == 0)
        return;
    move_into(&attempt->booking, part, -1);
    book_going(admitted, part, part == &attempt->sizing->held_up);
}

static void book_leavers(struct admitted *admitted, struct scheduler_attempt *attempt)
{
    struct sizing *sizing = attempt->sizing;
    for (size_t i = 0; i < sizing->placement.pod_set_count; i++) {
        const struct set_sizing *set = &sizing->sets[i];
        int64_t first = attempt_kept_pods(attempt, i);
        int64_t moving = set->pledged + sizing->placement.pod_sets[i].leaving - set->stuck;
        attempt_add_pods(attempt, i, first, moving, &sizing->leaving, &sizing->held_up);
        attempt_add_pods(attempt, i, first + moving, set->stuck, &sizing->held_up,
                         &sizing->held_up);
    }
    split_off(admitted, attempt, &sizing->leaving);
    split_off(admitted, attempt, &sizing->held_up);
}

void attempt_book(struct admitted *admitted, struct scheduler_attempt *attempt)
{
    count_in_local_queue(attempt, 1);
    if (attempt->entry.stopping)
        book_going(admitted, &attempt->booking, attempt->stuck);
    else if (attempt->sizing)
        book_leavers(admitted, attempt);
    booking_apply(&attempt->booking);
    if (!attempt->entry.stopping)
        holdings_expect_end(&attempt->booking.holdings, attempt->booking.cluster,
                            attempt->entry.expected_end);
    *admitted->work += VISIT_WORK + 10 * (int64_t)attempt->booking.holdings.count;
}

static void forget_going(struct admitted *admitted, struct booking *going)
{
    booking_lift(going);
    if (going->ending) {
        count_ending(admitted, going, -1);
        going->ending = false;
        return;
    }
    ARRAY_EACH (each, admitted->held_up)
        if (*each == going)
            *each = admitted->held_up.items[--admitted->held_up.count];
}

static void take_back(struct admitted *admitted, struct scheduler_attempt *attempt,
                      struct booking *part)
{
    if (!part->applied)
        return;
    forget_going(admitted, part);
    move_into(&attempt->booking, part, 1);
    booking_release(part);
}

void attempt_unbook(struct admitted *admitted, struct scheduler_attempt *attempt)
{
    booking_lift(&attempt->booking);
    if (attempt->entry.stopping)
        forget_going(admitted, &attempt->booking);
    if (attempt->sizing) {
        take_back(admitted, attempt, &attempt->sizing->leaving);
        take_back(admitted, attempt, &attempt->sizing->held_up);
    }
    count_in_local_queue(attempt, -1);
}
