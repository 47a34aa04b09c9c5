#include "worker-agent/log_forwarder.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "schema/protocol.h"
#include "worker-agent/log_shares.h"

struct log_forwarder {
    struct backend *backend;
    struct kube_client *session_client;
    struct kube_client *client; /* NULL until the first log */
    char *session_path;
    struct map *transfers; /* by the log's ID */
    /* Saying no takes a connection too, so refusals go one at a time. */
    struct map *refusals; /* those that wait: the reason, by the log's ID */
    struct transfer *refusing;
};

struct transfer {
    struct log_forwarder *forwarder;
    char *id;
    struct log_share *share;    /* NULL for a refusal */
    struct backend_log *source; /* NULL once closed, or if it never opened */
    bool paused;
    bool ended;
    char *failure; /* why it ended early, or NULL */
    struct buffer unsent;
    struct timer *timer;
    struct kube_call *call;
    bool call_is_last;
};

static void close_source(struct transfer *transfer)
{
    if (transfer->source)
        transfer->forwarder->backend->operations->close_log(TAKE(transfer->source));
}

static void transfer_destroy(void *value)
{
    struct transfer *transfer = value;
    close_source(transfer);
    kube_call_cancel(transfer->call);
    log_share_give_back(transfer->share);
    timer_destroy(transfer->timer);
    buffer_release(&transfer->unsent);
    free(transfer->failure);
    free(transfer->id);
    free(transfer);
}

static bool on_bytes(void *context, const char *bytes, size_t length)
{
    struct transfer *transfer = context;
    buffer_append(&transfer->unsent, bytes, length);
    timer_start_within(transfer->timer, 0);
    transfer->paused = transfer->unsent.length >= PROTOCOL_LOG_CHUNK_BYTES;
    return !transfer->paused;
}

static void on_end(void *context, const struct error *failure)
{
    struct transfer *transfer = context;
    transfer->ended = true;
    text_replace(&transfer->failure, failure ? failure->message : NULL);
    timer_start_within(transfer->timer, 0);
}

static void end_transfer(struct log_forwarder *forwarder, const char *id);

static void on_reply(void *context, const struct kube_reply *reply, const struct error *failure)
{
    (void)reply;
    struct transfer *transfer = context;
    transfer->call = NULL;
    if (transfer->call_is_last || (failure && failure->kind == ERROR_NOT_FOUND)) {
        end_transfer(transfer->forwarder, transfer->id);
        return;
    }
    if (failure) {
        /* The part may or may not have arrived, so going on could leave a gap or a repeat. */
        log_warning("sending a log: %s", failure->message);
        close_source(transfer);
        buffer_truncate(&transfer->unsent, 0);
        on_end(transfer, failure);
    }
    timer_start_within(transfer->timer, 0);
}

static void post(struct transfer *transfer, const char *bytes, size_t length, bool is_last)
{
    SCOPED(buffer_release) struct buffer path = {0};
    buffer_format(&path, "%s/logs", transfer->forwarder->session_path);
    kube_path_segment(&path, transfer->id);
    if (is_last)
        buffer_append_text(&path, transfer->failure ? "?end=true&failed=true" : "?end=true");
    /* The manager holds its reply for as long as someone's pager does not read. */
    struct kube_request request = {.method = "POST",
                                   .path = path.bytes,
                                   .raw_body = bytes,
                                   .raw_length = length,
                                   .timeout = CLOCK_DAY,
                                   .context = transfer,
                                   .done = on_reply};
    transfer->call_is_last = is_last;
    transfer->call = kube_call_start(transfer->forwarder->client, &request);
}

