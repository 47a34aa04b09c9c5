#include "adapters/storage.h"

#include "adapters/finished_work.h"
#include "adapters/kinds/job_set/job_set.h"
#include "adapters/paths.h"
#include "adapters/pod_template.h"
#include "adapters/workload.h"
#include "common/base/text.h"
#include "common/model/marks.h"

#define POLICIES "volumeClaimPolicies"

static json_t *read_job_set(const struct adapter *adapter, const json_t *mirror)
{
    return adapter->operations->read_job_set ? adapter->operations->read_job_set(mirror) : NULL;
}

/* A volume that names no type is an emptyDir. */
static bool outlives_its_pod(const json_t *volume)
{
    static const char *const passing[] = {"configMap", "downwardAPI", "emptyDir", "ephemeral",
                                          "image",     "projected",   "secret"};
    for (size_t index = 0; index < COUNT_OF(passing); index++)
        if (tree_get(volume, passing[index]))
            return false;
    return json_object_size(volume) > 1;
}

bool storage_has_claims(const struct adapter *adapter, const json_t *mirror)
{
    json_auto_t *job_set = read_job_set(adapter, mirror);
    return json_array_size(tree_get(job_set, POLICIES)) > 0;
}

bool storage_is_used(const struct adapter *adapter, const json_t *mirror)
{
    if (storage_has_claims(adapter, mirror))
        return true;
    struct pod_sets sets;
    struct error ignored;
    json_auto_t *workload = workload_read(adapter, mirror, NULL, &sets, &ignored);
    if (!workload)
        return false;
    POD_SETS_EACH (set, &sets)
        TREE_EACH_ITEM (volume, tree_get(set->template, "spec", "volumes"))
            if (outlives_its_pod(volume))
                return true;
    return false;
}

static json_t *name_claim(const json_t *mirror, const json_t *template)
{
    SCOPED_FREE char *name = job_set_name_claim(tree_string(mirror, "metadata", "name"), template);
    return json_string(name);
}

static bool is_retained(const json_t *policy)
{
    return text_equal(tree_string(policy, "retentionPolicy", "whenDeleted"), "Retain");
}

static json_t *make_claim(const json_t *mirror, const json_t *policy, const json_t *template)
{
    const json_t *metadata = tree_get(mirror, "metadata");
    json_t *claim = json_pack(
        "{ss ss s{so ss so* sO*} sO*}", "apiVersion", "v1", "kind", "PersistentVolumeClaim",
        "metadata", "name", name_claim(mirror, template), "namespace",
        tree_string(metadata, "namespace"), "labels",
        json_copy(tree_get(template, "metadata", "labels")), "annotations",
        tree_get(template, "metadata", "annotations"), "spec", tree_get(template, "spec"));
    json_t *labels = tree_ensure(claim, "metadata", "labels");
    tree_set_string(labels, tree_string(metadata, "name"), "jobset.sigs.k8s.io/jobset-name");
    tree_set_string(labels, tree_string(metadata, "labels", LABEL_ORIGIN_UID), LABEL_ORIGIN_UID);
    tree_set_string(labels, is_retained(policy) ? NULL : "true", LABEL_GOES_WITH_JOB);
    return claim;
}

static bool mounts(const json_t *template, const char *volume)
{
    EACH_CONTAINER (container, template)
        if (tree_find(tree_get(container, "volumeMounts"), "name", volume))
            return true;
    return false;
}

static void add_volumes(const json_t *job_set, const char *volume, const json_t *claim)
{
    TREE_EACH_ITEM (stage, tree_get(job_set, "replicatedJobs")) {
        json_t *template = tree_get(stage, "template", "spec", "template");
        if (mounts(template, volume))
            json_array_append_new(path_ensure_array(tree_get(template, "spec"), "volumes"),
                                  json_pack("{ss s{ss}}", "name", volume, "persistentVolumeClaim",
                                            "claimName", tree_string(claim, "metadata", "name")));
    }
}

json_t *storage_take_claims(const struct adapter *adapter, json_t *mirror)
{
    json_t *claims = json_array();
    json_auto_t *job_set = read_job_set(adapter, mirror);
    if (!tree_get(job_set, POLICIES))
        return claims;
    TREE_EACH_ITEM (policy, tree_get(job_set, POLICIES)) {
        TREE_EACH_ITEM (template, tree_get(policy, "templates")) {
            json_t *claim = make_claim(mirror, policy, template);
            add_volumes(job_set, tree_string(template, "metadata", "name"), claim);
            json_array_append_new(claims, claim);
        }
    }
    tree_remove(job_set, POLICIES);
    if (adapter->operations->write_job_set)
        adapter->operations->write_job_set(mirror, job_set);
    return claims;
}

json_t *storage_name_passing_claims(const struct adapter *adapter, const json_t *mirror)
{
    json_auto_t *names = json_array();
    json_auto_t *job_set = read_job_set(adapter, mirror);
    TREE_EACH_ITEM (policy, tree_get(job_set, POLICIES))
        TREE_EACH_ITEM (template, is_retained(policy) ? NULL : tree_get(policy, "templates"))
            json_array_append_new(names, name_claim(mirror, template));
    return json_array_size(names) > 0 ? TAKE(names) : NULL;
}

static bool has_finished_work(const json_t *mirror, const json_t *stage, const json_t *work)
{
    for (int64_t copy = 0; copy < pod_sets_read_count(stage, "replicas", 1); copy++) {
        SCOPED_FREE char *child =
            job_set_name_child(tree_string(mirror, "metadata", "name"), stage, copy);
        if (tree_get(work, child))
            return true;
    }
    return false;
}

json_t *storage_name_claims_with_output(const struct adapter *adapter, const json_t *mirror)
{
    json_t *names = json_array();
    json_auto_t *work = finished_work_of_mirror(mirror);
    json_auto_t *job_set = work ? read_job_set(adapter, mirror) : NULL;
    TREE_EACH_ITEM (stage, tree_get(job_set, "replicatedJobs")) {
        const json_t *pods = tree_get(stage, "template", "spec", "template");
        if (!has_finished_work(mirror, stage, work))
            continue;
        TREE_EACH_ITEM (policy, tree_get(job_set, POLICIES))
            TREE_EACH_ITEM (template, tree_get(policy, "templates"))
                if (mounts(pods, tree_string(template, "metadata", "name")))
                    json_array_append_new(names, name_claim(mirror, template));
    }
    return names;
}
