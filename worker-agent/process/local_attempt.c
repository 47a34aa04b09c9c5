#include "worker-agent/process/local_attempt.h"

#include <stdlib.h>

#include "adapters/resize.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "common/kube/amounts.h"
#include "common/kube/names.h"
#include "worker-agent/backend/order.h"
#include "worker-agent/process/attempt_record.h"
#include "worker-agent/process/plan.h"
#include "worker-agent/process/port.h"
#include "worker-agent/process/silence_watch.h"

enum {
    LAUNCHES_PER_TURN = 4,
    RETRY_MS = 500
};

#define LOST_MESSAGE "the worker's data folder was restored, copied or deleted while the job ran"

struct local_attempt {
    struct local_attempt_host *host;
    char *id;
    char *folder;
    struct kept_order order; /* its mirror has the latest size that was ordered */
    struct attempt_progress progress;
    struct attempt_size next_size;       /* which the next step is to record; or {0} */
    struct ending ending;                /* by the orders to stop that this agent has had */
    struct silence_watch *silence_watch; /* or NULL */
    bool gone;                           /* it is absent or refused */
    struct error *refusal;               /* or NULL */
    bool was_missing; /* the manager says that it was created, and there is no trace of it */
    struct map *pods; /* by key */
    int port_hold;
    struct timer *timer;
    size_t failures_at_load;
    bool unsaved;  /* the progress is ahead of the disk */
    bool settled;  /* its pods have ended, and it is known whether they left an outcome */
    char *trouble; /* why the last turn failed, or NULL */
};

/* True while the operator still has a say. */
static bool is_active(const struct local_attempt *attempt)
{
    return !attempt->gone && !attempt->progress.stopping &&
           !job_state_is_finished(attempt->progress.state);
}

bool local_attempt_is_quiet(const struct local_attempt *attempt)
{
    MAP_EACH (struct local_pod, pod, attempt->pods)
        if (local_pod_is_live(pod) || local_pod_awaits_gpu_check(pod))
            return false;
    return !is_active(attempt);
}

/* Any pod that such an attempt would start may have run already, so it starts none. */
static bool is_doubted(const struct local_attempt *attempt)
{
    MAP_EACH (struct local_pod, pod, attempt->pods)
        if (local_pod_end_is_unknown(pod))
            return true;
    return attempt->progress.doubted;
}

static bool is_leaving(const struct local_attempt *attempt, const char *key)
{
    return map_get(attempt->progress.leaving, key) != NULL;
}

/* A shrink has ended it, which is no failure. One that finished its work first still counts. */
static bool has_left(const struct local_attempt *attempt, const char *key)
{
    const struct local_pod *pod = map_get(attempt->pods, key);
    return is_leaving(attempt, key) && !local_pod_is_live(pod) && !local_pod_has_succeeded(pod) &&
           !local_pod_end_is_unknown(pod);
}

/* Those that are leaving say nothing of how the job is doing, and are not counted. */
static size_t count_pods(const struct local_attempt *attempt,
                         bool (*counts)(const struct local_pod *pod))
{
    size_t count = 0;
    MAP_EACH (struct local_pod, pod, attempt->pods)
        count += !is_leaving(attempt, pod_cursor.key) && counts(pod);
    return count;
}

static struct pod_list report_pods(const struct local_attempt *attempt, bool with_unknown_ends)
{
    struct pod_list pods = {0};
    MAP_EACH (struct local_pod, pod, attempt->pods) {
        if (has_left(attempt, pod_cursor.key) ||
            (!with_unknown_ends && local_pod_end_is_unknown(pod)))
            continue;
        struct pod_status *report = pod_list_add(&pods, local_pod_report(pod));
        report->terminating |= is_leaving(attempt, pod_cursor.key) && local_pod_is_live(pod);
    }
    return pods;
}

