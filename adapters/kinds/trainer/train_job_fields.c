/* What a TrainJob and a runtime may hold, in all three generations of the API. */
#include <string.h>

#include "adapters/kinds/job_set/job_set.h"
#include "adapters/kinds/trainer/train_job.h"
#include "adapters/pod_template.h"
#include "common/base/text.h"

enum {
    OVERRIDE_LIMIT = 256,
    PATCH_MANAGER_LIMIT = 16
};

#define VARIABLES                                                                                  \
    {                                                                                              \
        "env", FIELD_OBJECT, FIELD_LIST, .members = pod_template_variable_fields                   \
    }
#define METADATA                                                                                   \
    {                                                                                              \
        "metadata", FIELD_OBJECT, .members = fields_of_metadata                                    \
    }

static const struct field name_fields[] = {{"name", FIELD_STRING, .flags = FIELD_REQUIRED}, {0}};

/* Each generation allows more than the one before, so the older tables are tails of the newest. The
 * values are checked once they have been made into a pod template. */
static const struct field container_fields[] = {
    {.name = "securityContext"},
    {"name", FIELD_STRING, .flags = FIELD_REQUIRED},
    {.name = "env"},
    {.name = "volumeMounts"},
    {0},
};

#define POD_FIELDS(containers)                                                                     \
    {"containers", FIELD_OBJECT, FIELD_LIST, .members = (containers)},                             \
        {"initContainers", FIELD_OBJECT, FIELD_LIST, .members = (containers)},                     \
        {.name = "serviceAccountName"}, {.name = "nodeSelector"}, {.name = "tolerations"},         \
        {.name = "volumes"},                                                                       \
    {                                                                                              \
        .name = "schedulingGates"                                                                  \
    }

#define TARGETS                                                                                    \
    {                                                                                              \
        "targetJobs", FIELD_OBJECT, FIELD_LIST | FIELD_REQUIRED, .members = name_fields            \
    }

static const struct field spec_override_fields[] = {TARGETS, POD_FIELDS(container_fields + 1), {0}};

static const struct field template_override_pod_fields[] = {
    POD_FIELDS(container_fields + 1),
    {.name = "affinity"},
    {.name = "imagePullSecrets"},
    {0},
};

static const struct field template_override_fields[] = {
    TARGETS,
    METADATA,
    {"spec", FIELD_OBJECT, .members = template_override_pod_fields},
    {0},
};

static const struct field patch_pod_fields[] = {
    POD_FIELDS(container_fields),
    {.name = "affinity"},
    {.name = "imagePullSecrets"},
    {.name = "securityContext"},
    {.name = "terminationGracePeriodSeconds"},
    {0},
};

/* A table for an object with metadata and a spec, and one for an object with only a template. */
#define WITH_SPEC(spec)                                                                            \
    ((const struct field[]){METADATA, {"spec", FIELD_OBJECT, .members = (spec)}, {0}})
#define WITH_TEMPLATE(template)                                                                    \
    ((const struct field[]){{"template", FIELD_OBJECT, .members = (template)}, {0}})

static const struct field patch_job_fields[] = {
    {"name", FIELD_STRING, .flags = FIELD_REQUIRED},
    {"template", FIELD_OBJECT, .members = WITH_SPEC(WITH_TEMPLATE(WITH_SPEC(patch_pod_fields)))},
    {0},
};

static const struct field patch_job_set_fields[] = {
    {"replicatedJobs", FIELD_OBJECT, FIELD_LIST, .members = patch_job_fields},
    {0},
};

static const struct field patch_fields[] = {
    {"manager", FIELD_STRING, .flags = FIELD_REQUIRED},
    {"time", .type = FIELD_STRING},
    {"trainingRuntimeSpec", FIELD_OBJECT,
     .members = WITH_TEMPLATE(WITH_SPEC(patch_job_set_fields))},
    {0},
};

static const struct field reference_fields[] = {
    {"name", FIELD_STRING, FIELD_REQUIRED, .form = NAME_DNS_SUBDOMAIN},
    {"apiGroup", FIELD_STRING, .choices = FIELD_CHOICES(TRAINER_GROUP)},
    {"kind", FIELD_STRING, .choices = FIELD_CHOICES("ClusterTrainingRuntime", "TrainingRuntime")},
    {0},
};

static int check_processes(json_t *value, const char *path, struct findings *findings,
                           struct error *error)
{
    (void)findings;
    const char *word = json_string_value(value);
    if (word && !text_equal(word, "auto") && !text_equal(word, "cpu") && !text_equal(word, "gpu"))
        return error_field(error, path, "must be a number, auto, cpu or gpu");
    return 0;
}

