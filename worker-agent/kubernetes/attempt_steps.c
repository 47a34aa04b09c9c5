/* step() looks at an attempt's record and starts the one request that it needs next. Each answer
 * only updates the record, so steps are safe to repeat and need no memory of what came before. */
#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/model/marks.h"
#include "worker-agent/kubernetes/attempt_calls.h"
#include "worker-agent/kubernetes/attempt_ending.h"
#include "worker-agent/kubernetes/attempt_resize.h"
#include "worker-agent/kubernetes/attempt_start.h"
#include "worker-agent/kubernetes/live_pods.h"

enum {
    CALLS_AT_ONCE = 8,
    STEPS_PER_TURN = 1000,
    /* A finished job's status reaches its origin sooner if the check for pods does not compete. */
    STATUS_LEAD_MS = 50,
    /* A kubelet that does not answer must not hold up a stop for long. */
    LOGS_OPEN_PATIENCE_MS = 5000,
    LOGS_READ_PATIENCE_MS = 2000,
};

/* Reading */

static bool may_create(const struct attempt *attempt)
{
    return attempt->goal == GOAL_RUN && attempt->manifest && !attempt->existed;
}

/* True for an earlier attempt's mirror that is on its way out. */
static bool is_leaving(const struct attempts *set, const json_t *holder)
{
    const char *id = tree_string(holder, "metadata", "labels", LABEL_ATTEMPT);
    const struct attempt *other = map_get(set->by_id, id);
    if (*id && tree_get(holder, "metadata", "deletionTimestamp"))
        return true;
    return other && (other->goal == GOAL_REMOVE ||
                     (other->goal == GOAL_STOP && !job_state_is_finished(other->state)));
}

/* `holder` is what has the mirror's name instead, or NULL. */
static void found_no_mirror(struct attempt *attempt, const json_t *holder)
{
    bool name_was_held = attempt->refusal && attempt->refusal->kind == ERROR_ALREADY_EXISTS;
    if (name_was_held && may_create(attempt) && (!holder || is_leaving(attempt->set, holder))) {
        free(TAKE(attempt->refusal));
        attempt_retry_later(attempt, "cannot create the job yet",
                            "an earlier one is being removed");
        return;
    }
    if (attempt->read_at < attempt_creates_resolve_at(attempt)) {
        attempt->mirror = PRESENCE_UNKNOWN;
        attempt_retry_later(attempt, "cannot confirm that the job is not there",
                            "a request to create it may still take effect");
        return;
    }
    if (name_was_held)
        error_record(attempt->refusal, ERROR_ALREADY_EXISTS,
                     "another %s named %s/%s already exists on the worker", attempt->origin.kind,
                     attempt->origin.namespace, attempt->origin.name);
    attempt_note_progress(attempt);
    if (attempt->refusal)
        log_warning("%s/%s was refused: %s", attempt->origin.namespace, attempt->origin.name,
                    attempt->refusal->message);
    attempt_close(attempt, attempt->refusal ? PRESENCE_REFUSED : PRESENCE_ABSENT);
}

/* A 404 for the whole API group, as from a server that is starting, says nothing of the object. But
 * where we cannot even look, a mirror that nobody has seen was not created either. */
static bool shows_absence(const struct attempt *attempt, const struct kube_reply *reply)
{
    if (reply->code == 404 &&
        text_equal(tree_string(reply->object, "details", "name"), attempt->origin.name))
        return true;
    return (reply->code == 403 || reply->code == 404) && attempt->is_new && !attempt->existed &&
           TAILQ_EMPTY(attempt->pods);
}

static void read_answered(void *context, const struct kube_reply *reply,
                          const struct error *failure)
{
    struct attempt *attempt = attempt_end_call(context);
    const json_t *metadata = failure ? NULL : tree_get(reply->object, "metadata");
    if (text_equal(tree_string(metadata, "labels", LABEL_ATTEMPT), attempt->id) ||
        text_equal(tree_string(metadata, "uid"), attempt->uid)) {
        if (!attempt->call_is_stale)
            text_replace(&attempt->version, NULL); /* versions go back when etcd is restored */
        if (attempt->goal < GOAL_STOP)
            attempt_note_progress(attempt);
        if (attempt->mirror == PRESENCE_ABSENT)
            attempt->mirror = PRESENCE_UNKNOWN;
        attempt_observe(attempt, reply->object);
    } else if (!metadata && !shows_absence(attempt, reply)) {
        attempt->needs_read = true;
        if (reply->code == 403 || reply->code == 404)
            attempt->mirror = PRESENCE_UNKNOWN;
        attempt_retry_later(attempt, "cannot read the job",
                            failure ? failure->message : "the answer is not an object");
    } else if (attempt->call_is_stale) {
        attempt->needs_read = true;
    } else {
        found_no_mirror(attempt, metadata ? reply->object : NULL);
    }
}

