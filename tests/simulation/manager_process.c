#include "tests/simulation/manager_process.h"

#include <sqlite3.h>
#include <string.h>

#include "common/base/text.h"
#include "common/model/marks.h"
#include "tests/simulation/referee.h"
#include "tests/unit/support.h"

#define KEEP_MIRRORS (20 * CLOCK_SECOND)

static struct {
    enum commit_fate (*decide)(void);
    struct event_base loop;
    struct store *store;
    struct objects *objects;
    struct dispatch *dispatch;
    int64_t watched; /* the last revision that the referee was shown */
    bool alive;
    bool crashed;
} manager;

/* A result other than 0 makes SQLite roll back. */
static int on_commit(void *context)
{
    (void)context;
    if (!manager.alive)
        return manager.crashed;
    enum commit_fate fate = manager.decide();
    const char *const words[] = {"commit", "FAILED COMMIT", "CRASH before a commit",
                                 "CRASH after a commit"};
    world_note("%s", words[fate]);
    manager.crashed = fate == COMMIT_CRASH_BEFORE || fate == COMMIT_CRASH_AFTER;
    manager.alive = !manager.crashed;
    return fate == COMMIT_FAILS || fate == COMMIT_CRASH_BEFORE;
}

static int on_connection(sqlite3 *database, char **message, const sqlite3_api_routines *routines)
{
    (void)message, (void)routines;
    sqlite3_commit_hook(database, on_commit, NULL);
    return SQLITE_OK;
}

static void watch(void *context)
{
    const struct change *change;
    while (manager.alive && (change = feed_next(context, manager.watched))) {
        manager.watched = change->revision;
        if (!change->resource->adapter)
            continue;
        json_auto_t *job = json_loadb(change->text, change->length, 0, NULL);
        referee_shown(change->name, tree_string(job, "metadata", "annotations", ANNOTATION_STATE));
    }
}

static void start(void *context)
{
    (void)context;
    struct error error;
    struct dispatch_options options = {.keep_mirrors = KEEP_MIRRORS};
    world_note("the manager starts");
    if (!(manager.store = store_open(&manager.loop, ".", &error)) ||
        !(manager.objects = objects_create(manager.store, &error)) ||
        !(manager.dispatch =
              dispatch_create(&manager.loop, manager.store, manager.objects, &options, &error)))
        fail_msg("%s", error.message);
    struct feed *feed = objects_feed(manager.objects);
    manager.watched = feed_revision(feed);
    feed_subscribe(feed, watch, feed);
    manager.alive = true;
}

void manager_process_begin(enum commit_fate (*decide)(void))
{
    memset(&manager, 0, sizeof manager);
    manager.decide = decide;
    sqlite3_auto_extension((void (*)(void))on_connection);
    start(NULL);
}

void manager_process_end(void)
{
    manager.alive = false;
    if (!manager.store)
        return;
    feed_unsubscribe(objects_feed(manager.objects), objects_feed(manager.objects));
    dispatch_destroy(TAKE(manager.dispatch));
    objects_destroy(TAKE(manager.objects));
    store_close(TAKE(manager.store));
    manager.crashed = false;
}

void manager_process_reap(void)
{
    if (!manager.crashed)
        return;
    manager_process_end();
    world_after(NULL, world_between(1, world_chance(70) ? 500 : 20 * CLOCK_SECOND), start, NULL);
}

bool manager_process_is_alive(void)
{
    return manager.alive;
}

struct event_base *manager_process_loop(void)
{
    return &manager.loop;
}

void manager_process_serve(const char *cluster, struct http_request *request)
{
    fleet_handle(dispatch_fleet(manager.dispatch), cluster, request);
}

static const char *namespace_for(const struct resource *resource)
{
    return resource->namespaced ? "default" : "";
}

json_t *manager_process_get(const char *kind, const char *name)
{
    const struct resource *resource = resource_by_kind(NULL, kind);
    struct error error;
    return objects_get(manager.objects, resource, namespace_for(resource), name, &error);
}

json_t *manager_process_write(enum write_verb verb, const char *kind, const char *name,
                              json_t *object, struct error *error)
{
    const struct resource *resource = resource_by_kind(NULL, kind);
    struct write_request request = {.verb = verb,
                                    .resource = resource,
                                    .namespace = namespace_for(resource),
                                    .name = name,
                                    .object = object,
                                    .user = "someone"};
    SCOPED(findings_release) struct findings findings = {0};
    return objects_write(manager.objects, &request, &findings, error);
}

void manager_process_when_durable(store_callback *callback, void *context)
{
    store_when_durable(manager.store, callback, context);
}
