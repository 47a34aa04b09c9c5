#include "manager/clusters/sessions.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/crypto.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "manager/clusters/entrance.h"
#include "manager/clusters/intake.h"
#include "manager/clusters/liveness.h"
#include "manager/clusters/orders.h"
#include "manager/clusters/parts.h"
#include "manager/jobs/job_kinds.h"
#include "manager/store/cluster_table.h"
#include "manager/store/keeper.h"
#include "schema/protocol.h"

enum {
    SESSION_ID_SIZE = 33,
    /* Standing orders wait for room, so only a pile of the other sorts can reach this. */
    BACKLOG_LIMIT = 256 * 1024 * 1024
};
#define LAST_HEARD_PRECISION CLOCK_MINUTE

struct sessions {
    struct clusters *clusters;
    struct store *store;
    struct chores *chores;
    struct map *open; /* by cluster */
    struct timer *heartbeat;
    int64_t last_commit; /* that succeeded */
};

struct session {
    struct sessions *sessions;
    struct cluster *cluster;
    char id[SESSION_ID_SIZE];
    char *instance;
    char *version;
    struct cluster_row row;
    int64_t heard; /* monotonic */
    int missed_beats;

    struct http_request *stream; /* NULL until the agent opens it */
    struct outbox *outbox;
    struct orders *orders;
    struct chore *ordering;

    struct http_request *report; /* the one that is being applied, or NULL */
    struct intake *intake;       /* NULL until that has been parsed */
    struct chore *reporting;
    int64_t last_commit; /* that holds part of a report, or the session's opening */
};

static void close_session(struct session *session, const char *why)
{
    struct clusters *clusters = session->sessions->clusters;
    struct cluster *cluster = session->cluster;
    struct error ended;
    error_record(&ended, ERROR_UNAVAILABLE, "the session has ended: %s", why);
    if (session->report)
        http_reply_error(session->report, &ended);
    if (session->stream)
        http_stream_abort(session->stream);
    session->cluster->session = NULL;
    map_remove(session->sessions->open, session->cluster->facts.name);
    chore_destroy(session->reporting);
    chore_destroy(session->ordering);
    intake_destroy(session->intake);
    orders_destroy(session->orders);
    outbox_destroy(session->outbox);
    free(session->instance);
    free(session->version);
    free(session);
    intake_note_disconnection(clusters, cluster);
}

static void end_session(struct session *session, const char *why)
{
    log_warning("cluster %s disconnected: %s", session->cluster->facts.name, why);
    close_session(session, why);
}

void clusters_disconnect(struct clusters *clusters, const char *name, const char *why)
{
    entrance_turn_away(clusters->entrance, name, why);
    MAP_EACH (struct session, session, clusters->sessions->open)
        if (!name || text_equal(name, session->cluster->facts.name))
            end_session(session, why);
}

const char *clusters_agent_version(const struct cluster *cluster)
{
    return cluster->session ? cluster->session->version : NULL;
}

void clusters_send(const struct cluster *cluster, const struct order *order)
{
    if (cluster->session)
        outbox_add(cluster->session->outbox, order);
}

void sessions_send_kinds(struct sessions *sessions)
{
    json_auto_t *order = json_pack("{ss so}", "type", "kinds", "kinds", job_kinds_list());
    SCOPED_FREE char *line = tree_dump(order);
    MAP_EACH (struct session, session, sessions->open)
        outbox_add_line(session->outbox, line);
}

static void wake_if_orders_wait(void *context)
{
    struct session *session = context;
    if (orders_have_work(session->orders))
        chore_wake(session->ordering);
}

/* While a transaction is doomed, memory may hold what is about to be undone. */
static void give_orders(void *context)
{
    struct session *session = context;
    struct error error;
    if (store_check(session->sessions->store, &error) == 0 &&
        orders_step(session->orders, &error) < 0)
        end_session(session, error.message);
    else
        wake_if_orders_wait(session);
}

