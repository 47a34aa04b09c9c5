#include <string.h>

#include "common/base/text.h"
#include "tests/simulation/world/account.h"
#include "tests/simulation/world/connection.h"
#include "tests/unit/support.h"

struct cut {
    const struct event_base *client;
    const char *host;
    int64_t until;
    bool (*picks)(const struct http_request *request); /* NULL for all */
    struct cut *next;
};

static struct {
    const char *next_repeat;
    int trouble;
    struct {
        const char *url;
        struct network_host *host;
    } hosts[CONNECTION_LIST_LIMIT];
    size_t host_count;
    network_tap *taps[CONNECTION_LIST_LIMIT];
    size_t tap_count;
    void (*sender_listener)(struct http_request *request);
    struct cut *cuts;
} network;

void network_begin(void)
{
    memset(&network, 0, sizeof network);
}

const char *network_url(const char *name)
{
    return world_format("https://%s.invalid", name);
}

void network_add_host(struct network_host *host)
{
    network.hosts[network.host_count].url = network_url(host->name);
    network.hosts[network.host_count++].host = host;
}

static struct network_host *host_at(const char *url)
{
    for (size_t index = 0; index < network.host_count; index++)
        if (text_starts_with(url, network.hosts[index].url))
            return network.hosts[index].host;
    fail_msg("the simulation has no host at %s", url);
    return NULL;
}

struct network_host *network_find_host(const char *name)
{
    return host_at(network_url(name));
}

const char *network_host_of(const struct http_request *request)
{
    return request->host->name;
}

const struct event_base *network_client_of(const struct http_request *request)
{
    return request->client;
}

int64_t network_arrival_of(const struct http_request *request)
{
    return request->arrived_at;
}

void network_add_tap(network_tap *tap)
{
    network.taps[network.tap_count++] = tap;
}

void network_listen_to_senders(void (*listener)(struct http_request *request))
{
    network.sender_listener = listener;
}

static const char *pass_taps(struct http_request *request, enum network_message message, int code,
                             const char *given, size_t *length)
{
    const char *text = given;
    for (size_t index = 0; text && index < network.tap_count; index++)
        text = network.taps[index](request, message, code, text);
    if (text && text != given)
        *length = strlen(text);
    return text;
}

/* Faults */

void network_set_trouble(int percent)
{
    network.trouble = percent;
}

void network_repeat_next_post(const char *path_end)
{
    network.next_repeat = path_end;
}

void network_cut_some(const struct event_base *client, const char *host, int64_t duration,
                      bool (*picks)(const struct http_request *request))
{
    struct cut *cut = world_allocate(sizeof *cut);
    *cut = (struct cut){client, host, world_elapsed() + duration, picks, network.cuts};
    network.cuts = cut;
}

void network_cut(const struct event_base *client, const char *host, int64_t duration)
{
    network_cut_some(client, host, duration, NULL);
}

static bool severs(const struct cut *cut, const struct event_base *client, const char *host)
{
    return world_elapsed() < cut->until && cut->client == client && text_equal(cut->host, host);
}

bool network_is_troubled(const struct event_base *client)
{
    for (const struct cut *cut = network.cuts; cut; cut = cut->next)
        if (severs(cut, client, cut->host))
            return true;
    return network.trouble > 0;
}

static bool strikes(const struct http_request *request, const char *what)
{
    bool struck = request->client && world_chance(network.trouble);
    if (struck)
        account_count(what);
    return struck;
}

static bool is_dropped(const struct http_request *request)
{
    for (const struct cut *cut = network.cuts; cut; cut = cut->next)
        if ((severs(cut, request->client, request->host->name) ||
             severs(cut, request->client, request->addressee->name)) &&
            (!cut->picks || cut->picks(request)))
            return true;
    return strikes(request, "dropped messages");
}

static int64_t latency(const struct http_request *request)
{
    if (!request->client)
        return 0;
    if (!strikes(request, "delayed messages"))
        return world_between(1, 3);
    return world_between(10, world_chance(80) ? CLOCK_SECOND : request->host->longest_delay);
}

/* From the server */

void connection_end(struct http_request *request)
{
    void (*ended)(void *context) = request->ended;
    request->ended = NULL;
    if (ended)
        ended(request->ended_context);
}

static void notice_hang_up(void *context)
{
    struct http_request *request = context;
    struct http_stream_listener listener = request->listener;
    request->listener = (struct http_stream_listener){0};
    if (!listener.closed)
        return;
    listener.closed(listener.context);
    connection_end(request);
}

