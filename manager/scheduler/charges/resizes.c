#include "manager/scheduler/charges/resizes.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "manager/scheduler/charges/attempt.h"
#include "manager/scheduler/support/ranking.h"
#include "manager/scheduler/support/work.h"

enum {
    HEADROOM = 8 /* a small ceiling rises by this many pods, and a large one doubles */
};

/* The stages of a grower's turn. */
enum {
    TURN_DUE,
    TURN_TAKEN
};

struct pledge {
    LIST_ENTRY(pledge) claim_link;
    LIST_ENTRY(pledge) attempt_link;
    struct resizable *resizable;
    int64_t job_id;
    char *reason;
    int64_t pods[];
};

struct resizable {
    struct resizes *resizes;
    struct scheduler_attempt *attempt;
    struct resize_terms terms;
    LIST_HEAD(, pledge) pledges;

    RB_ENTRY(resizable) shrinkable_link;
    RB_ENTRY(resizable) grown_link;
    bool is_shrinkable;
    bool is_grown;
    struct ranking_item timer; /* its key is `not_before` */
    struct ranking_item turn;

    struct booking cut;
    int64_t cut_pods[];
};

struct resizes {
    struct admitted *admitted;
    RB_HEAD(shrinkable_tree, resizable) shrinkable;
    RB_HEAD(grown_tree, resizable) grown;
    struct ranking timers;
    struct ranking turns;
    bool another_round;
    int64_t now; /* when the timers were last looked at */
};

static struct resizable *resizable_of(const struct scheduler_attempt *attempt)
{
    return attempt->sizing ? attempt->sizing->resizable : NULL;
}

static size_t count_sets(const struct scheduler_attempt *attempt)
{
    return attempt->sizing->placement.pod_set_count;
}

/* Sizes */

const struct resize_terms *resizes_terms(const struct scheduler_attempt *attempt)
{
    return &attempt->sizing->resizable->terms;
}

const struct placement *resizes_placement(const struct scheduler_attempt *attempt)
{
    return &attempt->sizing->placement;
}

const struct pod_set_demand *resizes_demand(const struct scheduler_attempt *attempt, size_t pod_set)
{
    const struct pod_set_placement *placed = &attempt->sizing->placement.pod_sets[pod_set];
    const struct demand *demand = &resizes_terms(attempt)->shape.demand;
    for (size_t i = 0; placed->resizable && i < demand->pod_set_count; i++)
        if (demand->pod_sets[i].growth_limit > 0 &&
            text_equal(demand->pod_sets[i].name, placed->name))
            return &demand->pod_sets[i];
    return NULL;
}

int64_t resizes_spare_pods(const struct scheduler_attempt *attempt, size_t pod_set, bool only_grown)
{
    const struct pod_set_placement *placed = &attempt->sizing->placement.pod_sets[pod_set];
    const struct pod_set_demand *demand = resizes_demand(attempt, pod_set);
    if (!demand)
        return 0;
    tally least = tally_max(placed->minimum_count, demand->shrink_limit);
    if (only_grown)
        least = tally_max(least, placed->count - placed->grown);
    return (int64_t)tally_max(0, attempt_kept_pods(attempt, pod_set) - least);
}

int64_t resizes_next_ceiling(const struct pod_set_demand *set, int64_t ceiling)
{
    return (int64_t)tally_min(set->growth_limit, ceiling + tally_max(ceiling, HEADROOM));
}

int64_t resizes_wanted_pods(const struct scheduler_attempt *attempt, size_t pod_set)
{
    const struct pod_set_placement *placed = &attempt->sizing->placement.pod_sets[pod_set];
    const struct pod_set_demand *demand = resizes_demand(attempt, pod_set);
    if (!demand || placed->released || placed->leaving)
        return 0;
    int64_t most = demand->growth_limit;
    if (demand->scales_itself) {
        bool is_full = forecast_count_bound(attempt->forecast, pod_set) >= placed->count;
        most = is_full ? resizes_next_ceiling(demand, placed->count) : 0;
    }
    return (int64_t)tally_max(0, most - placed->count);
}

spot_list resizes_separated_spots(const struct scheduler_attempt *attempt)
{
    return forecast_separated_spots(attempt->forecast, attempt->booking.cluster);
}

