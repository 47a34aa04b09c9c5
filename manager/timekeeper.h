/* Keeps the manager's steady clock and its calendar (see common/base/clock.h) across restarts. */
#pragma once

#include <stdint.h>

#include "common/base/error.h"

struct event_base;
struct store;
struct timekeeper;

/* Sets the clocks to go on from where this store's last manager left them, so it comes before
 * whatever reads a stored time. */
struct timekeeper *timekeeper_start(struct event_base *loop, struct store *store,
                                    struct error *error);
/* Accepts NULL. */
void timekeeper_stop(struct timekeeper *keeper);

/* Only sets the clocks, and stores nothing. `noted_at` may be NULL. It gets the last steady instant
 * that the store has noted, or 0; for a backup that is when it was made. */
int timekeeper_resume(struct store *store, int64_t *noted_at, struct error *error);
