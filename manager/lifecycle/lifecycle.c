#include "manager/lifecycle/lifecycle.h"

#include <stdlib.h>

#include "common/base/log.h"
#include "common/base/text.h"

/* The worker's operator gets the first chance to enforce a job's own deadline, since it keeps the
 * logs and says more. */
#define DEADLINE_SLACK (10 * CLOCK_SECOND)

#define TO(state) (1U << (state))
static const unsigned transitions[] = {
    [JOB_PENDING] = TO(JOB_PLACED) | TO(JOB_HELD) | TO(JOB_FAILED),
    [JOB_HELD] = TO(JOB_PENDING),
    [JOB_PLACED] = TO(JOB_RUNNING) | TO(JOB_STOPPING) | TO(JOB_SUCCEEDED) | TO(JOB_FAILED),
    [JOB_RUNNING] = TO(JOB_STOPPING) | TO(JOB_SUCCEEDED) | TO(JOB_FAILED),
    [JOB_STOPPING] = TO(JOB_PENDING) | TO(JOB_HELD) | TO(JOB_SUCCEEDED) | TO(JOB_FAILED),
    [JOB_SUCCEEDED] = 0,
    [JOB_FAILED] = 0,
};

static const struct {
    const char *name;
    int64_t back_off;
    bool uses_retry;
    bool fails_job;
    bool refunds_time; /* the cluster wasted the attempt, so the job's time limit is spared */
    bool is_recovery;
    bool limits_grace;
} causes[] = {
    [CAUSE_NONE] = {.name = ""},
    [CAUSE_PREEMPTED] = {.name = "Preempted", .limits_grace = true},
    [CAUSE_DRAINED] = {.name = "Drained", .limits_grace = true},
    [CAUSE_HELD] = {.name = "Held"},
    [CAUSE_DELETED] = {.name = "Deleted"},
    [CAUSE_REFUSED] = {.name = "Refused", .back_off = 5 * CLOCK_SECOND},
    [CAUSE_INVALID] = {.name = "Invalid", .back_off = CLOCK_NEVER},
    [CAUSE_START_TIMEOUT] = {.name = "StartTimeout",
                             .back_off = CLOCK_MINUTE,
                             .refunds_time = true},
    [CAUSE_VANISHED] = {.name = "Vanished", .back_off = 2 * CLOCK_SECOND, .uses_retry = true},
    [CAUSE_DISTURBED] = {.name = "Disturbed", .back_off = 2 * CLOCK_SECOND, .uses_retry = true},
    [CAUSE_CLUSTER_LOST] = {.name = "ClusterLost", .refunds_time = true},
    [CAUSE_OUT_OF_TIME] = {.name = "DeadlineExceeded", .fails_job = true},
    [CAUSE_DATA_LOST] = {.name = "WorkerDataLost",
                         .back_off = 2 * CLOCK_SECOND,
                         .refunds_time = true},
    [CAUSE_RESTORED] = {.name = "Restored", .refunds_time = true},
    [CAUSE_BROKEN] = {.name = "BrokenGang",
                      .back_off = CLOCK_MINUTE,
                      .is_recovery = true,
                      .limits_grace = true},
    [CAUSE_NODE_FAILURE] = {.name = "NodeFailure",
                            .back_off = CLOCK_MINUTE,
                            .is_recovery = true,
                            .limits_grace = true},
    [CAUSE_STALLED] = {.name = "Stalled", .uses_retry = true, .limits_grace = true},
};

static const char *const order_names[] = {"run", "stop", "remove", "none"};

static void move(struct lifecycle_job *job, enum job_state to)
{
    if (job->state != to && !(transitions[job->state] & TO(to))) {
        log_error("a job may not go from %s to %s", job_state_name(job->state), job_state_name(to));
        abort();
    }
    job->state = to;
}

static int64_t earlier(int64_t left, int64_t right)
{
    return left < right ? left : right;
}

static int64_t after(int64_t instant, int64_t duration)
{
    return duration > CLOCK_NEVER - instant ? CLOCK_NEVER : instant + duration;
}

