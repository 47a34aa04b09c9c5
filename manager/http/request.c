/* One request, from its arrival to the end of its reply. */
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <poll.h>
#include <string.h>
#include <strings.h>

#include "common/base/text.h"
#include "common/base/timer.h"
#include "manager/http/internal.h"
#include "manager/http/status.h"
#include "manager/metrics/metrics.h"

enum {
    TLS_RECORD_SIZE = 16 * 1024
};

struct http_request {
    LIST_ENTRY(http_request) orphan_link;
    struct http_server *server;
    struct http_connection *connection; /* NULL once the client has gone */
    struct evhttp_request *raw;         /* ours to free once the client has gone */
    json_t *segments;
    json_t *query;
    double arrived; /* by metrics_clock() */
    struct share *share;
    size_t counted; /* the connections that it takes of that */
    bool is_essential;
    bool streaming;
    bool orphaned;
    struct http_stream_listener listener;
    void (*ended)(void *context);
    void *ended_context;
};

/* The connection's socket and TLS session may be freed at any time after this. */
static void release(struct http_request *request)
{
    struct http_connection *connection = request->connection;
    if (connection) {
        connection->request = NULL;
        connection->deadline = clock_monotonic() + HTTP_NEXT_REQUEST_TIME;
    } else if (request->raw) {
        evhttp_request_free(request->raw);
    }
    if (request->orphaned)
        LIST_REMOVE(request, orphan_link);
    share_give_back(request->share, request->counted);
    if (request->ended)
        request->ended(request->ended_context);
    json_decref(request->segments);
    json_decref(request->query);
    free(request);
}

static void on_close(struct evhttp_connection *closing, void *context)
{
    (void)closing;
    struct http_connection *connection = context;
    struct http_request *request = connection->request;
    if (!request)
        return;
    connection->request = NULL;
    request->connection = NULL;
    /* libevent detaches a request whose client has gone, but at shutdown it frees it after this. */
    bool attached = evhttp_request_get_connection(request->raw);
    if (!request->streaming) {
        if (attached)
            evhttp_request_own(request->raw);
        return;
    }
    request->listener.closed(request->listener.context);
    if (attached)
        request->raw = NULL;
    release(request);
}

void http_close_orphans(struct http_server *server)
{
    for (struct http_request *request; (request = LIST_FIRST(&server->orphans));) {
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): release() takes it off the list */
        request->listener.closed(request->listener.context);
        release(request);
    }
}

/* NULL unless the text decodes to UTF-8 without a NUL. */
static json_t *decode(const char *encoded, bool in_query)
{
    size_t length = 0;
    SCOPED_FREE char *text = memory_require(evhttp_uridecode(encoded, in_query, &length));
    return strlen(text) == length ? json_string(text) : NULL;
}

static int split_path(struct http_request *request, struct error *error)
{
    const char *path = http_path(request);
    /* An empty name must not shift the segments after it into other meanings. */
    if (*path != '/' || strstr(path, "//"))
        return error_set(error, ERROR_BAD_REQUEST, "the path has an empty segment");
    SCOPED_FREE char *copy = text_copy(path);
    char *rest = NULL;
    for (char *part = strtok_r(copy, "/", &rest); part; part = strtok_r(NULL, "/", &rest))
        if (json_array_append_new(request->segments, decode(part, false)) < 0)
            return error_set(error, ERROR_BAD_REQUEST, "the path is not UTF-8 text");
    return 0;
}

/* As in Go, a parameter need not have a value, and the first of two wins. */
static int split_query(struct http_request *request, struct error *error)
{
    const char *query = http_query_text(request);
    SCOPED_FREE char *copy = text_copy(query ? query : "");
    char *rest = NULL;
    for (char *part = strtok_r(copy, "&", &rest); part; part = strtok_r(NULL, "&", &rest)) {
        json_auto_t *name = decode(strsep(&part, "="), true);
        json_auto_t *value = decode(part ? part : "", true);
        if (!name || !value)
            return error_set(error, ERROR_BAD_REQUEST, "the query is not UTF-8 text");
        if (!json_object_get(request->query, json_string_value(name)))
            json_object_set(request->query, json_string_value(name), value);
    }
    return 0;
}