static const struct field trainer_fields[] = {
    {"image", .type = FIELD_STRING},
    {"command", FIELD_STRING, .flags = FIELD_LIST},
    {"args", FIELD_STRING, .flags = FIELD_LIST},
    VARIABLES,
    {"numNodes", FIELD_INTEGER, .minimum = 1, .maximum = POD_LIMIT},
    {"numProcPerNode", FIELD_INTEGER_OR_STRING, .minimum = 1, .check = check_processes},
    {"resourcesPerNode", FIELD_OBJECT, .members = pod_template_resources_fields,
     .check = pod_template_check_resources},
    {0},
};

static const struct field source_fields[] = {
    {"storageUri", .type = FIELD_STRING},
    VARIABLES,
    {"secretRef", FIELD_OBJECT, .members = name_fields},
    {0},
};

static const struct field initializer_fields[] = {
    {"dataset", FIELD_OBJECT, .members = source_fields},
    {"model", FIELD_OBJECT, .members = source_fields},
    {0},
};

static const struct field spec_fields[] = {
    {"runtimeRef", FIELD_OBJECT, FIELD_REQUIRED, .members = reference_fields},
    {"trainer", FIELD_OBJECT, .members = trainer_fields},
    {"initializer", FIELD_OBJECT, .members = initializer_fields},
    {"labels", .type = FIELD_LABELS},
    {"annotations", FIELD_STRING, .flags = FIELD_MAP},
    {"podSpecOverrides", FIELD_OBJECT, FIELD_LIST, .members = spec_override_fields},
    {"podTemplateOverrides", FIELD_OBJECT, FIELD_LIST, .members = template_override_fields},
    {"runtimePatches", FIELD_OBJECT, FIELD_LIST, .members = patch_fields},
    {"activeDeadlineSeconds", FIELD_INTEGER, .minimum = 1},
    {"managedBy", .type = FIELD_STRING},
    {"suspend", .type = FIELD_BOOLEAN},
    {0},
};

/* The template shares its parts with the job, so checking it also tidies the job. */
static void add_override(json_t *overrides, json_t *path, const json_t *target, json_t *template,
                         json_t *job_metadata)
{
    if (json_array_size(overrides) <= OVERRIDE_LIMIT)
        json_array_append_new(overrides,
                              json_pack("{s:O, s:[s], s:O*, s:O*}", "path", path, "podSets",
                                        tree_string(target, "name"), "template", template,
                                        "jobMetadata", job_metadata));
}

json_t *train_job_overrides(const json_t *job)
{
    json_t *overrides = json_array();
    TREE_EACH_ITEM (entry, tree_get(job, "spec", "podSpecOverrides")) {
        json_auto_t *path = json_sprintf("spec.podSpecOverrides[%zu]", entry_index);
        json_auto_t *template = json_pack("{s:o}", "spec", json_copy(entry));
        tree_remove(template, "spec", "targetJobs");
        TREE_EACH_ITEM (target, tree_get(entry, "targetJobs"))
            add_override(overrides, path, target, template, NULL);
    }
    TREE_EACH_ITEM (entry, tree_get(job, "spec", "podTemplateOverrides")) {
        json_auto_t *path = json_sprintf("spec.podTemplateOverrides[%zu]", entry_index);
        json_auto_t *template = json_copy(entry);
        tree_remove(template, "targetJobs");
        TREE_EACH_ITEM (target, tree_get(entry, "targetJobs"))
            add_override(overrides, path, target, template, NULL);
    }
    TREE_EACH_ITEM (entry, tree_get(job, "spec", "runtimePatches")) {
        json_auto_t *path = json_sprintf("spec.runtimePatches[%zu]", entry_index);
        TREE_EACH_ITEM (
            target, tree_get(entry, "trainingRuntimeSpec", "template", "spec", "replicatedJobs"))
            add_override(overrides, path, target, tree_get(target, "template", "spec", "template"),
                         tree_get(target, "template", "metadata"));
    }
    return overrides;
}

static int check_override(const json_t *override, struct findings *findings, struct error *error)
{
    const char *path = tree_string(override, "path");
    json_t *template = tree_get(override, "template");
    if (fields_check(template, path, pod_template_fields, findings, error) < 0)
        return -1;
    TREE_EACH_ITEM (container, tree_get(template, "spec", "containers")) {
        const char *name = tree_string(container, "name");
        bool is_trainer = text_equal(name, TRAINER_CONTAINER);
        if (json_array_size(tree_get(container, "env")) > 0 &&
            (is_trainer || text_equal(name, "dataset-initializer") ||
             text_equal(name, "model-initializer")))
            return error_field(error, path, "must not set env on the container %s; use spec.%s",
                               name, is_trainer ? "trainer" : "initializer");
    }
    return 0;
}

