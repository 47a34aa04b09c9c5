#include "manager/resources/job_admission.h"

#include <stdlib.h>

#include "adapters/comparison.h"
#include "adapters/shipped_files.h"
#include "common/base/clock.h"
#include "common/base/suggest.h"
#include "common/base/text.h"
#include "common/kube/selector.h"
#include "common/model/marks.h"
#include "common/model/run_time.h"

#define TOO_LATE "takes effect only if the job is placed again"

enum {
    MOST_RECOVERIES = 1000,
    LONGEST_TIME_SECONDS = 2147483647
};

static const char *const owned_annotations[] = {ANNOTATIONS_OF_MANAGER, ANNOTATIONS_OF_CLUSTER,
                                                ANNOTATION_ATTEMPT_NUMBER, ANNOTATION_PLACEMENT};
static const char *const stamp_labels[] = {LABEL_ATTEMPT, LABEL_ORIGIN_UID, LABEL_MANAGER,
                                           LABEL_POD_SET};
static const char *const user_annotations[] = {ANNOTATION_HOLD,
                                               ANNOTATION_CLUSTER_SELECTOR,
                                               ANNOTATION_FILES,
                                               ANNOTATION_SIMULATED_SECONDS,
                                               ANNOTATION_RERUN_FINISHED,
                                               ANNOTATION_STALL_TIMEOUT,
                                               ANNOTATION_RESIZE_INTERVAL,
                                               ANNOTATION_MAX_RECOVERIES,
                                               ANNOTATION_EXPECTED_RUN_TIME,
                                               NULL};
static const char *const user_labels[] = {LABEL_QUEUE, LABEL_PRIORITY_CLASS,
                                          LABEL_MAX_EXECUTION_TIME, NULL};

static const char *annotation(const json_t *job, const char *key)
{
    return json_string_value(tree_get(job, "metadata", "annotations", key));
}

static const char *label(const json_t *job, const char *key)
{
    return json_string_value(tree_get(job, "metadata", "labels", key));
}

static int check_switch(const json_t *job, const char *key, struct error *error)
{
    const char *value = annotation(job, key);
    if (!value || text_equal(value, "true") || text_equal(value, "false"))
        return 0;
    SCOPED_FREE char *path = text_format("metadata.annotations[%s]", key);
    return error_field(error, path, "must be \"true\" or \"false\", not \"%s\"", value);
}

static int check_duration(const json_t *job, const char *key, int64_t least, int64_t most,
                          struct error *error)
{
    const char *value = annotation(job, key);
    int64_t duration = 0;
    if (!value || (clock_parse_duration(value, &duration) && duration >= least && duration <= most))
        return 0;
    SCOPED_FREE char *path = text_format("metadata.annotations[%s]", key);
    return error_field(error, path, "must be a duration from %s to %s, such as 30m, not \"%s\"",
                       clock_format_duration(least).text, clock_format_duration(most).text, value);
}

/* A preemptor waits out the interval between resizes, so a long one would shield a job. */
static int check_healing_marks(const json_t *job, struct error *error)
{
    if (check_duration(job, ANNOTATION_STALL_TIMEOUT, CLOCK_SECOND, 30 * CLOCK_DAY, error) < 0 ||
        check_duration(job, ANNOTATION_RESIZE_INTERVAL, 0, CLOCK_HOUR, error) < 0)
        return -1;
    const char *limit = annotation(job, ANNOTATION_MAX_RECOVERIES);
    int64_t value = 0;
    if (limit && (!text_to_integer(limit, &value) || value < 0 || value > MOST_RECOVERIES))
        return error_field(error, "metadata.annotations[" ANNOTATION_MAX_RECOVERIES "]",
                           "must be a whole number from 0 to %d, not \"%s\"", MOST_RECOVERIES,
                           limit);
    return 0;
}

