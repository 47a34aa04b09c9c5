#include "tests/simulation/network.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/kube/kube_client.h"
#include "tests/simulation/manager_process.h"

enum {
    SEGMENT_LIMIT = 8,
    AGENT_LIMIT = 8
};
#define DEFAULT_TIMEOUT (30 * CLOCK_SECOND)

struct kube_client {
    struct event_base *process;
    struct kubeconfig *config; /* its token is the cluster's name; NULL once destroyed */
};

struct kube_call {
    struct kube_client *client;
    struct kube_request request; /* only its callbacks and limits are kept */
    int64_t deadline;
    bool over;
};

/* The manager's end of a connection. */
struct http_request {
    struct kube_call *call;
    bool is_repeat; /* nobody hears its answer */
    const char *cluster;
    const char *method;
    const char *segments[SEGMENT_LIMIT];
    const char *body;
    struct http_stream_listener listener; /* set while it is an open stream */
    int64_t last_arrival;
    bool silent; /* something was dropped, so nothing later gets through */
};

struct packet {
    struct http_request *connection;
    enum packet_type {
        PACKET_OPENED,
        PACKET_LINE,
        PACKET_REPLY,
        PACKET_RESET
    } type;
    int code;
    const char *text;
};

static struct {
    int trouble;
    struct isolation {
        const struct event_base *agent;
        int64_t until;
    } isolations[AGENT_LIMIT];
    struct network_counts counts;
} network;

void network_begin(void)
{
    memset(&network, 0, sizeof network);
}

void network_set_trouble(int percent)
{
    network.trouble = percent;
}

struct network_counts network_counts(void)
{
    return network.counts;
}

static struct isolation *isolation_of(const struct event_base *agent)
{
    struct isolation *entry = network.isolations;
    while (entry->agent && entry->agent != agent)
        entry++;
    entry->agent = agent;
    return entry;
}

void network_isolate(const struct event_base *agent, int64_t duration)
{
    isolation_of(agent)->until = world_elapsed() + duration;
}

static bool strikes(int *count)
{
    bool struck = world_chance(network.trouble);
    *count += struck;
    return struck;
}

static bool is_dropped(const struct kube_call *call)
{
    return world_elapsed() < isolation_of(call->client->process)->until ||
           strikes(&network.counts.dropped);
}

static int64_t latency(void)
{
    if (!strikes(&network.counts.delayed))
        return world_between(1, 3);
    return world_between(10, world_chance(80) ? 2 * CLOCK_SECOND : 40 * CLOCK_SECOND);
}

static bool is_listening(const struct kube_call *call)
{
    return !call->over && call->client->config;
}

static void notice_hang_up(void *context)
{
    struct http_request *connection = context;
    struct http_stream_listener listener = connection->listener;
    connection->listener = (struct http_stream_listener){0};
    if (listener.closed)
        listener.closed(listener.context);
}

static void end_call(struct kube_call *call, int code, const char *text)
{
    struct error error;
    json_auto_t *object = code == 200 ? tree_parse(text, strlen(text), &error) : NULL;
    error_record(&error, code ? error_kind_from_http(code, "") : ERROR_UNAVAILABLE, "%s", text);
    kube_call_cancel(call);
    call->request.done(call->request.context, &(struct kube_reply){.code = code, .object = object},
                       code == 200 ? NULL : &error);
}

static void receive(void *context)
{
    const struct packet *packet = context;
    struct kube_call *call = packet->connection->call;
    if (!is_listening(call)) {
        world_after(manager_process_loop(), latency(), notice_hang_up, packet->connection);
        return;
    }
    if (call->request.idle_timeout)
        call->deadline = world_elapsed() + call->request.idle_timeout;
    if (packet->type == PACKET_OPENED) {
        call->request.opened(call->request.context);
    } else if (packet->type == PACKET_LINE) {
        json_auto_t *record = memory_require(json_loads(packet->text, 0, NULL));
        call->request.record(call->request.context, record);
    } else {
        if (packet->type == PACKET_RESET)
            world_after(manager_process_loop(), latency(), notice_hang_up, packet->connection);
        end_call(call, packet->code, packet->text);
    }
}

static void transmit(struct http_request *connection, enum packet_type type, int code,
                     const char *bytes, size_t length)
{
    if (connection->is_repeat || connection->silent)
        return;
    struct packet *packet = world_allocate(sizeof *packet);
    *packet = (struct packet){connection, type, code, world_text(bytes, length)};
    if (!manager_process_is_alive() || is_dropped(connection->call)) {
        *packet = (struct packet){connection, PACKET_RESET, 0, "the connection broke"};
        connection->silent = true;
        if (world_chance(15))
            return; /* with nothing to tell the agent but its time-out */
    }
    int64_t arrival = world_elapsed() + latency();
    if (arrival > connection->last_arrival)
        connection->last_arrival = arrival;
    world_note("to %s, due at %lld: %.200s", connection->cluster,
               (long long)connection->last_arrival, packet->text);
    world_after(connection->call->client->process, connection->last_arrival - world_elapsed(),
                receive, packet);
}

static void reset(struct http_request *connection)
{
    const char why[] = "the connection was closed";
    transmit(connection, PACKET_RESET, 0, why, strlen(why));
}

