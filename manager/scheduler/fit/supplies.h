/* The order in which a job takes its candidates. Private to this folder.
 *
 * Without fair sharing they go by tier, then by admitted_compare(). With it, the next is from the
 * branch with the highest share, counting the job in its own. A first round takes only those whose
 * loss leaves their branch's share no lower than that of the job's. A second takes one more from
 * each queue whose branch's share is still the higher. */
#pragma once

#include "manager/scheduler/fit/candidates.h"

/* One donor's candidates. */
struct supply {
    struct candidate_cursor first;
    struct candidate_cursor next;
};

struct supplies {
    const struct candidates *candidates;
    ARRAY(struct supply) list;
    bool is_second_round;
};

/* `cluster` and `to_shrink` are as for candidates_first(). */
void supplies_open(struct supplies *supplies, const struct candidates *candidates,
                   struct capacity *cluster, bool to_shrink);
void supplies_release(struct supplies *supplies);
bool supplies_are_empty(const struct supplies *supplies);

/* NULL if there are no more. The caller takes each before it asks for the next, since that changes
 * who borrows. None is given whose booking is lifted. */
struct scheduler_attempt *supplies_next(struct supplies *supplies);
