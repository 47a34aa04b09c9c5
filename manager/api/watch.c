/* A watch is a cursor into the feed, so one that falls behind costs no memory. If asked, it first
 * walks the existing objects. */
#include <inttypes.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/kube/selector.h"
#include "manager/api/filter.h"
#include "manager/api/handlers.h"
#include "manager/api/task.h"
#include "manager/api/view.h"

/* Under the minute after which many proxies drop a silent stream. */
#define BOOKMARK_INTERVAL (30 * CLOCK_SECOND)
#define LONGEST_TIMEOUT_SECONDS (365 * CLOCK_DAY / CLOCK_SECOND)

enum {
    STEP_CHANGES = 10000,
    STEP_BYTES = 256 * 1024
};

/* Objects up to this key, and past the stretch before, were sent as they stood at `revision`. */
struct stretch {
    char *namespace; /* NULL for the end of the collection */
    char *name;
    int64_t revision;
};

struct watch {
    struct filter filter;
    struct view view;
    int64_t revision; /* all up to here has been dealt with */
    bool walking;
    struct stretch *stretches;
    size_t stretch_count;
    size_t stretch_capacity;
    bool bookmarks;
    bool owes_initial_end;
    int64_t bookmark_at;
    int64_t ends_at;
    struct buffer *output;
};

static void write_event(struct watch *watch, const char *type, struct view_source source)
{
    buffer_format(watch->output, "{\"type\":\"%s\",\"object\":", type);
    view_write_object(&watch->view, source, watch->output);
    buffer_append_text(watch->output, "}\n");
}

static void write_bookmark(struct watch *watch)
{
    json_t *object = view_bookmark(&watch->view, watch->revision);
    if (watch->owes_initial_end)
        tree_set_string(object, "true", "metadata", "annotations", "k8s.io/initial-events-end");
    json_auto_t *event = json_pack("{ss so}", "type", "BOOKMARK", "object", object);
    tree_append(watch->output, event);
    buffer_append_text(watch->output, "\n");
    watch->owes_initial_end = false;
}

static void write_existing(void *context, const struct objects_row *row, json_t *object)
{
    write_event(context, "ADDED", (struct view_source){row->text, row->length, object});
}

static enum task_progress walk(struct watch *watch, struct api *api, struct error *error)
{
    struct filter *filter = &watch->filter;
    if (filter_walk(filter, api, INT64_MAX, write_existing, watch, error) < 0)
        return TASK_FAILED;
    watch->walking = !filter->exhausted;
    watch->stretches = memory_reserve(watch->stretches, &watch->stretch_capacity,
                                      watch->stretch_count + 1, sizeof *watch->stretches);
    watch->stretches[watch->stretch_count++] = (struct stretch){
        .namespace = watch->walking ? text_copy(filter->after_namespace) : NULL,
        .name = watch->walking ? text_copy(filter->after_name) : NULL,
        .revision = filter_revision(filter, api),
    };
    return TASK_MORE;
}

/* Replaying a change that the walk has already shown would take its object back in time. */
static bool was_walked(const struct watch *watch, const struct change *change)
{
    if (!watch->stretch_count)
        return false;
    size_t low = 0;
    for (size_t high = watch->stretch_count - 1; low < high;) {
        size_t middle = low + (high - low) / 2;
        const struct stretch *stretch = &watch->stretches[middle];
        int order = strcmp(change->namespace, stretch->namespace);
        if ((order ? order : strcmp(change->name, stretch->name)) <= 0)
            high = middle;
        else
            low = middle + 1;
    }
    return change->revision <= watch->stretches[low].revision;
}

static void forget_stretches(struct watch *watch)
{
    for (size_t index = 0; index < watch->stretch_count; index++) {
        free(watch->stretches[index].namespace);
        free(watch->stretches[index].name);
    }
    watch->stretch_count = 0;
}

/* An object that comes to match is added, and one that ceases to is deleted. NULL if the client
 * should hear nothing. */
static const char *event_type(const struct filter *filter, const struct change *change,
                              const json_t *object)
{
    static const char *const types[] = {
        [CHANGE_ADDED] = "ADDED", [CHANGE_MODIFIED] = "MODIFIED", [CHANGE_DELETED] = "DELETED"};
    bool matches = !filter->needs_content || filter_matches(filter, object);
    bool matched = matches;
    if (change->old_text) {
        json_auto_t *old = tree_parse_stored(change->old_text, strlen(change->old_text));
        matched = filter_matches(filter, old);
    } else if (filter->labels && change->old_labels) {
        json_auto_t *labels = tree_parse_stored(change->old_labels, strlen(change->old_labels));
        matched = selector_matches(filter->labels, labels) &&
                  selector_matches_fields(filter->fields, object);
    }
    if (matches == matched)
        return matches ? types[change->type] : NULL;
    return matches ? "ADDED" : "DELETED";
}

