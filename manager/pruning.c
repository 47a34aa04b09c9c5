#include "manager/pruning.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/timer.h"
#include "manager/store/audit_table.h"
#include "manager/store/job_usage_table.h"
#include "manager/store/usage_table.h"

#define INTERVAL CLOCK_MINUTE
#define PAUSE (CLOCK_SECOND / 20) /* between the batches of a backlog */

struct pruning {
    struct store *store;
    int64_t keep_audit;
    int64_t keep_usage;
    struct timer *timer;
};

static void prune(void *context)
{
    struct pruning *pruning = context;
    int64_t keep = pruning->keep_audit;
    struct error error;
    int pruned = audit_table_prune(pruning->store, clock_date_before(keep), &error);
    if (pruned == 0 && pruning->keep_usage)
        pruned = usage_table_prune(pruning->store, clock_date_before(pruning->keep_usage), &error);
    if (pruned == 0 && pruning->keep_usage)
        pruned =
            job_usage_table_prune(pruning->store, clock_steady() - pruning->keep_usage, &error);
    if (pruned < 0)
        log_warning("cannot delete old records: %s", error.message);
    int64_t pause = keep < CLOCK_SECOND ? CLOCK_SECOND : keep < INTERVAL ? keep : INTERVAL;
    timer_start(pruning->timer, pruned > 0 ? PAUSE : pause);
}

struct pruning *pruning_start(struct event_base *loop, struct store *store, int64_t keep_audit,
                              int64_t keep_usage)
{
    struct pruning *pruning = memory_allocate(sizeof *pruning);
    *pruning = (struct pruning){store, keep_audit, keep_usage, timer_new(loop, prune, pruning)};
    timer_start(pruning->timer, CLOCK_SECOND);
    return pruning;
}

void pruning_stop(struct pruning *pruning)
{
    if (!pruning)
        return;
    timer_destroy(pruning->timer);
    free(pruning);
}
