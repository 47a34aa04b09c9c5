#include "manager/views/derived/kind.h"

#include "common/base/text.h"

const struct derived_kind *derived_kind_of(const struct resource *resource)
{
    return text_equal(resource->key, "pods") ? &derived_pod_kind : &derived_workload_kind;
}
