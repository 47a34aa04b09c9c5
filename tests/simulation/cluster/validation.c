#include "tests/simulation/cluster/validation.h"

#include <string.h>

#include "common/base/text.h"

bool validation_has_condition(const json_t *object, const char *type)
{
    const json_t *found = tree_find(tree_get(object, "status", "conditions"), "type", type);
    return text_equal(tree_string(found, "status"), "True");
}

bool validation_is_job(const char *plural)
{
    return text_ends_with(plural, "jobs") || text_equal(plural, "jobsets");
}

const char *validation_outcome(const json_t *job)
{
    if (validation_has_condition(job, "Complete") || validation_has_condition(job, "Succeeded") ||
        validation_has_condition(job, "Completed"))
        return "Succeeded";
    return validation_has_condition(job, "Failed") ? "Failed" : NULL;
}

const char *validation_decided_outcome(const json_t *job)
{
    if (validation_has_condition(job, "SuccessCriteriaMet"))
        return "Succeeded";
    return validation_has_condition(job, "FailureTarget") ? "Failed" : validation_outcome(job);
}

static void require(json_t *causes, bool truth, const char *field, const char *message)
{
    if (!truth)
        json_array_append_new(causes, json_pack("{ss ss}", "field", field, "message", message));
}

static int64_t count_of(const json_t *job, const char *member)
{
    return tree_integer(job, 0, "status", member);
}

static void check_status(json_t *causes, const json_t *job)
{
    bool complete = validation_has_condition(job, "Complete");
    bool failed = validation_has_condition(job, "Failed");
    bool succeeds = validation_has_condition(job, "SuccessCriteriaMet");
    bool fails = validation_has_condition(job, "FailureTarget");
    const char *start = tree_string(job, "status", "startTime");
    const char *end = tree_string(job, "status", "completionTime");
    require(causes, (!complete || succeeds) && (!failed || fails) && !(succeeds && fails),
            "status.conditions", "an outcome needs its own precursor, and no other");
    require(causes, *start || !(complete || failed), "status.startTime", "is required");
    require(causes, complete ? *end && strcmp(end, start) >= 0 : !*end, "status.completionTime",
            "goes with Complete, and is not before startTime");
    require(causes, count_of(job, "ready") <= count_of(job, "active"), "status.ready",
            "is above active");
    require(causes,
            !(complete || failed) || count_of(job, "active") + count_of(job, "terminating") == 0,
            "status.active", "a finished job has no pods");
}

static bool keeps(const json_t *before, const json_t *job, const char *member)
{
    const json_t *old = tree_get(before, "status", member);
    return !old || tree_equal(old, tree_get(job, "status", member));
}

static void check_status_change(json_t *causes, const json_t *before, const json_t *job)
{
    const char *const lasting[] = {"Complete", "Failed", "SuccessCriteriaMet", "FailureTarget"};
    for (size_t index = 0; index < COUNT_OF(lasting); index++)
        require(causes,
                !validation_has_condition(before, lasting[index]) ||
                    validation_has_condition(job, lasting[index]),
                "status.conditions", "an outcome cannot be undone");
    require(causes,
            count_of(job, "failed") >= count_of(before, "failed") &&
                count_of(job, "succeeded") >= count_of(before, "succeeded"),
            "status.failed", "counts cannot decrease");
    require(causes, keeps(before, job, "completionTime"), "status.completionTime", "is immutable");
    bool resumes = validation_has_condition(before, "Suspended") &&
                   !validation_has_condition(job, "Suspended");
    require(causes,
            keeps(before, job, "startTime") || tree_is_true(job, "spec", "suspend") || resumes,
            "status.startTime", "cannot be removed for an unsuspended job");
}

json_t *validation_check_job(const json_t *before, const json_t *job)
{
    json_t *causes = json_array();
    const json_t *manager = tree_get(job, "spec", "managedBy");
    require(causes, tree_get(job, "spec", "template", "spec", "containers"),
            "spec.template.spec.containers", "is required");
    require(causes, !manager || strchr(tree_as_string(manager), '/'), "spec.managedBy",
            "must be a domain-prefixed path");
    require(causes, before || !tree_get(job, "spec", "selector"), "spec.selector",
            "is generated, unless manualSelector is set");
    require(causes, !before || tree_equal(manager, tree_get(before, "spec", "managedBy")),
            "spec.managedBy", "is immutable");
    check_status(causes, job);
    check_status_change(causes, before, job);
    return causes;
}
