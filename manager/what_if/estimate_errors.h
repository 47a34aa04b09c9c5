/* How the start estimates of a playback compare with the starts. */
#pragma once

#include "manager/what_if/playback.h"

/* Over the jobs that had to wait and did start. An error is the time between the estimate and the
 * start, either way. The estimates of START_UNKNOWN have none, and count only in `jobs` and the
 * wait. */
struct estimate_errors {
    size_t jobs;
    size_t estimated;
    size_t outcomes[START_OUTCOMES];
    int64_t median_wait;
    int64_t median_error;
    int64_t p90_error;
    int64_t median_range;
};

/* Of one sureness, or with START_SURENESSES of them all. */
struct estimate_errors estimate_errors_measure(const struct trace *trace,
                                               const struct playback *playback,
                                               enum start_sureness sureness);
