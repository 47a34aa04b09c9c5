#include "manager/scheduler/explanation/explain_reservations.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "manager/scheduler/fit/planning.h"
#include "manager/scheduler/fit/reserved.h"

enum {
    RESERVATIONS_SHOWN = 3
};

typedef ARRAY(const struct reservation *) obstacle_list;

static struct clock_text format_date(const struct search *search, int64_t instant)
{
    return clock_format(instant + configuration_date_offset(search->grounds.configuration));
}

static bool has_nodes_in_reach(const struct search *search, const struct reservation *reservation)
{
    ARRAY_EACH (member, search->rules->set->members)
        if (search_obstacle(search, *member) >= OBSTACLE_OFFLINE &&
            node_set_has_any(reservation->nodes, *member))
            return true;
    return false;
}

static bool holds_cohort_quota(const struct search *search, const struct reservation *reservation)
{
    const struct queues *queues = configuration_queues(search->grounds.configuration);
    TREE_EACH_ITEM (name, tree_get(reservation->spec, "queues")) {
        const struct queue *queue = queues_find(queues, tree_as_string(name));
        if (queue &&
            account_root(queue_account(queue)) == account_root(queue_account(search->queue)))
            return reservation->quota.count > 0;
    }
    return false;
}

/* By start. */
static obstacle_list list_obstacles(struct search *search)
{
    obstacle_list obstacles = {0};
    reserved_allow_for_stops(search);
    ARRAY_EACH (each, search->clearance.in_the_way)
        if (has_nodes_in_reach(search, *each) || holds_cohort_quota(search, *each))
            ARRAY_ADD(obstacles, *each);
    reserved_follow_start(search, search->now);
    return obstacles;
}

static const struct reservation *first_on_plan(const struct plan *plan,
                                               const obstacle_list *obstacles)
{
    ARRAY_EACH (each, *obstacles)
        ARRAY_EACH (spot, plan->packing.spots)
            if (node_set_has((*each)->nodes, plan->cluster, spot->slot))
                return *each;
    return NULL;
}

/* The one that has what the job would take if there were none; NULL if it would wait even then. */
static const struct reservation *find_blocker(struct search *search, const obstacle_list *obstacles)
{
    const struct reservations *reservations = TAKE(search->grounds.reservations);
    clearance_release(&search->clearance);
    flavors_forget_suitabilities(search->flavors);
    bool would_start = plan_find(search, true);
    const struct reservation *blocker =
        would_start ? first_on_plan(&search->plan, obstacles) : NULL;
    ARRAY_EACH (each, *obstacles)
        if (would_start && !blocker && holds_cohort_quota(search, *each))
            blocker = *each;
    plan_release(&search->plan);
    search->grounds.reservations = reservations;
    reserved_follow_start(search, search->now);
    return blocker;
}

static bool leaves_quota(const struct search *search, const struct quota_charge *charge)
{
    const struct quota_figures *figures = quota_figures(charge->quota);
    const struct quota *whole = account_find_quota(account_root(queue_account(search->queue)),
                                                   figures->flavor, figures->resource);
    tally left = whole ? quota_potential(whole) : 0;
    ARRAY_EACH (each, search->clearance.in_the_way)
        ARRAY_EACH (kept, (*each)->quota)
            left -= quota_is_akin(kept->quota, charge->quota) ? kept->amount : 0;
    return charge->amount <= tally_max(left, figures->nominal);
}

/* Whether it could run beside the Reservations, once enough jobs have ended. */
static bool has_way_round(struct search *search)
{
    SCOPED(packing_release) struct packing packing = {0};
    search_list_targets(search);
    for (size_t i = 0; i < flavors_count_assignments(search->flavors); i++) {
        flavors_select(search->flavors, i, 0);
        bool has_quota = charge_list_is_possible(search->charges);
        ARRAY_EACH (charge, *search->charges)
            has_quota = has_quota && leaves_quota(search, charge);
        struct packing_request request = search_request(search, 0, ROOM_DRAINED);
        ARRAY_EACH (target, search->targets)
            if (has_quota &&
                packing_find(&packing, target->cluster, &request, search->grounds.work))
                return true;
    }
    return false;
}

static void describe_run(const struct search *search, const struct reservation *reservation,
                         struct buffer *text)
{
    struct run_time run_time = search->subject.run_time;
    if (search->now >= reservation->start)
        return;
    if (!reservation_meets(reservation, search->now, run_time))
        buffer_append_text(text, "; if it preempted, it could start too late to end by then");
    else if (run_time.basis >= RUN_DECLARED)
        buffer_format(text, "; it is expected to run for %s",
                      clock_format_duration(run_time.length).text);
    else
        buffer_format(
            text, "; it states no run time, and so is taken to run for %s",
            clock_format_duration((int64_t)tally_max(run_time.length, reservation->lead_time))
                .text);
}

static void describe(const struct search *search, const struct reservation *reservation,
                     json_t *details)
{
    SCOPED(buffer_release) struct buffer text = {0};
    size_t nodes = (size_t)tree_integer(reservation->status, 0, "nodeCount");
    bool closes = reservation_is_maintenance(reservation);
    buffer_format(&text, "Reservation %s %s %zu node%s%s for %s from %s until %s",
                  reservation->name, closes ? "closes" : "keeps", nodes, nodes == 1 ? "" : "s",
                  holds_cohort_quota(search, reservation) ? " and quota" : "",
                  closes ? "maintenance" : "other queues",
                  format_date(search, reservation->start).text,
                  format_date(search, reservation->end).text);
    describe_run(search, reservation, &text);
    json_array_append_new(details, tree_new_string(buffer_text(&text)));
}

char *explain_reservations(struct search *search, json_t *details)
{
    obstacle_list obstacles = list_obstacles(search);
    const struct reservation *blocker = obstacles.count ? find_blocker(search, &obstacles) : NULL;
    if (blocker)
        describe(search, blocker, details);
    for (size_t i = 0; i < obstacles.count && i < RESERVATIONS_SHOWN; i++)
        if (obstacles.items[i] != blocker)
            describe(search, obstacles.items[i], details);
    free((void *)obstacles.items);
    if (!blocker)
        return NULL;
    const struct claim *promise = search->subject.claim;
    int64_t promised_at = promise ? claim_terms(promise)->promised_at : CLOCK_NEVER;
    return promised_at != blocker->end && has_way_round(search)
               ? text_format(
                     "Reservation %s is in the way, so it waits for that or for other jobs to end",
                     blocker->name)
               : text_format("Reservation %s is in the way until %s", blocker->name,
                             format_date(search, blocker->end).text);
}