static const struct adapter *find_adapter(const struct local_attempt *attempt, struct error *error)
{
    const struct adapter *adapter = adapter_of(attempt->order.mirror);
    if (adapter && adapter_runs_locally(adapter))
        return adapter;
    error_set(error, ERROR_INVALID, "a process worker cannot run a %s",
              tree_string(attempt->order.mirror, "kind"));
    return NULL;
}

static int ask_operator(const struct local_attempt *attempt, struct adapter_step *step,
                        struct error *error)
{
    const struct adapter *adapter = find_adapter(attempt, error);
    if (!adapter)
        return -1;
    SCOPED(pod_list_release) struct pod_list pods = report_pods(attempt, false);
    int64_t now = clock_now();
    struct adapter_run run = {.status = attempt->progress.status,
                              .pods = &pods,
                              .address = PLAN_ADDRESS,
                              .port = attempt->order.port,
                              .started = now - attempt_age(&attempt->progress.start),
                              .now = now};
    return adapter_local_step(adapter, attempt->order.mirror, &run, step, error);
}

static void set_verdict(struct attempt_progress *progress, struct adapter_observation verdict)
{
    progress->state = verdict.state;
    text_replace(&progress->reason, verdict.reason);
    text_replace(&progress->message, verdict.message);
}

static int write_pod(const struct local_attempt *attempt, json_t *manifest,
                     struct attempt_progress *progress, struct error *error)
{
    SCOPED_FREE char *key =
        attempt_progress_add_pod(progress, tree_string(manifest, "metadata", "name"));
    tree_set_string(manifest, attempt->order.origin.namespace, "metadata", "namespace");
    tree_set(manifest, json_integer(clock_now()), "createdAt");
    SCOPED_FREE char *folder = text_format("%s/%s", attempt->folder, key);
    return local_pod_write(folder, manifest, error);
}

static void record_status(const struct local_attempt *attempt, const struct adapter_step *step,
                          struct attempt_progress *progress)
{
    json_auto_t *mirror = json_copy(attempt->order.mirror);
    json_object_set(mirror, "status", step->status);
    json_decref(progress->status);
    progress->status = json_incref(step->status);
    progress->end_pods = step->end_pods;
    set_verdict(progress, adapter_observe(adapter_of(mirror), mirror));
}

/* The size in a doubted folder may be an old one, so there only a fresh order ends a pod. */
static void record_removals(const struct local_attempt *attempt, const struct adapter_step *step,
                            struct attempt_progress *progress)
{
    bool doubted = is_doubted(attempt);
    bool is_resized = attempt->next_size.placement.generation > 0;
    if (is_resized) {
        placement_release(&progress->size.placement);
        progress->size = (struct attempt_size){placement_copy(&attempt->next_size.placement),
                                               attempt->next_size.ending};
    }
    MAP_EACH (struct local_pod, pod, attempt->pods)
        if (has_left(attempt, pod_cursor.key))
            attempt_progress_remove_pod(progress, pod_cursor.key);
    for (size_t index = 0; index < step->remove_count; index++) {
        const char *key = local_attempt_pod_key(attempt, step->remove[index]);
        bool is_live = key && local_pod_is_live(local_attempt_pod(attempt, key));
        if (is_live && (is_resized || !doubted))
            attempt_progress_mark_leaving(progress, key);
        else if (key && !doubted)
            attempt_progress_remove_pod(progress, key);
    }
}

static int record_step(const struct local_attempt *attempt, const struct adapter_step *step,
                       struct attempt_progress *progress, struct error *error)
{
    record_status(attempt, step, progress);
    record_removals(attempt, step, progress);
    if (is_doubted(attempt))
        return 0;
    for (size_t index = 0; index < step->create_count; index++)
        if (write_pod(attempt, step->create[index], progress, error) < 0)
            return -1;
    return 0;
}

static int save_progress(struct local_attempt *attempt, struct error *error)
{
    if (attempt->unsaved && attempt_record_write_progress(attempt->folder, &attempt->order,
                                                          &attempt->progress, error) < 0)
        return -1;
    attempt->unsaved = false;
    return 0;
}

