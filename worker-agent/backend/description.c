#include "worker-agent/backend/description.h"

json_t *description_create(const char *backend, bool (*runs)(const struct adapter *adapter),
                           const char *notice)
{
    json_t *kinds = json_array();
    for (size_t index = 0; index < adapter_count(); index++) {
        const struct adapter_kind *kind = adapter_kind(adapter_at(index));
        if (!runs || runs(adapter_at(index)))
            json_array_append_new(kinds, json_sprintf("%s/%s", kind->api_version, kind->kind));
    }
    return json_pack("{ss so s[s] ss}", "backend", backend, "kinds", kinds, "namespaces", "*",
                     "notice", notice);
}
