#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/crypto.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "common/model/abridge.h"
#include "manager/fleet/session.h"
#include "schema/protocol.h"

/* An agent this far behind on its orders starts again from the standing ones. */
enum {
    BACKLOG_LIMIT = 256 * 1024 * 1024
};
#define LAST_HEARD_PRECISION CLOCK_MINUTE

static void free_session(struct session *session)
{
    log_relay_end_all(session);
    if (session->stream)
        http_stream_abort(session->stream);
    map_remove(session->fleet->sessions, session->cluster);
    map_destroy(session->logs, NULL);
    buffer_release(&session->outbox);
    free(session->cluster);
    free(session->instance);
    free(session->version);
    free(session);
}

static void end_session(struct session *session, const char *why)
{
    struct fleet *fleet = session->fleet;
    SCOPED_FREE char *cluster = text_copy(session->cluster);
    log_warning("cluster %s disconnected: %s", cluster, why);
    free_session(session);
    fleet->listener.disconnected(fleet->listener.context, cluster);
}

void fleet_disconnect(struct fleet *fleet, const char *cluster, const char *why)
{
    MAP_EACH (struct session, session, fleet->sessions)
        if (!cluster || text_equal(cluster, session->cluster))
            end_session(session, why);
}

static void write_durable_orders(struct session *session)
{
    if (!session->stream || session->durable == 0)
        return;
    http_stream_write(session->stream, session->outbox.bytes, session->durable);
    buffer_consume(&session->outbox, session->durable);
    session->durable = 0;
    if (session->outbox.length == 0)
        buffer_release(&session->outbox);
}

static void flush(void *context, const struct error *failure)
{
    struct fleet *fleet = context;
    fleet->flush_due = false;
    MAP_EACH (struct session, session, fleet->sessions) {
        if (failure)
            buffer_truncate(&session->outbox, session->durable);
        session->durable = session->outbox.length;
        write_durable_orders(session);
    }
}

void session_queue_order(struct session *session, const char *order)
{
    struct fleet *fleet = session->fleet;
    buffer_append_text(&session->outbox, order);
    buffer_append_text(&session->outbox, "\n");
    if (fleet->flush_due)
        return;
    fleet->flush_due = true;
    store_when_durable(fleet->store, flush, fleet);
}

void fleet_send(struct fleet *fleet, const char *cluster, const char *order)
{
    struct session *session = map_get(fleet->sessions, cluster);
    if (session && session->synced)
        session_queue_order(session, order);
}

void fleet_set_kinds(struct fleet *fleet, json_t *kinds)
{
    json_decref(fleet->kinds);
    fleet->kinds = kinds;
    json_auto_t *order = json_pack("{ss sO}", "type", "kinds", "kinds", kinds);
    SCOPED_FREE char *text = tree_dump(order);
    MAP_EACH (struct session, session, fleet->sessions)
        session_queue_order(session, text);
}

/* Silence is counted in beats, not on the clock, so that a pause of the manager's own is not held
 * against its agents. */
static void beat(void *context)
{
    struct fleet *fleet = context;
    const char line[] = "{\"type\":\"heartbeat\"}\n";
    MAP_EACH (struct session, session, fleet->sessions) {
        size_t backlog = session->stream ? http_stream_backlog(session->stream) : 0;
        if (++session->missed_beats > PROTOCOL_SILENCE_MS / PROTOCOL_HEARTBEAT_MS)
            end_session(session, "its agent has gone silent");
        else if (backlog + session->outbox.length > BACKLOG_LIMIT)
            end_session(session, "its agent is not reading its orders");
        else if (session->stream)
            http_stream_write(session->stream, line, strlen(line));
    }
    timer_start(fleet->heartbeat, PROTOCOL_HEARTBEAT_MS);
}

struct reply {
    struct http_request *request;
    json_t *body;
};

static void send_reply(void *context, const struct error *failure)
{
    struct reply *reply = context;
    if (failure)
        http_reply_error(reply->request, failure);
    else
        http_reply_json(reply->request, 200, reply->body);
    json_decref(reply->body);
    free(reply);
}

/* Takes over the reference to `body`. */
static void reply_when_durable(struct fleet *fleet, struct http_request *request, json_t *body)
{
    struct reply *reply = memory_allocate(sizeof *reply);
    *reply = (struct reply){request, body};
    store_when_durable(fleet->store, send_reply, reply);
}

static json_t *read_message(struct http_request *request, struct error *error)
{
    size_t length = 0;
    const char *bytes = http_body(request, &length);
    json_auto_t *message = tree_parse_foreign(bytes, length, error);
    if (message && !json_is_object(message)) {
        error_set(error, ERROR_BAD_REQUEST, "the body must be an object");
        return NULL;
    }
    return TAKE(message);
}

static int pin_identity(struct fleet *fleet, const char *cluster, const char *identity,
                        struct cluster_row *row, struct error *error)
{
    if (!*identity || strlen(identity) >= sizeof row->identity)
        return error_field(error, "identity", "must have 1 to %zu bytes", sizeof row->identity - 1);
    int found = cluster_table_find(fleet->store, cluster, row, error);
    if (found < 0)
        return -1;
    if (found && !text_equal(row->identity, identity))
        return error_set(error, ERROR_FORBIDDEN,
                         "the name %s belongs to the cluster with identity %s, but this agent sees "
                         "%s; if the old one is gone for good, run `ferry cluster forget %s` and "
                         "add it again",
                         cluster, row->identity, identity, cluster);
    text_store(row->identity, sizeof row->identity, identity);
    row->last_heard = clock_now();
    return 0;
}

