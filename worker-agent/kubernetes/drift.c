#include "worker-agent/kubernetes/drift.h"

#include <stdlib.h>
#include <string.h>

#include "adapters/comparison.h"
#include "adapters/pod_template.h"
#include "adapters/served_pods.h"
#include "common/base/crypto.h"
#include "common/base/text.h"
#include "common/kube/amounts.h"
#include "common/model/marks.h"

/* The most that a webhook's sidecar or default is taken to request. Nobody is charged for it. */
#define ALLOWANCE_MILLICORES 1000
#define ALLOWANCE_MEMORY (2LL << 30)

/* A command may be a whole script, so only its digest is kept. */
static json_t *outline_container(const json_t *container)
{
    json_auto_t *normal = comparison_normal_form("containers", container);
    json_auto_t *words = json_pack("{s:O*, s:O*}", "command", tree_get(normal, "command"), "args",
                                   tree_get(normal, "args"));
    SCOPED_FREE char *text = tree_dump(words);
    char digest[CRYPTO_SHA256_SIZE];
    crypto_sha256_hex(text, strlen(text), digest);
    return json_pack("{s:O*, s:s, s:O*}", "image", tree_get(normal, "image"), "words", digest,
                     "resources", tree_get(normal, "resources"));
}

/* {pod set: {"resources": the pod's own, "containers": {name: {"image", "words", "resources"}}}} */
static json_t *outline_pods(const json_t *sets)
{
    json_t *outline = json_object();
    TREE_EACH_ITEM (set, sets) {
        const json_t *template = tree_get(set, "template");
        json_t *pod = tree_ensure(outline, tree_string(set, "name"));
        tree_set(pod, comparison_normal_form("resources", tree_get(template, "spec", "resources")),
                 "resources");
        EACH_CONTAINER (container, template)
            tree_set(pod, outline_container(container), "containers",
                     tree_string(container, "name"));
    }
    return outline;
}

struct image {
    char *repository;
    const char *tag; /* inside `repository`, or NULL */
    const char *digest;
};

static void image_release(struct image *image)
{
    free(image->repository);
}

/* Leaves out the parts of the name that a runtime assumes. */
static struct image parse_image(const char *text)
{
    for (const char *const *assumed = TREE_PATH("index.docker.io/", "docker.io/", "library/");
         *assumed; assumed++)
        text += text_starts_with(text, *assumed) ? strlen(*assumed) : 0;
    char *name = text_copy(text);
    char *digest = name;
    strsep(&digest, "@");
    char *tag = strrchr(name, '/') ? strrchr(name, '/') : name;
    strsep(&tag, ":");
    return (struct image){name, tag || digest ? tag : "latest", digest};
}

/* A webhook that pins an image adds its digest, and may drop the tag. */
static bool image_stands(const char *before, const char *now)
{
    SCOPED(image_release) struct image old = parse_image(before);
    SCOPED(image_release) struct image new = parse_image(now);
    if (!text_equal(old.repository, new.repository))
        return false;
    return old.digest ? text_equal(old.digest, new.digest)
                      : !new.tag || text_equal(old.tag, new.tag);
}

static bool is_within_allowance(const char *resource, const json_t *value)
{
    int64_t amount = quantity_amount(resource, value);
    if (text_equal(resource, "cpu"))
        return amount <= ALLOWANCE_MILLICORES;
    if (text_equal(resource, "memory"))
        return amount <= ALLOWANCE_MEMORY;
    return amount == 0 || text_equal(resource, "ephemeral-storage");
}

/* What was set must stay, and a request that is new must be small. `before` may be NULL. */
static bool resources_stand(const json_t *before, const json_t *now)
{
    for (const char *const *side = TREE_PATH("requests", "limits"); *side; side++)
        TREE_EACH_MEMBER (resource, value, tree_get(before, *side))
            if (amounts_get(tree_get(now, *side), resource) != quantity_amount(resource, value))
                return false;
    TREE_EACH_MEMBER (resource, value, tree_get(now, "requests"))
        if (!tree_get(before, "requests", resource) && !is_within_allowance(resource, value))
            return false;
    return tree_equal(tree_get(before, "claims"), tree_get(now, "claims"));
}

static bool pod_stands(const json_t *before, const json_t *now)
{
    TREE_EACH_MEMBER (name, old, tree_get(before, "containers")) {
        const json_t *new = tree_get(now, "containers", name);
        if (!tree_equal(tree_get(old, "words"), tree_get(new, "words")) ||
            !image_stands(tree_string(old, "image"), tree_string(new, "image")))
            return false;
    }
    TREE_EACH_MEMBER (name, new, tree_get(now, "containers"))
        if (!resources_stand(tree_get(before, "containers", name, "resources"),
                             tree_get(new, "resources")))
            return false;
    return resources_stand(tree_get(before, "resources"), tree_get(now, "resources"));
}

static bool pods_stand(const json_t *before, const json_t *now)
{
    TREE_EACH_MEMBER (name, pod, before)
        if (!pod_stands(pod, tree_get(now, name)))
            return false;
    return json_object_size(before) == json_object_size(now);
}

/* Whatever was let be becomes part of the baseline, but for a sidecar: its webhook may replace it,
 * or take it away again. */
static void follow_containers(json_t *baseline, const json_t *now)
{
    TREE_EACH_MEMBER (set, pod, baseline)
        json_object_update_existing(tree_get(pod, "containers"), tree_get(now, set, "containers"));
}

static bool was_resized(const json_t *sets, const json_t *mirror)
{
    struct error ignored;
    const char *text = tree_string(mirror, "metadata", "annotations", ANNOTATION_PLACEMENT);
    json_auto_t *placement = tree_parse(text, strlen(text), &ignored);
    TREE_EACH_ITEM (pod_set, sets) {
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
    json_auto_t *sets = served_pods_templates(adapter, mirror, NULL);
    json_auto_t *outline = outline_pods(sets);
    json_auto_t *baseline = drift->baseline
                                ? tree_parse_stored(drift->baseline, strlen(drift->baseline))
                                : json_deep_copy(outline);
    drift->finding = NULL;
    if (!pods_stand(baseline, outline))
        drift->finding = "its containers were changed on the worker";
    else if (was_resized(sets, mirror))
        drift->finding = "its number of pods was changed on the worker";
    else
        follow_containers(baseline, outline);
    free(drift->baseline);
    drift->baseline = tree_dump(baseline);
}

void drift_release(struct drift *drift)
{
    free(drift->baseline);
}
