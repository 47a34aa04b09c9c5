/* Claims are booked like attempts, but users must not be told that what they hold is in use. */
#pragma once

#include "manager/scheduler/charges/claims.h"

/* Gives back, in ROOM_NOW, the room of the claims that are applied; or with a positive sign takes
 * it again, which must come before anything else changes. A NULL cluster stands for all. */
void claimed_room_take(const struct claims *claims, const struct capacity *cluster, int sign);

/* What is idle on a node but claimed, for the caller to release. */
struct requests claimed_room_on_node(const struct claims *claims, const struct capacity *cluster,
                                     uint32_t slot);