static void read_mirror(struct attempt *attempt)
{
    SCOPED(buffer_release) struct buffer path = {0};
    attempt_mirror_path(&path, attempt, attempt->origin.name);
    attempt->needs_read = false;
    attempt->read_at = clock_monotonic();
    attempt_start_call(attempt, (struct kube_request){.path = path.bytes}, read_answered);
}

/* Deleting */

static void delete_answered(void *context, const struct kube_reply *reply,
                            const struct error *failure)
{
    struct attempt *attempt = attempt_end_call(context);
    attempt->needs_read = true;
    if (!failure)
        log_info("deleted %s/%s of attempt %s", attempt->origin.namespace, attempt->origin.name,
                 attempt->id);
    else if (!attempt_is_gone_or_changed(reply))
        attempt_retry_later(attempt, "cannot delete the job", failure->message);
}

/* The version is a precondition too, so a mirror that has just finished is looked at again. */
static void delete_mirror(struct attempt *attempt)
{
    SCOPED(buffer_release) struct buffer path = {0};
    attempt_mirror_path(&path, attempt, attempt->origin.name);
    attempt_start_delete(
        attempt, (struct deletion){path.bytes, attempt->uid, attempt->version, ATTEMPT_OWN_GRACE},
        delete_answered);
}

static void companion_removal_answered(void *context, const struct kube_reply *reply,
                                       const struct error *failure)
{
    struct attempt *attempt = attempt_end_call(context);
    if (companions_removal_answered(&attempt->companions, reply, failure))
        attempt_notify(attempt);
    else
        attempt_retry_later(attempt, "cannot clean up", failure->message);
}

static void remove_next_companion(struct attempt *attempt)
{
    SCOPED(buffer_release) struct buffer path = {0};
    attempt_start_call(attempt, companions_next_removal(&attempt->companions, &path),
                       companion_removal_answered);
}

static void leftover_removal_answered(void *context, const struct kube_reply *reply,
                                      const struct error *failure)
{
    struct attempt *attempt = attempt_end_call(context);
    if (!leftover_answered(&attempt->leftover, attempt->uid, reply, failure))
        attempt_retry_later(attempt, "cannot clean up", failure->message);
}

static void remove_leftover(struct attempt *attempt)
{
    SCOPED(buffer_release) struct buffer path = {0};
    leftover_path(&attempt->leftover, attempt->origin.namespace, &path);
    if (attempt->leftover.uid)
        attempt_start_delete(
            attempt, (struct deletion){path.bytes, attempt->leftover.uid, NULL, ATTEMPT_OWN_GRACE},
            leftover_removal_answered);
    else
        attempt_start_call(attempt, (struct kube_request){.path = path.bytes},
                           leftover_removal_answered);
}

/* Making sure that no pod has been missed, since the pod watch may lag */

static void list_live_pods(struct attempt *attempt, const char *page);

static bool is_missed(const struct attempt *attempt, const json_t *pod)
{
    const struct member *known =
        inventory_find_member(attempt->set->options.inventory, tree_string(pod, "metadata", "uid"));
    return live_pods_counts(inventory_groups(attempt->set->options.inventory), pod) &&
           !(known && (pod_status_is_live(&known->report) || known->is_abandoned));
}

