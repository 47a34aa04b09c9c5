#include "manager/api/history.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "manager/objects/owner.h"
#include "manager/usage/history.h"

enum {
    DEFAULT_SECONDS = 3600
};

struct history_recorder {
    struct history *history;
    const struct resource *cluster_queues;
    struct feed *feed;
    int64_t revision; /* the last that was read */
};

static void follow_feed(void *context)
{
    struct history_recorder *recorder = context;
    for (const struct change *change; (change = feed_next(recorder->feed, recorder->revision));) {
        recorder->revision = change->revision;
        if (change->resource != recorder->cluster_queues)
            continue;
        json_auto_t *queue = tree_parse_stored(change->text, change->length);
        if (change->type == CHANGE_DELETED)
            history_forget(recorder->history, change->name);
        else
            history_note(recorder->history, queue, clock_now());
    }
}

struct history_recorder *history_recorder_create(struct objects *objects)
{
    struct history_recorder *recorder = memory_allocate(sizeof *recorder);
    int64_t now = clock_now();
    *recorder = (struct history_recorder){.history = history_create(now),
                                          .cluster_queues = resource_by_kind(NULL, "ClusterQueue"),
                                          .feed = objects_feed(objects),
                                          .revision = feed_revision(objects_feed(objects))};
    struct error error;
    json_auto_t *queues = objects_list(objects, recorder->cluster_queues, NULL, &error);
    if (!queues)
        log_warning("each queue's history starts with its next change: %s", error.message);
    TREE_EACH_ITEM (queue, queues)
        history_note(recorder->history, queue, now);
    feed_subscribe(recorder->feed, follow_feed, recorder);
    return recorder;
}

void history_recorder_destroy(struct history_recorder *recorder)
{
    feed_unsubscribe(recorder->feed, recorder);
    history_destroy(recorder->history);
    free(recorder);
}

int history_serve(const struct call *call, struct error *error)
{
    int64_t seconds = DEFAULT_SECONDS;
    if (call_query_count(call, "sinceSeconds", &seconds, error) < 0)
        return -1;
    json_auto_t *reply = history_read(call->api->recorder->history, seconds, clock_now());
    call_reply(call, 200, reply);
    return 0;
}
