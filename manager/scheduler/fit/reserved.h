/* What Reservations mean for a search. They close nodes to its job at HORIZON_NOW, and hold quota
 * against it. With none, each call returns at once. */
#pragma once

#include "manager/scheduler/fit/search.h"

/* Applies the Reservations afresh, for a run that starts at that time. True if other nodes are
 * closed or kept. For a start at `search->now`, it notes in `retry_at` and `window` what might get
 * round them. */
bool reserved_follow_start(struct search *search, int64_t starts_at);
/* The same, for a run that starts at any time from now until victims would have stopped. */
void reserved_allow_for_stops(struct search *search);
/* The first time after that start at which one of those in the way has ended; or CLOCK_NEVER. */
int64_t reserved_next_opening(const struct search *search);

/* When the lead time begins of the first of those in the way; INT64_MIN if there is none. */
int64_t reserved_first_notice(const struct search *search);

/* Whether nodes of the cluster that are kept for the job have room for one of its pods. */
bool reserved_has_room(const struct search *search, const struct capacity *cluster);
/* Whether the claim would keep the job from what is kept for its queue. */
bool reserved_overrides(const struct search *search, struct claim *claim);
