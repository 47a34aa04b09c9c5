#include "worker-agent/reporter.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "common/base/timer.h"
#include "schema/protocol.h"
#include "worker-agent/attempt_text.h"
#include "worker-agent/checklist.h"

/* The request that is under way. An attempt leaves the checklist only as a request is written or
 * answered, and never while it is on one of these lists. */
struct request {
    struct kube_call *call;
    bool syncs;
    struct checklist_entry *briefed[PROTOCOL_BRIEF_ITEMS];
    size_t briefed_count;
    struct checklist_entry *gone[PROTOCOL_BATCH_ITEMS]; /* to be forgotten once that is stored */
    size_t gone_count;
};

struct reporter {
    struct backend *backend;
    struct reporter_callbacks callbacks;
    struct timer *timer;
    struct checklist *nodes;
    struct checklist *attempts;
    bool has_announced;

    struct kube_client *client; /* NULL while no session is open */
    char *path;
    bool takes_briefs;
    bool cluster_changed;
    bool synced;
    struct request request;
};

static bool has_news(const struct reporter *reporter)
{
    return !reporter->synced || reporter->cluster_changed || checklist_has_due(reporter->nodes) ||
           checklist_has_due(reporter->attempts);
}

/* Writing a request */

static bool has_room(size_t taken, const struct buffer *body)
{
    return taken < PROTOCOL_BATCH_ITEMS && body->length < PROTOCOL_BATCH_BYTES;
}

static void separate_item(struct buffer *body)
{
    if (body->bytes[body->length - 1] != '[')
        buffer_append_text(body, ",");
}

/* Takes over the reference. */
static void append_item(struct buffer *body, json_t *item)
{
    separate_item(body);
    tree_append(body, item);
    json_decref(item);
}

/* What has changed takes turns with what is unvisited, so that it neither waits for a whole sync
 * nor holds that up for ever. */
static struct checklist_entry *take_next(struct checklist *checklist, size_t taken,
                                         bool with_unvisited)
{
    struct checklist_entry *entry =
        with_unvisited && taken % 2 ? checklist_take_unvisited(checklist) : NULL;
    if (!entry)
        entry = checklist_take_due(checklist);
    return entry || !with_unvisited ? entry : checklist_take_unvisited(checklist);
}

static void append_nodes(struct reporter *reporter, struct buffer *body)
{
    json_auto_t *removed = json_array();
    buffer_append_text(body, "\"nodes\":[");
    struct checklist_entry *entry;
    for (size_t taken = 0;
         has_room(taken, body) && (entry = take_next(reporter->nodes, taken, true)); taken++) {
        SCOPED(node_report_release) struct node_report node = {0};
        if (reporter->backend->operations->node(reporter->backend, entry->name, &node)) {
            append_item(body, node_report_encode(&node));
        } else {
            json_array_append_new(removed, tree_new_string(entry->name));
            checklist_remove(reporter->nodes, entry);
        }
    }
    buffer_append_text(body, "],\"removedNodes\":");
    tree_append(body, removed);
}

/* If the backend does not know the attempt, the result is false and the entry is freed. */
static bool read_attempt(struct reporter *reporter, struct checklist_entry *entry, bool with_origin,
                         struct attempt_report *report)
{
    if (reporter->backend->operations->attempt(reporter->backend, entry->name, with_origin, report))
        return true;
    checklist_remove(reporter->attempts, entry);
    return false;
}

static void remember(struct checklist_entry *entry, const struct attempt_report *report)
{
    text_store(entry->digest, sizeof entry->digest, report->digest);
    entry->is_gone =
        report->quiet && (report->mirror == PRESENCE_ABSENT || report->mirror == PRESENCE_REFUSED);
}

static void append_attempt(struct reporter *reporter, struct checklist_entry *entry,
                           struct buffer *body)
{
    SCOPED(attempt_report_release) struct attempt_report report = {0};
    if (!read_attempt(reporter, entry, !entry->session.is_known || entry->session.is_wanted,
                      &report))
        return;
    separate_item(body);
    /* A report that is refused for its size would be sent for ever, and hold up all others. */
    attempt_text_append(body, &report, PROTOCOL_ITEM_BYTES);
    remember(entry, &report);
    entry->session.is_wanted = false;
    /* The manager takes a report that an attempt is gone for the answer to its order to remove it,
     * even if that order was lost with the last session and so will never come. */
    if (entry->is_gone && (entry->is_removed || !reporter->synced))
        reporter->request.gone[reporter->request.gone_count++] = entry;
}

