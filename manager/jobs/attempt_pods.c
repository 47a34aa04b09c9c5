#include "manager/jobs/attempt_pods.h"

#include <stdlib.h>

#include "common/base/map.h"
#include "common/base/text.h"
#include "manager/jobs/incidents.h"

static void forget_live_state(struct pod_status *pod)
{
    requests_release(&pod->requests);
    pod->waiting = false;
    for (size_t index = 0; index < pod->container_count; index++)
        pod->containers[index].unready = false;
    free(TAKE(pod->node_problem));
    pod->lost_at = 0;
    pod->forgotten = pod->given_up = false;
    if (pod->disrupted)
        return;
    free(TAKE(pod->reason));
    free(TAKE(pod->message));
}

void attempt_pods_mark_ended(struct pod_status *pod)
{
    forget_live_state(pod);
    pod->phase = POD_FAILED;
    pod->terminating = true;
    if (!pod->reason)
        pod->reason = text_copy("Stopped");
}

static void date_pod(struct pod_status *pod, const struct pod_status *before, int64_t now)
{
    bool is_same = before && before->seen_at && pod->phase == before->phase &&
                   pod->restarts == before->restarts && pod->waiting == before->waiting &&
                   pod->terminating == before->terminating;
    pod->seen_at = is_same ? before->seen_at : now;
    bool stays_lost = pod->node_problem && before && before->lost_at;
    pod->lost_at = stays_lost ? before->lost_at : pod->node_problem ? clock_steady() : 0;
    pod->forgotten = stays_lost && before->forgotten;
    pod->given_up = stays_lost && before->given_up;
}

/* `before` is the pod that had its name, or NULL. */
static void take_pod(struct attempt_row *attempt, struct pod_status *pod,
                     const struct pod_status *before, struct pod_news *news)
{
    if (before && before->created_at != pod->created_at) {
        news->any |= incidents_note_pod(attempt, NULL, before);
        before = NULL;
    }
    date_pod(pod, before, clock_now());
    news->any |= incidents_note_pod(attempt, pod, before);
    news->work |= pod->phase == POD_SUCCEEDED && !pod->terminating &&
                  (!before || before->phase != POD_SUCCEEDED);
}

/* A finished pod has had its node, whether or not it is still there to show it. */
static void count_collected(struct attempt_row *attempt, const struct pod_status *pod)
{
    if (pod->phase != POD_SUCCEEDED || pod->terminating ||
        attempt->life.start_deadline == CLOCK_NEVER || attempt->life.order != ORDER_RUN)
        return;
    size_t index = 0;
    while (index < attempt->collected_count &&
           !text_equal(attempt->collected[index].pod_set, pod->pod_set))
        index++;
    if (index == attempt->collected_count) {
        attempt->collected = memory_resize(attempt->collected, ++attempt->collected_count,
                                           sizeof *attempt->collected);
        attempt->collected[index] = (struct collected_pods){text_copy(pod->pod_set), 0};
    }
    attempt->collected[index].count++;
}

/* The job's history has the pods that Ferry stopped, or else the last ones that there were. */
static void take_missing(struct attempt_row *attempt, struct map *missing, struct pod_list *pods)
{
    bool remembers =
        attempt->life.cause != CAUSE_NONE || (attempt->life.order != ORDER_RUN && pods->count == 0);
    MAP_EACH (struct pod_status, old, missing) {
        count_collected(attempt, old);
        if (!remembers)
            continue;
        struct pod_status *pod = pod_list_add(pods, pod_status_copy(old));
        if (pod_status_is_live(pod)) {
            attempt_pods_mark_ended(pod);
            pod->seen_at = clock_now();
        }
        pod->gone = true;
    }
}

static void take_list(struct attempt_row *attempt, struct pod_list *listed, bool is_whole,
                      struct pod_news *news)
{
    struct pod_list pods = *listed;
    *listed = (struct pod_list){0};
    struct map *missing = map_create();
    for (size_t index = 0; index < attempt->pods.count; index++)
        map_put(missing, attempt->pods.items[index].name, &attempt->pods.items[index]);
    for (size_t index = 0; index < pods.count; index++)
        take_pod(attempt, &pods.items[index], map_remove(missing, pods.items[index].name), news);
    MAP_EACH (struct pod_status, old, missing)
        news->any |= incidents_note_pod(attempt, NULL, old);
    if (is_whole)
        take_missing(attempt, missing, &pods);
    map_destroy(missing, NULL);
    news->any |= !pod_list_equal(&pods, &attempt->pods);
    pod_list_release(&attempt->pods);
    attempt->pods = pods;
}

