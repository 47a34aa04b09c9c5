/* Shared by the files of this folder. */
#pragma once

#include "common/base/map.h"
#include "manager/fleet/fleet.h"
#include "manager/store/cluster_table.h"

enum {
    FLEET_ID_SIZE = 33
};

struct fleet {
    struct event_base *loop;
    struct store *store;
    struct fleet_listener listener;
    struct map *sessions; /* by cluster */
    json_t *kinds;
    struct timer *heartbeat;
    bool flush_due;
};

struct session {
    struct fleet *fleet;
    char id[FLEET_ID_SIZE];
    char *cluster;
    char *instance;
    char *version;
    struct cluster_row row;
    int64_t heard; /* monotonic */
    int missed_beats;
    bool synced;
    struct http_request *stream; /* NULL until the agent opens it */
    struct buffer outbox;
    size_t durable;   /* how much of the outbox may leave */
    struct map *logs; /* by ID */
};

/* As fleet_send(), but also before the session is synced. */
void session_queue_order(struct session *session, const char *order);

/* Handles the agent's POST of part of a log. */
void log_relay_receive(struct session *session, const char *id, struct http_request *request);
/* Fails every log that the session is relaying. */
void log_relay_end_all(struct session *session);