/* A manager that has lost its record of the attempt charges it by the stamp. */
static void follow_stamp(struct local_attempt *attempt)
{
    free(TAKE(attempt->order.origin.placement));
    order_add_stamp(&attempt->order.origin, attempt->order.mirror);
}

/* An outcome follows from what the pods have recorded, so it need not wait to be saved itself. */
static int take_step(struct local_attempt *attempt, struct error *error)
{
    SCOPED(attempt_progress_release)
    struct attempt_progress progress = attempt_progress_copy(&attempt->progress);
    if (count_pods(attempt, local_pod_has_begun) > 0)
        attempt_age_begin(&progress.start, 0);
    SCOPED(adapter_step_release) struct adapter_step step = {0};
    if (ask_operator(attempt, &step, error) < 0)
        set_verdict(&progress, (struct adapter_observation){JOB_FAILED, "Invalid", error->message});
    else if (record_step(attempt, &step, &progress, error) < 0)
        return -1;
    else if (step.wake_at != CLOCK_NEVER)
        timer_start_within(attempt->timer, step.wake_at - clock_now());
    if (attempt_progress_equal(&progress, &attempt->progress))
        return 0;
    attempt->unsaved = job_state_is_finished(progress.state);
    if (!attempt->unsaved &&
        attempt_record_write_progress(attempt->folder, &attempt->order, &progress, error) < 0)
        return -1;
    struct attempt_progress earlier = attempt->progress;
    attempt->progress = progress;
    progress = earlier;
    if (attempt->next_size.placement.generation > 0)
        follow_stamp(attempt);
    placement_release(&attempt->next_size.placement);
    if (job_state_is_finished(attempt->progress.state))
        log_info("job %s/%s: %s", attempt->order.origin.namespace, attempt->order.origin.name,
                 job_state_name(attempt->progress.state));
    return 0;
}

static void wake(void *context)
{
    struct local_attempt *attempt = context;
    timer_start_within(attempt->timer, 0);
}

/* Makes the open pods those that the progress lists. */
static int open_pods(struct local_attempt *attempt, struct error *error)
{
    MAP_EACH (struct local_pod, pod, attempt->pods) {
        if (map_get(attempt->progress.pods, pod_cursor.key))
            continue;
        SCOPED_FREE char *folder = text_format("%s/%s", attempt->folder, pod_cursor.key);
        if (data_folder_discard(&attempt->host->folder, folder, error) < 0)
            log_warning("%s", error->message);
        local_pod_close(map_remove(attempt->pods, pod_cursor.key));
        wake(attempt);
    }
    struct local_pod_owner owner = {.loop = attempt->host->loop,
                                    .machine = &attempt->host->machine,
                                    .order = &attempt->order,
                                    .doubted = attempt->progress.doubted,
                                    .context = attempt,
                                    .changed = wake};
    MAP_EACH (const char, name, attempt->progress.pods) {
        const char *key = name_cursor.key;
        if (map_get(attempt->pods, key))
            continue;
        SCOPED_FREE char *folder = text_format("%s/%s", attempt->folder, key);
        struct local_pod *pod = local_pod_open(&owner, folder, error);
        if (!pod)
            return error_wrap(error, "pod %s", name);
        map_put(attempt->pods, key, pod);
    }
    return 0;
}

/* The operator must see every pod that exists, or it would ask for one of them again. It waits for
 * a check of GPUs, since the manager must hear of a dead one no later than of the job's failure. */
static int operate(struct local_attempt *attempt, struct error *error)
{
    if (open_pods(attempt, error) < 0)
        return -1;
    if (count_pods(attempt, local_pod_awaits_gpu_check) > 0)
        return 0;
    return take_step(attempt, error) < 0 ? -1 : open_pods(attempt, error);
}

static void begin_stop(struct local_attempt *attempt)
{
    attempt->progress.stopping = true;
    attempt->unsaved = true;
}

