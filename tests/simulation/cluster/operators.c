#include "tests/simulation/cluster/operators.h"

#include "common/base/text.h"
#include "tests/simulation/cluster/validation.h"
#include "tests/simulation/world/world.h"
#include "tests/unit/support.h"

/* An operator acts on its cache, so a pod can be created this long after its job has gone. */
#define CACHE_LAG 300

struct creation {
    struct storage *storage;
    const json_t *job;
    const json_t *template;
    const char *name;
};

struct census {
    int active;
    int ready;
    int succeeded;
    int failed;
    int terminating;
};

static const json_t *owner_of(const json_t *pod)
{
    return json_array_get(tree_get(pod, "metadata", "ownerReferences"), 0);
}

/* Of a job, or of a reference to one. */
static const char *plural_of(const json_t *job)
{
    return text_equal(tree_string(job, "kind"), "Job") ? "jobs" : "pytorchjobs";
}

static void create_pod(void *context)
{
    const struct creation *creation = context;
    /* An operator does not record an outcome while its own creates are under way. */
    const json_t *job = storage_refresh(creation->storage, plural_of(creation->job), creation->job);
    if (storage_get(creation->storage, "pods", creation->name) || validation_outcome(job))
        return;
    json_t *pod = json_deep_copy(creation->template);
    json_object_update_new(
        pod, test_json("{'apiVersion': 'v1', 'kind': 'Pod', 'status': {'phase': 'Pending'}}"));
    json_object_update_new(
        tree_ensure(pod, "metadata"),
        test_json("{'name': '%s', 'namespace': 'default', 'ownerReferences': [{'apiVersion': '%s',"
                  " 'kind': '%s', 'name': '%s', 'uid': '%s', 'controller': true}]}",
                  creation->name, tree_string(creation->job, "apiVersion"),
                  tree_string(creation->job, "kind"), storage_name_of(creation->job),
                  storage_uid_of(creation->job)));
    storage_put(creation->storage, "pods", pod);
}

/* Creates the pod if it is missing, or deletes it if the job is suspended, and counts it. */
static void keep_pod(struct creation wanted, bool is_suspended, struct census *census)
{
    const json_t *pod = storage_get(wanted.storage, "pods", wanted.name);
    const char *phase = tree_string(pod, "status", "phase");
    if (!pod && !is_suspended) {
        struct creation *creation = world_allocate(sizeof *creation);
        *creation = wanted;
        world_after(NULL, world_between(1, world_chance(80) ? 10 : CACHE_LAG), create_pod,
                    creation);
    }
    if (!text_equal(tree_string(owner_of(pod), "uid"), storage_uid_of(wanted.job)))
        return;
    if (storage_is_deleting(pod)) {
        census->terminating += storage_pod_is_live(pod);
    } else if (is_suspended && storage_pod_is_live(pod)) {
        storage_delete(wanted.storage, "pods", pod);
    } else {
        census->active += storage_pod_is_live(pod);
        census->ready += text_equal(phase, "Running");
        census->succeeded += text_equal(phase, "Succeeded");
        census->failed += text_equal(phase, "Failed");
    }
}

static void set_condition(json_t *status, const char *type, bool truth)
{
    if (!tree_get(status, "conditions"))
        tree_set(status, json_array(), "conditions");
    json_t *condition = tree_find(tree_get(status, "conditions"), "type", type);
    if (condition)
        tree_set_string(condition, truth ? "True" : "False", "status");
    else if (truth)
        json_array_append_new(
            tree_get(status, "conditions"),
            test_json("{'type': '%s', 'status': 'True', 'reason': 'Job%s', 'message': '',"
                      " 'lastTransitionTime': '%s'}",
                      type, type, clock_format(clock_now()).text));
}

static void set_time_once(json_t *status, const char *member)
{
    if (!tree_get(status, member))
        tree_set_string(status, clock_format(clock_now()).text, member);
}

