#include "worker-agent/kubernetes/node_health.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/kube/amounts.h"
#include "common/kube/names.h"

#define TAINT_OUT_OF_SERVICE "node.kubernetes.io/out-of-service"

/* A kubelet counts an unhealthy device in its capacity, but not as allocatable. */
struct device_fault {
    char *resource;
    char *message;
    int64_t healthy;
    int64_t unhealthy;
    uint32_t mishap; /* the one that last made it worse; 0 if it was so when first seen */
};

static void release_faults(struct node_health *health)
{
    for (size_t index = 0; index < health->fault_count; index++) {
        free(health->faults[index].resource);
        free(health->faults[index].message);
    }
    free(health->faults);
}

void node_health_release(struct node_health *health)
{
    release_faults(health);
    free(health->condition);
}

static const struct device_fault *find_fault(const struct node_health *health, const char *resource)
{
    for (size_t index = 0; index < health->fault_count; index++)
        if (text_equal(health->faults[index].resource, resource))
            return &health->faults[index];
    return NULL;
}

/* True if they have changed. */
static bool read_faults(struct node_health *health, const json_t *status)
{
    struct device_fault *faults = NULL;
    size_t count = 0;
    bool changed = false;
    TREE_EACH_MEMBER (resource, quantity, tree_get(status, "capacity")) {
        if (!name_is_extended_resource(resource))
            continue;
        int64_t all = quantity_amount(resource, quantity);
        int64_t healthy = amounts_get(tree_get(status, "allocatable"), resource);
        if (healthy >= all)
            continue;
        const struct device_fault *before = find_fault(health, resource);
        struct device_fault fault = {.resource = text_copy(resource),
                                     .message = text_format("its node reports %" PRId64
                                                            " of %" PRId64 " %s unhealthy",
                                                            all - healthy, all, resource),
                                     .healthy = healthy,
                                     .unhealthy = all - healthy,
                                     .mishap = before ? before->mishap : 0};
        if (health->is_known && (!before || fault.unhealthy > before->unhealthy))
            fault.mishap = ++health->mishaps;
        changed |= !before || !text_equal(before->message, fault.message);
        faults = memory_resize(faults, count + 1, sizeof *faults);
        faults[count++] = fault;
    }
    changed |= count != health->fault_count;
    release_faults(health);
    health->faults = faults;
    health->fault_count = count;
    return changed;
}

static bool has_any(const char *text, const char *const *words)
{
    for (; *words; words++)
        if (strstr(text, *words))
            return true;
    return false;
}

/* Each monitor names its own conditions, such as GpuMemWatch, SysLogsXIDError and
 * AcceleratedHardwareReady, so they are told by their words. */
static bool tells_of_bad_device(const json_t *condition)
{
    SCOPED_FREE char *type = text_copy(tree_string(condition, "type"));
    for (char *next = type; *next; next++)
        *next = (char)tolower((unsigned char)*next);
    if (!has_any(type, TREE_PATH("gpu", "xid", "nvlink", "accelerat")))
        return false;
    const char *status = tree_string(condition, "status");
    if (has_any(type, TREE_PATH("error", "problem", "fail", "fault", "unhealthy", "notready",
                                "missing", "lost", "watch")))
        return text_equal(status, "True");
    return (text_ends_with(type, "ready") || text_ends_with(type, "healthy")) &&
           text_equal(status, "False");
}

static char *describe_condition(const json_t *conditions)
{
    TREE_EACH_ITEM (condition, conditions)
        if (tells_of_bad_device(condition))
            return text_format("its node reports %.64s=%s%s%.256s", tree_string(condition, "type"),
                               tree_string(condition, "status"),
                               *tree_string(condition, "reason") ? ": " : "",
                               tree_string(condition, "reason"));
    return NULL;
}

bool node_health_update(struct node_health *health, const json_t *node)
{
    const json_t *conditions = tree_get(node, "status", "conditions");
    const json_t *ready = tree_find(conditions, "type", "Ready");
    bool is_down = ready && !text_equal(tree_string(ready, "status"), "True");
    const char *problem = !node ? "NodeDeleted" : is_down ? "NodeNotReady" : NULL;
    bool is_retired = !node || (is_down && tree_find(tree_get(node, "spec", "taints"), "key",
                                                     TAINT_OUT_OF_SERVICE));
    SCOPED_FREE char *condition = describe_condition(conditions);
    bool changed = read_faults(health, tree_get(node, "status"));
    changed |= !text_equal(problem, health->problem) || is_retired != health->is_retired ||
               !text_equal(condition, health->condition);
    health->problem = problem;
    health->is_retired = is_retired;
    health->is_known = node != NULL;
    text_replace(&health->condition, condition);
    return changed;
}

bool node_health_asks_for_devices(const struct requests *requests)
{
    for (size_t index = 0; index < requests->count; index++)
        if (requests->items[index].amount > 0 &&
            name_is_extended_resource(requests->items[index].resource))
            return true;
    return false;
}

const char *node_health_device_problem(const struct node_health *health,
                                       const struct requests *requests, uint32_t mishaps)
{
    for (size_t index = 0; index < health->fault_count; index++) {
        const struct device_fault *fault = &health->faults[index];
        int64_t held = requests_amount(requests, fault->resource);
        if (held > fault->healthy || (held > 0 && fault->mishap > mishaps))
            return fault->message;
    }
    return health->condition && node_health_asks_for_devices(requests) ? health->condition : NULL;
}