/* Lists */

static int compare_places(const struct scheduler_attempt *left,
                          const struct scheduler_attempt *right)
{
    int order = ORDER((uintptr_t)left->booking.cluster, (uintptr_t)right->booking.cluster);
    if (order == 0)
        order = admitted_compare(&left->entry, &right->entry);
    return order ? order : ORDER((uintptr_t)left, (uintptr_t)right);
}

static int compare_grown(const struct resizable *left, const struct resizable *right)
{
    return compare_places(left->attempt, right->attempt);
}

static int compare_shrinkable(const struct resizable *left, const struct resizable *right)
{
    int order =
        ORDER((uintptr_t)left->attempt->entry.queue, (uintptr_t)right->attempt->entry.queue);
    return order ? order : compare_places(left->attempt, right->attempt);
}

SEARCH_TREE_FUNCTIONS(shrinkable_tree, resizable, shrinkable_link, compare_shrinkable)
SEARCH_TREE_FUNCTIONS(grown_tree, resizable, grown_link, compare_grown)

void resizes_unlist(struct scheduler_attempt *attempt)
{
    struct resizable *resizable = resizable_of(attempt);
    if (!resizable)
        return;
    struct resizes *resizes = resizable->resizes;
    if (resizable->is_shrinkable)
        RB_REMOVE(shrinkable_tree, &resizes->shrinkable, resizable);
    if (resizable->is_grown)
        RB_REMOVE(grown_tree, &resizes->grown, resizable);
    resizable->is_shrinkable = resizable->is_grown = false;
    ranking_remove(&resizes->timers, &resizable->timer);
    ranking_remove(&resizes->turns, &resizable->turn);
}

void resizes_list(struct scheduler_attempt *attempt)
{
    struct resizable *resizable = resizable_of(attempt);
    if (!resizable)
        return;
    struct resizes *resizes = resizable->resizes;
    bool wants_more = false;
    for (size_t i = 0; i < count_sets(attempt); i++) {
        resizable->is_shrinkable |= resizes_spare_pods(attempt, i, false) > 0;
        resizable->is_grown |= resizes_spare_pods(attempt, i, true) > 0;
        wants_more |=
            resizable->terms.may_grow && !attempt->stuck && resizes_wanted_pods(attempt, i) > 0;
    }
    if (resizable->is_shrinkable)
        RB_INSERT(shrinkable_tree, &resizes->shrinkable, resizable);
    if (resizable->is_grown)
        RB_INSERT(grown_tree, &resizes->grown, resizable);
    resizable->timer.key = resizable->terms.not_before;
    resizable->turn.rank = attempt->entry.priority;
    resizable->turn.key = attempt->entry.job_id;
    if (!LIST_EMPTY(&resizable->pledges) || (wants_more && resizable->timer.key > resizes->now))
        ranking_add(&resizes->timers, &resizable->timer, 0);
    else if (wants_more)
        ranking_add(&resizes->turns, &resizable->turn, TURN_DUE);
}

static struct scheduler_attempt *attempt_if_beside(const struct resizable *found,
                                                   const struct scheduler_attempt *like,
                                                   bool in_any_queue)
{
    return found && found->attempt->booking.cluster == like->booking.cluster &&
                   (in_any_queue || found->attempt->entry.queue == like->entry.queue)
               ? found->attempt
               : NULL;
}

struct scheduler_attempt *resizes_first_shrinkable(struct admitted *admitted, struct queue *queue,
                                                   struct capacity *cluster)
{
    struct scheduler_attempt first = {.entry = admitted_first_entry, .booking.cluster = cluster};
    struct resizable probe = {.attempt = &first};
    first.entry.queue = queue;
    return attempt_if_beside(RB_NFIND(shrinkable_tree, &admitted->resizes->shrinkable, &probe),
                             &first, false);
}

struct scheduler_attempt *resizes_next_shrinkable(struct scheduler_attempt *attempt)
{
    return attempt_if_beside(RB_NEXT(shrinkable_tree, NULL, attempt->sizing->resizable), attempt,
                             false);
}