static void stop(struct lifecycle_attempt *attempt, enum stop_cause cause)
{
    if (attempt->order != ORDER_RUN)
        return;
    attempt->order = ORDER_STOP;
    attempt->cause = cause;
}

static void discard(struct lifecycle_attempt *attempt, enum stop_cause cause)
{
    stop(attempt, cause);
    if (attempt->order == ORDER_STOP)
        attempt->order = ORDER_REMOVE;
}

static void release(struct lifecycle_attempt *attempt, int64_t now)
{
    if (attempt->charged)
        attempt->ended_at = now;
    attempt->charged = false;
}

static void place(struct lifecycle_job *job, struct lifecycle_attempt *attempt,
                  const struct lifecycle_event *event)
{
    int64_t limit = event->place.time_limit;
    *attempt = (struct lifecycle_attempt){
        .order = ORDER_RUN,
        .progress = JOB_PLACED,
        .created = event->place.created,
        .charged = true,
        .recoveries_left = event->place.recovery_limit - job->recoveries,
        .start_timeout = event->place.start_timeout,
        .active_limit = event->place.active_limit,
        .placed_at = event->now,
        .started_at = CLOCK_NEVER,
        .stopped_at = CLOCK_NEVER,
        .ended_at = CLOCK_NEVER,
        .short_since = CLOCK_NEVER,
        .start_deadline = after(event->now, event->place.start_timeout),
        .end_deadline = limit == CLOCK_NEVER ? limit : after(event->now, limit - job->time_used),
        .remove_at = CLOCK_NEVER,
    };
    job->attempts = event->place.number;
    move(job, JOB_PLACED);
}

/* Its pods have found nodes, or some already run. */
static bool has_begun(const struct lifecycle_attempt *attempt)
{
    return attempt->created &&
           (attempt->start_deadline == CLOCK_NEVER || attempt->started_at != CLOCK_NEVER);
}

/* Returns whether the mirror's failure is the job's. */
static bool judge_failure(struct lifecycle_attempt *attempt, enum failure_blame blame)
{
    if (blame == BLAME_PROGRAM || attempt->recoveries_left <= 0) {
        attempt->verdict = VERDICT_NONE;
        return true;
    }
    stop(attempt, CAUSE_NONE);
    attempt->verdict = blame == BLAME_UNCLEAR ? VERDICT_PENDING : VERDICT_EXCUSED;
    if (attempt->verdict == VERDICT_EXCUSED && attempt->cause == CAUSE_NONE)
        attempt->cause = CAUSE_NODE_FAILURE;
    return false;
}

static void settle_verdict(struct lifecycle_attempt *attempt, enum failure_blame blame)
{
    if (attempt->verdict != VERDICT_PENDING)
        return;
    if (job_state_is_finished(attempt->progress))
        attempt->verdict = VERDICT_NONE;
    else if (judge_failure(attempt, blame))
        attempt->progress = JOB_FAILED;
}

static void end_short_spell(struct lifecycle_attempt *attempt, int64_t now)
{
    int64_t from =
        attempt->short_since > attempt->started_at ? attempt->short_since : attempt->started_at;
    if (now > from)
        attempt->time_lost += now - from;
    attempt->short_since = CLOCK_NEVER;
}

static void note_gang(struct lifecycle_attempt *attempt, const struct lifecycle_event *event)
{
    enum gang_state gang = lifecycle_is_ending(attempt) ? GANG_UNKNOWN : event->health.gang;
    if (gang == GANG_WHOLE)
        end_short_spell(attempt, event->now);
    else if (gang == GANG_SHORT_BUT_WORKING ||
             (gang == GANG_SHORT && attempt->short_since == CLOCK_NEVER))
        attempt->short_since = event->now;
}

static void note_stall(struct lifecycle_attempt *attempt, const struct lifecycle_event *event)
{
    if (attempt->order != ORDER_RUN || attempt->progress != JOB_RUNNING)
        return;
    stop(attempt, CAUSE_STALLED);
    attempt->short_since = earlier(attempt->short_since, event->now - event->report.stalled_for);
}

