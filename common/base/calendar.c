#include "common/base/calendar.h"

#include <stdlib.h>
#include <string.h>

/* Two clocks are never read at quite the same moment. */
#define TOLERANCE (CLOCK_SECOND / 10)
/* A step below this amends the present era, so that drift does not push out those that matter. */
#define SMALLEST_ERA_STEP (2 * CLOCK_SECOND)

static const struct era *era_at(const struct calendar *calendar, size_t index)
{
    return index < calendar->past_count ? &calendar->past[index] : &calendar->present;
}

static size_t index_of(const struct calendar *calendar, int64_t instant)
{
    size_t index = calendar->past_count;
    while (index > 0 && instant < era_at(calendar, index)->since)
        index--;
    return index;
}

void calendar_set(struct calendar *calendar, int64_t instant, int64_t date)
{
    if (llabs(date - instant - calendar->present.skew) >= SMALLEST_ERA_STEP) {
        if (calendar->past_count == CALENDAR_MOST_ERAS)
            memmove(calendar->past, calendar->past + 1,
                    --calendar->past_count * sizeof *calendar->past);
        calendar->past[calendar->past_count++] = calendar->present;
        calendar->present.since = instant;
    }
    calendar->present.skew = date - instant;
    calendar->stepped = false;
}

void calendar_observe(struct calendar *calendar, int64_t instant, int64_t date)
{
    int64_t skew = date - instant;
    if (llabs(skew - calendar->present.skew) <= TOLERANCE) {
        calendar->stepped = false;
    } else if (!calendar->stepped || llabs(skew - calendar->step.skew) >= SMALLEST_ERA_STEP) {
        calendar->stepped = true;
        calendar->step = (struct era){instant, skew};
    } else if (instant - calendar->step.since >= CALENDAR_SETTLING) {
        calendar_set(calendar, instant, date);
    }
}

int64_t calendar_date_of(const struct calendar *calendar, int64_t instant)
{
    return instant + era_at(calendar, index_of(calendar, instant))->skew;
}

int64_t calendar_instant_of(const struct calendar *calendar, int64_t date, int64_t now)
{
    int64_t end = now;
    for (size_t index = calendar->past_count + 1; index-- > 0;) {
        const struct era *era = era_at(calendar, index);
        int64_t instant = date - era->skew;
        if (instant <= end && (index == 0 || instant > era->since - CLOCK_SECOND))
            return instant;
        end = era->since;
    }
    return date - calendar->present.skew;
}

int64_t calendar_earliest_from(const struct calendar *calendar, int64_t instant)
{
    int64_t earliest = calendar_date_of(calendar, instant);
    for (size_t index = index_of(calendar, instant) + 1; index <= calendar->past_count; index++) {
        const struct era *era = era_at(calendar, index);
        if (era->since + era->skew < earliest)
            earliest = era->since + era->skew;
    }
    return earliest;
}

struct clock_range calendar_range(const struct calendar *calendar, int64_t now)
{
    int64_t system = now + (calendar->stepped ? calendar->step : calendar->present).skew;
    struct clock_range range = {system, system};
    for (size_t index = index_of(calendar, now - CALENDAR_DOUBT); index <= calendar->past_count;
         index++) {
        int64_t date = now + era_at(calendar, index)->skew;
        range.earliest = date < range.earliest ? date : range.earliest;
        range.latest = date > range.latest ? date : range.latest;
    }
    return range;
}
