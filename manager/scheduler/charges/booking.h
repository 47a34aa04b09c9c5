/* The quota and room that one attempt or claim takes. A search lifts bookings to ask what would
 * fit without them, and applies them again before it returns. */
#pragma once

#include "manager/scheduler/nodes/holdings.h"
#include "manager/scheduler/quota/charge_list.h"

/* Change it only while it is lifted. */
struct booking {
    struct capacity *cluster;
    charge_list charges;
    holding_list holdings;
    bool applied;
    bool ending; /* it takes no room in ROOM_STOPPED */
};

typedef ARRAY(struct booking *) booking_list;

/* Each does nothing if the booking is already in that state. */
void booking_apply(struct booking *booking);
void booking_lift(struct booking *booking);
/* Takes an applied booking out of its quota and of ROOM_NOW or, with a positive sign, puts it back.
 * That is half the work of lifting it, for a look that reads nothing else. */
void booking_use_now(const struct booking *booking, int sign);
/* Lifts the booking and frees its lists. */
void booking_release(struct booking *booking);
