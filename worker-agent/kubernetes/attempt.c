#include "worker-agent/kubernetes/attempt.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/model/marks.h"
#include "worker-agent/backend/order.h"
#include "worker-agent/kubernetes/attempt_calls.h"
#include "worker-agent/kubernetes/attempt_resize.h"

enum {
    /* Each report costs the manager a commit. */
    UNHURRIED_MS = 200
};

struct attempt *attempt_create(struct attempts *set, const struct order_subject *subject)
{
    struct attempt *attempt = memory_allocate(sizeof *attempt);
    attempt->set = set;
    attempt->id = text_copy(subject->id);
    attempt->origin = order_origin(&(struct order){.subject = *subject});
    attempt->adapter = adapter_find(subject->api_version, subject->kind);
    attempt->state = JOB_PLACED;
    attempt->pods =
        pod_groups_claim(inventory_groups(set->options.inventory), attempt->id, &attempt->origin);
    attempt->timer = timer_new(kube_client_loop(set->options.client), attempt_wake, attempt);
    map_put(set->by_id, attempt->id, attempt);
    TAILQ_INSERT_TAIL(&set->poll.rotation, attempt, poll_link);
    return attempt;
}

void attempt_destroy(struct attempt *attempt)
{
    struct attempts *set = attempt->set;
    map_remove(set->by_id, attempt->id);
    TAILQ_REMOVE(&set->poll.rotation, attempt, poll_link);
    if (attempt->is_unhurried)
        TAILQ_REMOVE(&set->unhurried, attempt, unhurried_link);
    if (attempt->queued)
        TAILQ_REMOVE(&set->queue, attempt, link);
    if (attempt->call) {
        kube_call_cancel(attempt->call);
        set->calls--;
        timer_start(set->timer, 0);
    }
    pod_groups_release(inventory_groups(set->options.inventory), attempt->id);
    timer_destroy(attempt->timer);
    copy_index_remove(set->copies, attempt->copies);
    report_origin_release(&attempt->origin);
    stop_logs_destroy(attempt->logs);
    stall_watch_destroy(attempt->stall_watch);
    verdict_release(&attempt->verdict);
    placement_release(&attempt->resizing.wanted);
    claims_release(&attempt->claims);
    resumption_release(&attempt->resumption);
    rights_release(&attempt->rights);
    copier_release(&attempt->copier);
    companions_release(&attempt->companions);
    drift_release(&attempt->drift);
    leftover_release(&attempt->leftover);
    void *owned[] = {attempt->id,      attempt->manifest,   attempt->refusal, attempt->uid,
                     attempt->version, attempt->status,     attempt->reason,  attempt->message,
                     attempt->trouble, attempt->subject.uid};
    for (size_t index = 0; index < COUNT_OF(owned); index++)
        free(owned[index]);
    free(attempt);
}

struct placement attempt_parse_placement(const char *stamp)
{
    struct error ignored;
    json_auto_t *encoded = tree_parse(stamp, strlen(stamp), &ignored);
    return placement_decode(encoded);
}

void attempt_read_stamp(struct attempt *attempt, const json_t *mirror)
{
    bool had_placement = attempt->origin.placement != NULL;
    order_add_stamp(&attempt->origin, mirror);
    if (had_placement || !attempt->origin.placement)
        return;
    attempt->copies = copy_index_add(attempt->set->copies, &attempt->origin, attempt);
    SCOPED(placement_release)
    struct placement placement = attempt_parse_placement(attempt->origin.placement);
    attempt->stall_timeout = placement.stall_timeout > 0 ? placement.stall_timeout : 0;
    for (size_t index = 0; index < placement.pod_set_count; index++)
        attempt->is_elastic |= placement.pod_sets[index].resizable;
}

void attempt_note_existence(struct attempt *attempt, int64_t date)
{
    if (date > 0 && (!attempt->existed_at || date < attempt->existed_at))
        attempt->existed_at = date;
}

