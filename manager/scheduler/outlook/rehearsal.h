/* One look ahead: it lists the first jobs of each queue, makes a timetable of them and plays that,
 * all in slices. What changes meanwhile may be missed, or counted twice. Private to this folder. */
#pragma once

#include "manager/scheduler/fit/search.h"
#include "manager/scheduler/order/lines.h"
#include "manager/scheduler/outlook/habits.h"
#include "manager/scheduler/outlook/hindsight.h"

struct rehearsal;

/* A job that has not been submitted. It is all borrowed. */
struct rehearsal_guest {
    const struct shape *shape;
    const struct routing *routing;
    struct run_time run_time;
    size_t ahead; /* how many jobs would be before it */
};

#define REHEARSAL_GUEST_ID INT64_MAX

/* `guest` may be NULL. */
struct rehearsal *rehearsal_create(const struct search_grounds *grounds, struct lines *lines,
                                   struct habits *habits, const struct rehearsal_guest *guest,
                                   int64_t now);
/* Accepts NULL. */
void rehearsal_destroy(struct rehearsal *rehearsal);

/* Goes on until the work reaches `limit`, and is true once it is finished. It cuts itself short to
 * keep near `allowance` in all. The configuration must not have been rebuilt since its creation. */
bool rehearsal_step(struct rehearsal *rehearsal, int64_t limit, int64_t allowance);

/* The rest is for one that is finished, whatever has changed since. Each fills in the source, the
 * time and the size class, and gives NULL; or gives the reason why there is no estimate. */

/* False if it has not listed the job, or did not get as far as its start. */
bool rehearsal_find_job(const struct rehearsal *rehearsal, int64_t id, struct raw_start *start,
                        const char **reason);
/* For any other job of `start->queue`, with so many before it. */
const char *rehearsal_find_place(const struct rehearsal *rehearsal, size_t ahead,
                                 struct raw_start *start);

/* Whether another queue that could want the promise's quota or cluster had a job ahead of it, which
 * this one may not have planned around. Also true if some queues were not listed. */
bool rehearsal_has_rival(const struct rehearsal *rehearsal, struct claim *promise);

#define REHEARSAL_NO_WAY "no cluster that is usable now could run it within its quota"
