/* Plays the Kubeflow training operator. */
#include <inttypes.h>

#include "adapters/kinds/kubeflow/kubeflow.h"
#include "adapters/local/controllers.h"
#include "adapters/local/training_environment.h"
#include "adapters/paths.h"
#include "adapters/pod_template.h"
#include "common/base/map.h"
#include "common/base/text.h"

#define LABEL_PREFIX "training.kubeflow.org/"

enum {
    FIRST_SIGNAL_EXIT_CODE = 128
};

struct play {
    const struct adapter *adapter;
    const struct kubeflow_kind *kind;
    struct training_rank next; /* of the pod being looked at */
    struct adapter_step *step;
    struct map *pods; /* by name: those that no role has claimed yet */
    json_t *counts;
    int64_t backoff_limit; /* -1 for none */
    int64_t restarts;
    int64_t replacements; /* of failed pods, in earlier steps */
    bool is_restarting;
    struct local_outcome outcome;
};

static const char *restart_policy(const struct play *play, const struct pod_set *set)
{
    const char *policy = tree_string(set->holder, "restartPolicy");
    return *policy ? policy : play->kind->restart_policy;
}

static void create_pod(struct play *play, const struct pod_set *set, int64_t index,
                       const char *name)
{
    const json_t *job = play->next.job;
    json_t *pod = local_run_create_pod(play->step, job, set->template, name);
    json_t *labels = tree_ensure(pod, "metadata", "labels");
    tree_set_string(labels, tree_string(job, "metadata", "name"), LABEL_PREFIX "job-name");
    tree_set(labels, json_sprintf("%s-controller", play->adapter->kind.singular),
             LABEL_PREFIX "operator-name");
    tree_set_string(labels, set->name, LABEL_PREFIX "replica-type");
    tree_set(labels, json_sprintf("%" PRId64, index), LABEL_PREFIX "replica-index");
    if (play->next.rank == 0)
        tree_set_string(labels, "master", LABEL_PREFIX "job-role");
    const char *policy = restart_policy(play, set);
    tree_set_string(pod, text_equal(policy, "ExitCode") ? "Never" : policy, "spec",
                    "restartPolicy");
    TREE_EACH_ITEM (container, tree_get(pod, "spec", "containers")) {
        pod_template_set_variable(container, "PYTHONUNBUFFERED", "1");
        training_environment_of(play->adapter)(&play->next, container);
    }
}

static void handle_failure(struct play *play, const struct pod_set *set, int64_t index,
                           const struct pod_status *pod)
{
    const char *name = pod->name;
    const char *policy = restart_policy(play, set);
    int64_t code = pod->has_exit_code ? pod->exit_code : -1;
    bool is_fatal = text_equal(policy, "Never") || play->backoff_limit == 0 ||
                    (text_equal(policy, "ExitCode") && code >= 0 && code < FIRST_SIGNAL_EXIT_CODE);
    if (is_fatal && code >= 0) {
        local_run_fail(&play->outcome, NULL, "Pod %s failed with exit code %" PRId64 ".", name,
                       code);
    } else if (is_fatal) {
        local_run_fail(&play->outcome, NULL, "Pod %s failed. %s", name,
                       pod->message ? pod->message : "");
    } else if (local_run_may_retry(play->step, play->next.run, "pause", play->replacements + 1)) {
        local_run_remove_pod(play->step, name);
        create_pod(play, set, index, name);
    }
    play->is_restarting = true;
}

static void play_role(struct play *play, const struct pod_set *set)
{
    const char *job_name = tree_string(play->next.job, "metadata", "name");
    json_t *counts = tree_ensure(play->counts, "replicaStatuses", kubeflow_role(play->kind, set));
    for (int64_t index = 0; index < set->count; index++, play->next.rank++) {
        SCOPED_FREE char *name = text_format("%s-%s-%" PRId64, job_name, set->name, index);
        const struct pod_status *pod = map_remove(play->pods, name);
        if (!pod) {
            create_pod(play, set, index, name);
        } else if (pod->phase == POD_SUCCEEDED) {
            local_run_count(counts, "succeeded");
        } else if (pod->phase == POD_FAILED) {
            local_run_count(counts, "failed");
            handle_failure(play, set, index, pod);
        } else if (pod->phase == POD_RUNNING && !pod->terminating) {
            local_run_count(counts, "active");
            int64_t restarts = pod->restarts;
            play->restarts += restarts;
            if (restarts > 0 && play->backoff_limit >= 0 && play->restarts >= play->backoff_limit)
                local_run_fail(&play->outcome, NULL,
                               "The job reached its backoff limit of %" PRId64
                               ": pod %s failed with exit code %" PRId64 ".",
                               play->backoff_limit, name, pod->exit_code);
        }
    }
}

/* The first role decides: the leader if there is one, and otherwise the workers. */
static void judge(struct play *play, const struct pod_set *first, bool is_elastic)
{
    const json_t *counts =
        tree_get(play->counts, "replicaStatuses", kubeflow_role(play->kind, first));
    int64_t succeeded = tree_integer(counts, 0, "succeeded");
    if (play->outcome.state == JOB_FAILED)
        return;
    if (succeeded == first->count || (is_elastic && succeeded > 0))
        play->outcome.state = JOB_SUCCEEDED;
    else if (tree_get(counts, "active") || play->is_restarting)
        play->outcome.state = JOB_RUNNING;
}

int training_operator_step(const struct adapter *adapter, const json_t *mirror,
                           const struct adapter_run *run, struct adapter_step *step,
                           struct error *error)
{
    (void)error;
    const struct kubeflow_kind *kind = adapter->details;
    struct pod_sets sets = {0};
    adapter->operations->pod_sets(adapter, mirror, &sets);
    struct map *pods = map_create();
    for (size_t index = 0; index < run->pods->count; index++)
        map_put(pods, run->pods->items[index].name, &run->pods->items[index]);
    json_auto_t *counts = json_object();
    struct play play = {
        adapter,
        kind,
        .next = {mirror, run, .total = pod_sets_total(&sets),
                 .has_leader = text_equal(kubeflow_role(kind, sets.items), kind->leader)},
        .step = step,
        .pods = pods,
        .counts = counts,
        .backoff_limit = tree_integer(mirror, -1, "spec", "runPolicy", "backoffLimit"),
        .replacements = tree_integer(run->status, 0, LOCAL_RUN_NOTES, "replacements"),
        .outcome.state = kubeflow_observe(adapter, run->status).state,
    };
    POD_SETS_EACH (set, &sets)
        play_role(&play, set);
    if (step->remove_count > 0)
        tree_set(step->status, json_integer(play.replacements + 1), LOCAL_RUN_NOTES,
                 "replacements");
    MAP_EACH (const struct pod_status, surplus, pods)
        local_run_remove_pod(step, surplus->name);
    map_destroy(pods, NULL);
    judge(&play, sets.items, sets.elastic);
    local_run_check_deadline(step, run, tree_as_integer(path_get(mirror, adapter->deadline), 0),
                             &play.outcome);
    if (play.is_restarting)
        tree_set(counts, json_pack("[{s:s, s:s}]", "type", "Restarting", "status", "True"),
                 "conditions");
    const char *cleaning = tree_string(mirror, "spec", "runPolicy", "cleanPodPolicy");
    if (text_equal(cleaning, "Running") || text_equal(cleaning, "All"))
        step->end_pods = true;
    local_run_report(adapter, mirror, run, &play.outcome, counts, step);
    return 0;
}