bool resizes_any_shrinkable(const struct admitted *admitted)
{
    return !RB_EMPTY(&admitted->resizes->shrinkable);
}

bool resizes_any_grown(const struct admitted *admitted)
{
    return !RB_EMPTY(&admitted->resizes->grown);
}

struct scheduler_attempt *resizes_first_grown(struct admitted *admitted, struct capacity *cluster)
{
    struct scheduler_attempt first = {.entry = admitted_first_entry, .booking.cluster = cluster};
    struct resizable probe = {.attempt = &first};
    return attempt_if_beside(RB_NFIND(grown_tree, &admitted->resizes->grown, &probe), &first, true);
}

struct scheduler_attempt *resizes_next_grown(struct scheduler_attempt *attempt)
{
    return attempt_if_beside(RB_NEXT(grown_tree, NULL, attempt->sizing->resizable), attempt, true);
}

static void begin_change(const struct resizable *resizable)
{
    resizes_unlist(resizable->attempt);
    attempt_unbook(resizable->resizes->admitted, resizable->attempt);
}

static void end_change(const struct resizable *resizable)
{
    attempt_book(resizable->resizes->admitted, resizable->attempt);
    resizes_list(resizable->attempt);
}

/* Cuts and pledges */

int64_t *resizes_cut_pods(struct scheduler_attempt *attempt)
{
    return attempt->sizing->resizable->cut_pods;
}

struct booking *resizes_cut_booking(struct scheduler_attempt *attempt)
{
    struct resizable *resizable = resizable_of(attempt);
    return resizable && resizable->cut.cluster ? &resizable->cut : NULL;
}

void resizes_try_cut(struct scheduler_attempt *attempt)
{
    struct resizable *resizable = attempt->sizing->resizable;
    struct booking *cut = &resizable->cut;
    /* The attempt's own booking stands for the cut whenever that counts as applied. */
    booking_apply(cut);
    cut->applied = false;
    booking_release(cut);
    cut->cluster = NULL;
    for (size_t i = 0; i < count_sets(attempt); i++) {
        int64_t pods = resizable->cut_pods[i];
        if (pods > 0)
            cut->cluster = attempt->booking.cluster;
        attempt_add_pods(attempt, i, attempt_kept_pods(attempt, i) - pods, pods, cut, NULL);
    }
    cut->applied = true;
    booking_lift(cut);
    *resizable->resizes->admitted->work += VISIT_WORK + 20 * (int64_t)cut->holdings.count;
}

void resizes_pledge(struct pledges *pledges, struct scheduler_attempt *attempt, const int64_t *pods,
                    int64_t job_id, char *reason)
{
    struct resizable *resizable = attempt->sizing->resizable;
    struct pledge *pledge =
        memory_allocate(sizeof(*pledge) + count_sets(attempt) * sizeof(int64_t));
    pledge->resizable = resizable;
    pledge->job_id = job_id;
    pledge->reason = reason;
    begin_change(resizable);
    for (size_t i = 0; i < count_sets(attempt); i++) {
        pledge->pods[i] = pods[i];
        attempt->sizing->sets[i].pledged += pods[i];
    }
    LIST_INSERT_HEAD(pledges, pledge, claim_link);
    LIST_INSERT_HEAD(&resizable->pledges, pledge, attempt_link);
    end_change(resizable);
}

static void drop_pledge(struct pledge *pledge)
{
    const struct scheduler_attempt *attempt = pledge->resizable->attempt;
    for (size_t i = 0; i < count_sets(attempt); i++)
        attempt->sizing->sets[i].pledged -= pledge->pods[i];
    LIST_REMOVE(pledge, claim_link);
    LIST_REMOVE(pledge, attempt_link);
    free(pledge->reason);
    free(pledge);
}

void resizes_withdraw(struct pledges *pledges)
{
    for (struct pledge *pledge = LIST_FIRST(pledges), *next; pledge; pledge = next) {
        const struct resizable *resizable = pledge->resizable;
        next = LIST_NEXT(pledge, claim_link);
        begin_change(resizable);
        drop_pledge(pledge);
        end_change(resizable);
    }
}

