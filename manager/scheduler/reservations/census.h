/* A walk over all attempts, in slices. It finds when each node should come free, and which jobs are
 * expected to run into each Reservation. Private to this folder. */
#pragma once

#include "manager/scheduler/charges/admitted.h"
#include "manager/scheduler/reservations/reservation.h"

/* Start from {0}. */
struct census {
    struct scheduler_attempt *next;
    struct map *free_times; /* a time_list for each cluster, by name */
};

void census_release(struct census *census);

/* Sets each Reservation's overruns to none. */
void census_begin(struct census *census, struct admitted *admitted,
                  const reservation_list *reservations, int64_t *work);
/* Goes on until `*work` reaches `limit`. True once it is complete. */
bool census_continue(struct census *census, const reservation_list *reservations, int64_t now,
                     int64_t *work, int64_t limit);
/* Call it before an attempt is freed. */
void census_forget(struct census *census, struct scheduler_attempt *attempt);

const time_list *census_free_times(const struct census *census, const struct capacity *cluster);
