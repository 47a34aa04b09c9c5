/* What the files of the server share. */
#pragma once

#include <openssl/ssl.h>
#include <sys/queue.h>

#include "common/base/clock.h"
#include "manager/http/server.h"
#include "manager/http/shares.h"

struct evbuffer;
struct evhttp_request;

enum {
    HTTP_BODY_LIMIT = 16 * 1024 * 1024,
    HTTP_HEADER_LIMIT = 64 * 1024,
    HTTP_CONNECTION_LIMIT = 4096,
    HTTP_HANDSHAKES_PER_TURN = 4,
    /* Bodies are read before their senders are known, so all unfinished requests share a cap. */
    HTTP_UNFINISHED_LIMIT = 128 * 1024 * 1024,
};

/* For a new connection to deliver its first request whole. */
#define HTTP_FIRST_REQUEST_TIME (30 * CLOCK_SECOND)
/* For a client to take a reply and deliver its next request. Go's clients idle for 90 s. */
#define HTTP_NEXT_REQUEST_TIME (120 * CLOCK_SECOND)
/* For the reader of a stream to take any of what waits for it. */
#define HTTP_STALL_TIME (60 * CLOCK_SECOND)

TAILQ_HEAD(http_line, http_connection);

/* Lives exactly as long as its TLS session, which libevent frees a little after the connection. */
struct http_connection {
    LIST_ENTRY(http_connection) link;
    TAILQ_ENTRY(http_connection) age_link;
    TAILQ_ENTRY(http_connection) line_link;
    struct http_line *line;     /* the one that it is in, or NULL */
    struct event *first_word;   /* set while its handshake is held back */
    struct http_server *server; /* NULL once that is destroyed */
    SSL *session;
    struct bufferevent *socket;
    struct http_request *request; /* the one being answered */
    int64_t deadline;             /* monotonic; the connection is cut when it passes */
    char holder[32];              /* these two are the lease of `request` */
    int64_t lease_ends;
    size_t received;   /* bytes, since the last whole request */
    size_t unfinished; /* the memory that those take */
    bool is_cut;
    bool is_favoured;
    bool has_asked; /* a whole request has arrived */
};

struct http_server {
    struct event_base *loop;
    struct evhttp *http;
    struct evhttp_bound_socket *listener; /* NULL once it has stopped listening */
    SSL_CTX *tls;
    char *alias;
    SSL_CTX *alias_tls;
    struct http_drain *drain; /* NULL unless it is draining */
    struct timer *sweep;
    struct timer *next_turn;
    struct http_line accepted; /* in this turn of the loop */
    size_t accepted_count;
    struct http_line speaking; /* those whose handshakes wait for their turn */
    void (*handle)(void *context, struct http_request *request);
    void *context;
    int port;
    LIST_HEAD(, http_connection) connections;
    /* The same, ordered by when each last connected, began a request or completed one. */
    TAILQ_HEAD(, http_connection) by_age;
    size_t connection_count;
    size_t connection_limit;
    struct shares *shares; /* of the connections whose requests are being answered */
    size_t unfinished;
    LIST_HEAD(, http_request) orphans; /* streams that began after their clients had gone */
};

/* Pauses or resumes the accepting of connections, unless that has stopped for good. */
void http_set_accepting(struct http_server *server, bool is_accepting);
/* Accepts NULL. */
void http_drain_destroy(struct http_drain *drain);

/* Wraps a request that has arrived whole, and gives it to the server's handler. */
void http_request_begin(struct http_connection *connection, struct evhttp_request *raw);
/* True for a stream that goes on until one side ends it. */
bool http_is_endless(const struct http_request *request);
/* Tells the owners of the server's orphans that their streams are closed. */
void http_close_orphans(struct http_server *server);

/* Shuts the socket, which libevent later sees as the client leaving. */
void http_cut(struct http_connection *connection);
/* Cuts the connection that has waited longest for a request, sparing a few favoured ones. False if
 * there is none. */
bool http_make_room(struct http_server *server);
/* Count what `input` has gained, and that a whole request has left it. The first cuts the oldest
 * unfinished requests while all of them together are over HTTP_UNFINISHED_LIMIT. */
void http_note_input(struct http_connection *connection, struct evbuffer *input, size_t added);
void http_note_request(struct http_connection *connection, struct evbuffer *input);

/* For a connection that has just been accepted. */
void http_handshake_expect(struct http_connection *connection);
/* Takes the connection out of any line, and lets libevent read it. */
void http_handshake_allow(struct http_connection *connection);
/* The callback of the server's `next_turn`. It also resumes accepting. */
void http_handshakes_take_turn(void *context);

/* A non-blocking socket that listens on HOST:PORT, or -1. */
int http_listen(const char *address, int *port, struct error *error);
/* The settings for serving this certificate. */
SSL_CTX *http_tls_context(const char *certificate_file, const char *key_file, struct error *error);
/* The same from PEM text. */
SSL_CTX *http_tls_context_of_text(const char *certificate, const char *key, struct error *error);
