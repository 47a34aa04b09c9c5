#include "worker-agent/backend/ending.h"

bool ending_follow(struct ending *ending, const struct order *order)
{
    bool shortens =
        order->ending.has_grace_limit &&
        (!ending->has_grace_limit || order->ending.grace_seconds < ending->grace_seconds);
    if (shortens) {
        ending->has_grace_limit = true;
        ending->grace_seconds = order->ending.grace_seconds;
    }
    return shortens;
}

int64_t ending_grace_seconds(const struct ending *ending, int64_t own_seconds)
{
    return ending->has_grace_limit && ending->grace_seconds < own_seconds ? ending->grace_seconds
                                                                          : own_seconds;
}
