/* batch/v1 Job. */
#include "adapters/kinds/batch/batch_job.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "adapters/comparison.h"
#include "adapters/kinds/batch/index_set.h"
#include "adapters/pod_labels.h"
#include "adapters/pod_template.h"
#include "adapters/status.h"
#include "common/base/text.h"

#define MIN_PARALLELISM "kueue.x-k8s.io/job-min-parallelism"
#define COMPLETIONS_FOLLOW "kueue.x-k8s.io/job-completions-equal-parallelism"

const struct field batch_job_spec_fields[] = {
    {"template", FIELD_OBJECT, FIELD_REQUIRED, .members = pod_template_fields},
    {"parallelism", FIELD_INTEGER, .maximum = POD_LIMIT},
    {"completions", .type = FIELD_INTEGER},
    {"completionMode", FIELD_STRING, .choices = FIELD_CHOICES("NonIndexed", "Indexed")},
    {"activeDeadlineSeconds", FIELD_INTEGER, .minimum = 1},
    {"backoffLimit", .type = FIELD_INTEGER},
    {"backoffLimitPerIndex", .type = FIELD_INTEGER},
    {"maxFailedIndexes", .type = FIELD_INTEGER},
    {"managedBy", .type = FIELD_STRING},
    {"manualSelector", .type = FIELD_BOOLEAN},
    {"podFailurePolicy", .type = FIELD_OBJECT},
    {"podReplacementPolicy", FIELD_STRING,
     .choices = FIELD_CHOICES("TerminatingOrFailed", "Failed")},
    {"selector", .type = FIELD_OBJECT},
    {"successPolicy", .type = FIELD_OBJECT},
    {"suspend", .type = FIELD_BOOLEAN},
    {"ttlSecondsAfterFinished", .type = FIELD_INTEGER},
    {0},
};

bool batch_job_is_indexed(const json_t *spec)
{
    return text_equal(tree_string(spec, "completionMode"), "Indexed");
}

int batch_job_check_spec(json_t *spec, const char *path, struct findings *findings,
                         struct error *error)
{
    (void)findings;
    const char *policy = tree_string(spec, "template", "spec", "restartPolicy");
    SCOPED_FREE char *policy_path = text_format("%s.template.spec.restartPolicy", path);
    if (text_equal(policy, "Always"))
        return error_field(error, policy_path, "must be Never or OnFailure");
    if (tree_get(spec, "podFailurePolicy") && text_equal(policy, "OnFailure"))
        return error_field(error, policy_path, "must be Never with a podFailurePolicy");
    return 0;
}

int64_t batch_job_pod_count(const json_t *spec)
{
    int64_t parallelism = pod_sets_read_count(spec, "parallelism", 1);
    return MIN(parallelism, pod_sets_read_count(spec, "completions", parallelism));
}

int64_t batch_job_completions(const json_t *spec, bool indexed)
{
    bool is_queue = tree_get(spec, "parallelism") && !indexed;
    return tree_integer(spec, is_queue ? -1 : batch_job_pod_count(spec), "completions");
}

void batch_job_set_pod_count(json_t *spec, int64_t count)
{
    int64_t parallelism = pod_sets_read_count(spec, "parallelism", 1);
    int64_t completions = pod_sets_read_count(spec, "completions", parallelism);
    if (completions <= parallelism || completions < count)
        tree_set(spec, json_integer(count), "completions");
    tree_set(spec, json_integer(count), "parallelism");
}

static int check_name(const char *name, const json_t *spec, struct error *error)
{
    if (name_check(NAME_DNS_SUBDOMAIN, name, "metadata.name", error) < 0)
        return -1;
    if (strlen(name) > NAME_LABEL_LIMIT)
        return error_field(error, "metadata.name",
                           "may have at most %d characters, since it becomes a label of the pods",
                           NAME_LABEL_LIMIT);
    SCOPED_FREE char *host =
        text_format("%s-%" PRId64, name, MAX(0, tree_integer(spec, 1, "completions") - 1));
    const char *fault = batch_job_is_indexed(spec) ? name_fault(NAME_DNS_LABEL, host) : NULL;
    return fault ? error_field(error, "metadata.name", "the host name \"%s\" %s", host, fault) : 0;
}

static bool completions_follow(const json_t *job)
{
    return text_equal(tree_string(job, "metadata", "annotations", COMPLETIONS_FOLLOW), "true");
}