static void note_progress(struct lifecycle_attempt *attempt, const struct lifecycle_event *event)
{
    enum job_state progress = event->report.progress;
    bool had_begun = has_begun(attempt);
    if (event->report.mirror == MIRROR_PRESENT && !attempt->created) {
        attempt->created = true;
        attempt->start_deadline = after(event->now, attempt->start_timeout);
    }
    if (event->report.waits_anew && attempt->start_deadline != CLOCK_NEVER)
        attempt->start_deadline = after(event->now, attempt->start_timeout);
    if (event->report.bound)
        attempt->start_deadline = CLOCK_NEVER;
    bool begins = !had_begun && attempt->created && (has_begun(attempt) || progress != JOB_PLACED);
    if (begins && event->now > attempt->placed_at)
        attempt->end_deadline = after(attempt->end_deadline, event->now - attempt->placed_at);
    if (progress == JOB_PLACED || job_state_is_finished(attempt->progress))
        return;
    if (event->report.false_success) {
        stop(attempt, CAUSE_DISTURBED);
        attempt->verdict = VERDICT_EXCUSED;
    }
    bool is_spared = attempt->verdict == VERDICT_EXCUSED ||
                     (progress == JOB_FAILED && !judge_failure(attempt, event->health.blame));
    attempt->progress = is_spared ? JOB_RUNNING : progress;
    if (attempt->started_at == CLOCK_NEVER) {
        attempt->started_at = event->now;
        int64_t deadline = after(event->now + DEADLINE_SLACK, attempt->active_limit);
        attempt->end_deadline = earlier(attempt->end_deadline, deadline);
    }
}

/* An operator may call a job done when its leader is, while other ranks still write. */
static bool awaits_late_pods(const struct lifecycle_attempt *attempt,
                             const struct lifecycle_event *event)
{
    return attempt->progress == JOB_SUCCEEDED && !event->report.quiet &&
           event->report.finish_timeout > 0;
}

static void stop_late_pods(struct lifecycle_attempt *attempt)
{
    stop(attempt, CAUSE_NONE);
    attempt->end_deadline = CLOCK_NEVER;
}

static void observe_charged(struct lifecycle_attempt *attempt, const struct lifecycle_event *event)
{
    bool had_finished = job_state_is_finished(attempt->progress);
    note_progress(attempt, event);
    bool all_nodes_answered = event->report.quiet && event->health.blame == BLAME_UNCLEAR;
    settle_verdict(attempt, all_nodes_answered ? BLAME_PROGRAM : event->health.blame);
    bool finished = job_state_is_finished(attempt->progress);
    enum mirror_state mirror = event->report.mirror;
    if (awaits_late_pods(attempt, event)) {
        attempt->start_deadline = CLOCK_NEVER;
        if (!had_finished)
            attempt->end_deadline = after(event->now, event->report.finish_timeout);
    } else if (finished)
        stop_late_pods(attempt);
    else if (mirror == MIRROR_REFUSED)
        stop(attempt, event->report.permanent ? CAUSE_INVALID : CAUSE_REFUSED);
    else if (event->report.lost && !event->report.doubted)
        stop(attempt, CAUSE_DATA_LOST);
    else if (mirror == MIRROR_ABSENT || mirror == MIRROR_STOPPED)
        stop(attempt, event->report.doubted ? CAUSE_RESTORED : CAUSE_VANISHED);
    else if (event->report.disturbed)
        stop(attempt, CAUSE_DISTURBED);
    else if (event->report.stalled_for > 0)
        note_stall(attempt, event);
    note_gang(attempt, event);

    if (attempt->order == ORDER_RUN || !event->report.quiet)
        return;
    /* When it ended is not known, and a guess would be counted as usage. */
    bool undated = event->report.undated && !finished;
    release(attempt, undated ? attempt->placed_at : event->now);
    if (finished || mirror == MIRROR_STOPPED)
        attempt->remove_at = after(event->now, event->report.keep);
    else
        attempt->order = ORDER_REMOVE;
}

