/* A watch is a cursor into a series of changes, so one that falls behind holds none of them itself.
 * If asked, it first walks the existing objects. Once it has caught up, it sleeps in the index. */
#include <inttypes.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "manager/api/filter.h"
#include "manager/api/handlers.h"
#include "manager/api/task.h"
#include "manager/api/view.h"
#include "manager/api/watch_index.h"
#include "manager/metrics/metrics.h"

/* Under the minute after which many proxies drop a silent stream. */
#define BOOKMARK_INTERVAL (30 * CLOCK_SECOND)
#define LONGEST_TIMEOUT_SECONDS (365 * CLOCK_DAY / CLOCK_SECOND)

enum {
    STEP_BYTES = 256 * 1024
};

/* Objects up to this key, and past the stretch before, were sent as they stood at `mark`. */
struct stretch {
    char *namespace; /* NULL for the end of the collection */
    char *name;
    int64_t mark;
};

enum stage {
    STAGE_WALKING,
    STAGE_WALKED, /* it has yet to learn up to which revision changes may have been walked */
    STAGE_FOLLOWING
};

struct watch {
    struct filter filter;
    struct view view;
    int64_t revision; /* all up to here has been dealt with */
    struct task *task;
    struct watch_entry *entry;
    enum stage stage;
    int64_t walked_through; /* no change after this revision was seen by the walk */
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
    watch->stage = filter->exhausted ? STAGE_WALKED : STAGE_WALKING;
    watch->stretches = memory_reserve(watch->stretches, &watch->stretch_capacity,
                                      watch->stretch_count + 1, sizeof *watch->stretches);
    watch->stretches[watch->stretch_count++] = (struct stretch){
        .namespace = filter->exhausted ? NULL : text_copy(filter->after_namespace),
        .name = filter->exhausted ? NULL : text_copy(filter->after_name),
        .mark = filter_mark(filter, api),
    };
    return TASK_MORE;
}

/* Replaying a change that the walk has already shown would take its object back in time. */
static bool was_walked(const struct watch *watch, struct series_change *change)
{
    if (!watch->stretch_count)
        return false;
    size_t low = 0;
    for (size_t high = watch->stretch_count - 1; low < high;) {
        size_t middle = low + (high - low) / 2;
        const struct stretch *stretch = &watch->stretches[middle];
        int order = strcmp(change->namespace, stretch->namespace);
        if ((order ? order : strcmp(series_change_key(change), stretch->name)) <= 0)
            high = middle;
        else
            low = middle + 1;
    }
    return change->mark <= watch->stretches[low].mark;
}

static void forget_stretches(struct watch *watch)
{
    for (size_t index = 0; index < watch->stretch_count; index++) {
        free(watch->stretches[index].namespace);
        free(watch->stretches[index].name);
    }
    watch->stretch_count = 0;
}

static int relay(struct watch *watch, struct series_change *change, struct error *error)
{
    const char *type = filter_event_type(&watch->filter, change);
    if (!type || was_walked(watch, change))
        return 0;
    struct view_source source = {0};
    int found = series_change_object(change, &source.text, &source.length, &source.object, error);
    if (found > 0)
        write_event(watch, type, source);
    return found < 0 ? -1 : 0;
}

/* Returns 1 once the watch has caught up. */
static int follow(struct watch *watch, struct series series, struct error *error)
{
    double deadline = metrics_clock() + TASK_STEP_SECONDS;
    do {
        SCOPED(series_change_release) struct series_change change = {0};
        if (!series_next(series, watch->revision, &change))
            return 1;
        if (relay(watch, &change, error) < 0)
            return -1;
        watch->revision = change.revision;
    } while (watch->output->length < STEP_BYTES && metrics_clock() < deadline);
    return 0;
}

static void keep_after(const struct watch *watch, int64_t revision)
{
    if (watch->filter.interest)
        derived_interest_keep(watch->filter.interest, revision);
}

static void on_wake(void *context, int64_t revision)
{
    struct watch *watch = context;
    watch->revision = revision;
    keep_after(watch, revision);
    task_wake(watch->task);
}

static int check_reach(const struct watch *watch, struct series series, struct error *error)
{
    const struct derived_interest *interest = watch->filter.interest;
    /* A version from the future means that the manager was restored; listing again is the cure. */
    if (watch->revision <= series_revision(series) && series_reaches(series, watch->revision) &&
        (!interest || watch->revision >= derived_interest_since(interest)))
        return 0;
    return error_set(error, ERROR_EXPIRED, "too old resource version: %" PRId64 " (%" PRId64 ")",
                     watch->revision, series_revision(series));
}

static enum task_progress watch_step(void *state, const struct call *call, struct task_step *step,
                                     struct error *error)
{
    struct watch *watch = state;
    watch->task = step->task;
    watch->output = &step->output;
    if (watch->stage == STAGE_WALKING)
        return walk(watch, call->api, error);
    if (watch->stage == STAGE_WALKED &&
        !filter_catch_up(&watch->filter, call->api, &watch->walked_through, task_wake, step->task))
        return TASK_IDLE;
    /* Once this step is durable, so is `walked_through`, and the series has reached it. */
    if (watch->stage == STAGE_WALKED) {
        watch->stage = STAGE_FOLLOWING;
        task_wake(step->task);
        return TASK_IDLE;
    }

    watch_entry_rouse(watch->entry, &watch->revision);
    const struct series series = filter_series(&watch->filter, call->api);
    step->durable = true;
    int caught_up = check_reach(watch, series, error) < 0 ? -1 : follow(watch, series, error);
    if (caught_up < 0)
        return TASK_FAILED;
    keep_after(watch, caught_up ? INT64_MAX : watch->revision);
    if (watch->revision < watch->walked_through)
        return TASK_MORE;
    forget_stretches(watch);
    if (caught_up)
        watch_entry_sleep(watch->entry);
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
    bool walks = watch->owes_initial_end ||
                 (watch->revision == 0 && text_is_empty(http_query(request, "sendInitialEvents")));
    watch->stage = walks ? STAGE_WALKING : STAGE_FOLLOWING;
    if (walks || watch->revision == 0)
        watch->revision = series_revision(filter_series(&watch->filter, call->api));
    return 0;
}

static void destroy_watch(void *state)
{
    struct watch *watch = state;
    watch_entry_remove(watch->entry);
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
    struct watch_index *index =
        call->resource->derived ? call->api->derived_watches : call->api->stored_watches;
    watch->entry = watch_index_add(index, &watch->filter, on_wake, watch);
    keep_after(watch, watch->revision);
    return task_start(call, &kind, watch, error);
}
