#include "worker-agent/process/local_attempt.h"

#include <stdlib.h>

#include "adapters/adapter.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "common/kube/amounts.h"
#include "common/kube/names.h"
#include "worker-agent/backend/order.h"
#include "worker-agent/process/attempt_age.h"
#include "worker-agent/process/attempt_record.h"
#include "worker-agent/process/plan.h"
#include "worker-agent/process/port.h"
#include "worker-agent/process/state_file.h"

enum {
    LAUNCHES_PER_TURN = 4,
    RETRY_MS = 500
};

#define LOST_MESSAGE "the worker's data folder was restored, copied or deleted while the job ran"

struct local_attempt {
    struct local_attempt_host *host;
    char *id;
    char *folder;
    json_t *order; /* see attempt_record.h, also for the progress */
    json_t *progress;
    json_t *gone;     /* its whole report when it is absent or refused; otherwise NULL */
    struct map *pods; /* by key */
    int port_hold;
    struct timer *timer;
    size_t failures_at_load;
    bool unsaved;  /* the progress is ahead of the disk */
    bool settled;  /* its pods have ended, and it is known whether they left an outcome */
    char *trouble; /* why the last turn failed, or NULL */
};

static enum job_state state_in(const json_t *progress)
{
    enum job_state state;
    return job_state_parse(tree_string(progress, "state"), &state) ? state : JOB_PLACED;
}

static enum job_state state_of(const struct local_attempt *attempt)
{
    return state_in(attempt->progress);
}

/* True while the operator still has a say. */
static bool is_active(const struct local_attempt *attempt)
{
    return !attempt->gone && !tree_is_true(attempt->progress, "stopping") &&
           !job_state_is_finished(state_of(attempt));
}

bool local_attempt_is_quiet(const struct local_attempt *attempt)
{
    MAP_EACH (struct local_pod, pod, attempt->pods)
        if (local_pod_is_live(pod))
            return false;
    return !is_active(attempt);
}

/* Any pod that such an attempt would start may have run already, so it starts none. */
static bool is_doubted(const struct local_attempt *attempt)
{
    MAP_EACH (struct local_pod, pod, attempt->pods)
        if (local_pod_end_is_unknown(pod))
            return true;
    return tree_is_true(attempt->progress, "doubted");
}

static size_t count_pods(const struct local_attempt *attempt,
                         bool (*counts)(const struct local_pod *pod))
{
    size_t count = 0;
    MAP_EACH (struct local_pod, pod, attempt->pods)
        count += counts(pod);
    return count;
}

static json_t *report_pods(const struct local_attempt *attempt, bool with_unknown_ends)
{
    json_t *pods = json_array();
    MAP_EACH (struct local_pod, pod, attempt->pods)
        if (with_unknown_ends || !local_pod_end_is_unknown(pod))
            json_array_append_new(pods, local_pod_report(pod));
    return pods;
}

static json_t *ask_operator(const struct local_attempt *attempt, struct error *error)
{
    const json_t *mirror = tree_get(attempt->order, "mirror");
    const struct adapter *adapter = adapter_of(mirror);
    if (!adapter || !adapter_runs_locally(adapter)) {
        error_set(error, ERROR_INVALID, "a process worker cannot run a %s",
                  tree_string(mirror, "kind"));
        return NULL;
    }
    json_auto_t *pods = report_pods(attempt, false);
    int64_t now = clock_now();
    struct adapter_run run = {.status = tree_get(attempt->progress, "status"),
                              .pods = pods,
                              .address = PLAN_ADDRESS,
                              .port = (int)tree_integer(attempt->order, 0, "port"),
                              .started = now - attempt_age(attempt->progress),
                              .now = now};
    return adapter_local_step(adapter, mirror, &run, error);
}

static void set_verdict(json_t *progress, struct adapter_observation verdict)
{
    tree_set_string(progress, job_state_name(verdict.state), "state");
    tree_set_string(progress, verdict.reason, "reason");
    tree_set_string(progress, verdict.message, "message");
}

