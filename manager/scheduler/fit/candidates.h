/* Which attempts a job may preempt. They are read in order as they are needed, so that
 * taking one victim costs the same however many attempts run. */
#pragma once

#include "manager/scheduler/fit/search.h"

/* A queue whose attempts may be preempted: the job's own, or one that borrows in its cohort. */
struct donor {
    struct queue *queue;
    int64_t ceiling; /* the highest priority that may be preempted there */
    /* For another queue, its quotas that were borrowing what the job is short of. */
    ARRAY(const struct quota *) borrowed;
};

struct candidates {
    struct search *search;
    bool within_nominal;   /* the job must end up not borrowing */
    charge_list contested; /* its charges that are short, or all of them if only room is */
    ARRAY(struct donor) donors;
};

/* For the search's selected flavors, and usage as it is now. */
void candidates_find(struct candidates *candidates, struct search *search, bool within_nominal);
/* For a job that preempts nobody, and only takes back growth. */
void candidates_find_none(struct candidates *candidates, struct search *search);
void candidates_release(struct candidates *candidates);

/* Whether there is one on any cluster. An attempt counts here even if it is stopping. */
bool candidates_exist(const struct candidates *candidates);
/* A donor's candidates on one cluster, in the order of admitted_compare(); NULL past the last.
 * With `to_shrink`, only those that have pods to give up. Where a minimum run time rules one out,
 * that is noted in the search. */
struct scheduler_attempt *candidates_first(const struct candidates *candidates,
                                           const struct donor *donor, struct capacity *cluster,
                                           bool to_shrink);
struct scheduler_attempt *candidates_next(const struct candidates *candidates,
                                          const struct donor *donor,
                                          struct scheduler_attempt *previous, bool to_shrink);

/* As victims are lifted, another queue may cease to borrow, and its attempts are then safe. */
bool candidates_donor_is_liable(const struct candidates *candidates, const struct donor *donor);
bool candidates_is_liable(const struct candidates *candidates, struct scheduler_attempt *attempt);

/* Whether the job stays within what its queue, or a cohort that `other` is outside of, owns. */
bool candidates_job_is_entitled(const struct search *search, const struct account *other);