static int open_session(struct fleet *fleet, const char *cluster, struct http_request *request,
                        struct error *error)
{
    json_auto_t *hello = read_message(request, error);
    struct cluster_row row;
    if (!hello || pin_identity(fleet, cluster, tree_string(hello, "identity"), &row, error) < 0)
        return -1;
    struct session *session = map_get(fleet->sessions, cluster);
    const char *instance = tree_string(hello, "instance");
    /* An agent that never opened its stream leaves no connection whose closing would be seen. */
    if (session && !text_equal(session->instance, instance) &&
        (session->stream || clock_monotonic() - session->heard < PROTOCOL_HEARTBEAT_MS))
        return error_set(error, ERROR_CONFLICT, "another agent is connected for cluster %s",
                         cluster);
    if (session)
        end_session(session, "its agent opened a new session");
    if (cluster_table_save(fleet->store, cluster, &row, error) < 0)
        return -1;

    session = memory_allocate(sizeof *session);
    *session = (struct session){.fleet = fleet,
                                .cluster = text_copy(cluster),
                                .instance = text_copy(instance),
                                .version = text_copy(tree_string(hello, "version")),
                                .row = row,
                                .heard = clock_monotonic(),
                                .logs = map_create()};
    crypto_random_hex(session->id, sizeof session->id);
    map_put(fleet->sessions, cluster, session);
    reply_when_durable(fleet, request,
                       json_pack("{ss ss sO*}", "session", session->id, "cluster", cluster, "kinds",
                                 fleet->kinds));
    return 0;
}

static void stream_closed(void *context)
{
    struct session *session = context;
    session->stream = NULL;
    end_session(session, "its agent closed the connection");
}

static int open_stream(struct session *session, struct http_request *request, struct error *error)
{
    if (session->stream)
        return error_set(error, ERROR_CONFLICT, "this session's orders are already being read");
    session->stream = request;
    http_stream_start(request, "application/x-ndjson",
                      (struct http_stream_listener){.context = session, .closed = stream_closed});
    write_durable_orders(session);
    return 0;
}

static int apply_report(struct session *session, const json_t *report, struct error *error)
{
    struct fleet *fleet = session->fleet;
    session->heard = clock_monotonic();
    session->missed_beats = 0;
    if (clock_now() - session->row.last_heard > LAST_HEARD_PRECISION) {
        session->row.last_heard = clock_now();
        if (cluster_table_save(fleet->store, session->cluster, &session->row, error) < 0)
            return -1;
    }
    /* An agent may be older than these bounds. */
    TREE_EACH_ITEM (attempt, tree_get(report, "attempts"))
        abridge_attempt(attempt);
    if (fleet->listener.report(fleet->listener.context, session->cluster, report, error) < 0)
        return -1;
    if (session->synced || !tree_is_true(report, "synced"))
        return 0;
    session->synced = true;
    log_info("cluster %s connected", session->cluster);
    return fleet->listener.synced(fleet->listener.context, session->cluster, error);
}

static int receive_report(struct session *session, struct http_request *request,
                          struct error *error)
{
    json_auto_t *report = read_message(request, error);
    if (!report || apply_report(session, report, error) < 0) {
        end_session(session, error->message);
        return -1;
    }
    reply_when_durable(session->fleet, request, json_object());
    return 0;
}

/* The path is /agent/v1/sessions[/ID/ACTION[/LOG]]. */
static int route(struct fleet *fleet, const char *cluster, struct http_request *request,
                 struct error *error)
{
    bool is_post = text_equal(http_method(request), "POST");
    const char *id = http_segment(request, 3);
    if (!text_equal(http_segment(request, 2), "sessions") || (!id && !is_post))
        return error_set(error, ERROR_NOT_FOUND, "no such agent route");
    if (!id)
        return open_session(fleet, cluster, request, error);

    struct session *session = map_get(fleet->sessions, cluster);
    if (!session || !text_equal(session->id, id))
        return error_set(error, ERROR_NOT_FOUND, "that session has ended");
    const char *action = http_segment(request, 4);
    if (text_equal(action, "orders") && text_equal(http_method(request), "GET"))
        return open_stream(session, request, error);
    if (text_equal(action, "reports") && is_post)
        return receive_report(session, request, error);
    if (!text_equal(action, "logs") || !is_post || !http_segment(request, 5))
        return error_set(error, ERROR_NOT_FOUND, "no such agent route");
    log_relay_receive(session, http_segment(request, 5), request);
    return 0;
}

void fleet_handle(struct fleet *fleet, const char *cluster, struct http_request *request)
{
    struct error error;
    if (route(fleet, cluster, request, &error) < 0)
        http_reply_error(request, &error);
}

const char *fleet_agent_version(const struct fleet *fleet, const char *cluster)
{
    const struct session *session = map_get(fleet->sessions, cluster);
    return session ? session->version : NULL;
}

struct fleet *fleet_create(struct event_base *loop, struct store *store,
                           struct fleet_listener listener)
{
    struct fleet *fleet = memory_allocate(sizeof *fleet);
    *fleet = (struct fleet){.loop = loop,
                            .store = store,
                            .listener = listener,
                            .sessions = map_create(),
                            .heartbeat = timer_new(loop, beat, fleet)};
    timer_start(fleet->heartbeat, PROTOCOL_HEARTBEAT_MS);
    return fleet;
}

void fleet_destroy(struct fleet *fleet)
{
    MAP_EACH (struct session, session, fleet->sessions)
        free_session(session);
    map_destroy(fleet->sessions, NULL);
    json_decref(fleet->kinds);
    timer_destroy(fleet->heartbeat);
    free(fleet);
}
