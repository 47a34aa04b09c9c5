#include "adapters/kinds/ray/ray_pods.h"

#include <ctype.h>
#include <string.h>

#include "adapters/kinds/batch/batch_job.h"
#include "adapters/paths.h"
#include "adapters/pod_labels.h"
#include "common/base/text.h"

enum {
    /* Of the service account and the Secret that are named after a cluster. */
    LONGEST_OWN_NAME = 50
};

static json_t *first_container(const json_t *template)
{
    return json_array_get(tree_get(template, "spec", "containers"), 0);
}

json_t *ray_submitter_container(const json_t *head_template)
{
    return json_pack("{s:s, s:s, s:{s:{s:s, s:s}, s:{s:s, s:s}}}", "name", "ray-job-submitter",
                     "image", tree_string(first_container(head_template), "image"), "resources",
                     "requests", "cpu", "500m", "memory", "200Mi", "limits", "cpu", "1", "memory",
                     "1Gi");
}

/* The options' resources replace the default ones whole. */
static json_t *autoscaler_container(const json_t *options)
{
    json_t *container = json_pack("{s:s, s:{s:{s:s, s:s}}}", "name", "autoscaler", "resources",
                                  "limits", "cpu", "500m", "memory", "512Mi");
    for (const char *const *key = TREE_PATH("resources", "env", "envFrom", "volumeMounts"); *key;
         key++)
        if (tree_get(options, *key) && !json_is_null(tree_get(options, *key)))
            tree_set(container, json_deep_copy(tree_get(options, *key)), *key);
    return container;
}

/* Only where a variable comes from matters here, so it gets no name. */
static void add_variable_from(json_t *container, const json_t *source)
{
    if (source)
        json_array_append_new(path_ensure_array(container, "env"),
                              json_pack("{s:O}", "valueFrom", source));
}

static bool uses_token(const json_t *cluster)
{
    return text_equal(tree_string(cluster, "authOptions", "mode"), "token");
}

static void add_to_head(const json_t *job, const json_t *cluster, json_t *template)
{
    const json_t *redis = tree_get(cluster, "gcsFaultToleranceOptions");
    json_t *ray = first_container(template);
    add_variable_from(ray, tree_get(redis, "redisUsername", "valueFrom"));
    add_variable_from(ray, tree_get(redis, "redisPassword", "valueFrom"));
    json_t *containers = tree_get(template, "spec", "containers");
    if (tree_is_true(cluster, "enableInTreeAutoscaling"))
        json_array_append_new(containers,
                              autoscaler_container(tree_get(cluster, "autoscalerOptions")));
    if (text_equal(tree_string(job, "spec", "submissionMode"), "SidecarMode"))
        json_array_append_new(containers, ray_submitter_container(template));
}

void ray_add_to_pod(const struct adapter *adapter, const json_t *job, const struct pod_set *set,
                    json_t *template)
{
    const json_t *cluster = path_get(job, adapter->details);
    const char *secret = tree_string(cluster, "authOptions", "secretName");
    json_auto_t *token =
        json_pack("{s:{s:s, s:s}}", "secretKeyRef", "name", secret, "key", "auth_token");
    if (uses_token(cluster) && *secret)
        add_variable_from(first_container(template), token);
    if (text_equal(set->name, "head"))
        add_to_head(job, cluster, template);
}

/* A RayJob's cluster has the job's name with a random ending. */
void ray_label_pods(const struct adapter *adapter, const json_t *job, const struct pod_set *set,
                    struct pod_labels *labels)
{
    const char *name = tree_string(job, "metadata", "name");
    if (set->part == POD_SET_HELPER) {
        batch_job_label_pods(name, labels);
        return;
    }
    bool is_head = text_equal(set->name, "head");
    const char *type = is_head ? "head" : "worker";
    const char *cluster = text_equal(adapter->details, "spec") ? name : POD_LABEL_UNKNOWN;
    SCOPED_FREE char *identifier = text_format("%s-%s", cluster, type);
    pod_labels_put(labels, POD_LABEL_OWN, "ray.io/cluster", cluster);
    pod_labels_put(labels, POD_LABEL_OWN, "ray.io/identifier", identifier);
    pod_labels_put(labels, POD_LABEL_COMMON, "ray.io/is-ray-node", "yes");
    pod_labels_put(labels, POD_LABEL_COMMON, "ray.io/node-type", type);
    pod_labels_put(labels, POD_LABEL_COMMON, "ray.io/group",
                   is_head ? "headgroup" : tree_string(set->holder, "groupName"));
    if (!tree_get(labels->values, "app.kubernetes.io/name"))
        pod_labels_put(labels, POD_LABEL_COMMON, "app.kubernetes.io/name", "kuberay");
}

/* A long name loses its start, and must still begin with a letter. */
static char *shorten(const char *name)
{
    char *rest =
        text_copy(name + (strlen(name) > LONGEST_OWN_NAME ? strlen(name) - LONGEST_OWN_NAME : 0));
    if (*rest && !isalpha((unsigned char)*rest))
        *rest = 'r';
    return rest;
}

void ray_list_made_objects(const struct adapter *adapter, const json_t *cluster, const char *name,
                           struct references *references)
{
    const json_t *spec = path_get(cluster, adapter->details);
    SCOPED_FREE char *own = shorten(name);
    /* An account that the head names is the user's to create. */
    if (tree_is_true(spec, "enableInTreeAutoscaling") &&
        !*tree_string(spec, "headGroupSpec", "template", "spec", "serviceAccountName"))
        references_note_made(references, "ServiceAccount", "%s", own);
    if (uses_token(spec) && !*tree_string(spec, "authOptions", "secretName") &&
        !tree_is_true(spec, "authOptions", "enableK8sTokenAuth"))
        references_note_made(references, "Secret", "%s", own);
    if (tree_is_true(spec, "tlsOptions", "enabled")) {
        references_note_made(references, "Secret", "ray-head-secret-%s", name);
        references_note_made(references, "Secret", "ray-worker-secret-%s", name);
    }
    const json_t *store = tree_get(spec, "gcsFaultToleranceOptions");
    if (text_equal(tree_string(store, "backend"), "rocksdb") &&
        !*tree_string(store, "storage", "claimName"))
        references_note_made(references, "PersistentVolumeClaim", "%s-gcs-pvc", name);
}
