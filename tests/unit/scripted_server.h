/* A plain HTTP server on loopback whose every answer the test gives by hand, so that a test can
 * order events in ways that a real API server produces only by chance. */
#pragma once

#include <arpa/inet.h>
#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/kube/kube_client.h"
#include "tests/unit/support.h"

struct scripted_server {
    struct event_base *loop;
    struct evhttp *http;
    char *url;
    struct evhttp_request *requests[64];
    size_t arrived, taken;
};

/* Runs the loop until the condition holds. */
#define RUN_UNTIL(server, condition)                                                               \
    for (int64_t limit = clock_monotonic() + CLOCK_MINUTE; !(condition);) {                        \
        assert_true(clock_monotonic() < limit);                                                    \
        scripted_run_for(server, 2);                                                               \
    }

static inline void scripted_run_for(struct scripted_server *server, int64_t duration)
{
    struct timeval interval = clock_timeval(duration);
    event_base_loopexit(server->loop, &interval);
    event_base_dispatch(server->loop);
}

static inline void scripted_arrive(struct evhttp_request *request, void *context)
{
    struct scripted_server *server = context;
    assert_true(server->arrived < COUNT_OF(server->requests));
    server->requests[server->arrived++] = request;
}

static inline void scripted_start(struct scripted_server *server)
{
    signal(SIGPIPE, SIG_IGN);
    *server = (struct scripted_server){.loop = event_base_new()};
    server->http = evhttp_new(server->loop);
    evhttp_set_allowed_methods(server->http, UINT16_MAX);
    evhttp_set_gencb(server->http, scripted_arrive, server);
    struct evhttp_bound_socket *bound =
        evhttp_bind_socket_with_handle(server->http, "127.0.0.1", 0);
    struct sockaddr_in address = {0};
    socklen_t size = sizeof address;
    assert_int_equal(
        getsockname(evhttp_bound_socket_get_fd(bound), (struct sockaddr *)&address, &size), 0);
    server->url = text_format("http://127.0.0.1:%d", ntohs(address.sin_port));
}

static inline void scripted_stop(struct scripted_server *server)
{
    if (server->http)
        evhttp_free(server->http);
    event_base_free(server->loop);
    free(server->url);
}

static inline struct kube_client *scripted_client(struct scripted_server *server,
                                                  struct kubeconfig config)
{
    struct error error;
    if (!config.server)
        config.server = server->url;
    struct kube_client *client = kube_client_create(server->loop, &config, &error);
    assert_succeeds(client ? 0 : -1, &error);
    return client;
}

/* The next request, which must have this method and this text in its target. */
static inline struct evhttp_request *scripted_expect(struct scripted_server *server,
                                                     enum evhttp_cmd_type method, const char *part)
{
    RUN_UNTIL(server, server->arrived > server->taken);
    struct evhttp_request *request = server->requests[server->taken++];
    assert_contains(evhttp_request_get_uri(request), part);
    assert_int_equal(evhttp_request_get_command(request), method);
    return request;
}

static inline void scripted_expect_nothing(struct scripted_server *server)
{
    scripted_run_for(server, 100);
    assert_int_equal(server->arrived, server->taken);
}

static inline const char *scripted_header(struct evhttp_request *request, const char *name)
{
    return evhttp_find_header(evhttp_request_get_input_headers(request), name);
}

/* New reference. */
static inline json_t *scripted_body(struct evhttp_request *request)
{
    struct evbuffer *body = evhttp_request_get_input_buffer(request);
    return json_loadb((char *)evbuffer_pullup(body, -1), evbuffer_get_length(body), 0, NULL);
}

/* As in test_json(), ' stands for ". */
static inline struct evbuffer *scripted_text(const char *text)
{
    struct evbuffer *buffer = evbuffer_new();
    for (; *text; text++)
        evbuffer_add(buffer, *text == '\'' ? "\"" : text, 1);
    return buffer;
}

static inline void scripted_reply(struct evhttp_request *request, int code, const char *text)
{
    struct evbuffer *body = scripted_text(text);
    evhttp_send_reply(request, code, NULL, body);
    evbuffer_free(body);
}

/* After evhttp_send_reply_start(). The test ends the stream, also if the client has left. */
static inline void scripted_send(struct evhttp_request *request, const char *text)
{
    struct evbuffer *chunk = scripted_text(text);
    evhttp_send_reply_chunk(request, chunk);
    evbuffer_free(chunk);
}

static inline void scripted_hang_up(struct evhttp_request *request)
{
    evhttp_connection_free(evhttp_request_get_connection(request));
}
