/* Asynchronous HTTP/1.1 to one server, with libcurl on the event loop. Connections are kept alive.
 *
 * Callbacks come from the loop, never from inside a function declared here, and never from inside
 * libcurl. So they may start, resume or cancel any call, and may destroy the client. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/base/error.h"

struct event_base;
struct http_client;
struct http_call;

/* Everything is copied. */
struct http_client_options {
    const char *server;      /* "https://host:port", with or without a path prefix */
    const char *ca;          /* PEM. When given, the system's authorities are not trusted */
    const char *server_name; /* the name to expect in the certificate, if not the URL's host */
    const char *proxy;       /* NULL for HTTPS_PROXY and NO_PROXY, which never cover loopback */
    bool insecure;           /* accept any certificate */
    bool is_direct;          /* use no proxy, whatever the environment says */
    int kept_connections;    /* beyond this many, busy ones too, none is kept alive; 0 for 64 */
};

struct http_client *http_client_create(struct event_base *loop,
                                       const struct http_client_options *options,
                                       struct error *error);
/* Cancels every call. Accepts NULL. */
void http_client_destroy(struct http_client *client);

/* True if the URL's host is this machine, by name or by address. */
bool http_url_is_loopback(const char *url);

/* The client certificate and key (PEM) that later calls present. NULL for none. */
void http_client_set_certificate(struct http_client *client, const char *certificate,
                                 const char *key);

/* Everything is copied. */
struct http_call_options {
    const char *method;
    const char *path;           /* escaped, with its query; follows the server's prefix */
    const char *const *headers; /* "Name: value", ending with NULL */
    const char *body;           /* NULL for none */
    size_t body_length;
    int64_t timeout;      /* for the whole call; 0 for no limit */
    int64_t idle_timeout; /* for silence, not counting pauses; 0 for no limit */
    bool is_sent_once;    /* fail rather than send it again: see http_call_times_sent() */

    void *context;
    /* Optional. The status code and headers have arrived. */
    void (*opened)(void *context, struct http_call *call);
    /* The next part of the body, of any size. False asks for a pause until http_call_resume(). */
    bool (*data)(void *context, const char *bytes, size_t length);
    /* The last callback, after which the call is freed. `failure` is NULL if a whole response came,
     * whatever its code. Otherwise it is ERROR_UNAVAILABLE if the request was never sent,
     * ERROR_UNAUTHORIZED if a certificate check stopped it from being sent, and ERROR_TIMEOUT if
     * the server may have acted on it. */
    void (*done)(void *context, struct http_call *call, const struct error *failure);
};

struct http_call *http_call_start(struct http_client *client,
                                  const struct http_call_options *options);
void http_call_resume(struct http_call *call);
/* Frees the call, with no further callback. Accepts NULL. */
void http_call_cancel(struct http_call *call);

/* How often the request went out. It is sent again, on a new connection, when a kept-alive one dies
 * without an answer, and the server may have acted on each copy. */
int http_call_times_sent(const struct http_call *call);

/* 0 until the call has opened. */
int http_call_code(const struct http_call *call);
/* The response's header of this name at `index`, or NULL. */
const char *http_call_header(const struct http_call *call, const char *name, size_t index);
void http_call_each_header(const struct http_call *call,
                           void (*visit)(void *context, const char *name, const char *value),
                           void *context);
