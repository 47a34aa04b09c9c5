/* Fetches the end of each failed pod's log from its worker, and stores it with the job.
 *
 * What is being fetched is lost with the agent's session. The next session reports every attempt
 * again, which starts it afresh. */
#pragma once

#include "manager/dispatch/state.h"
#include "manager/store/attempt_table.h"

struct tail_keeper;

struct tail_keeper *tail_keeper_create(struct event_base *loop, struct dispatch *dispatch);
/* Call it after fleet_destroy(). */
void tail_keeper_destroy(struct tail_keeper *keeper);

/* Looks for failed pods in a report, before that is applied, so that the order for their logs
 * leaves ahead of any to remove them. */
int tail_keeper_note(struct tail_keeper *keeper, const struct attempt_row *attempt,
                     const json_t *report, struct error *error);
