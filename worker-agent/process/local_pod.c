#include "worker-agent/process/local_pod.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "adapters/shipped_files.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "common/kube/amounts.h"
#include "worker-agent/backend/pod_spec.h"
#include "worker-agent/process/census.h"
#include "worker-agent/process/journal.h"
#include "worker-agent/process/plan.h"
#include "worker-agent/process/pod_folder.h"
#include "worker-agent/process/pod_state.h"
#include "worker-agent/process/spawn.h"
#include "worker-agent/process/state_file.h"
#include "worker-agent/process/sweep.h"

enum {
    EXIT_KILLED = 128 + SIGKILL,
    LONGEST_LAUNCH_PAUSE_MS = 10000,
    ERRORS_LIMIT = 64 * 1024,
    LOOK_AGAIN_MS = 100,
    RETRY_MS = 1000
};

enum pod_stage {
    POD_UNLAUNCHED,
    POD_LAUNCHED, /* or not known to be otherwise */
    POD_ENDED,
};

struct local_pod {
    struct local_pod_owner owner;
    char *folder;
    json_t *manifest;        /* dropped once the pod has ended */
    struct pod_status fixed; /* the part of its report that never changes */
    bool has_state;
    struct pod_state state;
    json_t *gpus; /* those that it holds, or NULL */
    enum pod_stage stage;
    int launches;      /* by this agent; none but the last got as far as a container */
    int64_t launch_at; /* monotonic; not before this */
    char *shortage;    /* why it could not be launched when last tried, or NULL */
    bool short_of_gpus;
    json_t *suspect_gpus;     /* those that it had when it failed, until they have been checked */
    int64_t checked_restarts; /* that have led to such a check */
    bool stop_wanted;
    int64_t grace_limit;
    struct event *events;
    struct timer *timer;
};

static char *path_in(const struct local_pod *pod, const char *name)
{
    return text_format("%s/%s", pod->folder, name);
}

static int open_in(const struct local_pod *pod, const char *name, int flags)
{
    SCOPED_FREE char *path = path_in(pod, name);
    return open(path, flags | O_NONBLOCK | O_CLOEXEC, 0600);
}

static const char *main_container(const struct local_pod *pod)
{
    return pod->fixed.container_count > 0 ? pod->fixed.containers[0].name : "";
}

static char *log_path(const struct local_pod *pod, const char *container)
{
    return text_format("%s/%s" POD_LOG_SUFFIX, pod->folder, container);
}

static int take_lock(const struct local_pod *pod, struct error *error)
{
    SCOPED_FREE char *path = path_in(pod, POD_LOCK);
    return file_lock(path, error);
}

/* Takes over the reference. */
static void hold_gpus(struct local_pod *pod, json_t *gpus)
{
    gpu_pool_set_busy(pod->owner.machine->gpus, pod->gpus, false);
    json_decref(pod->gpus);
    pod->gpus = gpus;
    gpu_pool_set_busy(pod->owner.machine->gpus, pod->gpus, true);
}

static void stop_listening(struct local_pod *pod)
{
    if (!pod->events)
        return;
    int descriptor = event_get_fd(pod->events);
    event_free(TAKE(pod->events));
    close(descriptor);
}

static void on_event(evutil_socket_t descriptor, short what, void *context)
{
    (void)descriptor, (void)what;
    local_pod_refresh(context);
}

static void save_state(const struct local_pod *pod)
{
    struct error error;
    json_auto_t *state = pod_state_encode(&pod->state);
    if (journal_write(pod->folder, POD_STATE, state, &error) < 0)
        log_warning("pod %s: %s", local_pod_name(pod), error.message);
}

/* The verdict on a pod that has ended is kept, so that a GPU that dies later gets no blame for it.
 */
