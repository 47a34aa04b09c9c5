/* A liveness probe for the agent: plain HTTP, where GET /healthz answers 200 for as long as the
 * event loop turns. It ignores the manager, since a restart would not bring that back. */
#pragma once

#include "common/base/error.h"

struct event_base;
struct health_server;

/* `address` is --health-listen: "HOST:PORT" with a numeric host, such as 0.0.0.0:8081 or [::]:8081.
 */
struct health_server *health_server_start(struct event_base *loop, const char *address,
                                          struct error *error);
/* Accepts NULL. */
void health_server_stop(struct health_server *server);
