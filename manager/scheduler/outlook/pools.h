/* The quotas and clusters that a timetable's pools stand for. It must not be used after a rebuild
 * of the configuration. Private to this folder. */
#pragma once

#include "manager/scheduler/fit/search.h"
#include "manager/scheduler/outlook/habits.h"
#include "manager/scheduler/outlook/timetable.h"

/* For pods that have been told to stop: Kubernetes' default grace. */
#define POOLS_SHORT_STOP (30 * CLOCK_SECOND)

struct pools;

struct pools *pools_create(struct timetable *timetable, int64_t *work);
/* Accepts NULL. */
void pools_destroy(struct pools *pools);

/* Gives a line the ways in which the search's job could start, once enough has ended. The search
 * must ignore the Reservations. False if
 * there are none. */
bool pools_add_ways(struct pools *pools, struct search *search,
                    const reservation_list *reservations, size_t line);

/* Reads what is free in each pool, and what the next attempts to end will give back. It comes last.
 * Gives the time from which ends were left out, or CLOCK_NEVER. */
int64_t pools_fill(struct pools *pools, const struct search_grounds *grounds,
                   struct habits *habits);
