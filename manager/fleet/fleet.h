/* The manager's end of the agent protocol (schema/agent-protocol.md): sessions, and what travels
 * over them. It knows nothing of jobs. */
#pragma once

#include "manager/http/server.h"
#include "manager/store/store.h"

struct fleet;

struct fleet_listener {
    void *context;
    /* Applies a report in the open transaction. A failure ends the session. */
    int (*report)(void *context, const char *cluster, const json_t *report, struct error *error);
    /* The agent has sent its whole state, and takes orders from now on. */
    int (*synced)(void *context, const char *cluster, struct error *error);
    /* The session has ended. Never called from within fleet_send(). */
    void (*disconnected)(void *context, const char *cluster);
};

struct fleet *fleet_create(struct event_base *loop, struct store *store,
                           struct fleet_listener listener);
/* Ends every session without telling the listener. No transaction may be open. */
void fleet_destroy(struct fleet *fleet);

/* Answers a request under PROTOCOL_PREFIX, from an agent whose token is that of `cluster`. */
void fleet_handle(struct fleet *fleet, const char *cluster, struct http_request *request);

/* Sends an order, given as JSON, once the open transaction is durable: so store what it follows
 * from first. Without a synced session it is dropped, since standing orders are sent again on sync.
 */
void fleet_send(struct fleet *fleet, const char *cluster, const char *order);

/* Gives every agent, now and when it connects, the definitions of the kinds that are not compiled
 * in. Takes over the reference. */
void fleet_set_kinds(struct fleet *fleet, json_t *kinds);

/* Ends the cluster's session, if it has one; or with NULL, every session. */
void fleet_disconnect(struct fleet *fleet, const char *cluster, const char *why);

/* The version that the connected agent gave, or NULL. */
const char *fleet_agent_version(const struct fleet *fleet, const char *cluster);
