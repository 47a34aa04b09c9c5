#include "worker-agent/kubernetes/attempt.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/model/marks.h"
#include "worker-agent/backend/order.h"
#include "worker-agent/kubernetes/attempt_calls.h"

enum {
    /* Each report costs the manager a commit. */
    UNHURRIED_MS = 200
};

struct attempt *attempt_create(struct attempts *set, const char *id, json_t *place)
{
    struct attempt *attempt = memory_allocate(sizeof *attempt);
    attempt->set = set;
    attempt->id = text_copy(id);
    attempt->origin = place;
    attempt->adapter = adapter_of(place);
    attempt->namespace = tree_string(place, "namespace");
    attempt->name = tree_string(place, "name");
    attempt->state = JOB_PLACED;
    attempt->pods = pod_groups_claim(inventory_groups(set->options.inventory), id, place);
    attempt->timer = timer_new(kube_client_loop(set->options.client), attempt_wake, attempt);
    map_put(set->by_id, id, attempt);
    return attempt;
}

void attempt_destroy(struct attempt *attempt)
{
    struct attempts *set = attempt->set;
    map_remove(set->by_id, attempt->id);
    if (attempt->queued)
        TAILQ_REMOVE(&set->queue, attempt, link);
    if (attempt->call) {
        kube_call_cancel(attempt->call);
        set->calls--;
        timer_start(set->timer, 0);
    }
    pod_groups_release(inventory_groups(set->options.inventory), attempt->id);
    timer_destroy(attempt->timer);
    json_decref(attempt->origin);
    stop_logs_destroy(attempt->logs);
    claims_release(&attempt->claims);
    resumption_release(&attempt->resumption);
    rights_release(&attempt->rights);
    copier_release(&attempt->copier);
    companions_release(&attempt->companions);
    drift_release(&attempt->drift);
    leftover_release(&attempt->leftover);
    void *owned[] = {attempt->id,      attempt->manifest,   attempt->refusal, attempt->uid,
                     attempt->version, attempt->status,     attempt->reason,  attempt->message,
                     attempt->trouble, attempt->deleted_pod};
    for (size_t index = 0; index < COUNT_OF(owned); index++)
        free(owned[index]);
    free(attempt);
}

void attempt_notify_unhurried(void *context)
{
    const struct attempts *set = context;
    TREE_EACH_MEMBER (id, value, set->unhurried)
        set->options.changed(set->options.context, id);
    json_object_clear(set->unhurried);
    timer_stop(set->unhurried_timer);
}

void attempt_notify(const struct attempt *attempt)
{
    attempt_notify_unhurried(attempt->set);
    attempt->set->options.changed(attempt->set->options.context, attempt->id);
}

struct error *attempt_refuse(struct attempt *attempt)
{
    if (!attempt->refusal)
        attempt->refusal = memory_allocate(sizeof *attempt->refusal);
    return attempt->refusal;
}

/* A Status has no member that tells, but the API server always uses these words. */
bool attempt_is_denial(const struct error *failure)
{
    return strstr(failure->message, " denied the request") ||
           strstr(failure->message, " denied request");
}

/* Answers and watch events travel on different connections, so either may be the older. */
static bool is_outdated(const struct attempt *attempt, const json_t *metadata)
{
    int64_t known, offered;
    return attempt->version && text_to_integer(attempt->version, &known) &&
           text_to_integer(tree_string(metadata, "resourceVersion"), &offered) && offered < known;
}