void attempt_notify_unhurried(void *context)
{
    struct attempts *set = context;
    for (struct attempt *attempt; (attempt = TAILQ_FIRST(&set->unhurried));) {
        TAILQ_REMOVE(&set->unhurried, attempt, unhurried_link);
        attempt->is_unhurried = false;
        set->options.changed(set->options.context, attempt->id);
    }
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

/* The status stays as it was, so that nothing passes for finished work. */
static void deny_success(struct attempt *attempt)
{
    attempt->state = JOB_FAILED;
    attempt->closed_at = clock_monotonic();
    text_replace(&attempt->reason, "Evicted");
    text_replace(&attempt->message,
                 "an evicted pod exited with 0, which its operator took for the job's success");
}

static void read_progress(struct attempt *attempt, const json_t *mirror, bool deleting)
{
    struct adapter_observation seen = adapter_observe_mirror(attempt->adapter, mirror);
    bool finished = job_state_is_finished(seen.state);
    /* Pods that are told to end may exit with any code, 0 too, which says nothing of the job. */
    if (finished && (deleting || attempt->is_marked))
        return;
    if (job_state_is_finished(attempt->state) && seen.state != attempt->state)
        return;
    bool is_news = seen.state != attempt->state;
    if (is_news && seen.state == JOB_SUCCEEDED && verdict_doubts_success(&attempt->verdict)) {
        deny_success(attempt);
        return;
    }
    if (is_news && seen.state == JOB_FAILED && attempt->goal == GOAL_RUN)
        verdict_hold_failure(&attempt->verdict, attempt->pods, attempt->state, attempt->status);
    if (is_news && seen.state == JOB_SUCCEEDED && attempt->is_elastic)
        verdict_hold_success(&attempt->verdict, attempt->adapter, attempt->pods, attempt->state,
                             attempt->status);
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
    if (attempt->deleting || attempt->is_marked)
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
    if (!same || attempt->mirror != PRESENCE_ABSENT) {
        if (!job_state_is_finished(attempt->state)) {
            attempt->closed_at = 0;
            attempt->is_counted = attempt->verified = false;
        }
        attempt->mirror = PRESENCE_PRESENT;
        attempt->call_is_stale = true;
    }
    attempt->existed = attempt->listed = true;
    int64_t created_at;
    if (clock_parse(tree_string(metadata, "creationTimestamp"), &created_at))
        attempt_note_existence(attempt, created_at);
    attempt->deleting = deleting;
    attempt->is_marked = tree_get(metadata, "annotations", ANNOTATION_STOPPING) != NULL;
    attempt->stamped = text_equal(tree_string(metadata, "labels", LABEL_ATTEMPT), attempt->id);
    text_replace(&attempt->uid, tree_string(metadata, "uid"));
    text_replace(&attempt->version, tree_string(metadata, "resourceVersion"));
    free(TAKE(attempt->manifest));
    free(TAKE(attempt->refusal));
    attempt_read_stamp(attempt, mirror);
    attempt_observe_size(attempt, mirror);
    companions_read(&attempt->companions, attempt->adapter, mirror);
    leftover_read(&attempt->leftover, attempt->adapter, mirror);
    resumption_observe(&attempt->resumption, mirror);
    read_progress(attempt, mirror, deleting);
    attempt->disturbance = find_disturbance(attempt, mirror);
    if (attempt->goal == GOAL_RUN && attempt->state == JOB_PLACED && !attempt->disturbance) {
        if (!attempt->is_unhurried)
            TAILQ_INSERT_TAIL(&attempt->set->unhurried, attempt, unhurried_link);
        attempt->is_unhurried = true;
        timer_start_within(attempt->set->unhurried_timer, UNHURRIED_MS);
    } else {
        attempt_notify(attempt);
    }
    attempt_wake(attempt);
}

void attempt_close(struct attempt *attempt, enum mirror_presence state)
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
        if (pod_status_is_live(&pod->report))
            return true;
    return false;
}

bool attempt_may_replace(const struct attempt *attempt, const struct member *pod)
{
    return *pod->owner_kind && !text_equal(pod->owner_kind, attempt->origin.kind);
}

/* The collector deletes a child's pods only once that child has gone. */
static bool makes_no_more_pods(const struct attempt *attempt)
{
    const struct member *pod;
    TAILQ_FOREACH (pod, attempt->pods, link)
        if (pod_status_is_live(&pod->report) && !pod->deleting && attempt_may_replace(attempt, pod))
            return false;
    return attempt->closed_at && attempt->is_counted;
}

bool attempt_has_stray_companions(const struct attempt *attempt)
{
    return (attempt->mirror == PRESENCE_ABSENT || attempt->mirror == PRESENCE_REFUSED) &&
           attempt->goal != GOAL_NONE && companions_remain(&attempt->companions);
}

