/* `ferry supervise`: the kubelet of one pod. It lives exactly as long as the pod's processes do,
 * and needs no agent. pod_folder.h says what the two share. */
#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "worker-agent/process/account.h"
#include "worker-agent/process/container.h"
#include "worker-agent/process/homecoming.h"
#include "worker-agent/process/journal.h"
#include "worker-agent/process/pod_folder.h"
#include "worker-agent/process/pod_state.h"
#include "worker-agent/process/process.h"
#include "worker-agent/process/state_file.h"
#include "worker-agent/process/sweep.h"

#define FIRST_BACK_OFF CLOCK_SECOND
#define LONGEST_BACK_OFF (5 * CLOCK_MINUTE)
#define STABLE_RUN (10 * CLOCK_MINUTE) /* after which the back-off starts over */
#define CLEARING_POLL (CLOCK_SECOND / 10)

struct supervisor {
    struct event_base *loop;
    struct timer *timer;
    struct event *control;
    struct homecoming *homecoming;
    json_t *plan;
    struct container *containers;
    struct container *end; /* past the last one */
    struct pod_state state;
    json_t *saved_state; /* as it is on disk, or NULL */
    int64_t deadline;    /* monotonic, as is `ending_since` */
    bool ending;         /* nothing more will be started */
    int64_t ending_since;
    int64_t grace;
};

static bool has_role(const struct container *container, const char *role)
{
    return text_equal(tree_string(container->plan, "role"), role);
}

static const char *name_of(const struct container *container)
{
    return tree_string(container->plan, "name");
}

static void wake_at(struct supervisor *supervisor, int64_t instant)
{
    if (instant != CLOCK_NEVER)
        timer_start_within(supervisor->timer, instant - clock_monotonic());
}

static void begin_ending(struct supervisor *supervisor, enum pod_phase outcome)
{
    supervisor->ending = true;
    supervisor->ending_since = clock_monotonic();
    supervisor->state.has_outcome = true;
    supervisor->state.outcome = outcome;
}

/* Returns whether any child is left. Every orphan of the pod becomes our child. */
static bool reap_children(struct supervisor *supervisor)
{
    int status;
    pid_t child;
    while ((child = waitpid(-1, &status, WNOHANG)) > 0)
        for (struct container *container = supervisor->containers; container != supervisor->end;
             container++) {
            if (container->stage == CONTAINER_RUNNING && container->group == child)
                container_reaped(container, status);
        }
    return child == 0;
}

static bool should_restart(const struct supervisor *supervisor, const struct container *container)
{
    const char *policy = tree_string(supervisor->plan, "restartPolicy");
    if (supervisor->ending)
        return false;
    if (has_role(container, "sidecar") ||
        (has_role(container, "main") && text_equal(policy, "Always")))
        return true;
    return container->exit_code != 0 && !text_equal(policy, "Never");
}

/* A code that our own signal caused does not hide an earlier failure. */
static void record_exit(struct supervisor *supervisor, const struct container *container)
{
    bool failed_before = supervisor->state.status.exit_code != 0;
    if (has_role(container, "sidecar") ||
        (failed_before && (container->exit_code == 0 || container->terminated)))
        return;
    pod_state_set_exit_code(&supervisor->state, container->exit_code);
    if (container->exit_code != 0)
        text_replace(&supervisor->state.status.container, name_of(container));
    if (container->exit_code != 0 && !supervisor->ending)
        pod_state_explain(&supervisor->state, "Error", container->ending);
}

static void mark_done(struct supervisor *supervisor, struct container *container)
{
    container->stage = CONTAINER_DONE;
    pod_state_mark_done(&supervisor->state, name_of(container));
}

static void settle(struct supervisor *supervisor, struct container *container, int64_t now)
{
    if (!container_clear(container)) {
        wake_at(supervisor, now + CLEARING_POLL);
        return;
    }
    record_exit(supervisor, container);
    pod_state_end_run(&supervisor->state, name_of(container), container->exit_code, clock_now());
    if (!should_restart(supervisor, container)) {
        mark_done(supervisor, container);
        return;
    }
    bool afresh = container->back_off == 0 || now - container->started_at >= STABLE_RUN;
    container->back_off = afresh ? FIRST_BACK_OFF : 2 * container->back_off;
    if (container->back_off > LONGEST_BACK_OFF)
        container->back_off = LONGEST_BACK_OFF;
    container->restart_at = now + container->back_off;
    container->stage = CONTAINER_WAITING;
    text_replace(&supervisor->state.status.container, name_of(container));
    pod_state_explain(&supervisor->state, POD_REASON_BACK_OFF, container->ending);
    pod_state_wait(&supervisor->state, name_of(container), POD_REASON_BACK_OFF);
}

