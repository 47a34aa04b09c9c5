/* What the store keeps of the steady clock and its calendar; see common/base/clock.h. */
#pragma once

#include "common/base/calendar.h"
#include "manager/store/store.h"

/* How often a manager stores it. */
#define CLOCK_SETTING_INTERVAL CLOCK_MINUTE

/* The steady clock in terms of one boot of one machine. */
struct clock_anchor {
    char boot[64];
    int64_t origin; /* its reading when that boot began */
    int64_t steady; /* its reading when this was noted */
};

struct clock_setting {
    struct clock_anchor anchor;
    struct calendar calendar;
};

/* For a steady clock that reads `steady` now. */
struct clock_anchor clock_anchor_at(int64_t steady);
/* True if it was noted since this machine last booted. */
bool clock_anchor_holds(const struct clock_anchor *anchor);

/* Returns 1, or 0 if the store has none. */
int clock_setting_read(struct store *store, struct clock_setting *setting, struct error *error);
int clock_setting_write(struct store *store, const struct clock_setting *setting,
                        struct error *error);
/* For a copy that has just been made, on a connection with no commits of its own. If its manager
 * runs on this machine, this brings the anchor to the present, which is the copy's last moment. */
int clock_setting_date_copy(struct store *copy, struct error *error);
