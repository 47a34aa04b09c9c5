#include <string.h>

#include "common/base/text.h"
#include "tests/simulation/cluster/operators/operators.h"
#include "tests/simulation/cluster/operators/parts.h"
#include "tests/simulation/cluster/pods.h"
#include "tests/simulation/cluster/validation.h"
#include "tests/simulation/world/world.h"

enum {
    MOST_REPLICAS = 8
};

struct census {
    int running;
    int succeeded;
    int failed;
    bool is_retried;
};

/* This operator counts a running pod that is being deleted as failed, even one that it deleted. */
static void count_pod(const json_t *pod, struct census *census)
{
    const char *phase = tree_string(pod, "status", "phase");
    bool runs = text_equal(phase, "Running");
    census->running += runs && !storage_is_deleting(pod);
    census->succeeded += text_equal(phase, "Succeeded");
    census->failed += text_equal(phase, "Failed") || (runs && storage_is_deleting(pod));
}

static struct census keep_replicas(struct storage *storage, const json_t *job, const char *role,
                                   const char *suffix, json_t *status)
{
    const json_t *spec = tree_get(job, "spec", "pytorchReplicaSpecs", role);
    bool is_suspended = tree_is_true(job, "spec", "runPolicy", "suspend");
    struct census census = {.is_retried = !text_equal(tree_string(spec, "restartPolicy"), "Never")};
    if (!spec)
        return census;
    for (int index = 0; index < MOST_REPLICAS; index++) {
        SCOPED_FREE char *name = text_format("%s-%s-%d", storage_name_of(job), suffix, index);
        const json_t *pod = storage_get(storage, "pods", name);
        bool is_wanted = !is_suspended && index < tree_integer(spec, 0, "replicas");
        if (!pod && is_wanted)
            parts_create_pod(storage, job, tree_get(spec, "template"),
                             world_text(name, strlen(name)), index);
        if (!parts_owns(job, pod))
            continue;
        if (!is_suspended)
            count_pod(pod, &census);
        if (!is_wanted ||
            (census.is_retried && text_equal(tree_string(pod, "status", "phase"), "Failed")))
            pods_delete(storage, pod, PODS_OWN_GRACE);
    }
    json_t *counts = tree_ensure(status, "replicaStatuses", role);
    parts_set_count(counts, "active", census.running);
    parts_set_count(counts, "succeeded", census.succeeded);
    parts_set_count(counts, "failed", census.failed);
    return census;
}

static void run_pytorch_job(struct storage *storage, const json_t *job)
{
    json_t *status = parts_begin_status(job, tree_is_true(job, "spec", "runPolicy", "suspend"));
    struct census master = keep_replicas(storage, job, "Master", "master", status);
    struct census workers = keep_replicas(storage, job, "Worker", "worker", status);
    struct census leaders = tree_get(status, "replicaStatuses", "Master") ? master : workers;
    bool has_failed_pod = master.failed || workers.failed;
    bool has_ended = leaders.succeeded || (has_failed_pod && !workers.is_retried);
    parts_set_condition(status, "Created", true);
    if (leaders.running || has_failed_pod || has_ended) {
        parts_set_condition(status, "Running", !has_failed_pod && !has_ended);
        parts_set_condition(status, "Restarting", has_failed_pod && !has_ended);
    }
    parts_set_condition(status, leaders.succeeded ? "Succeeded" : "Failed", has_ended);
    if (has_ended)
        parts_set_time_once(status, "completionTime");
    storage_set_status(storage, "pytorchjobs", job, status);
}

void operators_run_pytorch_jobs(struct storage *storage)
{
    MAP_EACH (json_t, job, storage_objects(storage, "pytorchjobs"))
        if (!validation_outcome(job) && !tree_get(job, "spec", "runPolicy", "managedBy"))
            run_pytorch_job(storage, job);
}
