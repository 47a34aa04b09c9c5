#include "manager/api/present_event.h"

#include "common/job_state.h"
#include "common/text.h"
#include "manager/api/handlers.h"
#include "manager/objects/event.h"

static json_t *explain(struct api *api, const struct resource *resource, const char *namespace,
                       const char *name)
{
    struct error ignored;
    json_auto_t *job = objects_get(api->objects, resource, namespace, name, &ignored);
    if (!job || job_state_of(job) != JOB_PENDING)
        return NULL;
    json_auto_t *details =
        dispatch_describe_job(api->dispatch, resource, namespace, name, &ignored);
    const char *why = tree_string(details, "why", "summary");
    SCOPED_FREE char *event_name = text_format("%s.waiting", name);
    return *why ? event_make(job, event_name, "Normal", "Waiting", why) : NULL;
}

static json_t *warn_of_pod(struct api *api, const char *namespace, const char *name)
{
    struct error ignored;
    json_auto_t *pod =
        derived_get(api->derived, resource_find("", NULL, POD_KEY), namespace, name, &ignored);
    return pod ? derived_pod_warning(pod) : NULL;
}

json_t *present_event(struct api *api, const struct filter *filter)
{
    const char *name = filter_field(filter, "involvedObject.name");
    const char *kind = filter_field(filter, "involvedObject.kind");
    const char *namespace =
        filter->namespace ? filter->namespace : filter_field(filter, "involvedObject.namespace");
    if (!name || !namespace)
        return NULL;
    for (size_t index = 0; index < resource_count(); index++) {
        const struct resource *resource = resource_at(index);
        if (!resource->adapter || (kind && !text_equal(kind, resource->kind)))
            continue;
        json_auto_t *event = explain(api, resource, namespace, name);
        if (event && filter_matches(filter, event))
            return TAKE(event);
    }
    json_auto_t *warning =
        !kind || text_equal(kind, "Pod") ? warn_of_pod(api, namespace, name) : NULL;
    return warning && filter_matches(filter, warning) ? TAKE(warning) : NULL;
}
