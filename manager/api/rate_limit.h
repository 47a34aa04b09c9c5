/* How many requests each token may make: a bucket that fills at the rate, and holds two seconds'
 * worth so that a burst gets through. It reads no clock. */
#pragma once

#include <stdint.h>

#include "common/base/error.h"

struct rate_limit;

/* A rate of 0 sets no limit. */
struct rate_limit *rate_limit_create(int64_t per_second);
/* Accepts NULL. */
void rate_limit_destroy(struct rate_limit *limit);

/* Counts a request, or refuses it with ERROR_THROTTLED. `holder` names a credential that has been
 * checked, so that strangers take no memory. `now` is monotonic. */
int rate_limit_take(struct rate_limit *limit, const char *holder, int64_t now, struct error *error);
