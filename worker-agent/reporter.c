#include "worker-agent/reporter.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "common/base/timer.h"
#include "common/model/abridge.h"
#include "schema/protocol.h"
#include "worker-agent/pod_overflow.h"

/* A set of names is a JSON object, which keeps them in the order of their first insertion. */
struct changes {
    json_t *names;
    size_t unsynced; /* how many at the front must be sent before the session counts as synced */
};

struct reporter {
    struct backend *backend;
    struct reporter_callbacks callbacks;
    struct timer *timer;
    json_t *removals; /* outlives a session, since the reply to a last report may be lost */

    struct kube_client *client; /* NULL while no session is open */
    char *path;
    json_t *ordered; /* attempts whose origin the manager is known to have */
    bool cluster_changed;
    struct changes nodes;
    struct changes attempts;
    bool synced;

    struct kube_call *call;
    bool call_syncs;
    json_t *call_removals; /* attempts that the call reports as gone */
};

static bool has_news(const struct reporter *reporter)
{
    return !reporter->synced || reporter->cluster_changed ||
           json_object_size(reporter->nodes.names) > 0 ||
           json_object_size(reporter->attempts.names) > 0;
}

/* The caller frees the name. NULL when there are no more, or the batch is full. */
static char *take_change(struct changes *changes, size_t taken, const struct buffer *body)
{
    if (taken == PROTOCOL_BATCH_ITEMS || body->length >= PROTOCOL_BATCH_BYTES)
        return NULL;
    char *name = text_copy(tree_first_key(changes->names));
    if (name)
        json_object_del(changes->names, name);
    if (name && changes->unsynced > 0)
        changes->unsynced--;
    return name;
}

static void separate_item(struct buffer *body)
{
    if (body->bytes[body->length - 1] != '[')
        buffer_append_text(body, ",");
}

static void append_nodes(struct reporter *reporter, struct buffer *body)
{
    json_auto_t *removed = json_array();
    buffer_append_text(body, "\"nodes\":[");
    for (size_t taken = 0;; taken++) {
        SCOPED_FREE char *name = take_change(&reporter->nodes, taken, body);
        if (!name)
            break;
        json_auto_t *node = reporter->backend->operations->node(reporter->backend, name);
        if (node) {
            separate_item(body);
            tree_append(body, node);
        } else {
            json_array_append_new(removed, tree_new_string(name));
        }
    }
    buffer_append_text(body, "],\"removedNodes\":");
    tree_append(body, removed);
}

static bool is_gone(const json_t *attempt)
{
    const char *mirror = tree_string(attempt, "mirror");
    return tree_is_true(attempt, "quiet") &&
           (text_equal(mirror, "absent") || text_equal(mirror, "refused"));
}

static void append_attempts(struct reporter *reporter, struct buffer *body)
{
    buffer_append_text(body, ",\"attempts\":[");
    for (size_t taken = 0;; taken++) {
        SCOPED_FREE char *id = take_change(&reporter->attempts, taken, body);
        if (!id)
            break;
        json_auto_t *attempt = reporter->backend->operations->attempt(
            reporter->backend, id, !json_object_get(reporter->ordered, id));
        if (!attempt)
            continue;
        abridge_attempt(attempt);
        separate_item(body);
        /* A report that is refused for its size would be sent for ever, and hold up all others. */
        pod_overflow_append(body, attempt, PROTOCOL_ITEM_BYTES);
        /* The manager takes a report that an attempt is gone for the answer to its order to remove
         * it, even if that order was lost with the last session and so will never come. */
        if ((json_object_get(reporter->removals, id) || !reporter->synced) && is_gone(attempt))
            json_array_append_new(reporter->call_removals, json_string(id));
    }
    buffer_append_text(body, "]");
}

static void forget_removed(struct reporter *reporter)
{
    TREE_EACH_ITEM (item, reporter->call_removals) {
        const char *id = tree_as_string(item);
        if (json_object_get(reporter->attempts.names, id))
            continue; /* a repeated order awaits its answer */
        if (!reporter->synced && json_object_get(reporter->ordered, id))
            continue; /* so does a standing order that overtook this reply */
        reporter->backend->operations->forget(reporter->backend, id);
        json_object_del(reporter->removals, id);
        json_object_del(reporter->ordered, id);
    }
    json_array_clear(reporter->call_removals);
}

