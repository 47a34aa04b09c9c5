#include "manager/jobs/charges.h"

#include "adapters/remaining_work.h"
#include "adapters/resize.h"
#include "manager/jobs/holdups.h"
#include "manager/jobs/loader.h"
#include "manager/jobs/parts.h"

int charges_replace(struct jobs *jobs, struct attempt *attempt, struct placement *placement,
                    const char *reason, const char *message, struct error *error)
{
    struct attempt_row *row = &attempt->row;
    SCOPED(placement_release) struct placement before = row->placement;
    struct job_change change = stream_change_of_attempt(attempt);
    change.type = JOB_RECHARGED;
    change.step.event.now = clock_steady();
    change.placement_before = &before;
    change.reason = reason;
    change.message = message;
    loader_note(jobs->loader, row->job_id, attempt);
    stream_prepare(jobs->stream, &change);
    row->placement = *placement;
    *placement = (struct placement){0};
    attempt_index_charge_pods(attempt);
    attempt_index_refile(attempt);
    rounds_wake(jobs->rounds);
    if (attempt_table_update_charge(jobs->store, row, change.step.event.now, error) < 0 ||
        stream_record(jobs->stream, &change, error) < 0)
        return -1;
    row->charged_since = change.step.event.now;
    return 0;
}

/* A job that is to be first in line keeps its room until it can use it, or others would take it pod
 * by pod. */
static bool frees_ended_pods(struct jobs *jobs, const struct attempt *attempt,
                             const struct pod_tally *tally)
{
    const struct attempt_row *row = &attempt->row;
    bool comes_back = attempt->job && (lifecycle_is_recovery(row->life.cause) ||
                                       row->life.verdict == VERDICT_PENDING);
    return row->no_more_pods && row->life.order != ORDER_RUN &&
           (!comes_back || pod_tally_is_all_stranded(tally) ||
            clock_steady() >= holdup_overdue_time(jobs, row));
}

/* The pods that it has besides those that its count allows for. While a set runs, its operator
 * refills it without counting the ones that a shrink has dismissed. */
static int64_t count_surplus(const struct attempt_row *attempt, const struct pod_set_placement *set,
                             struct pod_set_count pods, bool is_refilled)
{
    int64_t dismissed = 0;
    if (is_refilled && set->leaving > 0) {
        dismissed = attempt->pods_omitted ? -1 : adapter_count_leavers(set, &attempt->pods);
        if (dismissed < 0)
            dismissed = pods.live - pods.sound - pods.waiting;
    }
    int64_t over = pods.live - set->count > dismissed ? pods.live - set->count : dismissed;
    return over > 0 ? over : 0;
}

static struct pod_set_placement reduce(const struct attempt_row *attempt,
                                       struct pod_set_placement set, struct pod_set_count pods,
                                       int64_t wanted, bool may_end_shrink)
{
    int64_t surplus = count_surplus(attempt, &set, pods, wanted > 0);
    if (may_end_shrink && surplus < set.leaving)
        set.leaving = surplus;
    int64_t spare = set.count - (pods.live > wanted ? pods.live : wanted);
    if (spare > set.released && set.leaving == 0)
        set.released = spare;
    return set;
}

int charges_give_back(struct jobs *jobs, struct attempt *attempt, const struct pod_tally *tally,
                      const json_t *status, struct error *error)
{
    const struct attempt_row *row = &attempt->row;
    /* With no live pod it is about to be released whole, or has yet to start its next. */
    if (tally->all.live == 0 || !row->life.created)
        return 0;
    bool frees = frees_ended_pods(jobs, attempt, tally);
    bool may_end_shrink = frees || row->confirmed_generation >= row->placement.generation;
    const struct adapter *adapter = adapter_find(row->api_version, row->kind);
    SCOPED(placement_release) struct placement reduced = {0};
    int64_t known_pods = 0;
    for (size_t index = 0; index < row->placement.pod_set_count; index++) {
        const struct pod_set_placement *set = &row->placement.pod_sets[index];
        int64_t wanted = frees     ? 0
                         : adapter ? adapter_pods_wanted(adapter, status, set)
                                   : set->count;
        struct pod_set_placement less =
            reduce(row, *set, tally->sets[index], wanted, may_end_shrink);
        known_pods += tally->sets[index].live;
        if (less.released == set->released && less.leaving == set->leaving)
            continue;
        if (!reduced.pod_sets)
            reduced = placement_copy(&row->placement);
        reduced.pod_sets[index].released = less.released;
        reduced.pod_sets[index].leaving = less.leaving;
    }
    if (!reduced.pod_sets || known_pods < tally->all.live)
        return 0;
    scheduler_attempt_recharge(jobs->scheduler, attempt->charge, &reduced);
    return charges_replace(jobs, attempt, &reduced, NULL, NULL, error);
}
