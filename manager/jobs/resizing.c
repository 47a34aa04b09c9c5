#include "manager/jobs/resizing.h"

#include <stdlib.h>

#include "adapters/remaining_work.h"
#include "adapters/resize.h"
#include "manager/jobs/charges.h"
#include "manager/jobs/parts.h"
#include "manager/jobs/roster.h"

/* The news that a dismissed pod has gone can come before its operator's verdict, which the agent
 * may also hold back until it is sure of the pods. */
#define VERDICT_LAG (2 * CLOCK_MINUTE)
/* A worker may refuse a resize for good, as by a webhook. */
#define RESIZE_PATIENCE CLOCK_MINUTE

static bool is_elastic(const struct placement *placement)
{
    for (size_t index = 0; index < placement->pod_set_count; index++)
        if (placement->pod_sets[index].resizable)
            return true;
    return false;
}

/* For how many more pods its elastic sets all have work. Below 0, it is running out of work, and
 * its operator may pay no heed to a new size. */
static int64_t count_spare_work(const struct attempt_row *attempt)
{
    const struct adapter *adapter = adapter_find(attempt->api_version, attempt->kind);
    json_auto_t *status = tree_parse_stored_text(attempt->status);
    int64_t least = INT64_MAX;
    for (size_t index = 0; index < attempt->placement.pod_set_count; index++) {
        const struct pod_set_placement *set = &attempt->placement.pod_sets[index];
        int64_t spare =
            set->resizable ? adapter_pods_wanted(adapter, status, set) - set->count : least;
        least = spare < least ? spare : least;
    }
    return least;
}

/* More pods are of no use to a job that cannot keep those that it has. */
static bool may_grow(const struct attempt_row *attempt)
{
    SCOPED(pod_tally_release) struct pod_tally tally = pod_tally_of(attempt);
    if (attempt->life.progress != JOB_RUNNING || attempt->life.short_since != CLOCK_NEVER ||
        attempt->confirmed_generation < attempt->placement.generation || !tally.known ||
        tally.all.sound < tally.all.live)
        return false;
    for (size_t index = 0; index < attempt->placement.pod_set_count; index++) {
        const struct pod_set_placement *set = &attempt->placement.pod_sets[index];
        if (set->leaving > 0 ||
            (set->resizable && (set->released > 0 || tally.sets[index].sound < set->count)))
            return false;
    }
    return true;
}

int64_t resizing_refusal_time(const struct attempt_row *attempt)
{
    return attempt_is_shrinking(attempt) &&
                   attempt->confirmed_generation < attempt->placement.generation
               ? attempt->resized_at + RESIZE_PATIENCE
               : CLOCK_NEVER;
}

static void offer_terms(struct scheduler *scheduler, const struct attempt *attempt, bool has_work)
{
    const struct attempt_row *row = &attempt->row;
    const struct placement *placement = &row->placement;
    const struct adapter *adapter = adapter_find(row->api_version, row->kind);
    SCOPED_FREE struct dismissal_order *orders =
        memory_allocate_array(placement->pod_set_count, sizeof *orders);
    for (size_t index = 0; index < placement->pod_set_count; index++)
        if (adapter && !row->pods_omitted && placement->pod_sets[index].resizable)
            orders[index] =
                adapter_dismissal_order(adapter, &placement->pod_sets[index], &row->pods);
    const struct scheduler_resizing terms = {
        .placement = placement,
        .shape = roster_shape(attempt->job)->handle,
        .not_before = row->resized_at ? row->resized_at + placement->resize_interval : 0,
        .may_grow = has_work && may_grow(row),
        .orders = orders};
    scheduler_attempt_allow_resize(scheduler, attempt->charge, &terms);
    for (size_t index = 0; index < placement->pod_set_count; index++)
        free(orders[index].items);
}

