/* Sizes jobs again after an edit that bears on them, a few at a time. A review survives a restart.
 * Placed jobs are included, because their shape counts again if they are evicted. Private to this
 * folder. */
#pragma once

#include "manager/jobs/jobs.h"

struct reviews;

/* Which jobs a review is for. These are stored, so they never change. */
enum review_reason {
    REVIEW_ALL = 1 << 0,
    REVIEW_NEEDS = 1 << 1,    /* those that need an object */
    REVIEW_GATED = 1 << 2,    /* those that could not be sized or mirrored */
    REVIEW_AWAITING = 1 << 3, /* those that await a cluster */
};

struct reviews *reviews_create(struct jobs *jobs);
void reviews_destroy(struct reviews *reviews);
/* Goes on with those that were under way. Call it once the jobs are loaded. */
int reviews_load(struct reviews *reviews, struct error *error);

/* Of one namespace's jobs, or with "" of all. It takes the first step at once, which in a short
 * queue is also the last. */
int reviews_request(struct reviews *reviews, const char *namespace, unsigned reasons,
                    struct error *error);
/* True if the job's shape may be out of date, so that nothing may be done on the strength of it. */
bool reviews_cover(const struct reviews *reviews, int64_t job_id);