static void arrive(void *context)
{
    struct http_request *connection = context;
    world_note("from %s: %s %s", connection->cluster,
               connection->segments[4] ? connection->segments[4] : "hello", connection->body);
    if (manager_process_is_alive())
        manager_process_serve(connection->cluster, connection);
    else
        reset(connection);
}

static void check_deadline(void *context)
{
    struct kube_call *call = context;
    if (!is_listening(call))
        return;
    if (world_elapsed() >= call->deadline)
        end_call(call, 0, "timed out");
    else
        world_after(call->client->process, call->deadline - world_elapsed(), check_deadline, call);
}

static struct http_request *connect_for(struct kube_call *call, const struct kube_request *request)
{
    const char *cluster = call->client->config->token;
    SCOPED_FREE char *json = request->body ? tree_dump(request->body) : NULL;
    struct http_request *connection = world_allocate(sizeof *connection);
    *connection = (struct http_request){
        .call = call,
        .cluster = world_text(cluster, strlen(cluster)),
        .method = text_equal(request->method, "POST") ? "POST" : "GET",
        .body = json ? world_text(json, strlen(json))
                     : world_text(request->raw_body ? request->raw_body : "", request->raw_length)};
    char *rest = world_text(request->path + 1, strlen(request->path + 1));
    for (size_t index = 0; rest && index < SEGMENT_LIMIT; index++)
        connection->segments[index] = strsep(&rest, "/");
    return connection;
}

struct kube_call *kube_call_start(struct kube_client *client, const struct kube_request *request)
{
    int64_t limit = request->idle_timeout ? request->idle_timeout : request->timeout;
    struct kube_call *call = world_allocate(sizeof *call);
    *call = (struct kube_call){.client = client,
                               .request = *request,
                               .deadline = world_elapsed() + (limit ? limit : DEFAULT_TIMEOUT)};
    check_deadline(call);
    struct http_request *connection = connect_for(call, request);
    if (is_dropped(call)) {
        if (world_chance(85))
            reset(connection);
        return call;
    }
    int64_t delay = latency();
    world_after(manager_process_loop(), delay, arrive, connection);
    if (strikes(&network.counts.repeated)) {
        connection = connect_for(call, request);
        connection->is_repeat = true;
        world_after(manager_process_loop(), delay, arrive, connection);
    }
    return call;
}

/* The manager finds out when it next writes, or by the silence. */
void kube_call_cancel(struct kube_call *call)
{
    if (call)
        call->over = true;
}

struct kube_client *kube_client_create(struct event_base *loop, const struct kubeconfig *config,
                                       struct error *error)
{
    (void)error;
    struct kube_client *client = world_allocate(sizeof *client);
    *client = (struct kube_client){loop, kubeconfig_copy(config)};
    return client;
}

void kube_client_destroy(struct kube_client *client)
{
    if (client)
        kubeconfig_destroy(TAKE(client->config));
}

struct event_base *kube_client_loop(const struct kube_client *client)
{
    return client->process;
}

const struct kubeconfig *kube_client_config(const struct kube_client *client)
{
    return client->config;
}

const char *http_method(const struct http_request *request)
{
    return request->method;
}

const char *http_segment(const struct http_request *request, size_t index)
{
    return index < SEGMENT_LIMIT ? request->segments[index] : NULL;
}

/* Only requests for logs have a query, and the simulation makes none. */
const char *http_query(const struct http_request *request, const char *name)
{
    (void)request, (void)name;
    return NULL;
}

bool http_query_flag(const struct http_request *request, const char *name)
{
    return text_equal(http_query(request, name), "true");
}

const char *http_body(struct http_request *request, size_t *length)
{
    *length = strlen(request->body);
    return request->body;
}

void http_reply(struct http_request *request, int code, const char *content_type, const char *bytes,
                size_t length)
{
    (void)content_type;
    transmit(request, PACKET_REPLY, code, bytes, length);
}

void http_reply_json(struct http_request *request, int code, const json_t *body)
{
    SCOPED_FREE char *text = tree_dump(body);
    http_reply(request, code, NULL, text, strlen(text));
}

void http_reply_error(struct http_request *request, const struct error *error)
{
    http_reply(request, error_http_code(error->kind), NULL, error->message, strlen(error->message));
}

void http_stream_start(struct http_request *request, const char *content_type,
                       struct http_stream_listener listener)
{
    request->listener = listener;
    transmit(request, PACKET_OPENED, 200, content_type, strlen(content_type));
}

void http_stream_write(struct http_request *request, const char *bytes, size_t length)
{
    for (const char *end; (end = memchr(bytes, '\n', length)); bytes = end + 1) {
        size_t size = (size_t)(end - bytes);
        length -= size + 1;
        transmit(request, PACKET_LINE, 200, bytes, size);
        if (strikes(&network.counts.repeated))
            transmit(request, PACKET_LINE, 200, bytes, size);
    }
}

size_t http_stream_backlog(const struct http_request *request)
{
    (void)request;
    return 0;
}

void http_stream_abort(struct http_request *request)
{
    request->listener = (struct http_stream_listener){0};
    reset(request);
}
