#include "manager/attach/events.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "manager/objects/event.h"

enum {
    MOST_QUEUED = 8
};

/* A job that ends sooner than this is spared the write. */
#define PLACED_DELAY (2 * CLOCK_SECOND)
#define EXPLAIN_DELAY (3 * CLOCK_SECOND)

static bool is_warning(const json_t *event)
{
    return text_equal(tree_string(event, "type"), "Warning");
}

/* The same words about the same object get the same name, so a restart does not repeat them. */
static json_t *make_event(const json_t *about, const char *type, const char *reason,
                          const char *message)
{
    json_auto_t *essence = json_pack("[s s o]", tree_string(about, "metadata", "uid"), reason,
                                     tree_new_string(message));
    SCOPED_FREE char *name = text_format("%.200s.%s", object_name(about), digest_of(essence).text);
    return event_make(about, name, type, reason, message);
}

static void queue(struct link *link, json_t *event, int64_t delay)
{
    int64_t due = clock_monotonic() + delay;
    if (!link->events)
        link->events = json_array();
    if (json_array_size(link->events) == 0 || due < link->events_at)
        link->events_at = due;
    if (json_array_size(link->events) == MOST_QUEUED)
        json_array_remove(link->events, 0);
    json_array_append(link->events, event);
}

static void keep_only_warnings(struct link *link)
{
    for (size_t index = json_array_size(link->events); index-- > 0;)
        if (!is_warning(json_array_get(link->events, index)))
            json_array_remove(link->events, index);
    if (json_array_size(link->events) == 0)
        json_decref(TAKE(link->events));
}

struct link *events_collect(struct attach *attach, const struct change *change)
{
    json_auto_t *event =
        change->type == CHANGE_ADDED ? tree_parse_stored(change->text, change->length) : NULL;
    const char *reason = tree_string(event, "reason");
    bool ends = !is_warning(event) && text_equal(reason, job_state_name(JOB_SUCCEEDED));
    if (!is_warning(event) && !ends && !text_equal(reason, job_state_name(JOB_PLACED)))
        return NULL;
    const json_t *subject = tree_get(event, "involvedObject");
    const struct resource *resource =
        resource_by_kind(tree_string(subject, "apiVersion"), tree_string(subject, "kind"));
    struct link *link =
        resource && resource->adapter
            ? link_find(attach, resource, change->namespace, tree_string(subject, "name"))
            : NULL;
    if (!link || !text_equal(link->uid, tree_string(subject, "uid")) ||
        !text_equal(tree_string(event, "source", "component"), "ferry"))
        return NULL;
    /* The link's next turn would do this too, but in a burst that is a long way off. */
    if (ends) {
        keep_only_warnings(link);
        return NULL;
    }
    tree_set(event, json_pack("{ss ss}", "name", change->name, "namespace", change->namespace),
             "metadata");
    queue(link, event, is_warning(event) ? 0 : PLACED_DELAY);
    return link;
}

void events_review(struct link *link, const json_t *job)
{
    enum job_state state = job_state_of(job);
    if (state != JOB_PENDING)
        link->explain_at = CLOCK_NEVER;
    else if (!link->explain_at)
        link->explain_at = clock_monotonic() + EXPLAIN_DELAY;
    if (job_state_is_finished(state))
        keep_only_warnings(link);
}

void events_explain(struct link *link, const json_t *job)
{
    link->explain_at = CLOCK_NEVER;
    struct error error;
    json_auto_t *details =
        dispatch_describe_job(link->source->attach->dispatch, link->source->resource,
                              link->namespace, link->name, &error);
    const char *summary = tree_string(details, "why", "summary");
    json_auto_t *event = *summary ? make_event(job, "Normal", "Waiting", summary) : NULL;
    if (event)
        queue(link, event, 0);
}

json_t *events_take(struct link *link, struct buffer *path)
{
    json_t *event = json_incref(json_array_get(link->events, 0));
    json_array_remove(link->events, 0);
    kube_path(path, "v1", "events", link->namespace, NULL);
    return event;
}

static void warned(void *context, const struct kube_reply *reply, const struct error *failure)
{
    (void)context, (void)reply;
    if (failure && failure->kind != ERROR_ALREADY_EXISTS)
        log_debug("sending an Event: %s", failure->message);
}

void events_warn(struct attach *attach, const json_t *object, const char *reason,
                 const char *message)
{
    json_auto_t *event = make_event(object, "Warning", reason, message);
    SCOPED(buffer_release) struct buffer path = {0};
    kube_path(&path, "v1", "events", object_namespace(event), NULL);
    kube_call_start(attach->client,
                    &(struct kube_request){
                        .method = "POST", .path = path.bytes, .body = event, .done = warned});
}