static void pods_listed(void *context, const struct kube_reply *reply, const struct error *failure)
{
    struct attempt *attempt = attempt_end_call(context);
    const char *problem = live_pods_problem(reply, failure);
    if (problem) {
        attempt_retry_later(attempt, "cannot list the job's pods", problem);
        return;
    }
    const char *next_page = tree_string(reply->object, "metadata", "continue");
    bool has_missed = false;
    TREE_EACH_ITEM (pod, tree_get(reply->object, "items"))
        has_missed |= is_missed(attempt, pod);
    if (has_missed) {
        attempt_back_off(attempt);
    } else if (!attempt->call_is_stale && *next_page) {
        list_live_pods(attempt, next_page);
    } else if (!attempt->call_is_stale && attempt->seeks_size) {
        attempt->resizing.is_counted = true;
    } else if (!attempt->call_is_stale) {
        attempt->is_counted = true;
        attempt->verified = attempt->seeks_quiet && !attempt_has_live_pods(attempt);
        attempt_note_progress(attempt);
        attempt_notify(attempt);
    }
}

/* `page` is NULL for the first. */
static void list_live_pods(struct attempt *attempt, const char *page)
{
    SCOPED(buffer_release) struct buffer path = {0};
    live_pods_path(&path, attempt->origin.namespace, attempt->id, page);
    if (!page) {
        attempt->seeks_quiet = !attempt_has_live_pods(attempt);
        attempt->seeks_size = !attempt->closed_at;
    }
    attempt_start_call(attempt, (struct kube_request){.path = path.bytes}, pods_listed);
}

/* Keeping logs */

static void choose_logs(struct attempt *attempt, enum stop_logs_choice choice)
{
    if (!attempt->logs)
        attempt->logs = stop_logs_create(attempt->set->log_reader, attempt->origin.namespace,
                                         attempt_wake, attempt);
    stop_logs_open(attempt->logs, attempt->pods, choice);
}

/* An operator deletes the pods of a job that is out of time or retries before it says so. If it
 * makes a new pod instead, the job goes on, and nothing need be kept. */
void attempt_follow_doomed_pods(struct attempt *attempt)
{
    if (attempt->goal != GOAL_RUN)
        return;
    if (attempt->logs && !attempt->closed_at &&
        stop_logs_see_newcomer(attempt->logs, attempt->pods))
        stop_logs_destroy(TAKE(attempt->logs));
    const struct member *pod;
    TAILQ_FOREACH (pod, attempt->pods, link)
        if (pod_status_is_live(&pod->report) && pod->deleting)
            break;
    if (pod || attempt->logs)
        choose_logs(attempt, STOP_LOGS_DOOMED);
}

/* True once the pods may be ended. An attempt that is being removed keeps nothing. */
static bool open_logs(struct attempt *attempt)
{
    if (attempt->goal != GOAL_STOP)
        return true;
    choose_logs(attempt, job_state_is_finished(attempt->state) ? STOP_LOGS_LIVE : STOP_LOGS_ALL);
    if (!attempt->logs_open_by)
        attempt->logs_open_by = clock_monotonic() + LOGS_OPEN_PATIENCE_MS;
    return stop_logs_are_open(attempt->logs) || attempt_has_come(attempt, attempt->logs_open_by);
}

/* True once the last lines of the pods, which have gone, need not be waited for. */
static bool finish_logs(struct attempt *attempt)
{
    if (!attempt->logs || stop_logs_are_read(attempt->logs))
        return true;
    if (!attempt->logs_read_by)
        attempt->logs_read_by = clock_monotonic() + LOGS_READ_PATIENCE_MS;
    return attempt_has_come(attempt, attempt->logs_read_by);
}

/* Deciding */

static bool must_delete(const struct attempt *attempt)
{
    bool runs_pods = !job_state_is_finished(attempt->state) || attempt->leftover.is_forbidden;
    return attempt->mirror == PRESENCE_PRESENT && attempt->stamped && !attempt->deleting &&
           (attempt->goal == GOAL_REMOVE || (attempt->goal == GOAL_STOP && runs_pods));
}

static bool is_time_to_delete(struct attempt *attempt)
{
    /* A finished mirror may have been reported quiet, and only its name keeps a create that is
     * still on its way from running the attempt again. */
    if (job_state_is_finished(attempt->state) &&
        !attempt_has_come(attempt, attempt_creates_resolve_at(attempt)))
        return false;
    return attempt->goal == GOAL_REMOVE ||
           (attempt_has_come(attempt, attempt->stop_after) && open_logs(attempt));
}

