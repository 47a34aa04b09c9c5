/* libcurl's callbacks only collect what arrived and queue the call. deliver() then tells the users,
 * outside libcurl, which forbids adding or removing transfers from within. */
#include "common/kube/http_client.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <event2/event.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/queue.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "common/document/tree.h"

enum {
    CONNECT_TIMEOUT_MS = 15000,
    KEPT_CONNECTIONS = 64,
    KEEPALIVE_SECONDS = 30,
    /* Less than servers and load balancers allow: 90 s for Kubernetes, and commonly 60 s. */
    IDLE_CONNECTION_SECONDS = 45,
};

struct http_call {
    struct http_client *client;
    struct http_call_options options; /* only its numbers and callbacks stay valid */
    CURL *transfer;
    struct curl_slist *request_headers;
    struct timer *idle_timer;
    json_t *headers; /* [name, value] pairs */
    struct buffer received;
    int code;
    int times_sent;
    bool announced, paused, finished, queued;
    CURLcode result;
    char detail[CURL_ERROR_SIZE];
    LIST_ENTRY(http_call) all;
    TAILQ_ENTRY(http_call) queue;
};

struct http_client {
    struct event_base *loop;
    CURLM *multi;
    struct timer *curl_timer, *delivery_timer;
    char *server;
    char *base_url; /* `server`, with the host that the certificate names */
    struct curl_slist *connect_to;
    char *ca, *certificate, *key, *proxy;
    bool insecure;
    LIST_HEAD(, http_call) calls;
    TAILQ_HEAD(, http_call) queue;
    struct http_call *current; /* in a callback; cleared if that cancels it */
    bool delivering, destroyed;
};

static void enqueue(struct http_call *call)
{
    if (!call->queued)
        TAILQ_INSERT_TAIL(&call->client->queue, call, queue);
    call->queued = true;
}

static void dequeue(struct http_call *call)
{
    if (call->queued)
        TAILQ_REMOVE(&call->client->queue, call, queue);
    call->queued = false;
}

static void restart_idle_timer(struct http_call *call)
{
    if (call->options.idle_timeout > 0 && !call->finished && !call->paused)
        timer_start(call->idle_timer, call->options.idle_timeout);
    else
        timer_stop(call->idle_timer);
}

static void finish(struct http_call *call, CURLcode result)
{
    curl_multi_remove_handle(call->client->multi, call->transfer);
    call->finished = true;
    call->result = result;
    timer_stop(call->idle_timer);
    enqueue(call);
}

static void describe_failure(const struct http_call *call, struct error *error)
{
    enum error_kind kind = call->times_sent ? ERROR_TIMEOUT : ERROR_UNAVAILABLE;
    if (!call->times_sent &&
        (call->result == CURLE_PEER_FAILED_VERIFICATION || call->result == CURLE_SSL_CERTPROBLEM ||
         call->result == CURLE_SSL_CACERT_BADFILE))
        kind = ERROR_UNAUTHORIZED;
    const char *cause = *call->detail ? call->detail : curl_easy_strerror(call->result);
    if (call->result == CURLE_ABORTED_BY_CALLBACK)
        cause = "the connection closed without an answer";
    error_record(error, kind, "%s %s: %s", call->times_sent ? "lost contact with" : "cannot reach",
                 call->client->server, cause);
}

static void deliver_data(struct http_client *client, struct http_call *call)
{
    SCOPED(buffer_release) struct buffer part = call->received;
    call->received = (struct buffer){0};
    bool go_on = call->options.data(call->options.context, part.bytes, part.length);
    if (go_on || !client->current)
        return;
    call->paused = true;
    restart_idle_timer(call);
    if (!call->finished)
        curl_easy_pause(call->transfer, CURLPAUSE_RECV);
}

