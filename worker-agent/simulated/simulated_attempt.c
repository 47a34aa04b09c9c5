#include "worker-agent/simulated/simulated_attempt.h"

#include <stdlib.h>
#include <sys/param.h>

#include "adapters/resize.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "worker-agent/backend/order.h"
#include "worker-agent/simulated/simulated_pods.h"

struct simulated_attempt {
    const struct simulated_host *host;
    char *id;
    struct report_origin origin;
    struct error *refusal; /* or NULL */
    struct simulated_script script;
    struct simulated_pods *pods; /* NULL if it is absent or refused */
    struct simulated_standing standing;
    int64_t started_at; /* the date */
    int64_t began;      /* the same instant, monotonic, as is `stalls_at` */
    int64_t stalls_at;
    int64_t generation;
    bool is_stalled;
    bool is_removed;
    /* Text takes the least room. The mirror is kept only if a fault or a resize can change the
     * attempt's course. Otherwise its last status is written at the start. */
    char *mirror;
    char *status;
    char *last_status;
    struct timer *timer; /* only while something is to happen */
};

static void drop_future(struct simulated_attempt *attempt)
{
    free(TAKE(attempt->mirror));
    free(TAKE(attempt->last_status));
}

static void drop_mirror(struct simulated_attempt *attempt)
{
    drop_future(attempt);
    timer_destroy(TAKE(attempt->timer));
    simulated_pods_destroy(TAKE(attempt->pods));
    simulated_script_release(&attempt->script);
    free(TAKE(attempt->status));
    free(TAKE(attempt->refusal));
}

void simulated_attempt_destroy(void *value)
{
    struct simulated_attempt *attempt = value;
    drop_mirror(attempt);
    report_origin_release(&attempt->origin);
    free(attempt->id);
    free(attempt);
}

static int64_t date_of(const struct simulated_attempt *attempt, int64_t instant)
{
    return attempt->started_at + MAX(instant - attempt->began, 0);
}

static char *write_status(const struct simulated_attempt *attempt, const json_t *mirror,
                          enum job_state state, int64_t instant)
{
    json_auto_t *status = adapter_simulate_status(adapter_of(mirror), mirror, state,
                                                  attempt->started_at, date_of(attempt, instant));
    return tree_dump(status);
}

static void note_outcome(struct simulated_attempt *attempt)
{
    json_auto_t *mirror = tree_parse_stored_text(attempt->mirror);
    const struct simulated_standing *standing = &attempt->standing;
    free(attempt->status);
    attempt->status = mirror ? write_status(attempt, mirror, standing->state, standing->ended_at)
                             : TAKE(attempt->last_status);
}

static void on_timer(void *context);

static void advance(struct simulated_attempt *attempt)
{
    int64_t now = clock_monotonic();
    enum job_state before = attempt->standing.state;
    attempt->standing = simulated_pods_advance(attempt->pods, now);
    const struct simulated_standing *standing = &attempt->standing;
    if (standing->state != before)
        note_outcome(attempt);
    if (standing->is_over)
        drop_future(attempt);
    attempt->is_stalled = !standing->is_over && now >= attempt->stalls_at;
    int64_t wake_at = standing->is_over || attempt->is_stalled
                          ? standing->wake_at
                          : MIN(standing->wake_at, attempt->stalls_at);
    if (attempt->is_removed && !standing->has_live_pods) {
        drop_mirror(attempt);
    } else if (wake_at == CLOCK_NEVER) {
        timer_destroy(TAKE(attempt->timer));
    } else {
        if (!attempt->timer)
            attempt->timer = timer_new(attempt->host->loop, on_timer, attempt);
        timer_start(attempt->timer, wake_at - now);
    }
}

static void on_timer(void *context)
{
    struct simulated_attempt *attempt = context;
    advance(attempt);
    const struct backend_listener *listener = attempt->host->listener;
    listener->attempt_changed(listener->context, attempt->id);
}

void simulated_attempt_follow_faults(struct simulated_attempt *attempt)
{
    if (attempt->pods && attempt->standing.has_live_pods)
        on_timer(attempt);
}

static void hurry(struct simulated_attempt *attempt, const struct order *order)
{
    simulated_pods_hurry(attempt->pods,
                         order->ending.has_grace_limit
                             ? clock_monotonic() + order->ending.grace_seconds * CLOCK_SECOND
                             : CLOCK_NEVER);
    advance(attempt);
}

void simulated_attempt_stop(struct simulated_attempt *attempt, const struct order *order)
{
    attempt->is_removed |= order->type == ORDER_TYPE_REMOVE;
    if (attempt->pods) {
        simulated_pods_stop(attempt->pods, clock_monotonic());
        hurry(attempt, order);
    } else if (attempt->is_removed) {
        drop_mirror(attempt);
    }
}

void simulated_attempt_abandon(struct simulated_attempt *attempt, const struct order *order)
{
    if (!attempt->pods)
        return;
    simulated_pods_abandon(attempt->pods, order->abandoned);
    advance(attempt);
}

static int take_size(struct simulated_attempt *attempt, const struct placement *placement,
                     struct error *error)
{
    json_auto_t *before = tree_parse_stored_text(attempt->mirror);
    json_auto_t *mirror = adapter_resize(adapter_of(before), before, placement, NULL, error);
    if (!mirror || simulated_pods_resize(attempt->pods, placement, clock_monotonic(), error) < 0)
        return -1;
    attempt->generation = placement->generation;
    free(attempt->mirror);
    attempt->mirror = tree_dump(mirror);
    free(attempt->status);
    attempt->status = write_status(attempt, mirror, JOB_RUNNING, attempt->began);
    free(TAKE(attempt->origin.placement));
    order_add_stamp(&attempt->origin, mirror);
    return 0;
}

