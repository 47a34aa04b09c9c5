#include "adapters/auxiliary.h"

#include "adapters/catalog/registry.h"
#include "adapters/kinds/trainer/train_job.h"
#include "adapters/overrides.h"
#include "common/base/text.h"

static int validate_defaults(json_t *object, const json_t *old, struct findings *findings,
                             struct error *error)
{
    static const struct field fields[] = {
        {"labels", .type = FIELD_LABELS},
        {"annotations", FIELD_STRING, .flags = FIELD_MAP},
        {"overrides", FIELD_OBJECT, .flags = FIELD_LIST, .members = override_fields},
        {0},
    };
    if (fields_check(tree_get(object, "spec"), "spec", fields, findings, error) < 0)
        return -1;
    TREE_EACH_MEMBER (key, unused, tree_get(object, "spec", "annotations"))
        if (name_check(NAME_LABEL_KEY, key, "spec.annotations", error) < 0)
            return -1;
    return overrides_check_mergeable(object, old, error);
}

static const struct auxiliary_kind kinds[] = {
    {ADAPTER_KIND(TRAINER_GROUP, TRAINER_VERSION, "TrainingRuntime", "trainingruntimes",
                  "trainingruntime", false),
     true, train_runtime_validate},
    {ADAPTER_KIND(TRAINER_GROUP, TRAINER_VERSION, "ClusterTrainingRuntime",
                  "clustertrainingruntimes", "clustertrainingruntime", false),
     false, train_runtime_validate},
    {ADAPTER_KIND("ferry.dev", "v1", "JobDefaults", "jobdefaults", "jobdefaults", false), true,
     validate_defaults},
    {ADAPTER_KIND("ferry.dev", "v1", "JobKind", "jobkinds", "jobkind", false), false,
     registry_validate_definition},
};

const struct auxiliary_kind *auxiliary_kind_at(size_t index)
{
    return index < COUNT_OF(kinds) ? &kinds[index] : NULL;
}

const struct auxiliary_kind *auxiliary_kind_of(const json_t *object)
{
    for (size_t index = 0; index < COUNT_OF(kinds); index++)
        if (text_equal(kinds[index].kind.kind, tree_string(object, "kind")) &&
            text_equal(kinds[index].kind.api_version, tree_string(object, "apiVersion")))
            return &kinds[index];
    return NULL;
}
