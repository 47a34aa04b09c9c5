/* Finds, before a failover does, the standbys that would lead badly: one whose --replica-url does
 * not reach it, and one whose flags are not the leader's. The leader calls each standby's URL, and
 * sees who answers. The rest travels in the gossip, so the standby learns it too. */
#pragma once

#include "manager/membership.h"
#include "manager/relay/peers.h"

struct roll_call;

/* `options` is only read now. The others must outlive it. */
struct roll_call *roll_call_create(struct event_base *loop, const struct manager_options *options,
                                   const struct membership *membership, const struct peers *peers);
/* Accepts NULL. */
void roll_call_destroy(struct roll_call *roll);

/* Add to a message of the gossip, and read another replica's. */
void roll_call_tell(const struct roll_call *roll, json_t *message);
void roll_call_hear(struct roll_call *roll, const json_t *message);

/* True if the last leader to be heard could not reach this replica at its URL. */
bool roll_call_is_unreachable(const struct roll_call *roll);
