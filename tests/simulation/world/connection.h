/* One connection, as network.c shares it with its two ends: http_client.c and http_server.c. */
#pragma once

#include <sys/queue.h>

#include "tests/simulation/world/network.h"

enum {
    CONNECTION_LIST_LIMIT = 24
};

struct packet {
    enum packet_type {
        PACKET_OPENED,
        PACKET_LINE,
        PACKET_REPLY, /* a whole answer */
        PACKET_END,
        PACKET_RESET,
        PACKET_REFUSED /* the request was never sent */
    } type;
    int code;
    const char *text; /* followed by a NUL, but it may hold some too */
    size_t length;
    STAILQ_ENTRY(packet) link;
};

struct http_request {
    /* Set by the client. The texts last for the run. */
    struct event_base *client;
    const char *method;
    const char *target; /* the path and query */
    const char *headers[CONNECTION_LIST_LIMIT];
    const char *body;
    size_t body_length;
    bool is_sent_once;
    /* False if the client has stopped listening. NULL if it never did. */
    bool (*receive)(void *context, const struct packet *packet);
    void *context;

    /* Set by the server. */
    const char *path;
    const char *segments[CONNECTION_LIST_LIMIT];
    const char *query[CONNECTION_LIST_LIMIT]; /* each is name=value */
    struct http_stream_listener listener;     /* set while it is an open stream */
    struct http_request *next_stream;
    const char *partial_line;
    void (*ended)(void *context);
    void *ended_context;

    /* Set by the network. */
    const struct network_host *addressee; /* the host, or its balancer */
    struct network_host *host;
    int64_t arrived_at;
    int64_t last_delivery;
    bool silent; /* something was dropped, so nothing later gets through */
    STAILQ_HEAD(, packet) under_way;
};

/* Sends a copy of `request` to the host at `url`. Returns how many times it went out. */
int connection_open(const char *url, const struct http_request *request);
/* From the server to the client. `text` must last for the run. */
void connection_send(struct http_request *request, enum packet_type type, int code,
                     const char *text, size_t length);
/* The server is done with the request. */
void connection_end(struct http_request *request);
