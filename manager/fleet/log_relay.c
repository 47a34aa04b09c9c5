/* Passes a pod's log from the agent's requests to a reader's stream, one chunk at a time. */
#include <stdlib.h>

#include "common/clock.h"
#include "common/crypto.h"
#include "common/text.h"
#include "common/timer.h"
#include "manager/fleet/session.h"
#include "schema/protocol.h"

enum {
    LOGS_PER_CLUSTER = 1024
};

/* The reply's status waits for the agent's first word, which may be an error. A followed log can be
 * silent for good reason, so its reply starts anyway. */
#define FOLLOW_PATIENCE (3 * CLOCK_SECOND)
#define PATIENCE (30 * CLOCK_SECOND)

struct relay {
    struct session *session;
    char id[FLEET_ID_SIZE];
    struct http_request *reader;
    bool follow;
    bool streaming;
    struct timer *patience;
    struct http_request *chunk; /* the agent's request, held while the reader is behind */
};

static void answer_agent(struct http_request *request, bool wanted)
{
    struct error error;
    error_set(&error, ERROR_NOT_FOUND, "nobody is reading that log");
    if (wanted)
        http_reply(request, 200, "application/json", "{}", 2);
    else
        http_reply_error(request, &error);
}

/* The reader must have been answered. */
static void free_relay(struct relay *relay)
{
    if (relay->chunk)
        answer_agent(relay->chunk, false);
    map_remove(relay->session->logs, relay->id);
    timer_destroy(relay->patience);
    free(relay);
}

static void fail(struct relay *relay, const char *why)
{
    struct error error;
    error_set(&error, ERROR_UNAVAILABLE, "cluster %s: %s", relay->session->cluster, why);
    if (relay->streaming)
        http_stream_abort(relay->reader);
    else
        http_reply_error(relay->reader, &error);
    free_relay(relay);
}

static void cancel(const struct relay *relay)
{
    SCOPED_FREE char *order = text_format("{\"type\":\"cancelLog\",\"log\":\"%s\"}", relay->id);
    fleet_send(relay->session->fleet, relay->session->cluster, order);
}

static void reader_drained(void *context)
{
    struct relay *relay = context;
    if (relay->chunk)
        answer_agent(TAKE(relay->chunk), true);
}

static void reader_closed(void *context)
{
    cancel(context);
    free_relay(context);
}

static void start_streaming(struct relay *relay)
{
    if (relay->streaming)
        return;
    relay->streaming = true;
    timer_stop(relay->patience);
    http_stream_start(relay->reader, "text/plain; charset=utf-8",
                      (struct http_stream_listener){relay, reader_drained, reader_closed});
}

static void lose_patience(void *context)
{
    struct relay *relay = context;
    if (relay->follow) {
        start_streaming(relay);
        return;
    }
    cancel(relay);
    fail(relay, "its agent did not send the log in time");
}

void fleet_stream_log(struct fleet *fleet, const char *cluster, json_t *order,
                      struct http_request *reader)
{
    struct session *session = map_get(fleet->sessions, cluster);
    struct error error;
    if (!session || !session->synced) {
        error_set(&error, ERROR_UNAVAILABLE, "the log is on cluster %s, which is not connected",
                  cluster);
        http_reply_error(reader, &error);
        return;
    }
    if (map_size(session->logs) >= LOGS_PER_CLUSTER) {
        error_set(&error, ERROR_THROTTLED, "%d logs are already being read from cluster %s",
                  LOGS_PER_CLUSTER, cluster);
        http_reply_error(reader, &error);
        return;
    }
    struct relay *relay = memory_allocate(sizeof *relay);
    *relay = (struct relay){.session = session,
                            .reader = reader,
                            .follow = tree_is_true(order, "follow"),
                            .patience = timer_new(fleet->loop, lose_patience, relay)};
    crypto_random_hex(relay->id, sizeof relay->id);
    map_put(session->logs, relay->id, relay);
    timer_start(relay->patience, relay->follow ? FOLLOW_PATIENCE : PATIENCE);
    tree_set_string(order, relay->id, "log");
    SCOPED_FREE char *text = tree_dump(order);
    fleet_send(fleet, cluster, text);
}

void log_relay_receive(struct session *session, const char *id, struct http_request *request)
{
    struct relay *relay = map_get(session->logs, id);
    if (!relay || relay->chunk) {
        answer_agent(request, false);
        if (relay)
            fail(relay, "its agent sent two parts of the log at once");
        return;
    }
    size_t length = 0;
    const char *bytes = http_body(request, &length);
    if (http_query_flag(request, "failed")) {
        SCOPED_FREE char *why = text_copy_part(length ? bytes : "", length);
        fail(relay, why);
        answer_agent(request, true);
        return;
    }
    start_streaming(relay);
    if (length > 0)
        http_stream_write(relay->reader, bytes, length);
    if (http_query_flag(request, "end")) {
        http_stream_end(relay->reader);
        free_relay(relay);
    } else if (http_stream_backlog(relay->reader) > PROTOCOL_LOG_CHUNK_BYTES) {
        relay->chunk = request;
        return;
    }
    answer_agent(request, true);
}

void log_relay_end_all(struct session *session)
{
    MAP_EACH (struct relay, relay, session->logs)
        fail(relay, "its agent disconnected");
}