void resizes_break_pledges(struct scheduler_attempt *attempt)
{
    struct resizable *resizable = resizable_of(attempt);
    struct pledge *pledge = resizable ? LIST_FIRST(&resizable->pledges) : NULL;
    for (struct pledge *next; pledge; pledge = next) {
        next = LIST_NEXT(pledge, attempt_link);
        drop_pledge(pledge);
    }
}

int64_t resizes_pledged_time(const struct pledges *pledges)
{
    int64_t latest = INT64_MIN;
    const struct pledge *pledge;
    LIST_FOREACH (pledge, pledges, claim_link)
        latest = (int64_t)tally_max(latest, pledge->resizable->terms.not_before);
    return latest;
}

/* Resizing */

/* Ends a change, and takes over `placement`. */
static struct resize finish_resize(struct resizable *resizable, struct placement placement)
{
    struct scheduler_attempt *attempt = resizable->attempt;
    struct admitted *admitted = resizable->resizes->admitted;
    forecast_describe(attempt->forecast, &placement);
    attempt_set_placement(attempt, &placement, true);
    resizable->terms.not_before = CLOCK_NEVER;
    end_change(resizable);
    admitted_touch(admitted, attempt);
    return (struct resize){attempt, attempt->owner, .placement = placement};
}

/* The pods that it had no more use for are the first to go from its count, and free nothing. */
static void shrink_pod_set(struct pod_set_placement *set, int64_t pods)
{
    int64_t fall = set->released + pods;
    set->count -= fall;
    set->grown = (int64_t)tally_max(0, set->grown - fall);
    set->released = 0;
    set->leaving += pods;
}

static struct resize shrink(struct resizable *resizable)
{
    const struct sizing *sizing = resizable->attempt->sizing;
    const struct pledge *pledge = LIST_FIRST(&resizable->pledges);
    int64_t job_id = pledge->job_id;
    struct placement placement = placement_copy(&sizing->placement);
    for (size_t i = 0; i < placement.pod_set_count; i++)
        if (sizing->sets[i].pledged > 0)
            shrink_pod_set(&placement.pod_sets[i], sizing->sets[i].pledged);
    char *message = text_format("shrunk from %" PRId64 " to %" PRId64 " pods: %s",
                                placement_count_pods(&sizing->placement),
                                placement_count_pods(&placement), pledge->reason);
    begin_change(resizable);
    resizes_break_pledges(resizable->attempt);
    struct resize resize = finish_resize(resizable, placement);
    resize.job_id = job_id;
    resize.message = message;
    return resize;
}

struct resize resizes_grow(struct scheduler_attempt *attempt, const spot_list *spots)
{
    struct resizable *resizable = attempt->sizing->resizable;
    struct placement placement = placement_copy(&attempt->sizing->placement);
    int64_t before = placement_count_pods(&placement);
    begin_change(resizable);
    forecast_extend(attempt->forecast, spots, attempt->booking.cluster, &attempt->booking.holdings);
    ARRAY_EACH (spot, *spots) {
        placement.pod_sets[spot->pod_set].count += spot->pods;
        placement.pod_sets[spot->pod_set].grown += spot->pods;
    }
    struct resize resize = finish_resize(resizable, placement);
    resize.message = text_format("grown from %" PRId64 " to %" PRId64 " pods, into spare room",
                                 before, placement_count_pods(&resize.placement));
    return resize;
}

bool resizes_take_shrink(struct admitted *admitted, int64_t now, struct resize *resize)
{
    struct resizes *resizes = admitted->resizes;
    int64_t limit = *admitted->work + WORK_SLICE / 4;
    resizes->now = now;
    for (struct ranking_item *timer;
         *admitted->work < limit && (timer = ranking_first(&resizes->timers, RANKING_ANY, NULL)) &&
         timer->key <= now;
         *admitted->work += CHANGE_WORK) {
        struct resizable *resizable = CONTAINER_OF(timer, struct resizable, timer);
        if (!LIST_EMPTY(&resizable->pledges)) {
            *resize = shrink(resizable);
            return true;
        }
        ranking_remove(&resizes->timers, timer);
        ranking_add(&resizes->turns, &resizable->turn, TURN_DUE);
    }
    return false;
}

