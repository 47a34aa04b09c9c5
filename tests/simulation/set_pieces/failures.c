/* Stories of nodes and programs that go wrong. */
#include "common/base/text.h"
#include "common/model/marks.h"
#include "tests/simulation/cluster/pods.h"
#include "tests/simulation/deployment/old_agent.h"
#include "tests/simulation/deployment/worker.h"
#include "tests/simulation/outages.h"
#include "tests/simulation/people/admin.h"
#include "tests/simulation/people/node_admin.h"
#include "tests/simulation/people/users.h"
#include "tests/simulation/referee/terms.h"
#include "tests/simulation/scenario.h"
#include "tests/simulation/set_pieces/props.h"
#include "tests/simulation/set_pieces/set_pieces.h"
#include "tests/simulation/workload.h"
#include "tests/simulation/world/network.h"

/* Each of its pods needs a node of its own. */
static struct job *add_gang(int queue, int pods, int64_t duration)
{
    struct job *gang = props_add_job(queue, 0, pods, duration);
    gang->cpu_each = 2;
    gang->replaces_pods = true;
    return gang;
}

/* In the east; 0 if there is no such pod. */
static int node_of(const struct job *gang, const char *replica)
{
    const char *name = world_format("%s-%s", gang->name, replica);
    const char *node = pods_node_of(storage_get(worker_storage(EAST), "pods", name));
    props_require(*node, "the gang runs in the east");
    return *node ? machines_number(node) : 0;
}

static int fail_node_of(const struct job *gang, const char *replica, struct outage outage)
{
    int node = node_of(gang, replica);
    machines_fail(worker_machines(EAST), node, outage);
    return node;
}

void set_piece_flap(void)
{
    struct job *gang = add_gang(QUEUE_RED, 2, 4 * PLAN_RECOVERY_TIMEOUT);
    props_run_in_the_east(gang);
    const struct outage flap = {.duration = PLAN_RECOVERY_TIMEOUT - 2 * CLOCK_SECOND};
    fail_node_of(gang, "worker-0", flap);
    scenario_pass_time(PLAN_RECOVERY_TIMEOUT + 2 * CLOCK_SECOND);
    fail_node_of(gang, "worker-0", flap);
    scenario_pass_time(2 * MACHINES_MONITOR_GRACE);
    worker_crash_agent(EAST, 2 * PLAN_RECOVERY_TIMEOUT);
    props_await_end(gang, "Succeeded", 1);
}

static int outlive_a_node(void)
{
    struct job *gang = add_gang(QUEUE_RED, 2, 2 * PLAN_RECOVERY_TIMEOUT);
    props_run_in_the_east(gang);
    int node = fail_node_of(gang, "master-0", (struct outage){.end = OUTAGE_LASTS});
    admin_pause_cluster(EAST, false, 0, 2 * PLAN_RECOVERY_TIMEOUT);
    props_await_end(gang, "Succeeded", 2);
    props_require(props_attempt_of(gang)->cluster == WEST, "the gang ends in the west");
    return node;
}

void set_piece_lose_a_node(void)
{
    outlive_a_node();
}

void set_piece_lose_a_node_of_an_old_agent(void)
{
    old_agent_install(EAST);
    scenario_pass_time(2 * CLOCK_SECOND);
    machines_delete(worker_machines(EAST), outlive_a_node());
}

void set_piece_inherit_a_broken_gang(void)
{
    struct job *gang = add_gang(QUEUE_BLUE, 2, 2 * PLAN_RECOVERY_TIMEOUT);
    props_run_in_the_east(gang);
    int node = fail_node_of(gang, "master-0", (struct outage){.end = OUTAGE_LASTS});
    scenario_pass_time(PLAN_RECOVERY_TIMEOUT / 2);
    outages_cut_from_copying(terms_leader(), 2 * PLAN_RECOVERY_TIMEOUT);
    props_await(gang, "Stopping");
    scenario_pass_time(CLOCK_SECOND);
    outages_wipe(terms_leader());
    scenario_pass_time(15 * CLOCK_SECOND);
    node_admin_forget(EAST, node, 0);
    props_await_end(gang, "Succeeded", 2);
}

void set_piece_forget_nodes(void)
{
    struct job *gang = add_gang(QUEUE_BLUE, 3, 2 * PLAN_RECOVERY_TIMEOUT + 10 * CLOCK_SECOND);
    props_run_in_the_east(gang);
    int first = fail_node_of(gang, "master-0", (struct outage){.end = OUTAGE_LASTS});
    int second = fail_node_of(gang, "worker-0", (struct outage){.end = OUTAGE_LASTS});
    scenario_pass_time(2 * PLAN_RECOVERY_TIMEOUT);
    node_admin_forget(EAST, first, 0);
    scenario_pass_time(5 * CLOCK_SECOND);
    props_require(text_equal(gang->shown, "Stopping") && props_attempt_of(gang)->charged_pods == 1,
                  "the gang waits for its other node, and is charged for one pod");
    node_admin_forget(EAST, second, 0);
    props_await_end(gang, "Succeeded", 2);
}