static int check_shrinking(const json_t *job, struct error *error)
{
    const json_t *spec = tree_get(job, "spec");
    const json_t *minimum = tree_get(job, "metadata", "annotations", MIN_PARALLELISM);
    if (!minimum)
        return 0;
    int64_t least;
    if (!text_to_integer(tree_as_string(minimum), &least) || least < 1 ||
        least > batch_job_pod_count(spec))
        return error_field(error, "metadata.annotations",
                           "%s must be a number from 1 to the job's %" PRId64 " pods",
                           MIN_PARALLELISM, batch_job_pod_count(spec));
    /* Otherwise a shrunk job would succeed with most of its work left out. */
    if (completions_follow(job) &&
        tree_integer(spec, 1, "completions") != tree_integer(spec, 1, "parallelism"))
        return error_field(error, "spec.completions", "must equal parallelism when %s is true",
                           COMPLETIONS_FOLLOW);
    return 0;
}

static int validate(const struct adapter *adapter, json_t *job, const char *name,
                    struct findings *findings, struct error *error)
{
    (void)adapter;
    static const struct field field = {"spec", FIELD_OBJECT, FIELD_REQUIRED | FIELD_EVOLVING,
                                       batch_job_spec_fields, .check = batch_job_check_spec};
    if (fields_check_member(job, "", &field, findings, error) < 0 ||
        pod_template_check_whole(tree_get(job, "spec", "template"), "spec.template", findings,
                                 error) < 0)
        return -1;
    const json_t *spec = tree_get(job, "spec");
    if (!*tree_string(spec, "template", "spec", "restartPolicy"))
        return error_field(error, "spec.template.spec.restartPolicy",
                           "is required: Never or OnFailure");
    if (batch_job_is_indexed(spec) && tree_get(spec, "parallelism") &&
        !tree_get(spec, "completions"))
        return error_field(error, "spec.completions", "is required when completionMode is Indexed");
    return check_shrinking(job, error) < 0 ? -1 : check_name(name, spec, error);
}

static void list_pod_sets(const struct adapter *adapter, const json_t *job, struct pod_sets *sets)
{
    (void)adapter;
    json_t *spec = tree_get(job, "spec");
    struct pod_set *set = pod_sets_add(sets, "main", tree_get(spec, "template"),
                                       batch_job_pod_count(spec), "spec.template");
    set->holder = spec;
    int64_t completions = batch_job_completions(spec, batch_job_is_indexed(spec));
    set->completions = completions < 0 ? 1 : MIN(completions, INT32_MAX);
    int64_t least;
    if (text_to_integer(tree_string(job, "metadata", "annotations", MIN_PARALLELISM), &least) &&
        least >= 1 && least < set->count) {
        set->minimum_count = least;
        /* Other completions would share the work out anew, and undo what is finished. */
        set->growth_limit = completions_follow(job) ? 0 : set->count;
        sets->elastic = true;
    }
}

/* A work queue has one completion, however many pods it has. The controller makes no more after
 * that, and lets the others finish. */
static int64_t pods_wanted(const struct adapter *adapter, const json_t *status,
                           const struct pod_set_placement *set)
{
    (void)adapter;
    int64_t succeeded = pod_sets_read_count(status, "succeeded", 0);
    if (set->completions == 1)
        return succeeded > 0 ? pod_sets_read_count(status, "active", 0) : INT64_MAX;
    SCOPED(index_set_release) struct index_set failed = {0};
    index_set_add_text(&failed, tree_string(status, "failedIndexes"), set->completions);
    return MAX(0, set->completions - succeeded - index_set_size(&failed));
}

/* The controller deletes the surplus, pods that have not started first, and counts none as failed.
 */
static void resize(const struct adapter *adapter, json_t *mirror, const struct pod_set *set,
                   int64_t count, const struct pod_list *pods)
{
    (void)adapter;
    (void)mirror;
    (void)pods;
    tree_set(set->holder, json_integer(count), "parallelism");
}

static int scale(const struct adapter *adapter, json_t *job, int64_t nodes, struct error *error)
{
    (void)adapter;
    (void)error;
    json_t *pod = tree_ensure(job, "spec", "template", "spec");
    if (!tree_get(pod, "restartPolicy"))
        tree_set_string(pod, "Never", "restartPolicy");
    if (nodes == 0)
        return 0;
    json_t *spec = tree_get(job, "spec");
    bool is_work_queue = tree_get(spec, "parallelism") && !tree_get(spec, "completions") &&
                         !batch_job_is_indexed(spec);
    if (is_work_queue)
        tree_set(spec, json_integer(nodes), "parallelism");
    else
        batch_job_set_pod_count(spec, nodes);
    return 0;
}