static int write_pod(const struct local_attempt *attempt, json_t *manifest, json_t *progress,
                     struct error *error)
{
    SCOPED_FREE char *key =
        attempt_record_add_pod(progress, tree_string(manifest, "metadata", "name"));
    tree_set_string(manifest, tree_string(attempt->order, "origin", "namespace"), "metadata",
                    "namespace");
    tree_set(manifest, json_integer(clock_now()), "createdAt");
    SCOPED_FREE char *folder = text_format("%s/%s", attempt->folder, key);
    return local_pod_write(folder, manifest, error);
}

static void record_status(const struct local_attempt *attempt, const json_t *step, json_t *progress)
{
    json_auto_t *mirror = json_copy(tree_get(attempt->order, "mirror"));
    json_object_set(mirror, "status", tree_get(step, "status"));
    json_object_set(progress, "status", tree_get(step, "status"));
    tree_set(progress, json_incref(tree_get(step, "endPods")), "endPods");
    set_verdict(progress, adapter_observe(adapter_of(mirror), mirror));
}

static int record_step(const struct local_attempt *attempt, const json_t *step, json_t *progress,
                       struct error *error)
{
    record_status(attempt, step, progress);
    if (is_doubted(attempt))
        return 0;
    TREE_EACH_ITEM (name, tree_get(step, "remove")) {
        const char *key = local_attempt_pod_key(attempt, tree_as_string(name));
        if (key && !local_pod_is_live(local_attempt_pod(attempt, key)))
            json_object_del(tree_get(progress, "pods"), key);
    }
    TREE_EACH_ITEM (manifest, tree_get(step, "create"))
        if (write_pod(attempt, manifest, progress, error) < 0)
            return -1;
    return 0;
}

static int save_progress(struct local_attempt *attempt, struct error *error)
{
    if (attempt->unsaved && attempt_record_write_progress(attempt->folder, attempt->order,
                                                          attempt->progress, error) < 0)
        return -1;
    attempt->unsaved = false;
    return 0;
}

/* An outcome follows from what the pods have recorded, so it need not wait to be saved itself. */
static int take_step(struct local_attempt *attempt, struct error *error)
{
    json_auto_t *progress = json_deep_copy(attempt->progress);
    if (count_pods(attempt, local_pod_has_begun) > 0)
        attempt_age_begin(progress, 0);
    json_auto_t *step = ask_operator(attempt, error);
    if (!step)
        set_verdict(progress, (struct adapter_observation){JOB_FAILED, "Invalid", error->message});
    else if (record_step(attempt, step, progress, error) < 0)
        return -1;
    if (tree_get(step, "wakeAt"))
        timer_start_within(attempt->timer, tree_integer(step, 0, "wakeAt") - clock_now());
    if (tree_equal(progress, attempt->progress))
        return 0;
    attempt->unsaved = job_state_is_finished(state_in(progress));
    if (!attempt->unsaved &&
        attempt_record_write_progress(attempt->folder, attempt->order, progress, error) < 0)
        return -1;
    json_decref(attempt->progress);
    attempt->progress = TAKE(progress);
    if (job_state_is_finished(state_of(attempt)))
        log_info("job %s/%s: %s", tree_string(attempt->order, "origin", "namespace"),
                 tree_string(attempt->order, "origin", "name"), job_state_name(state_of(attempt)));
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
    const json_t *listed = tree_get(attempt->progress, "pods");
    MAP_EACH (struct local_pod, pod, attempt->pods) {
        if (json_object_get(listed, pod_cursor.key))
            continue;
        SCOPED_FREE char *folder = text_format("%s/%s", attempt->folder, pod_cursor.key);
        if (data_folder_discard(&attempt->host->folder, folder, error) < 0)
            log_warning("%s", error->message);
        local_pod_close(map_remove(attempt->pods, pod_cursor.key));
        wake(attempt);
    }
    struct local_pod_owner owner = {.loop = attempt->host->loop,
                                    .machine = &attempt->host->machine,
                                    .order = attempt->order,
                                    .doubted = tree_is_true(attempt->progress, "doubted"),
                                    .context = attempt,
                                    .changed = wake};
    TREE_EACH_MEMBER (key, name, listed) {
        if (map_get(attempt->pods, key))
            continue;
        SCOPED_FREE char *folder = text_format("%s/%s", attempt->folder, key);
        struct local_pod *pod = local_pod_open(&owner, folder, error);
        if (!pod)
            return error_wrap(error, "pod %s", tree_as_string(name));
        map_put(attempt->pods, key, pod);
    }
    return 0;
}