int64_t resizes_next_time(const struct admitted *admitted)
{
    const struct ranking_item *timer = ranking_first(&admitted->resizes->timers, RANKING_ANY, NULL);
    return timer ? timer->key : CLOCK_NEVER;
}

/* Turns to grow */

void resizes_note_change(struct admitted *admitted)
{
    struct resizes *resizes = admitted->resizes;
    resizes->another_round = ranking_has(&resizes->turns, RANKING_STAGE(TURN_TAKEN));
}

bool resizes_have_growers(const struct admitted *admitted, bool after_change)
{
    const struct resizes *resizes = admitted->resizes;
    return ranking_has(&resizes->turns, after_change || resizes->another_round
                                            ? RANKING_ANY
                                            : RANKING_STAGE(TURN_DUE));
}

struct scheduler_attempt *resizes_next_grower(struct admitted *admitted)
{
    struct resizes *resizes = admitted->resizes;
    if (resizes->another_round && !ranking_has(&resizes->turns, RANKING_STAGE(TURN_DUE))) {
        ranking_move(&resizes->turns, ranking_with_move(0, TURN_TAKEN, TURN_DUE));
        resizes->another_round = false;
    }
    struct ranking_item *turn = ranking_first(&resizes->turns, RANKING_STAGE(TURN_DUE), NULL);
    if (!turn)
        return NULL;
    ranking_set_stage(&resizes->turns, turn, TURN_TAKEN);
    return CONTAINER_OF(turn, struct resizable, turn)->attempt;
}

/* Terms */

void resizes_forbid(struct scheduler_attempt *attempt)
{
    struct resizable *resizable = resizable_of(attempt);
    if (!resizable)
        return;
    resizes_unlist(attempt);
    resizes_break_pledges(attempt);
    shape_release(&resizable->terms.shape);
    free(TAKE(attempt->sizing->resizable));
}

bool resizes_disallow(struct admitted *admitted, struct scheduler_attempt *attempt)
{
    const struct resizable *resizable = resizable_of(attempt);
    if (!resizable)
        return false;
    bool had_pledged = !LIST_EMPTY(&resizable->pledges);
    attempt_unbook(admitted, attempt);
    resizes_forbid(attempt);
    attempt_book(admitted, attempt);
    return had_pledged;
}

/* False if that is no change. */
static bool set_orders(struct admitted *admitted, struct scheduler_attempt *attempt,
                       const struct dismissal_order *orders)
{
    bool has_changed = false;
    attempt_unbook(admitted, attempt);
    for (size_t i = 0; i < count_sets(attempt); i++) {
        struct dismissal_order order = orders ? orders[i] : (struct dismissal_order){0};
        has_changed |= forecast_set_order(attempt->forecast, i, order);
        *admitted->work += 5 * (int64_t)order.count;
    }
    attempt_book(admitted, attempt);
    return has_changed;
}

bool resizes_allow(struct admitted *admitted, struct scheduler_attempt *attempt,
                   const struct placement *placement, struct resize_terms terms,
                   const struct dismissal_order *orders)
{
    bool is_new = !resizable_of(attempt);
    bool has_changed = admitted_recharge(admitted, attempt, placement, !attempt->entry.stopping);
    if (!attempt->sizing || attempt->entry.stopping) {
        shape_release(&terms.shape);
        return has_changed;
    }
    resizes_unlist(attempt);
    if (is_new)
        attempt->sizing->resizable =
            memory_allocate(sizeof(struct resizable) + count_sets(attempt) * sizeof(int64_t));
    struct resizable *resizable = attempt->sizing->resizable;
    resizable->resizes = admitted->resizes;
    resizable->attempt = attempt;
    shape_release(&resizable->terms.shape);
    resizable->terms = terms;
    has_changed |= set_orders(admitted, attempt, orders);
    resizes_list(attempt);
    return has_changed || (is_new && resizable->is_shrinkable);
}

struct resizes *resizes_create(struct admitted *admitted)
{
    struct resizes *resizes = memory_allocate(sizeof(*resizes));
    resizes->admitted = admitted;
    resizes->now = INT64_MIN;
    return resizes;
}

void resizes_destroy(struct resizes *resizes)
{
    free(resizes);
}
