#include "tests/simulation/referee/runs.h"

#include "common/base/text.h"
#include "common/model/marks.h"
#include "tests/simulation/cluster/api_server.h"
#include "tests/simulation/cluster/machines.h"
#include "tests/simulation/cluster/pods.h"
#include "tests/simulation/cluster/validation.h"
#include "tests/simulation/deployment/old_agent.h"
#include "tests/simulation/deployment/worker.h"
#include "tests/simulation/referee/charges.h"
#include "tests/simulation/referee/failures.h"
#include "tests/simulation/referee/stops.h"
#include "tests/simulation/referee/verdict.h"
#include "tests/simulation/referee/wire.h"
#include "tests/simulation/world/account.h"
#include "tests/simulation/world/world.h"

/* A restored manager runs a finished job again if its mirror has been cleaned up, and the backup
 * has it waiting. One that the backup has placed must be resumed first. */
static bool is_forgotten_run(const struct attempt *finished)
{
    const struct job *job = finished->job;
    return records.was_restored && finished->removal_ordered_at <= records.data_lost_at &&
           (!job->placed_in_backup || job->resumed_at > records.data_lost_at);
}

/* An agent that starts finds its attempts by their mirrors, and by what the manager orders. */
static bool is_known_to_nobody(const struct attempt *attempt)
{
    return attempt->may_be_unknown && !attempt->has_mirror &&
           attempt->removed_at <= worker_agent_started_at(attempt->cluster);
}

static void check_against(const struct attempt *started, const struct attempt *other)
{
    if (started->may_be_written_off || other->may_be_written_off) {
        if (records_is_live(other))
            account_count("second copies under Requeue");
        return;
    }
    if (!other->outcome && records_is_live(other) && is_known_to_nobody(other)) {
        account_count("second copies beside pods that nobody knew of");
        return;
    }
    bool may_linger = failures_may_be_abandoned(other);
    if (may_linger && other->programs > 0)
        account_count("second copies beside a lost node");
    /* An older agent leaves the pods that were given up where they are, and they may yet finish. */
    if (may_linger && old_agent_serves(other->cluster))
        return;
    verdict_require(!records_is_live(other) && (may_linger || other->programs == 0),
                    VERDICT_TWO_COPIES, started->job->name);
    bool may_be_retried = failures_may_be_excused(other) || failures_may_doubt_success(other);
    verdict_require(!other->outcome || may_be_retried || is_forgotten_run(other), VERDICT_RERUN,
                    started->job->name);
}

static void check_start(const struct attempt *started)
{
    wire_note_silences();
    MAP_EACH (struct attempt, other, records.attempts)
        if (other != started && other->job == started->job)
            check_against(started, other);
    charges_check_quota(started);
    failures_check_start(started);
}

/* Nobody can call back a create that was under way when the mirror was deleted. The attempt must
 * stay charged until that is over, which the checks of copies and quota see to. */
static bool is_late_repeat(const struct attempt *attempt)
{
    return attempt->create_arrived_at <= attempt->removed_at + API_SERVER_LONGEST_DELAY &&
           (!attempt->outcome || attempt->job->deleting);
}

/* A copy from before the mirror was first reported cannot tell that it has ever been there. */
static bool is_unknowing_repeat(const struct attempt *attempt)
{
    return attempt->was_deleted_by_another && attempt->may_lack_history && !records.restores &&
           !attempt->outcome && attempt->live_pods == 0;
}

static void see_mirror(struct attempt *attempt, const struct storage_change *change)
{
    const char *name = attempt->job->name;
    attempt->mirror = change->after;
    if (!change->before) {
        const char *const forms[] = {"runs of gangs", "runs of elastic gangs",
                                     "runs of Indexed Jobs", "runs in stages"};
        account_note("%s is created as %s", name, attempt->id);
        account_count(records_most_pods(attempt->job) > 1 ? forms[attempt->job->form]
                                                          : "runs of single pods");
        attempt->was_created_twice = attempt->created_at != CLOCK_NEVER;
        if (attempt->created_at == CLOCK_NEVER)
            attempt->created_at = world_elapsed();
        else
            verdict_require(is_late_repeat(attempt) || is_unknowing_repeat(attempt), VERDICT_RERUN,
                            name);
        attempt->has_mirror = true;
        check_start(attempt);
    } else if (change->is_removal) {
        account_note("the mirror %s of %s is deleted", attempt->id, name);
        if (change->by_client)
            stops_carried_out(attempt);
        attempt->has_mirror = false;
        attempt->removed_at = world_elapsed();
    } else if (tree_get(change->after, "metadata", "annotations", ANNOTATION_STOPPING)) {
        /* Its agent is ending its pods, so whatever its operator makes of that is no outcome. */
        stops_carried_out(attempt);
    } else if (!attempt->outcome && validation_decided_outcome(change->after)) {
        attempt->outcome = validation_decided_outcome(change->after);
        attempt->finished_at = world_elapsed();
        account_note("%s of %s has %s", attempt->id, name, attempt->outcome);
        failures_check_outcome(attempt);
    }
}

static void see_client_end_pod(struct attempt *attempt, const struct storage_change *change)
{
    int node = machines_number(pods_node_of(change->before));
    if (node < 0 || tree_integer(change->after, 1, "metadata", "deletionGracePeriodSeconds") > 0) {
        /* One that is terminating already may only be having its grace period cut. */
        if (!storage_is_deleting(change->before))
            stops_carried_out(attempt);
    } else if (machines_is_in_service(worker_machines(attempt->cluster), node)) {
        account_count(attempt->was_ordered_to_stop ? "pods abandoned"
                                                   : "pods abandoned by a running job");
        verdict_require(failures_may_give_up(attempt, node), VERDICT_ABANDONED, attempt->job->name);
        attempt->has_abandoned_pod = true;
    }
}

static void see_pod(struct attempt *attempt, const struct storage_change *change)
{
    bool was_live = pods_is_live(change->before);
    bool is_live = !change->is_removal && pods_is_live(change->after);
    if (change->by_client && was_live)
        see_client_end_pod(attempt, change);
    attempt->live_pods += is_live - was_live;
    if (is_live != was_live)
        account_note("%s of %s has %d live pods (%s)", attempt->id, attempt->job->name,
                     attempt->live_pods, storage_name_of(change->after));
    if (!change->before) {
        check_start(attempt);
        charges_check_cover(attempt);
    }
    if (!*pods_node_of(change->after) || *pods_node_of(change->before))
        return;
    account_note("%s is bound to %s", storage_name_of(change->after), pods_node_of(change->after));
    attempt->nodes_used |= 1U << machines_number(pods_node_of(change->after));
    if (++attempt->bound_pods >= charges_size_of(attempt) && attempt->bound_at == CLOCK_NEVER)
        attempt->bound_at = world_elapsed();
}

static void on_change(void *context, const struct storage_change *change)
{
    const json_t *metadata = tree_get(change->after, "metadata");
    if (text_equal(change->plural, "pods"))
        see_pod(records_attempt_of(change->after), change);
    else if (validation_is_job(change->plural) && !tree_get(metadata, "ownerReferences"))
        see_mirror(records_attempt(tree_string(metadata, "labels", LABEL_ATTEMPT),
                                   storage_name_of(change->after), *(int *)context),
                   change);
}

void runs_watch(int cluster)
{
    int *context = world_allocate(sizeof *context);
    *context = cluster;
    storage_subscribe(worker_storage(cluster), on_change, context);
}
