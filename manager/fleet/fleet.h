/* The manager's end of the agent protocol (schema/agent-protocol.md). */
#pragma once

#include "manager/http/server.h"

struct fleet;

/* Answers a request under PROTOCOL_PREFIX, from an agent whose token is that of `cluster`. */
void fleet_handle(struct fleet *fleet, const char *cluster, struct http_request *request);

/* Ends the cluster's session, if it has one. */
void fleet_disconnect(struct fleet *fleet, const char *cluster, const char *why);