/* Another leader may have written it off, in which case it is to be stopped on its return. */
static bool outlives_its_end(const struct lifecycle_event *event)
{
    return event->report.doubted && event->report.mirror == MIRROR_PRESENT &&
           !job_state_is_finished(event->report.progress);
}

static void observe(struct lifecycle_attempt *attempt, const struct lifecycle_event *event)
{
    bool removing = attempt->order == ORDER_REMOVE;
    enum mirror_state mirror = event->report.mirror;
    bool gone = (mirror == MIRROR_ABSENT || mirror == MIRROR_REFUSED) && event->report.quiet;
    if (attempt->charged)
        observe_charged(attempt, event);
    if (attempt->charged)
        return;
    /* A removal is confirmed only after it was ordered, because the order is also what lets the
     * agent forget the attempt. */
    if (removing && gone)
        attempt->order = ORDER_NONE;
    else if (attempt->order == ORDER_NONE ? !gone : gone || outlives_its_end(event))
        attempt->order = ORDER_REMOVE;
}

static void conclude(struct lifecycle_attempt *attempt, const struct lifecycle_event *event)
{
    int64_t ended_at = earlier(event->conclude.ended_at, event->now);
    if (!event->conclude.was_ordered || ended_at < attempt->placed_at)
        ended_at = attempt->placed_at;
    if (job_state_is_finished(event->conclude.outcome)) {
        attempt->progress = event->conclude.outcome;
        if (attempt->started_at == CLOCK_NEVER)
            attempt->started_at = attempt->placed_at;
    }
    attempt->verdict = VERDICT_NONE;
    stop(attempt, event->conclude.cause);
    release(attempt, ended_at);
    attempt->remove_at = after(event->now, event->conclude.keep);
    if (!event->conclude.was_ordered)
        attempt->order = ORDER_NONE;
}

/* Neither an order that lies undelivered nor a wait for nodes uses up the job's time. */
static int64_t end_deadline(const struct lifecycle_attempt *attempt)
{
    return has_begun(attempt) ? attempt->end_deadline : CLOCK_NEVER;
}

static void check_deadlines(struct lifecycle_attempt *attempt, const struct lifecycle_event *event)
{
    if (event->now >= end_deadline(attempt) && job_state_is_finished(attempt->progress))
        stop_late_pods(attempt);
    else if (event->now >= end_deadline(attempt))
        stop(attempt, CAUSE_OUT_OF_TIME);
    if (event->now >= attempt->start_deadline && attempt->order == ORDER_RUN) {
        if (event->start == START_STUCK)
            stop(attempt, CAUSE_START_TIMEOUT);
        else if (event->start == START_SETTLED)
            attempt->start_deadline = CLOCK_NEVER;
        else
            attempt->start_deadline = after(event->now + CLOCK_SECOND, attempt->start_timeout);
    }
    if (event->now >= attempt->remove_at)
        discard(attempt, CAUSE_NONE);
}

static void apply_to_attempt(struct lifecycle_attempt *attempt, const struct lifecycle_event *event)
{
    switch (event->type) {
    case EVENT_HOLD:
        if (event->hold)
            stop(attempt, CAUSE_HELD);
        break;
    case EVENT_DELETE:
        discard(attempt, CAUSE_DELETED);
        if (event->leaves_claims)
            attempt->order = ORDER_REMOVE;
        break;
    case EVENT_REPORT:
        observe(attempt, event);
        break;
    case EVENT_EVICT:
        stop(attempt, event->cause);
        break;
    case EVENT_TIMER:
        check_deadlines(attempt, event);
        break;
    case EVENT_CHECK:
        settle_verdict(attempt, event->health.blame);
        note_gang(attempt, event);
        break;
    case EVENT_WRITE_OFF:
        settle_verdict(attempt, BLAME_PROGRAM);
        discard(attempt, CAUSE_CLUSTER_LOST);
        release(attempt, event->now);
        break;
    case EVENT_CONCLUDE:
        conclude(attempt, event);
        break;
    case EVENT_PLACE:
    case EVENT_GIVE_UP:
        break;
    }
}