/* POD_RUNNING while the containers have not decided it. */
static enum pod_phase find_outcome(const struct supervisor *supervisor)
{
    bool failed = false;
    for (struct container *container = supervisor->containers; container != supervisor->end;
         container++) {
        if (has_role(container, "sidecar"))
            continue;
        if (container->stage != CONTAINER_DONE)
            return POD_RUNNING;
        failed = failed || container->exit_code != 0;
        if (failed && has_role(container, "init"))
            break;
    }
    return failed ? POD_FAILED : POD_SUCCEEDED;
}

static void check_for_end(struct supervisor *supervisor, int64_t now)
{
    enum pod_phase outcome = find_outcome(supervisor);
    if (outcome == POD_SUCCEEDED) {
        pod_state_set_exit_code(&supervisor->state, 0);
        pod_state_explain(&supervisor->state, NULL, NULL);
    } else if (outcome == POD_FAILED) {
        text_replace(&supervisor->state.status.reason, "Error");
    } else if (now >= supervisor->deadline) {
        outcome = POD_FAILED;
        pod_state_explain(&supervisor->state, "DeadlineExceeded",
                          "the pod ran past its activeDeadlineSeconds");
    }
    if (outcome != POD_RUNNING)
        begin_ending(supervisor, outcome);
    else
        wake_at(supervisor, supervisor->deadline);
}

static int prepare_account(const struct supervisor *supervisor, struct error *error)
{
    const json_t *account = tree_get(supervisor->plan, "account");
    return account ? account_prepare_pod(account, error) : 0;
}

/* The working directory is given away only here: while there is no state, the agent may write into
 * it again. What the machine lacks is no failure of the container's, and counts as no restart. */
static void start_container(struct supervisor *supervisor, struct container *container, int64_t now)
{
    struct pod_status *status = &supervisor->state.status;
    struct error error;
    if (prepare_account(supervisor, &error) < 0 ||
        container_start(container, supervisor->loop, &error) < 0) {
        pod_state_explain(&supervisor->state, POD_REASON_SHORTAGE, error.message);
        pod_state_wait(&supervisor->state, name_of(container), POD_REASON_SHORTAGE);
        container->restart_at = now + CLOCK_SECOND;
        wake_at(supervisor, container->restart_at);
        return;
    }
    if (text_equal(status->reason, POD_REASON_SHORTAGE))
        pod_state_explain(&supervisor->state, NULL, NULL);
    if (container->starts > 1) {
        status->restarts++;
        text_replace(&status->reason, "Restarted");
    }
    if (has_role(container, "main"))
        status->phase = POD_RUNNING;
    pod_state_start_run(&supervisor->state, name_of(container), container->starts - 1, clock_now());
    if (container->stage != CONTAINER_RUNNING)
        wake_at(supervisor, 0);
}

/* In order: an init container must finish, and a sidecar start, before the next one starts. */
static void start_containers(struct supervisor *supervisor, int64_t now)
{
    bool blocked = false;
    for (struct container *container = supervisor->containers; container != supervisor->end;
         container++) {
        if (container->stage == CONTAINER_WAITING && container->restart_at > now)
            wake_at(supervisor, container->restart_at);
        else if (container->stage == CONTAINER_WAITING && (!blocked || container->starts > 0))
            start_container(supervisor, container, now);
        blocked = blocked || (has_role(container, "init") && container->stage != CONTAINER_DONE) ||
                  (has_role(container, "sidecar") && container->stage != CONTAINER_RUNNING);
    }
}