void http_request_begin(struct http_connection *connection, struct evhttp_request *raw)
{
    struct http_request *request = memory_allocate(sizeof *request);
    request->server = connection->server;
    request->connection = connection;
    request->raw = raw;
    request->arrived = metrics_clock();
    request->segments = json_array();
    request->query = json_object();
    connection->request = request;
    http_lease(request, "", CLOCK_NEVER);
    connection->deadline = CLOCK_NEVER;
    evhttp_connection_set_closecb(evhttp_request_get_connection(raw), on_close, connection);

    /* libevent ends the process if its read callback runs before the reply begins. */
    bufferevent_data_cb on_write;
    bufferevent_event_cb on_event;
    void *argument;
    bufferevent_getcb(connection->socket, NULL, &on_write, &on_event, &argument);
    bufferevent_setcb(connection->socket, NULL, on_write, on_event, argument);

    struct error error;
    if (split_path(request, &error) < 0 || split_query(request, &error) < 0)
        http_reply_error(request, &error);
    else
        request->server->handle(request->server->context, request);
}

int http_count_connections(struct http_request *request, const char *user, size_t count,
                           struct error *error)
{
    share_give_back(request->share, request->counted);
    request->share = shares_take(request->server->shares, user, count);
    request->counted = count;
    request->is_essential = false;
    return request->share ? 0
                          : error_set(error, ERROR_THROTTLED,
                                      "this user has too many requests and streams open at once");
}

void http_count_essential(struct http_request *request)
{
    share_give_back(request->share, request->counted);
    request->share = shares_insist(request->server->shares, "", 1);
    request->counted = 1;
    request->is_essential = true;
}

void http_favour(struct http_request *request)
{
    if (request->connection)
        request->connection->is_favoured = true;
}

/* libevent does not watch a connection while a request with a body is being answered. */
bool http_is_abandoned(const struct http_request *request)
{
    if (!request->connection)
        return true;
    struct pollfd socket = {.fd = SSL_get_fd(request->connection->session), .events = POLLRDHUP};
    return poll(&socket, 1, 0) > 0;
}

bool http_is_endless(const struct http_request *request)
{
    return request->streaming && (request->is_essential || http_query_flag(request, "watch") ||
                                  http_query_flag(request, "follow"));
}

void http_on_end(struct http_request *request, void (*ended)(void *context), void *context)
{
    request->ended = ended;
    request->ended_context = context;
}

void http_lease(struct http_request *request, const char *holder, int64_t until)
{
    struct http_connection *connection = request->connection;
    if (!connection)
        return;
    text_store(connection->holder, sizeof connection->holder, holder);
    connection->lease_ends = until;
}

void http_end_leases(const struct http_request *request, const char *holder)
{
    struct http_connection *connection;
    LIST_FOREACH (connection, &request->server->connections, link)
        if (connection != request->connection && text_equal(connection->holder, holder))
            connection->lease_ends = 0;
    timer_start(request->server->sweep, 0);
}

const char *http_method(const struct http_request *request)
{
    switch (evhttp_request_get_command(request->raw)) {
    case EVHTTP_REQ_GET:
        return "GET";
    case EVHTTP_REQ_HEAD:
        return "HEAD";
    case EVHTTP_REQ_POST:
        return "POST";
    case EVHTTP_REQ_PUT:
        return "PUT";
    case EVHTTP_REQ_PATCH:
        return "PATCH";
    case EVHTTP_REQ_DELETE:
        return "DELETE";
    default:
        return "OPTIONS";
    }
}

const char *http_path(const struct http_request *request)
{
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request->raw));
    return path ? path : "";
}

const char *http_segment(const struct http_request *request, size_t index)
{
    return json_string_value(json_array_get(request->segments, index));
}

const char *http_query_text(const struct http_request *request)
{
    return evhttp_uri_get_query(evhttp_request_get_evhttp_uri(request->raw));
}

