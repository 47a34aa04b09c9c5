#include "worker-agent/kubernetes/attempts.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/model/marks.h"
#include "worker-agent/kubernetes/attempt_calls.h"
#include "worker-agent/kubernetes/attempt_ending.h"
#include "worker-agent/kubernetes/attempt_resize.h"
#include "worker-agent/kubernetes/attempt_start.h"

enum {
    /* A pod's success reaches the mirror's status through the operator, which takes a moment. */
    SUCCESS_PATIENCE_MS = 3000,
    /* No order will come to forget an attempt that no order named, so it goes after this long. */
    UNORDERED_LIFE_MS = 60000,
    POLLS_PER_TURN = 1000,
};

/* The attempt whose stamp a mirror carries, and where that mirror is. It borrows from the mirror.
 */
static struct order_subject subject_of(const json_t *mirror)
{
    const json_t *metadata = tree_get(mirror, "metadata");
    return (struct order_subject){.id = tree_string(metadata, "labels", LABEL_ATTEMPT),
                                  .api_version = tree_string(mirror, "apiVersion"),
                                  .kind = tree_string(mirror, "kind"),
                                  .namespace = tree_string(metadata, "namespace"),
                                  .name = tree_string(metadata, "name")};
}

static bool is_at(const struct attempt *attempt, const struct order_subject *subject)
{
    const struct report_origin *origin = &attempt->origin;
    return text_equal(origin->api_version, subject->api_version) &&
           text_equal(origin->kind, subject->kind) &&
           text_equal(origin->namespace, subject->namespace) &&
           text_equal(origin->name, subject->name);
}

/* For one that the agent has not asked to have forgotten. */
static void drop_attempt(struct attempt *attempt)
{
    attempt_notify(attempt);
    attempt_destroy(attempt);
}

/* Its kind may have been defined since it was last looked at. */
static struct attempt *find_attempt(const struct attempts *attempts, const char *id)
{
    struct attempt *attempt = map_get(attempts->by_id, id);
    if (attempt && !attempt->adapter)
        attempt->adapter = adapter_find(attempt->origin.api_version, attempt->origin.kind);
    return attempt;
}

static struct attempt *take_order(struct attempts *attempts, const struct order *order,
                                  enum attempt_goal goal)
{
    struct attempt *attempt = find_attempt(attempts, order->subject.id);
    /* What we found was somebody's copy of the mirror, stamp and all. The order knows better. */
    if (attempt && attempt->goal == GOAL_NONE && !is_at(attempt, &order->subject))
        drop_attempt(TAKE(attempt));
    if (!attempt)
        attempt = attempt_create(attempts, &order->subject);
    if (goal > attempt->goal) {
        attempt->goal = goal;
        attempt->not_before = attempt->backoff = 0;
    }
    if (ending_follow(&attempt->ending, order))
        attempt->not_before = attempt->backoff = 0;
    if (attempt->mirror != PRESENCE_UNKNOWN || attempt->trouble || !attempt->adapter)
        attempt_notify(attempt);
    attempt_wake(attempt);
    return attempt;
}

/* A refusal for the namespace still leads to a read: an agent with other flags may have created the
 * mirror without living to report it. */
static void prepare_manifest(struct attempt *attempt, const struct order *order)
{
    struct error error;
    const json_t *mirror = order->run.mirror;
    const struct attempts_options *options = &attempt->set->options;
    const struct order_subject stamped = subject_of(mirror);
    attempt->is_new = true;
    if (!attempt->adapter) {
        error_record(attempt_refuse(attempt), ERROR_NOT_FOUND,
                     "the agent does not know the kind %s", attempt->origin.kind);
        attempt_close(attempt, PRESENCE_REFUSED);
    } else if (!tree_contains_string(options->namespaces, "*") &&
               !tree_contains_string(options->namespaces, attempt->origin.namespace)) {
        error_record(attempt_refuse(attempt), ERROR_FORBIDDEN,
                     "the agent may not use the namespace %s; allow it with --namespace",
                     attempt->origin.namespace);
    } else if (!is_at(attempt, &stamped) || !text_equal(stamped.id, attempt->id)) {
        error_record(attempt_refuse(attempt), ERROR_INVALID,
                     "the order's mirror lacks its name or its stamp");
    } else if (copier_read(&attempt->copier, order, &error) < 0) {
        *attempt_refuse(attempt) = error;
    } else {
        attempt_prepare_mirror(attempt, mirror);
    }
}

