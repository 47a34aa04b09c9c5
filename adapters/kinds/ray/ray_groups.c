#include "adapters/kinds/ray/ray_groups.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "adapters/paths.h"
#include "common/base/text.h"

static int64_t fewest_replicas(const json_t *group)
{
    return pod_sets_read_count(group, "minReplicas", 0);
}

static int64_t most_replicas(const json_t *group)
{
    return tree_is_true(group, "suspend") ? 0
                                          : pod_sets_read_count(group, "maxReplicas", INT32_MAX);
}

static int64_t count_replicas(const json_t *group)
{
    return MIN(most_replicas(group),
               MAX(fewest_replicas(group), pod_sets_read_count(group, "replicas", 0)));
}

static bool autoscales(const json_t *cluster, const json_t *group)
{
    return tree_is_true(cluster, "enableInTreeAutoscaling") &&
           fewest_replicas(group) < most_replicas(group);
}

/* Ferry resizes pod by pod, and a replica of several hosts is of no use in part. */
bool ray_groups_is_pinned(const json_t *cluster, const json_t *group)
{
    return autoscales(cluster, group) && pod_sets_read_count(group, "numOfHosts", 1) != 1;
}

void ray_groups_size(const json_t *cluster, struct pod_set *set)
{
    const json_t *group = set->holder;
    set->count = count_replicas(group) * pod_sets_read_count(group, "numOfHosts", 1);
    set->scales_itself = autoscales(cluster, group) && !ray_groups_is_pinned(cluster, group);
    set->minimum_count = set->scales_itself ? fewest_replicas(group) : set->count;
    /* With a ceiling of none, a job could wait for ever for a worker that it had asked for. */
    set->shrink_limit = set->scales_itself ? MIN(set->count, 1) : 0;
    set->growth_limit = set->scales_itself ? most_replicas(group) : 0;
}

void ray_groups_fix_size(json_t *group, int64_t replicas)
{
    tree_set(group, json_integer(replicas), "replicas");
    tree_set(group, json_integer(replicas), "minReplicas");
    tree_set(group, json_integer(replicas), "maxReplicas");
}

void ray_groups_set_ceiling(json_t *group, int64_t ceiling)
{
    tree_set(group, json_integer(MIN(ceiling, count_replicas(group))), "replicas");
    tree_set(group, json_integer(MIN(ceiling, fewest_replicas(group))), "minReplicas");
    tree_set(group, json_integer(ceiling), "maxReplicas");
}

void ray_groups_bound(const struct pod_set *set)
{
    json_t *group = set->holder;
    if (set->scales_itself) {
        /* An agent takes fewer replicas than the placement's minimum for tampering. */
        tree_set(group, json_integer(set->minimum_count), "minReplicas");
        ray_groups_set_ceiling(group, set->count);
    } else {
        ray_groups_fix_size(group, count_replicas(group));
        tree_remove(group, "idleTimeoutSeconds");
    }
    /* KubeRay requires a feature gate for a suspended group. */
    tree_remove(group, "suspend");
}

/* How much would be lost with the pod. */
static int worth(const struct pod_status *pod)
{
    return pod_status_is_sound(pod) ? 1 + (pod->phase == POD_RUNNING) : 0;
}

/* Those that are to go come first. Among equals, the newest has done the least. */
static int compare_pods(const void *one, const void *other)
{
    const struct pod_status *left = *(const struct pod_status *const *)one;
    const struct pod_status *right = *(const struct pod_status *const *)other;
    if (worth(left) != worth(right))
        return worth(left) - worth(right);
    if (left->created_at != right->created_at)
        return left->created_at > right->created_at ? -1 : 1;
    return strcmp(right->name, left->name);
}

void ray_groups_sort_for_dismissal(const struct pod_status **pods, size_t count)
{
    qsort((void *)pods, count, sizeof(const struct pod_status *), compare_pods);
}

void ray_groups_dismiss(const struct pod_set *set, int64_t ceiling, const struct pod_list *pods)
{
    json_auto_t *named = json_object();
    TREE_EACH_ITEM (name, tree_get(set->holder, "scaleStrategy", "workersToDelete"))
        tree_set(named, json_true(), tree_as_string(name));
    SCOPED_FREE const struct pod_status **staying =
        memory_allocate_array(pods->count + 1, sizeof(const struct pod_status *));
    size_t count = 0;
    for (size_t index = 0; index < pods->count; index++) {
        const struct pod_status *pod = &pods->items[index];
        if (text_equal(pod->pod_set, set->name) && pod_status_is_live(pod) && !pod->terminating &&
            pod->name && !tree_get(named, pod->name))
            staying[count++] = pod;
    }
    ray_groups_sort_for_dismissal(staying, count);
    for (size_t index = 0; index + (size_t)ceiling < count; index++)
        json_array_append_new(
            path_ensure_array(tree_ensure(set->holder, "scaleStrategy"), "workersToDelete"),
            tree_new_string(staying[index]->name));
}
