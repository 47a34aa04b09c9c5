/* Stories of the manager, the agents and the API servers. */
#include "tests/simulation/deployment/worker.h"
#include "tests/simulation/people/admin.h"
#include "tests/simulation/people/users.h"
#include "tests/simulation/scenario.h"
#include "tests/simulation/set_pieces/props.h"
#include "tests/simulation/set_pieces/set_pieces.h"
#include "tests/simulation/world/network.h"

/* Of the only job, in the east. */
static void delete_mirror(const struct job *job)
{
    struct storage *storage = worker_storage(EAST);
    storage_remove(storage, "jobs", storage_get(storage, "jobs", job->name));
    MAP_EACH (struct attempt, attempt, records.attempts)
        attempt->was_deleted_by_another = true;
}

void set_piece_hold_and_preempt(void)
{
    users_add(props_add_job(QUEUE_BLUE, 0, 1, CLOCK_HOUR), 100,
              (struct habits){.holds = true, .deletes = true, .pace = 4 * CLOCK_SECOND});
    props_submit(props_add_job(QUEUE_SOLO, 0, 2, 3 * CLOCK_SECOND), 100);
    struct job *urgent = props_add_job(QUEUE_SOLO, 1, 1, 100);
    urgent->cpu_each = 2;
    props_submit(urgent, 2 * CLOCK_SECOND);
}

void set_piece_share_a_queue(void)
{
    props_submit(props_add_job(QUEUE_SOLO, 1, 2, 8 * CLOCK_SECOND), 0);
    props_submit(props_add_job(QUEUE_SOLO, 2, 1, 5 * CLOCK_SECOND), 2 * CLOCK_SECOND);
    props_submit(props_add_job(QUEUE_SOLO, 0, 3, 100), 4 * CLOCK_SECOND);
}

void set_piece_lose_a_cluster(void)
{
    props_run_in_the_east(props_add_job(QUEUE_RED, 0, 1, 100 * CLOCK_SECOND));
    network_cut(worker_agent(EAST), MANAGER_PROCESS_BALANCER, 3 * PLAN_LOST_AFTER);
}

void set_piece_interrupt_briefly(void)
{
    props_run_in_the_east(props_add_job(QUEUE_RED, 0, 1, 20 * CLOCK_SECOND));
    worker_crash_agent(EAST, PLAN_LOST_AFTER / 3);
}

void set_piece_cut_the_power(void)
{
    props_submit(props_add_job(QUEUE_RED, 0, 1, CLOCK_SECOND), 0);
    scenario_pass_time(100);
    manager_process_cut_power(0);
}

void set_piece_delete_a_mirror(void)
{
    struct job *job = props_add_job(QUEUE_RED, 0, 1, 5 * CLOCK_SECOND);
    props_run_in_the_east(job);
    worker_crash_agent(EAST, 2 * API_SERVER_LONGEST_DELAY);
    delete_mirror(job);
}

void set_piece_hang_a_create(void)
{
    api_server_hang_next_create(worker_server(EAST), 35 * CLOCK_SECOND);
    props_run_in_the_east(props_add_job(QUEUE_RED, 0, 1, 30 * CLOCK_SECOND));
    admin_pause_cluster(EAST, true, 0, 30 * CLOCK_SECOND);
}

void set_piece_lose_both_copies_of_a_create(void)
{
    scenario_pass_time(30 * CLOCK_SECOND); /* until no earlier agent's create can land */
    network_repeat_next_post("/jobs");
    api_server_hang_next_create(worker_server(EAST), 14 * CLOCK_SECOND);
    api_server_lose_next_reply(worker_server(EAST));
    props_run_in_the_east(props_add_job(QUEUE_RED, 0, 1, 30 * CLOCK_SECOND));
    admin_pause_cluster(EAST, true, 0, 30 * CLOCK_SECOND);
}

void set_piece_inherit_a_create(void)
{
    api_server_hang_next_create(worker_server(EAST), 14 * CLOCK_SECOND);
    props_run_in_the_east(props_add_job(QUEUE_RED, 0, 1, 30 * CLOCK_SECOND));
    worker_crash_agent(EAST, 100);
    admin_pause_cluster(EAST, true, 0, 30 * CLOCK_SECOND);
}

void set_piece_refuse_an_inherited_create(void)
{
    api_server_hang_next_create(worker_server(EAST), 14 * CLOCK_SECOND);
    admin_pause_cluster(WEST, false, 0, CLOCK_SECOND);
    props_submit(props_add_job(QUEUE_RED, 0, 1, 20 * CLOCK_SECOND), 100);
    scenario_pass_time(200);
    worker_crash_agent(EAST, 100);
    api_server_refuse_next_create(worker_server(EAST));
}

void set_piece_outlive_a_success(void)
{
    struct job *gang = props_add_job(QUEUE_RED, 0, 2, 4 * CLOCK_SECOND);
    gang->worker_overtime = 2 * PLAN_FINISH_TIMEOUT;
    props_run_in_the_east(gang);
}

void set_piece_outlive_a_success_unseen(void)
{
    api_server_lag_watches(worker_server(EAST), "pods", 7 * CLOCK_SECOND);
    set_piece_outlive_a_success();
}

void set_piece_restore(void)
{
    props_run_in_the_east(props_add_job(QUEUE_RED, 0, 1, 4 * CLOCK_SECOND));
    scenario_back_up();
    scenario_pass_time(25 * CLOCK_SECOND);
    scenario_lose_data();
}

void set_piece_adopt(void)
{
    admin_pause_cluster(WEST, false, 0, 2 * CLOCK_SECOND);
    admin_pause_queue(QUEUE_RED, false, 0, CLOCK_SECOND);
    props_submit(props_add_job(QUEUE_RED, 0, 1, 5 * CLOCK_SECOND), 100);
    props_submit(props_add_job(QUEUE_RED, 0, 1, 40 * CLOCK_SECOND), 100);
    scenario_pass_time(500);
    scenario_back_up();
    scenario_pass_time(3 * CLOCK_SECOND);
    network_cut(worker_agent(EAST), MANAGER_PROCESS_BALANCER, 6 * CLOCK_SECOND);
    scenario_pass_time(5 * CLOCK_SECOND);
    scenario_lose_data();
    admin_open_all();
    admin_pause_cluster(EAST, false, 0, 30 * CLOCK_SECOND);
}

void set_piece_restore_and_drain(void)
{
    set_piece_restore();
    network_cut(worker_agent(EAST), MANAGER_PROCESS_BALANCER, 25 * CLOCK_SECOND);
    admin_pause_cluster(EAST, true, 0, CLOCK_SECOND);
}

void set_piece_restart_during_a_restore(void)
{
    scenario_back_up();
    network_cut(worker_agent(WEST), MANAGER_PROCESS_BALANCER, 90 * CLOCK_SECOND);
    scenario_lose_data();
    scenario_pass_time(50 * CLOCK_SECOND);
    struct job *job = props_add_job(QUEUE_RED, 0, 1, 5 * CLOCK_SECOND);
    props_run_in_the_east(job);
    manager_process_cut_power(0);
    delete_mirror(job);
}