void attempts_run(struct attempts *attempts, const struct order *order)
{
    struct attempt *attempt = take_order(attempts, order, GOAL_RUN);
    attempt_read_stamp(attempt, order->run.mirror);
    resumption_read(&attempt->resumption, order->run.mirror);
    attempt->is_inherited |= order->run.repeated && !attempt->is_new;
    if (order->run.created)
        attempt->existed = true;
    attempt_note_existence(attempt, order->run.started_at);
    if (!attempt->has_run && order->run.started_at > 0) {
        attempt->has_run = true;
        attempt->needs_read |= attempt->state == JOB_PLACED; /* a suspension now means more */
    }
    if (attempt->goal == GOAL_RUN && !attempt->existed && !attempt->is_new)
        prepare_manifest(attempt, order);
}

/* The mirror lacks the finished work and the time of the start, so an agent that has restarted
 * needs the order once. Until the job has run, a repeat may also bring the news that it did. */
bool attempts_hold_run_order(const struct attempts *attempts, const char *id)
{
    const struct attempt *attempt = map_get(attempts->by_id, id);
    return attempt && attempt->resumption.statuses && attempt->existed &&
           (attempt->has_run || job_state_is_finished(attempt->state));
}

static bool has_succeeded_pod(const struct attempt *attempt)
{
    const struct member *pod;
    TAILQ_FOREACH (pod, attempt->pods, link)
        if (pod->report.phase == POD_SUCCEEDED)
            return true;
    return false;
}

void attempts_stop(struct attempts *attempts, const struct order *order)
{
    struct attempt *attempt = take_order(attempts, order, GOAL_STOP);
    attempt->spares_success = order->stop.unless_succeeded;
    if (order->stop.tails_kept)
        stop_logs_destroy(TAKE(attempt->logs));
    if (!attempt->stop_after && has_succeeded_pod(attempt))
        attempt->stop_after = clock_monotonic() + SUCCESS_PATIENCE_MS;
}

void attempts_remove(struct attempts *attempts, const struct order *order)
{
    struct attempt *attempt = take_order(attempts, order, GOAL_REMOVE);
    companions_add_claims(&attempt->companions, order);
    stop_logs_destroy(TAKE(attempt->logs));
}

void attempts_resize(struct attempts *attempts, const struct order *order)
{
    struct attempt *attempt = find_attempt(attempts, order->subject.id);
    if (!attempt || !is_at(attempt, &order->subject))
        return;
    attempt_take_resize(attempt, order);
    attempt_notify(attempt);
    attempt_wake(attempt);
}

void attempts_abandon(struct attempts *attempts, const struct order *order)
{
    struct attempt *attempt = find_attempt(attempts, order->subject.id);
    if (!attempt || !is_at(attempt, &order->subject))
        return;
    attempt_give_up_pods(attempt, order->abandoned);
    attempt_wake(attempt);
}

void attempts_forget(struct attempts *attempts, const char *id)
{
    struct attempt *attempt = map_get(attempts->by_id, id);
    if (attempt && attempt->mirror != PRESENCE_PRESENT && !attempt_has_live_pods(attempt))
        attempt_destroy(attempt);
}

void attempts_announce(struct attempts *attempts)
{
    MAP_EACH (struct attempt, attempt, attempts->by_id)
        attempt_notify(attempt);
}

bool attempts_report(const struct attempts *attempts, const char *id, bool with_origin,
                     struct attempt_report *report)
{
    const struct attempt *attempt = map_get(attempts->by_id, id);
    if (attempt)
        *report = attempt_describe(attempt, with_origin);
    return attempt != NULL;
}

static bool is_within(const struct attempt *attempt, struct mirror_scope scope)
{
    return attempt->adapter == scope.adapter &&
           (!scope.namespace || text_equal(attempt->origin.namespace, scope.namespace));
}

static void read_again(struct attempt *attempt)
{
    if (attempt->mirror != PRESENCE_PRESENT)
        return;
    attempt->needs_read = true;
    attempt_wake(attempt);
}

void attempts_begin_list(struct attempts *attempts, struct mirror_scope scope)
{
    MAP_EACH (struct attempt, attempt, attempts->by_id)
        if (is_within(attempt, scope))
            attempt->listed = false;
}

void attempts_end_list(struct attempts *attempts, struct mirror_scope scope)
{
    MAP_EACH (struct attempt, attempt, attempts->by_id)
        if (is_within(attempt, scope) && !attempt->listed)
            read_again(attempt);
}

void attempts_mirror_seen(struct attempts *attempts, const json_t *mirror)
{
    const struct order_subject subject = subject_of(mirror);
    struct attempt *attempt = find_attempt(attempts, subject.id);
    if (!*subject.id || !(attempt ? attempt->adapter : adapter_of(mirror)))
        return;
    /* A mirror has no owner, but its children may be jobs too and inherit the stamp. */
    if (!attempt && json_array_size(tree_get(mirror, "metadata", "ownerReferences")) == 0)
        attempt = attempt_create(attempts, &subject);
    if (attempt && is_at(attempt, &subject))
        attempt_observe(attempt, mirror);
}

