/* Tells when an attempt's pods have all been silent for too long. It looks at their logs from time
 * to time, and counts from the look that last found a change. So it is never early, and no step of
 * the machine's clock misleads it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/base/map.h"

struct event_base;
struct silence_watch;

/* `pods` holds each `struct local_pod`, and must outlive the watch. `changed` is called from the
 * loop when a stall begins or ends. */
struct silence_watch *silence_watch_start(struct event_base *loop, const struct map *pods,
                                          int64_t timeout, void (*changed)(void *context),
                                          void *context);
/* These two accept NULL. */
void silence_watch_destroy(struct silence_watch *watch);
bool silence_watch_is_stalled(const struct silence_watch *watch);