static void finish_gpu_check(struct local_pod *pod)
{
    const struct gpu_pool *pool = pod->owner.machine->gpus;
    SCOPED_FREE char *problem = gpu_pool_problem(pool, pod->suspect_gpus);
    if (!problem && gpu_pool_is_unsure(pool)) {
        timer_start_within(pod->timer, LOOK_AGAIN_MS);
        return;
    }
    json_decref(TAKE(pod->suspect_gpus));
    if (pod->stage == POD_ENDED) {
        pod->state.gpus_checked = true;
        text_replace(&pod->state.status.device_problem, problem);
        save_state(pod);
    }
    pod->owner.changed(pod->owner.context);
}

/* A dead GPU may be the cause of a failure, and would fail each replacement in turn. */
static void begin_gpu_check(struct local_pod *pod)
{
    struct gpu_pool *pool = pod->owner.machine->gpus;
    if (!gpu_pool_looks(pool))
        return;
    struct error ignored;
    json_auto_t *plan = pod->gpus ? NULL : state_file_read(pod->folder, POD_PLAN, &ignored);
    json_t *gpus = pod->gpus ? pod->gpus : tree_get(plan, "gpus");
    if (json_array_size(gpus) == 0)
        return;
    json_decref(pod->suspect_gpus);
    pod->suspect_gpus = json_incref(gpus);
    gpu_pool_look_again(pool);
    timer_start_within(pod->timer, LOOK_AGAIN_MS);
}

static void on_timer(void *context)
{
    struct local_pod *pod = context;
    local_pod_refresh(pod);
    if (pod->suspect_gpus)
        finish_gpu_check(pod);
}

/* Empties the FIFO. Returns whether a supervisor has it open, so that we will hear of changes. */
static bool listen_for_events(struct local_pod *pod)
{
    if (!pod->events) {
        int descriptor = open_in(pod, POD_EVENTS, O_RDONLY);
        if (descriptor < 0)
            return false;
        pod->events = memory_require(
            event_new(pod->owner.loop, descriptor, EV_READ | EV_PERSIST, on_event, pod));
        event_add(pod->events, NULL);
    }
    char block[4096];
    ssize_t length;
    while ((length = read(event_get_fd(pod->events), block, sizeof block)) > 0)
        continue;
    if (length == 0)
        stop_listening(pod);
    return length < 0;
}

static void let_go(struct local_pod *pod)
{
    hold_gpus(pod, NULL);
    stop_listening(pod);
    json_decref(TAKE(pod->manifest));
}

static void mark_ended(struct local_pod *pod)
{
    pod->stage = POD_ENDED;
    timer_stop(pod->timer);
    json_decref(TAKE(pod->suspect_gpus));
    if (local_pod_has_failed(pod) && !local_pod_was_stopped(pod) && !pod->state.gpus_checked)
        begin_gpu_check(pod);
    let_go(pod);
}

/* Ends a pod that has no supervisor and no processes. */
static void end_unsupervised(struct local_pod *pod, enum pod_phase phase)
{
    pod->has_state = true;
    pod->state.status.phase = phase;
    pod_state_close_runs(&pod->state, &pod->fixed, clock_now());
    save_state(pod);
    mark_ended(pod);
    pod->owner.changed(pod->owner.context);
}

static void fail(struct local_pod *pod, int exit_code, const char *reason, const char *message)
{
    log_warning("pod %s failed: %s", local_pod_name(pod), message);
    pod_state_set_exit_code(&pod->state, exit_code);
    pod_state_explain(&pod->state, reason, message);
    end_unsupervised(pod, POD_FAILED);
}

static void end_as_unknown(struct local_pod *pod)
{
    pod->state.unknown = true;
    fail(pod, EXIT_KILLED, "OutcomeUnknown",
         "it is not running, and the worker's record of it is deleted, damaged or an old copy");
}

/* A restart of the machine is no fault of the job's. A supervisor's death may be. */
static void end_as_lost(struct local_pod *pod, const json_t *plan)
{
    const char *boot = tree_string(plan, "boot");
    pod->state.status.disrupted = *boot && *clock_boot_id() && !text_equal(boot, clock_boot_id());
    fail(pod, EXIT_KILLED, "SupervisorLost",
         pod->state.status.disrupted
             ? "the machine restarted"
             : "the machine restarted, or the pod's supervisor process was killed");
}