/* Returns how many bytes it had to look at. */
static size_t relay(struct watch *watch, const struct change *change)
{
    const struct filter *filter = &watch->filter;
    if (change->resource != filter->resource ||
        !filter_matches_key(filter, change->namespace, change->name) || was_walked(watch, change))
        return 0;
    json_auto_t *object =
        filter->needs_content ? tree_parse_stored(change->text, change->length) : NULL;
    const char *type = event_type(filter, change, object);
    if (type)
        write_event(watch, type, (struct view_source){change->text, change->length, object});
    return change->length;
}

/* True once the watch has caught up. */
static bool follow(struct watch *watch, const struct feed *feed)
{
    size_t bytes = 0;
    for (size_t count = 0; count < STEP_CHANGES && bytes < STEP_BYTES; count++) {
        const struct change *change = feed_next(feed, watch->revision);
        if (!change) {
            watch->revision = feed_revision(feed);
            return true;
        }
        bytes += relay(watch, change);
        watch->revision = change->revision;
    }
    return false;
}

static enum task_progress watch_step(void *state, const struct call *call, struct task_step *step,
                                     struct error *error)
{
    struct watch *watch = state;
    watch->output = &step->output;
    if (watch->walking)
        return walk(watch, call->api, error);

    const struct feed *feed = filter_feed(&watch->filter, call->api);
    /* A version from the future means that the manager was restored; listing again is the cure. */
    if (watch->revision > feed_revision(feed) || !feed_reaches(feed, watch->revision) ||
        (watch->filter.interest &&
         watch->revision < derived_interest_since(watch->filter.interest)))
        return error_set(error, ERROR_EXPIRED,
                         "too old resource version: %" PRId64 " (%" PRId64 ")", watch->revision,
                         feed_revision(feed));
    step->durable = true;
    bool caught_up = follow(watch, feed);
    if (watch->stretch_count) {
        if (!caught_up && watch->revision < watch->stretches[watch->stretch_count - 1].revision)
            return TASK_MORE;
        forget_stretches(watch);
    }
    int64_t now = clock_monotonic();
    bool ending = now >= watch->ends_at;
    if (watch->owes_initial_end || (watch->bookmarks && (ending || now >= watch->bookmark_at)))
        write_bookmark(watch);
    if (now >= watch->bookmark_at)
        watch->bookmark_at = now + BOOKMARK_INTERVAL;
    step->wake_at = watch->ends_at < watch->bookmark_at ? watch->ends_at : watch->bookmark_at;
    return ending ? TASK_DONE : caught_up ? TASK_IDLE : TASK_MORE;
}

static int read_options(struct watch *watch, const struct call *call, struct error *error)
{
    const struct http_request *request = call->request;
    int64_t seconds = 0;
    if (call_query_count(call, "resourceVersion", &watch->revision, error) < 0 ||
        call_query_count(call, "timeoutSeconds", &seconds, error) < 0)
        return -1;
    int64_t now = clock_monotonic();
    watch->ends_at =
        seconds && seconds < LONGEST_TIMEOUT_SECONDS ? now + seconds * CLOCK_SECOND : CLOCK_NEVER;
    watch->bookmarks = http_query_flag(request, "allowWatchBookmarks");
    watch->bookmark_at = now + BOOKMARK_INTERVAL;
    watch->owes_initial_end = http_query_flag(request, "sendInitialEvents");
    watch->walking =
        watch->owes_initial_end ||
        (watch->revision == 0 && text_is_empty(http_query(request, "sendInitialEvents")));
    if (watch->walking || watch->revision == 0)
        watch->revision = feed_revision(filter_feed(&watch->filter, call->api));
    return 0;
}

static void destroy_watch(void *state)
{
    struct watch *watch = state;
    forget_stretches(watch);
    free(watch->stretches);
    filter_release(&watch->filter);
    free(watch);
}

int watch_start(const struct call *call, struct error *error)
{
    static const struct task_kind kind = {watch_step, destroy_watch, .is_watch = true};
    struct watch *watch = memory_allocate(sizeof *watch);
    if (filter_read(&watch->filter, call, error) < 0 || view_read(&watch->view, call, error) < 0 ||
        read_options(watch, call, error) < 0) {
        destroy_watch(watch);
        return -1;
    }
    return task_start(call, &kind, watch, error);
}