/* An API server writes these, and refuses a new Job that has another Job's. */
static const char *const generated_labels[] = {"controller-uid",
                                               "batch.kubernetes.io/controller-uid", "job-name",
                                               "batch.kubernetes.io/job-name"};

static void remove_generated_labels(json_t *object)
{
    for (size_t index = 0; index < COUNT_OF(generated_labels); index++)
        tree_remove(object, "metadata", "labels", generated_labels[index]);
}

void batch_job_label_pods(const char *name, struct pod_labels *labels)
{
    SCOPED_FREE char *uid = text_format(POD_LABEL_UNKNOWN "%s", name ? name : "");
    for (size_t index = 0; index < COUNT_OF(generated_labels); index++) {
        const char *key = generated_labels[index];
        if (name)
            pod_labels_put(labels, POD_LABEL_OWN, key, text_ends_with(key, "name") ? name : uid);
        else
            pod_labels_put_varying(labels, key);
    }
}

static void label_pods(const struct adapter *adapter, const json_t *job, const struct pod_set *set,
                       struct pod_labels *labels)
{
    (void)adapter;
    (void)set;
    if (!tree_is_true(job, "spec", "manualSelector"))
        batch_job_label_pods(tree_string(job, "metadata", "name"), labels);
    if (batch_job_is_indexed(tree_get(job, "spec")))
        pod_labels_put_varying(labels, BATCH_JOB_INDEX);
}

void batch_job_write_defaults(json_t *spec)
{
    if (!tree_get(spec, "parallelism"))
        comparison_fill(spec, "{\"parallelism\":1,\"completions\":1}");
    comparison_fill(spec, tree_get(spec, "backoffLimitPerIndex") ? "{\"backoffLimit\":2147483647}"
                                                                 : "{\"backoffLimit\":6}");
    comparison_fill(spec, tree_get(spec, "podFailurePolicy")
                              ? "{\"podReplacementPolicy\":\"Failed\"}"
                              : "{\"podReplacementPolicy\":\"TerminatingOrFailed\"}");
}

static void write_defaults(const struct adapter *adapter, json_t *spec)
{
    (void)adapter;
    batch_job_write_defaults(spec);
    comparison_fill(spec, "{\"completionMode\":\"NonIndexed\"}");
    if (tree_is_true(spec, "manualSelector"))
        return;
    tree_remove(spec, "selector");
    remove_generated_labels(tree_get(spec, "template"));
}

static int finish_mirror(const struct adapter *adapter, const struct mirror_draft *draft,
                         struct error *error)
{
    (void)adapter;
    (void)error;
    json_t *spec = tree_get(draft->mirror, "spec");
    if (!tree_is_true(spec, "manualSelector")) {
        tree_remove(spec, "selector");
        remove_generated_labels(draft->mirror);
        remove_generated_labels(tree_get(spec, "template"));
    }
    int64_t count = draft->sets->items[0].count;
    if (count == batch_job_pod_count(spec))
        return 0;
    tree_set(spec, json_integer(count), "parallelism");
    if (completions_follow(draft->origin))
        tree_set(spec, json_integer(count), "completions");
    return 0;
}

/* `active` also counts pods that are still pending, so it alone does not show a start. */
static struct adapter_observation observe(const struct adapter *adapter, const json_t *status)
{
    (void)adapter;
    bool has_started = tree_integer(status, tree_integer(status, 0, "active"), "ready") > 0 ||
                       tree_integer(status, 0, "succeeded") > 0 ||
                       tree_integer(status, 0, "failed") > 0;
    return status_observe(status, "Complete", has_started);
}

/* Neither condition is ever taken back, and the controller makes no pod after either. */
static struct adapter_observation observe_decision(const json_t *status)
{
    const json_t *success = status_condition(status, "SuccessCriteriaMet");
    const json_t *failure = status_condition(status, "FailureTarget");
    return failure ? status_observation(JOB_FAILED, failure)
                   : status_observation(success ? JOB_SUCCEEDED : JOB_RUNNING, success);
}

/* The controller decides the outcome before it has counted the pods that led to it. */
static int64_t count_ended(const struct adapter_view *view, const char *outcome)
{
    const json_t *uncounted = tree_get(view->remote, "uncountedTerminatedPods", outcome);
    return pod_sets_read_count(view->remote, outcome, 0) +
           (job_state_is_finished(view->state) ? (int64_t)json_array_size(uncounted) : 0);
}

/* An API server lets neither total fall. A mirror counts only its own failures, but starts with
 * the successes of the attempts before it. */
