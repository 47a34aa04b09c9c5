#include "tests/unit/manager/what_if/rig.h"

#include "common/base/date.h"
#include "common/base/text.h"
#include "manager/what_if/history.h"
#include "manager/what_if/quota_scaling.h"

#define PREEMPTS "'preemption': {'withinClusterQueue': 'LowerPriority'},"

/* As "NAME START-END", in seconds. */
static void check_schedule(const struct rig *rig, const char *expected)
{
    SCOPED(buffer_release) struct buffer text = {0};
    for (size_t index = 0; index < rig->trace.job_count; index++) {
        const struct playback_job *job = &rig->playback.jobs[index];
        buffer_format(&text, "%s%s ", index ? ", " : "", rig->trace.jobs[index].name);
        if (job->obstacle)
            buffer_append_text(&text, "never");
        else
            buffer_format(&text, "%.10g-%.10g", (double)job->started_at / CLOCK_SECOND,
                          (double)job->ended_at / CLOCK_SECOND);
    }
    assert_string_equal(buffer_text(&text), expected);
}

static json_t *one_node(struct rig *rig, const char *spec)
{
    rig_add_nodes(rig, "c", 1);
    return rig_add_queue(rig, "q", 8, spec);
}

static void annotate(json_t *queue, const char *key, const char *value)
{
    tree_set_string(queue, value, "metadata", "annotations", key);
}

static void jobs_go_by_their_times_and_then_by_their_rows(void **state)
{
    one_node(*state, "");
    rig_play(*state,
             HEADER "c,9,5,1,8,q,\nb,2,0,1,8,q,\na,2,10,1,8,q,\nd,9,1,1,8,q,\nno-gpu,3,1,1,0,q,\n",
             0);
    check_schedule(*state, "c 12-17, b 2-2, a 2-12, d 17-18, no-gpu 3-4");
}

static void the_scheduler_hears_all_of_an_instant_before_it_decides(void **state)
{
    one_node(*state, "");
    rig_play(*state, "priority_class," HEADER ",a,0,10,1,8,q,\n,b,1,5,1,8,q,\nhigh,c,10,5,1,8,q,\n",
             0);
    check_schedule(*state, "a 0-10, b 15-20, c 10-15");
}

static void the_scheduler_goes_by_estimates_and_never_by_durations(void **state)
{
    annotate(one_node(*state, ""), "ferry.dev/order", "ShortestFirst");
    rig_play(*state, HEADER "long,0,5000,1,8,q,\nshort,0,5,1,8,q,\n", 0);
    check_schedule(*state, "long 0-5000, short 5000-5005");
    rig_play(*state, HEADER "long,0,5000,1,8,q,5000\nshort,0,5,1,8,q,5\n", 0);
    check_schedule(*state, "long 5-5005, short 0-5");
}

static void the_scheduler_learns_from_the_jobs_that_end(void **state)
{
    annotate(one_node(*state, ""), "ferry.dev/order", "ShortestFirst");
    SCOPED(buffer_release) struct buffer file = {0};
    buffer_append_text(&file, HEADER "told,1000,5,1,8,q,3600\nuntold,1000,5,1,8,q,\n");
    rig_play(*state, buffer_text(&file), 0);
    check_schedule(*state, "told 1000-1005, untold 1005-1010");
    for (int number = 0; number < 20; number++)
        buffer_append_text(&file, "earlier,0,5,1,8,q,\n");
    rig_play(*state, buffer_text(&file), 0);
    const struct playback_job *jobs = ((struct rig *)*state)->playback.jobs;
    assert_int_equal(jobs[1].started_at, 1000 * CLOCK_SECOND);
}

static void an_evicted_job_loses_its_work_since_the_last_checkpoint(void **state)
{
    static const char file[] =
        "priority_class," HEADER ",low,0,100,1,8,q,\nhigh,urgent,70,10,1,4,q,\n";
    struct rig *rig = *state;
    one_node(rig, PREEMPTS);
    rig_play(rig, file, 0);
    check_schedule(rig, "low 80-180, urgent 70-80");
    assert_int_equal(rig->playback.jobs[0].lost, 70 * CLOCK_SECOND);
    rig_play(rig, file, 30 * CLOCK_SECOND);
    check_schedule(rig, "low 80-120, urgent 70-80");
    SCOPED(summary_release) struct summary summary = summary_create(&rig->trace, &rig->playback, 8);
    assert_int_equal(summary.evictions, 1);
    assert_float_equal(summary.lost_gpu_hours * 3600, 8 * 10, 1e-3);
    assert_float_equal(summary.all.gpu_hours * 3600, 8 * 110 + 4 * 10, 1e-3);
    assert_int_equal(summary.all.worst_wait, 10 * CLOCK_SECOND);
}

