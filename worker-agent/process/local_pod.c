#include "worker-agent/process/local_pod.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "adapters/shipped_files.h"
#include "common/amounts.h"
#include "common/file.h"
#include "common/log.h"
#include "common/text.h"
#include "common/timer.h"
#include "worker-agent/backend/pod_spec.h"
#include "worker-agent/process/plan.h"
#include "worker-agent/process/pod_folder.h"
#include "worker-agent/process/spawn.h"
#include "worker-agent/process/state_file.h"
#include "worker-agent/process/sweep.h"

enum {
    EXIT_KILLED = 128 + SIGKILL,
    LAUNCH_LIMIT = 3,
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
    json_t *manifest; /* dropped once the pod has ended */
    json_t *fixed;    /* the part of its report that never changes */
    json_t *state;    /* NULL until there is one */
    json_t *gpus;     /* those that it holds, or NULL */
    enum pod_stage stage;
    int launches; /* by this agent; none but the last got as far as a container */
    bool short_of_disk;
    bool short_of_gpus;
    bool stop_wanted;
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

static int take_lock(const struct local_pod *pod, struct error *error)
{
    SCOPED_FREE char *path = path_in(pod, POD_LOCK);
    return file_lock(path, error);
}

/* Takes over the reference. */
static void hold_gpus(struct local_pod *pod, json_t *gpus)
{
    machine_set_gpus_busy(pod->owner.machine, pod->gpus, false);
    json_decref(pod->gpus);
    pod->gpus = gpus;
    machine_set_gpus_busy(pod->owner.machine, pod->gpus, true);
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

static void on_timer(void *context)
{
    local_pod_refresh(context);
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

static void mark_ended(struct local_pod *pod)
{
    pod->stage = POD_ENDED;
    hold_gpus(pod, NULL);
    stop_listening(pod);
    timer_stop(pod->timer);
    json_decref(TAKE(pod->manifest));
}

/* Ends a pod that has no supervisor and no processes. */
static void end_unsupervised(struct local_pod *pod, const char *phase)
{
    if (!pod->state)
        pod->state = json_object();
    tree_set_string(pod->state, phase, "phase");
    struct error error;
    if (state_file_write(pod->folder, POD_STATE, pod->state, &error) < 0)
        log_warning("pod %s: %s", local_pod_name(pod), error.message);
    mark_ended(pod);
    pod->owner.changed(pod->owner.context);
}

static void fail(struct local_pod *pod, int exit_code, const char *reason, const char *message)
{
    log_warning("pod %s failed: %s", local_pod_name(pod), message);
    if (!pod->state)
        pod->state = json_object();
    tree_set(pod->state, json_integer(exit_code), "exitCode");
    tree_set_string(pod->state, reason, "reason");
    tree_set_string(pod->state, message, "message");
    end_unsupervised(pod, "Failed");
}

static void handle_lost_supervisor(struct local_pod *pod)
{
    struct error ignored;
    json_auto_t *plan = state_file_read(pod->folder, POD_PLAN, &ignored);
    SCOPED_FREE char *outcome = text_copy(tree_string(pod->state, "outcome"));
    if (sweep_signal(&(struct sweep){.marker = tree_string(plan, "marker")}, SIGKILL) > 0)
        timer_start(pod->timer, LOOK_AGAIN_MS);
    else if (!text_is_empty(outcome))
        end_unsupervised(pod, outcome);
    else
        fail(pod, EXIT_KILLED, "SupervisorLost",
             "the machine restarted, or the pod's supervisor process was killed");
}

static void handle_unlaunched(struct local_pod *pod)
{
    pod->stage = POD_UNLAUNCHED;
    hold_gpus(pod, NULL);
    if (pod->stop_wanted) {
        pod->state = json_pack("{sb ss}", "stopped", 1, "reason", "Stopped");
        end_unsupervised(pod, "Failed");
    } else if (pod->launches >= LAUNCH_LIMIT) {
        SCOPED_FREE char *message = text_format("its supervisor could not start; %s/" POD_ERRORS
                                                " on the worker may say why",
                                                pod->folder);
        fail(pod, PLAN_EXIT_START_ERROR, "StartError", message);
    }
}

static int read_state(struct local_pod *pod, struct error *error)
{
    json_t *state = state_file_read(pod->folder, POD_STATE, error);
    if (!state && error->kind == ERROR_BAD_REQUEST)
        state = json_object(); /* damaged, but still proof that the pod was launched */
    if (!state)
        return error->kind == ERROR_NOT_FOUND ? 0 : -1;
    json_decref(pod->state);
    pod->state = state;
    return 0;
}

static bool send_stop(const struct local_pod *pod)
{
    /* Opened for reading too, so that there is no SIGPIPE if the supervisor has just gone. */
    SCOPED(file_close) int control = open_in(pod, POD_CONTROL, O_RDWR);
    return control >= 0 && (write(control, "", 1) == 1 || errno == EAGAIN);
}

/* The order matters: a state that is read after the lock was found free is the last one. */
void local_pod_refresh(struct local_pod *pod)
{
    if (pod->stage == POD_ENDED)
        return;
    struct error error;
    bool listening = listen_for_events(pod);
    SCOPED(file_close) int lock = take_lock(pod, &error);
    if ((lock < 0 && error.kind != ERROR_CONFLICT) || read_state(pod, &error) < 0) {
        if (error.kind == ERROR_NOT_FOUND && !listening) {
            fail(pod, EXIT_KILLED, "SupervisorLost", "the pod's folder was deleted");
            return;
        }
        log_debug("pod %s: %s", local_pod_name(pod), error.message);
        timer_start(pod->timer, RETRY_MS);
        return;
    }
    pod->owner.changed(pod->owner.context);
    const char *phase = tree_string(pod->state, "phase");
    if (text_equal(phase, "Succeeded") || text_equal(phase, "Failed"))
        mark_ended(pod);
    else if (lock >= 0 && pod->state)
        handle_lost_supervisor(pod);
    else if (lock >= 0)
        handle_unlaunched(pod);
    else if ((pod->stop_wanted && !send_stop(pod)) || !listening)
        timer_start(pod->timer, LOOK_AGAIN_MS);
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

static int start_supervisor(struct local_pod *pod, int port_hold, struct error *error)
{
    SCOPED(file_close) int lock = take_lock(pod, error);
    if (lock < 0 || write_shipped_files(pod, error) < 0)
        return -1;
    json_auto_t *plan = plan_create(pod->owner.machine, pod->manifest,
                                    tree_get(pod->owner.order, "copies"), pod->gpus, error);
    if (!plan || state_file_write(pod->folder, POD_PLAN, plan, error) < 0)
        return -1;
    SCOPED(file_close) int control = open_in(pod, POD_CONTROL, O_RDWR);
    SCOPED(file_close) int events = open_in(pod, POD_EVENTS, O_RDWR);
    SCOPED(file_close) int errors = open_in(pod, POD_ERRORS, O_WRONLY | O_CREAT | O_APPEND);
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
    const struct machine *machine = pod->owner.machine;
    int64_t count = plan_gpu_count(pod->manifest);
    hold_gpus(pod, machine_free_gpus(machine, count));
    pod->short_of_gpus = !pod->gpus && (uint64_t)count <= json_array_size(machine->gpus);
    if (pod->short_of_gpus)
        return false;
    pod->stage = POD_LAUNCHED;
    pod->launches++;
    struct error error;
    int result = start_supervisor(pod, port_hold, &error);
    /* A full disk is no fault of the job's, and must not use up its retries. */
    if (result < 0 && error.kind == ERROR_UNAVAILABLE) {
        if (!pod->short_of_disk)
            log_warning("pod %s: %s. Will keep trying", local_pod_name(pod), error.message);
        pod->short_of_disk = true;
        pod->launches--;
        handle_unlaunched(pod);
        return false;
    }
    if (result < 0)
        fail(pod, PLAN_EXIT_START_ERROR, "StartError", error.message);
    local_pod_refresh(pod);
    return true;
}

int local_pod_drop_plan(const struct local_pod *pod, struct error *error)
{
    SCOPED_FREE char *path = path_in(pod, POD_PLAN);
    return file_remove_tree(path, error);
}

void local_pod_stop(struct local_pod *pod)
{
    if (pod->stop_wanted)
        return;
    pod->stop_wanted = true;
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

static json_t *describe_manifest(const json_t *manifest)
{
    struct error ignored;
    json_t *report = pod_spec_report(manifest);
    tree_set(report, amounts_of_pod(tree_get(manifest, "spec"), &ignored), "requests");
    tree_set(report, json_incref(tree_get(manifest, "createdAt")), "createdAt");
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
    mark_ended(pod);
    timer_destroy(pod->timer);
    json_decref(pod->fixed);
    json_decref(pod->state);
    free(pod->folder);
    free(pod);
}

const char *local_pod_name(const struct local_pod *pod)
{
    return tree_string(pod->fixed, "name");
}

bool local_pod_needs_launch(const struct local_pod *pod)
{
    return pod->stage == POD_UNLAUNCHED && !pod->stop_wanted;
}

bool local_pod_is_live(const struct local_pod *pod)
{
    return pod->stage != POD_ENDED;
}

bool local_pod_was_stopped(const struct local_pod *pod)
{
    return tree_is_true(pod->state, "stopped");
}

json_t *local_pod_report(const struct local_pod *pod)
{
    json_t *report = json_copy(pod->fixed);
    tree_set_string(report, "Pending", "phase");
    const char *members[] = {"phase", "restarts", "exitCode", "reason", "message", "container"};
    for (size_t index = 0; index < COUNT_OF(members); index++)
        if (tree_get(pod->state, members[index]))
            json_object_set(report, members[index], tree_get(pod->state, members[index]));
    if (text_equal(tree_string(report, "reason"), POD_REASON_BACK_OFF))
        tree_set(report, json_true(), "waiting");
    if (local_pod_was_stopped(pod))
        tree_set(report, json_true(), "terminating");
    if (pod->short_of_gpus && pod->stage == POD_UNLAUNCHED) {
        tree_set_string(report, "Unschedulable", "reason");
        tree_set_string(report, "other pods still hold the GPUs that it needs", "message");
    } else {
        tree_set_string(report, tree_string(pod->owner.machine->node, "name"), "node");
    }
    return report;
}

static const char *container_or_main(const struct local_pod *pod, const char *container)
{
    const json_t *names = tree_get(pod->fixed, "containers");
    return text_is_empty(container) ? tree_as_string(json_array_get(names, 0)) : container;
}

char *local_pod_log_path(const struct local_pod *pod, const char *container, struct error *error)
{
    container = container_or_main(pod, container);
    if (tree_contains_string(tree_get(pod->fixed, "containers"), container))
        return text_format("%s/%s" POD_LOG_SUFFIX, pod->folder, container);
    error_set(error, ERROR_NOT_FOUND, "the pod %s has no container \"%s\"", local_pod_name(pod),
              container);
    return NULL;
}

bool local_pod_log_is_complete(const struct local_pod *pod, const char *container)
{
    return pod->stage == POD_ENDED ||
           tree_contains_string(tree_get(pod->state, "done"), container_or_main(pod, container));
}