static void translate_counts(const struct adapter_view *view, json_t *status)
{
    const json_t *remote = view->remote;
    int64_t failed = pod_sets_read_count(view->before, "failed", 0) + count_ended(view, "failed");
    status_set_count(status, "failed", MAX(failed, tree_integer(status, 0, "failed")));
    status_set_count(status, "succeeded",
                     MAX(count_ended(view, "succeeded"), tree_integer(status, 0, "succeeded")));
    const json_t *live = job_state_is_finished(view->state) ? NULL : remote;
    int64_t active = pod_sets_read_count(live, "active", 0);
    status_set_count(status, "active", active);
    status_set_count(status, "terminating", tree_integer(live, 0, "terminating"));
    tree_set(status, json_integer(MIN(active, pod_sets_read_count(live, "ready", 0))), "ready");
    tree_remove(status, "uncountedTerminatedPods");
}

/* The end is written in one go, with the condition that must come before it. */
static void translate_end(const struct status_edit *edit)
{
    bool succeeded = edit->view->state == JOB_SUCCEEDED;
    const char *reason = succeeded ? "CompletionsReached" : "Failed";
    const char *message = succeeded ? "The job succeeded." : "The job failed.";
    const char *decision = succeeded ? "SuccessCriteriaMet" : "FailureTarget";
    status_declare(edit, decision, reason, message);
    /* The mirror may have got no further than that. */
    const json_t *decided = status_condition(edit->status, decision);
    status_declare(edit, succeeded ? "Complete" : "Failed", tree_string(decided, "reason"),
                   tree_string(decided, "message"));
    if (!succeeded)
        return;
    status_set_time_once(edit, "completionTime");
    /* The two may come from different clocks. Times in this form sort as text. */
    json_t *start = tree_get(edit->status, "startTime");
    if (strcmp(tree_string(edit->status, "completionTime"), tree_as_string(start)) < 0)
        tree_set(edit->status, json_deep_copy(start), "completionTime");
}

static void translate(const struct adapter *adapter, const json_t *origin,
                      const struct adapter_view *view, json_t *status)
{
    (void)origin;
    const struct status_edit edit = {status, view, .update_times = false};
    enum job_state recorded = observe(adapter, status).state;
    if (job_state_is_finished(recorded) && recorded != view->state)
        return;
    translate_counts(view, status);
    status_copy_member(&edit, "completedIndexes");
    status_copy_member(&edit, "failedIndexes");
    /* Another attempt runs those indexes again. */
    if (!job_state_is_finished(view->state) &&
        (!view->remote || view->state == JOB_STOPPING || status_is_overruled(adapter, view)))
        tree_remove(status, "failedIndexes");
    status_set_suspension(&edit, "JobSuspended", "JobResumed");
    /* The first start time is kept, since it may change only at certain moments. */
    if (tree_get(view->remote, "startTime") || view->state == JOB_RUNNING ||
        job_state_is_finished(view->state))
        status_set_time_once(&edit, "startTime");
    if (job_state_is_finished(view->state))
        translate_end(&edit);
}

static void count_pods(const struct adapter *adapter, const json_t *mirror, enum job_state state,
                       json_t *status)
{
    (void)adapter;
    const json_t *spec = tree_get(mirror, "spec");
    int64_t count = batch_job_pod_count(spec);
    int64_t completions = pod_sets_read_count(spec, "completions", count);
    if (state == JOB_RUNNING) {
        status_set_count(status, "active", count);
        status_set_count(status, "ready", count);
    } else if (state == JOB_FAILED) {
        status_set_count(status, "failed", count);
    } else {
        status_set_count(status, "succeeded", completions);
        if (batch_job_is_indexed(spec) && completions > 0)
            tree_set(status,
                     completions > 1 ? json_sprintf("0-%" PRId64, completions - 1)
                                     : json_string("0"),
                     "completedIndexes");
    }
}

static const struct adapter_operations operations = {
    .validate = validate,
    .pod_sets = list_pod_sets,
    .label_pods = label_pods,
    .scale = scale,
    .observe = observe,
    .translate = translate,
    .observe_decision = observe_decision,
    .write_defaults = write_defaults,
    .count_pods = count_pods,
    .finish_mirror = finish_mirror,
    .pods_wanted = pods_wanted,
    .resize = resize,
    .sort_for_dismissal = batch_job_sort_for_dismissal,
};

const struct adapter batch_job_adapter = {
    ADAPTER_KIND("batch", "v1", "Job", "jobs", "job", true),
    &operations,
    .suspend = "spec.suspend",
    .managed_by = "spec.managedBy",
    .ttl = "spec.ttlSecondsAfterFinished",
    .deadline = "spec.activeDeadlineSeconds",
    .resizes = true,
};
