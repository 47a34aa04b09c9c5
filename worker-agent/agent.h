/* The agent: keeps a session with the manager, hands its orders to a backend, and reports what the
 * backend sees (schema/agent-protocol.md). It tries to connect for as long as it lives, and stops
 * no job unless told to. Several agents may share a loop. The process must ignore SIGPIPE. */
#pragma once

#include "common/base/error.h"

struct agent;
struct backend;
struct event_base;

/* `kubeconfig` is the path of the credential that `ferry cluster add` printed. It must be usable
 * now, and is read again at each reconnection. Takes over the backend, also on failure. */
struct agent *agent_start(struct event_base *loop, const char *kubeconfig, struct backend *backend,
                          struct error *error);

/* Destroys the agent and its backend, and leaves every job running. Accepts NULL. */
void agent_stop(struct agent *agent);