/* Makes one callback at most, since the call may be gone after it. */
static void deliver_next(struct http_client *client, struct http_call *call)
{
    client->current = call;
    if (call->code && !call->announced) {
        call->announced = true;
        if (call->options.opened)
            call->options.opened(call->options.context, call);
    } else if (call->received.length && !call->paused) {
        deliver_data(client, call);
    } else if (call->finished && !call->paused) {
        struct error failure;
        if (call->result != CURLE_OK)
            describe_failure(call, &failure);
        call->options.done(call->options.context, call, call->result ? &failure : NULL);
        http_call_cancel(client->current);
    } else {
        dequeue(call);
    }
    client->current = NULL;
}

static void deliver(void *context)
{
    struct http_client *client = context;
    client->delivering = true;
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a freed call has left the queue */
    for (struct http_call *call; (call = TAILQ_FIRST(&client->queue));)
        deliver_next(client, call);
    client->delivering = false;
    if (client->destroyed)
        free(client);
}

static void drive(struct http_client *client, curl_socket_t socket, int events)
{
    int count;
    curl_multi_socket_action(client->multi, socket, events, &count);
    for (CURLMsg *message; (message = curl_multi_info_read(client->multi, &count));) {
        char *call;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &call);
        finish((struct http_call *)call, message->data.result);
    }
    deliver(client);
}

static void socket_ready(evutil_socket_t socket, short what, void *client)
{
    drive(client, socket,
          (what & EV_READ ? CURL_CSELECT_IN : 0) | (what & EV_WRITE ? CURL_CSELECT_OUT : 0));
}

static void curl_timer_fired(void *client)
{
    drive(client, CURL_SOCKET_TIMEOUT, 0);
}

static int watch_socket(CURL *transfer, curl_socket_t socket, int what, void *context, void *old)
{
    (void)transfer;
    struct http_client *client = context;
    if (old)
        event_free(old);
    struct event *event = NULL;
    if (what != CURL_POLL_REMOVE) {
        int flags = (what & CURL_POLL_IN ? EV_READ : 0) | (what & CURL_POLL_OUT ? EV_WRITE : 0);
        event = memory_require(
            event_new(client->loop, socket, (short)(flags | EV_PERSIST), socket_ready, client));
        event_add(event, NULL);
    }
    curl_multi_assign(client->multi, socket, event);
    return 0;
}

static int set_curl_timer(CURLM *multi, long delay, void *context)
{
    (void)multi;
    struct http_client *client = context;
    if (delay < 0)
        timer_stop(client->curl_timer);
    else
        timer_start(client->curl_timer, delay);
    return 0;
}

static void keep_header(struct http_call *call, const char *line, size_t length)
{
    const char *colon = memchr(line, ':', length), *end = line + length;
    if (!colon)
        return;
    const char *value = colon + 1;
    while (value < end && strchr(" \t", *value))
        value++;
    while (end > value && strchr(" \t\r\n", end[-1]))
        end--;
    json_t *pair = json_array();
    json_array_append_new(pair, json_stringn_nocheck(line, (size_t)(colon - line)));
    json_array_append_new(pair, json_stringn_nocheck(value, (size_t)(end - value)));
    json_array_append_new(call->headers, pair);
}

static size_t receive_header(char *line, size_t size, size_t length, void *context)
{
    (void)size;
    struct http_call *call = context;
    long code = 0;
    curl_easy_getinfo(call->transfer, CURLINFO_RESPONSE_CODE, &code);
    restart_idle_timer(call);
    if (code < 200 || call->code)
        return length;
    if (length > 2) {
        keep_header(call, line, length);
    } else {
        call->code = (int)code;
        enqueue(call);
    }
    return length;
}

static size_t receive_body(char *bytes, size_t size, size_t length, void *context)
{
    (void)size;
    struct http_call *call = context;
    buffer_append(&call->received, bytes, length);
    restart_idle_timer(call);
    enqueue(call);
    return length;
}

