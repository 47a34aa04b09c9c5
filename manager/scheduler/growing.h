/* Gives elastic attempts their turns to grow, once every waiting job has had its own. */
#pragma once

#include "manager/scheduler/charges/resizes.h"
#include "manager/scheduler/turn.h"

/* Start from {0}. */
struct growing {
    uint64_t changes_seen; /* see agenda_changes() */
    int64_t work_done;     /* since the last rest */
    int64_t rests_until;
};

/* False if no attempt grows before the work reaches `limit`. */
bool growing_take_turns(struct growing *growing, const struct turn_context *context, int64_t limit,
                        struct resize *resize);
/* CLOCK_NEVER if no turn is due. It may be in the past. */
int64_t growing_wake_time(const struct growing *growing, const struct admitted *admitted,
                          const struct agenda *agenda);
