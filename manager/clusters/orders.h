/* Gives one session its attempts' standing orders, no faster than the agent reads them.
 *
 * What waits is only a list of attempts, whose orders are written as there is room. Stops and
 * removals go before all runs, so that an agent knows when a name is about to come free. Then come
 * resizes and new runs, before those that are only repeated. None is written while its job's record
 * is due; see manager/jobs/recording.h. */
#pragma once

#include "manager/clusters/outbox.h"
#include "manager/jobs/jobs.h"

struct orders;

/* The name and the outbox are borrowed. */
struct orders *orders_create(struct jobs *jobs, const char *cluster, struct outbox *outbox);
void orders_destroy(struct orders *orders);

/* The agent needs no repeat of this attempt's run order. */
void orders_note_held(struct orders *orders, const char *id);
/* The session is synced, so the standing orders are due. Until then, none is given. */
void orders_begin(struct orders *orders);
/* The attempt's standing order is new, or it has a resize to be carried out. `payload` is that of a
 * new attempt, and otherwise NULL. */
int orders_give(struct orders *orders, const struct attempt *attempt, const char *payload,
                struct error *error);
/* Its job's record is due no more. */
void orders_release(struct orders *orders, const struct attempt_row *attempt);
/* The attempt is as another leader left it, so the agent may or may not have its order. */
void orders_inherit(struct orders *orders, const struct attempt_row *attempt);
/* Names the pods that have been given up. It is dropped if there is no room, since it is repeated.
 */
void orders_abandon(struct orders *orders, const struct attempt_row *attempt);

/* True if orders_step() would do something. */
bool orders_have_work(const struct orders *orders);
int orders_step(struct orders *orders, struct error *error);
