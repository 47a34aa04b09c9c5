/* What a running attempt could grow into: quota and room that nothing holds, and that no waiting
 * job could use. Like a search, this changes nothing that outlasts its end. */
#pragma once

#include "manager/scheduler/fit/search.h"

struct spare_room;

/* For an attempt that may be resized. NULL if it cannot have even one more pod. */
struct spare_room *spare_room_begin(const struct search_grounds *grounds,
                                    struct scheduler_attempt *attempt, int64_t now);
/* Accepts NULL. */
void spare_room_end(struct spare_room *spare);

/* Leaves to a waiting job whatever it could use. Call this for each before the next. */
void spare_room_cede(struct spare_room *spare, const struct search_subject *rival);
/* The most pods that it can add. The spots name its placement's pod sets; the caller frees them. */
spot_list spare_room_fill(struct spare_room *spare);