static bool must_end_pods(const struct attempt *attempt)
{
    return attempt->goal == GOAL_REMOVE ||
           (attempt->goal == GOAL_STOP &&
            !(attempt->spares_success && attempt->state == JOB_SUCCEEDED));
}

static void step_towards_quiet(struct attempt *attempt)
{
    if (attempt_has_live_pods(attempt)) {
        attempt->verified = false;
        if (must_end_pods(attempt) && (!open_logs(attempt) || attempt_end_next_pod(attempt)))
            return;
        if (!attempt->is_counted &&
            attempt_has_come(attempt, attempt->closed_at + ATTEMPT_OPERATOR_LAG_MS))
            list_live_pods(attempt, NULL);
        return;
    }
    int64_t lag = job_state_is_finished(attempt->state) ? STATUS_LEAD_MS : ATTEMPT_OPERATOR_LAG_MS;
    if (!attempt->verified && attempt_has_come(attempt, attempt->closed_at + lag) &&
        finish_logs(attempt))
        list_live_pods(attempt, NULL);
}

static bool awaits_evidence(const struct attempt *attempt)
{
    return attempt->state == JOB_FAILED
               ? verdict_awaits_hardware(attempt->pods)
               : verdict_awaits_exit(&attempt->verdict, attempt->adapter, attempt->pods);
}

static void review_held_outcome(struct attempt *attempt)
{
    if (!attempt->verdict.held_until ||
        (attempt->goal < GOAL_STOP && attempt->mirror == PRESENCE_PRESENT &&
         awaits_evidence(attempt) && !attempt_has_come(attempt, attempt->verdict.held_until)))
        return;
    verdict_let_go(&attempt->verdict);
    attempt_notify(attempt);
}

static void note_stall(void *context)
{
    attempt_notify(context);
}

static void review_stall_watch(struct attempt *attempt)
{
    if (!attempt->stall_timeout || attempt->goal >= GOAL_STOP || attempt->closed_at) {
        stall_watch_destroy(TAKE(attempt->stall_watch));
    } else if (!attempt->stall_watch && attempt_is_running(attempt)) {
        attempt->stall_watch = stall_watch_create(&(struct stall_watch_options){
            .reader = attempt->set->stall_reader,
            .groups = inventory_groups(attempt->set->options.inventory),
            .attempt = attempt->id,
            .namespace = attempt->origin.namespace,
            .pods = attempt->pods,
            .timeout = attempt->stall_timeout,
            .context = attempt,
            .changed = note_stall});
    }
}

static void step(struct attempt *attempt)
{
    review_held_outcome(attempt);
    review_stall_watch(attempt);
    if (attempt->call || !attempt->adapter || !attempt_has_come(attempt, attempt->not_before))
        return;
    if (may_create(attempt) && !attempt->refusal) {
        attempt_create_mirror(attempt);
    } else if (attempt->needs_read || attempt->mirror == PRESENCE_UNKNOWN) {
        read_mirror(attempt);
    } else if (attempt_must_resume(attempt)) {
        attempt_resume(attempt);
    } else if (must_delete(attempt)) {
        if (is_time_to_delete(attempt) && !attempt_hurry_pods(attempt))
            delete_mirror(attempt);
    } else if (attempt->goal >= GOAL_STOP && attempt_has_stray_companions(attempt)) {
        remove_next_companion(attempt);
    } else if (leftover_remains(&attempt->leftover) && attempt->stamped) {
        if (attempt->goal != GOAL_RUN && open_logs(attempt))
            remove_leftover(attempt);
    } else if (attempt->closed_at) {
        step_towards_quiet(attempt);
    } else if (attempt_resize_awaits_count(attempt)) {
        list_live_pods(attempt, NULL);
    } else if (!attempt_abandon_next_pod(attempt)) {
        attempt_resize(attempt);
    }
}

void attempt_take_steps(void *context)
{
    struct attempts *set = context;
    for (size_t steps = 0; !set->paused && set->calls < CALLS_AT_ONCE && !TAILQ_EMPTY(&set->queue);
         steps++) {
        if (steps == STEPS_PER_TURN) {
            timer_start(set->timer, 0);
            return;
        }
        struct attempt *attempt = TAILQ_FIRST(&set->queue);
        TAILQ_REMOVE(&set->queue, attempt, link);
        attempt->queued = false;
        step(attempt);
    }
}