static void deliver(void *context)
{
    struct http_request *request = context;
    const struct packet *packet = STAILQ_FIRST(&request->under_way);
    STAILQ_REMOVE_HEAD(&request->under_way, link);
    if (!request->receive(request->context, packet) && request->listener.closed)
        world_after(request->host->process, latency(request), notice_hang_up, request);
}

static void enqueue(struct http_request *request, enum packet_type type, int code, const char *text,
                    size_t length)
{
    struct packet *packet = world_allocate(sizeof *packet);
    *packet = (struct packet){.type = type, .code = code, .text = text, .length = length};
    STAILQ_INSERT_TAIL(&request->under_way, packet, link);
    int64_t arrival = world_elapsed() + latency(request);
    if (arrival > request->last_delivery)
        request->last_delivery = arrival;
    world_after(request->client, request->last_delivery - world_elapsed(), deliver, request);
}

/* At times nothing tells the client but its time-out. */
static void break_connection(struct http_request *request, enum packet_type type)
{
    request->silent = true;
    if (request->receive && (!request->client || world_chance(90)))
        enqueue(request, type, 0, "", 0);
    if (request->listener.closed)
        world_after(request->host->process, world_between(1, 30 * CLOCK_SECOND), notice_hang_up,
                    request);
}

void network_drop_client(struct http_request *request)
{
    break_connection(request, PACKET_RESET);
}

void connection_send(struct http_request *request, enum packet_type type, int code,
                     const char *text, size_t length)
{
    bool has_crashed = request->host->process && request->host->process->crashed;
    if (!has_crashed && (type == PACKET_REPLY || type == PACKET_LINE))
        text = pass_taps(request, type == PACKET_LINE ? NETWORK_LINE : NETWORK_REPLY, code, text,
                         &length);
    if (!text || !request->receive || request->silent)
        return;
    if (has_crashed || type == PACKET_RESET || is_dropped(request))
        break_connection(request, PACKET_RESET);
    else
        enqueue(request, type, code, text, length);
}

void network_close_streams(struct network_host *host)
{
    for (struct http_request *stream = TAKE(host->streams); stream; stream = stream->next_stream) {
        if (!stream->listener.closed)
            continue;
        notice_hang_up(stream);
        connection_send(stream, PACKET_RESET, 0, "", 0);
    }
}

/* From the client */

static void arrive(void *context)
{
    struct http_request *request = context;
    struct network_host *host = request->host;
    request->arrived_at = world_elapsed();
    const char *body =
        host->handle ? pass_taps(request, NETWORK_REQUEST, 0, request->body, &request->body_length)
                     : NULL;
    if (body) {
        request->body = body;
        host->handle(host->context, request);
    } else {
        break_connection(request, PACKET_RESET);
    }
}

static struct http_request *connect_to(struct network_host *host, const struct http_request *model)
{
    struct http_request *request = world_allocate(sizeof *request);
    *request = *model;
    request->addressee = host;
    request->host = host->balance ? host->balance(model->client) : host;
    STAILQ_INIT(&request->under_way);
    return request;
}

int connection_open(const char *url, const struct http_request *request)
{
    struct network_host *addressee = host_at(url);
    struct http_request *sent = connect_to(addressee, request);
    bool has_crashed = request->client && request->client->crashed;
    if (request->client && !has_crashed && network.sender_listener)
        network.sender_listener(sent);
    if (!sent->host->handle || has_crashed) {
        break_connection(sent, PACKET_REFUSED);
        return 0;
    }
    if (is_dropped(sent)) {
        break_connection(sent, PACKET_RESET);
        return 1;
    }
    /* libcurl sends a request again when a connection that it kept alive dies unanswered. */
    bool is_chosen = network.next_repeat && sent->client && text_equal(sent->method, "POST") &&
                     text_ends_with(http_path(sent), network.next_repeat);
    if (is_chosen)
        network.next_repeat = NULL;
    bool is_repeated = is_chosen || (!sent->is_sent_once && strikes(sent, "repeated requests"));
    if (is_repeated) {
        struct http_request *unheard = connect_to(addressee, request);
        unheard->receive = NULL;
        world_after(unheard->host->process, latency(unheard), arrive, unheard);
    }
    world_after(sent->host->process, latency(sent), arrive, sent);
    return is_repeated ? 2 : 1;
}
