/* Winds the server down without failing a request. Closing an idle connection races with the
 * client's next request, so a client that is in use is told to close it, and the others have been
 * quiet for the whole notice. */
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/http.h>
#include <poll.h>

#include "common/base/log.h"
#include "common/base/timer.h"
#include "manager/http/internal.h"

#define LONGEST_WAIT (12 * CLOCK_SECOND)
#define CHECK_INTERVAL (CLOCK_SECOND / 50)
/* Clients open spare connections too, so a new one is not waited for long. */
#define NEWCOMER_TIME CLOCK_SECOND

struct http_drain {
    struct http_server *server;
    struct timer *timer;
    int64_t deadline;
    void (*drained)(void *context);
    void *context;
};

/* Closing the socket would reset these. */
static bool has_callers_in_line(const struct http_server *server)
{
    struct pollfd socket = {.fd = evhttp_bound_socket_get_fd(server->listener), .events = POLLIN};
    return poll(&socket, 1, 0) > 0;
}

static bool is_busy(const struct http_connection *connection, int64_t now)
{
    if (connection->is_cut)
        return false;
    if (connection->request)
        return !http_is_endless(connection->request);
    if (connection->unfinished || evbuffer_get_length(bufferevent_get_output(connection->socket)))
        return true;
    int64_t accepted = connection->deadline - HTTP_FIRST_REQUEST_TIME;
    return !connection->has_asked && now < accepted + NEWCOMER_TIME;
}

static void check(void *context)
{
    struct http_drain *drain = context;
    struct http_server *server = drain->server;
    int64_t now = clock_monotonic();
    bool is_late = now >= drain->deadline;
    if (server->listener && (is_late || !has_callers_in_line(server)))
        evhttp_del_accept_socket(server->http, TAKE(server->listener));
    size_t busy = 0;
    const struct http_connection *connection;
    LIST_FOREACH (connection, &server->connections, link)
        busy += is_busy(connection, now);
    if (!is_late && (busy || server->listener)) {
        timer_start(drain->timer, server->listener ? 1 : CHECK_INTERVAL);
        return;
    }
    if (busy)
        log_warning("stopping with %zu requests unfinished", busy);
    drain->drained(drain->context);
}

void http_server_drain(struct http_server *server, int64_t notice, void (*drained)(void *context),
                       void *context)
{
    if (server->drain)
        return;
    struct http_drain *drain = memory_allocate(sizeof *drain);
    *drain = (struct http_drain){server, timer_new(server->loop, check, drain),
                                 clock_monotonic() + notice + LONGEST_WAIT, drained, context};
    server->drain = drain;
    timer_start(drain->timer, notice);
}

void http_drain_destroy(struct http_drain *drain)
{
    if (!drain)
        return;
    timer_destroy(drain->timer);
    free(drain);
}
