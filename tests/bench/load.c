/* A load generator: POSTs objects to a Kubernetes-style server over kept-alive TLS connections.
 *
 *   load KUBECONFIG CONNECTIONS < streams.json
 *
 * The input is [{"requests": [{"path": "..", "body": {..}}], "count": 10, "intervalMs": 0}]. A
 * stream takes its requests in turn. Each "@N@" in a body becomes the number of the request,
 * counted from the stream's "first", and each "@M@" that number modulo its "modulus", plus its
 * "offset". The program prints one line of JSON, and exits with 1 unless every answer was 201. */
#include <event2/buffer.h>
#include <event2/bufferevent_ssl.h>
#include <event2/event.h>
#include <event2/http.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "common/kube/kubeconfig.h"

enum {
    INPUT_LIMIT = 16 * 1024 * 1024,
    ROOM_FOR_NUMBERS = 256,
    TIMEOUT_SECONDS = 300
};

struct pattern {
    const char *path;
    char *body;
};

struct stream {
    struct pattern *patterns;
    size_t pattern_count;
    int64_t count;
    int64_t interval;
    int64_t first;
    int64_t modulus;
    int64_t offset;
    int64_t sent;
};

struct load {
    struct event_base *loop;
    char *authorization;
    struct stream *streams;
    size_t stream_count;
    int64_t started;
    int64_t total;
    int64_t answered;
    int64_t failed;
};

struct client {
    struct load *load;
    struct evhttp_connection *connection;
    struct timer *timer;
};

static void send_next(void *context);

static void answered(struct evhttp_request *request, void *context)
{
    struct client *client = context;
    struct load *load = client->load;
    int code = request ? evhttp_request_get_response_code(request) : 0;
    if (code != 201 && load->failed++ == 0) {
        char text[512] = "";
        if (request)
            evbuffer_copyout(evhttp_request_get_input_buffer(request), text, sizeof text - 1);
        fprintf(stderr, "load: the server answered %d: %s\n", code, text);
    }
    if (++load->answered == load->total || code == 0)
        event_base_loopbreak(load->loop);
    else
        send_next(client);
}

static void write_body(struct evbuffer *output, const char *body, const struct stream *stream)
{
    int64_t number = stream->first + stream->sent;
    /* Each piece of a buffer would be a TLS record and a system call of its own. */
    evbuffer_expand(output, strlen(body) + ROOM_FOR_NUMBERS);
    for (const char *mark; (mark = strchr(body, '@')) && mark[1] && mark[2] == '@';
         body = mark + 3) {
        evbuffer_add(output, body, (size_t)(mark - body));
        evbuffer_add_printf(
            output, "%lld",
            (long long)(mark[1] == 'M' ? number % stream->modulus + stream->offset : number));
    }
    evbuffer_add(output, body, strlen(body));
}

static void send_next(void *context)
{
    struct client *client = context;
    struct load *load = client->load;
    struct stream *next = NULL;
    for (struct stream *stream = load->streams; stream < load->streams + load->stream_count;
         stream++)
        if (stream->sent < stream->count &&
            (!next || stream->sent * stream->interval < next->sent * next->interval))
            next = stream;
    if (!next)
        return;
    int64_t delay = load->started + next->sent * next->interval - clock_monotonic();
    if (delay > 0) {
        timer_start(client->timer, delay);
        return;
    }
    struct evhttp_request *request = evhttp_request_new(answered, client);
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    evhttp_add_header(headers, "Host", "localhost");
    evhttp_add_header(headers, "Authorization", load->authorization);
    evhttp_add_header(headers, "Content-Type", "application/json");
    const struct pattern *pattern =
        &next->patterns[(size_t)(next->first + next->sent) % next->pattern_count];
    write_body(evhttp_request_get_output_buffer(request), pattern->body, next);
    next->sent++;
    evhttp_make_request(client->connection, request, EVHTTP_REQ_POST, pattern->path);
}

