#include "tests/simulation/referee/failures.h"

#include "common/base/text.h"
#include "common/model/marks.h"
#include "tests/simulation/cluster/pods.h"
#include "tests/simulation/cluster/validation.h"
#include "tests/simulation/deployment/worker.h"
#include "tests/simulation/referee/stops.h"
#include "tests/simulation/referee/verdict.h"
#include "tests/simulation/world/account.h"

/* A failure this soon after an incident is certainly to be put down to it. */
#define AFTERMATH (PLAN_RECOVERY_TIMEOUT - CLOCK_SECOND)

enum {
    MOST_RETRIES = 5
};

/* What happens */

static void see_node(int cluster, const struct storage_change *change)
{
    const char *name = storage_name_of(change->after);
    struct node_record *node = &records.clusters[cluster].nodes[machines_number(name)];
    if (!change->is_removal && validation_has_condition(change->after, "Ready")) {
        if (node->lost_until == CLOCK_NEVER)
            node->lost_until = world_elapsed();
        return;
    }
    node->lost_until = CLOCK_NEVER;
    node->was_troubled = true;
    /* An agent whose watch lags may still see a pod there that has gone. */
    MAP_EACH (struct attempt, attempt, records.attempts)
        attempt->had_incident |= attempt->cluster == cluster &&
                                 attempt->released_at == CLOCK_NEVER &&
                                 attempt->nodes_used >> machines_number(name) & 1;
}

static void note_failure_on(struct node_record *node, const struct job *job)
{
    node->was_troubled = true;
    node->has_failed_several |= node->first_to_fail && node->first_to_fail != job;
    node->first_to_fail = job;
}

static void see_pod(int cluster, const json_t *pod)
{
    struct attempt *attempt = records_attempt_of(pod);
    struct node_record *node = &records.clusters[cluster].nodes[machines_number(pods_node_of(pod))];
    const json_t *container = json_array_get(tree_get(pod, "status", "containerStatuses"), 0);
    bool is_hit = pods_is_disrupted(pod) || tree_get(container, "allocatedResourcesStatus") ||
                  node->lost_until > world_elapsed() - STOPS_LONGEST_STALE_VIEW;
    attempt->had_incident |= is_hit;
    attempt->has_doubtful_exit |=
        pods_is_disrupted(pod) && attempt->has_mirror && !attempt->outcome &&
        tree_integer(container, 1, "state", "terminated", "exitCode") == 0;
    if (is_hit)
        note_failure_on(node, attempt->job);
}

static void on_change(void *context, const struct storage_change *change)
{
    if (text_equal(change->plural, "nodes"))
        see_node(*(int *)context, change);
    else if (*pods_node_of(change->after))
        see_pod(*(int *)context, change->after);
}

static void see_program(const struct program *before, const struct program *program)
{
    struct attempt *attempt = records_attempt_of(program->pod);
    account_note("the program of %s %s", storage_name_of(program->pod),
                 program->is_hung             ? "hangs"
                 : program->is_running        ? "runs"
                 : program->has_done_its_work ? "is done"
                 : program->has_failed        ? "has failed"
                                              : "has ended");
    attempt->program_time += attempt->programs * (world_elapsed() - attempt->programs_counted_at);
    attempt->programs_counted_at = world_elapsed();
    attempt->programs += program->is_running - before->is_running;
    attempt->writing_programs +=
        (program->is_running && !program->is_hung) - (before->is_running && !before->is_hung);
    records_set_spell(&attempt->silence, attempt->writing_programs == 0);
    attempt->has_failed_program |= program->has_failed;
    attempt->seems_at_fault |= program->seems_at_fault;
    if (program->has_failed)
        note_failure_on(&records.clusters[attempt->cluster].nodes[program->node], attempt->job);
    attempt->has_doubtful_exit |=
        program->has_left_well && attempt->has_mirror && !attempt->outcome;
    if (program->was_killed)
        stops_killed(attempt, world_elapsed() - program->told_at);
    if (!program->has_done_its_work)
        return;
    const char *set = tree_string(program->pod, "metadata", "labels", LABEL_POD_SET);
    attempt->job->work_done[text_equal(set, "second")] |= 1U << pods_index_of(program->pod);
    attempt->finished_programs++;
}

