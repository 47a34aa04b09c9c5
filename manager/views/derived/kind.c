#include "manager/views/derived/kind.h"

#include <string.h>

#include "common/base/text.h"

enum {
    SHORT_TEXTS_BYTES = 256 /* the names and reasons of a pod, or of a container and its runs */
};

size_t source_pod_bytes(const struct pod_status *pod)
{
    if (!pod)
        return 0;
    return sizeof *pod + SHORT_TEXTS_BYTES * (1 + pod->container_count) +
           (pod->message ? strlen(pod->message) : 0);
}

const struct derived_kind *derived_kind_of(const struct resource *resource)
{
    return text_equal(resource->key, "pods") ? &derived_pod_kind : &derived_workload_kind;
}