/* Headers and body leave as two records, and the second must not wait for the first's ACK. */
static void disable_delay(const SSL *session, int where, int value)
{
    (void)value;
    int on = 1;
    if (where & SSL_CB_HANDSHAKE_DONE)
        setsockopt(SSL_get_fd(session), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

static SSL_CTX *trust(const char *authority)
{
    SSL_CTX *tls = SSL_CTX_new(TLS_client_method());
    BIO *input = BIO_new_mem_buf(authority, -1);
    for (X509 *certificate; (certificate = PEM_read_bio_X509(input, NULL, NULL, NULL));) {
        X509_STORE_add_cert(SSL_CTX_get_cert_store(tls), certificate);
        X509_free(certificate);
    }
    BIO_free(input);
    ERR_clear_error();
    SSL_CTX_set_verify(tls, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_info_callback(tls, disable_delay);
    return tls;
}

static struct stream read_stream(const json_t *input)
{
    const json_t *requests = tree_get(input, "requests");
    struct stream stream = {
        .patterns = memory_allocate_array(json_array_size(requests), sizeof *stream.patterns),
        .count = tree_integer(input, 1, "count"),
        .interval = tree_integer(input, 0, "intervalMs"),
        .first = tree_integer(input, 0, "first"),
        .modulus = tree_integer(input, INT64_MAX, "modulus"),
        .offset = tree_integer(input, 0, "offset")};
    TREE_EACH_ITEM (request, requests)
        stream.patterns[stream.pattern_count++] =
            (struct pattern){tree_string(request, "path"), tree_dump(tree_get(request, "body"))};
    return stream;
}

static void release_stream(struct stream *stream)
{
    for (size_t index = 0; index < stream->pattern_count; index++)
        free(stream->patterns[index].body);
    free(stream->patterns);
}

static void read_streams(struct load *load, const json_t *input)
{
    load->streams = memory_allocate_array(json_array_size(input), sizeof *load->streams);
    TREE_EACH_ITEM (item, input) {
        load->streams[load->stream_count] = read_stream(item);
        load->total += load->streams[load->stream_count++].count;
    }
}

static void run(struct load *load, const struct kubeconfig *config, int64_t connections)
{
    struct evhttp_uri *server = evhttp_uri_parse(config->server);
    SSL_CTX *tls = trust(config->ca);
    struct client *clients = memory_allocate_array((size_t)connections, sizeof *clients);
    load->started = clock_monotonic();
    for (struct client *client = clients; client < clients + connections; client++) {
        struct bufferevent *socket = bufferevent_openssl_socket_new(
            load->loop, -1, SSL_new(tls), BUFFEREVENT_SSL_CONNECTING, BEV_OPT_CLOSE_ON_FREE);
        *client = (struct client){load,
                                  evhttp_connection_base_bufferevent_new(
                                      load->loop, NULL, socket, evhttp_uri_get_host(server),
                                      (uint16_t)evhttp_uri_get_port(server)),
                                  timer_new(load->loop, send_next, client)};
        evhttp_connection_set_timeout(client->connection, TIMEOUT_SECONDS);
        send_next(client);
    }
    event_base_dispatch(load->loop);
    for (struct client *client = clients; client < clients + connections; client++) {
        evhttp_connection_free(client->connection);
        timer_destroy(client->timer);
    }
    free(clients);
    SSL_CTX_free(tls);
    evhttp_uri_free(server);
}

int main(int count, char **arguments)
{
    int64_t connections = 0;
    if (count != 3 || !text_to_integer(arguments[2], &connections) || connections < 1) {
        fputs("usage: load KUBECONFIG CONNECTIONS < streams.json\n", stderr);
        return 2;
    }
    struct error error;
    SCOPED(buffer_release) struct buffer text = {0};
    SCOPED(kubeconfig_release)
    struct kubeconfig *config =
        kubeconfig_load(&(struct kubeconfig_options){.path = arguments[1]}, &error);
    json_auto_t *input = NULL;
    if (config && file_read_descriptor(STDIN_FILENO, "the input", INPUT_LIMIT, &text, &error) == 0)
        input = tree_parse(text.bytes, text.length, &error);
    if (!input) {
        fprintf(stderr, "load: %s\n", error.message);
        return 1;
    }
    struct load load = {.loop = event_base_new(),
                        .authorization = text_format("Bearer %s", config->token)};
    read_streams(&load, input);
    run(&load, config, connections);
    printf("{\"created\": %lld, \"seconds\": %.3f, \"cpuSeconds\": %.3f}\n",
           (long long)(load.answered - load.failed),
           (double)(clock_monotonic() - load.started) / 1000, (double)clock() / CLOCKS_PER_SEC);
    for (size_t index = 0; index < load.stream_count; index++)
        release_stream(&load.streams[index]);
    free(load.streams);
    free(load.authorization);
    event_base_free(load.loop);
    return load.answered - load.failed != load.total;
}