const char *http_query(const struct http_request *request, const char *name)
{
    return json_string_value(json_object_get(request->query, name));
}

const char *http_header(const struct http_request *request, const char *name)
{
    return evhttp_find_header(evhttp_request_get_input_headers(request->raw), name);
}

void http_each_header(const struct http_request *request,
                      void (*visit)(void *context, const char *name, const char *value),
                      void *context)
{
    const struct evkeyval *header;
    TAILQ_FOREACH (header, evhttp_request_get_input_headers(request->raw), next)
        visit(context, header->key, header->value);
}

bool http_query_flag(const struct http_request *request, const char *name)
{
    const char *value = http_query(request, name);
    return text_equal(value, "true") || text_equal(value, "True") || text_equal(value, "1");
}

const char *http_body(struct http_request *request, size_t *length)
{
    struct evbuffer *body = evhttp_request_get_input_buffer(request->raw);
    *length = evbuffer_get_length(body);
    return *length ? memory_require(evbuffer_pullup(body, -1)) : "";
}

size_t http_body_length(const struct http_request *request)
{
    return evbuffer_get_length(evhttp_request_get_input_buffer(request->raw));
}

void http_add_header(struct http_request *request, const char *name, const char *value)
{
    SCOPED_FREE char *clean = text_copy(value);
    for (char *next = clean; *next; next++)
        if ((unsigned char)*next < ' ' || *next == '\x7f')
            *next = ' ';
    evhttp_add_header(evhttp_request_get_output_headers(request->raw), name, clean);
}

void http_add_warning(struct http_request *request, const char *sentence)
{
    SCOPED(buffer_release) struct buffer header = {0};
    buffer_append_text(&header, "299 - \"");
    for (const char *next = sentence; *next; next++) {
        if (*next == '"' || *next == '\\')
            buffer_append_text(&header, "\\");
        buffer_append(&header, next, 1);
    }
    buffer_append_text(&header, "\"");
    http_add_header(request, "Warning", header.bytes);
}

static void count_reply(const struct http_request *request, int code)
{
    char text[12];
    snprintf(text, sizeof text, "%d", code);
    metrics_observe(METRIC_REQUEST_SECONDS, http_method(request), text,
                    metrics_clock() - request->arrived);
}

static void add_missing_header(struct http_request *request, const char *name, const char *value)
{
    if (!evhttp_find_header(evhttp_request_get_output_headers(request->raw), name))
        http_add_header(request, name, value);
}

static void add_common_headers(struct http_request *request, const char *content_type)
{
    if (content_type)
        http_add_header(request, "Content-Type", content_type);
    add_missing_header(request, "X-Content-Type-Options", "nosniff");
    /* Those who are favoured have nowhere else to go. */
    if (request->server->drain && !request->connection->is_favoured)
        http_add_header(request, "Connection", "close");
}

/* libevent makes a TLS record and a system call of each piece of its buffer. */
static void coalesce(struct http_connection *connection)
{
    struct evbuffer *output = bufferevent_get_output(connection->socket);
    if (evbuffer_get_length(output) <= TLS_RECORD_SIZE)
        evbuffer_pullup(output, -1);
}

static bufferevent_data_cb library_on_written; /* the same for every connection */

static void on_written(struct bufferevent *socket, void *context)
{
    if (evbuffer_get_length(bufferevent_get_output(socket)) == 0)
        library_on_written(socket, context);
}

/* Over TLS, libevent reports an emptied buffer later in the same turn of the loop. If a reply ends
 * in between, its HTTP layer takes that old report to mean that the end was sent, and stops
 * writing. So once a reply has ended, a report counts only if the buffer really is empty. */
static void guard_last_bytes(struct bufferevent *socket)
{
    bufferevent_data_cb on_read;
    bufferevent_data_cb on_write;
    bufferevent_event_cb on_event;
    void *context;
    bufferevent_getcb(socket, &on_read, &on_write, &on_event, &context);
    if (!on_write || on_write == on_written)
        return;
    library_on_written = on_write;
    bufferevent_setcb(socket, on_read, on_written, on_event, context);
}

