#include "worker-agent/agent.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include "adapters/adapter.h"
#include "common/base/clock.h"
#include "common/base/crypto.h"
#include "common/base/log.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "common/kube/kube_client.h"
#include "schema/protocol.h"
#include "worker-agent/log_forwarder.h"
#include "worker-agent/order_stream.h"
#include "worker-agent/reporter.h"

enum {
    FIRST_RETRY_MS = 100,
    LONGEST_RETRY_MS = 2000,
    /* Once a manager with replicas is lost, another is about to lead. So for a while the agent
     * tries often, and waits little longer than a standby holds a request for the next leader. */
    FAILOVER_MS = 30000,
    LONGEST_FAILOVER_RETRY_MS = 400,
    FAILOVER_SESSION_WAIT_MS = 11000,
    SHORTEST_SILENCE_MS = 2000,
    INSTANCE_SIZE = 33
};

/* All that is thrown away when a connection fails. */
struct session {
    struct kube_client *client; /* NULL between connections */
    struct kube_call *call;     /* the request for a session */
    struct order_stream *orders;
    char *identity;
    char *path;
    struct log_forwarder *logs;
    bool takes_briefs;
    bool synced;
};

struct agent {
    struct event_base *loop;
    struct backend *backend;
    struct reporter *reporter;
    char *kubeconfig;
    char instance[INSTANCE_SIZE];
    char *cluster;  /* as the manager last named it; NULL before that */
    char *manager;  /* the ID of the last manager that gave an epoch; NULL before that */
    json_t *epochs; /* the highest so far, by the manager's ID */
    bool manager_has_replicas;
    int64_t failover_ends_at;
    struct session session;
    struct timer *connect_timer;
    int64_t retry_delay;
    struct map *complaints; /* a set: what has been logged since the last good session */
};

static void close_session(struct agent *agent)
{
    reporter_close(agent->reporter);
    log_forwarder_destroy(agent->session.logs);
    order_stream_destroy(agent->session.orders);
    kube_call_cancel(agent->session.call);
    kube_client_destroy(agent->session.client);
    free(agent->session.identity);
    free(agent->session.path);
    agent->session = (struct session){0};
}

static void forget_complaints(struct agent *agent)
{
    map_destroy(agent->complaints, NULL);
    agent->complaints = map_create();
}

/* Numbers are left out of the comparison, since a message may say how long something took. */
static bool is_new_complaint(struct agent *agent, const char *message)
{
    SCOPED(buffer_release) struct buffer gist = {0};
    for (const char *next = message; *next; next++)
        if (isalpha((unsigned char)*next))
            buffer_append(&gist, next, 1);
    if (map_get(agent->complaints, buffer_text(&gist)))
        return false;
    if (map_size(agent->complaints) > 100)
        forget_complaints(agent);
    map_put(agent->complaints, buffer_text(&gist), agent);
    return true;
}

static bool awaits_failover(const struct agent *agent)
{
    return agent->manager_has_replicas && clock_monotonic() < agent->failover_ends_at;
}

static void retry_later(struct agent *agent)
{
    int64_t longest = awaits_failover(agent) ? LONGEST_FAILOVER_RETRY_MS : LONGEST_RETRY_MS;
    int64_t delay = agent->retry_delay < longest ? agent->retry_delay : longest;
    /* The clock's last digits keep many agents from returning in step. */
    timer_start(agent->connect_timer, delay / 2 + clock_monotonic() % (delay / 2));
    agent->retry_delay = 2 * delay;
}

static void on_failure(void *context, const struct error *failure)
{
    struct agent *agent = context;
    if (agent->session.synced)
        agent->failover_ends_at = clock_monotonic() + FAILOVER_MS;
    if (agent->session.synced)
        log_warning("cluster %s lost the manager: %s. Jobs keep running; reconnecting",
                    agent->cluster, failure->message);
    else if (is_new_complaint(agent, failure->message))
        log_warning("cannot connect to the manager with %s: %s. Will keep trying",
                    agent->kubeconfig, failure->message);
    close_session(agent);
    retry_later(agent);
}

static void on_synced(void *context)
{
    struct agent *agent = context;
    agent->session.synced = true;
    agent->retry_delay = FIRST_RETRY_MS;
    forget_complaints(agent);
    log_info("connected to %s as cluster %s", kube_client_config(agent->session.client)->server,
             agent->cluster);
}

static bool is_registered(const json_t *definition)
{
    for (size_t index = 0; index < adapter_count(); index++)
        if (tree_equal(adapter_definition(adapter_at(index)), definition))
            return true;
    return false;
}

