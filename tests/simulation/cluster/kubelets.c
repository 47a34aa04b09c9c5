#include "tests/simulation/cluster/kubelets.h"

#include <sys/param.h>
#include <sys/queue.h>

#include "common/base/text.h"
#include "common/model/marks.h"
#include "tests/simulation/cluster/machines.h"
#include "tests/simulation/cluster/pods.h"
#include "tests/simulation/world/account.h"
#include "tests/simulation/world/world.h"
#include "tests/unit/support.h"

#define RESTART_BACK_OFF (10 * CLOCK_SECOND)
#define SHORTEST_GRACE (2 * CLOCK_SECOND)

enum {
    EXIT_CODE_OF_CRASH = 1,
    EXIT_CODE_OF_SIGKILL = 137,
    EXIT_CODE_OF_SIGTERM = 143,
    EXIT_CODE_UNKNOWN = 255
};

/* Times are world_elapsed(), and CLOCK_NEVER where nothing is due. */
struct container {
    struct program program;
    struct kubelets *kubelets;
    int runs;
    int64_t starts_at;
    int64_t started_at;
    int64_t finishes_at;
    int64_t crashes_at;
    int64_t obeys_at;
    int64_t killed_at;
    int64_t hung_at;
    int64_t wakes_at;
    int64_t last_line;  /* while it hangs, or has ended */
    const char *ending; /* of its last run that has ended, as a container's `terminated` */
    int exit_code;
    bool blames_device;
    SLIST_ENTRY(container) link;
};

struct kubelets {
    struct storage *storage;
    kubelets_listener *listener;
    SLIST_HEAD(, container) containers;
    struct {
        bool is_connected;
        int64_t bad_until;
        bool blames_device;
    } machines[KUBELETS_LIMIT];
};

static void tend(void *context);

/* Sets one of its times, unless that is earlier already. */
static void set_due(struct container *container, int64_t *time, int64_t delay)
{
    if (delay == CLOCK_NEVER || world_elapsed() + delay >= *time)
        return;
    *time = world_elapsed() + delay;
    world_after(NULL, delay, tend, container);
}

static bool has_come(int64_t time)
{
    return world_elapsed() >= time;
}

static int64_t date_of(int64_t time)
{
    return clock_now() - world_elapsed() + time;
}

static void announce(struct container *container, struct program before)
{
    if (container->kubelets->listener)
        container->kubelets->listener(&before, &container->program);
}

/* The programs */

static int64_t last_line_of(const struct container *container)
{
    if (!container->program.is_running || container->program.is_hung)
        return container->last_line;
    int64_t since = MAX(container->started_at, container->last_line);
    return world_elapsed() - (world_elapsed() - since) % KUBELETS_OUTPUT_INTERVAL;
}

static bool is_on_bad_machine(const struct container *container)
{
    return !has_come(container->kubelets->machines[container->program.node].bad_until);
}

static void doom(struct container *container)
{
    set_due(container, &container->crashes_at, world_between(200, 3 * CLOCK_SECOND));
}

static void start(struct container *container)
{
    struct program before = container->program;
    container->program.is_running = true;
    container->runs++;
    container->started_at = world_elapsed();
    container->starts_at = container->finishes_at = container->crashes_at = CLOCK_NEVER;
    container->blames_device = false;
    set_due(container, &container->finishes_at,
            pods_setting(before.pod, KUBELETS_DURATION) / (1 + pods_index_of(before.pod) % 3));
    if (is_on_bad_machine(container))
        doom(container);
    announce(container, before);
}

static void end(struct container *container, int exit_code)
{
    struct program before = container->program, *program = &container->program;
    bool was_told = program->told_at != CLOCK_NEVER;
    bool is_natural = !before.is_hung && has_come(container->finishes_at);
    container->last_line = last_line_of(container);
    program->is_running = program->is_hung = false;
    program->has_done_its_work = exit_code == 0 && is_natural;
    program->has_failed |= exit_code != 0 && !was_told;
    program->seems_at_fault |= exit_code != 0 && is_natural;
    program->has_left_well = exit_code == 0 && was_told;
    program->was_killed = exit_code == EXIT_CODE_OF_SIGKILL;
    container->exit_code = exit_code;
    container->ending = world_format(
        "{'exitCode': %d, 'reason': '%s', 'startedAt': '%s', 'finishedAt': '%s'}", exit_code,
        exit_code ? "Error" : "Completed", clock_format(date_of(container->started_at)).text,
        clock_format(clock_now()).text);
    announce(container, before);
}

static const json_t *attempt_of(const struct container *container)
{
    return tree_get(container->program.pod, "metadata", "labels", LABEL_ATTEMPT);
}

