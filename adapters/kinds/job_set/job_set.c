/* JobSet. */
#include "adapters/kinds/job_set/job_set.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "adapters/comparison.h"
#include "adapters/kinds/batch/batch_job.h"
#include "adapters/kinds/job_set/stages.h"
#include "adapters/paths.h"
#include "adapters/pod_template.h"
#include "common/base/text.h"

static const struct field dependency_fields[] = {
    {"name", FIELD_STRING, .flags = FIELD_REQUIRED},
    {"status", FIELD_STRING, FIELD_REQUIRED, .choices = FIELD_CHOICES("Ready", "Complete")},
    {0},
};

static const struct field job_template_fields[] = {
    {"metadata", FIELD_OBJECT, .members = fields_of_metadata},
    {"spec", FIELD_OBJECT, FIELD_REQUIRED | FIELD_EVOLVING, batch_job_spec_fields,
     .check = batch_job_check_spec},
    {0},
};

static const struct field replicated_job_fields[] = {
    {"name", FIELD_STRING, FIELD_REQUIRED, .form = NAME_DNS_LABEL},
    {"groupName", FIELD_STRING, .form = NAME_DNS_1035},
    {"replicas", FIELD_INTEGER, .maximum = POD_LIMIT},
    {"dependsOn", FIELD_OBJECT, FIELD_LIST, .members = dependency_fields},
    {"template", FIELD_OBJECT, FIELD_REQUIRED, .members = job_template_fields},
    {0},
};

static const struct field success_policy_fields[] = {
    {"operator", FIELD_STRING, FIELD_REQUIRED, .choices = FIELD_CHOICES("All", "Any")},
    {"targetReplicatedJobs", FIELD_STRING, .flags = FIELD_LIST},
    {0},
};

static const struct field startup_policy_fields[] = {
    {"startupPolicyOrder", FIELD_STRING, FIELD_REQUIRED,
     .choices = FIELD_CHOICES("AnyOrder", "InOrder")},
    {0},
};

const struct field job_set_spec_fields[] = {
    {"replicatedJobs", FIELD_OBJECT, FIELD_LIST | FIELD_REQUIRED | FIELD_EVOLVING,
     .members = replicated_job_fields},
    {"successPolicy", FIELD_OBJECT, .members = success_policy_fields},
    {"startupPolicy", FIELD_OBJECT, .members = startup_policy_fields},
    {"coordinator", .type = FIELD_OBJECT},
    {"failurePolicy", .type = FIELD_OBJECT},
    {"managedBy", .type = FIELD_STRING},
    {"network", .type = FIELD_OBJECT},
    {"suspend", .type = FIELD_BOOLEAN},
    {"ttlSecondsAfterFinished", .type = FIELD_INTEGER},
    {"volumeClaimPolicies", FIELD_OBJECT, .flags = FIELD_LIST},
    {0},
};

int job_set_check_spec(json_t *spec, const char *path, struct findings *findings,
                       struct error *error)
{
    (void)findings;
    TREE_EACH_ITEM (target, tree_get(spec, "successPolicy", "targetReplicatedJobs")) {
        if (tree_find(tree_get(spec, "replicatedJobs"), "name", tree_as_string(target)))
            continue;
        SCOPED_FREE char *field = text_format("%s.successPolicy.targetReplicatedJobs", path);
        return error_field(error, field, "there is no replicated job \"%.100s\"",
                           tree_as_string(target));
    }
    return 0;
}

/* True if another replicated job waits for this one to end. */
static bool prepares_others(const json_t *spec, const char *name)
{
    TREE_EACH_ITEM (job, tree_get(spec, "replicatedJobs"))
        if (text_equal(tree_string(tree_find(tree_get(job, "dependsOn"), "name", name), "status"),
                       "Complete"))
            return true;
    return false;
}

/* A restart makes every Job again, those that have succeeded too. These actions keep within
 * maxRestarts; any other may not. */
static bool may_restart(const json_t *spec)
{
    TREE_EACH_ITEM (rule, tree_get(spec, "failurePolicy", "rules")) {
        const char *action = tree_string(rule, "action");
        if (!text_equal(action, "FailJobSet") && !text_equal(action, "RestartJobSet") &&
            !text_equal(action, "RestartJob"))
            return true;
    }
    return tree_integer(spec, 0, "failurePolicy", "maxRestarts") > 0;
}

