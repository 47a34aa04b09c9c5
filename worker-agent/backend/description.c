#include "worker-agent/backend/description.h"

void description_add_kind(json_t *kinds, const struct adapter *adapter)
{
    const struct adapter_kind *kind = adapter_kind(adapter);
    json_array_append_new(kinds, json_sprintf("%s/%s", kind->api_version, kind->kind));
}

json_t *description_create(const char *backend, bool (*runs)(const struct adapter *adapter),
                           const char *notice)
{
    json_t *kinds = json_array();
    for (size_t index = 0; index < adapter_count(); index++)
        if (!runs || runs(adapter_at(index)))
            description_add_kind(kinds, adapter_at(index));
    return json_pack("{ss so s[s] ss sb}", "backend", backend, "kinds", kinds, "namespaces", "*",
                     "notice", notice, "skipsFinishedWork", true);
}