/* The operator must see every pod that exists, or it would ask for one of them again. */
static int operate(struct local_attempt *attempt, struct error *error)
{
    if (open_pods(attempt, error) < 0 || take_step(attempt, error) < 0)
        return -1;
    return open_pods(attempt, error);
}

static void begin_stop(struct local_attempt *attempt, const char *mark)
{
    tree_set(attempt->progress, json_true(), "stopping");
    tree_set(attempt->progress, json_true(), mark);
    attempt->unsaved = true;
}

/* The pods that still run may yet finish the job. It is handed back to the manager when they have
 * not, or when one fails, since its peers might wait for a replacement for ever. */
static void give_up_if_stuck(struct local_attempt *attempt)
{
    if (count_pods(attempt, local_pod_is_live) > 0 &&
        count_pods(attempt, local_pod_has_failed) == attempt->failures_at_load)
        return;
    log_warning("attempt %s: " LOST_MESSAGE, attempt->id);
    begin_stop(attempt, "lost");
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

/* A failed job's pods are ended with no order, as its deadline or back-off limit demands. So are
 * those of a job that succeeded, if its operator would end them. */
static void end_pods(struct local_attempt *attempt)
{
    bool all = tree_is_true(attempt->progress, "stopping") ||
               tree_is_true(attempt->progress, "endPods") || state_of(attempt) == JOB_FAILED;
    bool may_launch = !is_doubted(attempt);
    MAP_EACH (struct local_pod, pod, attempt->pods)
        if (all || (local_pod_needs_launch(pod) && !may_launch))
            local_pod_stop(pod);
}

/* An attempt that has ended is kept for its logs, but not with its Secrets. */
static int drop_copies(struct local_attempt *attempt, struct error *error)
{
    if (!tree_get(attempt->order, "copies"))
        return 0;
    MAP_EACH (struct local_pod, pod, attempt->pods)
        if (local_pod_drop_plan(pod, error) < 0)
            return -1;
    json_auto_t *rest = json_copy(attempt->order);
    tree_remove(rest, "copies");
    if (state_file_write(attempt->folder, DATA_FOLDER_ORDER, rest, error) < 0)
        return -1;
    tree_remove(attempt->order, "copies");
    return 0;
}

/* If every pod ended by itself before the stop reached it, the job's outcome stands. */
static void settle(struct local_attempt *attempt)
{
    attempt->settled = true;
    if (job_state_is_finished(state_of(attempt)) || map_size(attempt->pods) == 0 ||
        !tree_get(attempt->order, "mirror"))
        return;
    if (count_pods(attempt, local_pod_was_stopped) > 0)
        return;
    struct error error;
    json_auto_t *step = ask_operator(attempt, &error);
    if (!step)
        return;
    record_status(attempt, step, attempt->progress);
    attempt->unsaved = true;
}

static int discard(struct local_attempt *attempt, struct error *error)
{
    if (data_folder_discard(&attempt->host->folder, attempt->folder, error) < 0)
        return -1;
    map_destroy(attempt->pods, local_pod_close);
    attempt->pods = map_create();
    attempt->gone = order_report_gone(attempt->id, NULL);
    return 0;
}

/* No pod's end waits for the disk, and neither does a removal. */
static int wind_down(struct local_attempt *attempt, struct error *error)
{
    int saved = save_progress(attempt, error);
    bool removing = tree_is_true(attempt->progress, "removing");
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
    tree_remove(attempt->order, "mirror"); /* only the operator needs it */
    return drop_copies(attempt, error);
}

static void take_turn(void *context)
{
    struct local_attempt *attempt = context;
    struct error error;
    int result = is_active(attempt) ? operate(attempt, &error) : 0;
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
    const char *mark = ending == LOCAL_ATTEMPT_REMOVE ? "removing" : "stopping";
    wake(attempt);
    if (attempt->gone || tree_is_true(attempt->progress, mark))
        return;
    /* A job that has just ended by itself keeps its outcome. Once a pod has been stopped, no exit
     * code counts: a program may well answer SIGTERM by saving its work and exiting with 0. */
    struct error error;
    MAP_EACH (struct local_pod, pod, attempt->pods)
        local_pod_refresh(pod);
    if (is_active(attempt) && operate(attempt, &error) < 0)
        log_warning("attempt %s: %s", attempt->id, error.message);
    if (ending == LOCAL_ATTEMPT_STOP_UNLESS_SUCCEEDED && state_of(attempt) == JOB_SUCCEEDED)
        return;
    begin_stop(attempt, mark);
    save_progress(attempt, &error); /* the next turn tries again */
}

static struct local_attempt *allocate(struct local_attempt_host *host, const char *id)
{
    struct local_attempt *attempt = memory_allocate(sizeof *attempt);
    *attempt = (struct local_attempt){.host = host,
                                      .id = text_copy(id),
                                      .folder = text_format("%s/%s", host->folder.attempts, id),
                                      .pods = map_create(),
                                      .port_hold = -1,
                                      .timer = timer_new(host->loop, take_turn, attempt)};
    wake(attempt);
    return attempt;
}

static int check_first_pods(const struct local_attempt *attempt, struct error *error)
{
    json_auto_t *step = ask_operator(attempt, error);
    TREE_EACH_ITEM (manifest, tree_get(step, "create")) {
        json_auto_t *plan = plan_create(&attempt->host->machine, manifest,
                                        tree_get(attempt->order, "copies"), NULL, error);
        json_auto_t *requests = plan ? amounts_of_pod(tree_get(manifest, "spec"), error) : NULL;
        if (!requests || gpu_pool_check(attempt->host->machine.gpus, requests, error) < 0)
            return -1;
    }
    return step ? 0 : -1;
}

static int create_on_disk(struct local_attempt *attempt, const json_t *order, struct error *error)
{
    if (name_check(NAME_DNS_SUBDOMAIN, attempt->id, "the attempt's ID", error) < 0)
        return -1;
    int port;
    attempt->port_hold = port_reserve(&port, error);
    if (attempt->port_hold < 0)
        return -1;
    json_object_set(attempt->order, "mirror", tree_get(order, "mirror"));
    tree_set(attempt->order, json_incref(tree_get(order, "copies")), "copies");
    tree_set(attempt->order, json_integer(port), "port");
    tree_set(attempt->order, json_integer(clock_now()), "started");
    if (check_first_pods(attempt, error) < 0)
        return -1;
    return attempt_record_create(&attempt->host->folder, attempt->folder, attempt->order, error);
}

static void mark_as_lost(json_t *report)
{
    tree_set(report, json_true(), "lost");
    tree_set_string(report, LOST_MESSAGE, "message");
}

struct local_attempt *local_attempt_create(struct local_attempt_host *host, const json_t *order,
                                           bool create)
{
    struct local_attempt *attempt = allocate(host, tree_string(order, "id"));
    attempt->order = json_pack("{so}", "origin", order_origin(order));
    attempt->progress = json_object();
    SCOPED_FREE char *job =
        text_format("%s/%s", tree_string(order, "namespace"), tree_string(order, "name"));
    struct error error;
    if (!create) {
        attempt->gone = order_report_gone(attempt->id, NULL);
        if (tree_is_true(order, "created"))
            mark_as_lost(attempt->gone);
    } else if (create_on_disk(attempt, order, &error) < 0) {
        log_warning("job %s: refused: %s", job, error.message);
        attempt->gone = order_report_gone(attempt->id, &error);
        file_close(&attempt->port_hold);
    } else {
        log_info("job %s: starting in %s", job, attempt->folder);
    }
    return attempt;
}

static int load_progress(struct local_attempt *attempt, struct error *error)
{
    attempt->progress = attempt_record_read_progress(attempt->folder, error);
    if (!attempt->progress || open_pods(attempt, error) < 0)
        return -1;
    attempt->failures_at_load = count_pods(attempt, local_pod_has_failed);
    if (is_active(attempt) && count_pods(attempt, local_pod_was_stopped) > 0)
        begin_stop(attempt, "stopping");
    if (!is_active(attempt))
        return 0;
    if (!attempt_age_is_noted(attempt->progress) && count_pods(attempt, local_pod_has_begun) > 0)
        attempt_age_begin(attempt->progress,
                          clock_now() - tree_integer(attempt->order, 0, "started"));
    /* This keeps a doubt, and gives a reserve to an attempt that an earlier release began. */
    if (attempt_record_write_progress(attempt->folder, attempt->order, attempt->progress, error) <
        0)
        log_warning("attempt %s: %s", attempt->id, error->message);
    attempt->port_hold = port_rejoin((int)tree_integer(attempt->order, 0, "port"), error);
    if (attempt->port_hold < 0)
        log_warning("attempt %s: %s", attempt->id, error->message);
    return 0;
}

int local_attempt_load(struct local_attempt_host *host, const char *id,
                       struct local_attempt **loaded, struct error *error)
{
    struct local_attempt *attempt = allocate(host, id);
    attempt->order = state_file_read(attempt->folder, DATA_FOLDER_ORDER, error);
    *loaded = attempt;
    if (attempt->order && load_progress(attempt, error) == 0)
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
    map_destroy(attempt->pods, local_pod_close);
    timer_destroy(attempt->timer);
    file_close(&attempt->port_hold);
    json_decref(attempt->order);
    json_decref(attempt->progress);
    json_decref(attempt->gone);
    free(attempt->trouble);
    free(attempt->folder);
    free(attempt->id);
    free(attempt);
}

json_t *local_attempt_report(const struct local_attempt *attempt, bool with_origin)
{
    const json_t *progress = attempt->progress;
    /* A stop that is not on disk would be forgotten at a restart, and the job would go on. */
    bool finished = job_state_is_finished(state_of(attempt));
    bool quiet =
        local_attempt_is_quiet(attempt) && (finished || (attempt->settled && !attempt->unsaved));
    json_t *report =
        attempt->gone
            ? json_copy(attempt->gone)
            : json_pack("{ss ss ss sb sO* sO* sO* so}", "id", attempt->id, "mirror", "present",
                        "state", job_state_name(state_of(attempt)), "quiet", quiet, "reason",
                        tree_get(progress, "reason"), "message", tree_get(progress, "message"),
                        "status", tree_get(progress, "status"), "pods", report_pods(attempt, true));
    if (tree_is_true(progress, "lost") && !finished && !attempt->gone) {
        tree_set(report, json_true(), "disturbed");
        mark_as_lost(report);
    }
    if (attempt->trouble && !quiet && !finished)
        tree_set_string(report, attempt->trouble, "message");
    if (with_origin)
        json_object_set(report, "origin", tree_get(attempt->order, "origin"));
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
