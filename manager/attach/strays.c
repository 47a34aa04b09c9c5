#include "manager/attach/strays.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/base/timer.h"

#define RETRY_DELAY (2 * CLOCK_SECOND)

struct stray {
    char *cluster;
    char *id;
};

struct strays {
    struct upstream *upstream;
    struct orphans *orphans;
    struct map *waiting; /* by cluster and ID. The first is the one that is being asked about */
    struct kube_call *call;
    struct timer *timer;
};

static void free_stray(void *value)
{
    struct stray *stray = value;
    free(stray->cluster);
    free(stray->id);
    free(stray);
}

/* NULL if it is an orphan no more. */
static const struct orphan *find_first(const struct strays *strays)
{
    struct map_cursor cursor = map_begin(strays->waiting);
    const struct stray *stray = map_next(&cursor);
    return orphans_find(strays->orphans, stray->cluster, stray->id);
}

static void go_on(struct strays *strays, bool asks_again)
{
    struct map_cursor cursor = map_begin(strays->waiting);
    struct stray *stray = map_next(&cursor);
    SCOPED_FREE char *key = text_copy(cursor.key);
    map_remove(strays->waiting, key);
    if (asks_again)
        map_put(strays->waiting, key, stray);
    else
        free_stray(stray);
    if (map_size(strays->waiting) > 0)
        timer_start(strays->timer, asks_again ? RETRY_DELAY : 0);
}

/* A 404 that names no object says only that the kind is not served just now. */
static bool is_gone(const struct report_origin *origin, const struct kube_reply *reply,
                    const struct error *failure)
{
    if (failure)
        return reply->code == 404 &&
               text_equal(tree_string(reply->object, "details", "name"), origin->name);
    const char *uid = tree_string(reply->object, "metadata", "uid");
    return *uid && (!text_equal(uid, origin->uid) ||
                    tree_get(reply->object, "metadata", "deletionTimestamp"));
}

static void answered(void *context, const struct kube_reply *reply, const struct error *failure)
{
    struct strays *strays = context;
    const struct orphan *orphan = find_first(strays);
    strays->call = NULL;
    bool was_deleted = orphan && !upstream_is_foreign(strays->upstream) &&
                       is_gone(&orphan->origin, reply, failure);
    if (was_deleted)
        orphans_disown(strays->orphans, orphan);
    go_on(strays, orphan && failure && !was_deleted);
}

static void ask(void *context)
{
    struct strays *strays = context;
    const struct orphan *orphan = find_first(strays);
    const struct report_origin *origin = orphan ? &orphan->origin : NULL;
    const struct resource *resource =
        origin ? resource_by_kind(origin->api_version, origin->kind) : NULL;
    if (!resource || !upstream_holds(resource)) {
        go_on(strays, false);
        return;
    }
    SCOPED(buffer_release) struct buffer path = {0};
    upstream_path(&path, resource, upstream_version(strays->upstream, resource), origin->namespace,
                  origin->name);
    strays->call = kube_call_start(
        upstream_client(strays->upstream),
        &(struct kube_request){.path = path.bytes, .context = strays, .done = answered});
}

static void add_stray(void *context, const char *cluster, const struct orphan *orphan)
{
    struct strays *strays = context;
    SCOPED_FREE char *key = text_format("%s/%s", cluster, orphan->id);
    if (map_get(strays->waiting, key))
        return;
    struct stray *stray = memory_allocate(sizeof *stray);
    *stray = (struct stray){text_copy(cluster), text_copy(orphan->id)};
    map_put(strays->waiting, key, stray);
    if (!strays->call)
        timer_start_within(strays->timer, 0);
}

struct strays *strays_create(struct upstream *upstream, struct orphans *orphans)
{
    struct strays *strays = memory_allocate(sizeof *strays);
    *strays = (struct strays){upstream, orphans, map_create(),
                              .timer = timer_new(upstream_loop(upstream), ask, strays)};
    orphans_set_inquirer(orphans, (struct orphan_inquirer){strays, add_stray});
    return strays;
}

void strays_destroy(struct strays *strays)
{
    if (!strays)
        return;
    orphans_set_inquirer(strays->orphans, (struct orphan_inquirer){0});
    kube_call_cancel(strays->call);
    timer_destroy(strays->timer);
    map_destroy(strays->waiting, free_stray);
    free(strays);
}

bool strays_are_settled(const struct strays *strays)
{
    return map_size(strays->waiting) == 0 && !orphans_have_work(strays->orphans);
}