/* Sidecars go last, in reverse order. Returns whether every container is done. */
static bool end_containers(struct supervisor *supervisor, int64_t now)
{
    int64_t kill_at = supervisor->ending_since + supervisor->grace;
    bool overdue = now >= kill_at;
    bool all_done = true;
    for (int sidecars = 0; sidecars <= 1; sidecars++)
        for (struct container *container = supervisor->end; container != supervisor->containers;) {
            container--;
            if (has_role(container, "sidecar") != sidecars)
                continue;
            if (container->stage == CONTAINER_WAITING)
                mark_done(supervisor, container);
            if (!sidecars || all_done || overdue)
                container_terminate(container, overdue);
            all_done = all_done && container->stage == CONTAINER_DONE;
        }
    if (!overdue)
        wake_at(supervisor, kill_at);
    return all_done;
}

static int restore_logs(struct supervisor *supervisor, struct error *error)
{
    for (struct container *container = supervisor->containers; container != supervisor->end;
         container++) {
        if (log_writer_restore(container->log, error) < 0)
            return -1;
    }
    return 0;
}

static int come_home(struct supervisor *supervisor, const json_t *state, struct error *error)
{
    json_decref(TAKE(supervisor->saved_state));
    event_del(supervisor->control); /* its descriptor becomes another FIFO */
    int result = homecoming_begin(supervisor->homecoming, error);
    event_add(supervisor->control, NULL);
    if (result < 0 || journal_write(".", POD_STATE, state, error) < 0)
        return -1;
    if (restore_logs(supervisor, error) < 0)
        log_warning("%s", error->message);
    homecoming_finish(supervisor->homecoming);
    return 0;
}

static int save_state(struct supervisor *supervisor, struct error *error)
{
    json_auto_t *state = pod_state_encode(&supervisor->state);
    if (homecoming_is_due(supervisor->homecoming) && come_home(supervisor, state, error) < 0)
        return -1;
    if (tree_equal(state, supervisor->saved_state))
        return 0;
    if (journal_write(".", POD_STATE, state, error) < 0)
        return -1;
    json_decref(supervisor->saved_state);
    supervisor->saved_state = TAKE(state);
    /* A full FIFO already tells the agent to look. */
    if (write(POD_EVENTS_DESCRIPTOR, "", 1) < 0 && errno != EAGAIN)
        log_warning("cannot tell the agent about a change");
    return 0;
}

static void advance(void *context)
{
    struct supervisor *supervisor = context;
    int64_t now = clock_monotonic();
    reap_children(supervisor);
    for (struct container *container = supervisor->containers; container != supervisor->end;
         container++) {
        if (container->stage == CONTAINER_CLEARING)
            settle(supervisor, container, now);
    }
    if (!supervisor->ending)
        check_for_end(supervisor, now);
    if (!supervisor->ending)
        start_containers(supervisor, now);

    bool finished = supervisor->ending && end_containers(supervisor, now);
    if (finished && reap_children(supervisor)) {
        sweep_kill(&(struct sweep){.parent = getpid()});
        wake_at(supervisor, now + CLEARING_POLL);
        finished = false;
    }
    if (finished)
        supervisor->state.status.phase = supervisor->state.outcome;

    /* An outcome is never given up on, unless the folder has been deleted for good. */
    struct error error;
    if (save_state(supervisor, &error) < 0 && error.kind != ERROR_NOT_FOUND)
        wake_at(supervisor, now + CLOCK_SECOND);
    else if (finished)
        event_base_loopbreak(supervisor->loop);
}

static void on_child(evutil_socket_t number, short what, void *context)
{
    (void)number, (void)what;
    advance(context);
}

/* A restore over the top of the folder may have left the lock, and replaced only these. */
static void on_homecoming_signal(evutil_socket_t number, short what, void *context)
{
    (void)number, (void)what;
    struct supervisor *supervisor = context;
    struct error ignored;
    restore_logs(supervisor, &ignored);
    json_decref(TAKE(supervisor->saved_state));
    advance(supervisor);
}

static void on_stop_request(evutil_socket_t descriptor, short what, void *context)
{
    (void)what;
    struct supervisor *supervisor = context;
    struct pod_stop_request request;
    ssize_t length = read(descriptor, &request, sizeof request);
    if (length <= 0)
        return;
    if (length == sizeof request && request.grace_limit >= 0)
        supervisor->grace = MIN(supervisor->grace, request.grace_limit);
    if (!supervisor->ending && supervisor->state.status.phase == POD_RUNNING)
        advance(supervisor); /* it may just have ended by itself */
    if (!supervisor->ending) {
        begin_ending(supervisor, POD_FAILED);
        supervisor->state.stopped = true;
        text_replace(&supervisor->state.status.reason, "Stopped");
    }
    wake_at(supervisor, 0);
}