static void take_peers_down(const struct container *killed)
{
    struct container *peer;
    SLIST_FOREACH (peer, &killed->kubelets->containers, link)
        if (peer->program.is_running && pods_setting(peer->program.pod, KUBELETS_FRAGILE) &&
            tree_equal(attempt_of(peer), attempt_of(killed)))
            set_due(peer, &peer->crashes_at, world_between(100, 8 * CLOCK_SECOND));
}

static void crash(struct container *container)
{
    if (is_on_bad_machine(container)) {
        container->blames_device =
            container->kubelets->machines[container->program.node].blames_device;
        account_count(container->blames_device ? "crashes on an unhealthy device"
                                               : "crashes on a bad node");
        container->program.seems_at_fault |= !container->blames_device;
    }
    end(container, EXIT_CODE_OF_CRASH);
    take_peers_down(container);
}

static void wake(struct container *container)
{
    struct program before = container->program;
    int64_t left = container->finishes_at - container->hung_at;
    container->program.is_hung = false;
    container->last_line = world_elapsed();
    container->finishes_at = CLOCK_NEVER;
    set_due(container, &container->finishes_at, left);
    announce(container, before);
}

/* A program that is told to end may well exit with 0. That of an evicted pod does not, since its
 * operator would take its work to be done. */
static void run_program(struct container *container, const json_t *pod)
{
    if (container->program.is_hung && has_come(container->wakes_at))
        wake(container);
    if (has_come(container->crashes_at))
        crash(container);
    else if (!container->program.is_hung && has_come(container->finishes_at))
        end(container, (int)pods_setting(container->program.pod, KUBELETS_EXIT_CODE));
    else if (has_come(container->obeys_at))
        end(container, !pods_is_disrupted(pod) && world_chance(30) ? 0 : EXIT_CODE_OF_SIGTERM);
    else if (has_come(container->killed_at))
        end(container, EXIT_CODE_OF_SIGKILL);
}

/* The kubelets */

static const json_t *report(const struct container *container, const json_t *pod, const char *phase,
                            const char *state)
{
    bool has_restarted = pods_is_live(pod) && container->ending && text_equal(phase, "Running");
    json_t *status = json_deep_copy(tree_get(pod, "status"));
    json_t *described = test_json("{'name': '%s', 'ready': %s, 'restartCount': %d, 'state': {%s}}",
                                  tree_string(pods_container_of(pod), "name"),
                                  container->program.is_running ? "true" : "false",
                                  MAX(0, container->runs - 1), state);
    if (has_restarted)
        tree_set(described, test_json("%s", container->ending), "lastState", "terminated");
    if (container->blames_device)
        tree_set(described,
                 test_json("[{'name': 'example.com/gpu',"
                           "  'resources': [{'resourceID': 'gpu-0', 'health': 'Unhealthy'}]}]"),
                 "allocatedResourcesStatus");
    tree_set_string(status, phase, "phase");
    tree_set(status, json_pack("[o]", described), "containerStatuses");
    storage_set_status(container->kubelets->storage, "pods", pod, status);
    return storage_refresh(container->kubelets->storage, "pods", pod);
}

static const json_t *report_end(const struct container *container, const json_t *pod)
{
    if (!container->ending)
        return report(container, pod, "Failed", "'waiting': {'reason': 'ContainerCreating'}");
    return report(container, pod, container->exit_code ? "Failed" : "Succeeded",
                  world_format("'terminated': %s", container->ending));
}

/* A kubelet keeps to the first grace period that it hears of. `pod` is NULL if it was deleted
 * without the kubelet's word. */
static void terminate(struct container *container, const json_t *pod)
{
    struct program *program = &container->program;
    if (!program->is_running) {
        if (pods_is_live(pod))
            pod = report_end(container, pod);
        if (storage_is_deleting(pod))
            pods_delete(container->kubelets->storage, pod, 0);
        return;
    }
    int64_t grace = tree_integer(pod, 0, "metadata", "deletionGracePeriodSeconds") * CLOCK_SECOND;
    if (program->told_at != CLOCK_NEVER)
        return;
    set_due(container, &container->killed_at, MAX(grace, SHORTEST_GRACE));
    program->told_at = world_elapsed();
    if (!pods_setting(program->pod, KUBELETS_STUBBORN))
        set_due(container, &container->obeys_at,
                world_between(1, world_chance(50) ? 50 : 8 * CLOCK_SECOND));
    if (pods_is_disrupted(pod))
        take_peers_down(container);
}

