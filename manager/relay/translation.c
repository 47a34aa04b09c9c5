/* Turns a request that arrived into a call, and carries the answer's headers back. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/base/text.h"
#include "manager/relay/internal.h"

enum {
    /* What the server allocates for a header, however short. */
    HEADER_COST = 128
};

struct lines {
    char **items;
    size_t count, capacity;
};

static void add_line(struct lines *lines, char *line)
{
    lines->items = memory_reserve(lines->items, &lines->capacity, lines->count + 1, sizeof line);
    lines->items[lines->count++] = line;
}

static void release_lines(struct lines *lines)
{
    for (size_t index = 0; index < lines->count; index++)
        free(lines->items[index]);
    free(lines->items);
}

static bool is_passed_on(const char *name)
{
    static const char *const own[] = {
        "Connection", "Content-Length",      "Date", "Expect",  "Host",
        "Keep-Alive", "Proxy-Authorization", "TE",   "Trailer", "Transfer-Encoding",
        "Upgrade",    "Proxy-Connection"};
    for (size_t index = 0; index < COUNT_OF(own); index++)
        if (strcasecmp(name, own[index]) == 0)
            return false;
    return !peers_is_proof_header(name);
}

/* Anything else could be read as another header, on a connection that other users share. */
static bool is_well_formed(const char *name, const char *value)
{
    for (const char *next = name; *next; next++)
        if (!isalnum((unsigned char)*next) && *next != '-' && *next != '_')
            return false;
    return *name && !strpbrk(value, "\r\n");
}

/* To libcurl, "Name;" is an empty header and "Name:" is none. */
static void collect_header(void *lines, const char *name, const char *value)
{
    if (is_passed_on(name) && is_well_formed(name, value))
        add_line(lines, *value ? text_format("%s: %s", name, value) : text_format("%s;", name));
}

/* The server takes bytes in a URL that libcurl refuses. */
static void append_escaped(struct buffer *target, const char *text)
{
    for (const unsigned char *next = (const unsigned char *)text; *next; next++)
        if (*next <= ' ' || *next > '~' || *next == '#')
            buffer_format(target, "%%%02X", *next);
        else
            buffer_append(target, next, 1);
}

struct http_call *translation_send(struct peer *peer, struct http_request *request,
                                   struct http_call_options options)
{
    SCOPED(buffer_release) struct buffer target = {0};
    append_escaped(&target, http_path(request));
    if (http_query_text(request)) {
        buffer_append_text(&target, "?");
        append_escaped(&target, http_query_text(request));
    }

    SCOPED(release_lines) struct lines headers = {0};
    http_each_header(request, collect_header, &headers);
    static const char *const defaulted[] = {"Accept", "Content-Type", "User-Agent"};
    for (size_t index = 0; index < COUNT_OF(defaulted); index++)
        if (!http_header(request, defaulted[index]))
            add_line(&headers, text_format("%s:", defaulted[index]));
    add_line(&headers, NULL);

    options.method = http_method(request);
    options.path = buffer_text(&target);
    options.headers = (const char *const *)headers.items;
    if (!text_equal(options.method, "GET") && !text_equal(options.method, "HEAD"))
        options.body = http_body(request, &options.body_length);
    return peer_relay(peer, &options);
}

static void copy_header(void *request, const char *name, const char *value)
{
    if (is_passed_on(name) && strcasecmp(name, "Content-Type") != 0)
        http_add_header(request, name, value);
}

void translation_copy_headers(const struct http_call *call, struct http_request *request)
{
    http_call_each_header(call, copy_header, request);
}

static void weigh_header(void *bytes, const char *name, const char *value)
{
    *(size_t *)bytes += strlen(name) + strlen(value) + HEADER_COST;
}

size_t translation_weigh(const struct http_request *request)
{
    const char *query = http_query_text(request);
    size_t bytes =
        http_body_length(request) + strlen(http_path(request)) + (query ? strlen(query) : 0);
    http_each_header(request, weigh_header, &bytes);
    return bytes;
}