static int check_marks(const json_t *job, struct error *error)
{
    if (check_switch(job, ANNOTATION_HOLD, error) < 0 ||
        check_switch(job, ANNOTATION_RERUN_FINISHED, error) < 0 ||
        check_duration(job, ANNOTATION_EXPECTED_RUN_TIME, CLOCK_SECOND, RUN_TIME_LONGEST, error) <
            0 ||
        check_healing_marks(job, error) < 0)
        return -1;

    json_auto_t *selector = selector_parse(annotation(job, ANNOTATION_CLUSTER_SELECTOR), error);
    if (!selector)
        return error_field(error, "metadata.annotations[" ANNOTATION_CLUSTER_SELECTOR "]", "%s",
                           error->message);

    const char *simulated = annotation(job, ANNOTATION_SIMULATED_SECONDS);
    char *end = NULL;
    double seconds = simulated ? strtod(simulated, &end) : 0;
    if (simulated && (!*simulated || *end || !(seconds >= 0 && seconds <= LONGEST_TIME_SECONDS)))
        return error_field(error, "metadata.annotations[" ANNOTATION_SIMULATED_SECONDS "]",
                           "must be a number of seconds, not \"%s\"", simulated);

    const char *limit = label(job, LABEL_MAX_EXECUTION_TIME);
    int64_t value = 0;
    if (limit && (!text_to_integer(limit, &value) || value < 1 || value > LONGEST_TIME_SECONDS))
        return error_field(error, "metadata.labels[" LABEL_MAX_EXECUTION_TIME "]",
                           "must be a whole number of seconds from 1 to %d, not \"%s\"",
                           LONGEST_TIME_SECONDS, limit);
    return 0;
}

/* Labels and annotations are free-form, so a near miss is a warning and never an error. */
static void warn_of_misspelt(const json_t *job, const char *member, const char *const *known,
                             struct findings *findings)
{
    TREE_EACH_MEMBER (key, value, tree_get(job, "metadata", member)) {
        const char *meant = suggest_nearest(key, known);
        if (meant && !text_equal(meant, key))
            findings_warn(findings, "metadata.%s: \"%s\" has no effect; did you mean \"%s\"?",
                          member, key, meant);
    }
}

static void check_spelling(const json_t *job, struct findings *findings)
{
    warn_of_misspelt(job, "labels", user_labels, findings);
    warn_of_misspelt(job, "annotations", user_annotations, findings);
    if (annotation(job, LABEL_QUEUE) && !label(job, LABEL_QUEUE))
        findings_warn(findings, "%s has no effect as an annotation; make it a label", LABEL_QUEUE);
    for (const char *const *key = TREE_PATH(ANNOTATION_HOLD, ANNOTATION_EXPECTED_RUN_TIME); *key;
         key++)
        if (label(job, *key) && !annotation(job, *key))
            findings_warn(findings, "%s has no effect as a label; make it an annotation", *key);
}

static void drop_marks_of(json_t *holder)
{
    json_t *labels = json_object_get(holder, "labels");
    for (size_t index = 0; labels && index < COUNT_OF(stamp_labels); index++)
        json_object_del(labels, stamp_labels[index]);
    json_t *annotations = json_object_get(holder, "annotations");
    for (size_t index = 0; annotations && index < COUNT_OF(owned_annotations); index++)
        json_object_del(annotations, owned_annotations[index]);
}

/* Operators copy labels to what they create from templates at any depth, and an agent would take
 * an object with another attempt's stamp for part of that attempt. */
static void drop_nested_marks(json_t *value)
{
    if (json_is_array(value))
        TREE_EACH_ITEM (item, value)
            drop_nested_marks(item);
    if (!json_is_object(value))
        return;
    bool has_marks = false;
    for (void *member = json_object_iter(value); member;
         member = json_object_iter_next(value, member)) {
        json_t *inner = json_object_iter_value(member);
        if (json_is_string(inner))
            continue;
        const char *key = json_object_iter_key(member);
        has_marks |= text_equal(key, "labels") || text_equal(key, "annotations");
        drop_nested_marks(inner);
    }
    if (has_marks)
        drop_marks_of(value);
}

static void drop_owned_marks(json_t *job)
{
    drop_marks_of(tree_get(job, "metadata"));
    drop_nested_marks(tree_get(job, "spec"));
}

static void start_waiting(const struct adapter *adapter, json_t *job)
{
    bool held = text_equal(annotation(job, ANNOTATION_HOLD), "true");
    struct adapter_view view = {.state = held ? JOB_HELD : JOB_PENDING};
    clock_parse(tree_string(job, "metadata", "creationTimestamp"), &view.now);
    adapter_set_suspended(adapter, job, true);
    tree_set_string(job, job_state_name(view.state), "metadata", "annotations", ANNOTATION_STATE);
    tree_set(job, adapter_translate_status(adapter, job, &view), "status");
}

static void restore_owned(const struct adapter *adapter, json_t *job, const json_t *old,
                          struct findings *findings)
{
    for (size_t index = 0; index < COUNT_OF(owned_annotations); index++)
        tree_set_string(job, annotation(old, owned_annotations[index]), "metadata", "annotations",
                        owned_annotations[index]);
    bool suspended = adapter_is_suspended(adapter, old);
    if (adapter_is_suspended(adapter, job) != suspended)
        findings_warn(findings,
                      "suspend is set by Ferry and stays %s; to hold or release a job, use "
                      "`ferry suspend` or `ferry resume`",
                      suspended ? "true" : "false");
    adapter_set_suspended(adapter, job, suspended);
}