static void note_stop(struct lifecycle_attempt *attempt, int64_t now)
{
    attempt->stopped_at = earlier(now, attempt->ended_at);
    end_short_spell(attempt, attempt->stopped_at);
    int64_t span =
        attempt->stopped_at > attempt->started_at ? attempt->stopped_at - attempt->started_at : 0;
    attempt->time_lost = earlier(attempt->time_lost, span);
}

/* However long the cluster takes over a stop, that is not the job's time. */
static int64_t time_used_by(const struct lifecycle_attempt *attempt, int64_t now)
{
    int64_t until = attempt->verdict == VERDICT_EXCUSED ? attempt->stopped_at : now;
    if (causes[attempt->cause].refunds_time || until <= attempt->started_at)
        return 0;
    return until - attempt->started_at -
           (causes[attempt->cause].is_recovery ? attempt->time_lost : 0);
}

/* Moves a placed job to the state that follows from its attempt. */
static void follow(struct lifecycle_job *job, const struct lifecycle_attempt *attempt, int64_t now,
                   struct lifecycle_effects *effects)
{
    if (effects->stopping)
        job->time_used += time_used_by(attempt, now);
    job->goes_first &= attempt->started_at == CLOCK_NEVER;
    if (job_state_is_finished(attempt->progress))
        move(job, attempt->progress);
    else if (attempt->order != ORDER_RUN)
        move(job, JOB_STOPPING);
    else if (attempt->progress == JOB_RUNNING)
        move(job, JOB_RUNNING);
    if (job->state != JOB_STOPPING || attempt->charged)
        return;

    bool is_recovery = causes[attempt->cause].is_recovery;
    job->retries += causes[attempt->cause].uses_retry;
    job->since = attempt->ended_at;
    if (causes[attempt->cause].fails_job || job->retries > LIFECYCLE_RETRY_LIMIT ||
        (is_recovery && attempt->recoveries_left <= 0)) {
        move(job, JOB_FAILED);
    } else {
        job->recoveries += is_recovery;
        job->goes_first = (job->goes_first || is_recovery) && !job->hold;
        move(job, job->hold ? JOB_HELD : JOB_PENDING);
        effects->back_off = causes[attempt->cause].back_off;
    }
}

static struct lifecycle_effects step_waiting(struct lifecycle_job *job,
                                             struct lifecycle_attempt *attempt,
                                             const struct lifecycle_event *event)
{
    if (event->type == EVENT_HOLD) {
        if (job->state == JOB_HELD && !event->hold)
            job->since = event->now;
        job->goes_first &= !event->hold;
        move(job, event->hold ? JOB_HELD : JOB_PENDING);
    } else if (event->type == EVENT_GIVE_UP && job->state == JOB_PENDING) {
        move(job, JOB_FAILED);
    } else if (event->type == EVENT_PLACE && job->state == JOB_PENDING && attempt) {
        place(job, attempt, event);
        return (struct lifecycle_effects){.send_order = true};
    }
    return (struct lifecycle_effects){0};
}

