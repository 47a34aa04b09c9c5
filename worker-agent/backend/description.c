#include "worker-agent/backend/description.h"

#include "common/base/text.h"

/* Takes over the name. */
static void add_name(char ***names, size_t *count, char *name)
{
    *names = memory_resize(*names, *count + 1, sizeof **names);
    (*names)[(*count)++] = name;
}

void description_add_kind(struct cluster_report *description, const struct adapter *adapter)
{
    const struct adapter_kind *kind = adapter_kind(adapter);
    add_name(&description->kinds, &description->kind_count,
             text_format("%s/%s", kind->api_version, kind->kind));
}

void description_add_namespace(struct cluster_report *description, const char *namespace)
{
    add_name(&description->namespaces, &description->namespace_count, text_copy(namespace));
}

struct cluster_report description_create(const char *backend,
                                         bool (*runs)(const struct adapter *adapter),
                                         const char *notice)
{
    struct cluster_report description = {
        .backend = text_copy(backend), .notice = text_copy(notice), .skips_finished_work = true};
    description_add_namespace(&description, "*");
    for (size_t index = 0; index < adapter_count(); index++)
        if (!runs || runs(adapter_at(index)))
            description_add_kind(&description, adapter_at(index));
    return description;
}
