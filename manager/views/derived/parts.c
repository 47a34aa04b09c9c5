/* What Pods and Workloads have in common. */
#include <inttypes.h>
#include <string.h>

#include "adapters/served_pods.h"
#include "common/base/crypto.h"
#include "common/base/text.h"
#include "common/kube/names.h"
#include "common/model/marks.h"
#include "manager/views/derived/kind.h"

const struct derived_kind *derived_kind_of(const struct resource *resource)
{
    return text_equal(resource->key, "pods") ? &derived_pod_kind : &derived_workload_kind;
}

/* A space sorts before every character of a name, so keys sort as their parts do. */
char *derived_key(const struct resource *job_resource, const char *job, const char *name)
{
    return text_format("%s %s %s", job, job_resource->key, name);
}

bool derived_is_reading_of(const json_t *reading, const struct resource *resource,
                           const char *namespace, const char *name)
{
    const json_t *job = tree_get(reading, "job");
    return job && text_equal(tree_string(job, "metadata", "name"), name) &&
           text_equal(tree_string(job, "metadata", "namespace"), namespace) &&
           resource_by_kind(tree_string(job, "apiVersion"), tree_string(job, "kind")) == resource;
}

void derived_set_revision(json_t *object, int64_t revision)
{
    tree_set(object, json_sprintf("%" PRId64, revision), "metadata", "resourceVersion");
}

static json_t *make_uid(const char *seed)
{
    char digest[CRYPTO_SHA256_SIZE];
    crypto_sha256_hex(seed, strlen(seed), digest);
    return json_sprintf("%.8s-%.4s-8%.3s-8%.3s-%.12s", digest, digest + 8, digest + 12, digest + 15,
                        digest + 18);
}

json_t *derived_object_create(const json_t *job, const char *api_version, const char *kind,
                              const char *name, const char *seed)
{
    const json_t *origin = tree_get(job, "metadata");
    json_t *owner = json_pack("{ss ss ss ss sb}", "apiVersion", tree_string(job, "apiVersion"),
                              "kind", tree_string(job, "kind"), "name", tree_string(origin, "name"),
                              "uid", tree_string(origin, "uid"), "controller", 1);
    json_t *metadata =
        json_pack("{ss ss so ss s{} s[o]}", "name", name, "namespace",
                  tree_string(origin, "namespace"), "uid", make_uid(seed), "creationTimestamp",
                  tree_string(origin, "creationTimestamp"), "labels", "ownerReferences", owner);
    if (!name_fault(NAME_LABEL_VALUE, tree_string(origin, "name")))
        tree_set_string(metadata, tree_string(origin, "name"), "labels", LABEL_JOB);
    return json_pack("{ss ss so}", "apiVersion", api_version, "kind", kind, "metadata", metadata);
}

const json_t *derived_owner(const json_t *object)
{
    return json_array_get(tree_get(object, "metadata", "ownerReferences"), 0);
}

const json_t *derived_templates(json_t *reading)
{
    const json_t *job = tree_get(reading, "job");
    if (!tree_get(reading, "templates"))
        tree_set(reading, served_pods_templates(adapter_of(job), job, tree_get(reading, "related")),
                 "templates");
    return tree_get(reading, "templates");
}