/* A resize is sent only once its mirror is there. */
static bool has_order(const struct job_change *change)
{
    const struct job_step *step = &change->step;
    if (change->type == JOB_RECHARGED)
        return change->attempt->row.placement.generation > change->placement_before->generation;
    if (change->type == JOB_ABANDONING || change->type == JOB_RECORDED ||
        change->type == JOB_INHERITED)
        return change->attempt;
    return change->type == JOB_STEPPED &&
           (step->effects.send_order ||
            (step->attempt_after.created > step->attempt_before.created &&
             change->attempt->row.placement.generation > 0));
}

static int follow_change(void *context, const struct job_change *change, struct error *error)
{
    const struct sessions *sessions = context;
    struct session *session =
        has_order(change) ? map_get(sessions->open, change->attempt->row.cluster) : NULL;
    if (!session)
        return 0;
    if (change->type == JOB_ABANDONING) {
        orders_abandon(session->orders, &change->attempt->row);
        return 0;
    }
    /* Whether or not the order waits for room, it depends on this transaction. */
    session->last_commit = store_commit_number(sessions->store);
    int result = 0;
    if (change->type == JOB_RECORDED)
        orders_release(session->orders, &change->attempt->row);
    else if (change->type == JOB_INHERITED)
        orders_inherit(session->orders, &change->attempt->row);
    else
        result = orders_give(session->orders, change->attempt, change->payload, error);
    wake_if_orders_wait(session);
    return result;
}

static void flush_orders(void *context, const struct error *failure)
{
    (void)failure;
    struct sessions *sessions = context;
    MAP_EACH (struct session, session, sessions->open)
        outbox_flush(session->outbox);
}

/* A session that has lost a report or an order starts afresh, which repeats both. */
static void follow_commit(void *context, const struct error *failure)
{
    struct sessions *sessions = context;
    if (!failure) {
        sessions->last_commit = store_commit_number(sessions->store);
        return;
    }
    MAP_EACH (struct session, session, sessions->open)
        if (session->last_commit > sessions->last_commit ||
            outbox_last_commit(session->outbox) > sessions->last_commit)
            end_session(session, "the manager could not store a change");
}

static int beat_interval(const struct sessions *sessions)
{
    return sessions->clusters->fence.has_peers ? PROTOCOL_QUICK_HEARTBEAT_MS
                                               : PROTOCOL_HEARTBEAT_MS;
}

/* Silence is counted in beats, not on the clock, so that a pause of the manager's own is not held
 * against its agents. */