/* The first generation allows a target once in all, and the third once in each patch. */
static bool may_share_target(const char *path, const char *other_path)
{
    return text_starts_with(path, "spec.podTemplateOverrides") ||
           (text_starts_with(path, "spec.runtimePatches") && !text_equal(path, other_path));
}

static int check_overrides(const json_t *job, struct findings *findings, struct error *error)
{
    json_auto_t *overrides = train_job_overrides(job);
    if (json_array_size(overrides) > OVERRIDE_LIMIT)
        return error_field(error, "spec", "has more than %d overrides", OVERRIDE_LIMIT);
    TREE_EACH_ITEM (override, overrides) {
        const char *path = tree_string(override, "path");
        const json_t *targets = tree_get(override, "podSets");
        if (check_override(override, findings, error) < 0)
            return -1;
        for (size_t index = 0; index < override_index; index++) {
            const json_t *earlier = json_array_get(overrides, index);
            if (json_equal(targets, tree_get(earlier, "podSets")) &&
                !may_share_target(path, tree_string(earlier, "path")))
                return error_field(error, path, "repeats the target job \"%s\"",
                                   tree_as_string(json_array_get(targets, 0)));
        }
    }
    return 0;
}

static int check_managers(const json_t *patches, struct error *error)
{
    if (json_array_size(patches) > PATCH_MANAGER_LIMIT)
        return error_field(error, "spec.runtimePatches", "may have at most %d entries",
                           PATCH_MANAGER_LIMIT);
    TREE_EACH_ITEM (patch, patches) {
        const char *manager = tree_string(patch, "manager");
        if (tree_find(patches, "manager", manager) != patch)
            return error_field(error, "spec.runtimePatches", "repeats the manager \"%s\"", manager);
        if (!strchr(manager, '/'))
            return error_field(error, "spec.runtimePatches",
                               "the manager \"%s\" needs a domain, as in example.com/me", manager);
    }
    return 0;
}

int train_job_validate(const struct adapter *adapter, json_t *job, const char *name,
                       struct findings *findings, struct error *error)
{
    (void)adapter;
    static const struct field field = {"spec", FIELD_OBJECT, FIELD_REQUIRED,
                                       .members = spec_fields};
    if (name_check(NAME_DNS_1035, name, "metadata.name", error) < 0 ||
        fields_check_member(job, "", &field, findings, error) < 0)
        return -1;
    const json_t *spec = tree_get(job, "spec");
    int generations = (json_array_size(tree_get(spec, "podSpecOverrides")) > 0) +
                      (json_array_size(tree_get(spec, "podTemplateOverrides")) > 0) +
                      (json_array_size(tree_get(spec, "runtimePatches")) > 0);
    if (generations > 1)
        return error_field(error, "spec",
                           "may use only one of podSpecOverrides, podTemplateOverrides and "
                           "runtimePatches");
    if (check_managers(tree_get(spec, "runtimePatches"), error) < 0)
        return -1;
    return check_overrides(job, findings, error);
}

static const struct field policy_fields[] = {
    {"numNodes", FIELD_INTEGER, .minimum = 1, .maximum = POD_LIMIT},
    {"flux", .type = FIELD_OBJECT},
    {"jax", .type = FIELD_OBJECT},
    {"mpi", .type = FIELD_OBJECT},
    {"torch", .type = FIELD_OBJECT},
    {"xgboost", .type = FIELD_OBJECT},
    {0},
};

static const struct field runtime_template_fields[] = {
    METADATA,
    {"spec", FIELD_OBJECT, FIELD_REQUIRED | FIELD_EVOLVING, job_set_spec_fields,
     .check = job_set_check_spec},
    {0},
};

static const struct field runtime_fields[] = {
    {"mlPolicy", FIELD_OBJECT, FIELD_EVOLVING, .members = policy_fields},
    {"podGroupPolicy", .type = FIELD_OBJECT},
    {"template", FIELD_OBJECT, FIELD_REQUIRED, .members = runtime_template_fields},
    {0},
};

int train_runtime_validate(json_t *runtime, const json_t *old, struct findings *findings,
                           struct error *error)
{
    (void)old;
    static const struct field field = {"spec", FIELD_OBJECT, FIELD_REQUIRED | FIELD_EVOLVING,
                                       .members = runtime_fields};
    if (fields_check_member(runtime, "", &field, findings, error) < 0)
        return -1;
    struct pod_sets sets = {0};
    train_runtime_list_pod_sets(NULL, runtime, &sets);
    POD_SETS_EACH (set, &sets)
        if (tree_get(set->holder, "template", "metadata", "labels", TRAINER_STEP) &&
            tree_integer(set->holder, 1, "replicas") != 1)
            return error_field(error, set->path, "a job with the label %s must have 1 replica",
                               TRAINER_STEP);
    return pod_sets_check(&sets, error);
}