/* It was deleted, or only lost its stamp. A read tells which. */
void attempts_mirror_left(struct attempts *attempts, const json_t *mirror)
{
    const struct order_subject subject = subject_of(mirror);
    struct attempt *attempt = map_get(attempts->by_id, subject.id);
    if (attempt && is_at(attempt, &subject))
        read_again(attempt);
}

void attempts_pods_changed(struct attempts *attempts, const char *id)
{
    struct attempt *attempt = map_get(attempts->by_id, id);
    attempt_follow_doomed_pods(attempt);
    if (attempt->adapter && (!job_state_is_finished(attempt->state) || attempt->verdict.held_until))
        verdict_follow_pods(&attempt->verdict, attempt->adapter, attempt->pods);
    attempt_notify(attempt);
    attempt_wake(attempt);
}

static void poll_attempt(struct attempts *attempts, struct attempt *attempt, int64_t now)
{
    struct mirror_scope place = {attempt->adapter, attempt->origin.namespace};
    bool settled =
        attempt->stamped && job_state_is_finished(attempt->state) && attempt->goal != GOAL_REMOVE;
    if (attempt->goal == GOAL_NONE && attempt->mirror == PRESENCE_ABSENT && attempt->verified &&
        now - attempt->read_at > UNORDERED_LIFE_MS)
        drop_attempt(attempt);
    else if (!settled &&
             (!attempt->stamped || !attempts->poll.is_watched(attempts->poll.context, place)))
        read_again(attempt);
}

static void poll_some(void *context)
{
    struct attempts *attempts = context;
    int64_t now = clock_monotonic();
    for (size_t polls = 0; attempts->poll.left > 0 && polls < POLLS_PER_TURN; polls++) {
        attempts->poll.left--;
        struct attempt *attempt = TAILQ_FIRST(&attempts->poll.rotation);
        if (!attempt)
            continue;
        TAILQ_REMOVE(&attempts->poll.rotation, attempt, poll_link);
        TAILQ_INSERT_TAIL(&attempts->poll.rotation, attempt, poll_link);
        poll_attempt(attempts, attempt, now);
    }
    if (attempts->poll.left > 0)
        timer_start(attempts->poll.timer, 0);
}

void attempts_poll(struct attempts *attempts,
                   bool (*is_watched)(void *context, struct mirror_scope place), void *context)
{
    attempts->poll.is_watched = is_watched;
    attempts->poll.context = context;
    attempts->poll.left = map_size(attempts->by_id);
    poll_some(attempts);
}

void attempts_set_paused(struct attempts *attempts, bool paused)
{
    attempts->paused = paused;
    timer_start_within(attempts->timer, 0);
}

static bool may_read_copies(const void *value)
{
    const struct attempt *attempt = value;
    return !attempt->closed_at || attempt_has_live_pods(attempt);
}

bool attempts_use_copy(const struct attempts *attempts, const char *kind, const char *namespace,
                       const char *name)
{
    return copy_index_has_user(attempts->copies, kind, namespace, name, may_read_copies);
}

const struct member *attempts_find_pod(const struct attempts *attempts, const char *id,
                                       const char *name, const char **namespace)
{
    const struct attempt *attempt = map_get(attempts->by_id, id);
    if (!attempt)
        return NULL;
    *namespace = attempt->origin.namespace;
    const struct member *pod;
    TAILQ_FOREACH (pod, attempt->pods, link)
        if (text_equal(pod->report.name, name))
            break;
    return pod;
}

struct attempts *attempts_create(const struct attempts_options *options)
{
    struct attempts *attempts = memory_allocate(sizeof *attempts);
    attempts->options = *options;
    attempts->by_id = map_create();
    attempts->copies = copy_index_create();
    attempts->started = clock_monotonic();
    TAILQ_INIT(&attempts->queue);
    attempts->timer = timer_new(kube_client_loop(options->client), attempt_take_steps, attempts);
    attempts->log_reader = stop_log_reader_create(options->client);
    attempts->stall_reader = stall_reader_create(options->client);
    TAILQ_INIT(&attempts->poll.rotation);
    attempts->poll.timer = timer_new(kube_client_loop(options->client), poll_some, attempts);
    TAILQ_INIT(&attempts->unhurried);
    attempts->unhurried_timer =
        timer_new(kube_client_loop(options->client), attempt_notify_unhurried, attempts);
    return attempts;
}

void attempts_destroy(struct attempts *attempts)
{
    MAP_EACH (struct attempt, attempt, attempts->by_id)
        attempt_destroy(attempt);
    map_destroy(attempts->by_id, NULL);
    copy_index_destroy(attempts->copies);
    stop_log_reader_destroy(attempts->log_reader);
    stall_reader_destroy(attempts->stall_reader);
    timer_destroy(attempts->timer);
    timer_destroy(attempts->unhurried_timer);
    timer_destroy(attempts->poll.timer);
    free(attempts);
}
