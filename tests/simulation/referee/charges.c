#include "tests/simulation/referee/charges.h"

#include <sys/param.h>

#include "common/base/text.h"
#include "tests/simulation/cluster/pods.h"
#include "tests/simulation/deployment/old_agent.h"
#include "tests/simulation/deployment/worker.h"
#include "tests/simulation/referee/failures.h"
#include "tests/simulation/referee/verdict.h"
#include "tests/simulation/referee/wire.h"
#include "tests/simulation/world/account.h"

static bool is_gang(const struct job *job)
{
    return text_equal(records_kind_of(job)->kind, "PyTorchJob");
}

int charges_size_of(const struct attempt *attempt)
{
    const json_t *roles = tree_get(attempt->mirror, "spec", "pytorchReplicaSpecs");
    if (attempt->job->form == FORM_STAGED)
        return attempt->job->completions;
    return (int)(roles ? tree_integer(roles, 0, "Master", "replicas") +
                             tree_integer(roles, 0, "Worker", "replicas")
                       : tree_integer(attempt->mirror, 1, "spec", "parallelism"));
}

static int count_undone(const struct job *job, int stage, int completions)
{
    return completions - __builtin_popcount(job->work_done[stage]);
}

/* The pods that its operator may have at once from now on. */
static int count_wanted(const struct attempt *attempt)
{
    const struct job *job = attempt->job;
    if (!attempt->has_mirror || attempt->outcome)
        return 0;
    if (job->form == FORM_STAGED)
        return MAX(count_undone(job, 0, job->completions), count_undone(job, 1, job->pods));
    if (job->form == FORM_INDEXED)
        return MIN(charges_size_of(attempt), count_undone(job, 0, job->completions));
    return charges_size_of(attempt) - attempt->finished_programs;
}

/* The Job controller replaces an evicted pod while that still ends, which nobody can prevent. */
static int count_live(const struct attempt *attempt)
{
    int count = 0;
    bool has_evicted = false;
    MAP_EACH (json_t, pod, storage_objects(worker_storage(attempt->cluster), "pods")) {
        if (records_attempt_of(pod) != attempt || !pods_is_live(pod) ||
            tree_integer(pod, 1, "metadata", "deletionGracePeriodSeconds") == 0)
            continue;
        if (pods_is_disrupted(pod) && !is_gang(attempt->job))
            has_evicted = true;
        else
            count++;
    }
    return attempt->was_created_twice ? MIN(count, charges_size_of(attempt))
                                      : MAX(count, has_evicted);
}

/* An attempt that is written off gives its quota back, and an orphan takes none. A leader whose
 * clock stood still may give away what its successor has given already. */
static int count_owed(const struct attempt *attempt)
{
    if (attempt->may_be_written_off || attempt->may_be_unknown ||
        map_get(records.rival_charges, attempt->id) ||
        (old_agent_serves(attempt->cluster) && failures_may_be_abandoned(attempt)))
        return 0;
    /* A create that lands late brings back the size and the work that the attempt began with. */
    if (attempt->was_created_twice && attempt->job->form != FORM_PLAIN)
        return records_is_live(attempt);
    int live = attempt->live_pods > 0 ? count_live(attempt) : 0;
    return MAX(count_wanted(attempt), live);
}

void charges_check_quota(const struct attempt *started)
{
    int used[PLAN_QUEUES] = {0};
    MAP_EACH (struct attempt, attempt, records.attempts)
        used[attempt->job->queue] += count_owed(attempt) * attempt->job->cpu_each;
    int queue = started->job->queue;
    if (used[queue] > plan_queues[queue].quota)
        account_count("starts that borrowed");
    verdict_require(plan_allows(used, queue, 0), VERDICT_QUOTA, started->job->name);
}

void charges_check_cover(const struct attempt *attempt)
{
    wire_note_silences();
    int owed = count_owed(attempt);
    if (attempt->charged_pods >= 0 && owed > attempt->charged_pods)
        verdict_require(false, VERDICT_UNCHARGED,
                        world_format("%s has %d, and is charged for %d", attempt->job->name, owed,
                                     attempt->charged_pods));
}

void charges_shown(struct attempt *attempt, const json_t *shown, int64_t asked_at)
{
    const json_t *placement = tree_get(shown, "placement");
    /* A backup knows nothing of later resizes, until the manager has heard from the cluster. */
    bool is_outdated = attempt->predates_data_loss &&
                       (attempt->heard_at <= records.data_lost_at || asked_at < attempt->heard_at);
    if (is_outdated || tree_integer(placement, 0, "generation") < attempt->generation)
        return;
    int pods = 0;
    bool has_released = false;
    TREE_EACH_ITEM (set, tree_get(placement, "podSets")) {
        int64_t released = tree_integer(set, 0, "released");
        int charged =
            (int)(tree_integer(set, 0, "count") - released + tree_integer(set, 0, "leaving"));
        pods = attempt->job->form == FORM_STAGED ? MAX(pods, charged) : pods + charged;
        has_released |= released > 0;
    }
    /* It learns how far such a resize went only from the pods that it is told of. */
    int most = MAX(charges_size_of(attempt), attempt->live_pods);
    if (attempt->predates_data_loss && attempt->size < most && attempt->told_live_pods < most)
        return;
    if (tree_get(shown, "endedAt"))
        pods = 0;
    if (has_released && pods > 0 && pods < attempt->charged_pods)
        account_count(text_equal(tree_string(shown, "state"), "Running")
                          ? "pods given back by a running job"
                          : "pods given back by an ending job");
    attempt->charged_pods = pods;
    charges_check_cover(attempt);
}
