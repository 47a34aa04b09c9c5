/* One try of one waiting job: a search, and whatever follows from its outcome. */
#pragma once

#include "manager/scheduler/fit/search.h"
#include "manager/scheduler/order/lines.h"
#include "manager/scheduler/support/allowance.h"

struct turn_context {
    const struct search_grounds *grounds;
    struct lines *lines;
    struct agenda *agenda;
    struct setback_records *setbacks;
    struct allowance *promising; /* for working out promises */
    uint64_t layout;             /* counts the changes of nodes and configuration, from 1 */
    int64_t now;
};

/* It borrows from the job, and from `shape`, which is the job's. */
struct search_subject turn_subject(const struct scheduler_job *job, const struct shape *shape);

/* For the job that lines_next() gave. True if it can start, and then the caller must remove the job
 * and release `placement`. Otherwise it may have been given a claim, and others been evicted. */
bool turn_take(const struct turn_context *context, struct scheduler_job *job, bool may_borrow,
               struct placement *placement);
