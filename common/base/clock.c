#include "common/base/clock.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "common/base/calendar.h"
#include "common/base/file.h"
#include "common/base/text.h"

#define LONGEST_DURATION (100 * 365 * CLOCK_DAY)

static int64_t read_clock(clockid_t which)
{
    struct timespec now;
    clock_gettime(which, &now);
    return now.tv_sec * CLOCK_SECOND + now.tv_nsec / 1000000;
}

int64_t clock_system(void)
{
    return read_clock(CLOCK_REALTIME);
}

int64_t clock_since_boot(void)
{
    return read_clock(CLOCK_BOOTTIME);
}

const char *clock_boot_id(void)
{
    static char id[64];
    SCOPED(buffer_release) struct buffer text = {0};
    struct error ignored;
    if (!*id && file_read("/proc/sys/kernel/random/boot_id", sizeof id, &text, &ignored) == 0)
        snprintf(id, sizeof id, "%.*s", (int)strcspn(buffer_text(&text), "\n"), buffer_text(&text));
    return id;
}

int64_t clock_monotonic(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

static struct {
    bool is_set;
    int64_t origin;
    struct calendar calendar;
} kept;

void clock_resume(int64_t origin, const struct calendar *calendar)
{
    kept.is_set = true;
    kept.origin = origin;
    kept.calendar = *calendar;
}

int64_t clock_origin(void)
{
    if (!kept.is_set)
        clock_resume(clock_system() - clock_since_boot(), &(struct calendar){0});
    return kept.origin;
}

int64_t clock_steady(void)
{
    int64_t origin = clock_origin();
    return origin + clock_since_boot();
}

const struct calendar *clock_calendar(void)
{
    int64_t now = clock_steady();
    calendar_observe(&kept.calendar, now, clock_system());
    return &kept.calendar;
}

int64_t clock_now(void)
{
    int64_t skew = clock_calendar()->present.skew;
    return clock_steady() + skew;
}

int64_t clock_date_of(int64_t instant)
{
    return calendar_date_of(&kept.calendar, instant);
}

int64_t clock_instant_of(int64_t date)
{
    return calendar_instant_of(&kept.calendar, date, clock_steady());
}

int64_t clock_date_before(int64_t age)
{
    return calendar_earliest_from(&kept.calendar, clock_steady() - age);
}

struct clock_range clock_possible_dates(void)
{
    const struct calendar *calendar = clock_calendar();
    return calendar_range(calendar, clock_steady());
}

struct clock_text clock_format(int64_t instant)
{
    /* Nearly every call is for the same second as the last. */
    static _Thread_local time_t last_seconds;
    static _Thread_local struct clock_text result;
    time_t seconds = instant / CLOCK_SECOND;
    if (seconds == last_seconds && *result.text)
        return result;
    last_seconds = seconds;
    result = (struct clock_text){""};
    struct tm parts;
    if (gmtime_r(&seconds, &parts))
        strftime(result.text, sizeof result.text, "%Y-%m-%dT%H:%M:%SZ", &parts);
    return result;
}

bool clock_parse(const char *text, int64_t *instant)
{
    struct tm parts = {0};
    const char *rest = text ? strptime(text, "%Y-%m-%dT%H:%M:%S", &parts) : NULL;
    if (!rest)
        return false;
    int64_t fraction = 0;
    if (*rest == '.')
        for (int64_t weight = 100; isdigit((unsigned char)*++rest); weight /= 10)
            fraction += (*rest - '0') * weight;
    struct tm zone = {0};
    rest = strptime(rest, "%z", &zone);
    if (!rest || *rest)
        return false;
    *instant = (timegm(&parts) - zone.tm_gmtoff) * CLOCK_SECOND + fraction;
    return true;
}

static const struct unit {
    const char *name;
    int64_t length;
    int64_t used_below;   /* printed for durations shorter than this */
    int64_t detail_below; /* followed by the next smaller unit below this */
} units[] = {
    {"ms", 1, 0, 0},
    {"s", CLOCK_SECOND, 2 * CLOCK_MINUTE, 0},
    {"m", CLOCK_MINUTE, 3 * CLOCK_HOUR, 10 * CLOCK_MINUTE},
    {"h", CLOCK_HOUR, 2 * CLOCK_DAY, 8 * CLOCK_HOUR},
    {"d", CLOCK_DAY, CLOCK_NEVER, 8 * CLOCK_DAY},
};

struct clock_text clock_format_duration(int64_t duration)
{
    duration = duration < 0 ? 0 : duration;
    const struct unit *unit = &units[1];
    while (unit < &units[COUNT_OF(units) - 1] && duration >= unit->used_below)
        unit++;
    long long whole = duration / unit->length;
    int detail = (int)(duration % unit->length / unit[-1].length);
    struct clock_text result;
    if (detail > 0 && duration < unit->detail_below)
        snprintf(result.text, sizeof result.text, "%d%.2s%d%.2s", (int)whole, unit->name, detail,
                 unit[-1].name);
    else
        snprintf(result.text, sizeof result.text, "%lld%.2s", whole, unit->name);
    return result;
}

bool clock_parse_duration(const char *text, int64_t *duration)
{
    if (text_is_empty(text))
        return false;
    double total = 0;
    for (text += text_equal(text, "0"); *text;) {
        size_t digits = strspn(text, "0123456789.");
        char *end = NULL;
        double amount = strtod(text, &end);
        const struct unit *unit = units;
        while (unit < units + COUNT_OF(units) && !text_starts_with(end, unit->name))
            unit++;
        if (digits == 0 || end != text + digits || unit == units + COUNT_OF(units))
            return false;
        total += amount * (double)unit->length;
        text = end + strlen(unit->name);
    }
    if (total > (double)LONGEST_DURATION)
        return false;
    *duration = (int64_t)total;
    return true;
}

struct timeval clock_timeval(int64_t duration)
{
    duration = duration < 0 ? 0 : duration;
    return (struct timeval){duration / CLOCK_SECOND, duration % CLOCK_SECOND * 1000};
}