void simulated_attempt_resize(struct simulated_attempt *attempt, const struct order *order)
{
    const struct placement *placement = order->resized;
    struct error error;
    if (!attempt->mirror || placement->generation < attempt->generation)
        return;
    if (placement->generation > attempt->generation && take_size(attempt, placement, &error) < 0)
        log_warning("attempt %s: cannot resize: %s", attempt->id, error.message);
    else
        hurry(attempt, order);
}

static bool may_change_course(const struct simulated_attempt *attempt,
                              const struct placement *placement)
{
    for (size_t index = 0; index < placement->pod_set_count; index++)
        if (placement->pod_sets[index].resizable)
            return true;
    return attempt->host->faults != NULL;
}

static void write_statuses(struct simulated_attempt *attempt, const json_t *mirror,
                           const struct placement *placement, int64_t now)
{
    const struct simulated_script *script = &attempt->script;
    bool keeps_mirror = may_change_course(attempt, placement);
    int64_t end = script->duration == CLOCK_NEVER ? CLOCK_NEVER : attempt->began + script->duration;
    if (keeps_mirror)
        attempt->mirror = tree_dump(mirror);
    else if (end != CLOCK_NEVER)
        attempt->last_status =
            write_status(attempt, mirror, script->exit_code ? JOB_FAILED : JOB_SUCCEEDED, end);
    if (keeps_mirror || end > now)
        attempt->status = write_status(attempt, mirror, JOB_RUNNING, now);
}

static int start(struct simulated_attempt *attempt, const struct order *order, struct error *error)
{
    const json_t *mirror = order->run.mirror;
    const struct placement *placement = order->run.placement;
    const struct adapter *adapter = adapter_of(mirror);
    if (!adapter)
        return error_set(error, ERROR_INVALID, "this agent does not know the kind %s",
                         order->subject.kind);
    if (simulated_script_read(&attempt->script, adapter, mirror, attempt->origin.number, error) < 0)
        return -1;
    int64_t date = clock_now(), now = clock_monotonic();
    int64_t resumed = order->run.created ? order->run.started_at : 0;
    attempt->started_at = resumed > 0 && resumed < date ? resumed : date;
    attempt->began = now - (date - attempt->started_at);
    const struct simulated_host *host = attempt->host;
    attempt->pods = simulated_pods_create(
        (struct simulated_setting){attempt->origin.name, &attempt->script, host->faults,
                                   host->node_count, attempt->began},
        placement, error);
    if (!attempt->pods)
        return -1;
    attempt->generation = placement->generation;
    bool stalls = attempt->script.hangs && placement->stall_timeout > 0;
    attempt->stalls_at =
        stalls ? attempt->began + MIN(placement->stall_timeout, CLOCK_NEVER / 2) : CLOCK_NEVER;
    attempt->standing.state = JOB_RUNNING;
    write_statuses(attempt, mirror, placement, now);
    /* After a restart, the mirror may be older than the placement. */
    if (placement->generation > 0 && attempt->mirror && take_size(attempt, placement, error) < 0)
        log_warning("attempt %s: cannot resize: %s", attempt->id, error->message);
    advance(attempt);
    return 0;
}

struct simulated_attempt *simulated_attempt_create(const struct simulated_host *host,
                                                   const struct order *order, bool starts)
{
    struct simulated_attempt *attempt = memory_allocate(sizeof *attempt);
    attempt->host = host;
    attempt->id = text_copy(order->subject.id);
    attempt->origin = order_origin(order);
    struct error error;
    if (starts && start(attempt, order, &error) < 0) {
        attempt->refusal = memory_allocate(sizeof error);
        *attempt->refusal = error;
    }
    return attempt;
}

static struct attempt_report report_present(const struct simulated_attempt *attempt)
{
    const struct simulated_standing *standing = &attempt->standing;
    struct attempt_report report = {.id = text_copy(attempt->id),
                                    .mirror = PRESENCE_PRESENT,
                                    .state = standing->state,
                                    .quiet = standing->is_over && !standing->has_live_pods,
                                    .no_more_pods = standing->is_over,
                                    .stalled = attempt->is_stalled,
                                    .generation = attempt->generation,
                                    .status = tree_parse_stored_text(attempt->status),
                                    .pods = simulated_pods_report(attempt->pods),
                                    .lists_all_pods = true};
    if (report.stalled)
        report.message =
            text_format("no pod has written any output for %s",
                        clock_format_duration(attempt->stalls_at - attempt->began).text);
    if (report.state == JOB_FAILED) {
        report.reason = text_copy("PodFailed");
        report.message = text_copy("A simulated pod failed.");
    }
    return report;
}

struct attempt_report simulated_attempt_report(const struct simulated_attempt *attempt,
                                               bool with_origin)
{
    struct attempt_report report =
        attempt->pods ? report_present(attempt) : order_report_gone(attempt->id, attempt->refusal);
    report.has_origin = with_origin;
    if (with_origin)
        report.origin = report_origin_copy(&attempt->origin);
    return report;
}

struct simulated_course simulated_attempt_course(const struct simulated_attempt *attempt,
                                                 const char *pod)
{
    SCOPED(pod_status_release) struct pod_status status = {0};
    if (!attempt || !attempt->pods || !simulated_pods_report_one(attempt->pods, pod, &status))
        return (struct simulated_course){0};
    bool is_finished = job_state_is_finished(attempt->standing.state);
    return (struct simulated_course){
        .exists = true,
        .is_running = pod_status_is_live(&status),
        .has_exited = status.has_exit_code,
        .exit_code = status.exit_code,
        .started_at = attempt->started_at,
        .ended_at = date_of(attempt, is_finished ? attempt->standing.ended_at : clock_monotonic())};
}
