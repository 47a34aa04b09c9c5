#include "tests/simulation/cluster/watches.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "common/kube/selector.h"
#include "tests/simulation/world/account.h"
#include "tests/simulation/world/world.h"
#include "tests/unit/support.h"

struct watch {
    struct watches *watches;
    struct http_request *request; /* NULL once it has ended */
    const char *plural;
    json_t *labels;
    json_t *fields;
    int64_t sent; /* the last version that it has been brought up to */
    struct watch *next;
};

struct watches {
    struct storage *storage;
    struct watch *first;
    int64_t compacted;
    const char *lagging;
    int64_t lags_until;
};

static bool matches(const struct watch *watch, const json_t *object)
{
    return object && selector_matches(watch->labels, tree_get(object, "metadata", "labels")) &&
           selector_matches_fields(watch->fields, object);
}

static void send_event(const struct watch *watch, const char *type, const json_t *object)
{
    SCOPED(buffer_release) struct buffer line = {0};
    buffer_format(&line, "{\"type\":\"%s\",\"object\":", type);
    tree_append(&line, object);
    buffer_append_text(&line, "}\n");
    http_stream_write(watch->request, line.bytes, line.length);
}

static bool lags(const struct watch *watch)
{
    const struct watches *watches = watch->watches;
    return world_elapsed() < watches->lags_until &&
           (!watches->lagging || text_equal(watches->lagging, watch->plural));
}

static void catch_up(void *context)
{
    struct watches *watches = context;
    for (struct watch *watch = watches->first; watch; watch = watch->next)
        while (!lags(watch) && watch->sent < storage_version(watches->storage)) {
            const struct storage_change *change =
                storage_change_at(watches->storage, ++watch->sent);
            if (!text_equal(change->plural, watch->plural))
                continue;
            bool was_in = matches(watch, change->before);
            bool is_in = !change->is_removal && matches(watch, change->after);
            if (was_in || is_in)
                send_event(watch,
                           !is_in   ? "DELETED"
                           : was_in ? "MODIFIED"
                                    : "ADDED",
                           change->after);
        }
}

static void on_change(void *watches, const struct storage_change *change)
{
    (void)change;
    catch_up(watches);
}

static void release_selectors(struct watch *watch)
{
    json_decref(watch->labels);
    json_decref(watch->fields);
}

static void forget(void *context)
{
    struct watch *watch = context;
    struct watch **link = &watch->watches->first;
    while (*link != watch)
        link = &(*link)->next;
    *link = watch->next;
    watch->request = NULL;
    release_selectors(watch);
}

static void end_with(struct watch *watch, const char *type, json_t *object)
{
    send_event(watch, type, object);
    json_decref(object);
    http_stream_end(watch->request);
    forget(watch);
}

static void time_out(void *context)
{
    struct watch *watch = context;
    if (watch->request)
        end_with(watch, "BOOKMARK",
                 test_json("{'metadata': {'resourceVersion': '%lld'}}", (long long)watch->sent));
}

static int64_t query_number(const struct http_request *request, const char *name)
{
    int64_t number = 0;
    if (!http_query(request, name) || !text_to_integer(http_query(request, name), &number))
        fail_msg("the model serves no watch without %s: %s", name, http_path(request));
    return number;
}

static void start_watch(struct watch *watch)
{
    struct watches *watches = watch->watches;
    watch->sent = query_number(watch->request, "resourceVersion");
    watch->next = watches->first;
    watches->first = watch;
    world_after(NULL, query_number(watch->request, "timeoutSeconds") * CLOCK_SECOND, time_out,
                watch);
    http_stream_start(watch->request, "application/json",
                      (struct http_stream_listener){.context = watch, .closed = forget});
    if (watch->sent < watches->compacted) {
        account_count("expired watches");
        end_with(watch, "ERROR",
                 test_json("{'kind': 'Status', 'status': 'Failure', 'code': 410,"
                           " 'reason': 'Expired', 'message': 'too old resource version'}"));
    }
    catch_up(watches);
}

static void list(struct watch *watch, const char *api_version, const char *kind)
{
    struct storage *storage = watch->watches->storage;
    json_auto_t *page =
        test_json("{'apiVersion': '%s', 'kind': '%sList', 'metadata': {'resourceVersion': '%lld'},"
                  " 'items': []}",
                  api_version, kind, (long long)storage_version(storage));
    MAP_EACH (json_t, object, storage_objects(storage, watch->plural)) {
        if (!matches(watch, object))
            continue;
        json_t *item = json_copy(object);
        tree_remove(item, "kind");
        tree_remove(item, "apiVersion");
        json_array_append_new(tree_get(page, "items"), item);
    }
    http_reply_json(watch->request, 200, page);
    release_selectors(watch);
}

void watches_serve(struct watches *watches, struct http_request *request, const char *api_version,
                   const char *kind, const char *plural)
{
    struct error error;
    const char *fields = http_query(request, "fieldSelector");
    struct watch *watch = world_allocate(sizeof *watch);
    *watch = (struct watch){.watches = watches,
                            .request = request,
                            .plural = plural,
                            .labels = selector_parse(http_query(request, "labelSelector"), &error),
                            .fields = fields ? selector_parse_fields(fields, &error) : NULL};
    if (!watch->labels || (fields && !watch->fields))
        fail_msg("%s", error.message);
    if (http_query_flag(request, "watch"))
        start_watch(watch);
    else
        list(watch, api_version, kind);
}

struct watches *watches_create(struct storage *storage)
{
    struct watches *watches = world_allocate(sizeof *watches);
    watches->storage = storage;
    storage_subscribe(storage, on_change, watches);
    return watches;
}

void watches_destroy(struct watches *watches)
{
    while (watches->first)
        forget(watches->first);
}

void watches_compact(struct watches *watches)
{
    watches->compacted = storage_version(watches->storage);
}

void watches_lag(struct watches *watches, const char *plural, int64_t duration)
{
    watches->lagging = plural;
    watches->lags_until = world_elapsed() + duration;
    world_after(NULL, duration, catch_up, watches);
}