struct lifecycle_effects lifecycle_step(struct lifecycle_job *job,
                                        struct lifecycle_attempt *attempt,
                                        const struct lifecycle_event *event)
{
    if (job && event->type == EVENT_HOLD)
        job->hold = event->hold;
    if (job && job_state_is_waiting(job->state))
        return step_waiting(job, attempt, event);
    if (!attempt)
        return (struct lifecycle_effects){0};

    struct lifecycle_attempt before = *attempt;
    apply_to_attempt(attempt, event);
    if (!lifecycle_is_ending(&before) && lifecycle_is_ending(attempt))
        note_stop(attempt, event->now);
    struct lifecycle_effects effects = {
        .send_order =
            attempt->order != before.order && (attempt->charged || attempt->order == ORDER_REMOVE),
        .stopping = attempt->cause != before.cause,
        .release = before.charged && !attempt->charged,
    };
    effects.send_order |= attempt->order == ORDER_STOP && attempt->charged &&
                          attempt->progress == JOB_SUCCEEDED && lifecycle_spares_success(&before) &&
                          !lifecycle_spares_success(attempt);
    effects.send_order |= event->type == EVENT_DELETE && event->leaves_claims;
    effects.send_order |= attempt->charged && effects.stopping;
    if (job && !job_state_is_finished(job->state))
        follow(job, attempt, event->now, &effects);
    return effects;
}

bool lifecycle_was_stopped_too_late(const struct lifecycle_attempt *attempt)
{
    return attempt->order == ORDER_STOP && attempt->cause != CAUSE_NONE && attempt->charged &&
           attempt->progress == JOB_SUCCEEDED && attempt->end_deadline != CLOCK_NEVER;
}

bool lifecycle_spares_success(const struct lifecycle_attempt *attempt)
{
    return (attempt->order == ORDER_STOP && !job_state_is_finished(attempt->progress) &&
            attempt->verdict != VERDICT_EXCUSED) ||
           lifecycle_was_stopped_too_late(attempt);
}

bool lifecycle_job_equal(const struct lifecycle_job *left, const struct lifecycle_job *right)
{
    return left->state == right->state && left->hold == right->hold &&
           left->attempts == right->attempts && left->retries == right->retries &&
           left->recoveries == right->recoveries && left->goes_first == right->goes_first &&
           left->time_used == right->time_used && left->since == right->since;
}

bool lifecycle_attempt_equal(const struct lifecycle_attempt *left,
                             const struct lifecycle_attempt *right)
{
    return left->order == right->order && left->progress == right->progress &&
           left->cause == right->cause && left->created == right->created &&
           left->charged == right->charged && left->start_timeout == right->start_timeout &&
           left->active_limit == right->active_limit && left->placed_at == right->placed_at &&
           left->started_at == right->started_at && left->ended_at == right->ended_at &&
           left->verdict == right->verdict && left->recoveries_left == right->recoveries_left &&
           left->stopped_at == right->stopped_at && left->short_since == right->short_since &&
           left->time_lost == right->time_lost && left->start_deadline == right->start_deadline &&
           left->end_deadline == right->end_deadline && left->remove_at == right->remove_at;
}

bool lifecycle_is_ending(const struct lifecycle_attempt *attempt)
{
    return attempt->order != ORDER_RUN || job_state_is_finished(attempt->progress);
}

bool lifecycle_is_recovery(enum stop_cause cause)
{
    return causes[cause].is_recovery;
}

bool lifecycle_limits_grace(enum stop_cause cause)
{
    return causes[cause].limits_grace;
}

int64_t lifecycle_due_time(const struct lifecycle_attempt *attempt)
{
    if (attempt->order == ORDER_RUN)
        return earlier(attempt->start_deadline, end_deadline(attempt));
    if (lifecycle_was_stopped_too_late(attempt))
        return end_deadline(attempt);
    return attempt->order == ORDER_STOP ? attempt->remove_at : CLOCK_NEVER;
}

const char *lifecycle_order_name(enum attempt_order order)
{
    return order_names[order];
}

bool lifecycle_order_parse(const char *name, enum attempt_order *order)
{
    for (*order = ORDER_RUN; *order <= ORDER_NONE; (*order)++)
        if (text_equal(name, order_names[*order]))
            return true;
    return false;
}

const char *lifecycle_cause_name(enum stop_cause cause)
{
    return causes[cause].name;
}

bool lifecycle_cause_parse(const char *name, enum stop_cause *cause)
{
    for (*cause = CAUSE_NONE; *cause < COUNT_OF(causes); (*cause)++)
        if (text_equal(name, causes[*cause].name))
            return true;
    return false;
}
