#include "common/base/text.h"
#include "tests/simulation/cluster/operators/operators.h"
#include "tests/simulation/cluster/operators/parts.h"
#include "tests/simulation/cluster/validation.h"
#include "tests/simulation/world/world.h"
#include "tests/unit/support.h"

static const char *child_name(const json_t *job_set, const json_t *stage)
{
    return world_format("%s-%s-0", storage_name_of(job_set), tree_string(stage, "name"));
}

/* `stage` is anything with a stage's name. */
static const json_t *find_child(struct storage *storage, const json_t *job_set, const json_t *stage)
{
    const json_t *job = storage_get(storage, "jobs", child_name(job_set, stage));
    return parts_owns(job_set, job) ? job : NULL;
}

/* A suspended JobSet gets its Jobs too, suspended. */
static void keep_child(struct storage *storage, const json_t *job_set, const json_t *stage)
{
    TREE_EACH_ITEM (dependency, tree_get(stage, "dependsOn"))
        if (!validation_has_condition(find_child(storage, job_set, dependency), "Complete"))
            return;
    const char *name = child_name(job_set, stage);
    const json_t *holder = storage_get(storage, "jobs", name);
    if (holder && (!parts_owns(job_set, holder) || validation_outcome(holder)))
        return;
    json_t *job =
        holder ? json_deep_copy(holder)
               : parts_make_child(job_set, tree_get(stage, "template"), "batch/v1", "Job", name);
    tree_ensure(job, "status");
    tree_set(job, json_boolean(tree_is_true(job_set, "spec", "suspend")), "spec", "suspend");
    storage_put(storage, "jobs", job);
}

static json_t *describe_stage(const json_t *stage, const json_t *job)
{
    bool is_active = job && !validation_outcome(job);
    int64_t up =
        tree_integer(job, 0, "status", "succeeded") + tree_integer(job, 0, "status", "ready");
    return test_json(
        "{'name': '%s', 'active': %d, 'ready': %d, 'suspended': %d, 'succeeded': %d,"
        " 'failed': %d}",
        tree_string(stage, "name"), is_active && tree_integer(job, 0, "status", "active") > 0,
        is_active && up >= tree_integer(job, 1, "spec", "parallelism"),
        is_active && tree_is_true(job, "spec", "suspend"),
        validation_has_condition(job, "Complete"), validation_has_condition(job, "Failed"));
}

static void run_job_set(struct storage *storage, const json_t *job_set)
{
    json_t *counts = json_array();
    bool has_completed = true, has_failed = false;
    TREE_EACH_ITEM (stage, tree_get(job_set, "spec", "replicatedJobs")) {
        const json_t *job = find_child(storage, job_set, stage);
        json_array_append_new(counts, describe_stage(stage, job));
        has_completed &= validation_has_condition(job, "Complete");
        has_failed |= validation_has_condition(job, "Failed");
        keep_child(storage, job_set, stage);
    }
    json_t *status = parts_begin_status(job_set, tree_is_true(job_set, "spec", "suspend"));
    tree_remove(status, "startTime");
    tree_set(status, json_integer(0), "restarts");
    tree_set(status, counts, "replicatedJobsStatus");
    parts_set_condition(status, "Completed", has_completed);
    parts_set_condition(status, "Failed", has_failed);
    storage_set_status(storage, "jobsets", job_set, status);
}

void operators_run_job_sets(struct storage *storage)
{
    MAP_EACH (json_t, job_set, storage_objects(storage, "jobsets"))
        if (!validation_outcome(job_set) && !tree_get(job_set, "spec", "managedBy"))
            run_job_set(storage, job_set);
}