void failures_watch(int cluster)
{
    int *context = world_allocate(sizeof *context);
    *context = cluster;
    storage_subscribe(worker_storage(cluster), on_change, context);
    kubelets_listen(machines_kubelets(worker_machines(cluster)), see_program);
}

/* What the manager is told */

struct account_of_pods {
    int live;
    int sound;
    bool has_unsound;
    bool has_first_worker; /* sound */
    bool has_incident;
    unsigned lost_nodes;
};

static struct account_of_pods read_pods(const json_t *report)
{
    struct account_of_pods pods = {.has_incident =
                                       tree_is_true(report, "firstFailure", "infrastructure")};
    TREE_EACH_ITEM (pod, tree_get(report, "pods")) {
        const char *phase = tree_string(pod, "phase");
        bool is_stranded = tree_get(pod, "nodeProblem");
        bool has_bad_device = tree_get(pod, "deviceProblem") && tree_integer(pod, 0, "exitCode");
        bool is_hit = is_stranded || has_bad_device || tree_is_true(pod, "disrupted");
        pods.has_incident |= is_hit;
        if (is_stranded)
            pods.lost_nodes |= 1U << machines_number(tree_string(pod, "node"));
        if (text_equal(phase, "Succeeded") || text_equal(phase, "Failed"))
            continue;
        bool is_sound = !is_hit && tree_get(pod, "node") && !tree_is_true(pod, "terminating");
        pods.has_unsound |= !is_sound;
        pods.live++;
        pods.sound += is_sound;
        pods.has_first_worker |= is_sound && text_ends_with(tree_string(pod, "name"), "-worker-0");
    }
    return pods;
}

/* Bad news counts from its arrival, and good news from its acknowledgement. */
static void tell(struct spells *spells, bool holds, bool is_acknowledged)
{
    if (holds != is_acknowledged)
        records_set_spell(spells, holds);
}

void failures_reported(struct attempt *attempt, const json_t *report, bool is_acknowledged)
{
    struct account_of_pods pods = read_pods(report);
    /* The first worker of an elastic gang holds its rendezvous. */
    bool lacks_pods = pods.sound < records_fewest_pods(attempt->job) ||
                      (attempt->job->form == FORM_ELASTIC && !pods.has_first_worker);
    bool is_unreplaced = attempt->shortage.holds && attempt->had_incident;
    tell(&attempt->shortage, lacks_pods && (pods.has_unsound || is_unreplaced), is_acknowledged);
    for (int node = 0; node < KUBELETS_LIMIT; node++) {
        tell(&attempt->strandings[node], pods.lost_nodes >> node & 1, is_acknowledged);
        if (attempt->strandings[node].holds &&
            records.clusters[attempt->cluster].nodes[node].open_forgets > 0)
            attempt->forgotten_nodes |= 1U << node;
    }
    if (text_equal(tree_string(report, "state"), "Failed") && !attempt->failure_was_told) {
        attempt->failure_was_told = true;
        attempt->failure_was_explained =
            pods.lost_nodes || ((pods.has_incident || attempt->incident_was_told) &&
                                attempt->incident_heard_at > world_elapsed() - AFTERMATH);
    }
    if (pods.has_incident && attempt->incident_heard_at == CLOCK_NEVER)
        attempt->incident_heard_at = world_elapsed();
    if (is_acknowledged)
        attempt->told_live_pods = pods.live;
    attempt->incident_was_told |= is_acknowledged && pods.has_incident;
}

void failures_note_forgetting(int cluster, int node)
{
    MAP_EACH (struct attempt, attempt, records.attempts) {
        const struct spells *stranding = &attempt->strandings[node];
        if (attempt->cluster == cluster &&
            (attempt->predates_data_loss ? stranding->has_held : stranding->holds))
            attempt->forgotten_nodes |= 1U << node;
    }
}

/* An admin's word is about one outage. */
void failures_note_running(struct attempt *attempt)
{
    for (int node = 0; node < KUBELETS_LIMIT; node++)
        if (!attempt->strandings[node].holds && !attempt->has_abandoned_pod &&
            !records.was_restored)
            attempt->forgotten_nodes &= ~(1U << node);
}

/* A restored manager does not know that the spell which it remembers has been over. */
static bool may_have_lasted(const struct attempt *attempt, const struct spells *spells)
{
    return records_has_lasted(spells, PLAN_RECOVERY_TIMEOUT) ||
           (attempt->predates_data_loss && spells->has_held &&
            world_elapsed() - spells->first_began >= PLAN_RECOVERY_TIMEOUT);
}