void http_reply(struct http_request *request, int code, const char *content_type, const char *bytes,
                size_t length)
{
    count_reply(request, code);
    if (request->connection) {
        add_common_headers(request, content_type);
        if (length && evhttp_request_get_command(request->raw) != EVHTTP_REQ_HEAD)
            evbuffer_add(evhttp_request_get_output_buffer(request->raw), bytes, length);
        /* libevent would keep the body for as long as the client takes to read the reply. */
        evbuffer_drain(evhttp_request_get_input_buffer(request->raw), SIZE_MAX);
        evhttp_send_reply(request->raw, code, NULL, NULL);
        guard_last_bytes(request->connection->socket);
        coalesce(request->connection);
    }
    release(request);
}

void http_reply_json(struct http_request *request, int code, const json_t *body)
{
    SCOPED(buffer_release) struct buffer text = {0};
    tree_append(&text, body);
    buffer_append_text(&text, "\n");
    http_reply(request, code, "application/json", text.bytes, text.length);
}

void http_reply_error(struct http_request *request, const struct error *error)
{
    if (error->kind == ERROR_THROTTLED)
        http_add_header(request, "Retry-After", "1");
    if (error->kind == ERROR_UNAUTHORIZED)
        http_add_header(request, "WWW-Authenticate", "Bearer");
    json_auto_t *status = http_status(error);
    http_reply_json(request, error_http_code(error->kind), status);
}

void http_stream_start(struct http_request *request, const char *content_type,
                       struct http_stream_listener listener)
{
    count_reply(request, HTTP_OK);
    request->streaming = true;
    request->listener = listener;
    if (!request->connection) {
        request->orphaned = true;
        LIST_INSERT_HEAD(&request->server->orphans, request, orphan_link);
        timer_start(request->server->sweep, 0);
        return;
    }
    /* HTTP/1.0 has no chunks, so only closing the connection can end its stream. */
    const char *wish = http_header(request, "Connection");
    if (wish && strcasecmp(wish, "keep-alive") == 0)
        evhttp_remove_header(evhttp_request_get_input_headers(request->raw), "Connection");
    add_common_headers(request, content_type);
    add_missing_header(request, "Cache-Control", "no-cache, private");
    add_missing_header(request, "X-Accel-Buffering", "no");
    evhttp_send_reply_start(request->raw, HTTP_OK, NULL);
}

static void on_drained(struct evhttp_connection *drained, void *context)
{
    (void)drained;
    struct http_request *request = ((struct http_connection *)context)->request;
    if (request && request->listener.drained && http_stream_backlog(request) == 0)
        request->listener.drained(request->listener.context);
}

void http_stream_write(struct http_request *request, const char *bytes, size_t length)
{
    if (!request->connection || !length)
        return;
    struct evbuffer *chunk = memory_require(evbuffer_new());
    evbuffer_add(chunk, bytes, length);
    evhttp_send_reply_chunk_with_cb(request->raw, chunk, on_drained, request->connection);
    evbuffer_free(chunk);
    coalesce(request->connection);
}

size_t http_stream_backlog(const struct http_request *request)
{
    if (!request->connection)
        return 0;
    return evbuffer_get_length(bufferevent_get_output(request->connection->socket));
}

void http_stream_end(struct http_request *request)
{
    struct evhttp_request *raw = request->raw;
    struct bufferevent *socket = request->connection ? request->connection->socket : NULL;
    release(request);
    if (!socket)
        return;
    bufferevent_incref(socket); /* ending an HTTP/1.0 reply may close the connection at once */
    evhttp_send_reply_end(raw);
    guard_last_bytes(socket);
    bufferevent_decref(socket);
}

void http_stream_abort(struct http_request *request)
{
    struct evhttp_request *raw = request->connection ? request->raw : NULL;
    release(request);
    if (raw)
        evhttp_connection_free(evhttp_request_get_connection(raw));
}
