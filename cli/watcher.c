#include "cli/watcher.h"

#include <stdlib.h>

#include "cli/kinds.h"
#include "cli/terminal.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "common/kube/kube_informer.h"

/* The targets of one kind in one namespace share a watch. */
struct collection {
    struct watcher *watcher;
    struct kube_informer *informer;
    struct map *targets;  /* by UID */
    struct map *unlisted; /* those not yet seen in the list that is under way */
    const char *name;     /* of one of them; valid until the loop runs */
};

struct watcher {
    struct loop *loop;
    struct map *collections; /* by path */
    void (*changed)(void *context, struct target *target);
    void *context;
    bool is_cut_off;
    bool has_failed;
    struct error failure;
};

static void update(struct collection *collection, json_t *object, bool is_gone)
{
    const char *uid = tree_string(object, "metadata", "uid");
    struct target *target = map_get(collection->targets, uid);
    if (!target || target->is_gone)
        return;
    map_remove(collection->unlisted, uid);
    json_incref(object);
    json_decref(target->object);
    target->object = object;
    target->is_gone = is_gone;
    collection->watcher->changed(collection->watcher->context, target);
}

static void on_item(void *collection, json_t *object)
{
    update(collection, object, false);
}

static void on_deleted(void *collection, json_t *object)
{
    update(collection, object, true);
}

static void on_list_begin(void *context)
{
    struct collection *collection = context;
    MAP_EACH (struct target, target, collection->targets)
        map_put(collection->unlisted, target_uid(target), target);
}

static void on_list_end(void *context)
{
    struct collection *collection = context;
    MAP_EACH (struct target, target, collection->unlisted)
        update(collection, target->object, true);
}

static void on_state_changed(void *context)
{
    struct collection *collection = context;
    struct watcher *watcher = collection->watcher;
    const struct error *failure = kube_informer_failure(collection->informer);
    if (failure && client_is_refusal(failure)) {
        watcher->has_failed = true;
        watcher->failure = *failure;
        loop_stop(watcher->loop);
    } else if (failure && !watcher->is_cut_off) {
        watcher->is_cut_off = true;
        terminal_note(CLIENT_OUTAGE, failure->message);
    } else if (watcher->is_cut_off &&
               kube_informer_state(collection->informer) == KUBE_INFORMER_CURRENT) {
        watcher->is_cut_off = false;
        terminal_note(CLIENT_OUTAGE_OVER);
    }
}

static void add_target(struct watcher *watcher, struct target *target)
{
    SCOPED_FREE char *path = kind_path(target->kind, target_namespace(target), NULL);
    struct collection *collection = map_get(watcher->collections, path);
    if (!collection) {
        collection = memory_allocate(sizeof *collection);
        *collection = (struct collection){watcher, NULL, map_create(), map_create(), NULL};
        map_put(watcher->collections, path, collection);
    }
    collection->name = target_name(target);
    map_put(collection->targets, target_uid(target), target);
}

static void start_informer(struct client *client, struct collection *collection, const char *path)
{
    SCOPED(buffer_release) struct buffer query = {0};
    SCOPED_FREE char *by_name = text_format("metadata.name=%s", collection->name);
    buffer_append_text(&query, path);
    kube_path_query(&query, "fieldSelector", map_size(collection->targets) == 1 ? by_name : NULL);
    const struct kube_informer_options options = {
        .path = query.bytes,
        .context = collection,
        .list_begin = on_list_begin,
        .item = on_item,
        .list_end = on_list_end,
        .deleted = on_deleted,
        .state_changed = on_state_changed,
    };
    collection->informer = kube_informer_create(client->kube, &options);
}

struct watcher *watcher_create(struct client *client, struct target_list *targets,
                               void (*changed)(void *context, struct target *target), void *context)
{
    struct watcher *watcher = memory_allocate(sizeof *watcher);
    watcher->loop = client->loop;
    watcher->collections = map_create();
    watcher->changed = changed;
    watcher->context = context;
    for (size_t i = 0; i < targets->count; i++)
        add_target(watcher, &targets->items[i]);
    MAP_EACH (struct collection, collection, watcher->collections)
        start_informer(client, collection, collection_cursor.key);
    return watcher;
}

const struct error *watcher_failure(const struct watcher *watcher)
{
    return watcher->has_failed ? &watcher->failure : NULL;
}

static void collection_destroy(void *value)
{
    struct collection *collection = value;
    kube_informer_destroy(collection->informer);
    map_destroy(collection->targets, NULL);
    map_destroy(collection->unlisted, NULL);
    free(collection);
}

void watcher_release(struct watcher **watcher)
{
    if (*watcher)
        map_destroy((*watcher)->collections, collection_destroy);
    free(TAKE(*watcher));
}
