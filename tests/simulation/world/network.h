/* The network. Clients use it through common/kube/http_client.h, and servers through
 * manager/http/server.h; no socket is opened. Each request has a connection of its own, which keeps
 * its order as TCP does. A request can arrive after its sender has given up or died.
 *
 * A client with no process stands for a person or the referee. It meets no delay and no fault. */
#pragma once

#include "manager/http/server.h"
#include "tests/simulation/world/world.h"

/* Its owner fills in all but the last member. */
struct network_host {
    const char *name; /* it answers at network_url(name) */
    struct event_base *process;
    int64_t longest_delay;                                       /* of a message to or from it */
    void (*handle)(void *context, struct http_request *request); /* NULL while it is down */
    void *context;
    /* For a balancer, which needs nothing else but a name: chooses the host for a connection. */
    struct network_host *(*balance)(const struct event_base *client);
    struct http_request *streams;
};

void network_begin(void);
void network_add_host(struct network_host *host);
struct network_host *network_find_host(const char *name);
const char *network_url(const char *name);
/* Drops the host's open streams, and tells their listeners. */
void network_close_streams(struct network_host *host);

/* How often, in percent, a message is dropped, and as often repeated, and as often delayed. */
void network_set_trouble(int percent);
/* The next POST of a process's to a path that ends so is sent twice. */
void network_repeat_next_post(const char *path_end);
/* Loses every message between a client and a host for this long. A cut from a balancer is one from
 * all that it leads to. */
void network_cut(const struct event_base *client, const char *host, int64_t duration);
/* The same, for the requests that `picks` and their answers. */
void network_cut_some(const struct event_base *client, const char *host, int64_t duration,
                      bool (*picks)(const struct http_request *request));
/* True if the client's messages may be going astray, by chance or by some cut. */
bool network_is_troubled(const struct event_base *client);
/* Breaks the request's connection, unknown to the server. */
void network_drop_client(struct http_request *request);

enum network_message {
    NETWORK_REQUEST, /* as it arrives */
    NETWORK_REPLY,   /* these two as they are sent */
    NETWORK_LINE
};

/* A tap sees each message. It returns the text to pass on, which is NULL to pass nothing. Taps run
 * in the order of adding, and last for the run. */
typedef const char *network_tap(struct http_request *request, enum network_message message,
                                int code, const char *text);
void network_add_tap(network_tap *tap);
/* The listener hears of each request as a living process sends it. There is one for a run. */
void network_listen_to_senders(void (*listener)(struct http_request *request));
const char *network_host_of(const struct http_request *request);
const struct event_base *network_client_of(const struct http_request *request);
int64_t network_arrival_of(const struct http_request *request);