static void append_attempts(struct reporter *reporter, struct buffer *body)
{
    buffer_append_text(body, ",\"attempts\":[");
    struct checklist_entry *entry;
    for (size_t taken = 0; has_room(taken, body) &&
                           (entry = take_next(reporter->attempts, taken, !reporter->takes_briefs));
         taken++)
        append_attempt(reporter, entry, body);
    buffer_append_text(body, "]");
}

/* False as read_attempt(). Adds the bytes that went into the digest to `work`. */
static bool ensure_digest(struct reporter *reporter, struct checklist_entry *entry, size_t *work)
{
    if (*entry->digest)
        return true;
    SCOPED(attempt_report_release) struct attempt_report report = {0};
    if (!read_attempt(reporter, entry, false, &report))
        return false;
    *work += attempt_text_digest(&report);
    remember(entry, &report);
    return true;
}

static void append_brief(struct reporter *reporter, struct checklist_entry *entry,
                         struct buffer *body)
{
    struct request *request = &reporter->request;
    if (request->briefed_count == 0)
        buffer_append_text(body, ",\"briefs\":[");
    request->briefed[request->briefed_count++] = entry;
    const struct attempt_brief brief = {
        .id = entry->name,
        .digest = entry->digest,
        .holds_run_order =
            reporter->backend->operations->holds_run_order(reporter->backend, entry->name)};
    append_item(body, attempt_brief_encode(&brief));
}

/* Working out a digest costs as much as writing the report, so it counts as that many bytes. */
static void append_briefs(struct reporter *reporter, struct buffer *body)
{
    size_t start = body->length, work = 0;
    /* Beside an attempt of the greatest size, briefs could take a request past its limit. */
    if (start >= PROTOCOL_ITEM_BYTES)
        return;
    struct checklist_entry *entry;
    for (size_t taken = 0;
         taken < PROTOCOL_BRIEF_ITEMS && work + body->length - start < PROTOCOL_BATCH_BYTES &&
         (entry = checklist_take_unvisited(reporter->attempts));
         taken++) {
        if (!ensure_digest(reporter, entry, &work))
            continue;
        if (entry->is_gone)
            checklist_require(reporter->attempts, entry);
        else
            append_brief(reporter, entry, body);
    }
    if (reporter->request.briefed_count > 0)
        buffer_append_text(body, "]");
}

static void append_news(struct reporter *reporter, struct buffer *body)
{
    if (reporter->cluster_changed) {
        reporter->cluster_changed = false;
        SCOPED(cluster_report_release)
        struct cluster_report cluster = reporter->backend->operations->describe(reporter->backend);
        json_auto_t *encoded = cluster_report_encode(&cluster);
        buffer_append_text(body, "\"cluster\":");
        tree_append(body, encoded);
        buffer_append_text(body, ",");
    }
    append_nodes(reporter, body);
    append_attempts(reporter, body);
    if (reporter->takes_briefs)
        append_briefs(reporter, body);
    reporter->request.syncs = !reporter->synced && reporter->request.briefed_count == 0 &&
                              checklist_is_synced(reporter->nodes) &&
                              checklist_is_synced(reporter->attempts);
    if (reporter->request.syncs)
        buffer_append_text(body, ",\"synced\":true");
}

/* Reading its reply */

/* A reply that does not say what is wanted is no sign that the manager has anything. */
static void take_wanted(struct reporter *reporter, const json_t *wanted)
{
    TREE_EACH_ITEM (id, wanted) {
        if (!checklist_find(reporter->attempts, tree_as_string(id)))
            continue;
        struct checklist_entry *entry = checklist_ensure(reporter->attempts, tree_as_string(id));
        entry->session.is_wanted = true;
        checklist_require(reporter->attempts, entry);
    }
    for (size_t index = 0; index < reporter->request.briefed_count; index++) {
        struct checklist_entry *entry = reporter->request.briefed[index];
        if (!json_is_array(wanted))
            checklist_require(reporter->attempts, entry);
        else if (!entry->session.is_wanted)
            entry->session.is_known = true;
    }
}

