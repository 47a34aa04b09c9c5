#include "adapters/limit_ranges.h"

#include "adapters/pod_template.h"
#include "common/base/text.h"
#include "common/kube/amounts.h"

static void fill(json_t *container, const char *side, const json_t *defaults)
{
    TREE_EACH_MEMBER (resource, value, defaults)
        if (!tree_get(container, "resources", side, resource))
            tree_set(container, json_deep_copy(value), "resources", side, resource);
}

/* As in an API server, `default` falls back on `max`, and `defaultRequest` on that or `min`. */
static void fill_from_range(json_t *container, const json_t *range)
{
    fill(container, "requests", tree_get(range, "defaultRequest"));
    fill(container, "requests", tree_get(range, "default"));
    fill(container, "requests", tree_get(range, "max"));
    fill(container, "requests", tree_get(range, "min"));
    fill(container, "limits", tree_get(range, "default"));
    fill(container, "limits", tree_get(range, "max"));
}

static int check_range(json_t *container, const json_t *range, const char *path,
                       struct error *error)
{
    const json_t *requests = tree_get(container, "resources", "requests");
    const char *name = tree_string(container, "name");
    const char *resource = amounts_shortage(tree_get(range, "min"), requests);
    if (resource)
        return error_field(error, path, "container %s requests less %s than the minimum", name,
                           resource);
    TREE_EACH_MEMBER (key, maximum, tree_get(range, "max"))
        if (amounts_get(tree_get(container, "resources", "limits"), key) >
            quantity_amount(key, maximum))
            return error_field(error, path, "container %s has a limit on %s above the maximum",
                               name, key);
    return pod_template_check_resources(tree_get(container, "resources"), path, NULL, error);
}

static int apply_range(const struct pod_set *set, const json_t *range, struct error *error)
{
    EACH_CONTAINER (container, set->template) {
        /* A container's own limit stands in for its request before any default does. */
        fill(container, "requests", tree_get(container, "resources", "limits"));
        fill_from_range(container, range);
        if (check_range(container, range, set->path, error) < 0)
            return -1;
    }
    return 0;
}

int limit_ranges_apply(const struct pod_set *set, const json_t *related, struct error *error)
{
    TREE_EACH_ITEM (object, related) {
        if (!text_equal(tree_string(object, "kind"), "LimitRange"))
            continue;
        TREE_EACH_ITEM (range, tree_get(object, "spec", "limits"))
            if (text_equal(tree_string(range, "type"), "Container") &&
                apply_range(set, range, error) < 0)
                return error_wrap(error, "with LimitRange %s",
                                  tree_string(object, "metadata", "name"));
    }
    return 0;
}