bool failures_may_be_broken(const struct attempt *attempt)
{
    return may_have_lasted(attempt, &attempt->shortage) ||
           (attempt->shortage.has_held && attempt->forgotten_nodes);
}

bool failures_may_doubt_success(const struct attempt *attempt)
{
    return attempt->has_doubtful_exit && text_equal(attempt->outcome, "Succeeded");
}

bool failures_may_be_excused(const struct attempt *attempt)
{
    return attempt->had_incident &&
           (text_equal(attempt->outcome, "Failed") || failures_may_doubt_success(attempt));
}

bool failures_has_stalled(const struct attempt *attempt)
{
    int64_t timeout = attempt->job->stall_timeout;
    return timeout && records_has_lasted(&attempt->silence, timeout - KUBELETS_OUTPUT_INTERVAL);
}

bool failures_may_give_up(const struct attempt *attempt, int node)
{
    return attempt->forgotten_nodes >> node & 1 ||
           (plan_queues[attempt->job->queue].may_requeue &&
            may_have_lasted(attempt, &attempt->strandings[node]));
}

bool failures_may_be_abandoned(const struct attempt *attempt)
{
    for (int node = 0; node < KUBELETS_LIMIT; node++)
        if (failures_may_give_up(attempt, node))
            return true;
    return false;
}

/* The rules */

bool failures_may_be_too_many(const struct job *job)
{
    int recoveries = 0, retries = 0;
    MAP_EACH (struct attempt, attempt, records.attempts) {
        if (attempt->job != job)
            continue;
        recoveries += failures_may_be_broken(attempt) || failures_may_be_excused(attempt);
        retries += failures_has_stalled(attempt) || attempt->was_deleted_by_another ||
                   attempt->was_suspended_by_another;
    }
    return recoveries > job->max_recoveries || retries > MOST_RETRIES;
}

/* On an attached cluster, a stop is on record before its order leaves. */
static bool is_remembered(const struct attempt *attempt)
{
    return !attempt->predates_data_loss || (!records.restores && attempt->was_ordered_to_stop &&
                                            !map_get(records.rival_stops, attempt->id));
}

void failures_check_start(const struct attempt *started)
{
    int recoveries = 0;
    MAP_EACH (struct attempt, attempt, records.attempts)
        recoveries += attempt != started && attempt->job == started->job &&
                      is_remembered(attempt) &&
                      (text_equal(attempt->reason, "BrokenGang") ||
                       text_equal(attempt->reason, "NodeFailure"));
    verdict_require(recoveries <= started->job->max_recoveries, VERDICT_RECOVERIES,
                    started->job->name);
}

void failures_check_outcome(const struct attempt *attempt)
{
    verdict_require(text_equal(attempt->outcome, "Succeeded") || attempt->has_failed_program ||
                        attempt->had_incident || attempt->was_created_twice,
                    VERDICT_KILLED, attempt->job->name);
}

static void check_work(const struct job *job)
{
    unsigned first = (1U << job->completions) - 1;
    unsigned second = job->form == FORM_STAGED ? (1U << job->pods) - 1 : 0;
    verdict_require(job->form < FORM_INDEXED ||
                        (job->work_done[0] == first && job->work_done[1] == second),
                    VERDICT_WORK_SKIPPED, job->name);
}

void failures_check_end(const struct job *job, const char *outcome)
{
    if (text_equal(outcome, "Succeeded")) {
        check_work(job);
        return;
    }
    if (failures_may_be_too_many(job)) {
        account_count("jobs that may have run out of recoveries");
        return;
    }
    const struct attempt *last = NULL;
    MAP_EACH (struct attempt, attempt, records.attempts)
        if (attempt->job == job && attempt->finished_at != CLOCK_NEVER &&
            (!last || attempt->finished_at > last->finished_at))
            last = attempt;
    if (!last || job->time_limit || last->predates_data_loss || last->may_be_written_off)
        return;
    account_count(last->seems_at_fault ? "programs' failures that were final"
                                       : "failures whose cause was not reported in time");
    verdict_require(last->seems_at_fault || !last->failure_was_explained, VERDICT_NOT_HEALED,
                    job->name);
}
