/* The one record of each worker cluster: its settings, its agent's session, and whether it is in
 * touch. */
#pragma once

#include "manager/http/server.h"
#include "manager/jobs/jobs.h"

struct clusters;

/* Only this folder changes it. It lasts as long as the manager does, even if it is forgotten. */
struct cluster {
    struct cluster_facts facts;
    bool declared;         /* it has a WorkerCluster */
    bool connected_before; /* its agent had connected before the manager started */
    bool has_been_online;  /* since the manager started */
    bool synced;
    int64_t session_number;  /* rises whenever a session ends */
    int64_t silent_since;    /* monotonic */
    int64_t last_heard;      /* a date, while it is offline */
    struct session *session; /* or NULL */
    struct sweep *sweep;     /* see liveness.h */
};

/* Reads the WorkerClusters, and from then on acts on every write of one. */
struct clusters *clusters_create(struct event_base *loop, struct chores *chores, struct jobs *jobs,
                                 struct error *error);
/* Ends every session. Nothing may be pending in the store. Accepts NULL. */
void clusters_destroy(struct clusters *clusters);

/* NULL if the manager has never heard the name. */
struct cluster *clusters_find(const struct clusters *clusters, const char *name);
/* Each `struct cluster`, by name. */
const struct map *clusters_all(const struct clusters *clusters);

/* Any callback may be NULL. */
struct cluster_listener {
    void *context;
    /* A report is about to be applied. `attempt` is NULL unless the manager has one with that ID,
     * which may even be another cluster's. */
    int (*hear)(void *context, const struct cluster *cluster, const struct attempt *attempt,
                const struct attempt_report *report, struct error *error);
    /* Its agent has sent all that it has, or it was forgotten and so has nothing. */
    void (*synced)(void *context, const struct cluster *cluster);
    void (*disconnected)(void *context, const struct cluster *cluster);
    /* Takes over the agent's POST of part of a log. One listener must. */
    void (*take_log)(void *context, const struct cluster *cluster, const char *id,
                     struct http_request *request);
};

/* For as long as there are sessions. */
void clusters_add_listener(struct clusters *clusters, struct cluster_listener listener);

/* What keeps a deposed leader's orders from its agents. With {0}, there is nothing. */
struct cluster_fence {
    int64_t epoch;  /* which agents are told, and refuse to go back from */
    bool has_peers; /* so agents must soon notice a leader that has gone silent */
    void *context;
    /* Asked just before orders leave. While it is false, they wait. */
    bool (*may_order)(void *context);
    /* An agent knows a higher epoch. */
    void (*doubt)(void *context);
};

void clusters_set_fence(struct clusters *clusters, struct cluster_fence fence);

/* Opens no session until clusters_open(), and holds no silence against a cluster meanwhile. With a
 * `refusal`, agents are told that and sessions end. With NULL, agents wait. */
void clusters_close(struct clusters *clusters, const char *refusal);
void clusters_open(struct clusters *clusters);
bool clusters_are_open(const struct clusters *clusters);

/* For a leader that has read every WorkerCluster, and the pins that earlier leaders kept. It
 * finishes forgetting the clusters that were deleted under those. */
int clusters_forget_deleted(struct clusters *clusters, struct error *error);

/* Answers a request under PROTOCOL_PREFIX, from an agent whose token is that of the cluster. */
void clusters_serve_agent(struct clusters *clusters, const char *name,
                          struct http_request *request);
/* Ends the cluster's session, if it has one; or with NULL, every session. */
void clusters_disconnect(struct clusters *clusters, const char *name, const char *why);
/* Sends an order that is no attempt's standing order, once all that has been written is durable.
 * Without a session it is dropped. */
void clusters_send(const struct cluster *cluster, const struct order *order);
/* The version that the connected agent gave, or NULL. */
const char *clusters_agent_version(const struct cluster *cluster);
