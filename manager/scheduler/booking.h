/* The quota and room that one attempt or claim takes. A search lifts bookings to ask what would
 * fit without them, and applies them again before it returns. */
#pragma once

#include "manager/scheduler/cluster.h"
#include "manager/scheduler/quota.h"

struct quota_charge {
    struct quota *quota;
    tally amount;
};

/* At most one charge for each quota. */
typedef ARRAY(struct quota_charge) charge_list;

struct holding {
    struct node *node;
    struct column *column;
    tally amount;
};

struct booking {
    struct capacity *cluster;
    charge_list charges;
    ARRAY(struct holding) holdings;
    bool applied;
};

void charges_add(charge_list *charges, struct quota *quota, tally amount);
/* A negative sign gives back. */
void charges_use(const charge_list *charges, int sign);
bool charges_fit(const charge_list *charges);
/* Whether they would fit if nothing else ran. */
bool charges_are_possible(const charge_list *charges);
/* Whether using them would take their queue past its nominal quota. */
bool charges_borrow(const charge_list *charges);

/* Each does nothing if the booking is already in that state. */
void booking_apply(struct booking *booking);
void booking_lift(struct booking *booking);

/* Adds room to a booking that is lifted. */
void booking_hold(struct booking *booking, struct node *node, const char *resource, tally amount);
/* Whether a lifted booking's nodes are usable and have its room in that view. */
bool booking_has_room(const struct booking *booking, enum room_view view);
/* Lifts the booking and empties it. */
void booking_release(struct booking *booking);
