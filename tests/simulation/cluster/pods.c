#include "tests/simulation/cluster/pods.h"

#include <sys/param.h>

#include "common/base/text.h"
#include "tests/simulation/cluster/validation.h"
#include "tests/simulation/world/world.h"
#include "tests/unit/support.h"

enum {
    DEFAULT_GRACE = 30
};

bool pods_is_live(const json_t *pod)
{
    const char *phase = tree_string(pod, "status", "phase");
    return text_equal(phase, "Pending") || text_equal(phase, "Running");
}

const char *pods_node_of(const json_t *pod)
{
    return tree_string(pod, "spec", "nodeName");
}

const json_t *pods_container_of(const json_t *pod)
{
    return json_array_get(tree_get(pod, "spec", "containers"), 0);
}

static int64_t number_in(const json_t *text)
{
    int64_t number = 0;
    assert_true(!text || text_to_integer(tree_as_string(text), &number));
    return number;
}

int pods_cpu_of(const json_t *pod)
{
    return (int)number_in(tree_get(pods_container_of(pod), "resources", "requests", "cpu"));
}

int64_t pods_setting(const json_t *pod, const char *annotation)
{
    return number_in(tree_get(pod, "metadata", "annotations", annotation));
}

int pods_index_of(const json_t *pod)
{
    return (int)pods_setting(pod, PODS_INDEX);
}

int64_t pods_grace_of(const json_t *pod)
{
    return tree_integer(pod, DEFAULT_GRACE, "spec", "terminationGracePeriodSeconds");
}

bool pods_is_disrupted(const json_t *pod)
{
    return validation_has_condition(pod, "DisruptionTarget");
}

/* Takes over the reference. */
static const json_t *store_or_remove(struct storage *storage, json_t *pod)
{
    if (tree_get(pod, "metadata", "finalizers") ||
        tree_integer(pod, 1, "metadata", "deletionGracePeriodSeconds") > 0)
        return storage_put(storage, "pods", pod);
    storage_remove(storage, "pods", pod);
    json_decref(pod);
    return NULL;
}

void pods_delete(struct storage *storage, const json_t *pod, int64_t grace)
{
    int64_t began = clock_now();
    if (!*pods_node_of(pod) || !pods_is_live(pod))
        grace = 0;
    if (storage_is_deleting(pod)) {
        int64_t given = tree_integer(pod, 0, "metadata", "deletionGracePeriodSeconds");
        if (grace == PODS_OWN_GRACE || grace >= given)
            return;
        assert_true(clock_parse(tree_string(pod, "metadata", "deletionTimestamp"), &began));
        began -= given * CLOCK_SECOND;
        if (began + grace * CLOCK_SECOND < clock_now())
            grace = MIN(grace, 1);
    } else if (grace == PODS_OWN_GRACE) {
        grace = pods_grace_of(pod);
    }
    json_t *marked = json_deep_copy(pod);
    tree_set_string(marked, clock_format(MAX(clock_now(), began + grace * CLOCK_SECOND)).text,
                    "metadata", "deletionTimestamp");
    tree_set(marked, json_integer(grace), "metadata", "deletionGracePeriodSeconds");
    store_or_remove(storage, marked);
}

const json_t *pods_drop_finalizers(struct storage *storage, const json_t *pod)
{
    if (!tree_get(pod, "metadata", "finalizers"))
        return pod;
    json_t *changed = json_deep_copy(pod);
    tree_remove(changed, "metadata", "finalizers");
    return store_or_remove(storage, changed);
}

const json_t *pods_mark_disrupted(struct storage *storage, const json_t *pod, const char *reason)
{
    if (pods_is_disrupted(pod))
        return pod;
    json_t *changed = json_deep_copy(pod);
    json_array_append_new(tree_get(changed, "status", "conditions"),
                          test_json("{'type': 'DisruptionTarget', 'status': 'True', 'reason': '%s',"
                                    " 'message': 'the cluster ends the pod'}",
                                    reason));
    return storage_put(storage, "pods", changed);
}
