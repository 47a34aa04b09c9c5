#include "worker-agent/kubernetes/drift.h"

#include <string.h>

#include "common/marks.h"
#include "common/text.h"

static void collect_container(json_t *found, const json_t *container)
{
    static const char *const members[] = {"name", "image", "command", "args", "resources"};
    for (size_t index = 0; index < COUNT_OF(members); index++) {
        json_t *value = tree_get(container, members[index]);
        json_array_append(found, value ? value : json_null());
    }
}

/* Looks everywhere, so that it needs no knowledge of where a kind keeps its pod templates. */
static void collect_containers(json_t *found, const json_t *value)
{
    TREE_EACH_ITEM (item, value)
        collect_containers(found, item);
    TREE_EACH_MEMBER (key, member, value) {
        if (!text_equal(key, "containers") && !text_equal(key, "initContainers")) {
            collect_containers(found, member);
            continue;
        }
        TREE_EACH_ITEM (container, member)
            collect_container(found, container);
    }
}

static void digest_containers(const json_t *mirror, char digest[CRYPTO_SHA256_SIZE])
{
    json_auto_t *found = json_array();
    collect_containers(found, tree_get(mirror, "spec"));
    SCOPED_FREE char *text = tree_dump_canonical(found);
    crypto_sha256_hex(text, strlen(text), digest);
}

static bool was_resized(const struct adapter *adapter, const json_t *mirror)
{
    struct error ignored;
    const char *text = tree_string(mirror, "metadata", "annotations", ANNOTATION_PLACEMENT);
    json_auto_t *placement = tree_parse(text, strlen(text), &ignored);
    json_auto_t *demand = adapter_demand(adapter, mirror, NULL, &ignored);
    TREE_EACH_ITEM (pod_set, tree_get(demand, "podSets")) {
        const json_t *placed =
            tree_find(tree_get(placement, "podSets"), "name", tree_string(pod_set, "name"));
        int64_t count = tree_integer(pod_set, 0, "count");
        if (count > tree_integer(placed, count, "count") ||
            count < tree_integer(placed, count, "minCount"))
            return true;
    }
    return false;
}

void drift_check(struct drift *drift, const struct adapter *adapter, const json_t *mirror)
{
    int64_t generation = tree_integer(mirror, 1, "metadata", "generation");
    if (generation == drift->generation)
        return;
    drift->generation = generation;
    char digest[CRYPTO_SHA256_SIZE];
    digest_containers(mirror, digest);
    if (!*drift->baseline)
        memcpy(drift->baseline, digest, sizeof digest);
    drift->finding = NULL;
    if (!text_equal(digest, drift->baseline))
        drift->finding = "its containers were changed on the worker";
    else if (generation > 1 && was_resized(adapter, mirror))
        drift->finding = "its number of pods was changed on the worker";
}