int resizing_offer(struct scheduler *scheduler, const struct attempt *attempt, struct error *error)
{
    const struct attempt_row *row = &attempt->row;
    if (!is_elastic(&row->placement))
        return 0;
    bool is_in_hand = attempt->job && !lifecycle_is_ending(&row->life) &&
                      row->doubt == DOUBT_NONE && clock_steady() < resizing_refusal_time(row);
    int64_t spare_work = is_in_hand ? count_spare_work(row) : -1;
    if (spare_work < 0) {
        scheduler_attempt_allow_resize(scheduler, attempt->charge, NULL);
        return 0;
    }
    if (roster_read_shape(attempt->job, error) < 0)
        return -1;
    offer_terms(scheduler, attempt, spare_work > 0);
    return 0;
}

/* The interval counts from here, since an order may have been long on its way. */
bool resizing_confirm(struct attempt_row *attempt, int64_t generation)
{
    if (generation > attempt->placement.generation)
        generation = attempt->placement.generation;
    if (generation <= attempt->confirmed_generation)
        return false;
    attempt->confirmed_generation = generation;
    attempt->resized_at = clock_steady();
    return true;
}

bool resizing_is_false_success(const struct attempt_row *attempt,
                               const struct attempt_report *report)
{
    const struct placement *placement = &attempt->placement;
    bool has_dismissed =
        attempt_is_shrinking(attempt) ||
        (placement->generation > 0 && clock_steady() - attempt->charged_since < VERDICT_LAG);
    if (report->state != JOB_SUCCEEDED || lifecycle_is_ending(&attempt->life) || !has_dismissed ||
        !report->lists_all_pods)
        return false;
    bool is_cut_short = false;
    for (size_t index = 0; index < report->pods.count; index++) {
        const struct pod_status *pod = &report->pods.items[index];
        const struct pod_set_placement *set = placement_find_pod_set(placement, pod->pod_set);
        if (pod->phase == POD_SUCCEEDED && !pod->terminating)
            return false;
        is_cut_short |=
            set && set->resizable && pod_status_is_live(pod) &&
            adapter_pod_set_ends(adapter_find(attempt->api_version, attempt->kind), set->name) &&
            set->completions == 0;
    }
    return is_cut_short;
}

static int store_resize(struct jobs *jobs, struct attempt *attempt, struct placement *placement,
                        const char *reason, const char *message, struct error *error)
{
    attempt->row.resized_at = clock_steady();
    if (charges_replace(jobs, attempt, placement, reason, message, error) < 0 ||
        attempt_table_update(jobs->store, &attempt->row, error) < 0)
        return -1;
    return resizing_offer(jobs->scheduler, attempt, error);
}

int resizing_catch_up(struct jobs *jobs, struct attempt *attempt, int64_t generation,
                      const struct pod_tally *tally, struct error *error)
{
    const struct attempt_row *row = &attempt->row;
    if (generation <= row->placement.generation || generation >= INT32_MAX ||
        !is_elastic(&row->placement))
        return 0;
    struct placement placement = placement_copy(&row->placement);
    placement.generation = generation + 1;
    for (size_t index = 0; index < placement.pod_set_count; index++) {
        struct pod_set_placement *set = &placement.pod_sets[index];
        if (set->resizable && tally->sets[index].live > pod_set_placement_charged(set))
            set->leaving += tally->sets[index].live - pod_set_placement_charged(set);
    }
    scheduler_attempt_recharge(jobs->scheduler, attempt->charge, &placement);
    return store_resize(jobs, attempt, &placement, NULL, NULL, error);
}

int resizing_apply(struct jobs *jobs, struct attempt *attempt, struct placement *placement,
                   const char *message, struct error *error)
{
    struct attempt_row *row = &attempt->row;
    const char *reason = placement_count_pods(placement) > placement_count_pods(&row->placement)
                             ? "Grown"
                             : "Shrunk";
    placement->generation = row->placement.generation + 1;
    return store_resize(jobs, attempt, placement, reason, message, error);
}