static void a_time_limit_ends_a_job_and_an_estimate_does_not(void **state)
{
    struct rig *rig = *state;
    one_node(rig, PREEMPTS);
    rig_play(rig, "limit_s,priority_class," HEADER "50,,a,0,100,1,8,q,\n,high,b,30,10,1,8,q,1\n",
             0);
    check_schedule(rig, "a 40-60, b 30-40");
    assert_true(rig->playback.jobs[0].timed_out);
    assert_false(rig->playback.jobs[1].timed_out);
}

static void a_job_that_can_never_start_has_the_schedulers_reason(void **state)
{
    struct rig *rig = *state;
    one_node(rig, "");
    rig_add_queue(rig, "held", 8, "'stopPolicy': 'Hold',");
    rig_play(rig, HEADER "big,0,1,2,8,q,\na,0,1,1,1,held,\nb,1,1,1,1,held,\nfine,5,1,1,8,q,\n", 0);
    check_schedule(rig, "big never, a never, b never, fine 5-6");
    SCOPED(summary_release) struct summary summary = summary_create(&rig->trace, &rig->playback, 8);
    assert_int_equal(summary.obstacle_count, 2);
    assert_int_equal(summary.obstacles[0].jobs, 2);
    assert_contains(summary.obstacles[0].reason, "on hold");
    assert_string_equal(summary.obstacles[1].first_job, "big");
    assert_contains(summary.obstacles[1].reason, "nvidia.com/gpu");
}

static void the_scheduler_is_woken_on_the_date_that_it_asks_for(void **state)
{
    struct rig *rig = *state;
    json_t *queue = one_node(rig, "");
    annotate(queue, "ferry.dev/budget-gpu-hours", "8");
    annotate(queue, "ferry.dev/budget-period", "day");
    assert_true(date_parse("2030-01-01T20:00:00Z", &rig->setup.start_date));
    rig_play(rig, HEADER "a,0,7200,1,8,q,\nb,1,1,1,8,q,\n", 0);
    check_schedule(rig, "a 0-7200, b 14400-14401");
}

static void a_reservation_falls_on_its_dates(void **state)
{
    struct rig *rig = *state;
    one_node(rig, "");
    rig_add(rig, test_json("{'apiVersion': 'ferry.dev/v1', 'kind': 'Reservation', 'metadata': "
                           "{'name': 'work'}, 'spec': {'start': '2020-01-01T01:00:00Z', "
                           "'end': '2020-01-01T02:00:00Z', 'clusters': ['c']}}"));
    assert_true(date_parse("2020-01-01", &rig->setup.start_date));
    rig_play(rig, HEADER "long,0,10,1,4,q,5000\nshort,0,10,1,4,q,60\n", 0);
    check_schedule(rig, "long 7200-7210, short 0-10");
}

static void the_summary_has_the_waits_and_the_use_of_each_group(void **state)
{
    struct rig *rig = *state;
    one_node(rig, "'cohortName': 'all',");
    rig_add_queue(rig, "other", 0, "'cohortName': 'all',");
    rig_play(rig, HEADER "a,0,100,1,8,q,\nb,10,50,1,1,q,\nc,80,50,1,4,other,\nd,200,10,1,1,q,\n",
             0);
    SCOPED(summary_release) struct summary summary = summary_create(&rig->trace, &rig->playback, 8);
    assert_int_equal(summary.all.mean_wait, (90000 + 20000) / 4);
    assert_int_equal(summary.all.wait_per_gpu, (90000 + 4 * 20000 + 7) / 14);
    assert_int_equal(summary.all.median_wait, 0);
    assert_int_equal(summary.all.p95_wait, 90000);
    assert_float_equal(summary.all.use, (800.0 + 50 + 200) / (8 * 200), 1e-6);
    assert_int_equal(summary.queues.count, 2);
    assert_string_equal(summary.queues.items[0].name, "other");
    assert_float_equal(summary.queues.items[0].use, 0.125, 1e-6);
    assert_int_equal(summary.sizes.count, 3);
    assert_string_equal(summary.sizes.items[0].name, "1 GPU");
    assert_int_equal(summary.sizes.items[0].mean_wait, 45000);

    double running[2];
    double waiting[2];
    summary_sample(&rig->playback, summary.span, 2, running, waiting);
    assert_float_equal(running[0], 8, 1e-6);
    assert_float_equal(running[1], 2.5, 1e-6);
    assert_float_equal(waiting[0], 0.9 + 0.8, 1e-6);
    assert_float_equal(waiting[1], 0, 1e-6);
}

