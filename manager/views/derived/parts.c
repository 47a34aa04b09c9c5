#include "manager/views/derived/parts.h"

#include <inttypes.h>
#include <string.h>

#include "common/base/crypto.h"
#include "common/base/text.h"
#include "common/kube/names.h"
#include "common/model/marks.h"
#include "manager/views/derived/derived.h"

/* A space sorts before every character of a name, so keys sort as their parts do. */
char *derived_key(const struct resource *job_resource, const char *job, const char *name)
{
    return text_format("%s %s %s", job, job_resource->key, name);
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

json_t *derived_labels_create(const json_t *job)
{
    const char *name = tree_string(job, "metadata", "name");
    json_t *labels = json_object();
    if (!name_fault(NAME_LABEL_VALUE, name))
        tree_set_string(labels, name, LABEL_JOB);
    return labels;
}

json_t *derived_object_create(const json_t *job, const char *api_version, const char *kind,
                              const char *name, const char *seed)
{
    const json_t *origin = tree_get(job, "metadata");
    json_t *owner = json_pack("{ss ss ss ss sb}", "apiVersion", tree_string(job, "apiVersion"),
                              "kind", tree_string(job, "kind"), "name", tree_string(origin, "name"),
                              "uid", tree_string(origin, "uid"), "controller", 1);
    json_t *metadata =
        json_pack("{ss ss so ss s[o]}", "name", name, "namespace", tree_string(origin, "namespace"),
                  "uid", make_uid(seed), "creationTimestamp",
                  tree_string(origin, "creationTimestamp"), "ownerReferences", owner);
    return json_pack("{ss ss so}", "apiVersion", api_version, "kind", kind, "metadata", metadata);
}

const json_t *derived_owner(const json_t *object)
{
    return json_array_get(tree_get(object, "metadata", "ownerReferences"), 0);
}
