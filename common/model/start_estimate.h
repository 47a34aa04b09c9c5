/* When a waiting job is expected to start, and how sure that is. */
#pragma once

#include "common/base/clock.h"
#include "common/document/tree.h"

/* From the least sure to the most. */
enum start_sureness {
    START_UNKNOWN,
    START_ROUGH,
    START_LIKELY,
    START_PROMISED, /* quota and nodes are kept for it, for a start by `latest` */
    START_SURENESSES
};

struct start_estimate {
    enum start_sureness sureness;
    /* Instants, which are 0 for START_UNKNOWN. The range is meant to hold four starts in five. */
    int64_t at;
    int64_t earliest;
    int64_t latest;
    const char *reason; /* what it rests on, or why there is none; a string literal */
};

/* Where a real start fell. */
enum start_outcome {
    START_EARLY,
    START_IN_RANGE,
    START_LATE,
    START_OUTCOMES
};

/* "Unknown", "Rough", "Likely" or "Promised"; and "Early", "InRange" or "Late". */
const char *start_sureness_name(enum start_sureness sureness);
const char *start_outcome_name(enum start_outcome outcome);

enum start_outcome start_estimate_outcome(const struct start_estimate *estimate,
                                          int64_t started_at);

/* A few characters for a table, such as "~2h (likely)". To free(). */
char *start_estimate_abbreviate(const struct start_estimate *estimate, int64_t now);
/* As the API serves it, with dates in place of instants of the steady clock. New reference.
 *
 *   {"sureness": NAME, "reason": "clause", "summary": "all of it in words",
 *    "at": DATE, "earliest": DATE, "latest": DATE}            the dates unless it is "Unknown" */
json_t *start_estimate_encode(const struct start_estimate *estimate, int64_t now);

/* The wait until a promised time. It is rounded up, so that "within" holds. */
struct clock_text start_estimate_format_bound(int64_t instant, int64_t now);
