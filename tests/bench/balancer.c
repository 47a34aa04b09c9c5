/* A TCP balancer on loopback that costs little, as a Service does. The harness's would take a share
 * of the CPU that is being measured.
 *
 *   balancer PORT BACKEND_PORT...
 *
 * It takes the backends in turn, and passes over one only if it refuses the connection. */
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/listener.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/base/text.h"

struct balancer {
    struct event_base *loop;
    char **backends;
    size_t count;
    size_t turn;
};

static struct sockaddr_in loopback(const char *port)
{
    int64_t number = 0;
    if (!text_to_integer(port, &number) || number < 1 || number > UINT16_MAX) {
        fprintf(stderr, "balancer: %s is not a port\n", port);
        exit(2);
    }
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons((uint16_t)number),
                                .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

/* On loopback the answer comes at once, so this may block. -1 if all refuse. */
static int dial(struct balancer *balancer)
{
    size_t first = balancer->turn++;
    for (size_t tried = 0; tried < balancer->count; tried++) {
        struct sockaddr_in address =
            loopback(balancer->backends[(first + tried) % balancer->count]);
        int backend = socket(AF_INET, SOCK_STREAM, 0);
        if (backend < 0 || connect(backend, (struct sockaddr *)&address, sizeof address) == 0)
            return backend;
        close(backend);
    }
    return -1;
}

static void pass_on(struct bufferevent *from, void *to)
{
    bufferevent_write_buffer(to, bufferevent_get_input(from));
}

static void on_flushed(struct bufferevent *side, void *unused)
{
    (void)unused;
    bufferevent_free(side);
}

static void on_end(struct bufferevent *side, short events, void *other)
{
    (void)events;
    bufferevent_free(side);
    if (!other)
        return;
    if (evbuffer_get_length(bufferevent_get_output(other)) == 0)
        bufferevent_free(other);
    else
        bufferevent_setcb(other, NULL, on_flushed, on_end, NULL);
}

static struct bufferevent *open_side(const struct balancer *balancer, int descriptor)
{
    int on = 1;
    setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    evutil_make_socket_nonblocking(descriptor);
    struct bufferevent *side =
        bufferevent_socket_new(balancer->loop, descriptor, BEV_OPT_CLOSE_ON_FREE);
    bufferevent_enable(side, EV_READ);
    return side;
}

static void on_client(struct evconnlistener *listener, evutil_socket_t client,
                      struct sockaddr *address, int length, void *context)
{
    (void)listener, (void)address, (void)length;
    int backend = dial(context);
    if (backend < 0) {
        close(client);
        return;
    }
    struct bufferevent *front = open_side(context, client), *back = open_side(context, backend);
    bufferevent_setcb(front, pass_on, NULL, on_end, back);
    bufferevent_setcb(back, pass_on, NULL, on_end, front);
}

int main(int count, char **arguments)
{
    if (count < 3) {
        fputs("usage: balancer PORT BACKEND_PORT...\n", stderr);
        return 2;
    }
    signal(SIGPIPE, SIG_IGN);
    struct sockaddr_in address = loopback(arguments[1]);
    struct balancer balancer = {event_base_new(), arguments + 2, (size_t)count - 2, 0};
    if (!evconnlistener_new_bind(balancer.loop, on_client, &balancer, LEV_OPT_REUSEABLE, SOMAXCONN,
                                 (struct sockaddr *)&address, sizeof address)) {
        perror("balancer");
        return 1;
    }
    return event_base_dispatch(balancer.loop);
}
