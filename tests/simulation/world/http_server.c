/* The requests of manager/http/server.h, on the simulated network. The model API servers use them
 * too. */
#include <event2/http.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/base/text.h"
#include "manager/http/status.h"
#include "manager/relay/peers.h"
#include "tests/simulation/world/connection.h"

static void split(const char *text, const char *separator, const char **parts)
{
    char *rest = text ? world_text(text, strlen(text)) : NULL;
    for (size_t count = 0; rest && count < CONNECTION_LIST_LIMIT - 1; count++) {
        char *part = strsep(&rest, separator);
        if (strchr(part, '%')) {
            SCOPED_FREE char *decoded = memory_require(evhttp_uridecode(part, 0, NULL));
            memcpy(part, decoded, strlen(decoded) + 1);
        }
        parts[count] = part;
    }
}

static const struct http_request *parsed(const struct http_request *given)
{
    struct http_request *request = (struct http_request *)given;
    if (request->path)
        return request;
    const char *mark = strchr(request->target, '?');
    request->path = world_text(request->target, strcspn(request->target, "?"));
    split(request->path + 1, "/", request->segments);
    split(mark ? mark + 1 : NULL, "&", request->query);
    return request;
}

const char *http_method(const struct http_request *request)
{
    return request->method;
}

const char *http_path(const struct http_request *request)
{
    return parsed(request)->path;
}

const char *http_segment(const struct http_request *request, size_t index)
{
    return index < CONNECTION_LIST_LIMIT ? parsed(request)->segments[index] : NULL;
}

static const char *look_up(const char *const *entries, const char *name, const char *separator)
{
    size_t length = strlen(name);
    for (; *entries; entries++)
        if (strncasecmp(*entries, name, length) == 0 &&
            text_starts_with(*entries + length, separator))
            return *entries + length + strlen(separator);
    return NULL;
}

const char *http_query(const struct http_request *request, const char *name)
{
    return look_up(parsed(request)->query, name, "=");
}

const char *http_header(const struct http_request *request, const char *name)
{
    return look_up(request->headers, name, ": ");
}

const char *http_query_text(const struct http_request *request)
{
    const char *mark = strchr(request->target, '?');
    return mark ? mark + 1 : NULL;
}

void http_each_header(const struct http_request *request,
                      void (*visit)(void *context, const char *name, const char *value),
                      void *context)
{
    for (const char *const *header = request->headers; *header; header++) {
        size_t length = strcspn(*header, ":");
        const char *value = *header + length + ((*header)[length] != '\0');
        visit(context, world_text(*header, length), value + strspn(value, " "));
    }
}

bool http_query_flag(const struct http_request *request, const char *name)
{
    return text_equal(http_query(request, name), "true");
}

const char *http_body(struct http_request *request, size_t *length)
{
    *length = request->body_length;
    return request->body;
}

size_t http_body_length(const struct http_request *request)
{
    return request->body_length;
}

/* Connections never run short here. */
int http_count_connections(struct http_request *request, const char *user, size_t count,
                           struct error *error)
{
    (void)request, (void)user, (void)count, (void)error;
    return 0;
}

void http_count_essential(struct http_request *request)
{
    (void)request;
}

void http_favour(struct http_request *request)
{
    (void)request;
}

/* A server finds that out only when it writes. */
bool http_is_abandoned(const struct http_request *request)
{
    (void)request;
    return false;
}

void http_on_end(struct http_request *request, void (*ended)(void *context), void *context)
{
    request->ended = ended;
    request->ended_context = context;
}

/* No token expires or is revoked here. */
void http_lease(struct http_request *request, const char *holder, int64_t until)
{
    (void)request, (void)holder, (void)until;
}

void http_end_leases(const struct http_request *request, const char *holder)
{
    (void)request, (void)holder;
}

/* Answers carry no headers. */
void http_add_header(struct http_request *request, const char *name, const char *value)
{
    (void)request, (void)name, (void)value;
}

void http_add_warning(struct http_request *request, const char *sentence)
{
    (void)request, (void)sentence;
}

void http_reply(struct http_request *request, int code, const char *content_type, const char *bytes,
                size_t length)
{
    (void)content_type;
    connection_send(request, PACKET_REPLY, code, length ? world_text(bytes, length) : "", length);
    connection_end(request);
}

void http_reply_json(struct http_request *request, int code, const json_t *body)
{
    SCOPED_FREE char *text = tree_dump(body);
    http_reply(request, code, NULL, text, strlen(text));
}

void http_reply_error(struct http_request *request, const struct error *error)
{
    json_auto_t *status = http_status(error);
    http_reply_json(request, error_http_code(error->kind), status);
}

void http_stream_start(struct http_request *request, const char *content_type,
                       struct http_stream_listener listener)
{
    (void)content_type;
    request->listener = listener;
    request->next_stream = request->host->streams;
    request->host->streams = request;
    request->partial_line = "";
    connection_send(request, PACKET_OPENED, 200, "", 0);
}

static void tell_drained(void *context)
{
    const struct http_request *request = context;
    if (request->listener.drained)
        request->listener.drained(request->listener.context);
}

/* Each line is a message of its own, so that a connection can break between any two. */
static void write_lines(struct http_request *request, const char *bytes, size_t length)
{
    while (length > 0) {
        const char *end = memchr(bytes, '\n', length);
        size_t size = end ? (size_t)(end + 1 - bytes) : length;
        const char *line = *request->partial_line
                               ? world_format("%s%.*s", request->partial_line, (int)size, bytes)
                               : world_text(bytes, size);
        request->partial_line = end ? "" : line;
        if (end)
            connection_send(request, PACKET_LINE, 200, line, strlen(line));
        bytes += size;
        length -= size;
    }
}

void http_stream_write(struct http_request *request, const char *bytes, size_t length)
{
    if (text_starts_with(request->target, PEERS_PREFIX)) /* these are not text */
        connection_send(request, PACKET_LINE, 200, world_text(bytes, length), length);
    else
        write_lines(request, bytes, length);
    if (request->listener.drained)
        world_after(request->host->process, 0, tell_drained, request);
}

size_t http_stream_backlog(const struct http_request *request)
{
    (void)request;
    return 0;
}

void http_stream_end(struct http_request *request)
{
    request->listener = (struct http_stream_listener){0};
    connection_send(request, PACKET_END, 200, request->partial_line, strlen(request->partial_line));
    connection_end(request);
}

void http_stream_abort(struct http_request *request)
{
    request->listener = (struct http_stream_listener){0};
    connection_send(request, PACKET_RESET, 0, "", 0);
    connection_end(request);
}