/* The pods that still run may yet finish the job. It is handed back to the manager when they have
 * not, or when one fails, since its peers might wait for a replacement for ever. */
static void give_up_if_stuck(struct local_attempt *attempt)
{
    if (count_pods(attempt, local_pod_awaits_gpu_check) > 0 ||
        (count_pods(attempt, local_pod_is_live) > 0 &&
         count_pods(attempt, local_pod_has_failed) <= attempt->failures_at_load))
        return;
    log_warning("attempt %s: " LOST_MESSAGE, attempt->id);
    attempt->progress.lost = true;
    begin_stop(attempt);
}

/* Each launch wakes the attempt for the next turn. */
static void launch_pods(struct local_attempt *attempt)
{
    int launches = 0;
    MAP_EACH (struct local_pod, pod, attempt->pods) {
        if (!local_pod_needs_launch(pod) || launches == LAUNCHES_PER_TURN)
            continue;
        if (local_pod_launch(pod, attempt->port_hold))
            launches++;
        else
            timer_start_within(attempt->timer, RETRY_MS);
    }
}

static void end_leaving_pods(struct local_attempt *attempt)
{
    MAP_EACH (struct local_pod, pod, attempt->pods)
        if (is_leaving(attempt, pod_cursor.key))
            local_pod_stop(pod, &attempt->progress.size.ending);
}

/* A failed job's pods are ended with no order, as its deadline or back-off limit demands. So are
 * those of a job that succeeded, if its operator would end them. */
static void end_pods(struct local_attempt *attempt)
{
    bool all = attempt->progress.stopping || attempt->progress.end_pods ||
               attempt->progress.state == JOB_FAILED;
    bool may_launch = !is_doubted(attempt);
    MAP_EACH (struct local_pod, pod, attempt->pods)
        if (all || (local_pod_needs_launch(pod) && !may_launch))
            local_pod_stop(pod, &attempt->ending);
}

/* An attempt that has ended is kept for its logs, but not with its Secrets. */
static int drop_copies(struct local_attempt *attempt, struct error *error)
{
    if (!attempt->order.copies)
        return 0;
    MAP_EACH (struct local_pod, pod, attempt->pods)
        if (local_pod_drop_plan(pod, error) < 0)
            return -1;
    struct kept_order rest = attempt->order;
    rest.copies = NULL;
    if (attempt_record_write_order(attempt->folder, &rest, error) < 0)
        return -1;
    json_decref(TAKE(attempt->order.copies));
    return 0;
}

/* If every pod ended by itself before the stop reached it, the job's outcome stands. */
static void settle(struct local_attempt *attempt)
{
    attempt->settled = true;
    if (job_state_is_finished(attempt->progress.state) || map_size(attempt->pods) == 0 ||
        !attempt->order.mirror)
        return;
    if (count_pods(attempt, local_pod_was_stopped) > 0)
        return;
    struct error error;
    SCOPED(adapter_step_release) struct adapter_step step = {0};
    if (ask_operator(attempt, &step, &error) < 0)
        return;
    record_status(attempt, &step, &attempt->progress);
    attempt->unsaved = true;
}

static int discard(struct local_attempt *attempt, struct error *error)
{
    if (data_folder_discard(&attempt->host->folder, attempt->folder, error) < 0)
        return -1;
    map_destroy(attempt->pods, local_pod_close);
    attempt->pods = map_create();
    attempt->gone = true;
    return 0;
}

/* No pod's end waits for the disk, and neither does a removal. */
static int wind_down(struct local_attempt *attempt, struct error *error)
{
    int saved = save_progress(attempt, error);
    bool removing = attempt->progress.removing;
    silence_watch_destroy(TAKE(attempt->silence_watch));
    end_pods(attempt);
    launch_pods(attempt); /* a leader may succeed before the last of its ranks has started */
    if (removing && saved < 0 && error->kind == ERROR_UNAVAILABLE)
        MAP_EACH (struct local_pod, pod, attempt->pods)
            local_pod_empty_logs(pod);
    if (!local_attempt_is_quiet(attempt))
        return saved;
    if (!attempt->settled)
        settle(attempt);
    file_close(&attempt->port_hold);
    if (removing)
        return discard(attempt, error);
    if (save_progress(attempt, error) < 0)
        return -1;
    json_decref(TAKE(attempt->order.mirror)); /* only the operator needs it */
    return drop_copies(attempt, error);
}