static void set_counts(json_t *status, struct census census)
{
    tree_set(status, census.active ? json_integer(census.active) : NULL, "active");
    tree_set(status, census.succeeded ? json_integer(census.succeeded) : NULL, "succeeded");
    tree_set(status, census.failed ? json_integer(census.failed) : NULL, "failed");
}

/* New reference. */
static json_t *begin_status(const json_t *job, bool is_suspended)
{
    json_t *status =
        tree_get(job, "status") ? json_deep_copy(tree_get(job, "status")) : json_object();
    set_condition(status, "Suspended", is_suspended);
    if (!is_suspended)
        set_time_once(status, "startTime");
    return status;
}

static void run_job(struct storage *storage, const json_t *job)
{
    bool is_suspended = tree_is_true(job, "spec", "suspend");
    struct census census = {.succeeded = (int)tree_integer(job, 0, "status", "succeeded")};
    const char *name = world_format("%s-%.5s", storage_name_of(job), storage_uid_of(job));
    if (!census.succeeded)
        keep_pod((struct creation){storage, job, tree_get(job, "spec", "template"), name},
                 is_suspended, &census);
    json_t *status = begin_status(job, is_suspended);
    set_counts(status, census);
    tree_set(status, json_integer(census.ready), "ready");
    tree_set(status, json_integer(census.terminating), "terminating");
    set_condition(status, "SuccessCriteriaMet", census.succeeded);
    set_condition(status, "Complete", census.succeeded);
    set_condition(status, "FailureTarget", census.failed);
    set_condition(status, "Failed", census.failed);
    if (census.succeeded)
        set_time_once(status, "completionTime");
    storage_set_status(storage, "jobs", job, status);
}

void operators_run_jobs(struct storage *storage)
{
    MAP_EACH (json_t, job, storage_objects(storage, "jobs"))
        if (!validation_outcome(job) && !tree_get(job, "spec", "managedBy"))
            run_job(storage, job);
}

static struct census keep_replicas(struct storage *storage, const json_t *job, const char *role,
                                   const char *suffix)
{
    const json_t *spec = tree_get(job, "spec", "pytorchReplicaSpecs", role);
    struct census census = {0};
    for (int index = 0; index < tree_integer(spec, 0, "replicas"); index++)
        keep_pod((struct creation){storage, job, tree_get(spec, "template"),
                                   world_format("%s-%s-%d", storage_name_of(job), suffix, index)},
                 tree_is_true(job, "spec", "runPolicy", "suspend"), &census);
    census.active = census.ready; /* this operator counts only pods that run */
    return census;
}

static void run_pytorch_job(struct storage *storage, const json_t *job)
{
    struct census master = keep_replicas(storage, job, "Master", "master");
    struct census workers = keep_replicas(storage, job, "Worker", "worker");
    json_t *status = begin_status(job, tree_is_true(job, "spec", "runPolicy", "suspend"));
    set_counts(tree_ensure(status, "replicaStatuses", "Master"), master);
    set_counts(tree_ensure(status, "replicaStatuses", "Worker"), workers);
    bool has_ended = master.succeeded || master.failed || workers.failed;
    set_condition(status, "Created", true);
    set_condition(status, "Running", master.active && !has_ended);
    set_condition(status, master.succeeded ? "Succeeded" : "Failed", has_ended);
    if (has_ended)
        set_time_once(status, "completionTime");
    storage_set_status(storage, "pytorchjobs", job, status);
}

void operators_run_pytorch_jobs(struct storage *storage)
{
    MAP_EACH (json_t, job, storage_objects(storage, "pytorchjobs"))
        if (!validation_outcome(job) && !tree_get(job, "spec", "runPolicy", "managedBy"))
            run_pytorch_job(storage, job);
}

void operators_collect_garbage(struct storage *storage)
{
    MAP_EACH (json_t, pod, storage_objects(storage, "pods")) {
        const json_t *owner = owner_of(pod);
        const json_t *job = storage_get(storage, plural_of(owner), tree_string(owner, "name"));
        if (!text_equal(storage_uid_of(job), tree_string(owner, "uid")))
            storage_delete(storage, "pods", pod);
    }
}