void set_piece_restore_with_a_stranded_pod(void)
{
    struct job *gang = add_gang(QUEUE_BLUE, 2, 2 * PLAN_RECOVERY_TIMEOUT);
    props_run_in_the_east(gang);
    scenario_back_up();
    int node = fail_node_of(gang, "master-0",
                            (struct outage){.kills_programs = true, .end = OUTAGE_LASTS});
    scenario_pass_time(PLAN_RECOVERY_TIMEOUT + 5 * CLOCK_SECOND);
    props_require(!props_attempt_of(gang)->has_mirror, "the gang has been withdrawn");
    scenario_lose_data();
    node_admin_forget(EAST, node, 40 * CLOCK_SECOND);
}

void set_piece_remove_nodes(void)
{
    struct job *gang = add_gang(QUEUE_BLUE, 2, 20 * CLOCK_SECOND);
    props_run_in_the_east(gang);
    struct outage outage = {.kills_programs = true,
                            .duration = PLAN_RECOVERY_TIMEOUT + 5 * CLOCK_SECOND,
                            .end = OUTAGE_ENDS_IN_DELETION};
    fail_node_of(gang, "master-0", outage);
    outage.end = OUTAGE_ENDS_OUT_OF_SERVICE;
    fail_node_of(gang, "worker-0", outage);
    props_await_end(gang, "Succeeded", 2);
}

void set_piece_crash_before_a_node_is_missed(void)
{
    struct job *gang = add_gang(QUEUE_RED, 2, 10 * CLOCK_SECOND);
    gang->replaces_pods = false;
    props_run_in_the_east(gang);
    /* The master crashes at the very moment at which its peer's machine dies. */
    kubelets_spoil(machines_kubelets(worker_machines(EAST)), node_of(gang, "master-0"), false, 1);
    for (int64_t left = 10 * CLOCK_SECOND; left > 0 && props_attempt_of(gang)->programs == 2;
         left--)
        scenario_pass_time(1);
    fail_node_of(gang, "worker-0",
                 (struct outage){.kills_programs = true, .duration = 5 * CLOCK_SECOND});
    props_await_end(gang, "Succeeded", 2);
}

void set_piece_evict_too_often(void)
{
    struct job *job = props_add_job(QUEUE_RED, 0, 1, 20 * CLOCK_SECOND);
    job->max_recoveries = 1;
    props_run_in_the_east(job);
    props_evict(job);
    props_evict(job);
    props_await_end(job, "Failed", 2);
}

void set_piece_fail_before_a_create_lands(void)
{
    for (int node = 0; node < plan_clusters[EAST].nodes; node++)
        kubelets_spoil(machines_kubelets(worker_machines(EAST)), node, true, 10 * CLOCK_SECOND);
    api_server_hang_next_create(worker_server(EAST), 14 * CLOCK_SECOND);
    admin_pause_cluster(EAST, false, 500, 20 * CLOCK_SECOND);
    struct job *job = props_add_job(QUEUE_RED, 0, 1, 20 * CLOCK_SECOND);
    props_run_in_the_east(job);
    props_await_end(job, "Succeeded", 2);
}

void set_piece_evict_a_job_that_is_stopping(void)
{
    struct job *job = props_add_job(QUEUE_RED, 0, 1, 20 * CLOCK_SECOND);
    props_run_in_the_east(job);
    network_cut(worker_agent(EAST), MANAGER_PROCESS_BALANCER, 10 * CLOCK_SECOND);
    admin_pause_cluster(EAST, true, 0, CLOCK_SECOND);
    for (int node = 0; node < plan_clusters[EAST].nodes; node++)
        machines_evict_pods(worker_machines(EAST), node);
    props_await_end(job, "Succeeded", 2);
}

void set_piece_fail_anywhere(void)
{
    struct job *gang = add_gang(QUEUE_RED, 2, CLOCK_SECOND);
    gang->replaces_pods = false;
    gang->fails = true;
    gang->worker_overtime = CLOCK_MINUTE;
    props_run_in_the_east(gang);
    props_await_end(gang, "Failed", 1);
}

void set_piece_fail_slowly(void)
{
    struct job *job = props_add_job(QUEUE_RED, 0, 2, 60 * CLOCK_SECOND);
    job->form = FORM_INDEXED;
    job->completions = 2;
    job->fails = true;
    job->stubborn_for = 25;
    props_run_in_the_east(job);
    props_await_end(job, "Failed", 1);
}

void set_piece_tell_of_a_failure_late(void)
{
    struct job *job = props_add_job(QUEUE_RED, 0, 1, 10 * CLOCK_SECOND);
    props_run_in_the_east(job);
    api_server_lag_watches(worker_server(EAST), "jobs", 2 * PLAN_RECOVERY_TIMEOUT);
    for (int node = 0; node < plan_clusters[EAST].nodes; node++)
        kubelets_spoil(machines_kubelets(worker_machines(EAST)), node, true, 5 * CLOCK_SECOND);
    props_await_end(job, "Succeeded", 2);
}