static void forget(struct reporter *reporter, struct checklist_entry *entry)
{
    if (checklist_is_due(reporter->attempts, entry))
        return; /* a repeated order awaits its answer */
    if (!reporter->synced && entry->session.is_ordered)
        return; /* so does a standing order that overtook this reply */
    reporter->backend->operations->forget(reporter->backend, entry->name);
    /* The backend may have seen it come back, and have yet to say so. */
    SCOPED(attempt_report_release) struct attempt_report report = {0};
    read_attempt(reporter, entry, false, &report);
}

static void on_reply(void *context, const struct kube_reply *reply, const struct error *failure)
{
    struct reporter *reporter = context;
    struct request *request = &reporter->request;
    request->call = NULL;
    if (failure) {
        reporter->callbacks.failed(reporter->callbacks.context, failure);
        return;
    }
    if (request->briefed_count > 0)
        take_wanted(reporter, tree_get(reply->object, "wanted"));
    for (size_t index = 0; index < request->gone_count; index++)
        forget(reporter, request->gone[index]);
    if (request->syncs) {
        reporter->synced = true;
        reporter->callbacks.synced(reporter->callbacks.context);
    }
    timer_start(reporter->timer, has_news(reporter) ? 0 : PROTOCOL_HEARTBEAT_MS);
}

static void send_report(void *context)
{
    struct reporter *reporter = context;
    struct request *request = &reporter->request;
    if (request->call)
        return;
    request->syncs = false;
    request->briefed_count = request->gone_count = 0;
    SCOPED(buffer_release) struct buffer body = {0};
    buffer_append_text(&body, "{");
    if (has_news(reporter))
        append_news(reporter, &body);
    buffer_append_text(&body, "}");
    request->call =
        kube_call_start(reporter->client, &(struct kube_request){.method = "POST",
                                                                 .path = reporter->path,
                                                                 .raw_body = body.bytes,
                                                                 .raw_length = body.length,
                                                                 .content_type = "application/json",
                                                                 .context = reporter,
                                                                 .done = on_reply});
}

/* Taking notes */

static void send_soon(struct reporter *reporter)
{
    if (reporter->client && !reporter->request.call)
        timer_start_within(reporter->timer, 0);
}

void reporter_note_cluster(struct reporter *reporter)
{
    reporter->cluster_changed = true;
    send_soon(reporter);
}

void reporter_note_node(struct reporter *reporter, const char *name)
{
    checklist_note_change(reporter->nodes, name);
    send_soon(reporter);
}

void reporter_note_attempt(struct reporter *reporter, const char *id)
{
    checklist_note_change(reporter->attempts, id);
    send_soon(reporter);
}

void reporter_note_order(struct reporter *reporter, const struct order *order)
{
    struct checklist_entry *entry = checklist_ensure(reporter->attempts, order->subject.id);
    entry->session.is_ordered = entry->session.is_known = true;
    entry->is_removed |= order->type == ORDER_TYPE_REMOVE;
}

void reporter_open(struct reporter *reporter, struct kube_client *client, const char *session_path,
                   bool takes_briefs)
{
    if (!reporter->has_announced)
        reporter->backend->operations->announce(reporter->backend);
    reporter->has_announced = true;
    reporter->client = client;
    reporter->path = text_format("%s/reports", session_path);
    reporter->takes_briefs = takes_briefs;
    reporter->synced = false;
    checklist_begin_session(reporter->nodes);
    checklist_begin_session(reporter->attempts);
    reporter_note_cluster(reporter);
}

void reporter_close(struct reporter *reporter)
{
    kube_call_cancel(TAKE(reporter->request.call));
    timer_stop(reporter->timer);
    reporter->client = NULL;
    free(TAKE(reporter->path));
}

struct reporter *reporter_create(struct event_base *loop, struct backend *backend,
                                 struct reporter_callbacks callbacks)
{
    struct reporter *reporter = memory_allocate(sizeof *reporter);
    reporter->backend = backend;
    reporter->callbacks = callbacks;
    reporter->timer = timer_new(loop, send_report, reporter);
    reporter->nodes = checklist_create();
    reporter->attempts = checklist_create();
    return reporter;
}

void reporter_destroy(struct reporter *reporter)
{
    reporter_close(reporter);
    timer_destroy(reporter->timer);
    checklist_destroy(reporter->nodes);
    checklist_destroy(reporter->attempts);
    free(reporter);
}