static void watch_for_stalls(struct local_attempt *attempt)
{
    if (!attempt->silence_watch && attempt->order.stall_timeout > 0 && is_active(attempt) &&
        attempt->progress.state == JOB_RUNNING)
        attempt->silence_watch = silence_watch_start(attempt->host->loop, attempt->pods,
                                                     attempt->order.stall_timeout, wake, attempt);
}

static void take_turn(void *context)
{
    struct local_attempt *attempt = context;
    struct error error;
    int result = is_active(attempt) ? operate(attempt, &error) : 0;
    end_leaving_pods(attempt);
    watch_for_stalls(attempt);
    if (is_active(attempt) && is_doubted(attempt))
        give_up_if_stuck(attempt);
    else if (is_active(attempt))
        launch_pods(attempt);
    if (!is_active(attempt) && !attempt->gone)
        result = wind_down(attempt, &error);

    if (result < 0 && !attempt->trouble)
        log_warning("attempt %s: %s. Will keep trying", attempt->id, error.message);
    if (result < 0)
        timer_start_within(attempt->timer, RETRY_MS);
    text_replace(&attempt->trouble, result < 0 ? error.message : NULL);
    attempt->host->changed(attempt->host->context, attempt->id);
}

void local_attempt_stop(struct local_attempt *attempt, enum local_attempt_ending ending)
{
    bool removes = ending == LOCAL_ATTEMPT_REMOVE;
    wake(attempt);
    if (attempt->gone || (removes ? attempt->progress.removing : attempt->progress.stopping))
        return;
    /* A job that has just ended by itself keeps its outcome. Once a pod has been stopped, no exit
     * code counts: a program may well answer SIGTERM by saving its work and exiting with 0. */
    struct error error;
    MAP_EACH (struct local_pod, pod, attempt->pods)
        local_pod_refresh(pod);
    if (is_active(attempt) && operate(attempt, &error) < 0)
        log_warning("attempt %s: %s", attempt->id, error.message);
    if (ending == LOCAL_ATTEMPT_STOP_UNLESS_SUCCEEDED && attempt->progress.state == JOB_SUCCEEDED)
        return;
    attempt->progress.removing |= removes;
    begin_stop(attempt);
    save_progress(attempt, &error); /* the next turn tries again */
}

void local_attempt_limit_grace(struct local_attempt *attempt, const struct order *order)
{
    if (ending_follow(&attempt->ending, order))
        wake(attempt);
}

static int size_mirror(struct local_attempt *attempt, const struct placement *placement,
                       struct error *error)
{
    const struct adapter *adapter = find_adapter(attempt, error);
    json_t *mirror =
        adapter ? adapter_resize(adapter, attempt->order.mirror, placement, NULL, error) : NULL;
    if (!mirror)
        return -1;
    json_decref(attempt->order.mirror);
    attempt->order.mirror = mirror;
    return 0;
}

void local_attempt_resize(struct local_attempt *attempt, const struct order *order)
{
    wake(attempt);
    struct attempt_size *next = &attempt->next_size;
    struct attempt_size *latest = next->placement.generation > 0 ? next : &attempt->progress.size;
    if (!is_active(attempt) || order->resized->generation < latest->placement.generation)
        return;
    if (order->resized->generation > latest->placement.generation) {
        struct error error;
        if (size_mirror(attempt, order->resized, &error) < 0) {
            log_warning("attempt %s: cannot resize: %s", attempt->id, error.message);
            return;
        }
        placement_release(&next->placement);
        *next = (struct attempt_size){.placement = placement_copy(order->resized)};
        latest = next;
    }
    ending_follow(&latest->ending, order);
}

