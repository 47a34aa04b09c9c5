/* What the files of the server share. */
#pragma once

#include <openssl/ssl.h>
#include <sys/queue.h>

#include "common/clock.h"
#include "manager/http/server.h"

struct evhttp_request;

enum {
    HTTP_BODY_LIMIT = 16 * 1024 * 1024,
    HTTP_HEADER_LIMIT = 64 * 1024,
    HTTP_CONNECTION_LIMIT = 4096,
    /* Bodies are read before their senders are known, so all unfinished requests share a cap. */
    HTTP_UNFINISHED_LIMIT = 128 * 1024 * 1024,
};

/* For a new connection to deliver its first request whole. */
#define HTTP_FIRST_REQUEST_TIME (30 * CLOCK_SECOND)
/* For a client to take a reply and deliver its next request. Go's clients idle for 90 s. */
#define HTTP_NEXT_REQUEST_TIME (120 * CLOCK_SECOND)
/* For the reader of a stream to take any of what waits for it. */
#define HTTP_STALL_TIME (60 * CLOCK_SECOND)

/* Lives exactly as long as its TLS session, which libevent frees a little after the connection. */
struct http_connection {
    LIST_ENTRY(http_connection) link;
    struct http_server *server; /* NULL once that is destroyed */
    SSL *session;
    struct bufferevent *socket;
    struct http_request *request; /* the one being answered */
    int64_t deadline;             /* monotonic; the connection is cut when it passes */
    char holder[32];              /* these two are the lease of `request` */
    int64_t lease_ends;
    size_t unfinished; /* bytes received since the last whole request */
};

struct http_server {
    struct evhttp *http;
    struct evconnlistener *listener;
    SSL_CTX *tls;
    struct timer *sweep;
    void (*handle)(void *context, struct http_request *request);
    void *context;
    int port;
    LIST_HEAD(, http_connection) connections;
    size_t connection_count;
    size_t connection_limit;
    size_t unfinished;
    LIST_HEAD(, http_request) orphans; /* streams that began after their clients had gone */
};

/* Wraps a request that has arrived whole, and gives it to the server's handler. */
void http_request_begin(struct http_connection *connection, struct evhttp_request *raw);
/* Tells the owners of the server's orphans that their streams are closed. */
void http_close_orphans(struct http_server *server);

/* A non-blocking socket that listens on HOST:PORT, or -1. */
int http_listen(const char *address, int *port, struct error *error);
/* The settings for serving this certificate. */
SSL_CTX *http_tls_context(const char *certificate_file, const char *key_file, struct error *error);
