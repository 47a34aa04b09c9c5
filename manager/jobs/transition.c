#include "manager/jobs/transition.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "common/model/marks.h"
#include "manager/jobs/avoidance.h"
#include "manager/jobs/lessons.h"
#include "manager/jobs/loader.h"
#include "manager/jobs/parts.h"

enum {
    LONGEST_MESSAGE = 1024,
    LONGEST_REASON = 128
};

static char *describe_stop(const struct attempt_row *attempt, const char *detail)
{
    const char *cluster = attempt->cluster;
    const char *colon = *detail ? ": " : "";
    switch (attempt->life.cause) {
    case CAUSE_HELD:
        return text_copy("held; `ferry resume` queues it again");
    case CAUSE_DELETED:
        return text_copy("the job was deleted");
    case CAUSE_REFUSED:
    case CAUSE_INVALID:
        return text_format("cluster %s refused it%s%s", cluster, colon, detail);
    case CAUSE_VANISHED:
        return text_format("its copy on cluster %s disappeared, and not by Ferry's order%s%s",
                           cluster, colon, detail);
    case CAUSE_DISTURBED:
        return text_format("its copy on cluster %s was interfered with%s%s", cluster, colon,
                           detail);
    case CAUSE_DATA_LOST:
        return text_format("cluster %s lost track of it%s%s", cluster, colon, detail);
    case CAUSE_NODE_FAILURE: {
        SCOPED_FREE char *incident = pod_failure_describe(attempt->incident);
        return text_format("it failed on cluster %s, where %s", cluster, incident);
    }
    case CAUSE_STALLED:
        return text_format("no pod wrote any output on cluster %s for %s", cluster,
                           clock_format_duration(attempt->placement.stall_timeout).text);
    case CAUSE_OUT_OF_TIME:
        return text_copy("it ran past its time limit");
    case CAUSE_RESTORED:
        if (attempt->doubt == DOUBT_UNSEEN)
            return text_format("another manager took over, and found that cluster %s does not have "
                               "the job; it goes back to its place in the queue",
                               cluster);
        return text_format(
            "the manager was restored from a backup, and the job is no longer on cluster %s, so it "
            "may have ended since; if it is held, `ferry resume` runs it again",
            cluster);
    default:
        return text_copy(detail);
    }
}

/* This and the next two return whether they changed anything. */
static bool set_text(char **slot, const char *text, size_t limit)
{
    char cut[LONGEST_MESSAGE];
    text_store(cut, limit, text ? text : "");
    if (text_equal(*slot, cut))
        return false;
    text_replace(slot, cut);
    return true;
}

static bool set_words(struct attempt_row *attempt, const char *reason, const char *message)
{
    bool is_new_reason = set_text(&attempt->reason, reason, LONGEST_REASON);
    return set_text(&attempt->message, message, LONGEST_MESSAGE) || is_new_reason;
}

/* An attempt keeps the words for why it ended, or was stopped. Until then it has the worker's. */
static bool update_words(struct attempt_row *attempt, const struct job_step *step,
                         const struct transition *transition)
{
    if (step->effects.stopping) {
        SCOPED_FREE char *message =
            transition->words
                ? text_copy(transition->words)
                : describe_stop(attempt, transition->message ? transition->message : "");
        return set_words(attempt, lifecycle_cause_name(attempt->life.cause), message);
    }
    bool has_workers_words =
        step->event.type == EVENT_REPORT && !job_state_is_finished(step->attempt_before.progress) &&
        (job_state_is_finished(attempt->life.progress) ||
         step->attempt_before.order == ORDER_RUN) &&
        (step->attempt_before.verdict != VERDICT_PENDING || transition->reason);
    return has_workers_words && set_words(attempt, transition->reason, transition->message);
}

