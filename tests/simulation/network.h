/* The network between agents and the manager, behind common/kube/kube_client.h and
 * manager/http/server.h. Each request has a connection of its own, which keeps its order as TCP
 * does. A request can arrive long after its sender has given up or died. */
#pragma once

#include "tests/simulation/world.h"

struct network_counts {
    int dropped;
    int repeated;
    int delayed;
};

void network_begin(void);
/* How often, in percent, a message is dropped, and as often repeated, and as often delayed. */
void network_set_trouble(int percent);
/* Loses every message to or from an agent for this long. */
void network_isolate(const struct event_base *agent, int64_t duration);
struct network_counts network_counts(void);
