#include "worker-agent/simulated/simulated_pods.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "adapters/pod_sets.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/model/members.h"

enum fate {
    FATE_ABSENT, /* not yet made, or deleted */
    FATE_RUNNING,
    FATE_TOLD, /* to end */
    FATE_SUCCEEDED,
    FATE_STOPPED,
    FATE_CRASHED,
    FATE_BROKEN, /* crashed on an unhealthy device */
    FATE_EVICTED
};

struct pod {
    char *node;
    int64_t instant; /* when it started, or once it has been told, when it will end */
    enum fate fate;
    int exit_code;
    bool is_abandoned;
};

/* Its pods are numbered from 0. Those from `count` on have been shrunk away. */
struct set {
    char *name;
    struct requests requests;
    struct stage_span stages;
    int64_t count;
    struct pod *pods;
    int64_t pod_count;
};

struct simulated_pods {
    struct simulated_setting setting;
    struct set *sets;
    size_t set_count;
    int32_t stage;
    int32_t stage_count;
    enum job_state state;
    int64_t ended_at;
    bool is_over;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declarators */
#define EACH_SET(set, all)                                                                         \
    for (struct set *set = (all)->sets; set && set < (all)->sets + (all)->set_count; set++)
#define EACH_POD(pod, set)                                                                         \
    for (struct pod *pod = (set)->pods; pod && pod < (set)->pods + (set)->pod_count; pod++)
/* NOLINTEND(bugprone-macro-parentheses) */

static struct node_fault fault_of(const struct simulated_pods *pods, const struct pod *pod)
{
    struct node_fault fault = node_faults_get(pods->setting.faults, pod->node);
    if (pod->is_abandoned && fault.kind == NODE_FAULT_LOST)
        fault.kind = NODE_FAULT_DELETED;
    return fault;
}

static bool is_live(const struct pod *pod)
{
    return pod->fate == FATE_RUNNING || pod->fate == FATE_TOLD;
}

/* The stages take equal shares of the job's time. */
static int64_t start_of_stage(const struct simulated_pods *pods, int32_t stage)
{
    int64_t duration = pods->setting.script->duration;
    if (duration == CLOCK_NEVER)
        return stage == 0 ? pods->setting.began : CLOCK_NEVER;
    return pods->setting.began + duration * stage / pods->stage_count;
}

static int64_t count_forecast(const struct pod_set_placement *placed)
{
    int64_t forecast = 0;
    for (size_t index = 0; index < placed->node_count; index++)
        forecast += placed->nodes[index].pods;
    return forecast;
}

/* Every pod takes memory, so the order's numbers are not taken on trust. */
static int check_size(const struct placement *placement, struct error *error)
{
    int64_t total = 0;
    for (size_t index = 0; index < placement->pod_set_count && total <= POD_LIMIT; index++)
        total += MAX(placement->pod_sets[index].count, count_forecast(&placement->pod_sets[index]));
    return total <= POD_LIMIT
               ? 0
               : error_field(error, "placement", "must have 0 to %d pods", POD_LIMIT);
}

/* The new pods take what the set's others leave of the forecast, and then the nodes in turn. */
static void grow(const struct simulated_pods *pods, struct set *set,
                 const struct pod_set_placement *placed)
{
    json_auto_t *taken = json_object();
    for (int64_t number = 0; number < set->count; number++) {
        const char *node = set->pods[number].node;
        json_object_set_new_nocheck(taken, node, json_integer(tree_integer(taken, 0, node) + 1));
    }
    if (placed->count > set->pod_count)
        set->pods = memory_resize(set->pods, (size_t)placed->count, sizeof *set->pods);
    for (; set->pod_count < placed->count; set->pod_count++)
        set->pods[set->pod_count] = (struct pod){0};
    for (int64_t number = set->count; number < placed->count; number++) {
        free(set->pods[number].node);
        set->pods[number] = (struct pod){0};
    }
    for (size_t index = 0; index < placed->node_count; index++) {
        const struct node_share *share = &placed->nodes[index];
        for (int64_t left = share->pods - tree_integer(taken, 0, share->node);
             left > 0 && set->count < placed->count; left--)
            set->pods[set->count++].node = text_copy(share->node);
    }
    for (; set->count < placed->count; set->count++)
        set->pods[set->count].node =
            text_format(SIMULATED_NODE_PREFIX "%" PRId64, set->count % pods->setting.node_count);
}

/* Makes the pods that the present stage lacks. */
static void make_pods(struct simulated_pods *pods, int64_t now)
{
    EACH_SET (set, pods) {
        if (pods->stage < set->stages.first || pods->stage > set->stages.last)
            continue;
        for (int64_t number = 0; number < set->count; number++)
            if (set->pods[number].fate == FATE_ABSENT) {
                set->pods[number].fate = FATE_RUNNING;
                set->pods[number].instant = now;
            }
    }
}

struct simulated_pods *simulated_pods_create(struct simulated_setting setting,
                                             const struct placement *placement, struct error *error)
{
    if (check_size(placement, error) < 0)
        return NULL;
    struct simulated_pods *pods = memory_allocate(sizeof *pods);
    *pods = (struct simulated_pods){
        .setting = setting,
        .sets = member_allocate_items(placement->pod_set_count, sizeof *pods->sets),
        .set_count = placement->pod_set_count,
        .stage_count = 1,
        .state = JOB_RUNNING};
    for (size_t index = 0; index < pods->set_count; index++) {
        const struct pod_set_placement *placed = &placement->pod_sets[index];
        pods->sets[index] = (struct set){.name = text_copy(placed->name),
                                         .requests = requests_copy(&placed->requests),
                                         .stages = placed->stages};
        grow(pods, &pods->sets[index], placed);
        pods->stage_count = MAX(pods->stage_count, placed->stages.last + 1);
    }
    make_pods(pods, setting.began);
    return pods;
}

void simulated_pods_destroy(struct simulated_pods *pods)
{
    if (!pods)
        return;
    EACH_SET (set, pods) {
        EACH_POD (pod, set)
            free(pod->node);
        free(set->pods);
        requests_release(&set->requests);
        free(set->name);
    }
    free(pods->sets);
    free(pods);
}

static void tell_to_end(const struct simulated_pods *pods, struct set *set, int64_t first,
                        int64_t now)
{
    for (int64_t number = first; number < set->pod_count; number++)
        if (set->pods[number].fate == FATE_RUNNING) {
            set->pods[number].fate = FATE_TOLD;
            set->pods[number].instant =
                now + simulated_script_stop_delay(pods->setting.script, number);
        }
}

int simulated_pods_resize(struct simulated_pods *pods, const struct placement *placement,
                          int64_t now, struct error *error)
{
    if (check_size(placement, error) < 0)
        return -1;
    EACH_SET (set, pods) {
        const struct pod_set_placement *placed = placement_find_pod_set(placement, set->name);
        if (!placed)
            continue;
        grow(pods, set, placed);
        set->count = placed->count;
        tell_to_end(pods, set, set->count, now);
    }
    make_pods(pods, now);
    return 0;
}

void simulated_pods_stop(struct simulated_pods *pods, int64_t now)
{
    pods->is_over = true;
    EACH_SET (set, pods)
        tell_to_end(pods, set, 0, now);
}

void simulated_pods_hurry(struct simulated_pods *pods, int64_t deadline)
{
    EACH_SET (set, pods)
        EACH_POD (pod, set)
            if (pod->fate == FATE_TOLD)
                pod->instant = MIN(pod->instant, deadline);
}

static void finish(struct simulated_pods *pods, enum job_state state, int64_t now)
{
    pods->state = state;
    pods->ended_at = now;
    simulated_pods_stop(pods, now);
}

struct doom {
    struct pod *pod;
    int64_t at; /* CLOCK_NEVER if there is no such pod */
};

/* The running pod whose node will fail it first. */
static struct doom find_doom(const struct simulated_pods *pods)
{
    struct doom first = {.at = CLOCK_NEVER};
    EACH_SET (set, pods)
        EACH_POD (pod, set) {
            struct node_fault fault = fault_of(pods, pod);
            if (pod->fate != FATE_RUNNING || fault.kind == NODE_FAULT_NONE ||
                fault.kind == NODE_FAULT_LOST)
                continue;
            int64_t at = MAX(pod->instant, fault.since) + fault.delay;
            if (at < first.at)
                first = (struct doom){pod, at};
        }
    return first;
}

static void fail_on_node(struct simulated_pods *pods, struct doom doom)
{
    enum node_fault_kind kind = fault_of(pods, doom.pod).kind;
    doom.pod->fate = kind == NODE_FAULT_CRASH    ? FATE_CRASHED
                     : kind == NODE_FAULT_DEVICE ? FATE_BROKEN
                                                 : FATE_EVICTED;
    doom.pod->exit_code = 1;
    finish(pods, JOB_FAILED, doom.at);
}

/* A gang gets no further than its slowest pod. */
static bool is_held_up(const struct simulated_pods *pods)
{
    EACH_SET (set, pods)
        EACH_POD (pod, set)
            if (pod->fate == FATE_RUNNING && fault_of(pods, pod).kind == NODE_FAULT_LOST)
                return true;
    return false;
}

static void end_stage(struct simulated_pods *pods, int64_t end)
{
    bool is_last = pods->stage + 1 == pods->stage_count;
    int exit_code = is_last ? (int)pods->setting.script->exit_code : 0;
    EACH_SET (set, pods)
        EACH_POD (pod, set) {
            if (pod->fate != FATE_RUNNING || set->stages.last != pods->stage)
                continue;
            pod->fate = exit_code ? FATE_CRASHED : FATE_SUCCEEDED;
            pod->exit_code = exit_code;
            if (exit_code) {
                finish(pods, JOB_FAILED, end);
                return;
            }
        }
    if (is_last) {
        finish(pods, exit_code ? JOB_FAILED : JOB_SUCCEEDED, end);
        return;
    }
    pods->stage++;
    make_pods(pods, end);
}

/* Returns when the running pods will next change. */
static int64_t run_until(struct simulated_pods *pods, int64_t now)
{
    while (!pods->is_over) {
        struct doom doom = find_doom(pods);
        int64_t end = is_held_up(pods) ? CLOCK_NEVER : start_of_stage(pods, pods->stage + 1);
        if (MIN(doom.at, end) > now)
            return MIN(doom.at, end);
        if (doom.pod && doom.at <= end)
            fail_on_node(pods, doom);
        else
            end_stage(pods, end);
    }
    return CLOCK_NEVER;
}

/* Returns when a pod that has been told to end will do so, if it has yet to. */
static int64_t wind_down(const struct simulated_pods *pods, const struct set *set, struct pod *pod,
                         int64_t now)
{
    enum node_fault_kind fault = fault_of(pods, pod).kind;
    if (fault == NODE_FAULT_DELETED)
        pod->fate = FATE_ABSENT;
    else if (fault != NODE_FAULT_LOST && pod->instant > now)
        return pod->instant;
    else if (fault != NODE_FAULT_LOST)
        pod->fate = pod - set->pods < set->count ? FATE_STOPPED : FATE_ABSENT;
    return CLOCK_NEVER;
}

struct simulated_standing simulated_pods_advance(struct simulated_pods *pods, int64_t now)
{
    int64_t wake_at = run_until(pods, now);
    bool has_live_pods = false;
    EACH_SET (set, pods)
        EACH_POD (pod, set) {
            int64_t end = pod->fate == FATE_TOLD ? wind_down(pods, set, pod, now) : CLOCK_NEVER;
            wake_at = MIN(wake_at, end);
            has_live_pods |= is_live(pod);
        }
    return (struct simulated_standing){pods->state, pods->ended_at, pods->is_over, has_live_pods,
                                       wake_at};
}

static char *name_pod(const struct simulated_pods *pods, const struct set *set, int64_t number)
{
    return text_format("%s-%s-%" PRId64, pods->setting.job_name, set->name, number);
}

void simulated_pods_abandon(struct simulated_pods *pods, const json_t *nodes_by_pod)
{
    EACH_SET (set, pods)
        EACH_POD (pod, set) {
            if (!is_live(pod) || fault_of(pods, pod).kind != NODE_FAULT_LOST)
                continue;
            SCOPED_FREE char *name = name_pod(pods, set, pod - set->pods);
            pod->is_abandoned = text_equal(tree_string(nodes_by_pod, name), pod->node);
        }
}

static struct pod_status report_pod(const struct simulated_pods *pods, const struct set *set,
                                    const struct pod *pod)
{
    struct pod_status report = {.name = name_pod(pods, set, pod - set->pods),
                                .pod_set = text_copy(set->name),
                                .node = text_copy(pod->node),
                                .phase = POD_FAILED,
                                .terminating = pod->fate == FATE_TOLD || pod->fate == FATE_STOPPED};
    pod_status_add_container(&report, "main", false);
    enum node_fault_kind fault = is_live(pod) ? fault_of(pods, pod).kind : NODE_FAULT_NONE;
    if (fault == NODE_FAULT_LOST)
        report.node_problem = text_copy("NodeNotReady");
    if (fault == NODE_FAULT_DEVICE || pod->fate == FATE_BROKEN)
        report.device_problem = text_copy("a simulated device is unhealthy");
    if (is_live(pod)) {
        report.phase = POD_RUNNING;
        report.requests = requests_copy(&set->requests);
    } else if (pod->fate == FATE_STOPPED) {
        report.reason = text_copy("Stopped");
    } else if (pod->fate == FATE_EVICTED) {
        report.terminating = report.disrupted = true;
        report.reason = text_copy("DeletionByPodGC");
        report.message = text_copy("its node no longer exists");
    } else {
        report.phase = pod->fate == FATE_SUCCEEDED ? POD_SUCCEEDED : POD_FAILED;
        report.has_exit_code = true;
        report.exit_code = pod->exit_code;
        report.reason = text_copy(pod->fate == FATE_SUCCEEDED ? NULL : "Error");
    }
    return report;
}

struct pod_list simulated_pods_report(const struct simulated_pods *pods)
{
    struct pod_list list = {0};
    EACH_SET (set, pods)
        EACH_POD (pod, set)
            if (pod->fate != FATE_ABSENT)
                pod_list_add(&list, report_pod(pods, set, pod));
    return list;
}

bool simulated_pods_report_one(const struct simulated_pods *pods, const char *name,
                               struct pod_status *report)
{
    const char *dash = strrchr(name, '-');
    int64_t number;
    if (!dash || !text_to_integer(dash + 1, &number))
        return false;
    EACH_SET (set, pods) {
        SCOPED_FREE char *own = name_pod(pods, set, number);
        if (number < set->pod_count && set->pods[number].fate != FATE_ABSENT &&
            text_equal(own, name)) {
            *report = report_pod(pods, set, &set->pods[number]);
            return true;
        }
    }
    return false;
}