static void handle_lost_supervisor(struct local_pod *pod)
{
    struct error error;
    json_auto_t *plan = state_file_read(pod->folder, POD_PLAN, &error);
    if ((!plan && error.kind == ERROR_INTERNAL) || !census_confirms_loss(pod->folder))
        timer_start(pod->timer, RETRY_MS);
    else if (!sweep_kill(&(struct sweep){.marker = tree_string(plan, "marker")}))
        timer_start(pod->timer, LOOK_AGAIN_MS);
    else if (pod->state.has_outcome)
        end_unsupervised(pod, pod->state.outcome);
    else if (pod->owner.doubted || !plan || !pod->has_state)
        end_as_unknown(pod);
    else
        end_as_lost(pod, plan);
}

/* The worker's trouble is no fault of the job's, and must not use up its retries. */
static void wait_for_worker(struct local_pod *pod, const char *why)
{
    if (!pod->shortage)
        log_warning("pod %s: %s. Will keep trying", local_pod_name(pod), why);
    text_replace(&pod->shortage, why);
}

static void note_failed_launch(struct local_pod *pod)
{
    SCOPED_FREE char *path = path_in(pod, POD_ERRORS);
    SCOPED(buffer_release) struct buffer errors = {0};
    struct error ignored;
    file_read(path, ERRORS_LIMIT, &errors, &ignored);
    const char *cause = errors.length > 0 ? errors.bytes : "it gave no reason";
    SCOPED_FREE char *why =
        text_format("its supervisor could not start: %.*s",
                    (int)MIN(strcspn(cause, "\n"), sizeof ignored.field), cause);
    wait_for_worker(pod, why);
    pod->launch_at =
        clock_monotonic() + MIN((int64_t)pod->launches * RETRY_MS / 2, LONGEST_LAUNCH_PAUSE_MS);
}

static void handle_unlaunched(struct local_pod *pod)
{
    if (pod->stage == POD_LAUNCHED && pod->launches > 0)
        note_failed_launch(pod);
    pod->stage = POD_UNLAUNCHED;
    hold_gpus(pod, NULL);
    if (pod->stop_wanted) {
        pod->state.stopped = true;
        pod_state_explain(&pod->state, "Stopped", NULL);
        end_unsupervised(pod, POD_FAILED);
    }
}

/* A supervisor opens the logs before it starts anything, and says why if it gets no further. */
static bool was_run_by_another_agent(const struct local_pod *pod)
{
    SCOPED_FREE char *log = log_path(pod, main_container(pod));
    SCOPED_FREE char *errors = path_in(pod, POD_ERRORS);
    struct stat found;
    return pod->launches == 0 && !pod->has_state && file_exists(log) &&
           (stat(errors, &found) < 0 || found.st_size == 0);
}

static int read_state(struct local_pod *pod, bool is_unlocked, struct error *error)
{
    bool copied = false;
    json_auto_t *state = journal_read(pod->folder, POD_STATE, &copied, error);
    bool is_lost =
        !state &&
        (error->kind == ERROR_BAD_REQUEST ||
         (error->kind == ERROR_NOT_FOUND && is_unlocked && was_run_by_another_agent(pod)));
    if (!state && !is_lost)
        return error->kind == ERROR_NOT_FOUND ? 0 : -1;
    pod->owner.doubted |= copied || is_lost;
    pod_state_release(&pod->state);
    pod->state = pod_state_decode(state);
    pod->has_state = true;
    return 0;
}

/* The supervisors of earlier releases keep no runs, but their last write dates the end. */
static void close_runs(struct local_pod *pod)
{
    SCOPED_FREE char *path = path_in(pod, POD_STATE);
    struct stat found;
    pod_state_close_runs(&pod->state, &pod->fixed,
                         stat(path, &found) == 0 ? found.st_mtime * CLOCK_SECOND : clock_now());
}

