/* Get and list. A list is read in steps, so it is no snapshot. It carries the revision at which its
 * first page began, and a watch from there replays whatever changed meanwhile. */
#include <inttypes.h>
#include <openssl/crypto.h>
#include <openssl/err.h>
#include <string.h>

#include "adapters/served_pods.h"
#include "common/base/text.h"
#include "manager/api/handlers.h"
#include "manager/api/present_event.h"
#include "manager/api/task.h"
#include "manager/api/view.h"

struct listing {
    struct filter filter;
    struct view view;
    int64_t wanted_revision;
    int64_t revision;
    int64_t limit;
    int64_t count;
    bool prepared;
    bool started;
    struct buffer *output;
};

int read_object(const struct call *call, struct error *error)
{
    struct view view;
    if (view_read(&view, call, error) < 0)
        return -1;
    json_auto_t *found = call_fetch(call, error);
    if (!found)
        return -1;
    json_auto_t *object = served_pods_add_selector(call->resource->adapter, found);
    struct buffer text = {0};
    view_write_object(&view, (struct view_source){.object = object}, &text);
    buffer_append_text(&text, "\n");
    call_reply_text(call, 200, buffer_take(&text));
    return 0;
}

/* Hex, because clients paste it into a URL and not all of them escape it. */
static char *page_token(const struct listing *listing)
{
    const struct filter *filter = &listing->filter;
    SCOPED_FREE char *plain = text_format("%" PRId64 "/%s/%s", listing->revision,
                                          filter->after_name ? filter->after_namespace : "",
                                          filter->after_name ? filter->after_name : "");
    struct buffer token = {0};
    for (const char *next = plain; *next; next++)
        buffer_format(&token, "%02x", (unsigned char)*next);
    return buffer_take(&token);
}

static int resume(struct listing *listing, const char *token, struct error *error)
{
    long length = 0;
    unsigned char *bytes = OPENSSL_hexstr2buf(token, &length);
    SCOPED_FREE char *plain =
        text_copy_part(bytes ? (char *)bytes : "", bytes ? (size_t)length : 0);
    OPENSSL_free(bytes);
    ERR_clear_error();
    char *rest = plain;
    const char *revision = strsep(&rest, "/");
    const char *namespace = strsep(&rest, "/");
    if (!rest || !text_to_integer(revision, &listing->revision) || listing->revision < 0)
        return error_set(error, ERROR_BAD_REQUEST, "continue: not a token that this server gave");
    listing->filter.after_namespace = text_copy(namespace);
    listing->filter.after_name = text_copy(rest);
    return 0;
}

static int read_position(struct listing *listing, const struct call *call, struct error *error)
{
    const char *token = http_query(call->request, "continue");
    return text_is_empty(token)
               ? call_query_count(call, "resourceVersion", &listing->wanted_revision, error)
               : resume(listing, token, error);
}

static int check_revision(const struct listing *listing, const struct call *call,
                          struct error *error)
{
    int64_t wanted = listing->wanted_revision;
    bool exact = text_equal(http_query(call->request, "resourceVersionMatch"), "Exact");
    if (wanted > listing->revision || (exact && wanted != listing->revision))
        return error_set(error, ERROR_EXPIRED,
                         "resource version %" PRId64
                         " cannot be listed; the present one is %" PRId64,
                         wanted, listing->revision);
    return 0;
}

static void add_item(struct listing *listing, struct view_source source)
{
    if (listing->count++)
        buffer_append_text(listing->output, ",");
    view_write_item(&listing->view, source, listing->output);
}

static void add_row(void *context, const struct objects_row *row, json_t *object)
{
    add_item(context, (struct view_source){row->text, row->length, object});
}

static enum task_progress list_step(void *state, const struct call *call, struct task_step *step,
                                    struct error *error)
{
    struct listing *listing = state;
    struct filter *filter = &listing->filter;
    listing->output = &step->output;
    listing->prepared = listing->prepared || view_prepare(&listing->view);
    if (!listing->prepared)
        return TASK_MORE;
    if (!listing->started && !filter->after_name) {
        if (!filter_catch_up(filter, call->api, &listing->revision, task_wake, step->task))
            return TASK_IDLE;
        if (check_revision(listing, call, error) < 0)
            return TASK_FAILED;
    }
    if (!listing->started) {
        listing->started = true;
        view_write_list_start(&listing->view, &step->output);
        json_auto_t *events = filter->after_name ? NULL : present_events(call->api, filter);
        TREE_EACH_ITEM (event, events)
            add_item(listing, (struct view_source){.object = event});
    }
    if (filter_walk(filter, call->api, listing->limit - listing->count, add_row, listing, error) <
        0)
        return TASK_FAILED;
    if (!filter->exhausted && listing->count < listing->limit)
        return TASK_MORE;
    SCOPED_FREE char *next_page = filter->exhausted ? NULL : page_token(listing);
    view_write_list_end(listing->revision, next_page, &step->output);
    buffer_append_text(&step->output, "\n");
    return TASK_DONE;
}

static void destroy_listing(void *state)
{
    struct listing *listing = state;
    filter_release(&listing->filter);
    free(listing);
}

int read_list(const struct call *call, struct error *error)
{
    static const struct task_kind kind = {.step = list_step, .destroy = destroy_listing};
    struct listing *listing = memory_allocate(sizeof *listing);
    if (filter_read(&listing->filter, call, error) < 0 ||
        view_read(&listing->view, call, error) < 0 || read_position(listing, call, error) < 0 ||
        call_query_count(call, "limit", &listing->limit, error) < 0) {
        destroy_listing(listing);
        return -1;
    }
    if (listing->limit == 0)
        listing->limit = INT64_MAX;
    return task_start(call, &kind, listing, error);
}
