/* One replica's spell as the leader, as the parts that write to the cluster see it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct term {
    /* Higher than that of every earlier term. It is 0 for a manager that may not use a Lease. */
    int64_t epoch;
    /* The data has all that the last leader decided, because it is that leader's own, or a copy
     * that was complete when it handed over. */
    bool is_whole;
    /* Other replicas may exist, so no agent is let in while the Lease has lapsed. */
    bool has_peers;

    void *context;
    /* True while no other replica can have taken the Lease, by the clock at this very moment. */
    bool (*is_held)(void *context);
    /* Something bears a higher epoch. is_held() is false until the Lease is next renewed. */
    void (*doubt)(void *context);
};

static inline bool term_is_held(const struct term *term)
{
    return term->is_held(term->context);
}
