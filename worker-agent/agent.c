#include "worker-agent/agent.h"

#include <ctype.h>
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
    char *cluster; /* as the manager last named it; NULL before that */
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

static void on_failure(void *context, const struct error *failure)
{
    struct agent *agent = context;
    if (agent->session.synced)
        log_warning("cluster %s lost the manager: %s. Jobs keep running; reconnecting",
                    agent->cluster, failure->message);
    else if (is_new_complaint(agent, failure->message))
        log_warning("cannot connect to the manager with %s: %s. Will keep trying",
                    agent->kubeconfig, failure->message);
    close_session(agent);
    /* The clock's last digits keep many agents from returning in step. */
    int64_t half = agent->retry_delay / 2;
    timer_start(agent->connect_timer, half + clock_monotonic() % half);
    agent->retry_delay =
        2 * agent->retry_delay < LONGEST_RETRY_MS ? 2 * agent->retry_delay : LONGEST_RETRY_MS;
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
        session->client, session->path,
        (struct order_stream_callbacks){agent, on_orders_opened, on_order, fail_session});
}

static struct kube_client *load_client(const struct agent *agent, struct error *error)
{
    struct kubeconfig_options options = {.path = agent->kubeconfig};
    SCOPED(kubeconfig_release) struct kubeconfig *config = kubeconfig_load(&options, error);
    return config ? kube_client_create(agent->loop, config, error) : NULL;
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
    json_auto_t *body = json_pack("{ss ss ss}", "instance", agent->instance, "identity", identity,
                                  "version", FERRY_VERSION);
    struct kube_request request = {.method = "POST",
                                   .path = PROTOCOL_PREFIX "sessions",
                                   .body = body,
                                   .timeout = PROTOCOL_SILENCE_MS,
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
    free(agent);
}
