/* Plays the JobSet controller. A failed Job fails the set: a local run cannot restart live pods. */
#include <inttypes.h>

#include "adapters/finished_work.h"
#include "adapters/kinds/batch/batch_job.h"
#include "adapters/kinds/job_set/job_set.h"
#include "adapters/local/controllers.h"
#include "adapters/paths.h"
#include "common/base/text.h"

#define LABEL_PREFIX "jobset.sigs.k8s.io/"

struct play {
    const json_t *mirror;
    const json_t *spec;
    const struct adapter_run *run;
    struct adapter_step *step;
    json_t *counts; /* an entry for each replicated job so far */
    const json_t *finished;
    struct local_outcome outcome;
};

static bool has_reached(const struct play *play, const char *name, const char *status)
{
    const json_t *counts = tree_find(play->counts, "name", name);
    int64_t reached = tree_integer(counts, 0, "succeeded");
    if (text_equal(status, "Ready"))
        reached += tree_integer(counts, 0, "ready");
    const json_t *job = tree_find(tree_get(play->spec, "replicatedJobs"), "name", name);
    return reached >= pod_sets_read_count(job, "replicas", 1);
}

static bool may_start(const struct play *play, const json_t *job)
{
    const struct pod_list *pods = play->run->pods;
    for (size_t index = 0; index < pods->count; index++)
        if (text_equal(pods->items[index].pod_set, tree_string(job, "name")))
            return true;
    TREE_EACH_ITEM (dependency, tree_get(job, "dependsOn"))
        if (!has_reached(play, tree_string(dependency, "name"), tree_string(dependency, "status")))
            return false;
    if (text_equal(tree_string(play->spec, "startupPolicy", "startupPolicyOrder"), "InOrder"))
        TREE_EACH_ITEM (earlier, play->counts)
            if (!has_reached(play, tree_string(earlier, "name"), "Ready"))
                return false;
    return true;
}

static void finish_pod(const struct play *play, const json_t *job, int64_t index, json_t *pod)
{
    json_t *labels = tree_ensure(pod, "metadata", "labels");
    tree_set_string(labels, tree_string(play->mirror, "metadata", "name"),
                    LABEL_PREFIX "jobset-name");
    tree_set_string(labels, tree_string(job, "name"), LABEL_PREFIX "replicatedjob-name");
    tree_set(labels, json_sprintf("%" PRId64, index), LABEL_PREFIX "job-index");
    if (!*tree_string(pod, "spec", "restartPolicy"))
        tree_set_string(pod, "OnFailure", "spec", "restartPolicy");
}

/* A Job that waits for others is made later than its set, and its deadline counts from then. */
static int64_t start_of_job(const struct play *play, const char *name, const json_t *spec)
{
    if (!tree_get(spec, "activeDeadlineSeconds"))
        return play->run->started;
    json_t *note = tree_ensure(play->step->status, LOCAL_RUN_NOTES, name);
    /* Counted from the run's start, which follows a step of the clock. Release 0.1.0 noted a date.
     */
    int64_t start = tree_integer(note, play->run->now, "startedAt");
    if (!tree_get(note, "startedAfter"))
        tree_set(note, json_integer(start - play->run->started), "startedAfter");
    return play->run->started + tree_integer(note, 0, "startedAfter");
}

static int play_job(struct play *play, const json_t *job, int64_t index, json_t *counts,
                    struct error *error)
{
    const json_t *spec = tree_get(job, "template", "spec");
    SCOPED_FREE char *name =
        job_set_name_child(tree_string(play->mirror, "metadata", "name"), job, index);
    struct adapter_run run = *play->run;
    run.started = start_of_job(play, name, spec);
    const struct batch_job_play child = {play->mirror,
                                         &run,
                                         name,
                                         spec,
                                         tree_string(job, "name"),
                                         .finished = play->finished,
                                         .indexed = job_set_child_is_indexed(spec)};
    size_t first = play->step->create_count;
    json_auto_t *pods = json_object();
    struct local_outcome outcome;
    if (batch_job_play(&child, play->step, pods, &outcome, error) < 0)
        return -1;
    for (size_t next = first; next < play->step->create_count; next++)
        finish_pod(play, job, index, play->step->create[next]);

    if (outcome.state == JOB_FAILED)
        local_run_fail(&play->outcome, "FailedJobs", "Job %s failed. %s", name, outcome.message);
    else if (outcome.state != JOB_PLACED && play->outcome.state == JOB_PLACED)
        play->outcome.state = JOB_RUNNING;
    local_run_count(counts, outcome.state == JOB_FAILED      ? "failed"
                            : outcome.state == JOB_SUCCEEDED ? "succeeded"
                                                             : "active");
    if (outcome.state == JOB_RUNNING &&
        tree_integer(pods, 0, "ready") + tree_integer(pods, 0, "succeeded") >=
            batch_job_pod_count(spec))
        local_run_count(counts, "ready");
    return 0;
}

static bool has_succeeded(const struct play *play)
{
    const json_t *targets = tree_get(play->spec, "successPolicy", "targetReplicatedJobs");
    bool all = true;
    bool any = false;
    TREE_EACH_ITEM (counts, play->counts) {
        const char *name = tree_string(counts, "name");
        if (json_array_size(targets) > 0 && !tree_contains_string(targets, name))
            continue;
        all &= has_reached(play, name, "Complete");
        any |= tree_integer(counts, 0, "succeeded") > 0;
    }
    return text_equal(tree_string(play->spec, "successPolicy", "operator"), "Any") ? any : all;
}

int job_set_play(const struct adapter *adapter, const json_t *mirror, const json_t *spec,
                 const struct adapter_run *run, struct adapter_step *step, struct error *error)
{
    const struct job_set_dialect *dialect = adapter->details;
    json_auto_t *status = json_object();
    json_auto_t *finished = finished_work_of_mirror(mirror);
    struct play play = {mirror,
                        spec,
                        run,
                        step,
                        path_ensure_array(status, dialect->jobs),
                        finished,
                        .outcome.state = JOB_PLACED};
    TREE_EACH_ITEM (job, tree_get(spec, "replicatedJobs")) {
        int64_t replicas = may_start(&play, job) ? pod_sets_read_count(job, "replicas", 1) : 0;
        json_t *counts =
            json_pack("{s:s, s:i, s:i, s:i, s:i, s:i}", "name", tree_string(job, "name"), "active",
                      0, "ready", 0, "succeeded", 0, "failed", 0, "suspended", 0);
        json_array_append_new(play.counts, counts);
        for (int64_t index = 0; index < replicas; index++)
            if (play_job(&play, job, index, counts, error) < 0)
                return -1;
    }
    if (play.outcome.state != JOB_FAILED && has_succeeded(&play))
        play.outcome.state = JOB_SUCCEEDED;
    local_run_check_deadline(step, run, tree_as_integer(path_get(mirror, adapter->deadline), 0),
                             &play.outcome);
    step->end_pods = true;
    local_run_report(adapter, mirror, run, &play.outcome, status, step);
    return 0;
}

int job_set_controller_step(const struct adapter *adapter, const json_t *mirror,
                            const struct adapter_run *run, struct adapter_step *step,
                            struct error *error)
{
    return job_set_play(adapter, mirror, tree_get(mirror, "spec"), run, step, error);
}