static void beat(void *context)
{
    struct sessions *sessions = context;
    const char line[] = "{\"type\":\"heartbeat\"}\n";
    MAP_EACH (struct session, session, sessions->open) {
        outbox_flush(session->outbox);
        if (!session->report &&
            ++session->missed_beats > PROTOCOL_SILENCE_MS / beat_interval(sessions))
            end_session(session, "its agent has gone silent");
        else if (outbox_backlog(session->outbox) > BACKLOG_LIMIT)
            end_session(session, "its agent is not reading its orders");
        else if (session->stream)
            http_stream_write(session->stream, line, strlen(line));
    }
    timer_start(sessions->heartbeat, beat_interval(sessions));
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
static struct reply *make_reply(struct http_request *request, json_t *body)
{
    struct reply *reply = memory_allocate(sizeof *reply);
    *reply = (struct reply){request, body};
    return reply;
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

/* Returns 1, since the report is still to be applied. */
static int begin_report(struct session *session, struct error *error)
{
    const char *name = session->cluster->facts.name;
    json_auto_t *report = read_message(session->report, error);
    if (!report)
        return -1;
    session->intake = intake_create(session->sessions->clusters, name, session->orders, report);
    if (clock_now() - session->row.last_heard <= LAST_HEARD_PRECISION)
        return 1;
    session->row.last_heard = clock_now();
    return cluster_table_save(session->sessions->store, name, &session->row, error) < 0 ? -1 : 1;
}

static void apply_report(void *context)
{
    struct session *session = context;
    struct store *store = session->sessions->store;
    struct error error;
    if (store_check(store, &error) < 0) {
        chore_wake(session->reporting);
        return;
    }
    int more =
        session->intake ? intake_step(session->intake, &error) : begin_report(session, &error);
    session->last_commit = store_commit_number(store);
    if (more < 0) {
        http_reply_error(TAKE(session->report), &error);
        end_session(session, error.message);
    } else if (more) {
        chore_wake(session->reporting);
    } else {
        store_when_durable(store, send_reply,
                           make_reply(TAKE(session->report), intake_reply(session->intake)));
        intake_destroy(TAKE(session->intake));
        wake_if_orders_wait(session);
    }
}

static int receive_report(struct session *session, struct http_request *request,
                          struct error *error)
{
    if (session->report)
        return error_set(error, ERROR_CONFLICT,
                         "this session's last report is still being applied");
    session->heard = clock_monotonic();
    session->missed_beats = 0;
    session->report = request;
    chore_wake(session->reporting);
    return 0;
}

static int pin_identity(struct store *store, const char *cluster, const char *identity,
                        struct cluster_row *row, struct error *error)
{
    if (!*identity || strlen(identity) >= sizeof row->identity)
        return error_field(error, "identity", "must have 1 to %zu bytes", sizeof row->identity - 1);
    int found = cluster_table_find(store, cluster, row, error);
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

static struct session *add_session(struct sessions *sessions, const char *name, const json_t *hello,
                                   const struct cluster_row *row)
{
    struct cluster *cluster = clusters_get(sessions->clusters, name);
    SCOPED_FREE char *owner = text_format("agent %s", name);
    struct session *session = memory_allocate(sizeof *session);
    *session =
        (struct session){.sessions = sessions,
                         .cluster = cluster,
                         .instance = text_copy(tree_string(hello, "instance")),
                         .version = text_copy(tree_string(hello, "version")),
                         .row = *row,
                         .heard = clock_monotonic(),
                         .outbox = outbox_create(sessions->store, &sessions->clusters->fence),
                         .ordering = chore_create(sessions->chores, owner, give_orders, session),
                         .reporting = chore_create(sessions->chores, owner, apply_report, session),
                         .last_commit = store_commit_number(sessions->store)};
    session->orders = orders_create(sessions->clusters->jobs, cluster->facts.name, session->outbox);
    crypto_random_hex(session->id, sizeof session->id);
    map_put(sessions->open, name, session);
    cluster->session = session;
    return session;
}

static int check_epoch(const struct clusters *clusters, const json_t *hello, struct error *error)
{
    const struct cluster_fence *fence = &clusters->fence;
    int64_t known = tree_integer(hello, 0, "epoch");
    if (fence->epoch == 0 || known <= fence->epoch ||
        !text_equal(tree_string(hello, "manager"), jobs_manager_id(clusters->jobs)))
        return 0;
    fence->doubt(fence->context);
    return error_set(error, ERROR_CONFLICT,
                     "this replica leads in epoch %lld, but the agent has followed the leader of "
                     "epoch %lld; if no replica has that any more, restart the agent",
                     (long long)fence->epoch, (long long)known);
}

/* New reference. */
static json_t *describe_session(const struct session *session)
{
    const struct clusters *clusters = session->sessions->clusters;
    json_t *reply =
        json_pack("{ss ss so sb}", "session", session->id, "cluster", session->cluster->facts.name,
                  "kinds", job_kinds_list(), "briefs", true);
    if (clusters->fence.epoch > 0) {
        tree_set(reply, json_integer(clusters->fence.epoch), "epoch");
        tree_set_string(reply, jobs_manager_id(clusters->jobs), "manager");
    }
    if (clusters->fence.has_peers)
        tree_set(reply, json_integer(PROTOCOL_QUICK_SILENCE_MS), "silence");
    return reply;
}

static int open_session(struct sessions *sessions, const char *name, struct http_request *request,
                        struct error *error)
{
    if (!clusters_are_open(sessions->clusters)) {
        entrance_stop(sessions->clusters->entrance, name, request);
        return 0;
    }
    /* A job that was placed now would be written off with the old ones. */
    const struct cluster *cluster = clusters_find(sessions->clusters, name);
    if (cluster && liveness_is_forgetting(cluster))
        return error_set(error, ERROR_UNAVAILABLE,
                         "the jobs of the forgotten cluster %s are still going back to their "
                         "queues",
                         name);
    json_auto_t *hello = read_message(request, error);
    struct cluster_row row;
    if (!hello || check_epoch(sessions->clusters, hello, error) < 0 ||
        pin_identity(sessions->store, name, tree_string(hello, "identity"), &row, error) < 0)
        return -1;
    struct session *session = map_get(sessions->open, name);
    /* An agent that never opened its stream leaves no connection whose closing would be seen. */
    if (session && !text_equal(session->instance, tree_string(hello, "instance")) &&
        (session->stream || clock_monotonic() - session->heard < PROTOCOL_HEARTBEAT_MS))
        return error_set(error, ERROR_CONFLICT, "another agent is connected for cluster %s", name);
    if (session)
        end_session(session, "its agent opened a new session");
    if (cluster_table_save(sessions->store, name, &row, error) < 0)
        return -1;
    session = add_session(sessions, name, hello, &row);
    keeper_await(sessions->store,
                 &(struct keeper_wait){make_reply(request, describe_session(session)), send_reply,
                                       .pin = name});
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
                      (struct http_stream_listener){session, wake_if_orders_wait, stream_closed});
    outbox_set_stream(session->outbox, request);
    return 0;
}

/* The path is /agent/v1/sessions[/ID/ACTION[/LOG]]. */
static int route(struct sessions *sessions, const char *name, struct http_request *request,
                 struct error *error)
{
    bool is_post = text_equal(http_method(request), "POST");
    const char *id = http_segment(request, 3);
    if (!text_equal(http_segment(request, 2), "sessions") || (!id && !is_post))
        return error_set(error, ERROR_NOT_FOUND, "no such agent route");
    if (!id)
        return open_session(sessions, name, request, error);

    struct session *session = map_get(sessions->open, name);
    if (!session || !text_equal(session->id, id))
        return error_set(error, ERROR_NOT_FOUND, "that session has ended");
    const char *action = http_segment(request, 4);
    if (text_equal(action, "orders") && text_equal(http_method(request), "GET"))
        return open_stream(session, request, error);
    if (text_equal(action, "reports") && is_post)
        return receive_report(session, request, error);
    if (text_equal(action, "logs") && is_post && http_segment(request, 5))
        EACH_LISTENER (listener, sessions->clusters, take_log) {
            listener->take_log(listener->context, session->cluster, http_segment(request, 5),
                               request);
            return 0;
        }
    return error_set(error, ERROR_NOT_FOUND, "no such agent route");
}

void clusters_serve_agent(struct clusters *clusters, const char *name, struct http_request *request)
{
    struct error error;
    if (route(clusters->sessions, name, request, &error) < 0)
        http_reply_error(request, &error);
}

struct sessions *sessions_create(struct event_base *loop, struct chores *chores,
                                 struct clusters *clusters)
{
    struct sessions *sessions = memory_allocate(sizeof *sessions);
    *sessions = (struct sessions){.clusters = clusters,
                                  .store = jobs_store(clusters->jobs),
                                  .chores = chores,
                                  .open = map_create(),
                                  .heartbeat = timer_new(loop, beat, sessions)};
    timer_start(sessions->heartbeat, PROTOCOL_QUICK_HEARTBEAT_MS);
    store_on_commit(sessions->store, follow_commit, sessions);
    store_on_durable(sessions->store, flush_orders, sessions);
    stream_subscribe(jobs_stream(clusters->jobs),
                     (struct stream_subscriber){sessions, .record = follow_change});
    return sessions;
}

void sessions_destroy(struct sessions *sessions)
{
    stream_unsubscribe(jobs_stream(sessions->clusters->jobs), sessions);
    store_forget(sessions->store, sessions);
    MAP_EACH (struct session, session, sessions->open)
        close_session(session, "the manager is stopping");
    map_destroy(sessions->open, NULL);
    timer_destroy(sessions->heartbeat);
    free(sessions);
}
