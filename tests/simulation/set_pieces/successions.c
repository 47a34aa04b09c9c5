/* Stories of an attached manager whose leader changes, or that loses its data. */
#include "common/base/text.h"
#include "tests/simulation/deployment/worker.h"
#include "tests/simulation/outages.h"
#include "tests/simulation/people/admin.h"
#include "tests/simulation/people/users.h"
#include "tests/simulation/referee/terms.h"
#include "tests/simulation/referee/verdict.h"
#include "tests/simulation/scenario.h"
#include "tests/simulation/set_pieces/props.h"
#include "tests/simulation/set_pieces/set_pieces.h"
#include "tests/simulation/world/network.h"

#define TIME_TO_TAKE_OVER (10 * CLOCK_SECOND)
#define TIME_TO_HAND_OVER (2 * CLOCK_SECOND)

/* Submits a job now, whose mirror must be there in time. */
static void expect_a_start_within(int queue, int64_t limit)
{
    struct job *job = props_add_job(queue, 0, 1, CLOCK_SECOND);
    props_submit(job, 0);
    scenario_pass_time(limit);
    const struct attempt *attempt = props_attempt_of(job);
    props_require(attempt && attempt->created_at != CLOCK_NEVER, "a new job starts in time");
}

/* One job has finished, and a gang has all of its queue's quota, for which a third job waits. */
static struct job *make_a_past(void)
{
    props_submit(props_add_job(QUEUE_RED, 0, 1, CLOCK_SECOND), 0);
    struct job *gang = props_add_job(QUEUE_SOLO, 0, 3, 25 * CLOCK_SECOND);
    props_submit(gang, 0);
    props_submit(props_add_job(QUEUE_SOLO, 0, 1, 100), CLOCK_SECOND);
    scenario_pass_time(9 * CLOCK_SECOND);
    return gang;
}

void set_piece_lose_the_leader(void)
{
    struct job *gang = make_a_past();
    int leader = terms_leader();
    outages_wipe(leader);
    expect_a_start_within(QUEUE_BLUE, TIME_TO_TAKE_OVER);
    props_require(terms_leader() != leader, "a replica with a copy goes first");
    props_await_end(gang, "Succeeded", 1);
}

void set_piece_hand_over(void)
{
    struct job *gang = make_a_past();
    for (int count = 0; count < 2; count++) {
        outages_hand_over(terms_leader());
        expect_a_start_within(QUEUE_BLUE, TIME_TO_HAND_OVER);
    }
    props_await_end(gang, "Succeeded", 1);
}

void set_piece_lose_data_and_a_cluster(void)
{
    struct job *gang = props_add_job(QUEUE_SOLO, 0, 3, 50 * CLOCK_SECOND);
    props_run_in_the_east(gang);
    props_submit(props_add_job(QUEUE_SOLO, 0, 1, 100), 0);
    network_cut(worker_agent(EAST), MANAGER_PROCESS_BALANCER, 60 * CLOCK_SECOND);
    scenario_pass_time(CLOCK_SECOND);
    scenario_lose_data();
    expect_a_start_within(QUEUE_BLUE, 20 * CLOCK_SECOND + TIME_TO_TAKE_OVER);
    props_await_end(gang, "Succeeded", 1);
}

static void annotate(const struct job *job)
{
    struct storage *origins = api_server_storage(scenario_attached_cluster());
    const char *plural = records_kind_of(job)->plural;
    json_t *origin = json_deep_copy(storage_get(origins, plural, job->name));
    tree_set_string(origin, "anything", "metadata", "annotations", "note");
    storage_put(origins, plural, origin);
}

void set_piece_lose_data_in_a_queue(void)
{
    struct job *jobs[3];
    admin_pause_queue(QUEUE_SOLO, false, 0, 3 * CLOCK_SECOND);
    scenario_pass_time(2 * CLOCK_SECOND - world_elapsed() % CLOCK_SECOND);
    for (size_t index = 0; index < COUNT_OF(jobs); index++) {
        jobs[index] = props_add_job(QUEUE_SOLO, 0, 3, 100);
        props_submit(jobs[index], 100 * (int64_t)(COUNT_OF(jobs) - index));
    }
    scenario_pass_time(400);
    annotate(jobs[COUNT_OF(jobs) - 1]);
    scenario_lose_data();
    for (size_t index = 0; index < COUNT_OF(jobs); index++)
        props_await_end(jobs[index], "Succeeded", 1);
    for (size_t index = 1; index < COUNT_OF(jobs); index++) {
        const struct attempt *older = props_attempt_of(jobs[index]);
        const struct attempt *younger = props_attempt_of(jobs[index - 1]);
        props_require(older && younger && older->created_at < younger->created_at,
                      "jobs start in the order of their submission");
    }
}

void set_piece_lose_data_between_evictions(void)
{
    struct job *job = props_add_job(QUEUE_RED, 0, 1, 60 * CLOCK_SECOND);
    job->max_recoveries = 1;
    props_run_in_the_east(job);
    props_evict(job);
    scenario_lose_data();
    scenario_pass_time(20 * CLOCK_SECOND + TIME_TO_TAKE_OVER);
    props_evict(job);
    props_await_end(job, "Failed", 2);
}

void set_piece_lose_data_with_time_used(void)
{
    struct job *job = props_add_job(QUEUE_RED, 0, 1, 25 * CLOCK_SECOND);
    job->time_limit = 30 * CLOCK_SECOND;
    props_run_in_the_east(job);
    admin_pause_queue(QUEUE_RED, true, 15 * CLOCK_SECOND, 15 * CLOCK_SECOND);
    scenario_pass_time(28 * CLOCK_SECOND);
    scenario_lose_data();
    props_await_end(job, "Failed", 2);
}

