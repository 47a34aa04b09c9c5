/* How an attempt's pods are to be ended, by all of the orders so far. */
#pragma once

#include "common/model/order.h"

/* Start from zero. A backend keeps one for stops and removals, and another for resizes, whose limit
 * says nothing of a later stop. */
struct ending {
    bool has_grace_limit;
    int64_t grace_seconds;
};

/* Takes in an order, which can only make the ending stricter. True if it did. */
bool ending_follow(struct ending *ending, const struct order *order);
/* How many seconds a pod with this grace period of its own is given. */
int64_t ending_grace_seconds(const struct ending *ending, int64_t own_seconds);
