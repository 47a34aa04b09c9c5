#include "manager/scheduler/charges/booking.h"

#include <stdlib.h>

void booking_use_now(const struct booking *booking, int sign)
{
    charge_list_use(&booking->charges, sign);
    holdings_take(&booking->holdings, booking->cluster, ROOM_NOW, sign);
}

static void set_applied(struct booking *booking, bool applied)
{
    if (booking->applied == applied)
        return;
    int sign = applied ? 1 : -1;
    booking->applied = applied;
    booking_use_now(booking, sign);
    if (!booking->ending)
        holdings_take(&booking->holdings, booking->cluster, ROOM_STOPPED, sign);
}

void booking_apply(struct booking *booking)
{
    set_applied(booking, true);
}

void booking_lift(struct booking *booking)
{
    set_applied(booking, false);
}

void booking_release(struct booking *booking)
{
    booking_lift(booking);
    holdings_release(&booking->holdings, booking->cluster);
    free(booking->charges.items);
    booking->charges = (charge_list){0};
}