static void lose_data_after_a_drain(int64_t agent_away_for)
{
    struct job *job = props_add_job(QUEUE_RED, 0, 1, 45 * CLOCK_SECOND);
    job->stubborn_for = 25;
    props_run_in_the_east(job);
    network_cut(worker_agent(EAST), MANAGER_PROCESS_BALANCER, agent_away_for);
    admin_pause_cluster(EAST, true, 0, 200);
    scenario_pass_time(CLOCK_SECOND);
    scenario_lose_data();
    props_await_end(job, "Succeeded", 2);
}

void set_piece_lose_data_during_a_stop(void)
{
    lose_data_after_a_drain(3 * CLOCK_SECOND);
}

void set_piece_lose_data_while_pods_end(void)
{
    lose_data_after_a_drain(0);
}

void set_piece_fail_to_store_an_edit(void)
{
    struct job *job = props_add_job(QUEUE_RED, 0, 1, 10 * CLOCK_SECOND);
    admin_pause_queue(QUEUE_RED, false, 0, 10 * CLOCK_SECOND);
    users_add(job, 100, (struct habits){.holds = true, .pace = 3 * CLOCK_SECOND});
    props_await(job, "Held");
    while (job->resumed_at == LONG_AGO && !verdict_text())
        scenario_pass_time(1);
    scenario_fail_next_commit();
    scenario_pass_time(CLOCK_SECOND);
    manager_process_crash(0);
    props_await(job, "Succeeded");
}

/* Returns once the leader has placed the job in the west, and has begun to write its record. */
static struct job *place_slowly(int64_t write_takes)
{
    struct job *job = props_add_job(QUEUE_RED, 0, 1, 40 * CLOCK_SECOND);
    job->stubborn_for = 25;
    admin_pause_cluster(EAST, false, 0, CLOCK_SECOND);
    api_server_delay_next_write(scenario_attached_cluster(), job->name, write_takes);
    props_submit(job, 100);
    scenario_pass_time(400);
    return job;
}

void set_piece_lose_data_before_a_record(void)
{
    struct job *job = place_slowly(CLOCK_HOUR);
    network_cut(worker_agent(WEST), MANAGER_PROCESS_BALANCER, 20 * CLOCK_SECOND);
    scenario_lose_data();
    props_await(job, "Succeeded");
}

/* For some seconds after it wakes, nothing tells it that it has been replaced. */
static void put_to_sleep(int replica, int64_t duration, bool stops_clock)
{
    (stops_clock ? outages_freeze_with_clock : outages_freeze)(replica, duration);
    outages_cut_from_news(replica, duration + 6 * CLOCK_SECOND);
    outages_cut_from_peers(replica, duration + 6 * CLOCK_SECOND);
}

void set_piece_lead_twice(void)
{
    int first = terms_leader();
    struct job *job = place_slowly(9 * CLOCK_SECOND);
    put_to_sleep(first, 10 * CLOCK_SECOND, true);
    manager_process_pin(worker_agent(WEST), first, 16 * CLOCK_SECOND);
    props_await(job, "Succeeded");
}

void set_piece_order_late(void)
{
    int first = terms_leader();
    struct job *job = props_add_job(QUEUE_RED, 0, 1, 100);
    admin_pause_cluster(WEST, false, 0, CLOCK_SECOND);
    scenario_pass_time(100);
    network_cut(worker_agent(EAST), MANAGER_PROCESS_BALANCER, CLOCK_SECOND);
    props_submit(job, 0);
    scenario_pass_time(300);
    put_to_sleep(first, 55 * CLOCK_SECOND, true);
    manager_process_pin(worker_agent(EAST), (first + 1) % manager_process_count(), CLOCK_MINUTE);
    scenario_pass_time(46 * CLOCK_SECOND);
    props_require(text_equal(job->shown, "Succeeded"), "the successor sees the job through");
    network_cut(worker_agent(EAST), MANAGER_PROCESS_BALANCER, 2 * CLOCK_SECOND);
    manager_process_pin(worker_agent(EAST), first, 14 * CLOCK_SECOND);
    scenario_pass_time(16 * CLOCK_SECOND);
}

void set_piece_watch_a_successor(void)
{
    const int64_t absence = 50 * CLOCK_SECOND;
    int first = terms_leader();
    struct job *job = props_add_job(QUEUE_RED, 0, 1, 10 * CLOCK_SECOND);
    props_run_in_the_east(job);
    outages_freeze(first, absence - 2 * CLOCK_SECOND);
    outages_cut_from_lease(first, absence);
    outages_cut_from_peers(first, absence);
    manager_process_pin(worker_agent(EAST), (first + 1) % manager_process_count(), absence);
    scenario_pass_time(absence - CLOCK_SECOND);
    props_require(text_equal(job->shown, "Succeeded"), "the successor sees the job through");
    for (int other = 1; other < manager_process_count(); other++) {
        outages_wipe((first + other) % manager_process_count());
        manager_process_keep_down((first + other) % manager_process_count(), absence / 2);
    }
    scenario_pass_time(absence);
}

void set_piece_wake_deposed(void)
{
    int first = terms_leader();
    struct job *job = props_add_job(QUEUE_RED, 0, 1, CLOCK_HOUR);
    job->time_limit = 10 * CLOCK_SECOND;
    props_run_in_the_east(job);
    put_to_sleep(first, 12 * CLOCK_SECOND, false);
    manager_process_pin(worker_agent(EAST), first, 16 * CLOCK_SECOND);
    scenario_pass_time(16 * CLOCK_SECOND);
    props_await_end(job, "Failed", 1);
}