static void read_progress(struct attempt *attempt, const json_t *mirror, bool deleting)
{
    struct adapter_observation seen = adapter_observe(attempt->adapter, mirror);
    bool finished = job_state_is_finished(seen.state);
    /* Pods that are told to end may exit with any code, 0 too, which says nothing of the job. */
    if (finished && deleting)
        return;
    if (job_state_is_finished(attempt->state) && seen.state != attempt->state)
        return;
    attempt->state = seen.state;
    attempt->has_run |=
        seen.state == JOB_RUNNING &&
        !(attempt->resumption.since && adapter_is_suspended(attempt->adapter, mirror));
    text_replace(&attempt->reason, seen.reason);
    text_replace(&attempt->message, seen.message);
    free(attempt->status);
    attempt->status = tree_get(mirror, "status") ? tree_dump(tree_get(mirror, "status")) : NULL;
    if (finished && !attempt->closed_at)
        attempt->closed_at = clock_monotonic();
}

static const char *find_disturbance(struct attempt *attempt, const json_t *mirror)
{
    drift_check(&attempt->drift, attempt->adapter, mirror);
    if (!attempt->stamped)
        return "its label " LABEL_ATTEMPT " was changed on the worker; Ferry will not touch it "
               "until that is undone";
    if (job_state_is_finished(attempt->state))
        return NULL;
    if (attempt->deleting)
        return attempt->goal < GOAL_STOP ? "it is being deleted on the worker" : NULL;
    if (!adapter_is_suspended(attempt->adapter, mirror) || attempt->resumption.is_held)
        return attempt->drift.finding;
    const char *queue = tree_string(mirror, "metadata", "labels", LABEL_QUEUE);
    if (!*queue || attempt->has_run)
        return "it was suspended on the worker";
    free(attempt->message);
    attempt->message = text_format("it waits in the worker's LocalQueue %s", queue);
    text_replace(&attempt->reason, "Queued");
    return attempt->drift.finding;
}

void attempt_observe(struct attempt *attempt, const json_t *mirror)
{
    const json_t *metadata = tree_get(mirror, "metadata");
    bool same = text_equal(attempt->uid, tree_string(metadata, "uid"));
    bool deleting = tree_get(metadata, "deletionTimestamp") != NULL;
    if (same && is_outdated(attempt, metadata))
        return;
    if (!same || attempt->mirror != MIRROR_ABSENT) {
        if (!job_state_is_finished(attempt->state)) {
            attempt->closed_at = 0;
            attempt->verified = false;
        }
        attempt->mirror = MIRROR_PRESENT;
        attempt->call_is_stale = true;
    }
    attempt->existed = attempt->listed = true;
    attempt->deleting = deleting;
    attempt->stamped = text_equal(tree_string(metadata, "labels", LABEL_ATTEMPT), attempt->id);
    text_replace(&attempt->uid, tree_string(metadata, "uid"));
    text_replace(&attempt->version, tree_string(metadata, "resourceVersion"));
    free(TAKE(attempt->manifest));
    free(TAKE(attempt->refusal));
    order_add_stamp(attempt->origin, mirror);
    companions_read(&attempt->companions, attempt->adapter, mirror);
    leftover_read(&attempt->leftover, attempt->adapter, mirror);
    resumption_observe(&attempt->resumption, mirror);
    read_progress(attempt, mirror, deleting);
    attempt->disturbance = find_disturbance(attempt, mirror);
    if (attempt->goal == GOAL_RUN && attempt->state == JOB_PLACED && !attempt->disturbance) {
        tree_set(attempt->set->unhurried, json_true(), attempt->id);
        timer_start_within(attempt->set->unhurried_timer, UNHURRIED_MS);
    } else {
        attempt_notify(attempt);
    }
    attempt_wake(attempt);
}

void attempt_close(struct attempt *attempt, enum mirror_state state)
{
    attempt->mirror = state;
    free(TAKE(attempt->manifest));
    if (!attempt->closed_at)
        attempt->closed_at = clock_monotonic();
    attempt->verified |= attempt->is_new && !attempt->existed && TAILQ_EMPTY(attempt->pods);
    attempt_notify(attempt);
}

bool attempt_has_live_pods(const struct attempt *attempt)
{
    const struct member *pod;
    TAILQ_FOREACH (pod, attempt->pods, link)
        if (pod->live)
            return true;
    return false;
}

