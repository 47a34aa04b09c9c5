/* Time. Every instant and duration in Ferry is an int64_t of milliseconds. */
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

/* Since the Unix epoch. */
int64_t clock_now(void);
/* Since some fixed moment; never set back. */
int64_t clock_monotonic(void);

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
