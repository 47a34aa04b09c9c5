/* Work that may be spent on something which is worth doing, but not at any price. It comes in with
 * time, and can be saved up to a limit. */
#pragma once

#include "manager/scheduler/support/tally.h"

struct allowance {
    int64_t limit;
    int64_t income; /* for each millisecond */
    int64_t balance;
    int64_t counted_at;
};

static inline struct allowance allowance_create(int64_t limit, int64_t income)
{
    return (struct allowance){limit, income, .balance = limit};
}

static inline bool allowance_is_left(struct allowance *allowance, int64_t now)
{
    tally earned = tally_max(0, (tally)now - allowance->counted_at) * allowance->income;
    allowance->balance = (int64_t)tally_min(allowance->limit, allowance->balance + earned);
    allowance->counted_at = now;
    return allowance->balance > 0;
}

/* This may run into debt. */
static inline void allowance_spend(struct allowance *allowance, int64_t work)
{
    allowance->balance -= work;
}

/* When some will be left again, if none is. */
static inline int64_t allowance_next_time(const struct allowance *allowance)
{
    return allowance->counted_at + 1 - allowance->balance / allowance->income;
}