/* No kind is ever forgotten: a manager that has lost its data may still have jobs of it here. */
static void learn_kinds(struct agent *agent, const json_t *definitions, bool opening)
{
    bool learnt = false;
    TREE_EACH_ITEM (definition, definitions) {
        struct error error;
        if (is_registered(definition))
            continue;
        if (adapter_register(definition, &error))
            learnt = true;
        else
            log_warning("%s", error.message);
    }
    if (agent->backend->operations->follow_kinds)
        agent->backend->operations->follow_kinds(agent->backend, learnt && opening);
    if (learnt)
        reporter_note_cluster(agent->reporter);
}

static void pass_to_backend(struct agent *agent, const struct order *order,
                            void (*carry_out)(struct backend *, const struct order *))
{
    const struct order_subject *subject = &order->subject;
    if (!*subject->id || !carry_out)
        return;
    log_debug("order: %s %s/%s, attempt %s", order_type_name(order->type), subject->namespace,
              subject->name, subject->id);
    reporter_note_order(agent->reporter, order);
    carry_out(agent->backend, order);
}

static void on_order(void *context, const json_t *message)
{
    struct agent *agent = context;
    const struct backend_operations *operations = agent->backend->operations;
    if (text_equal(tree_string(message, "type"), "kinds"))
        learn_kinds(agent, tree_get(message, "kinds"), false);
    struct order order;
    SCOPED(placement_release) struct placement placement = {0};
    if (!order_decode(message, &order, &placement))
        return;
    switch (order.type) {
    case ORDER_TYPE_RUN:
        pass_to_backend(agent, &order, operations->run);
        break;
    case ORDER_TYPE_RESIZE:
        pass_to_backend(agent, &order, operations->resize);
        break;
    case ORDER_TYPE_ABANDON:
        pass_to_backend(agent, &order, operations->abandon);
        break;
    case ORDER_TYPE_STOP:
        pass_to_backend(agent, &order, operations->stop);
        break;
    case ORDER_TYPE_REMOVE:
        pass_to_backend(agent, &order, operations->remove);
        break;
    case ORDER_TYPE_LOG:
        log_forwarder_start(agent->session.logs, &order);
        break;
    case ORDER_TYPE_CANCEL_LOG:
        log_forwarder_cancel(agent->session.logs, &order);
        break;
    }
}

static void on_orders_opened(void *context)
{
    struct agent *agent = context;
    const struct session *session = &agent->session;
    reporter_open(agent->reporter, session->client, session->path, session->takes_briefs);
}

static void fail_session(void *context, const char *why)
{
    struct error error;
    error_set(&error, ERROR_UNAVAILABLE, "%s", why);
    on_failure(context, &error);
}

/* Fails for a leader that has been replaced, whose orders could undo its successor's. */
static int follow_epoch(struct agent *agent, const json_t *reply, struct error *error)
{
    const char *manager = tree_string(reply, "manager");
    int64_t epoch = tree_integer(reply, 0, "epoch");
    int64_t highest = tree_integer(agent->epochs, 0, manager);
    if (epoch <= 0)
        return 0;
    if (epoch < highest)
        return error_set(error, ERROR_CONFLICT,
                         "the replica that answered has been replaced as the leader (its epoch is "
                         "%" PRId64 ", and %" PRId64 " has begun)",
                         epoch, highest);
    json_object_set_new(agent->epochs, manager, json_integer(epoch));
    text_replace(&agent->manager, manager);
    return 0;
}

/* How long the session's order stream may be silent. Only a manager with replicas shortens that. */
static int64_t follow_silence(struct agent *agent, const json_t *reply)
{
    int64_t silence = tree_integer(reply, 0, "silence");
    agent->manager_has_replicas = silence > 0 && silence < PROTOCOL_SILENCE_MS;
    if (!agent->manager_has_replicas)
        return PROTOCOL_SILENCE_MS;
    kube_client_redial(agent->session.client);
    return silence > SHORTEST_SILENCE_MS ? silence : SHORTEST_SILENCE_MS;
}