static bool send_stop(const struct local_pod *pod)
{
    /* Opened for reading too, so that there is no SIGPIPE if the supervisor has just gone. */
    SCOPED(file_close) int control = open_in(pod, POD_CONTROL, O_RDWR);
    const struct pod_stop_request request = {pod->grace_limit};
    return control >= 0 && (write(control, &request, sizeof request) > 0 || errno == EAGAIN);
}

/* The order matters: a state that is read after the lock was found free is the last one. */
void local_pod_refresh(struct local_pod *pod)
{
    if (pod->stage == POD_ENDED)
        return;
    struct error error;
    bool listening = listen_for_events(pod);
    SCOPED(file_close) int lock = take_lock(pod, &error);
    if ((lock < 0 && error.kind != ERROR_CONFLICT) || read_state(pod, lock >= 0, &error) < 0) {
        log_debug("pod %s: %s", local_pod_name(pod), error.message);
        if (error.kind == ERROR_NOT_FOUND)
            handle_lost_supervisor(pod);
        else
            timer_start(pod->timer, RETRY_MS);
        return;
    }
    pod->owner.changed(pod->owner.context);
    if (pod_status_is_live(&pod->state.status) &&
        pod->state.status.restarts > pod->checked_restarts) {
        pod->checked_restarts = pod->state.status.restarts;
        begin_gpu_check(pod);
    }
    if (!pod_status_is_live(&pod->state.status)) {
        close_runs(pod);
        mark_ended(pod);
    } else if (lock >= 0 && (pod->has_state || pod->owner.doubted)) {
        handle_lost_supervisor(pod);
    } else if (lock >= 0) {
        handle_unlaunched(pod);
    } else if ((pod->stop_wanted && !send_stop(pod)) || !listening) {
        timer_start(pod->timer, LOOK_AGAIN_MS);
    }
}

/* The supervisor gets only what this program may need in order to run. */
static json_t *supervisor_environment(void)
{
    const char *names[] = {"LD_LIBRARY_PATH", "ASAN_OPTIONS", "LSAN_OPTIONS", "UBSAN_OPTIONS"};
    json_t *entries = json_array();
    for (size_t index = 0; index < COUNT_OF(names); index++) {
        const char *value = getenv(names[index]);
        if (value)
            json_array_append_new(entries, json_sprintf("%s=%s", names[index], value));
    }
    return entries;
}

static int write_shipped_files(const struct local_pod *pod, struct error *error)
{
    json_auto_t *files = shipped_files_of_pod(pod->manifest);
    TREE_EACH_MEMBER (name, text, files) {
        SCOPED_FREE char *path = text_format("%s/" POD_WORK "/%s", pod->folder, name);
        SCOPED_FREE char *parent = text_copy(path);
        if (file_make_folder(dirname(parent), error) < 0 ||
            file_write(path, tree_as_string(text), json_string_length(text), 0755, error) < 0)
            return -1;
    }
    return 0;
}

static int start_supervisor(struct local_pod *pod, const json_t *plan, int port_hold,
                            struct error *error)
{
    SCOPED(file_close) int lock = take_lock(pod, error);
    if (lock < 0 || write_shipped_files(pod, error) < 0 ||
        journal_reserve(pod->folder, POD_STATE, error) < 0 ||
        state_file_write(pod->folder, POD_PLAN, plan, error) < 0)
        return -1;
    SCOPED(file_close) int control = open_in(pod, POD_CONTROL, O_RDWR);
    SCOPED(file_close) int events = open_in(pod, POD_EVENTS, O_RDWR);
    SCOPED(file_close) int errors = open_in(pod, POD_ERRORS, O_WRONLY | O_CREAT | O_TRUNC);
    if (control < 0 || events < 0 || errors < 0)
        return error_system(error, "opening the files in %s", pod->folder);