static int count_sending(void *context, char *peer, char *local, int peer_port, int local_port)
{
    (void)peer, (void)local, (void)peer_port, (void)local_port;
    struct http_call *call = context;
    if (call->times_sent && call->options.is_sent_once)
        return CURL_PREREQFUNC_ABORT;
    call->times_sent++;
    *call->detail = '\0'; /* it may tell of a connection that has been given up */
    /* Kept connections die together, and libcurl would try only six of them. Its releases before
     * 8.0 also take one for alive when the server has ended it with a TLS alert. */
    curl_easy_setopt(call->transfer, CURLOPT_FRESH_CONNECT, 1L);
    return CURL_PREREQFUNC_OK;
}

static void idle_timer_fired(void *context)
{
    struct http_call *call = context;
    finish(call, CURLE_OPERATION_TIMEDOUT);
    snprintf(call->detail, sizeof call->detail, "nothing heard for %s",
             clock_format_duration(call->options.idle_timeout).text);
    deliver(call->client);
}

static void set_blob(CURL *transfer, CURLoption option, char *pem)
{
    struct curl_blob blob = {pem, strlen(pem), CURL_BLOB_COPY};
    curl_easy_setopt(transfer, option, &blob);
}

static void configure_connection(const struct http_client *client, CURL *transfer)
{
    curl_easy_setopt(transfer, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(transfer, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(transfer, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_TIMEOUT_MS);
    curl_easy_setopt(transfer, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(transfer, CURLOPT_TCP_KEEPIDLE, (long)KEEPALIVE_SECONDS);
    curl_easy_setopt(transfer, CURLOPT_TCP_KEEPINTVL, (long)KEEPALIVE_SECONDS);
    curl_easy_setopt(transfer, CURLOPT_MAXAGE_CONN, (long)IDLE_CONNECTION_SECONDS);
    curl_easy_setopt(transfer, CURLOPT_CONNECT_TO, client->connect_to);
    curl_easy_setopt(transfer, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    if (client->proxy) {
        curl_easy_setopt(transfer, CURLOPT_PROXY, client->proxy);
        curl_easy_setopt(transfer, CURLOPT_NOPROXY, "");
    }
    curl_easy_setopt(transfer, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    curl_easy_setopt(transfer, CURLOPT_SSL_VERIFYPEER, client->insecure ? 0L : 1L);
    curl_easy_setopt(transfer, CURLOPT_SSL_VERIFYHOST, client->insecure ? 0L : 2L);
    if (client->ca) {
        curl_easy_setopt(transfer, CURLOPT_CAINFO, NULL);
        curl_easy_setopt(transfer, CURLOPT_CAPATH, NULL);
        set_blob(transfer, CURLOPT_CAINFO_BLOB, client->ca);
    }
    if (client->certificate && client->key) {
        set_blob(transfer, CURLOPT_SSLCERT_BLOB, client->certificate);
        set_blob(transfer, CURLOPT_SSLKEY_BLOB, client->key);
    }
}

static void configure_request(struct http_call *call, const struct http_call_options *options)
{
    CURL *transfer = call->transfer;
    SCOPED_FREE char *url = text_format("%s%s", call->client->base_url, options->path);
    curl_easy_setopt(transfer, CURLOPT_URL, url);
    curl_easy_setopt(transfer, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(transfer, CURLOPT_CUSTOMREQUEST, options->method);
    curl_easy_setopt(transfer, CURLOPT_NOBODY, (long)text_equal(options->method, "HEAD"));
    curl_easy_setopt(transfer, CURLOPT_USERAGENT, "ferry/" FERRY_VERSION);
    curl_easy_setopt(transfer, CURLOPT_TIMEOUT_MS, (long)options->timeout);
    if (options->body) {
        curl_easy_setopt(transfer, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)options->body_length);
        curl_easy_setopt(transfer, CURLOPT_COPYPOSTFIELDS, options->body);
    }
    call->request_headers = memory_require(curl_slist_append(NULL, "Expect:"));
    for (const char *const *header = options->headers; header && *header; header++)
        memory_require(curl_slist_append(call->request_headers, *header));
    curl_easy_setopt(transfer, CURLOPT_HTTPHEADER, call->request_headers);

    curl_easy_setopt(transfer, CURLOPT_PRIVATE, call);
    curl_easy_setopt(transfer, CURLOPT_ERRORBUFFER, call->detail);
    curl_easy_setopt(transfer, CURLOPT_PREREQFUNCTION, count_sending);
    curl_easy_setopt(transfer, CURLOPT_PREREQDATA, call);
    curl_easy_setopt(transfer, CURLOPT_HEADERFUNCTION, receive_header);
    curl_easy_setopt(transfer, CURLOPT_HEADERDATA, call);
    curl_easy_setopt(transfer, CURLOPT_WRITEFUNCTION, receive_body);
    curl_easy_setopt(transfer, CURLOPT_WRITEDATA, call);
}

struct http_call *http_call_start(struct http_client *client,
                                  const struct http_call_options *options)
{
    struct http_call *call = memory_allocate(sizeof *call);
    call->client = client;
    call->options = *options;
    call->transfer = memory_require(curl_easy_init());
    call->headers = json_array();
    call->idle_timer = timer_new(client->loop, idle_timer_fired, call);
    LIST_INSERT_HEAD(&client->calls, call, all);
    configure_connection(client, call->transfer);
    configure_request(call, options);
    restart_idle_timer(call);
    if (curl_multi_add_handle(client->multi, call->transfer) != CURLM_OK) {
        finish(call, CURLE_FAILED_INIT);
        timer_start(client->delivery_timer, 0);
    }
    return call;
}

void http_call_resume(struct http_call *call)
{
    if (!call->paused)
        return;
    call->paused = false;
    restart_idle_timer(call);
    if (!call->finished)
        curl_easy_pause(call->transfer, CURLPAUSE_CONT);
    enqueue(call);
    timer_start(call->client->delivery_timer, 0);
}

void http_call_cancel(struct http_call *call)
{
    if (!call)
        return;
    if (call->client->current == call)
        call->client->current = NULL;
    if (!call->finished)
        curl_multi_remove_handle(call->client->multi, call->transfer);
    curl_easy_cleanup(call->transfer);
    dequeue(call);
    LIST_REMOVE(call, all);
    curl_slist_free_all(call->request_headers);
    timer_destroy(call->idle_timer);
    json_decref(call->headers);
    buffer_release(&call->received);
    free(call);
}

int http_call_times_sent(const struct http_call *call)
{
    return call->times_sent;
}

int http_call_code(const struct http_call *call)
{
    return call->code;
}

const char *http_call_header(const struct http_call *call, const char *name, size_t index)
{
    TREE_EACH_ITEM (pair, call->headers)
        if (strcasecmp(tree_as_string(json_array_get(pair, 0)), name) == 0 && index-- == 0)
            return tree_as_string(json_array_get(pair, 1));
    return NULL;
}

void http_call_each_header(const struct http_call *call,
                           void (*visit)(void *context, const char *name, const char *value),
                           void *context)
{
    TREE_EACH_ITEM (pair, call->headers)
        visit(context, tree_as_string(json_array_get(pair, 0)),
              tree_as_string(json_array_get(pair, 1)));
}

/* NULL if `url` is not one. The caller frees the result. */
static char *url_part(const char *url, CURLUPart part)
{
    CURLU *parsed = memory_require(curl_url());
    char *value = NULL;
    if (curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK)
        curl_url_get(parsed, part, &value, CURLU_DEFAULT_PORT);
    char *copy = text_copy(value);
    curl_free(value);
    curl_url_cleanup(parsed);
    return copy;
}

bool http_url_is_loopback(const char *url)
{
    SCOPED_FREE char *host = url_part(url, CURLUPART_HOST);
    struct in_addr address;
    if (host && inet_pton(AF_INET, host, &address) == 1)
        return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return host && (strcasecmp(host, "localhost") == 0 || text_equal(host, "[::1]"));
}

/* libcurl checks the certificate against the URL's host, so another name goes into the URL and the
 * connection is steered back to the real host. */
static int set_server(struct http_client *client, const struct http_client_options *options,
                      struct error *error)
{
    const char *server = options->server ? options->server : "";
    SCOPED_FREE char *scheme = url_part(server, CURLUPART_SCHEME);
    SCOPED_FREE char *host = url_part(server, CURLUPART_HOST);
    SCOPED_FREE char *port = url_part(server, CURLUPART_PORT);
    SCOPED_FREE char *prefix = url_part(server, CURLUPART_PATH);
    if (!host || !port || !prefix || !(text_equal(scheme, "https") || text_equal(scheme, "http")))
        return error_set(error, ERROR_INVALID, "\"%s\" is not a URL such as https://host:6443",
                         server);
    for (size_t length = strlen(prefix); length && prefix[length - 1] == '/';)
        prefix[--length] = '\0';
    const char *name = text_is_empty(options->server_name) ? host : options->server_name;
    client->server = text_format("%s://%s:%s%s", scheme, host, port, prefix);
    client->base_url = text_format("%s://%s:%s%s", scheme, name, port, prefix);
    if (name != host) {
        SCOPED_FREE char *rule = text_format("::%s:%s", host, port);
        client->connect_to = memory_require(curl_slist_append(NULL, rule));
    }
    if (!text_is_empty(options->proxy))
        client->proxy = text_copy(options->proxy);
    else if (options->is_direct || http_url_is_loopback(server))
        client->proxy = text_copy("");
    return 0;
}

struct http_client *http_client_create(struct event_base *loop,
                                       const struct http_client_options *options,
                                       struct error *error)
{
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) {
        error_record(error, ERROR_INTERNAL, "libcurl failed to start");
        return NULL;
    }
    struct http_client *client = memory_allocate(sizeof *client);
    client->loop = loop;
    client->ca = text_copy(options->ca);
    client->insecure = options->insecure;
    TAILQ_INIT(&client->queue);
    client->curl_timer = timer_new(loop, curl_timer_fired, client);
    client->delivery_timer = timer_new(loop, deliver, client);
    client->multi = memory_require(curl_multi_init());
    curl_multi_setopt(client->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(client->multi, CURLMOPT_SOCKETDATA, client);
    curl_multi_setopt(client->multi, CURLMOPT_TIMERFUNCTION, set_curl_timer);
    curl_multi_setopt(client->multi, CURLMOPT_TIMERDATA, client);
    curl_multi_setopt(
        client->multi, CURLMOPT_MAXCONNECTS,
        (long)(options->kept_connections ? options->kept_connections : KEPT_CONNECTIONS));
    if (set_server(client, options, error) == 0)
        return client;
    http_client_destroy(client);
    return NULL;
}

void http_client_set_certificate(struct http_client *client, const char *certificate,
                                 const char *key)
{
    text_replace(&client->certificate, certificate);
    text_replace(&client->key, key);
}

void http_client_destroy(struct http_client *client)
{
    if (!client)
        return;
    for (struct http_call *call = LIST_FIRST(&client->calls), *next; call; call = next) {
        next = LIST_NEXT(call, all);
        http_call_cancel(call);
    }
    curl_multi_cleanup(client->multi);
    curl_slist_free_all(client->connect_to);
    curl_global_cleanup();
    timer_destroy(client->curl_timer);
    timer_destroy(client->delivery_timer);
    char *texts[] = {client->server,      client->base_url, client->ca,
                     client->certificate, client->key,      client->proxy};
    for (size_t index = 0; index < COUNT_OF(texts); index++)
        free(texts[index]);
    client->destroyed = true;
    if (!client->delivering)
        free(client);
}
