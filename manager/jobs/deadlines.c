#include "manager/jobs/deadlines.h"

#include <stdlib.h>

#include "manager/jobs/loader.h"
#include "manager/jobs/parts.h"
#include "manager/jobs/start_check.h"
#include "manager/jobs/transition.h"

enum {
    STEP_ATTEMPTS = 32
};
#define DOUBT_RECHECK (5 * CLOCK_SECOND)

struct deadlines {
    struct jobs *jobs;
    int64_t first; /* no attempt is due before this */
};

static int check_deadline(struct jobs *jobs, const char *id, struct error *error)
{
    SCOPED(attempt_index_close) struct attempt *attempt = NULL;
    if (attempt_index_open(jobs->attempts, id, &attempt, error) < 0)
        return -1;
    if (!attempt)
        return 0;
    struct attempt_row *row = &attempt->row;
    bool doubted = row->doubt != DOUBT_NONE && row->life.charged;
    /* With the cluster out of touch, the pods may well have been bound. */
    bool is_in_touch = jobs_cluster(jobs, row->cluster)->online && !doubted;
    SCOPED_FREE char *trouble = is_in_touch ? start_check_explain(row) : NULL;
    /* It is stored in any case, since its row says that it is due. */
    struct transition transition = {
        .event.type = EVENT_TIMER, .news = NEWS_OF_ATTEMPT, .message = trouble};
    transition.event.start = trouble                                      ? START_STUCK
                             : is_in_touch && start_check_is_settled(row) ? START_SETTLED
                                                                          : START_UNCLEAR;
    /* The attempt may have ended long before its deadline, and a later one be running. */
    if (doubted && row->life.end_deadline < clock_steady() + DOUBT_RECHECK)
        row->life.end_deadline = clock_steady() + DOUBT_RECHECK;
    return transition_apply(jobs, attempt->job, attempt, &transition, error);
}

static int do_duty(void *context, int64_t *again, struct error *error)
{
    struct deadlines *deadlines = context;
    struct store *store = deadlines->jobs->store;
    int64_t now = clock_steady();
    if (now >= deadlines->first) {
        SCOPED(attempt_ids_release) struct attempt_ids ids = {0};
        if (attempt_table_due(store, now, STEP_ATTEMPTS, &ids, error) < 0)
            return -1;
        for (size_t index = 0; index < ids.count; index++)
            if (check_deadline(deadlines->jobs, ids.items[index], error) < 0)
                return -1;
        if (attempt_table_first_due(store, &deadlines->first, error) < 0)
            return -1;
    }
    *again = rounds_time_of(deadlines->first);
    return 0;
}

static int follow_change(void *context, const struct job_change *change, struct error *error)
{
    (void)error;
    struct deadlines *deadlines = context;
    int64_t due = change->attempt ? lifecycle_due_time(&change->attempt->row.life) : CLOCK_NEVER;
    if (due < deadlines->first)
        deadlines->first = due;
    return 0;
}

static void follow_commit(void *context, const struct error *failure)
{
    struct deadlines *deadlines = context;
    if (failure)
        deadlines->first = 0;
}

struct deadlines *deadlines_create(struct jobs *jobs)
{
    struct deadlines *deadlines = memory_allocate(sizeof *deadlines);
    deadlines->jobs = jobs;
    rounds_add(jobs->rounds, (struct duty){DUTY_UPKEEP, do_duty, deadlines});
    stream_subscribe(jobs->stream, (struct stream_subscriber){deadlines, .record = follow_change});
    store_on_commit(jobs->store, follow_commit, deadlines);
    return deadlines;
}

void deadlines_destroy(struct deadlines *deadlines)
{
    store_forget(deadlines->jobs->store, deadlines);
    free(deadlines);
}
