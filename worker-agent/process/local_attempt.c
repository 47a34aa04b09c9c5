#include "worker-agent/process/local_attempt.h"

#include <inttypes.h>
#include <stdlib.h>

#include "adapters/adapter.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/log.h"
#include "common/map.h"
#include "common/names.h"
#include "common/text.h"
#include "common/timer.h"
#include "worker-agent/backend/order.h"
#include "worker-agent/process/plan.h"
#include "worker-agent/process/port.h"
#include "worker-agent/process/state_file.h"

/* Writing this creates the attempt. It is written again only to drop the copies.
 *
 *   {"origin": {..}, "mirror": {..}, "copies": [..], "port": 1, "started": 2} */
#define ORDER_FILE "order.json"
/* Replaced at each decision:
 *
 *   {"status": {..}, "state": "Running", "reason": "", "message": "", "finishedAt": 3,
 *    "pods": {"key": "name"}, "podsMade": 4, "endPods": true, "stopping": true, "removing": true}
 *
 * A pod's key is the name of its folder. A folder that is not listed has never been launched, or
 * has been removed. */
#define PROGRESS_FILE "progress.json"

enum {
    LAUNCHES_PER_TURN = 4,
    RETRY_MS = 500,
    /* A job can succeed with its first rank, while the others are still writing their last lines.
     */
    LINGER_MS = 3000
};

struct local_attempt {
    struct local_attempt_host *host;
    char *id;
    char *folder;
    json_t *order;
    json_t *progress;
    json_t *gone;     /* its whole report when it is absent or refused; otherwise NULL */
    struct map *pods; /* by key */
    int port_hold;
    struct timer *timer;
    bool settled;  /* its pods have ended, and it is known whether they left an outcome */
    char *trouble; /* why the last turn failed, or NULL */
};