void job_set_list_pod_sets(const json_t *spec, const char *path, struct pod_sets *sets)
{
    bool in_order = text_equal(tree_string(spec, "startupPolicy", "startupPolicyOrder"), "InOrder");
    TREE_EACH_ITEM (job, tree_get(spec, "replicatedJobs")) {
        if (job_index > POD_SET_LIMIT)
            break;
        const json_t *job_spec = tree_get(job, "template", "spec");
        struct pod_set *set =
            pod_sets_add(sets, tree_string(job, "name"), tree_get(job_spec, "template"),
                         pod_sets_read_count(job, "replicas", 1) * batch_job_pod_count(job_spec),
                         "%s.replicatedJobs[%zu].template.spec.template", path, job_index);
        set->holder = job;
        set->starts_later =
            json_array_size(tree_get(job, "dependsOn")) > 0 || (in_order && job_index > 0);
        set->is_awaited = prepares_others(spec, set->name);
        set->completions = may_restart(spec) ? 0 : pod_sets_read_count(job, "replicas", 1);
    }
    stages_assign(sets);
}

static int check_dependencies(const struct pod_sets *sets, const struct pod_set *set,
                              struct error *error)
{
    TREE_EACH_ITEM (dependency, tree_get(set->holder, "dependsOn")) {
        const struct pod_set *earlier = sets->items;
        while (earlier < set && !text_equal(earlier->name, tree_string(dependency, "name")))
            earlier++;
        if (earlier == set)
            return error_field(error, set->path, "depends on \"%s\", which is not listed before it",
                               tree_string(dependency, "name"));
    }
    return 0;
}

int job_set_check_pod_sets(const struct pod_sets *sets, const char *name, struct findings *findings,
                           struct error *error)
{
    POD_SETS_EACH (set, sets) {
        if (pod_template_check_whole(set->template, set->path, findings, error) < 0 ||
            check_dependencies(sets, set, error) < 0)
            return -1;
        const json_t *spec = tree_get(set->holder, "template", "spec");
        SCOPED_FREE char *last =
            text_format("%s-%s-%" PRId64 "-%" PRId64 "-abcde", name, set->name,
                        MAX(0, pod_sets_read_count(set->holder, "replicas", 1) - 1),
                        MAX(0, pod_sets_read_count(spec, "completions", 1) - 1));
        if (strlen(last) > NAME_LABEL_LIMIT)
            return error_field(error, "metadata.name",
                               "is %zu too long: a pod name such as \"%s\" may have at most %d "
                               "characters",
                               strlen(last) - NAME_LABEL_LIMIT, last, NAME_LABEL_LIMIT);
    }
    return 0;
}

static void list_pod_sets(const struct adapter *adapter, const json_t *job, struct pod_sets *sets)
{
    (void)adapter;
    job_set_list_pod_sets(tree_get(job, "spec"), "spec", sets);
}

static int validate(const struct adapter *adapter, json_t *job, const char *name,
                    struct findings *findings, struct error *error)
{
    static const struct field spec = {"spec", FIELD_OBJECT, FIELD_REQUIRED | FIELD_EVOLVING,
                                      job_set_spec_fields, .check = job_set_check_spec};
    if (name_check(NAME_DNS_1035, name, "metadata.name", error) < 0 ||
        fields_check_member(job, "", &spec, findings, error) < 0)
        return -1;
    struct pod_sets sets = {0};
    list_pod_sets(adapter, job, &sets);
    return job_set_check_pod_sets(&sets, name, findings, error);
}

static void write_defaults(const struct adapter *adapter, json_t *spec)
{
    (void)adapter;
    comparison_fill(spec,
                    "{\"successPolicy\":{\"operator\":\"All\"},"
                    "\"startupPolicy\":{\"startupPolicyOrder\":\"AnyOrder\"},"
                    "\"failurePolicy\":{\"restartStrategy\":\"Recreate\"},"
                    "\"network\":{\"enableDNSHostnames\":true,\"publishNotReadyAddresses\":true}}");
    TREE_EACH_ITEM (job, tree_get(spec, "replicatedJobs")) {
        comparison_fill(job, "{\"replicas\":1,\"groupName\":\"default\"}");
        json_t *job_spec = tree_get(job, "template", "spec");
        comparison_fill(job_spec, "{\"completionMode\":\"Indexed\","
                                  "\"template\":{\"spec\":{\"restartPolicy\":\"OnFailure\"}}}");
        batch_job_write_defaults(job_spec);
    }
    TREE_EACH_ITEM (rule, tree_get(spec, "failurePolicy", "rules"))
        if (!tree_get(rule, "name"))
            tree_set(rule, json_sprintf("failurePolicyRule%zu", rule_index), "name");
    TREE_EACH_ITEM (policy, tree_get(spec, "volumeClaimPolicies"))
        comparison_fill(policy, "{\"retentionPolicy\":{\"whenDeleted\":\"Delete\"}}");
}