static void scaled_quotas_gain_together_just_what_the_nodes_do(void **state)
{
    struct rig *rig = *state;
    for (const char *const *name = TREE_PATH("a", "b", "c"); *name; name++)
        rig_add_queue(rig, *name, 8, "");
    rig_add_nodes(rig, "c", 3);
    SCOPED(setup_release) struct setup before = setup_copy(&rig->setup);
    rig_add_nodes(rig, "d", 1);
    quota_scaling_apply(&rig->setup, &before);
    assert_int_equal(quota_scaling_count_gpus(&rig->setup), 32);
    assert_int_equal(quota_scaling_count_gpus(&before), 24);

    rig_add(rig, test_json("{'apiVersion': 'kueue.x-k8s.io/v1beta2', 'kind': 'ResourceFlavor', "
                           "'metadata': {'name': 'f'}, 'spec': {'nodeLabels': "
                           "{'kubernetes.io/hostname': 'node-2'}}}"));
    quota_scaling_apply(&rig->setup, &before);
    assert_int_equal(quota_scaling_count_gpus(&rig->setup), 32);
}

static void a_history_begins_with_what_was_left_of_earlier_jobs(void **state)
{
    struct rig *rig = *state;
    rig_add_nodes(rig, "c", 2);
    rig_add_queue(rig, "q", 16, "");
    json_auto_t *page = test_json(
        "{'since': '2030-01-01T01:00:00Z', 'shapes': {'s': {'kind': 'k', 'namespace': 'default', "
        "'queue': 'q', 'podSets': [{'name': 'p', 'count': 1, 'requests': {'nvidia.com/gpu': "
        "8}}]}}, "
        "'items': [{'job': 'unkept', 'namespace': 'default', 'queue': 'q', 'gpuHours': 32, "
        "'submittedAt': '2030-01-01T01:01:00Z', 'runningSeconds': 7200},"
        "{'job': 'running', 'shape': 's', 'submittedAt': '2030-01-01T00:50:00Z', 'endedAt': 'x', "
        "'waitingSeconds': 100, 'startingSeconds': 10, 'runningSeconds': 990, 'expectedSeconds': "
        "900},"
        "{'job': 'waiting', 'shape': 's', 'submittedAt': '2030-01-01T00:40:00Z', 'endedAt': 'x', "
        "'waitingSeconds': 1300, 'runningSeconds': 50, 'lostSeconds': 5, 'limitSeconds': 50}]}");
    struct history history = {&rig->trace, .setup = &rig->setup};
    history_add_page(&history, page);
    history_finish(&history);
    playback_recall(&rig->playback, &rig->trace);
    check_schedule(rig, "running 0-500, waiting 100-155, unkept 60-7260");
    assert_int_equal(rig->trace.jobs[0].run.declared, 400 * CLOCK_SECOND);
    assert_int_equal(history.guessed, 1);
    assert_int_equal(history.unfinished, 1);
    const struct trace_pods pods = trace_flatten(&rig->trace.shapes[rig->trace.jobs[2].shape]);
    assert_true(pods.count == 2 && pods.gpus == 8 && pods.is_exact);

    playback_release(&rig->playback);
    playback_run(&rig->playback, &rig->trace, &rig->setup, &(struct playback_options){0});
    check_schedule(rig, "running 0-500, waiting 0-55, unkept 500-7700");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(jobs_go_by_their_times_and_then_by_their_rows),
        TEST(the_scheduler_hears_all_of_an_instant_before_it_decides),
        TEST(the_scheduler_goes_by_estimates_and_never_by_durations),
        TEST(the_scheduler_learns_from_the_jobs_that_end),
        TEST(an_evicted_job_loses_its_work_since_the_last_checkpoint),
        TEST(a_time_limit_ends_a_job_and_an_estimate_does_not),
        TEST(a_job_that_can_never_start_has_the_schedulers_reason),
        TEST(the_scheduler_is_woken_on_the_date_that_it_asks_for),
        TEST(a_reservation_falls_on_its_dates),
        TEST(the_summary_has_the_waits_and_the_use_of_each_group),
        TEST(scaled_quotas_gain_together_just_what_the_nodes_do),
        TEST(a_history_begins_with_what_was_left_of_earlier_jobs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