static enum job_state state_of(const struct local_attempt *attempt)
{
    enum job_state state;
    return job_state_parse(tree_string(attempt->progress, "state"), &state) ? state : JOB_PLACED;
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

static json_t *report_pods(const struct local_attempt *attempt)
{
    json_t *pods = json_array();
    MAP_EACH (struct local_pod, pod, attempt->pods)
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
    json_auto_t *pods = report_pods(attempt);
    struct adapter_run run = {.status = tree_get(attempt->progress, "status"),
                              .pods = pods,
                              .address = PLAN_ADDRESS,
                              .port = (int)tree_integer(attempt->order, 0, "port"),
                              .started = tree_integer(attempt->order, 0, "started"),
                              .now = clock_now()};
    return adapter_local_step(adapter, mirror, &run, error);
}

static void set_verdict(json_t *progress, struct adapter_observation verdict)
{
    tree_set_string(progress, job_state_name(verdict.state), "state");
    tree_set_string(progress, verdict.reason, "reason");
    tree_set_string(progress, verdict.message, "message");
    if (job_state_is_finished(verdict.state))
        tree_set(progress, json_integer(clock_now()), "finishedAt");
}

static int write_pod(const struct local_attempt *attempt, json_t *manifest, json_t *progress,
                     struct error *error)
{
    const char *name = tree_string(manifest, "metadata", "name");
    int64_t number = tree_integer(progress, 0, "podsMade") + 1;
    SCOPED_FREE char *key =
        text_format("%.200s.%" PRId64, name_fault(NAME_DNS_SUBDOMAIN, name) ? "pod" : name, number);
    tree_set(progress, json_integer(number), "podsMade");
    tree_set_string(progress, name, "pods", key);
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

static int take_step(struct local_attempt *attempt, struct error *error)
{
    json_auto_t *progress = json_deep_copy(attempt->progress);
    json_auto_t *step = ask_operator(attempt, error);
    if (!step)
        set_verdict(progress, (struct adapter_observation){JOB_FAILED, "Invalid", error->message});
    else if (record_step(attempt, step, progress, error) < 0)
        return -1;
    if (tree_get(step, "wakeAt"))
        timer_start_within(attempt->timer, tree_integer(step, 0, "wakeAt") - clock_now());
    if (tree_equal(progress, attempt->progress))
        return 0;
    if (state_file_write(attempt->folder, PROGRESS_FILE, progress, error) < 0)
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
    struct local_pod_owner owner = {attempt->host->loop, &attempt->host->machine, attempt->order,
                                    attempt, wake};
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
    int64_t linger = tree_integer(attempt->progress, 0, "finishedAt") + LINGER_MS - clock_now();
    bool lingering = state_of(attempt) == JOB_SUCCEEDED && linger > 0 && linger <= LINGER_MS &&
                     !tree_is_true(attempt->progress, "removing");
    bool ordered = tree_is_true(attempt->progress, "stopping");
    if (ordered && lingering)
        timer_start_within(attempt->timer, linger);
    MAP_EACH (struct local_pod, pod, attempt->pods)
        if ((ordered && !lingering) || state_of(attempt) == JOB_FAILED ||
            tree_is_true(attempt->progress, "endPods") || local_pod_needs_launch(pod))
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
    if (state_file_write(attempt->folder, ORDER_FILE, rest, error) < 0)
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
    MAP_EACH (struct local_pod, pod, attempt->pods)
        if (local_pod_was_stopped(pod))
            return;
    struct error error;
    json_auto_t *step = ask_operator(attempt, &error);
    if (!step)
        return;
    record_status(attempt, step, attempt->progress);
    if (job_state_is_finished(state_of(attempt)) &&
        state_file_write(attempt->folder, PROGRESS_FILE, attempt->progress, &error) < 0)
        log_warning("attempt %s: %s", attempt->id, error.message);
}

static int wind_down(struct local_attempt *attempt, struct error *error)
{
    end_pods(attempt);
    if (!local_attempt_is_quiet(attempt))
        return 0;
    if (!attempt->settled)
        settle(attempt);
    file_close(&attempt->port_hold);
    tree_remove(attempt->order, "mirror"); /* only the operator needs it */
    if (!tree_is_true(attempt->progress, "removing"))
        return drop_copies(attempt, error);
    if (data_folder_discard(&attempt->host->folder, attempt->folder, error) < 0)
        return -1;
    map_destroy(attempt->pods, local_pod_close);
    attempt->pods = map_create();
    attempt->gone = order_report_gone(attempt->id, NULL);
    return 0;
}

static void take_turn(void *context)
{
    struct local_attempt *attempt = context;
    struct error error;
    int result = is_active(attempt) ? operate(attempt, &error) : 0;
    if (is_active(attempt))
        launch_pods(attempt);
    else if (!attempt->gone)
        result = wind_down(attempt, &error);

    if (result < 0 && !attempt->trouble)
        log_warning("attempt %s: %s. Will keep trying", attempt->id, error.message);
    if (result < 0)
        timer_start_within(attempt->timer, RETRY_MS);
    text_replace(&attempt->trouble, result < 0 ? error.message : NULL);
    attempt->host->changed(attempt->host->context, attempt->id);
}

void local_attempt_stop(struct local_attempt *attempt, bool remove)
{
    wake(attempt);
    if (attempt->gone || tree_is_true(attempt->progress, remove ? "removing" : "stopping"))
        return;
    /* A job that has just ended by itself keeps its outcome. Once a pod has been stopped, no exit
     * code counts: a program may well answer SIGTERM by saving its work and exiting with 0. */
    struct error error;
    MAP_EACH (struct local_pod, pod, attempt->pods)
        local_pod_refresh(pod);
    if (is_active(attempt) && operate(attempt, &error) < 0)
        log_warning("attempt %s: %s", attempt->id, error.message);
    tree_set(attempt->progress, json_true(), "stopping");
    tree_set(attempt->progress, json_boolean(remove), "removing");
    /* A full disk does not hold a stop up. local_attempt_load() also learns of it from the pods. */
    if (state_file_write(attempt->folder, PROGRESS_FILE, attempt->progress, &error) < 0)
        log_warning("attempt %s: %s", attempt->id, error.message);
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
        if (!plan)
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
    if (check_first_pods(attempt, error) < 0 ||
        data_folder_add_attempt(&attempt->host->folder, attempt->folder, error) < 0)
        return -1;
    if (state_file_write(attempt->folder, ORDER_FILE, attempt->order, error) == 0)
        return 0;
    struct error ignored;
    file_remove_tree(attempt->folder, &ignored);
    return -1;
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
    attempt->progress = state_file_read(attempt->folder, PROGRESS_FILE, error);
    if (!attempt->progress && error->kind == ERROR_NOT_FOUND)
        attempt->progress = json_object();
    if (!attempt->progress || open_pods(attempt, error) < 0)
        return -1;
    MAP_EACH (struct local_pod, pod, attempt->pods)
        if (is_active(attempt) && local_pod_was_stopped(pod))
            tree_set(attempt->progress, json_true(), "stopping");
    if (!is_active(attempt))
        return 0;
    attempt->port_hold = port_rejoin((int)tree_integer(attempt->order, 0, "port"), error);
    if (attempt->port_hold < 0)
        log_warning("attempt %s: %s", attempt->id, error->message);
    return 0;
}

/* True if the folder holds nothing but drafts of the order. */
static bool was_never_created(const struct local_attempt *attempt)
{
    struct error ignored;
    json_auto_t *names = state_file_list(attempt->folder, &ignored);
    TREE_EACH_ITEM (name, names)
        if (!text_starts_with(tree_as_string(name), ORDER_FILE "."))
            return false;
    return names != NULL;
}

int local_attempt_load(struct local_attempt_host *host, const char *id,
                       struct local_attempt **loaded, struct error *error)
{
    struct local_attempt *attempt = allocate(host, id);
    attempt->order = state_file_read(attempt->folder, ORDER_FILE, error);
    *loaded = attempt;
    if (attempt->order && load_progress(attempt, error) == 0)
        return 0;
    int result = was_never_created(attempt)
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
    bool quiet = local_attempt_is_quiet(attempt) &&
                 (attempt->settled || job_state_is_finished(state_of(attempt)));
    json_t *report =
        attempt->gone
            ? json_copy(attempt->gone)
            : json_pack("{ss ss ss sb sO* sO* sO* so}", "id", attempt->id, "mirror", "present",
                        "state", job_state_name(state_of(attempt)), "quiet", quiet, "reason",
                        tree_get(progress, "reason"), "message", tree_get(progress, "message"),
                        "status", tree_get(progress, "status"), "pods", report_pods(attempt));
    if (attempt->trouble && is_active(attempt))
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
