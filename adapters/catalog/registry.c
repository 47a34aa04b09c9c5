#include "adapters/catalog/registry.h"

#include <ctype.h>
#include <sys/queue.h>

#include "adapters/kinds/batch/batch_job.h"
#include "adapters/kinds/custom/custom_kind.h"
#include "adapters/kinds/job_set/job_set.h"
#include "adapters/kinds/kubeflow/kubeflow.h"
#include "adapters/kinds/ray/ray.h"
#include "adapters/kinds/serving/serving.h"
#include "adapters/kinds/trainer/train_job.h"
#include "common/base/text.h"

static const struct adapter *const compiled[] = {
    &pytorch_job_adapter,     &batch_job_adapter, &tf_job_adapter,      &xgboost_job_adapter,
    &paddle_job_adapter,      &jax_job_adapter,   &mpi_job_adapter,     &job_set_adapter,
    &train_job_adapter,       &ray_job_adapter,   &ray_cluster_adapter, &deployment_adapter,
    &knative_service_adapter,
};

/* A kind that was defined at run time. It is never freed, since jobs may still point to it. */
struct defined {
    struct adapter adapter;
    json_t *definition;
    bool is_registered;
    TAILQ_ENTRY(defined) link;
};

static TAILQ_HEAD(, defined) defined_kinds = TAILQ_HEAD_INITIALIZER(defined_kinds);

size_t adapter_count(void)
{
    size_t count = COUNT_OF(compiled);
    const struct defined *defined;
    TAILQ_FOREACH (defined, &defined_kinds, link)
        count += defined->is_registered;
    return count;
}

const struct adapter *adapter_at(size_t index)
{
    if (index < COUNT_OF(compiled))
        return compiled[index];
    const struct defined *defined;
    TAILQ_FOREACH (defined, &defined_kinds, link)
        if (defined->is_registered && index-- == COUNT_OF(compiled))
            return &defined->adapter;
    return NULL;
}

const struct adapter *adapter_find(const char *api_version, const char *kind)
{
    const struct adapter *adapter;
    for (size_t index = 0; (adapter = adapter_at(index)); index++)
        if (text_equal(adapter->kind.kind, kind) &&
            text_equal(adapter->kind.api_version, api_version))
            break;
    return adapter;
}

const struct adapter *adapter_of(const json_t *object)
{
    return adapter_find(tree_string(object, "apiVersion"), tree_string(object, "kind"));
}

const json_t *adapter_definition(const struct adapter *adapter)
{
    return adapter->operations == &custom_kind_operations ? adapter->details : NULL;
}

int registry_validate_definition(json_t *definition, const json_t *old, struct findings *findings,
                                 struct error *error)
{
    if (custom_kind_validate(definition, old, findings, error) < 0)
        return -1;
    const json_t *spec = tree_get(definition, "spec");
    const char *group = tree_string(spec, "group");
    for (size_t index = 0; index < adapter_count(); index++) {
        const struct adapter *other = adapter_at(index);
        bool same_plural = text_equal(other->kind.plural, tree_string(spec, "plural"));
        bool is_itself = same_plural && adapter_definition(other);
        if (text_equal(other->kind.group, group) && !is_itself &&
            (same_plural || text_equal(other->kind.kind, tree_string(spec, "kind"))))
            return error_field(error, "spec", "%s.%s is a job kind already", other->kind.plural,
                               group);
    }
    return 0;
}

static struct defined *find_or_add(const json_t *spec)
{
    const char *group = tree_string(spec, "group");
    const char *version = tree_string(spec, "version");
    const char *kind = tree_string(spec, "kind");
    const char *plural = tree_string(spec, "plural");
    struct defined *defined;
    TAILQ_FOREACH (defined, &defined_kinds, link) {
        const struct adapter_kind *known = &defined->adapter.kind;
        if (text_equal(known->group, group) && text_equal(known->version, version) &&
            text_equal(known->kind, kind) && text_equal(known->plural, plural))
            return defined;
    }
    char *singular = text_copy(kind);
    for (char *letter = singular; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    defined = memory_allocate(sizeof *defined);
    defined->adapter.kind = (struct adapter_kind){text_format("%s/%s", group, version),
                                                  text_copy(group),
                                                  text_copy(version),
                                                  text_copy(kind),
                                                  text_copy(plural),
                                                  singular,
                                                  false};
    TAILQ_INSERT_TAIL(&defined_kinds, defined, link);
    return defined;
}

const struct adapter *adapter_register(const json_t *definition, struct error *error)
{
    const char *name = tree_string(definition, "metadata", "name");
    json_auto_t *copy = json_pack("{s:{s:s}, s:o*}", "metadata", "name", name, "spec",
                                  json_deep_copy(tree_get(definition, "spec")));
    if (registry_validate_definition(copy, NULL, NULL, error) < 0) {
        error_wrap(error, "JobKind %s", name);
        return NULL;
    }
    adapter_unregister(name);
    struct defined *defined = find_or_add(tree_get(copy, "spec"));
    json_decref(defined->definition);
    defined->definition = TAKE(copy);
    defined->is_registered = true;
    custom_kind_define(&defined->adapter, defined->definition);
    return &defined->adapter;
}

void adapter_unregister(const char *name)
{
    struct defined *defined;
    TAILQ_FOREACH (defined, &defined_kinds, link)
        if (text_equal(tree_string(defined->definition, "metadata", "name"), name))
            defined->is_registered = false;
}
