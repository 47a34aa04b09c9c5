/* Stories of jobs whose charge changes as they run. */
#include "tests/simulation/cluster/pods.h"
#include "tests/simulation/deployment/worker.h"
#include "tests/simulation/people/admin.h"
#include "tests/simulation/scenario.h"
#include "tests/simulation/set_pieces/props.h"
#include "tests/simulation/set_pieces/set_pieces.h"

static struct job *add_elastic_gang(int64_t duration)
{
    struct job *gang = props_add_job(QUEUE_SOLO, 0, 1, duration);
    gang->form = FORM_ELASTIC;
    gang->replaces_pods = true;
    gang->fewest_pods = 1;
    gang->most_pods = 2;
    return gang;
}

/* The elastic job has more than one pod until another needs the rest of its queue, and again after.
 */
static void make_way(struct job *elastic, int size)
{
    props_run_in_the_east(elastic);
    scenario_pass_time(PLAN_RESIZE_INTERVAL / 2);
    props_require(props_attempt_of(elastic)->size == size, "it has all the pods that it can use");
    struct job *urgent = props_add_job(QUEUE_SOLO, 1, 2, 100);
    props_submit(urgent, 0);
    props_await_end(urgent, "Succeeded", 1);
    scenario_pass_time(2 * PLAN_RESIZE_INTERVAL);
    props_require(props_attempt_of(elastic)->size == size, "it has grown back");
    props_await_end(elastic, "Succeeded", 1);
}

void set_piece_resize_a_gang(void)
{
    make_way(add_elastic_gang(45 * CLOCK_SECOND), 2);
}

void set_piece_resize_an_indexed_job(void)
{
    struct job *job = props_add_job(QUEUE_SOLO, 0, 3, 40 * CLOCK_SECOND);
    job->form = FORM_INDEXED;
    job->fewest_pods = 1;
    job->completions = 6;
    make_way(job, 3);
}

void set_piece_succeed_unseen_after_a_resize(void)
{
    struct job *gang = add_elastic_gang(6 * CLOCK_SECOND);
    gang->pods = gang->most_pods = 3;
    gang->stubborn_for = 10;
    props_run_in_the_east(gang);
    props_submit(props_add_job(QUEUE_SOLO, 1, 1, 100), 0);
    api_server_lag_watches(worker_server(EAST), "pods", 8 * CLOCK_SECOND);
    props_await_end(gang, "Succeeded", 1);
}

/* Of a gang in the east; 0 if there is no such pod. */
static int node_of_second_worker(const struct job *gang)
{
    const char *name = world_format("%s-worker-1", gang->name);
    const char *node = pods_node_of(storage_get(worker_storage(EAST), "pods", name));
    props_require(*node, "the gang has two workers in the east");
    return *node ? machines_number(node) : 0;
}

/* Each of its two pods needs a node of its own. */
static struct job *run_wide_elastic_gang(int64_t duration)
{
    struct job *gang = add_elastic_gang(duration);
    gang->queue = QUEUE_RED;
    gang->pods = gang->cpu_each = 2;
    gang->stubborn_for = 6;
    props_run_in_the_east(gang);
    return gang;
}

void set_piece_shrink_past_an_unseen_pod(void)
{
    struct job *gang = run_wide_elastic_gang(40 * CLOCK_SECOND);
    machines_evict_pods(worker_machines(EAST), node_of_second_worker(gang));
    for (int64_t left = 10 * CLOCK_SECOND; left > 0 && props_attempt_of(gang)->live_pods == 2;
         left--)
        scenario_pass_time(1);
    api_server_lag_watches(worker_server(EAST), "pods", 10 * CLOCK_SECOND);
    scenario_pass_time(2 * CLOCK_SECOND);
    props_submit(props_add_job(QUEUE_RED, 1, 4, 100), 0);
    props_await_end(gang, "Succeeded", 1);
}

void set_piece_replace_a_stranded_pod(void)
{
    struct job *gang = run_wide_elastic_gang(2 * PLAN_RECOVERY_TIMEOUT);
    machines_fail(worker_machines(EAST), node_of_second_worker(gang),
                  (struct outage){.kills_programs = true, .end = OUTAGE_LASTS});
    props_await_end(gang, "Succeeded", 1);
}

void set_piece_restore_after_a_growth(void)
{
    struct job *other = props_add_job(QUEUE_SOLO, 1, 2, 5 * CLOCK_SECOND);
    struct job *gang = add_elastic_gang(CLOCK_MINUTE);
    props_submit(other, 0);
    props_run_in_the_east(gang);
    scenario_back_up();
    scenario_pass_time(15 * CLOCK_SECOND);
    props_require(props_attempt_of(gang)->size == 2, "the gang has grown");
    scenario_lose_data();
    props_submit(props_add_job(QUEUE_SOLO, 0, 2, 100), 0);
}

void set_piece_run_out_of_work(void)
{
    struct job *job = props_add_job(QUEUE_SOLO, 0, 3, 30 * CLOCK_SECOND);
    job->form = FORM_INDEXED;
    job->completions = 3;
    props_run_in_the_east(job);
    struct job *next = props_add_job(QUEUE_SOLO, 0, 1, 100);
    props_submit(next, 0);
    props_await_end(next, "Succeeded", 1);
    props_require(!job->outcome, "the next job has run beside the last indexes");
    admin_pause_queue(QUEUE_SOLO, true, 0, CLOCK_SECOND);
    props_await_end(job, "Succeeded", 2);
}

void set_piece_run_in_stages(void)
{
    struct job *job = props_add_job(QUEUE_SOLO, 0, 3, 12 * CLOCK_SECOND);
    job->form = FORM_STAGED;
    job->completions = 2;
    props_run_in_the_east(job);
    admin_pause_queue(QUEUE_SOLO, true, 6 * CLOCK_SECOND, CLOCK_SECOND);
    props_await_end(job, "Succeeded", 2);
}