char *job_set_name_child(const char *name, const json_t *replicated_job, int64_t index)
{
    return text_format("%s-%s-%" PRId64, name, tree_string(replicated_job, "name"), index);
}

char *job_set_name_claim(const char *name, const json_t *template)
{
    return text_format("%s-%s", tree_string(template, "metadata", "name"), name);
}

bool job_set_child_is_indexed(const json_t *spec)
{
    return !text_equal(tree_string(spec, "completionMode"), "NonIndexed");
}

void job_set_list_claims(const json_t *spec, const char *name, struct references *references)
{
    TREE_EACH_ITEM (policy, tree_get(spec, "volumeClaimPolicies")) {
        TREE_EACH_ITEM (template, tree_get(policy, "templates")) {
            SCOPED_FREE char *claim = job_set_name_claim(name, template);
            references_note_made(references, "PersistentVolumeClaim", "%s", claim);
        }
    }
}

static void list_made_objects(const struct adapter *adapter, const json_t *job, const char *name,
                              struct references *references)
{
    (void)adapter;
    job_set_list_claims(tree_get(job, "spec"), name, references);
}

/* The nodes are the pods of the largest replicated job that no other waits for. */
static int scale(const struct adapter *adapter, json_t *job, int64_t nodes, struct error *error)
{
    (void)error;
    json_t *jobs = path_ensure_array(tree_ensure(job, "spec"), "replicatedJobs");
    if (json_array_size(jobs) == 0)
        json_array_append_new(jobs, json_pack("{s:s}", "name", "workers"));
    TREE_EACH_ITEM (replicated, jobs)
        tree_ensure(replicated, "template", "spec", "template");
    struct pod_sets sets = {0};
    list_pod_sets(adapter, job, &sets);
    const struct pod_set *largest = NULL;
    POD_SETS_EACH (set, &sets)
        if (!set->is_awaited && (!largest || set->count > largest->count))
            largest = set;
    if (nodes == 0 || !largest)
        return 0;
    json_t *spec = tree_get(largest->holder, "template", "spec");
    int64_t each = batch_job_pod_count(spec);
    bool adds_jobs =
        tree_integer(largest->holder, 1, "replicas") > 1 && each > 0 && nodes % each == 0;
    tree_set(largest->holder, json_integer(adds_jobs ? nodes / each : 1), "replicas");
    if (!adds_jobs)
        batch_job_set_pod_count(spec, nodes);
    return 0;
}

/* A child Job that deleted itself would be made, and run, again. */
static int finish_mirror(const struct adapter *adapter, const struct mirror_draft *draft,
                         struct error *error)
{
    (void)adapter;
    (void)error;
    POD_SETS_EACH (set, draft->sets)
        tree_remove(set->holder, "template", "spec", "ttlSecondsAfterFinished");
    return 0;
}

struct adapter_observation job_set_observe(const struct adapter *adapter, const json_t *status)
{
    const struct job_set_dialect *dialect = adapter->details;
    bool has_started = false;
    TREE_EACH_ITEM (counts, tree_get(status, dialect->jobs))
        has_started |=
            tree_integer(counts, 0, "ready") > 0 || tree_integer(counts, 0, "succeeded") > 0;
    return status_observe(status, dialect->succeeded, has_started);
}

