#include "manager/api/waiting_event.h"

#include "common/clock.h"
#include "common/job_state.h"
#include "common/text.h"

static json_t *make_event(const json_t *job, const char *why)
{
    const char *name = tree_string(job, "metadata", "name");
    const char *namespace = tree_string(job, "metadata", "namespace");
    struct clock_text now = clock_format(clock_now());
    json_t *subject = json_pack("{ss ss ss ss ss}", "apiVersion", tree_string(job, "apiVersion"),
                                "kind", tree_string(job, "kind"), "namespace", namespace, "name",
                                name, "uid", tree_string(job, "metadata", "uid"));
    json_t *metadata = json_pack("{ss+ ss ss}", "name", name, ".waiting", "namespace", namespace,
                                 "creationTimestamp", now.text);
    return json_pack("{ss ss so so ss ss ss si ss ss s{ss}}", "apiVersion", "v1", "kind", "Event",
                     "metadata", metadata, "involvedObject", subject, "type", "Normal", "reason",
                     "Waiting", "message", why, "count", 1, "firstTimestamp", now.text,
                     "lastTimestamp", now.text, "source", "component", "ferry");
}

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
    return *why ? make_event(job, why) : NULL;
}

json_t *waiting_event(struct api *api, const struct filter *filter)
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
    return NULL;
}