static void on_session_reply(void *context, const struct kube_reply *reply,
                             const struct error *failure)
{
    struct agent *agent = context;
    struct session *session = &agent->session;
    session->call = NULL;
    const char *id = tree_string(reply->object, "session");
    if (failure || text_is_empty(id)) {
        fail_session(agent, failure ? failure->message : "the server is not a Ferry manager");
        return;
    }
    struct error error;
    if (follow_epoch(agent, reply->object, &error) < 0) {
        on_failure(agent, &error);
        return;
    }
    text_replace(&agent->cluster, tree_string(reply->object, "cluster"));
    learn_kinds(agent, tree_get(reply->object, "kinds"), true);
    if (!agent->backend->operations->identity(agent->backend)) {
        close_session(agent); /* until on_cluster_changed */
        return;
    }
    struct buffer path = {0};
    buffer_append_text(&path, PROTOCOL_PREFIX "sessions");
    kube_path_segment(&path, id);
    session->path = buffer_take(&path);
    session->logs = log_forwarder_create(agent->backend, session->client, session->path);
    session->takes_briefs = tree_is_true(reply->object, "briefs");
    session->orders = order_stream_open(
        session->client, session->path, follow_silence(agent, reply->object),
        (struct order_stream_callbacks){agent, on_orders_opened, on_order, fail_session});
}

static struct kube_client *load_client(const struct agent *agent, struct error *error)
{
    struct kubeconfig_options options = {.path = agent->kubeconfig};
    SCOPED(kubeconfig_release) struct kubeconfig *config = kubeconfig_load(&options, error);
    return config ? kube_client_create(agent->loop, config, error) : NULL;
}

static json_t *write_hello(const struct agent *agent)
{
    json_t *hello = json_pack("{ss ss ss}", "instance", agent->instance, "identity",
                              agent->session.identity, "version", FERRY_VERSION);
    if (agent->manager) {
        tree_set_string(hello, agent->manager, "manager");
        json_object_set(hello, "epoch", json_object_get(agent->epochs, agent->manager));
    }
    return hello;
}

static void open_session(void *context)
{
    struct agent *agent = context;
    struct session *session = &agent->session;
    const char *identity = agent->backend->operations->identity(agent->backend);
    if (session->client && text_equal(identity, session->identity))
        return;
    close_session(agent);
    if (!identity)
        return; /* until on_cluster_changed */

    struct error error;
    session->client = load_client(agent, &error);
    if (!session->client) {
        on_failure(agent, &error);
        return;
    }
    session->identity = text_copy(identity);
    if (agent->manager_has_replicas)
        kube_client_redial(session->client);
    json_auto_t *body = write_hello(agent);
    struct kube_request request = {.method = "POST",
                                   .path = PROTOCOL_PREFIX "sessions",
                                   .body = body,
                                   .timeout = awaits_failover(agent) ? FAILOVER_SESSION_WAIT_MS
                                                                     : PROTOCOL_SILENCE_MS,
                                   .context = agent,
                                   .done = on_session_reply};
    session->call = kube_call_start(session->client, &request);
}

static void on_cluster_changed(void *context)
{
    struct agent *agent = context;
    reporter_note_cluster(agent->reporter);
    if (!timer_is_running(agent->connect_timer))
        timer_start(agent->connect_timer, 0); /* the identity may be new */
}

static void on_node_changed(void *context, const char *name)
{
    const struct agent *agent = context;
    reporter_note_node(agent->reporter, name);
}

static void on_attempt_changed(void *context, const char *id)
{
    const struct agent *agent = context;
    reporter_note_attempt(agent->reporter, id);
}

struct agent *agent_start(struct event_base *loop, const char *kubeconfig, struct backend *backend,
                          struct error *error)
{
    struct agent *agent = memory_allocate(sizeof *agent);
    struct reporter_callbacks callbacks = {agent, on_synced, on_failure};
    *agent = (struct agent){.loop = loop,
                            .backend = backend,
                            .reporter = reporter_create(loop, backend, callbacks),
                            .kubeconfig = text_copy(kubeconfig),
                            .epochs = json_object(),
                            .connect_timer = timer_new(loop, open_session, agent),
                            .retry_delay = FIRST_RETRY_MS,
                            .complaints = map_create()};
    crypto_random_hex(agent->instance, sizeof agent->instance);
    backend->listener =
        (struct backend_listener){agent, on_cluster_changed, on_node_changed, on_attempt_changed};

    struct kube_client *trial = load_client(agent, error);
    if (!trial) {
        agent_stop(agent);
        return NULL;
    }
    kube_client_destroy(trial);
    timer_start(agent->connect_timer, 0);
    return agent;
}

void agent_stop(struct agent *agent)
{
    if (!agent)
        return;
    close_session(agent);
    agent->backend->operations->destroy(agent->backend);
    reporter_destroy(agent->reporter);
    timer_destroy(agent->connect_timer);
    map_destroy(agent->complaints, NULL);
    free(agent->kubeconfig);
    free(agent->cluster);
    free(agent->manager);
    json_decref(agent->epochs);
    free(agent);
}