/* All that can fail comes before the first state, so that the agent may simply try again. */
static int run_loop(struct supervisor *supervisor, struct error *error)
{
    supervisor->loop = memory_require(event_base_new());
    supervisor->timer = timer_new(supervisor->loop, advance, supervisor);
    supervisor->control = event_new(supervisor->loop, POD_CONTROL_DESCRIPTOR, EV_READ | EV_PERSIST,
                                    on_stop_request, supervisor);
    struct event *events[] = {
        supervisor->control,
        evsignal_new(supervisor->loop, SIGCHLD, on_child, supervisor),
        evsignal_new(supervisor->loop, POD_HOMECOMING_SIGNAL, on_homecoming_signal, supervisor),
    };
    for (size_t index = 0; index < COUNT_OF(events); index++)
        event_add(memory_require(events[index]), NULL);
    int result = save_state(supervisor, error);
    if (result == 0) {
        timer_start(supervisor->timer, 0);
        event_base_dispatch(supervisor->loop);
    }
    for (size_t index = 0; index < COUNT_OF(events); index++)
        event_free(events[index]);
    timer_destroy(supervisor->timer);
    return result;
}

static bool holds_lock(void)
{
    return file_is_at(POD_LOCK_DESCRIPTOR, POD_LOCK) &&
           flock(POD_LOCK_DESCRIPTOR, LOCK_EX | LOCK_NB) == 0;
}

static int prepare_process(const char *folder, struct error *error)
{
    if (chdir(folder) < 0 || !holds_lock() || file_exists(POD_STATE))
        return error_set(error, ERROR_INVALID, "only a process worker's agent runs this command");
    for (int descriptor = POD_LOCK_DESCRIPTOR; descriptor < POD_DESCRIPTOR_END; descriptor++)
        fcntl(descriptor, F_SETFD, FD_CLOEXEC);
    /* A signal that was meant for every `ferry` process must not cost a job. */
    const int ignored[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE, SIGUSR1, SIGUSR2, SIGXFSZ};
    for (size_t index = 0; index < COUNT_OF(ignored); index++)
        signal(ignored[index], SIG_IGN);
    prctl(PR_SET_NAME, "pod-supervisor");
    return prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 ? error_system(error, "adopting orphans") : 0;
}

static int load_pod(struct supervisor *supervisor, const char *folder, struct error *error)
{
    supervisor->plan = state_file_read(".", POD_PLAN, error);
    if (!supervisor->plan)
        return -1;
    int64_t limit = tree_integer(supervisor->plan, 0, "deadline");
    supervisor->deadline = limit > 0 ? clock_monotonic() + limit : CLOCK_NEVER;
    supervisor->grace = tree_integer(supervisor->plan, 0, "grace");
    const json_t *plans = tree_get(supervisor->plan, "containers");
    supervisor->containers =
        memory_allocate_array(json_array_size(plans), sizeof *supervisor->containers);
    supervisor->end = supervisor->containers;
    supervisor->state.status.counts_restarts = true;
    TREE_EACH_ITEM (plan, plans) {
        if (container_open(supervisor->end++, supervisor->plan, plan, error) < 0)
            return -1;
        pod_state_wait(&supervisor->state, tree_string(plan, "name"), "PodInitializing");
    }
    supervisor->homecoming = homecoming_create(folder, error);
    return supervisor->homecoming ? 0 : -1;
}

static void supervisor_release(struct supervisor *supervisor)
{
    for (struct container *container = supervisor->containers; container != supervisor->end;
         container++) {
        container_close(container);
    }
    if (supervisor->loop)
        event_base_free(supervisor->loop);
    homecoming_destroy(supervisor->homecoming);
    free(supervisor->containers);
    json_decref(supervisor->plan);
    pod_state_release(&supervisor->state);
    json_decref(supervisor->saved_state);
}

int process_supervise(const char *pod_folder)
{
    SCOPED(supervisor_release) struct supervisor supervisor = {0};
    struct error error;
    if (prepare_process(pod_folder, &error) < 0 || load_pod(&supervisor, pod_folder, &error) < 0 ||
        run_loop(&supervisor, &error) < 0) {
        fprintf(stderr, "%s\n", error.message); /* the agent shows it as the pod's message */
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