static struct local_attempt *allocate(struct local_attempt_host *host, const char *id)
{
    struct local_attempt *attempt = memory_allocate(sizeof *attempt);
    *attempt = (struct local_attempt){.host = host,
                                      .id = text_copy(id),
                                      .folder = text_format("%s/%s", host->folder.attempts, id),
                                      .progress = attempt_progress_create(),
                                      .pods = map_create(),
                                      .port_hold = -1,
                                      .timer = timer_new(host->loop, take_turn, attempt)};
    wake(attempt);
    return attempt;
}

static int check_pod(const struct local_attempt *attempt, const json_t *manifest,
                     struct error *error)
{
    const struct machine *machine = &attempt->host->machine;
    json_auto_t *plan = plan_create(machine, manifest, attempt->order.copies, NULL, error);
    json_auto_t *amounts = plan ? amounts_of_pod(tree_get(manifest, "spec"), error) : NULL;
    SCOPED(requests_release) struct requests requests = requests_decode(amounts);
    return amounts ? gpu_pool_check(machine->gpus, &requests, error) : -1;
}

static int check_first_pods(const struct local_attempt *attempt, struct error *error)
{
    SCOPED(adapter_step_release) struct adapter_step step = {0};
    if (ask_operator(attempt, &step, error) < 0)
        return -1;
    for (size_t index = 0; index < step.create_count; index++)
        if (check_pod(attempt, step.create[index], error) < 0)
            return -1;
    return 0;
}

static int create_on_disk(struct local_attempt *attempt, const struct order *order,
                          struct error *error)
{
    if (name_check(NAME_DNS_SUBDOMAIN, attempt->id, "the attempt's ID", error) < 0)
        return -1;
    attempt->port_hold = port_reserve(&attempt->order.port, error);
    if (attempt->port_hold < 0)
        return -1;
    attempt->order.mirror = json_incref((json_t *)order->run.mirror);
    attempt->order.copies = json_incref((json_t *)order->run.copies);
    attempt->order.started = clock_now();
    attempt->order.stall_timeout = order->run.placement->stall_timeout;
    if (check_first_pods(attempt, error) < 0)
        return -1;
    return attempt_record_create(&attempt->host->folder, attempt->folder, &attempt->order, error);
}

struct local_attempt *local_attempt_create(struct local_attempt_host *host,
                                           const struct order *order, bool create)
{
    const struct order_subject *job = &order->subject;
    struct local_attempt *attempt = allocate(host, job->id);
    attempt->order.origin = order_origin(order);
    struct error error;
    if (!create) {
        attempt->gone = true;
        attempt->was_missing = order->run.created;
    } else if (create_on_disk(attempt, order, &error) < 0) {
        log_warning("job %s/%s: refused: %s", job->namespace, job->name, error.message);
        attempt->gone = true;
        attempt->refusal = memory_allocate(sizeof error);
        *attempt->refusal = error;
        file_close(&attempt->port_hold);
    } else {
        log_info("job %s/%s: starting in %s", job->namespace, job->name, attempt->folder);
    }
    return attempt;
}

static int load_progress(struct local_attempt *attempt, struct error *error)
{
    if (attempt_record_read_progress(attempt->folder, &attempt->progress, error) < 0 ||
        open_pods(attempt, error) < 0)
        return -1;
    attempt->failures_at_load = count_pods(attempt, local_pod_has_failed);
    if (is_active(attempt) && count_pods(attempt, local_pod_was_stopped) > 0)
        begin_stop(attempt);
    if (!is_active(attempt))
        return 0;
    const struct placement *size = &attempt->progress.size.placement;
    if (size->generation > 0 && size_mirror(attempt, size, error) < 0)
        return -1;
    follow_stamp(attempt);
    if (!attempt->progress.start.is_noted && count_pods(attempt, local_pod_has_begun) > 0)
        attempt_age_begin(&attempt->progress.start, clock_now() - attempt->order.started);
    /* This keeps a doubt, and gives a reserve to an attempt that an earlier release began. */
    if (attempt_record_write_progress(attempt->folder, &attempt->order, &attempt->progress, error) <
        0)
        log_warning("attempt %s: %s", attempt->id, error->message);
    attempt->port_hold = port_rejoin(attempt->order.port, error);
    if (attempt->port_hold < 0)
        log_warning("attempt %s: %s", attempt->id, error->message);
    return 0;
}

