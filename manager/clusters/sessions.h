/* The manager's end of the agent protocol (schema/agent-protocol.md): sessions, and the requests
 * that belong to them. Its public functions are declared in clusters.h. Private to this folder. */
#pragma once

#include "manager/clusters/clusters.h"

struct sessions;

struct sessions *sessions_create(struct event_base *loop, struct chores *chores,
                                 struct clusters *clusters);
void sessions_destroy(struct sessions *sessions);

/* Gives every connected agent the definitions of the kinds that are not compiled in. */
void sessions_send_kinds(struct sessions *sessions);