bool attempt_has_stray_companions(const struct attempt *attempt)
{
    return (attempt->mirror == MIRROR_ABSENT || attempt->mirror == MIRROR_REFUSED) &&
           attempt->goal != GOAL_NONE && companions_remain(&attempt->companions);
}

static void explain(const struct attempt *attempt, json_t *report)
{
    const char *reason = attempt->reason, *message = attempt->message;
    if (attempt->mirror == MIRROR_REFUSED) {
        enum error_kind kind = attempt->refusal->kind;
        reason = error_reason(kind);
        message = attempt->refusal->message;
        bool denied = attempt_is_denial(attempt->refusal);
        bool invalid =
            kind == ERROR_INVALID || kind == ERROR_BAD_REQUEST || kind == ERROR_TOO_LARGE;
        tree_set(report, json_boolean(invalid && !denied), "permanent");
        tree_set(report, denied ? json_true() : NULL, "denied");
        tree_set(report, attempt->claims.output_is_lost ? json_true() : NULL, "outputLost");
    } else if (attempt->mirror == MIRROR_PRESENT && attempt->disturbance) {
        reason = "Disturbed";
        message = attempt->disturbance;
        tree_set(report, json_true(), "disturbed");
    } else if (attempt->trouble && !job_state_is_finished(attempt->state)) {
        reason = "WorkerError";
        message = attempt->trouble;
    } else if (rights_describe_lack(&attempt->rights) && !job_state_is_finished(attempt->state)) {
        reason = "MissingRight";
        message = rights_describe_lack(&attempt->rights);
    }
    if (!text_is_empty(reason))
        tree_set_string(report, reason, "reason");
    if (!text_is_empty(message))
        tree_set_string(report, message, "message");
}

/* The successes that a mirror was given at its start make it look as if it ran. */
static enum job_state state_to_report(const struct attempt *attempt, const json_t *pods)
{
    if (attempt->state != JOB_RUNNING || !attempt->resumption.since)
        return attempt->state;
    TREE_EACH_ITEM (pod, pods)
        if (!text_equal(tree_string(pod, "phase"), "Pending"))
            return JOB_RUNNING;
    return JOB_PLACED;
}

static void add_progress_of_pods(const struct attempt *attempt, json_t *report)
{
    if (attempt->mirror != MIRROR_PRESENT || attempt->state != JOB_PLACED)
        return;
    json_t *status = adapter_status_from_pods(attempt->adapter, tree_get(report, "status"),
                                              tree_get(report, "pods"));
    if (!status)
        return;
    tree_set(report, status, "status");
    if (adapter_observe(attempt->adapter, report).state == JOB_RUNNING)
        tree_set_string(report, job_state_name(JOB_RUNNING), "state");
}

json_t *attempt_report(const struct attempt *attempt, bool with_origin)
{
    static const char *const mirror_names[] = {"unknown", "present", "absent", "refused"};
    json_t *pods = json_array();
    const struct member *pod;
    TAILQ_FOREACH (pod, attempt->pods, link)
        json_array_append_new(pods, tree_parse_stored(pod->report, strlen(pod->report)));
    bool quiet = attempt->closed_at && attempt->verified && !attempt_has_live_pods(attempt) &&
                 !attempt_has_stray_companions(attempt);
    json_t *report = json_pack(
        "{ss ss ss sb so}", "id", attempt->id, "mirror", mirror_names[attempt->mirror], "state",
        job_state_name(state_to_report(attempt, pods)), "quiet", quiet, "pods", pods);
    if (with_origin)
        tree_set(report, json_deep_copy(attempt->origin), "origin");
    if (attempt->status)
        tree_set(report, tree_parse_stored(attempt->status, strlen(attempt->status)), "status");
    add_progress_of_pods(attempt, report);
    if (quiet && attempt->logs)
        tree_set(report, stop_logs_report(attempt->logs), "tails");
    explain(attempt, report);
    return report;
}
