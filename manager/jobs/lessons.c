#include "manager/jobs/lessons.h"

#include "manager/store/lesson_table.h"

/* One that goes on from where another stopped shows only a part of its job's time. */
static bool ran_whole_job(const struct attempt_row *attempt, const struct job_step *step)
{
    return step->job_before.time_used == 0 && attempt->placement.skipped_pods == 0 &&
           (attempt->life.progress == JOB_SUCCEEDED || attempt->life.cause == CAUSE_OUT_OF_TIME);
}

/* Its pods were at work until it ended, which cannot be said after the other causes. */
static bool was_working(enum stop_cause cause)
{
    return cause == CAUSE_NONE || cause == CAUSE_PREEMPTED || cause == CAUSE_DRAINED ||
           cause == CAUSE_HELD || cause == CAUSE_DELETED || cause == CAUSE_OUT_OF_TIME;
}

/* An early failure or stop says nothing of how long such jobs need, and a run of crashes would make
 * the mended job seem short. A late one does show that the estimate was too low, and a user must
 * not be able to hide that by having jobs fail. */
int lessons_draw(struct jobs *jobs, const struct attempt_row *attempt, const struct job_step *step,
                 struct error *error)
{
    const struct lifecycle_attempt *life = &attempt->life;
    const struct placement *placement = &attempt->placement;
    bool ends_now = step->attempt_before.charged && !lifecycle_is_ending(&step->attempt_before) &&
                    lifecycle_is_ending(life);
    /* An end that is heard of as a cluster comes back may have been at any time since it left. */
    if (!ends_now || step->event.type == EVENT_CONCLUDE ||
        !jobs_cluster(jobs, attempt->cluster)->online || !was_working(life->cause) ||
        !placement->namespace || !placement->queue)
        return 0;
    bool was_seen_running = step->attempt_before.started_at != CLOCK_NEVER;
    int64_t ran_for = step->event.now - (was_seen_running ? life->started_at : life->placed_at);
    bool overran = was_seen_running && placement->run_time.basis != RUN_UNKNOWN &&
                   ran_for > placement->run_time.length;
    if (!overran && !ran_whole_job(attempt, step))
        return 0;
    scheduler_learn(jobs_scheduler(jobs), placement, ran_for);
    return lesson_table_add(jobs_store(jobs), placement, ran_for, error);
}

static void teach(void *scheduler, const struct placement *placement, int64_t ran_for)
{
    scheduler_learn(scheduler, placement, ran_for);
}

int lessons_replay(struct store *store, struct scheduler *scheduler, struct error *error)
{
    return lesson_table_scan(store, teach, scheduler, error);
}
