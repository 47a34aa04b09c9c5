#include "manager/scheduler/booking.h"

#include <stdlib.h>

void charges_add(charge_list *charges, struct quota *quota, tally amount)
{
    ARRAY_EACH (charge, *charges) {
        if (charge->quota == quota) {
            charge->amount += amount;
            return;
        }
    }
    if (amount > 0)
        ARRAY_ADD(*charges, (struct quota_charge){quota, amount});
}

void charges_use(const charge_list *charges, int sign)
{
    ARRAY_EACH (charge, *charges)
        quota_use(charge->quota, sign * charge->amount);
}

bool charges_fit(const charge_list *charges)
{
    ARRAY_EACH (charge, *charges)
        if (charge->amount > quota_available(charge->quota))
            return false;
    return true;
}

bool charges_are_possible(const charge_list *charges)
{
    ARRAY_EACH (charge, *charges)
        if (charge->amount > quota_potential(charge->quota))
            return false;
    return true;
}

bool charges_borrow(const charge_list *charges)
{
    ARRAY_EACH (charge, *charges)
        if (charge->quota->usage + charge->amount > charge->quota->nominal)
            return true;
    return false;
}

static void set_applied(struct booking *booking, bool applied)
{
    if (booking->applied == applied)
        return;
    booking->applied = applied;
    charges_use(&booking->charges, applied ? 1 : -1);
    ARRAY_EACH (holding, booking->holdings)
        capacity_add_room(booking->cluster, holding->column, ROOM_NOW, holding->node->slot,
                          applied ? -holding->amount : holding->amount);
}

void booking_apply(struct booking *booking)
{
    set_applied(booking, true);
}

void booking_lift(struct booking *booking)
{
    set_applied(booking, false);
}

void booking_hold(struct booking *booking, struct node *node, const char *resource, tally amount)
{
    node->holdings++;
    ARRAY_ADD(booking->holdings,
              (struct holding){node, capacity_column(booking->cluster, resource), amount});
}

bool booking_has_room(const struct booking *booking, enum room_view view)
{
    /* Several holdings may share a node, so take them all before looking. */
    bool enough = true;
    ARRAY_EACH (holding, booking->holdings)
        holding->column->room[view][holding->node->slot] -= holding->amount;
    ARRAY_EACH (holding, booking->holdings) {
        uint32_t slot = holding->node->slot;
        if (holding->column->room[view][slot] < 0 ||
            booking->cluster->states.items[slot] < NODE_READY)
            enough = false;
        holding->column->room[view][slot] += holding->amount;
    }
    return enough;
}

void booking_release(struct booking *booking)
{
    booking_lift(booking);
    ARRAY_EACH (holding, booking->holdings) {
        holding->node->holdings--;
        capacity_drop_unused(booking->cluster, holding->node);
    }
    free(booking->holdings.items);
    free(booking->charges.items);
    *booking = (struct booking){.cluster = booking->cluster};
}
