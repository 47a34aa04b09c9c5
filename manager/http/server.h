/* An HTTPS server on the event loop. It hides libevent's traps: a handler sees one request, answers
 * it exactly once, now or later, and need not know whether the client is still there. */
#pragma once

#include "common/base/error.h"
#include "common/document/tree.h"

struct event_base;
struct http_server;
struct http_request;

struct http_server_options {
    const char *listen; /* HOST:PORT; port 0 takes a free one */
    const char *certificate_file;
    const char *key_file;
    void (*handle)(void *context, struct http_request *request);
    void *context;
    bool relays; /* each request may need a second descriptor, to pass it on */
};

struct http_server *http_server_create(struct event_base *loop,
                                       const struct http_server_options *options,
                                       struct error *error);
/* Closes the open streams, through their callbacks. Every other request must have been answered. */
void http_server_destroy(struct http_server *server);
int http_server_port(const struct http_server *server);
/* Serves this certificate to new connections. Open ones go on, and a failure changes nothing. */
int http_server_reload(struct http_server *server, const char *certificate_file,
                       const char *key_file, struct error *error);
/* Serves this certificate and key (PEM) instead to clients that ask for the host `name`. */
int http_server_set_alias(struct http_server *server, const char *name, const char *certificate,
                          const char *key, struct error *error);

/* Sends clients elsewhere without failing a request. From now on each reply closes its connection.
 * After `notice` no connection is accepted. `drained` is called from the loop once all that is left
 * is idle connections and endless streams, or 12 s later at most. Destroy the server then. */
void http_server_drain(struct http_server *server, int64_t notice, void (*drained)(void *context),
                       void *context);

/* All that these return lives until the request is answered, or its stream ends. */
const char *http_method(const struct http_request *request);
/* The path as sent, and its decoded segments; NULL past the last. */
const char *http_path(const struct http_request *request);
const char *http_segment(const struct http_request *request, size_t index);
/* The query as sent, without its "?". NULL when absent. */
const char *http_query_text(const struct http_request *request);
/* NULL when absent. */
const char *http_query(const struct http_request *request, const char *name);
const char *http_header(const struct http_request *request, const char *name);
void http_each_header(const struct http_request *request,
                      void (*visit)(void *context, const char *name, const char *value),
                      void *context);
/* True for true, True and 1. */
bool http_query_flag(const struct http_request *request, const char *name);
const char *http_body(struct http_request *request, size_t *length);

/* Without joining the body's pieces, as http_body() must. */
size_t http_body_length(const struct http_request *request);

/* Counts the request as `count` of the user's connections until it is answered, in place of what it
 * counted as before. A user who has had their share gets ERROR_THROTTLED. All shares together leave
 * some connections free, so that a newcomer always gets in. */
int http_count_connections(struct http_request *request, const char *user, size_t count,
                           struct error *error);
/* Counts the request as one connection, and never refuses it. */
void http_count_essential(struct http_request *request);
/* Has the request's connection kept in preference to strangers' when the server is crowded. */
void http_favour(struct http_request *request);

/* True if the client is known to have hung up. The request must be answered all the same. */
bool http_is_abandoned(const struct http_request *request);
/* Has `ended` called as the request is freed. It must not call the server. */
void http_on_end(struct http_request *request, void (*ended)(void *context), void *context);

/* Ties the request to a credential, named by `holder`. If the request is still open at `until`
 * (by the wall clock), its connection is cut, which its handler sees as the client leaving. */
void http_lease(struct http_request *request, const char *holder, int64_t until);
/* Has the same done now to the holder's other requests on this request's server. */
void http_end_leases(const struct http_request *request, const char *holder);

/* Control characters in the value are replaced. */
void http_add_header(struct http_request *request, const char *name, const char *value);
/* A Warning header, which kubectl prints. */
void http_add_warning(struct http_request *request, const char *sentence);

/* Each of these answers the request and frees it. An error is sent as a Kubernetes Status. */
void http_reply(struct http_request *request, int code, const char *content_type, const char *bytes,
                size_t length);
void http_reply_json(struct http_request *request, int code, const json_t *body);
void http_reply_error(struct http_request *request, const struct error *error);

/* Neither callback is called from within an http_stream function. */
struct http_stream_listener {
    void *context;
    /* All that was written has gone out. May be NULL. */
    void (*drained)(void *context);
    /* The client has gone or stalled. The request is freed when this returns. */
    void (*closed)(void *context);
};

/* Answers 200 with a chunked body, which a proxy is asked not to buffer. */
void http_stream_start(struct http_request *request, const char *content_type,
                       struct http_stream_listener listener);
void http_stream_write(struct http_request *request, const char *bytes, size_t length);
/* Bytes written but not yet sent. A writer keeps this bounded by waiting for `drained`. */
size_t http_stream_backlog(const struct http_request *request);
/* Both free the request, with no call to `closed`. An abort drops the connection, so that the
 * client can tell that the body is incomplete. */
void http_stream_end(struct http_request *request);
void http_stream_abort(struct http_request *request);