/* Someone who raises a job's priority to protect it must not think that that has worked. */
static void warn_of_late_edits(const json_t *job, const json_t *old, enum job_state state,
                               struct findings *findings)
{
    if (state != JOB_PLACED && state != JOB_RUNNING)
        return;
    if (!text_equal(label(job, LABEL_PRIORITY_CLASS), label(old, LABEL_PRIORITY_CLASS)))
        findings_warn(findings, "%s " TOO_LATE, LABEL_PRIORITY_CLASS);
    for (const char *const *key =
             TREE_PATH(ANNOTATION_CLUSTER_SELECTOR, ANNOTATION_FILES, ANNOTATION_STALL_TIMEOUT,
                       ANNOTATION_RESIZE_INTERVAL, ANNOTATION_EXPECTED_RUN_TIME);
         *key; key++)
        if (!text_equal(annotation(job, *key), annotation(old, *key)))
            findings_warn(findings, "%s " TOO_LATE, *key);
}

/* Another spelling of a placed job's spec is no edit, so the one that was placed stays. */
static int check_unchanged(const struct adapter *adapter, json_t *job, const json_t *old,
                           enum job_state state, struct error *error)
{
    if (job_state_is_waiting(state))
        return 0;
    const char *advice = job_state_is_finished(state)
                             ? "delete it and submit it again, or give the new job another name"
                             : "hold it first with `ferry suspend`, which stops it";
    const char *path = NULL;
    if (!comparison_same_spec(adapter, job, old))
        path = "spec";
    else if (!text_equal(label(job, LABEL_QUEUE), label(old, LABEL_QUEUE)))
        path = "metadata.labels[" LABEL_QUEUE "]";
    else if (!text_equal(label(job, LABEL_MAX_EXECUTION_TIME),
                         label(old, LABEL_MAX_EXECUTION_TIME)))
        path = "metadata.labels[" LABEL_MAX_EXECUTION_TIME "]";
    if (path)
        return error_field(error, path, "is immutable while the job is %s; %s",
                           job_state_name(state), advice);
    tree_set(job, json_deep_copy(tree_get(old, "spec")), "spec");
    return 0;
}

int job_admit(const struct resource *resource, json_t *job, const json_t *old,
              struct findings *findings, struct error *error)
{
    drop_owned_marks(job);
    if (check_marks(job, error) < 0 ||
        adapter_validate(resource->adapter, job, findings, error) < 0)
        return -1;
    check_spelling(job, findings);
    if (!old) {
        start_waiting(resource->adapter, job);
        return 0;
    }
    restore_owned(resource->adapter, job, old, findings);
    return 0;
}

int job_admit_edit(const struct adapter *adapter, json_t *job, const json_t *old,
                   enum job_state state, struct findings *findings, struct error *error)
{
    warn_of_late_edits(job, old, state, findings);
    return check_unchanged(adapter, job, old, state, error);
}

/* A Job that has failed has no completionTime. NULL if there is no date at all. */
static json_t *find_finish_date(const json_t *status)
{
    const json_t *conditions = tree_get(status, "conditions");
    json_t *date = tree_get(status, "completionTime");
    return date ? date
                : tree_get(json_array_get(conditions, json_array_size(conditions) - 1),
                           "lastTransitionTime");
}

void job_admit_history(const struct resource *resource, json_t *job, const json_t *upstream)
{
    const struct adapter *adapter = resource->adapter;
    enum job_state state = adapter_observe(adapter, upstream).state;
    const char *cluster = annotation(upstream, ANNOTATION_CLUSTER);
    /* Later statuses must be legal successors of this one. */
    if (json_array_size(tree_get(upstream, "status", "conditions")) > 0 ||
        job_state_is_finished(state))
        tree_set(job, json_deep_copy(tree_get(upstream, "status")), "status");
    if (!job_state_is_finished(state)) {
        tree_set_string(job, cluster, "metadata", "annotations", ANNOTATION_AWAITED_CLUSTER);
        return;
    }
    adapter_set_suspended(adapter, job, adapter_is_suspended(adapter, upstream));
    tree_set_string(job, job_state_name(state), "metadata", "annotations", ANNOTATION_STATE);
    tree_set_string(job, cluster, "metadata", "annotations", ANNOTATION_CLUSTER);
    tree_set(job, json_incref(find_finish_date(tree_get(upstream, "status"))), "metadata",
             "annotations", ANNOTATION_FINISHED_AT);
}