void job_set_translate(const struct adapter *adapter, const json_t *origin,
                       const struct adapter_view *view, json_t *status)
{
    (void)origin;
    const struct job_set_dialect *dialect = adapter->details;
    const struct status_edit edit = {status, view, .update_times = false};
    status_copy_members(&edit);
    if (!view->remote && view->state == JOB_PLACED)
        status_clear_members(&edit);
    if (!view->remote || job_state_is_finished(view->state)) {
        TREE_EACH_ITEM (counts, tree_get(status, dialect->jobs)) {
            tree_set(counts, json_integer(0), "active");
            tree_set(counts, json_integer(0), "ready");
            if (!job_state_is_finished(view->state))
                tree_set(counts, json_integer(0), "failed");
        }
    }
    status_set_suspension(&edit, "Suspended", "Resumed");
    if (view->state == JOB_SUCCEEDED)
        status_declare(&edit, dialect->succeeded, "AllJobsCompleted", "The job succeeded.");
    else if (view->state == JOB_FAILED)
        status_declare(&edit, "Failed", "FailedJobs", "The job failed.");
}

static void translate(const struct adapter *adapter, const json_t *origin,
                      const struct adapter_view *view, json_t *status)
{
    job_set_translate(adapter, origin, view, status);
    tree_set(status, json_integer(tree_integer(status, 0, "restarts")), "restarts");
    tree_set_string(status,
                    view->state == JOB_SUCCEEDED ? "Completed"
                    : view->state == JOB_FAILED  ? "Failed"
                                                 : NULL,
                    "terminalState");
}

int64_t job_set_count_succeeded(const struct adapter *adapter, const json_t *status,
                                const char *name)
{
    const struct job_set_dialect *dialect = adapter->details;
    int64_t succeeded = 0;
    TREE_EACH_ITEM (counts, tree_get(status, dialect->jobs))
        if (!name || text_equal(tree_string(counts, "name"), name))
            succeeded += pod_sets_read_count(counts, "succeeded", 0);
    return succeeded;
}

int64_t job_set_pods_wanted(const struct adapter *adapter, const json_t *status,
                            const struct pod_set_placement *set)
{
    int64_t left = MAX(0, set->completions - job_set_count_succeeded(adapter, status, set->name));
    return set->count * left / set->completions;
}

bool job_set_has_failed_job(const struct adapter *adapter, const json_t *status)
{
    const struct job_set_dialect *dialect = adapter->details;
    TREE_EACH_ITEM (counts, tree_get(status, dialect->jobs))
        if (pod_sets_read_count(counts, "failed", 0) > 0)
            return true;
    return false;
}

void job_set_count_jobs(const struct adapter *adapter, const json_t *spec, enum job_state state,
                        json_t *status)
{
    const struct job_set_dialect *dialect = adapter->details;
    TREE_EACH_ITEM (job, tree_get(spec, "replicatedJobs")) {
        json_int_t jobs = pod_sets_read_count(job, "replicas", 1);
        json_int_t running = state == JOB_RUNNING ? jobs : 0;
        json_array_append_new(path_ensure_array(status, dialect->jobs),
                              json_pack("{s:s, s:I, s:I, s:I, s:I, s:i}", "name",
                                        tree_string(job, "name"), "active", running, "ready",
                                        running, "succeeded", state == JOB_SUCCEEDED ? jobs : 0,
                                        "failed", state == JOB_FAILED ? jobs : 0, "suspended", 0));
    }
}

static void count_pods(const struct adapter *adapter, const json_t *mirror, enum job_state state,
                       json_t *status)
{
    job_set_count_jobs(adapter, tree_get(mirror, "spec"), state, status);
}

static json_t *read_job_set(const json_t *mirror)
{
    return json_incref(tree_get(mirror, "spec"));
}

static const struct adapter_operations operations = {
    .validate = validate,
    .pod_sets = list_pod_sets,
    .label_pods = job_set_label_pods,
    .scale = scale,
    .observe = job_set_observe,
    .translate = translate,
    .write_defaults = write_defaults,
    .made_objects = list_made_objects,
    .count_pods = count_pods,
    .finish_mirror = finish_mirror,
    .read_job_set = read_job_set,
    .pods_wanted = job_set_pods_wanted,
};

static const struct job_set_dialect own_dialect = {"replicatedJobsStatus", "Completed"};

const struct adapter job_set_adapter = {
    ADAPTER_KIND("jobset.x-k8s.io", "v1alpha2", "JobSet", "jobsets", "jobset", false),
    &operations,
    &own_dialect,
    .suspend = "spec.suspend",
    .managed_by = "spec.managedBy",
    .ttl = "spec.ttlSecondsAfterFinished",
};
