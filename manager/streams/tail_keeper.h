/* Fetches the end of each failed pod's log from its worker, and stores it with the job.
 *
 * What is being fetched is lost with the agent's session. The next session reports every attempt
 * that has a failed pod again, which starts it afresh. */
#pragma once

#include "manager/streams/log_relay.h"

struct tail_keeper;

struct tail_keeper *tail_keeper_create(struct event_base *loop, struct jobs *jobs,
                                       struct clusters *clusters, struct log_relays *relays);
/* Call it once every session has ended. Accepts NULL. */
void tail_keeper_destroy(struct tail_keeper *keeper);
