#include "manager/attach/events.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "manager/objects/event.h"
#include "manager/objects/owner.h"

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

struct digest upstream_events_digest(const json_t *about, const char *reason, const char *message)
{
    json_auto_t *essence = json_pack("[s s o]", tree_string(about, "metadata", "uid"), reason,
                                     tree_new_string(message));
    return digest_of(essence);
}

json_t *upstream_events_make(const json_t *about, const char *type, const char *reason,
                             const char *message)
{
    SCOPED_FREE char *name = text_format("%.200s.%s", object_name(about),
                                         upstream_events_digest(about, reason, message).text);
    return event_make(about, name, type, reason, message);
}

void upstream_events_release(struct upstream_events *events)
{
    json_decref(events->waiting);
    *events = (struct upstream_events){0};
}

static void queue(struct upstream_events *events, json_t *event, int64_t delay)
{
    int64_t due = clock_monotonic() + delay;
    if (!events->waiting)
        events->waiting = json_array();
    if (json_array_size(events->waiting) == 0 || due < events->send_at)
        events->send_at = due;
    if (json_array_size(events->waiting) == MOST_QUEUED)
        json_array_remove(events->waiting, 0);
    json_array_append(events->waiting, event);
}

static void keep_only_warnings(struct upstream_events *events)
{
    for (size_t index = json_array_size(events->waiting); index-- > 0;)
        if (!is_warning(json_array_get(events->waiting, index)))
            json_array_remove(events->waiting, index);
    if (json_array_size(events->waiting) == 0)
        json_decref(TAKE(events->waiting));
}

static bool has_reason(const json_t *event, enum job_state state)
{
    return text_equal(tree_string(event, "reason"), job_state_name(state));
}

json_t *upstream_events_read_change(const struct change *change)
{
    json_auto_t *event =
        change->type == CHANGE_ADDED ? tree_parse_stored(change->text, change->length) : NULL;
    const char *reason = tree_string(event, "reason");
    bool is_resize = text_equal(reason, "Grown") || text_equal(reason, "Shrunk");
    bool matters = is_warning(event) || is_resize || has_reason(event, JOB_PLACED) ||
                   has_reason(event, JOB_SUCCEEDED);
    return matters && text_equal(tree_string(event, "source", "component"), "ferry") ? TAKE(event)
                                                                                     : NULL;
}

bool upstream_events_note(struct upstream_events *events, json_t *event)
{
    /* The job's next turn would do this too, but in a burst that is a long way off. */
    if (!is_warning(event) && has_reason(event, JOB_SUCCEEDED)) {
        keep_only_warnings(events);
        return false;
    }
    tree_set(event,
             json_pack("{ss ss}", "name", object_name(event), "namespace", object_namespace(event)),
             "metadata");
    queue(events, event, is_warning(event) ? 0 : PLACED_DELAY);
    return true;
}

void upstream_events_review(struct upstream_events *events, enum job_state state)
{
    if (state != JOB_PENDING)
        events->explain_at = CLOCK_NEVER;
    else if (!events->explain_at)
        events->explain_at = clock_monotonic() + EXPLAIN_DELAY;
    if (job_state_is_finished(state))
        keep_only_warnings(events);
}

void upstream_events_explain(struct upstream_events *events, const json_t *job, const char *why)
{
    events->explain_at = CLOCK_NEVER;
    json_auto_t *event = why ? upstream_events_make(job, "Normal", "Waiting", why) : NULL;
    if (event)
        queue(events, event, 0);
}

int64_t upstream_events_due_time(const struct upstream_events *events)
{
    return json_array_size(events->waiting) > 0 ? events->send_at : CLOCK_NEVER;
}

json_t *upstream_events_take(struct upstream_events *events)
{
    json_t *event = json_incref(json_array_get(events->waiting, 0));
    json_array_remove(events->waiting, 0);
    return event;
}
