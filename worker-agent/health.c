#include "worker-agent/health.h"

#include <event2/buffer.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <netinet/in.h>
#include <stdlib.h>

enum {
    HEADER_LIMIT = 8192,
    TIMEOUT_SECONDS = 5
};

struct health_server {
    struct evhttp *http;
};

static void answer(struct evhttp_request *request, void *context)
{
    (void)context;
    evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type", "text/plain");
    evbuffer_add_printf(evhttp_request_get_output_buffer(request), "ok");
    evhttp_send_reply(request, HTTP_OK, "OK", NULL);
}

struct health_server *health_server_start(struct event_base *loop, const char *address,
                                          struct error *error)
{
    /* The port is at the same place in both address families. */
    union {
        struct sockaddr any;
        struct sockaddr_in6 largest;
    } parsed = {0};
    int length = sizeof parsed;
    if (evutil_parse_sockaddr_port(address, &parsed.any, &length) < 0 ||
        parsed.largest.sin6_port == 0) {
        error_set(error, ERROR_INVALID,
                  "--health-listen %s: expected an IP address and a port, such as 0.0.0.0:8081",
                  address);
        return NULL;
    }
    struct evconnlistener *listener = evconnlistener_new_bind(
        loop, NULL, NULL, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE, -1,
        &parsed.any, length);
    if (!listener) {
        error_system(error, "--health-listen %s", address);
        return NULL;
    }
    struct health_server *server = memory_allocate(sizeof *server);
    server->http = memory_require(evhttp_new(loop));
    memory_require(evhttp_bind_listener(server->http, listener));
    evhttp_set_allowed_methods(server->http, EVHTTP_REQ_GET);
    evhttp_set_max_headers_size(server->http, HEADER_LIMIT);
    evhttp_set_max_body_size(server->http, 0);
    evhttp_set_timeout(server->http, TIMEOUT_SECONDS);
    evhttp_set_cb(server->http, "/healthz", answer, NULL);
    return server;
}

void health_server_stop(struct health_server *server)
{
    if (server)
        evhttp_free(server->http);
    free(server);
}