static void send_next(void *context)
{
    struct transfer *transfer = context;
    struct buffer *unsent = &transfer->unsent;
    if (transfer->call || (unsent->length == 0 && !transfer->ended))
        return;
    if (unsent->length == 0 && transfer->failure) {
        post(transfer, transfer->failure, strlen(transfer->failure), true);
        return;
    }
    size_t length =
        unsent->length < PROTOCOL_LOG_CHUNK_BYTES ? unsent->length : PROTOCOL_LOG_CHUNK_BYTES;
    post(transfer, buffer_text(unsent), length,
         transfer->ended && !transfer->failure && length == unsent->length);
    buffer_consume(unsent, length);
    if (transfer->paused && !transfer->ended && unsent->length < PROTOCOL_LOG_CHUNK_BYTES) {
        transfer->paused = false;
        transfer->forwarder->backend->operations->resume_log(transfer->source);
    }
}

static struct transfer *add_transfer(struct log_forwarder *forwarder, const char *id)
{
    struct transfer *transfer = memory_allocate(sizeof *transfer);
    transfer->forwarder = forwarder;
    transfer->id = text_copy(id);
    transfer->timer = timer_new(kube_client_loop(forwarder->client), send_next, transfer);
    map_put(forwarder->transfers, id, transfer);
    return transfer;
}

static void refuse_next(struct log_forwarder *forwarder)
{
    struct map_cursor first = map_begin(forwarder->refusals);
    const char *reason = map_next(&first);
    if (!reason || forwarder->refusing)
        return;
    struct error error;
    error_set(&error, ERROR_THROTTLED, "%s", reason);
    forwarder->refusing = add_transfer(forwarder, first.key);
    on_end(forwarder->refusing, &error);
    free(map_remove(forwarder->refusals, forwarder->refusing->id));
}

static void end_transfer(struct log_forwarder *forwarder, const char *id)
{
    free(map_remove(forwarder->refusals, id));
    struct transfer *transfer = map_remove(forwarder->transfers, id);
    if (transfer == forwarder->refusing)
        forwarder->refusing = NULL;
    if (transfer)
        transfer_destroy(transfer);
    refuse_next(forwarder);
}

static int ensure_client(struct log_forwarder *forwarder, struct error *error)
{
    if (!forwarder->client)
        forwarder->client =
            kube_client_create(kube_client_loop(forwarder->session_client),
                               kube_client_config(forwarder->session_client), error);
    return forwarder->client ? 0 : -1;
}

void log_forwarder_start(struct log_forwarder *forwarder, const struct order *order)
{
    const char *id = order->log.id;
    if (text_is_empty(id) || map_get(forwarder->transfers, id) || map_get(forwarder->refusals, id))
        return;
    struct error error;
    if (ensure_client(forwarder, &error) < 0) {
        log_warning("sending a log: %s", error.message);
        return;
    }
    struct log_share *share = log_share_take(order->subject.namespace, order->log.follow, &error);
    if (!share) {
        map_put(forwarder->refusals, id, text_copy(error.message));
        refuse_next(forwarder);
        return;
    }
    struct transfer *transfer = add_transfer(forwarder, id);
    transfer->share = share;
    struct backend_log_reader reader = {transfer, on_bytes, on_end};
    transfer->source =
        forwarder->backend->operations->open_log(forwarder->backend, order, reader, &error);
    if (!transfer->source)
        on_end(transfer, &error);
}

void log_forwarder_cancel(struct log_forwarder *forwarder, const struct order *order)
{
    end_transfer(forwarder, order->log.id);
}

struct log_forwarder *log_forwarder_create(struct backend *backend, struct kube_client *client,
                                           const char *session_path)
{
    struct log_forwarder *forwarder = memory_allocate(sizeof *forwarder);
    *forwarder = (struct log_forwarder){.backend = backend,
                                        .session_client = client,
                                        .session_path = text_copy(session_path),
                                        .transfers = map_create(),
                                        .refusals = map_create()};
    return forwarder;
}

void log_forwarder_destroy(struct log_forwarder *forwarder)
{
    if (!forwarder)
        return;
    map_destroy(forwarder->transfers, transfer_destroy);
    map_destroy(forwarder->refusals, free);
    kube_client_destroy(forwarder->client);
    free(forwarder->session_path);
    free(forwarder);
}
