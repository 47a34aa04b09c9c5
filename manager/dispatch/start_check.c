#include "manager/dispatch/start_check.h"

#include "common/base/text.h"
#include "common/model/pod_counts.h"
#include "common/model/worker_warnings.h"

/* No pod has this name. */
#define ANY_POD ""

/* NULL if they are not known. New reference. */
static json_t *count_sets(const struct attempt_row *attempt)
{
    return attempt->pod_counts ? json_incref(tree_get(attempt->pod_counts, "sets"))
                               : pod_counts_by_set(attempt->pods);
}

static bool is_short(const struct attempt_row *attempt, const json_t *sets, const json_t *set)
{
    const char *name = tree_string(set, "name");
    int64_t minimum = tree_integer(set, tree_integer(set, 0, "count"), "minCount");
    return minimum > 0 && tree_integer(sets, 0, name, "bound") <
                              minimum - tree_integer(attempt->pods_collected, 0, name);
}

bool start_check_is_bound(const struct attempt_row *attempt, bool all)
{
    json_auto_t *sets = count_sets(attempt);
    TREE_EACH_ITEM (set, tree_get(attempt->placement, "podSets"))
        if ((all || !tree_is_true(set, "startsLater")) && is_short(attempt, sets, set))
            return false;
    return true;
}

static bool has_bound_pod(const json_t *sets)
{
    TREE_EACH_MEMBER (name, set, sets)
        if (tree_integer(set, 0, "bound") > 0)
            return true;
    return false;
}

/* The awaited pods, by name. */
json_t *start_check_awaited(const struct attempt_row *attempt)
{
    json_t *awaited = json_object();
    json_auto_t *sets = attempt->life.start_deadline == CLOCK_NEVER ? NULL : count_sets(attempt);
    if (!sets)
        return awaited;
    bool has_begun = attempt->life.progress != JOB_PLACED || has_bound_pod(sets);
    json_auto_t *short_sets = json_object();
    TREE_EACH_ITEM (set, tree_get(attempt->placement, "podSets"))
        tree_set(short_sets, json_boolean(is_short(attempt, sets, set)), tree_string(set, "name"));
    TREE_EACH_ITEM (pod, attempt->pods)
        if (pod_counts_is_waiting(pod) &&
            (!has_begun || tree_is_true(short_sets, tree_string(pod, "podSet"))))
            json_object_set(awaited, tree_string(pod, "name"), pod);
    if (!has_begun)
        tree_set(awaited, json_null(), ANY_POD);
    return awaited;
}

bool start_check_is_new_wait(const struct attempt_row *attempt, const json_t *before)
{
    json_auto_t *awaited = start_check_awaited(attempt);
    TREE_EACH_MEMBER (name, pod, awaited)
        if (json_object_get(before, name))
            return false;
    return json_object_size(awaited) > 0;
}

bool start_check_is_settled(const struct attempt_row *attempt)
{
    json_auto_t *sets = count_sets(attempt);
    json_auto_t *awaited = start_check_awaited(attempt);
    return attempt->life.progress == JOB_RUNNING && has_bound_pod(sets) &&
           json_object_size(awaited) == 0;
}

/* The latest about that pod; or with NULL about anything but a pod, where a failure to create
 * comes before the complaints that follow from it. */
static const json_t *find_warning(const struct attempt_row *attempt, const char *pod)
{
    const json_t *found = NULL;
    TREE_EACH_ITEM (warning, attempt->warnings) {
        bool is_of_pod = text_equal(tree_string(warning, "kind"), "Pod");
        if (pod ? !is_of_pod || !text_equal(tree_string(warning, "name"), pod) : is_of_pod)
            continue;
        if (text_equal(tree_string(warning, "reason"), WORKER_WARNING_ACCEPTED))
            continue;
        if (text_starts_with(tree_string(warning, "reason"), "FailedCreate") ||
            !text_starts_with(tree_string(found, "reason"), "FailedCreate"))
            found = warning;
    }
    return found;
}

char *start_check_explain(const struct attempt_row *attempt)
{
    json_auto_t *awaited = start_check_awaited(attempt);
    if (json_object_size(awaited) == 0)
        return NULL;
    const json_t *pod = json_object_get(awaited, tree_first_key(awaited));
    bool has_pod = json_is_object(pod);
    const json_t *warning = find_warning(attempt, has_pod ? tree_string(pod, "name") : NULL);
    const char *words = has_pod ? tree_string(pod, "message") : attempt->message;
    struct buffer text = {0};
    buffer_format(&text, "%s on cluster %s within %s",
                  has_pod ? "its pods did not all find nodes" : "it had no pods", attempt->cluster,
                  clock_format_duration(attempt->life.start_timeout).text);
    if (warning && (!has_pod || text_is_empty(words)))
        buffer_format(&text, ": %s: %s", tree_string(warning, "reason"),
                      tree_string(warning, "message"));
    else if (!text_is_empty(words))
        buffer_format(&text, ": %s", words);
    return buffer_take(&text);
}