void set_piece_tell_of_a_failure_after_an_outage(void)
{
    struct job *job = props_add_job(QUEUE_RED, 0, 1, 10 * CLOCK_SECOND);
    props_run_in_the_east(job);
    api_server_lag_watches(worker_server(EAST), "jobs", 2 * CLOCK_SECOND);
    for (int node = 0; node < plan_clusters[EAST].nodes; node++)
        machines_evict_pods(worker_machines(EAST), node);
    scenario_pass_time(CLOCK_SECOND);
    network_cut(worker_agent(EAST), MANAGER_PROCESS_BALANCER, 2 * PLAN_RECOVERY_TIMEOUT);
    props_await_end(job, "Succeeded", 2);
}

void set_piece_spoil_every_node(void)
{
    admin_pause_cluster(WEST, false, 0, 30 * CLOCK_SECOND);
    for (int node = 0; node < plan_clusters[EAST].nodes; node++)
        kubelets_spoil(machines_kubelets(worker_machines(EAST)), node, true, 30 * CLOCK_SECOND);
    for (int queue = 0; queue < PLAN_QUEUES; queue++) {
        struct job *job = props_add_job(queue, 0, 1, 10 * CLOCK_SECOND);
        job->cpu_each = 2 + queue % 2;
        job->max_recoveries = 3;
        props_submit(job, 100);
    }
}

void set_piece_exclude_nodes(void)
{
    for (int node = 0; node < plan_clusters[EAST].nodes - 1; node++)
        node_admin_exclude(EAST, node, 10 * CLOCK_SECOND);
    scenario_pass_time(2 * CLOCK_SECOND);
    props_run_in_the_east(props_add_job(QUEUE_RED, 0, 3, CLOCK_SECOND));
}

static void hang(const struct job *job, int programs, int64_t duration)
{
    const struct attempt *attempt = props_attempt_of(job);
    props_require(kubelets_hang(machines_kubelets(worker_machines(attempt->cluster)), LABEL_ATTEMPT,
                                attempt->id, programs, duration) == programs,
                  "its programs run");
}

void set_piece_hang(void)
{
    struct job *watched = props_add_job(QUEUE_RED, 0, 2, 10 * CLOCK_SECOND);
    struct job *unwatched = props_add_job(QUEUE_BLUE, 0, 1, 10 * CLOCK_SECOND);
    struct job *half_hung = props_add_job(QUEUE_SOLO, 0, 2, 2 * WORKLOAD_STALL_TIMEOUT);
    watched->stall_timeout = half_hung->stall_timeout = WORKLOAD_STALL_TIMEOUT;
    props_submit(unwatched, 0);
    props_submit(half_hung, 0);
    props_run_in_the_east(watched);
    hang(watched, 2, CLOCK_NEVER);
    hang(unwatched, 1, 2 * WORKLOAD_STALL_TIMEOUT);
    hang(half_hung, 1, WORKLOAD_STALL_TIMEOUT + 5 * CLOCK_SECOND);
    props_await_end(watched, "Succeeded", 2);
    props_await_end(unwatched, "Succeeded", 1);
    props_await_end(half_hung, "Succeeded", 1);
}

void set_piece_lose_sight_of_the_logs(void)
{
    struct job *gang = add_gang(QUEUE_RED, 2, 2 * WORKLOAD_STALL_TIMEOUT);
    gang->stall_timeout = WORKLOAD_STALL_TIMEOUT / 2;
    props_run_in_the_east(gang);
    const struct outage flap = {.duration = WORKLOAD_STALL_TIMEOUT};
    fail_node_of(gang, "master-0", flap);
    fail_node_of(gang, "worker-0", flap);
    props_await_end(gang, "Succeeded", 1);
}

void set_piece_miss_a_new_pod(void)
{
    struct job *job = props_add_job(QUEUE_RED, 0, 1, 30 * CLOCK_SECOND);
    job->form = FORM_INDEXED;
    job->completions = 2;
    job->stall_timeout = WORKLOAD_STALL_TIMEOUT / 3;
    props_run_in_the_east(job);
    api_server_lag_watches(worker_server(EAST), "pods", 45 * CLOCK_SECOND);
    props_await_end(job, "Succeeded", 1);
}

void set_piece_take_long_to_end(void)
{
    struct job *held = props_add_job(QUEUE_RED, 0, 1, 40 * CLOCK_SECOND);
    held->stubborn_for = 25;
    users_add(held, 0, (struct habits){.holds = true, .pace = 3 * CLOCK_SECOND});
    struct job *victim = props_add_job(QUEUE_SOLO, 0, 3, 40 * CLOCK_SECOND);
    victim->stubborn_for = 3600;
    props_run_in_the_east(victim);
    props_submit(props_add_job(QUEUE_SOLO, 1, 1, 100), 0);
    props_await_end(victim, "Succeeded", 2);
}
