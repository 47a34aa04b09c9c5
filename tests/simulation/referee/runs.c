#include "tests/simulation/referee/runs.h"

#include "common/base/text.h"
#include "common/model/marks.h"
#include "tests/simulation/cluster/api_server.h"
#include "tests/simulation/cluster/validation.h"
#include "tests/simulation/referee/stops.h"
#include "tests/simulation/referee/verdict.h"
#include "tests/simulation/referee/wire.h"
#include "tests/simulation/world/account.h"
#include "tests/simulation/world/world.h"

/* A lost cluster's jobs give their quota back, and an orphan takes none. */
static bool takes_quota(const struct attempt *attempt)
{
    return !attempt->may_be_written_off && !attempt->may_be_unknown;
}

static void check_quota(const struct attempt *started)
{
    int used[PLAN_QUEUES] = {0};
    MAP_EACH (struct attempt, attempt, records.attempts) {
        const struct job *job = attempt->job;
        bool is_whole =
            (attempt->has_mirror && !attempt->outcome) || attempt->live_pods > job->pods;
        int pods = is_whole ? job->pods : attempt->live_pods;
        used[job->queue] += takes_quota(attempt) ? pods * job->cpu_each : 0;
    }
    int queue = started->job->queue;
    if (used[queue] > plan_queues[queue].quota)
        account_count("starts that borrowed");
    verdict_require(plan_allows(used, queue, 0), VERDICT_QUOTA, started->job->name);
}

/* A restored manager runs a finished job again if its mirror has been cleaned up, and the backup
 * has it waiting. One that the backup has placed must be resumed first. */
static bool is_forgotten_run(const struct attempt *finished)
{
    const struct job *job = finished->job;
    return records.was_restored && finished->removal_ordered_at <= records.data_lost_at &&
           (!job->placed_in_backup || job->resumed_at > records.data_lost_at);
}

/* A job that waits for its cluster after the manager lost its data says how to overrule that. */
static bool was_given_up_by_user(const struct attempt *attempt)
{
    return attempt->may_be_unknown && !records.was_restored &&
           records_was_demanded(&attempt->job->hold, records.data_lost_at);
}

static void check_against(const struct attempt *started, const struct attempt *other)
{
    if (started->may_be_written_off || other->may_be_written_off) {
        if (records_is_live(other))
            account_count("second copies under Requeue");
        return;
    }
    if (was_given_up_by_user(other))
        return;
    verdict_require(!records_is_live(other), VERDICT_TWO_COPIES, started->job->name);
    verdict_require(!other->outcome || is_forgotten_run(other), VERDICT_RERUN, started->job->name);
}

static void check_start(const struct attempt *started)
{
    wire_note_silences();
    MAP_EACH (struct attempt, other, records.attempts)
        if (other != started && other->job == started->job)
            check_against(started, other);
    check_quota(started);
}

/* Nobody can call back a create that was under way when the mirror was deleted. The attempt must
 * stay charged until that is over, which the checks of copies and quota see to. */
static bool is_late_repeat(const struct attempt *attempt)
{
    return attempt->create_arrived_at <= attempt->removed_at + API_SERVER_LONGEST_DELAY &&
           (!attempt->outcome || attempt->job->deleting);
}

static void see_mirror(struct attempt *attempt, const struct storage_change *change)
{
    const char *name = attempt->job->name;
    if (!change->before) {
        account_note("%s is created as %s", name, attempt->id);
        account_count(attempt->job->pods > 1 ? "runs of gangs" : "runs of single pods");
        if (attempt->created_at == CLOCK_NEVER)
            attempt->created_at = world_elapsed();
        else
            verdict_require(is_late_repeat(attempt), VERDICT_RERUN, name);
        attempt->has_mirror = true;
        check_start(attempt);
    } else if (change->is_removal) {
        account_note("the mirror %s of %s is deleted", attempt->id, name);
        if (change->by_client)
            stops_carried_out(attempt);
        attempt->has_mirror = false;
        attempt->removed_at = world_elapsed();
    } else if (!attempt->outcome && validation_outcome(change->after)) {
        attempt->outcome = validation_outcome(change->after);
        attempt->finished_at = world_elapsed();
        account_note("%s of %s has %s", attempt->id, name, attempt->outcome);
    }
}

static void see_pod(struct attempt *attempt, const struct storage_change *change)
{
    bool was_live = storage_pod_is_live(change->before);
    bool is_live = !change->is_removal && storage_pod_is_live(change->after);
    if (change->by_client && was_live)
        stops_carried_out(attempt);
    attempt->live_pods += is_live - was_live;
    if (is_live != was_live)
        account_note("%s of %s has %d live pods", attempt->id, attempt->job->name,
                     attempt->live_pods);
    if (!change->before)
        check_start(attempt);
    if (tree_get(change->after, "spec", "nodeName") &&
        !tree_get(change->before, "spec", "nodeName") &&
        ++attempt->bound_pods == attempt->job->pods)
        attempt->bound_at = world_elapsed();
}

static void on_change(void *context, const struct storage_change *change)
{
    const char *id = tree_string(change->after, "metadata", "labels", LABEL_ATTEMPT);
    if (text_equal(change->plural, "pods"))
        see_pod(map_get(records.attempts, id), change);
    else if (text_ends_with(change->plural, "jobs"))
        see_mirror(records_attempt(id, storage_name_of(change->after), *(int *)context), change);
}

void runs_watch(struct storage *storage, int cluster)
{
    int *context = world_allocate(sizeof *context);
    *context = cluster;
    storage_subscribe(storage, on_change, context);
}