static void explain(const struct attempt *attempt, struct attempt_report *report)
{
    const char *reason = attempt->reason, *message = attempt->message;
    SCOPED_FREE char *silence = NULL;
    if (attempt->mirror == PRESENCE_REFUSED) {
        enum error_kind kind = attempt->refusal->kind;
        reason = error_reason(kind);
        message = attempt->refusal->message;
        bool denied = attempt_is_denial(attempt->refusal);
        bool invalid =
            kind == ERROR_INVALID || kind == ERROR_BAD_REQUEST || kind == ERROR_TOO_LARGE;
        report->permanent = invalid && !denied;
        report->denied = denied;
        report->output_lost = attempt->claims.output_is_lost;
    } else if (attempt->mirror == PRESENCE_PRESENT && attempt->disturbance) {
        reason = "Disturbed";
        message = attempt->disturbance;
        report->disturbed = true;
    } else if (report->stalled) {
        reason = "Stalled";
        silence = text_format("no pod has written any output for %s",
                              clock_format_duration(attempt->stall_timeout).text);
        message = silence;
    } else if (attempt->trouble && !job_state_is_finished(attempt->state)) {
        reason = "WorkerError";
        message = attempt->trouble;
    } else if (rights_describe_lack(&attempt->rights) && !job_state_is_finished(attempt->state)) {
        reason = "MissingRight";
        message = rights_describe_lack(&attempt->rights);
    }
    report->reason = text_is_empty(reason) ? NULL : text_copy(reason);
    report->message = text_is_empty(message) ? NULL : text_copy(message);
}

/* The successes that a mirror was given at its start make it look as if it ran. */
static enum job_state state_to_report(const struct attempt *attempt, const struct pod_list *pods)
{
    if (attempt->state != JOB_RUNNING || !attempt->resumption.since)
        return attempt->state;
    for (size_t index = 0; index < pods->count; index++)
        if (pods->items[index].phase != POD_PENDING)
            return JOB_RUNNING;
    return JOB_PLACED;
}

static void add_progress_of_pods(const struct attempt *attempt, struct attempt_report *report)
{
    if (attempt->mirror != PRESENCE_PRESENT || attempt->state != JOB_PLACED)
        return;
    json_t *status = adapter_status_from_pods(attempt->adapter, report->status, &report->pods);
    if (!status)
        return;
    json_decref(report->status);
    report->status = status;
    json_auto_t *mirror = json_pack("{sO}", "status", status);
    if (adapter_observe(attempt->adapter, mirror).state == JOB_RUNNING)
        report->state = JOB_RUNNING;
}

static int compare_ages(const void *left, const void *right)
{
    const struct pod_status *one = left, *other = right;
    if (one->created_at != other->created_at)
        return one->created_at < other->created_at ? -1 : 1;
    return strcmp(one->name, other->name);
}

struct pod_list attempt_list_pods(const struct attempt *attempt)
{
    struct pod_list pods = {0};
    const struct member *pod;
    TAILQ_FOREACH (pod, attempt->pods, link)
        pod_list_add(&pods, pod_status_copy(&pod->report));
    if (pods.count > 1)
        qsort(pods.items, pods.count, sizeof *pods.items, compare_ages);
    return pods;
}

static void read_status(const char *status, struct attempt_report *report)
{
    report->status = tree_parse_stored_text(status);
}

static void describe_progress(const struct attempt *attempt, struct attempt_report *report)
{
    report->state = state_to_report(attempt, &report->pods);
    read_status(attempt->status, report);
    add_progress_of_pods(attempt, report);
}

bool attempt_is_running(const struct attempt *attempt)
{
    SCOPED(attempt_report_release)
    struct attempt_report report = {.pods = attempt_list_pods(attempt)};
    describe_progress(attempt, &report);
    return attempt->mirror == PRESENCE_PRESENT && report.state == JOB_RUNNING;
}

struct attempt_report attempt_describe(const struct attempt *attempt, bool with_origin)
{
    struct attempt_report report = {.id = text_copy(attempt->id),
                                    .mirror = attempt->mirror,
                                    .generation = attempt->resizing.done,
                                    .lists_all_pods = true,
                                    .pods = attempt_list_pods(attempt),
                                    .has_origin = with_origin};
    if (with_origin)
        report.origin = report_origin_copy(&attempt->origin);
    pod_groups_add_findings(inventory_groups(attempt->set->options.inventory), &report);
    if (attempt->verdict.held_until) {
        report.state = attempt->verdict.state;
        read_status(attempt->verdict.status, &report);
        return report;
    }
    describe_progress(attempt, &report);
    report.quiet = attempt->closed_at && attempt->verified && !attempt_has_live_pods(attempt) &&
                   !attempt_has_stray_companions(attempt);
    report.no_more_pods = makes_no_more_pods(attempt);
    report.stalled = report.state == JOB_RUNNING && stall_watch_is_stalled(attempt->stall_watch);
    if (report.quiet && attempt->logs)
        stop_logs_report(attempt->logs, &report);
    explain(attempt, &report);
    return report;
}
