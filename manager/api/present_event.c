#include "manager/api/present_event.h"

#include <string.h>

#include "common/base/text.h"
#include "common/model/job_state.h"
#include "manager/api/handlers.h"
#include "manager/objects/event.h"
#include "manager/views/details.h"

/* With a `pod`, only those about it. */
static void add_worker_warnings(json_t *events, const json_t *about,
                                const struct attempt_row *attempt, const char *pod)
{
    for (size_t index = 0; index < attempt->warnings.count; index++) {
        const struct worker_warning *warning = &attempt->warnings.items[index];
        const char *kind = warning->kind;
        const char *name = warning->name;
        const struct clock_text last_at = clock_format(warning->last_at);
        const char *time = last_at.text;
        if (pod && (!text_equal(kind, "Pod") || !text_equal(name, pod) ||
                    strcmp(time, tree_string(about, "metadata", "creationTimestamp")) < 0))
            continue;
        SCOPED_FREE char *event_name =
            text_format("%s.worker-%zu", tree_string(about, "metadata", "name"), index);
        SCOPED_FREE char *named = text_format("%s %s: %s", kind, name, warning->message);
        json_t *event = event_make(about, event_name, "Warning", warning->reason,
                                   pod ? warning->message : named);
        tree_set_string(event, time, "firstTimestamp");
        tree_set_string(event, time, "lastTimestamp");
        tree_set_string(event, attempt->cluster, "source", "host");
        json_array_append_new(events, event);
    }
}

static void add_job_events(json_t *events, struct api *api, const struct resource *resource,
                           const char *namespace, const char *name)
{
    struct error ignored;
    SCOPED(job_reading_release) struct job_reading reading = {0};
    if (details_read_job(api->core->jobs, resource, namespace, name, READING_AT_REST, &reading,
                         &ignored) < 0)
        return;
    const json_t *job = reading.job;
    add_worker_warnings(events, job, &reading.attempt, NULL);
    if (job_state_of(job) != JOB_PENDING)
        return;
    json_auto_t *details =
        details_describe_job(api->core->jobs, resource, namespace, name, false, &ignored);
    const char *why = tree_string(details, "why", "summary");
    SCOPED_FREE char *event_name = text_format("%s.waiting", name);
    if (*why)
        json_array_append_new(events, event_make(job, event_name, "Normal", "Waiting", why));
}

static void add_pod_events(json_t *events, struct api *api, const char *namespace, const char *name)
{
    struct error ignored;
    json_auto_t *pod =
        derived_get(api->derived, resource_find("", NULL, POD_KEY), namespace, name, &ignored);
    if (!pod)
        return;
    const json_t *owner = derived_owner(pod);
    SCOPED(job_reading_release) struct job_reading reading = {0};
    if (details_read_job(
            api->core->jobs,
            resource_by_kind(tree_string(owner, "apiVersion"), tree_string(owner, "kind")),
            namespace, tree_string(owner, "name"), READING_AT_REST, &reading, &ignored) == 0)
        add_worker_warnings(events, pod, &reading.attempt, derived_remote_name(pod));
    json_auto_t *trouble = derived_pod_warning(pod);
    if (trouble && !tree_find(events, "message", tree_string(trouble, "message")))
        json_array_append(events, trouble);
}

json_t *present_events(struct api *api, const struct filter *filter)
{
    const char *name = filter_field(filter, "involvedObject.name");
    const char *kind = filter_field(filter, "involvedObject.kind");
    const char *namespace =
        filter->namespace ? filter->namespace : filter_field(filter, "involvedObject.namespace");
    json_t *matching = json_array();
    if (!name || !namespace)
        return matching;
    json_auto_t *events = json_array();
    if (!kind || text_equal(kind, "Pod"))
        add_pod_events(events, api, namespace, name);
    for (size_t index = 0; index < resource_count(); index++) {
        const struct resource *resource = resource_at(index);
        if (resource->adapter && (!kind || text_equal(kind, resource->kind)))
            add_job_events(events, api, resource, namespace, name);
    }
    TREE_EACH_ITEM (event, events)
        if (filter_matches(filter, event))
            json_array_append(matching, event);
    return matching;
}