int local_attempt_load(struct local_attempt_host *host, const char *id,
                       struct local_attempt **loaded, struct error *error)
{
    struct local_attempt *attempt = allocate(host, id);
    *loaded = attempt;
    if (attempt_record_read_order(attempt->folder, &attempt->order, error) == 0 &&
        load_progress(attempt, error) == 0)
        return 0;
    int result = attempt_record_was_never_created(attempt->folder)
                     ? data_folder_discard(&host->folder, attempt->folder, error)
                     : -1;
    local_attempt_close(TAKE(*loaded));
    return result;
}

void local_attempt_close(void *value)
{
    struct local_attempt *attempt = value;
    silence_watch_destroy(attempt->silence_watch);
    map_destroy(attempt->pods, local_pod_close);
    timer_destroy(attempt->timer);
    placement_release(&attempt->next_size.placement);
    file_close(&attempt->port_hold);
    kept_order_release(&attempt->order);
    attempt_progress_release(&attempt->progress);
    free(attempt->refusal);
    free(attempt->trouble);
    free(attempt->folder);
    free(attempt->id);
    free(attempt);
}

static struct attempt_report report_present(const struct local_attempt *attempt)
{
    const struct attempt_progress *progress = &attempt->progress;
    bool finished = job_state_is_finished(progress->state);
    struct attempt_report report = {.id = text_copy(attempt->id),
                                    .mirror = PRESENCE_PRESENT,
                                    .state = progress->state,
                                    .reason = text_copy(progress->reason),
                                    .message = text_copy(progress->message),
                                    .status = json_incref(progress->status),
                                    .generation = progress->size.placement.generation,
                                    .lists_all_pods = true,
                                    .pods = report_pods(attempt, true)};
    /* A stop that is not on disk would be forgotten at a restart, and the job would go on. */
    report.quiet =
        local_attempt_is_quiet(attempt) && (finished || (attempt->settled && !attempt->unsaved));
    report.no_more_pods = finished || (progress->stopping && !attempt->unsaved);
    report.stalled = is_active(attempt) && silence_watch_is_stalled(attempt->silence_watch);
    if (report.stalled) {
        free(report.message);
        report.message = text_format("no pod has written any output for %s",
                                     clock_format_duration(attempt->order.stall_timeout).text);
    }
    report.disturbed = progress->lost && !finished;
    return report;
}

struct attempt_report local_attempt_report(const struct local_attempt *attempt, bool with_origin)
{
    struct attempt_report report =
        attempt->gone ? order_report_gone(attempt->id, attempt->refusal) : report_present(attempt);
    report.lost = report.disturbed || attempt->was_missing;
    if (report.lost)
        text_replace(&report.message, LOST_MESSAGE);
    if (attempt->trouble && !report.quiet && !job_state_is_finished(report.state))
        text_replace(&report.message, attempt->trouble);
    report.has_origin = with_origin;
    if (with_origin)
        report.origin = report_origin_copy(&attempt->order.origin);
    return report;
}

const char *local_attempt_pod_key(const struct local_attempt *attempt, const char *name)
{
    MAP_EACH (struct local_pod, pod, attempt->pods)
        if (text_equal(local_pod_name(pod), name))
            return pod_cursor.key;
    return NULL;
}

const struct local_pod *local_attempt_pod(const struct local_attempt *attempt, const char *key)
{
    return map_get(attempt->pods, key);
}