    const int descriptors[POD_DESCRIPTOR_END] = {[STDIN_FILENO] = -1,
                                                 [STDOUT_FILENO] = -1,
                                                 [STDERR_FILENO] = errors,
                                                 [POD_LOCK_DESCRIPTOR] = lock,
                                                 [POD_CONTROL_DESCRIPTOR] = control,
                                                 [POD_EVENTS_DESCRIPTOR] = events,
                                                 [POD_PORT_DESCRIPTOR] = port_hold};
    char *arguments[] = {"ferry", PROCESS_SUPERVISE_COMMAND, pod->folder, NULL};
    json_auto_t *variables = supervisor_environment();
    SCOPED_FREE char **environment = spawn_list(variables);
    /* This path works even after an upgrade has replaced the binary. */
    return spawn_detached("/proc/self/exe", arguments, environment, descriptors, POD_DESCRIPTOR_END,
                          error);
}

bool local_pod_launch(struct local_pod *pod, int port_hold)
{
    if (clock_monotonic() < pod->launch_at)
        return false;
    const struct machine *machine = pod->owner.machine;
    struct error error;
    json_auto_t *gpus = gpu_pool_choose(machine->gpus, &pod->fixed.requests, &error);
    pod->short_of_gpus = !gpus;
    if (!gpus) {
        text_replace(&pod->shortage, error.message);
        return false;
    }
    json_auto_t *plan = plan_create(machine, pod->manifest, pod->owner.order->copies, gpus, &error);
    if (!plan) {
        fail(pod, PLAN_EXIT_START_ERROR, "StartError", error.message);
        return true;
    }
    if (start_supervisor(pod, plan, port_hold, &error) < 0) {
        wait_for_worker(pod, error.message);
        if (error.kind == ERROR_NOT_FOUND)
            local_pod_refresh(pod); /* its folder has gone */
        return false;
    }
    if (pod->launches++ == 0)
        text_replace(&pod->shortage, NULL);
    hold_gpus(pod, json_incref(tree_get(plan, "gpus")));
    pod->stage = POD_LAUNCHED;
    local_pod_refresh(pod);
    return true;
}

void local_pod_empty_logs(const struct local_pod *pod)
{
    for (size_t index = 0; index < pod->fixed.container_count; index++) {
        SCOPED_FREE char *name =
            text_format("%s" POD_LOG_SUFFIX, pod->fixed.containers[index].name);
        SCOPED(file_close) int log = open_in(pod, name, O_WRONLY | O_TRUNC);
        if (log < 0)
            log_debug("pod %s: cannot empty %s", local_pod_name(pod), name);
    }
}

int local_pod_drop_plan(const struct local_pod *pod, struct error *error)
{
    SCOPED_FREE char *path = path_in(pod, POD_PLAN);
    return file_remove_tree(path, error);
}

void local_pod_stop(struct local_pod *pod, const struct ending *ending)
{
    int64_t limit = ending->has_grace_limit ? ending->grace_seconds * CLOCK_SECOND : CLOCK_NEVER;
    if (pod->stop_wanted && pod->grace_limit <= limit)
        return;
    pod->stop_wanted = true;
    pod->grace_limit = limit;
    local_pod_refresh(pod);
}

int local_pod_write(const char *folder, const json_t *manifest, struct error *error)
{
    SCOPED_FREE char *work = text_format("%s/" POD_WORK, folder);
    SCOPED_FREE char *control = text_format("%s/" POD_CONTROL, folder);
    SCOPED_FREE char *events = text_format("%s/" POD_EVENTS, folder);
    /* An earlier try may have left the folder half made. */
    if (file_remove_tree(folder, error) < 0 || file_make_folder(work, error) < 0)
        return -1;
    if (mkfifo(control, 0600) < 0 || mkfifo(events, 0600) < 0)
        return error_system(error, "making a FIFO in %s", folder);
    return state_file_write(folder, POD_MANIFEST, manifest, error);
}

static struct pod_status describe_manifest(const json_t *manifest)
{
    struct error ignored;
    json_auto_t *requests = amounts_of_pod(tree_get(manifest, "spec"), &ignored);
    struct pod_status report = pod_spec_report(manifest);
    report.requests = requests_decode(requests);
    report.created_at = tree_integer(manifest, 0, "createdAt");
    return report;
}