static void on_reply(void *context, const struct kube_reply *reply, const struct error *failure)
{
    (void)reply;
    struct reporter *reporter = context;
    reporter->call = NULL;
    if (failure) {
        reporter->callbacks.failed(reporter->callbacks.context, failure);
        return;
    }
    forget_removed(reporter);
    if (reporter->call_syncs) {
        reporter->synced = true;
        reporter->callbacks.synced(reporter->callbacks.context);
    }
    timer_start(reporter->timer, has_news(reporter) ? 0 : PROTOCOL_HEARTBEAT_MS);
}

static void append_news(struct reporter *reporter, struct buffer *body)
{
    if (reporter->cluster_changed) {
        reporter->cluster_changed = false;
        json_auto_t *cluster = reporter->backend->operations->describe(reporter->backend);
        buffer_append_text(body, "\"cluster\":");
        tree_append(body, cluster);
        buffer_append_text(body, ",");
    }
    append_nodes(reporter, body);
    append_attempts(reporter, body);
    reporter->call_syncs =
        !reporter->synced && reporter->nodes.unsynced == 0 && reporter->attempts.unsynced == 0;
    if (reporter->call_syncs)
        buffer_append_text(body, ",\"synced\":true");
}

static void send_report(void *context)
{
    struct reporter *reporter = context;
    if (reporter->call)
        return;
    SCOPED(buffer_release) struct buffer body = {0};
    reporter->call_syncs = false;
    buffer_append_text(&body, "{");
    if (has_news(reporter))
        append_news(reporter, &body);
    buffer_append_text(&body, "}");
    struct kube_request request = {.method = "POST",
                                   .path = reporter->path,
                                   .raw_body = body.bytes,
                                   .raw_length = body.length,
                                   .content_type = "application/json",
                                   .context = reporter,
                                   .done = on_reply};
    reporter->call = kube_call_start(reporter->client, &request);
}

static void send_soon(struct reporter *reporter)
{
    if (reporter->client && !reporter->call)
        timer_start_within(reporter->timer, 0);
}

static void note_change(struct reporter *reporter, struct changes *changes, const char *name)
{
    if (reporter->client)
        json_object_set_new(changes->names, name, json_true());
    send_soon(reporter);
}

void reporter_note_cluster(struct reporter *reporter)
{
    reporter->cluster_changed = true;
    send_soon(reporter);
}

void reporter_note_node(struct reporter *reporter, const char *name)
{
    note_change(reporter, &reporter->nodes, name);
}

void reporter_note_attempt(struct reporter *reporter, const char *id)
{
    note_change(reporter, &reporter->attempts, id);
}

void reporter_note_order(struct reporter *reporter, const char *id, bool is_removal)
{
    json_object_set_new(reporter->ordered, id, json_true());
    if (is_removal)
        json_object_set_new(reporter->removals, id, json_true());
}

void reporter_open(struct reporter *reporter, struct kube_client *client, const char *session_path)
{
    reporter->client = client;
    reporter->path = text_format("%s/reports", session_path);
    reporter->synced = false;
    reporter_note_cluster(reporter);
    reporter->backend->operations->announce(reporter->backend);
    reporter->nodes.unsynced = json_object_size(reporter->nodes.names);
    reporter->attempts.unsynced = json_object_size(reporter->attempts.names);
}

void reporter_close(struct reporter *reporter)
{
    kube_call_cancel(TAKE(reporter->call));
    timer_stop(reporter->timer);
    reporter->client = NULL;
    free(TAKE(reporter->path));
    json_object_clear(reporter->ordered);
    json_object_clear(reporter->nodes.names);
    json_object_clear(reporter->attempts.names);
    json_array_clear(reporter->call_removals);
}

struct reporter *reporter_create(struct event_base *loop, struct backend *backend,
                                 struct reporter_callbacks callbacks)
{
    struct reporter *reporter = memory_allocate(sizeof *reporter);
    *reporter = (struct reporter){.backend = backend,
                                  .callbacks = callbacks,
                                  .timer = timer_new(loop, send_report, reporter),
                                  .removals = json_object(),
                                  .ordered = json_object(),
                                  .nodes.names = json_object(),
                                  .attempts.names = json_object(),
                                  .call_removals = json_array()};
    return reporter;
}

void reporter_destroy(struct reporter *reporter)
{
    reporter_close(reporter);
    timer_destroy(reporter->timer);
    json_decref(reporter->removals);
    json_decref(reporter->ordered);
    json_decref(reporter->nodes.names);
    json_decref(reporter->attempts.names);
    json_decref(reporter->call_removals);
    free(reporter);
}
