#include "common/kube/amounts.h"

#include <stdlib.h>

#include "common/base/text.h"

int64_t amounts_get(const json_t *amounts, const char *resource)
{
    return quantity_amount(resource, json_object_get(amounts, resource));
}

void amounts_set(json_t *amounts, const char *resource, int64_t amount)
{
    json_object_set_new(amounts, resource, json_string(quantity_format(resource, amount).text));
}

bool amounts_add(json_t *total, const json_t *amounts, int64_t times)
{
    bool fits = true;
    TREE_EACH_MEMBER (resource, value, amounts) {
        int64_t sum;
        if (__builtin_mul_overflow(quantity_amount(resource, value), times, &sum) ||
            __builtin_add_overflow(sum, amounts_get(total, resource), &sum)) {
            sum = INT64_MAX;
            fits = false;
        }
        amounts_set(total, resource, sum);
    }
    return fits;
}

void amounts_subtract(json_t *total, const json_t *amounts)
{
    TREE_EACH_MEMBER (resource, value, amounts) {
        int64_t left = amounts_get(total, resource) - quantity_amount(resource, value);
        if (json_object_get(total, resource))
            amounts_set(total, resource, left > 0 ? left : 0);
    }
}

const char *amounts_shortage(const json_t *needed, const json_t *available)
{
    TREE_EACH_MEMBER (resource, value, needed)
        if (quantity_amount(resource, value) > amounts_get(available, resource))
            return resource;
    return NULL;
}

/* The request of a container or a pod, for which its limit stands in. */
static const json_t *request_of(const json_t *holder, const char *resource)
{
    const json_t *request = tree_get(holder, "resources", "requests", resource);
    return request ? request : tree_get(holder, "resources", "limits", resource);
}

static int add_exact(quantity_exact *sum, const json_t *value, struct error *error)
{
    quantity_exact exact = 0;
    if (value && quantity_parse_exact(value, &exact, error) < 0)
        return -1;
    *sum += exact;
    return 0;
}

/* An init container runs beside the sidecars listed before it, and ends before the rest start. */
static int sum_containers(const json_t *pod_spec, const char *resource, quantity_exact *sum,
                          struct error *error)
{
    quantity_exact steady = 0;
    quantity_exact peak = 0;
    TREE_EACH_ITEM (container, tree_get(pod_spec, "initContainers")) {
        quantity_exact running = steady;
        if (add_exact(&running, request_of(container, resource), error) < 0)
            return -1;
        if (text_equal(tree_string(container, "restartPolicy"), "Always"))
            steady = running;
        peak = running > peak ? running : peak;
    }
    TREE_EACH_ITEM (container, tree_get(pod_spec, "containers"))
        if (add_exact(&steady, request_of(container, resource), error) < 0)
            return -1;
    *sum = steady > peak ? steady : peak;
    return 0;
}

static bool some_container_requests(const json_t *pod_spec, const char *resource)
{
    for (const char *const *list = TREE_PATH("initContainers", "containers"); *list; list++)
        TREE_EACH_ITEM (container, tree_get(pod_spec, *list))
            if (request_of(container, resource))
                return true;
    return false;
}

/* What takes the place of the containers' sum, or NULL. The pod's limit does so only where no
 * container has a request, or for huge pages, which cannot be overcommitted. */
static const json_t *pod_level_request(const json_t *pod_spec, const char *resource)
{
    if (text_starts_with(resource, "hugepages-"))
        return request_of(pod_spec, resource);
    if (!text_equal(resource, "cpu") && !text_equal(resource, "memory"))
        return NULL;
    return some_container_requests(pod_spec, resource)
               ? tree_get(pod_spec, "resources", "requests", resource)
               : request_of(pod_spec, resource);
}

static int charge_resource(const json_t *pod_spec, const char *resource, json_t *charges,
                           struct error *error)
{
    quantity_exact sum;
    if (sum_containers(pod_spec, resource, &sum, error) < 0)
        return -1;
    const json_t *pod_level = pod_level_request(pod_spec, resource);
    if (pod_level) {
        sum = 0;
        if (add_exact(&sum, pod_level, error) < 0)
            return -1;
    }
    if (add_exact(&sum, tree_get(pod_spec, "overhead", resource), error) < 0)
        return -1;
    int64_t amount;
    if (!quantity_round(resource, sum, &amount))
        return error_set(error, ERROR_INVALID, "the sum over the pod is too large");
    if (amount > 0)
        amounts_set(charges, resource, amount);
    return 0;
}

static void collect_resources(json_t *named, const json_t *holder)
{
    json_object_update(named, tree_get(holder, "resources", "requests"));
    json_object_update(named, tree_get(holder, "resources", "limits"));
}

json_t *amounts_of_pod(const json_t *pod_spec, struct error *error)
{
    json_auto_t *named = json_object();
    TREE_EACH_ITEM (container, tree_get(pod_spec, "containers"))
        collect_resources(named, container);
    TREE_EACH_ITEM (container, tree_get(pod_spec, "initContainers"))
        collect_resources(named, container);
    collect_resources(named, pod_spec);
    json_object_update(named, tree_get(pod_spec, "overhead"));

    json_auto_t *charges = json_object();
    TREE_EACH_MEMBER (resource, unused, named) {
        if (charge_resource(pod_spec, resource, charges, error) < 0) {
            error_wrap(error, "%s", resource);
            return NULL;
        }
    }
    return TAKE(charges);
}

char *amounts_describe(const json_t *amounts)
{
    SCOPED_FREE const char **names = tree_sorted_keys(amounts);
    struct buffer text = {0};
    for (size_t index = 0; names[index]; index++)
        buffer_format(&text, "%s%s=%s", index ? ", " : "", names[index],
                      quantity_format(names[index], amounts_get(amounts, names[index])).text);
    return buffer_take(&text);
}