struct local_pod *local_pod_open(const struct local_pod_owner *owner, const char *folder,
                                 struct error *error)
{
    json_t *manifest = state_file_read(folder, POD_MANIFEST, error);
    if (!manifest)
        return NULL;
    struct local_pod *pod = memory_allocate(sizeof *pod);
    *pod = (struct local_pod){.owner = *owner,
                              .folder = text_copy(folder),
                              .manifest = manifest,
                              .fixed = describe_manifest(manifest),
                              .stage = POD_LAUNCHED,
                              .timer = timer_new(owner->loop, on_timer, pod)};
    local_pod_refresh(pod);
    if (pod->stage == POD_LAUNCHED) {
        struct error ignored;
        json_auto_t *plan = state_file_read(folder, POD_PLAN, &ignored);
        hold_gpus(pod, json_incref(tree_get(plan, "gpus")));
    }
    return pod;
}

void local_pod_close(void *value)
{
    struct local_pod *pod = value;
    let_go(pod);
    json_decref(pod->suspect_gpus);
    timer_destroy(pod->timer);
    pod_status_release(&pod->fixed);
    pod_state_release(&pod->state);
    free(pod->shortage);
    free(pod->folder);
    free(pod);
}

const char *local_pod_name(const struct local_pod *pod)
{
    return pod->fixed.name;
}

bool local_pod_needs_launch(const struct local_pod *pod)
{
    return pod->stage == POD_UNLAUNCHED && !pod->stop_wanted;
}

bool local_pod_has_begun(const struct local_pod *pod)
{
    return pod->has_state;
}

bool local_pod_is_live(const struct local_pod *pod)
{
    return pod->stage != POD_ENDED;
}

bool local_pod_was_stopped(const struct local_pod *pod)
{
    return pod->state.stopped;
}

bool local_pod_end_is_unknown(const struct local_pod *pod)
{
    return pod->state.unknown;
}

bool local_pod_has_failed(const struct local_pod *pod)
{
    return pod->state.status.phase == POD_FAILED && !local_pod_end_is_unknown(pod);
}

bool local_pod_has_succeeded(const struct local_pod *pod)
{
    return pod->state.status.phase == POD_SUCCEEDED;
}

bool local_pod_awaits_gpu_check(const struct local_pod *pod)
{
    return pod->suspect_gpus != NULL;
}

struct pod_status local_pod_report(const struct local_pod *pod)
{
    struct pod_status report = pod_status_copy(&pod->fixed);
    if (pod->has_state)
        pod_state_report(&pod->state, &report);
    if (!report.device_problem)
        report.device_problem = gpu_pool_problem(pod->owner.machine->gpus, pod->gpus);
    /* With no node, the manager may give up on it and place the job elsewhere. */
    if (pod->shortage && !pod->has_state) {
        report.reason = text_copy(pod->short_of_gpus ? "Unschedulable" : POD_REASON_SHORTAGE);
        report.message = text_copy(pod->shortage);
    } else {
        report.node = text_copy(pod->owner.machine->node.name);
    }
    return report;
}

char *local_pod_log_path(const struct local_pod *pod, const char *container, struct error *error)
{
    container = container ? container : main_container(pod);
    if (pod_status_find_container(&pod->fixed, container))
        return log_path(pod, container);
    error_set(error, ERROR_NOT_FOUND, "the pod %s has no container \"%s\"", local_pod_name(pod),
              container);
    return NULL;
}

bool local_pod_mark_logs(const struct local_pod *pod, uint64_t *mark)
{
    for (size_t index = 0; index < pod->fixed.container_count; index++) {
        SCOPED_FREE char *path = log_path(pod, pod->fixed.containers[index].name);
        struct stat found;
        if (stat(path, &found) < 0)
            return false;
        *mark += (uint64_t)found.st_mtim.tv_sec * 1000000000 + (uint64_t)found.st_mtim.tv_nsec +
                 (uint64_t)found.st_size;
    }
    return true;
}

bool local_pod_log_is_complete(const struct local_pod *pod, const char *container)
{
    return pod->stage == POD_ENDED ||
           pod_state_is_done(&pod->state, container ? container : main_container(pod));
}