static void synchronize(struct container *container, const json_t *pod)
{
    if (!pods_is_live(pod) || storage_is_deleting(pod)) {
        terminate(container, pod);
        return;
    }
    if (has_come(container->starts_at))
        start(container);
    if (container->program.is_running) {
        report(container, pod, "Running",
               world_format("'running': {'startedAt': '%s'}",
                            clock_format(date_of(container->started_at)).text));
    } else if (container->exit_code &&
               text_equal(tree_string(pod, "spec", "restartPolicy"), "OnFailure")) {
        report(container, pod, "Running", "'waiting': {'reason': 'CrashLoopBackOff'}");
        set_due(container, &container->starts_at, container->runs > 1 ? RESTART_BACK_OFF : 100);
    } else if (container->ending) {
        report_end(container, pod);
    }
}

static void tend(void *context)
{
    struct container *container = context;
    struct kubelets *kubelets = container->kubelets;
    const json_t *pod = storage_refresh(kubelets->storage, "pods", container->program.pod);
    if (container->program.is_running)
        run_program(container, pod);
    if (kubelets->machines[container->program.node].is_connected)
        synchronize(container, pod);
}

static struct container *find_container(const struct kubelets *kubelets, const json_t *pod)
{
    struct container *container;
    SLIST_FOREACH (container, &kubelets->containers, link)
        if (text_equal(storage_uid_of(container->program.pod), storage_uid_of(pod)))
            return container;
    return NULL;
}

static void admit(struct kubelets *kubelets, const json_t *pod)
{
    struct container *container = world_allocate(sizeof *container);
    *container = (struct container){
        .program = {.pod = pod, .node = machines_number(pods_node_of(pod)), .told_at = CLOCK_NEVER},
        .kubelets = kubelets,
        .starts_at = CLOCK_NEVER,
        .obeys_at = CLOCK_NEVER,
        .killed_at = CLOCK_NEVER};
    SLIST_INSERT_HEAD(&kubelets->containers, container, link);
    set_due(container, &container->starts_at, world_between(1, 300));
}

static void on_change(void *kubelets, const struct storage_change *change)
{
    if (!*pods_node_of(change->after))
        return;
    if (!*pods_node_of(change->before))
        admit(kubelets, change->after);
    else if (change->is_removal || storage_is_deleting(change->after))
        world_after(NULL, 1, tend, find_container(kubelets, change->after));
}

struct kubelets *kubelets_start(struct storage *storage)
{
    struct kubelets *kubelets = world_allocate(sizeof *kubelets);
    kubelets->storage = storage;
    storage_subscribe(storage, on_change, kubelets);
    return kubelets;
}

void kubelets_listen(struct kubelets *kubelets, kubelets_listener *listener)
{
    kubelets->listener = listener;
}

bool kubelets_read_log(struct kubelets *kubelets, const json_t *pod, int64_t *last_line)
{
    const struct container *container = find_container(kubelets, pod);
    *last_line = container && container->runs ? date_of(last_line_of(container)) : 0;
    return !container || kubelets->machines[container->program.node].is_connected;
}

/* Faults */

void kubelets_connect(struct kubelets *kubelets, int node, bool is_connected)
{
    kubelets->machines[node].is_connected = is_connected;
    struct container *container;
    SLIST_FOREACH (container, &kubelets->containers, link)
        if (is_connected && container->program.node == node)
            world_after(NULL, world_between(1, 300), tend, container);
}

void kubelets_cut_power(struct kubelets *kubelets, int node)
{
    struct container *container;
    SLIST_FOREACH (container, &kubelets->containers, link) {
        if (container->program.node != node || !container->program.is_running)
            continue;
        end(container, EXIT_CODE_UNKNOWN);
        take_peers_down(container);
    }
}

void kubelets_spoil(struct kubelets *kubelets, int node, bool blames_device, int64_t duration)
{
    kubelets->machines[node].bad_until = world_elapsed() + duration;
    kubelets->machines[node].blames_device = blames_device;
    struct container *container;
    SLIST_FOREACH (container, &kubelets->containers, link)
        if (container->program.node == node && container->program.is_running)
            doom(container);
}

int kubelets_hang(struct kubelets *kubelets, const char *label, const char *value, int most,
                  int64_t duration)
{
    int count = 0;
    struct container *container;
    SLIST_FOREACH (container, &kubelets->containers, link) {
        struct program before = container->program;
        if (count == most || !before.is_running || before.is_hung ||
            !text_equal(tree_string(before.pod, "metadata", "labels", label), value))
            continue;
        count++;
        container->last_line = container->hung_at = world_elapsed();
        container->program.is_hung = true;
        container->wakes_at = CLOCK_NEVER;
        set_due(container, &container->wakes_at, duration);
        announce(container, before);
    }
    return count;
}
