/* How well an assignment of flavors serves a job, by its queue's flavorFungibility. Private to this
 * folder.
 *
 * Each choice of a flavor is graded by the worst of its resources, and the grades are added up. A
 * choice at which the queue lets the search stop counts as ideal. So the first of the assignments
 * with the lowest grade is the one that Kueue reaches by going through each group's flavors. */
#pragma once

#include <limits.h>

#include "manager/scheduler/fit/search.h"

/* What it takes to get a resource, from the gentlest. */
enum upheaval {
    UPHEAVAL_NONE,
    UPHEAVAL_WAITS, /* for shrinks, or for what is ending already */
    UPHEAVAL_EVICTS_OTHERS,
    UPHEAVAL_EVICTS_OWN
};

/* Upheaval and the height of borrowing, in the order of the queue's preference. */
struct grade {
    int major;
    int minor;
};

#define GRADE_WORST ((struct grade){INT_MAX, INT_MAX})

/* Both are for the selected flavors, and for usage as it is before any victim has gone. */
struct grade grade_plan(const struct search *search, const struct plan *plan);
/* No plan that must wait has a lower grade, unless it is gentler than `least`. */
struct grade grade_at_best(const struct search *search, enum upheaval least);

/* Negative if `left` is the better. */
int grade_compare(struct grade left, struct grade right);
bool grade_is_ideal(struct grade grade);