static void update_charge(struct scheduler *scheduler, struct attempt *attempt,
                          const struct lifecycle_attempt *before)
{
    const struct lifecycle_attempt *life = &attempt->row.life;
    if (!before->charged)
        return;
    enum stop_cause cause = before->order == ORDER_RUN ? life->cause : CAUSE_NONE;
    if (cause == CAUSE_REFUSED || cause == CAUSE_START_TIMEOUT)
        scheduler_attempt_note_false_start(scheduler, attempt->charge, clock_steady());
    if (!life->charged) {
        scheduler_attempt_remove(scheduler, TAKE(attempt->charge));
    } else if (!lifecycle_is_ending(before) && lifecycle_is_ending(life)) {
        scheduler_attempt_set_stopping(scheduler, attempt->charge);
        attempt->stuck = false;
    }
}

static int save_attempt(struct jobs *jobs, struct attempt *attempt, const struct job_change *change,
                        struct error *error)
{
    const struct attempt_row *row = &attempt->row;
    update_charge(jobs->scheduler, attempt, &change->step.attempt_before);
    attempt_index_refile(attempt);
    if (lessons_draw(jobs, row, &change->step, error) < 0)
        return -1;
    if (change->step.event.type == EVENT_PLACE)
        return attempt_table_insert(jobs->store, row, error) < 0
                   ? -1
                   : payload_table_save(jobs->store, row->job_id, change->payload, error);
    if (change->step.effects.release && payload_table_delete(jobs->store, row->job_id, error) < 0)
        return -1;
    /* One that has been removed stays only as its origin's history. */
    int stays =
        row->life.order == ORDER_NONE ? objects_exists(jobs->objects, row->origin_id, error) : 1;
    if (stays < 0)
        return -1;
    return stays ? attempt_table_update(jobs->store, row, error)
                 : attempt_table_delete(jobs->store, row->id, error);
}

/* A job keeps off the node that failed it. If there is none, or the job had no way round it, it
 * keeps off the cluster for a while, so that it does not use up its recoveries in a moment. */
static int keep_away(struct jobs *jobs, struct job *job, const struct job_change *change,
                     const struct transition *transition, struct error *error)
{
    const struct attempt_row *attempt = &change->attempt->row;
    const struct job_step *step = &change->step;
    bool blames_node =
        step->job_after.recoveries > step->job_before.recoveries && attempt->incident;
    if (!step->effects.back_off ||
        (blames_node && !avoidance_add_node(&job->row, attempt->cluster, attempt->incident->node)))
        return 0;
    const struct avoidance_cause cause = {attempt->cluster, attempt->message,
                                          step->effects.back_off, transition->denied};
    const char *last_denial = avoidance_add(&job->row, &cause);
    return last_denial ? transition_warn(jobs, *change, "Denied", last_denial, error) : 0;
}

static int save_job(struct jobs *jobs, struct job *job, const struct job_change *change,
                    const struct transition *transition, struct error *error)
{
    const struct job_step *step = &change->step;
    if (change->attempt && keep_away(jobs, job, change, transition, error) < 0)
        return -1;
    if (step->attempt_after.created && !step->attempt_before.created)
        avoidance_forget_denials(&job->row, step->cluster);
    /* Once it is adopted, placed or held, where it once ran does not matter. */
    free(TAKE(job->row.awaited_cluster));
    return job_state_is_finished(job->row.life.state) ? roster_retire(job, error)
                                                      : roster_save(job, error);
}

static void take_step(struct job *job, struct attempt *attempt, struct job_step *step)
{
    step->event.now = clock_steady();
    step->has_job = job;
    if (job)
        step->job_before = job->row.life;
    if (attempt)
        step->attempt_before = attempt->row.life;
    step->effects = lifecycle_step(job ? &job->row.life : NULL, attempt ? &attempt->row.life : NULL,
                                   &step->event);
    if (job)
        step->job_after = job->row.life;
    if (!attempt)
        return;
    const char *queue = attempt->row.placement.cluster_queue;
    step->attempt_after = attempt->row.life;
    step->cluster = attempt->row.cluster;
    step->cluster_queue = queue ? queue : "";
}

