/* Time. Every instant and duration in Ferry is an int64_t of milliseconds.
 *
 * The system's clock can be wrong, and can step, so there are three clocks to choose from:
 *
 *   clock_monotonic()  for a wait that ends with the process
 *   clock_steady()     for a stored deadline, or the two ends of a stored duration
 *   clock_now()        for a date that people or other programs read
 *
 * The last two agree until the system's clock steps or the manager's machine boots again, so a test
 * will not show that one was taken for the other. Convert a steady instant before it is shown. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/time.h>

#define CLOCK_SECOND INT64_C(1000)
#define CLOCK_MINUTE (60 * CLOCK_SECOND)
#define CLOCK_HOUR (60 * CLOCK_MINUTE)
#define CLOCK_DAY (24 * CLOCK_HOUR)
#define CLOCK_NEVER INT64_MAX

/* A short string returned by value: use `clock_format(now).text` within one expression. */
struct clock_text {
    char text[32];
};

struct clock_range {
    int64_t earliest;
    int64_t latest;
};

struct calendar;

/* Since some fixed moment; never set back. */
int64_t clock_monotonic(void);
/* It starts at the date, and from then on only counts the time that passes. */
int64_t clock_steady(void);
/* The date, since the Unix epoch. It follows a step of the system's clock once that has lasted. */
int64_t clock_now(void);

/* The date that clock_now() gave at an instant of the steady clock, and the reverse. */
int64_t clock_date_of(int64_t instant);
int64_t clock_instant_of(int64_t date);
/* A date that nothing of the last `age` is dated before, however the system's clock has stepped. */
int64_t clock_date_before(int64_t age);
/* The dates that it could really be. They differ for some days after a step. */
struct clock_range clock_possible_dates(void);

/* The system's clock, steps and all; and the time since it booted, sleep included. */
int64_t clock_system(void);
int64_t clock_since_boot(void);
/* Tells one boot from another. Where a sandbox hides it, it is "", and a new boot shows only by its
 * shorter uptime. */
const char *clock_boot_id(void);
/* For carrying the clocks over a restart. The steady clock is the origin plus the time since boot.
 */
int64_t clock_origin(void);
const struct calendar *clock_calendar(void);
void clock_resume(int64_t origin, const struct calendar *calendar);

/* RFC 3339 in UTC, to the second, as Kubernetes writes it. */
struct clock_text clock_format(int64_t instant);
/* RFC 3339 with any offset and an optional fraction. */
bool clock_parse(const char *text, int64_t *instant);

/* In the style of kubectl's AGE column: 45s, 3m20s, 5h, 12d. */
struct clock_text clock_format_duration(int64_t duration);
/* A sum such as 90s, 1h30m or 1.5h, in ms, s, m, h and d. A bare 0 is allowed. */
bool clock_parse_duration(const char *text, int64_t *duration);

/* For libevent's timers. A negative duration counts as zero. */
struct timeval clock_timeval(int64_t duration);