/* The agent has stopped listing them, but their names still lead to their logs. */
static bool doubt_list(struct attempt_row *attempt)
{
    bool differs = false;
    for (size_t index = 0; index < attempt->pods.count; index++) {
        struct pod_status *pod = &attempt->pods.items[index];
        if (!pod_status_is_live(pod) || pod->phase == POD_UNKNOWN)
            continue;
        forget_live_state(pod);
        pod->phase = POD_UNKNOWN;
        differs = true;
    }
    return differs;
}

static void take_pods(struct attempt_row *attempt, struct attempt_report *report,
                      struct pod_news *news)
{
    /* A worker that was restored from a backup knows less of how the job ended than we do. */
    if (job_state_is_finished(attempt->life.progress) && !attempt->life.charged &&
        report->mirror == PRESENCE_PRESENT && report->state != attempt->life.progress)
        return;
    bool is_counted = report->pod_counts.known;
    bool is_whole = !is_counted && (report->lists_all_pods || report->mirror == PRESENCE_ABSENT ||
                                    report->mirror == PRESENCE_REFUSED);
    bool no_more_pods = report->no_more_pods && (is_counted || report->lists_all_pods);
    news->any |= attempt->no_more_pods != no_more_pods;
    attempt->no_more_pods = no_more_pods;
    if (!is_counted && !is_whole && report->mirror != PRESENCE_PRESENT)
        return;
    if (is_counted || is_whole)
        take_list(attempt, &report->pods, is_whole, news);
    else
        news->any |= doubt_list(attempt);
    if (attempt->pods_omitted != is_whole &&
        pod_counts_equal(&attempt->pod_counts, &report->pod_counts))
        return;
    /* Those that succeed may not be listed, but they stay, and new ones are made beside them. */
    news->work |= attempt->pod_counts.known && report->pod_counts.total > attempt->pod_counts.total;
    news->any = true;
    attempt->pods_omitted = !is_whole;
    pod_counts_release(&attempt->pod_counts);
    attempt->pod_counts = pod_counts_copy(&report->pod_counts);
}

/* The agent may remember a pod that failed and was deleted between two reports. */
static bool take_failure(struct attempt_row *attempt, const struct attempt_report *report)
{
    /* Pods that Ferry stops, or that outlive a success, have not failed. */
    if (attempt->life.cause != CAUSE_NONE || !attempt->life.charged ||
        report->state == JOB_SUCCEEDED)
        return false;
    static const struct pod_failure none;
    const struct pod_failure *before = attempt->first_failure ? attempt->first_failure : &none;
    struct pod_failure first = *before;
    if (first.kind == POD_FAILURE_NODE)
        pod_failure_note(&first, pod_list_find(&report->pods, first.pod));
    pod_failure_merge(&first, &report->first_failure);
    for (size_t index = 0; index < report->pods.count; index++)
        pod_failure_note(&first, &report->pods.items[index]);
    if (pod_failure_equal(&first, before) ||
        (first.kind == POD_FAILURE_TOLD_TO_END && lifecycle_is_ending(&attempt->life)))
        return false;
    free(TAKE(attempt->first_failure));
    if (first.kind != POD_FAILURE_NONE) {
        attempt->first_failure = memory_allocate(sizeof first);
        *attempt->first_failure = first;
    }
    return true;
}

/* The same goes for an incident. A pod that still shows it is looked at with the others. */
static bool take_unseen_incident(struct attempt_row *attempt, const struct attempt_report *report)
{
    if (attempt->incident || !report->first_failure.infrastructure)
        return false;
    const struct pod_status *pod = pod_list_find(&report->pods, report->first_failure.pod);
    return (!pod || pod_failure_of_infrastructure(pod).kind == POD_FAILURE_NONE) &&
           incidents_note(attempt, &report->first_failure);
}

/* Events expire on the worker, so an agent that has restarted may know fewer than are stored. */
static bool take_warnings(struct attempt_row *attempt, const struct attempt_report *report)
{
    if (report->warnings.count == 0 || !attempt->life.charged)
        return false;
    SCOPED(worker_warnings_release)
    struct worker_warnings before = worker_warnings_copy(&attempt->warnings);
    for (size_t index = 0; index < report->warnings.count; index++)
        worker_warnings_add(&attempt->warnings, &report->warnings.items[index]);
    return !worker_warnings_equal(&before, &attempt->warnings);
}

struct pod_news attempt_pods_take(struct attempt_row *attempt, struct attempt_report *report)
{
    struct pod_news news = {.any = take_failure(attempt, report)};
    news.any |= take_unseen_incident(attempt, report);
    news.any |= take_warnings(attempt, report);
    take_pods(attempt, report, &news);
    return news;
}