static int step_and_store(struct jobs *jobs, struct job *job, struct attempt *attempt,
                          const struct transition *transition, struct job_change *change,
                          struct error *error)
{
    struct job_step *step = &change->step;
    loader_note(jobs->loader, job ? job->row.id : 0, attempt);
    take_step(job, attempt, step);
    bool has_new_words = attempt && update_words(&attempt->row, step, transition);
    bool saves_attempt =
        attempt && (has_new_words || step->effects.send_order ||
                    (transition->news & (NEWS_OF_ATTEMPT | NEWS_OF_STATUS)) ||
                    !lifecycle_attempt_equal(&step->attempt_before, &step->attempt_after));
    bool saves_job = job && ((transition->news & NEWS_OF_JOB) ||
                             !lifecycle_job_equal(&step->job_before, &step->job_after) ||
                             (job->row.avoidance_count && saves_attempt));
    if (!saves_attempt && !saves_job) {
        loader_cancel_note(jobs->loader);
        return 0;
    }
    change->shows = has_new_words || (transition->news & NEWS_OF_STATUS) ||
                    step->effects.stopping || step->job_before.state != step->job_after.state;
    rounds_wake(jobs->rounds);
    stream_prepare(jobs->stream, change);
    if ((saves_attempt && save_attempt(jobs, attempt, change, error) < 0) ||
        (saves_job && save_job(jobs, job, change, transition, error) < 0))
        return -1;
    return stream_record(jobs->stream, change, error);
}

static bool is_hopeless(struct jobs *jobs, const struct job *job)
{
    const struct roster_entry *entry = roster_find(jobs->roster, job->row.id);
    return entry && entry->queued && scheduler_job_is_hopeless(jobs->scheduler, entry->queued);
}

int transition_apply(struct jobs *jobs, struct job *job, struct attempt *attempt,
                     const struct transition *transition, struct error *error)
{
    SCOPED(roster_close) struct job *open_job = NULL;
    SCOPED(attempt_index_close)
    struct attempt *open_attempt = attempt ? attempt_index_keep_open(attempt) : NULL;
    if (job && roster_open(jobs->roster, job->row.id, &open_job, error) < 0)
        return -1;
    struct job_change change = transition->origin ? stream_change_of_origin(transition->origin, job)
                                                  : stream_change_of_attempt(attempt);
    change.type = JOB_STEPPED;
    change.attempt = open_attempt;
    change.step.event = transition->event;
    change.payload = transition->payload;
    int result = step_and_store(jobs, open_job, attempt, transition, &change, error);
    if (result == 0 && job && change.step.effects.back_off == CLOCK_NEVER && is_hopeless(jobs, job))
        result = transition_apply(jobs, job, attempt,
                                  &(struct transition){.event.type = EVENT_GIVE_UP}, error);
    if (attempt && attempt->job && !attempt->row.life.charged)
        TAKE(attempt->job)->attempt = NULL;
    return result;
}

int transition_warn(struct jobs *jobs, struct job_change subject, const char *reason,
                    const char *message, struct error *error)
{
    subject.type = JOB_WARNING;
    subject.reason = reason;
    subject.message = message;
    return stream_record(jobs->stream, &subject, error);
}

int transition_edit_hold(struct jobs *jobs, const struct job *job, bool hold, struct error *error)
{
    SCOPED(object_release) struct object origin = {0};
    int found = objects_find_id(jobs->objects, job->row.origin_id, &origin, error);
    if (found <= 0)
        return found;
    struct job_change change = stream_change_of_origin(&origin, job);
    change.type = JOB_EDITED;
    stream_prepare(jobs->stream, &change);
    tree_set_string(origin.body, hold ? "true" : NULL, "metadata", "annotations", ANNOTATION_HOLD);
    if (objects_put(jobs->objects, &origin, error) < 0)
        return -1;
    return stream_record(jobs->stream, &change, error);
}
