/* Which date goes with which instant of the steady clock; see clock.h. It reads no clock. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/base/clock.h"

/* How long a step of the system's clock must last before the date follows it. */
#define CALENDAR_SETTLING CLOCK_MINUTE
/* How long after that the earlier date may still prove to have been the right one. */
#define CALENDAR_DOUBT (7 * CLOCK_DAY)

enum {
    CALENDAR_MOST_ERAS = 64
};

/* From the instant `since` until the next era, the date is the instant plus `skew`. */
struct era {
    int64_t since;
    int64_t skew;
};

/* A zeroed calendar has dates equal to instants. */
struct calendar {
    struct era past[CALENDAR_MOST_ERAS]; /* oldest first; the first also covers all before it */
    size_t past_count;
    struct era present;
    bool stepped; /* the system's clock has read as `step` says, in place of `present` */
    struct era step;
};

/* Takes note that the system's clock read `date` at this instant. */
void calendar_observe(struct calendar *calendar, int64_t instant, int64_t date);
/* Makes `date` the date of this instant, with no wait. */
void calendar_set(struct calendar *calendar, int64_t instant, int64_t date);

int64_t calendar_date_of(const struct calendar *calendar, int64_t instant);
/* The last instant up to `now` that had this date, which may have been cut to the second. For a
 * date that none had, it goes by the present era. */
int64_t calendar_instant_of(const struct calendar *calendar, int64_t date, int64_t now);
/* The earliest date of this instant or any later one. */
int64_t calendar_earliest_from(const struct calendar *calendar, int64_t instant);
/* The dates that it could be at `now`, by the system's clock or by any era that is in doubt. */
struct clock_range calendar_range(const struct calendar *calendar, int64_t now);
