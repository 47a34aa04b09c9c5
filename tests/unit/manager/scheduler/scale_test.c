/* Large fleets and queues. The tests check outcomes and only print times. FERRY_SCALE=full runs
 * them at the sizes that the documentation quotes, which is worth doing in an optimised build. */
#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "manager/scheduler/support/ranking.h"
#include "tests/unit/manager/scheduler/random_world.h"
#include "tests/unit/manager/scheduler/scenario.h"

static int create(void **state)
{
    *state = scheduler_create();
    scenario_configure(*state, "set ResourceFlavor f 'spec':{'nodeLabels':{'pool':'f'}}");
    return 0;
}

static int destroy(void **state)
{
    scheduler_destroy(*state);
    return 0;
}

static void add_cluster(struct scheduler *scheduler, int index, int nodes, const char *amounts)
{
    SCOPED_FREE char *name = text_format("c%d", index);
    json_auto_t *node = test_json("{'ready':true,'labels':{'pool':'f'}}");
    tree_set(node, scenario_amounts(amounts), "allocatable");
    scenario_configure(scheduler, "cluster %s 0 -", name);
    for (int i = 0; i < nodes; i++) {
        tree_set(node, json_sprintf("n%d", i), "name");
        scenario_set_node(scheduler, name, node);
    }
}

/* Takes over `source`. */
static struct scheduler_job *submit(struct scheduler *scheduler, json_t *source, int64_t id)
{
    struct scheduler_shape *shape = scenario_create_shape(scheduler, source);
    struct scheduler_job *job =
        scheduler_job_add(scheduler, shape, &(struct scheduler_arrival){.id = id});
    scheduler_shape_release(scheduler, shape);
    json_decref(source);
    return job;
}

/* False once nothing more can be decided at this time. */
static bool decide(struct scheduler *scheduler, int64_t now, struct scheduler_decision *decision)
{
    while (scheduler_wake_time(scheduler) <= now) {
        if (scheduler_decide(scheduler, now, decision)) {
            placement_release(&decision->placement);
            decision->placement = (struct placement){0};
            return true;
        }
    }
    return false;
}

static int compare_times(const void *left, const void *right)
{
    double difference = *(const double *)left - *(const double *)right;
    return (difference > 0) - (difference < 0);
}

static void a_large_fleet_stays_four_fifths_full(void **state)
{
    int clusters = scenario_scaled(5, 100);
    int samples = scenario_scaled(100, 5000);
    struct scheduler_decision decision;
    struct running {
        struct scheduler_attempt *attempt;
        int gpus;
    };
    SCOPED_FREE struct running *running =
        memory_allocate_array(clusters * 8000UL, sizeof(*running));
    SCOPED_FREE double *times = memory_allocate_array((size_t)samples, sizeof(*times));
    uint64_t seed = 1;
    scenario_configure(*state, "queue q f:cpu=1G,memory=1Ei,gpu=1G");
    for (int i = 0; i < clusters; i++)
        add_cluster(*state, i, 1000, "cpu=64,memory=512Gi,gpu=8");

    int count = 0;
    int placed = 0;
    for (int id = 1, used = 0, measured = 0; measured < samples; id++) {
        bool full = used > clusters * 6400;
        int pods = 1 + random_below(&seed, 256);
        int gpus = 1 << random_below(&seed, 4);
        SCOPED_FREE char *amounts =
            text_format("cpu=%d,memory=%dGi,gpu=%d", 4 * gpus, 32 * gpus, gpus);
        struct scheduler_job *job = submit(*state, scenario_shape("q", 0, pods, amounts), id);
        double start = scenario_milliseconds();
        bool fits = decide(*state, 0, &decision);
        if (full || measured) {
            times[measured++] = scenario_milliseconds() - start;
            placed += fits;
        }
        if (fits) {
            running[count++] = (struct running){decision.attempt, pods * gpus};
            used += pods * gpus;
        } else {
            scheduler_job_remove(*state, job);
        }
        while (measured && used > clusters * 6400) {
            struct running *ended = &running[random_below(&seed, count)];
            scheduler_attempt_remove(*state, ended->attempt);
            used -= ended->gpus;
            *ended = running[--count];
        }
    }
    qsort(times, (size_t)samples, sizeof(*times), compare_times);
    print_message("%d x 1000 nodes: %d of %d placed; median %.2f ms, p99 %.2f ms, most %.2f ms\n",
                  clusters, placed, samples, times[samples / 2], times[samples * 99 / 100],
                  times[samples - 1]);
    assert_true(placed > samples / 2);

    double start = scenario_milliseconds();
    struct scheduler_job *job = submit(*state, scenario_shape("q", 0, 990, "gpu=8"), INT32_MAX);
    assert_false(decide(*state, 0, &decision));
    double tried = scenario_milliseconds();
    json_auto_t *answer = scheduler_explain_job(*state, job, 0);
    print_message("a job that fits nowhere: %.2f ms; its explanation: %.2f ms\n", tried - start,
                  scenario_milliseconds() - tried);
    assert_string_equal(tree_string(answer, "verdict"), "NotNow");
}

static void many_jobs_of_one_shape_keep_their_order(void **state)
{
    int count = scenario_scaled(20000, 1000000);
    struct scheduler_decision decision;
    scenario_configure(*state, "queue q f:cpu=1");
    add_cluster(*state, 0, 1, "cpu=1");
    json_auto_t *source = scenario_shape("q", 0, 1, "cpu=1");
    struct scheduler_shape *shape = scenario_create_shape(*state, source);
    struct scheduler_job *last = NULL;
    for (int id = 1; id <= count; id++)
        last = scheduler_job_add(*state, shape, &(struct scheduler_arrival){.id = id});
    double start = scenario_milliseconds();
    json_auto_t *answer = scheduler_explain_job(*state, last, 0);
    print_message("%d waiting: the last one's explanation took %.2f ms\n", count,
                  scenario_milliseconds() - start);
    SCOPED_FREE char *place = text_format("number %d in", count);
    assert_contains(tree_as_string(json_array_get(tree_get(answer, "details"), 0)), place);
    for (int id = 1; id <= 1000; id++) {
        assert_true(decide(*state, 0, &decision));
        assert_int_equal(decision.job_id, id);
        scheduler_attempt_remove(*state, decision.attempt);
    }
}

static void submit_distinct(struct scheduler *scheduler, int count, int cpus)
{
    for (int id = 1; id <= count; id++) {
        SCOPED_FREE char *amounts = text_format("cpu=%d,memory=%d", cpus, id);
        submit(scheduler, scenario_shape("q", 0, 1, amounts), id);
    }
}

static void distinct_shapes_keep_their_order(void **state)
{
    int count = scenario_scaled(500, 100000);
    struct scheduler_decision decision;
    scenario_configure(*state, "queue q f:cpu=1,memory=1Ti");
    add_cluster(*state, 0, 1, "cpu=1,memory=1Ti");
    submit_distinct(*state, count, 1);
    double start = scenario_milliseconds();
    for (int id = 1; id <= count; id++) {
        assert_true(decide(*state, id, &decision));
        assert_int_equal(decision.job_id, id);
        struct scheduler_attempt *attempt = decision.attempt;
        assert_false(decide(*state, id, &decision));
        scheduler_attempt_remove(*state, attempt);
    }
    print_message("%d shapes, one at a time: %.3f ms each\n", count,
                  (scenario_milliseconds() - start) / count);
}

static void a_job_behind_many_blocked_shapes_is_reached(void **state)
{
    const int count = 12000;
    struct scheduler_decision small;
    struct scheduler_decision decision;
    scenario_configure(*state, "queue q f:cpu=2,memory=1Ti");
    add_cluster(*state, 0, 1, "cpu=9,memory=1Ti");
    for (int id = count + 1; id <= count + 3; id++)
        submit(*state, scenario_shape("q", 0, 1, "cpu=1,memory=1"), id);
    assert_true(decide(*state, 0, &small) && decide(*state, 0, &small));
    submit_distinct(*state, count, 2);
    assert_false(decide(*state, 0, &decision));

    scheduler_attempt_remove(*state, small.attempt);
    /* Constant wakes must not keep sending the search back to the head of the queue. */
    for (int64_t now = 0; !decide(*state, now, &decision); now++) {
        assert_true(now < CLOCK_SECOND);
        scenario_configure(*state, "node c0 extra cpu=%d", 1 + (int)(now % 2));
    }
    assert_int_equal(decision.job_id, count + 3);
}

/* Something comes free all the time, but never enough for the smallest of them. */
static void a_full_queue_does_not_hold_up_its_lower_priorities(void **state)
{
    const int blocked = 12000;
    struct scheduler_decision decision;
    scenario_configure(*state, "set WorkloadPriorityClass p-1 'value':-1");
    scenario_configure(*state, "queue q f:cpu=3,memory=1Ti");
    add_cluster(*state, 0, 1, "cpu=9,memory=1Ti");
    submit_distinct(*state, blocked, 2);
    assert_true(decide(*state, 0, &decision));
    assert_false(decide(*state, 0, &decision));
    int64_t before = scheduler_work(*state);
    for (int id = blocked + 1; id <= blocked + 50; id++) {
        submit(*state, scenario_shape("q", -1, 1, "cpu=1"), id);
        assert_true(decide(*state, 0, &decision));
        assert_int_equal(decision.job_id, id);
        scheduler_attempt_remove(*state, decision.attempt);
    }
    assert_true(scheduler_work(*state) - before < 50L * 100000);
}

/* The blocked shapes are far more than a wake can retry, and wakes keep coming. */
static void priority_is_exact_behind_any_number_of_blocked_shapes(void **state)
{
    const int blocked = 12000;
    struct scheduler_decision decision;
    scenario_configure(*state, "set WorkloadPriorityClass p-1 'value':-1");
    scenario_configure(*state, "queue q f:cpu=2,memory=1Ti");
    add_cluster(*state, 0, 1, "cpu=9,memory=1Ti");
    for (int id = blocked + 1; id <= blocked + 5; id++)
        submit(*state, scenario_shape("q", 0, 1, "cpu=1,memory=1"), id);
    assert_true(decide(*state, 0, &decision) && decide(*state, 0, &decision));
    submit_distinct(*state, blocked, 2);
    struct scheduler_decision none;
    assert_false(decide(*state, 0, &none));
    int64_t now = 0;
    for (int id = blocked + 3; id <= blocked + 6; id++) {
        scheduler_attempt_remove(*state, decision.attempt);
        submit(*state, scenario_shape("q", -1, 1, "cpu=1"), id + 3);
        for (int wakes = 0; !decide(*state, now, &decision); now++, wakes++) {
            assert_true(now < 20 * CLOCK_SECOND);
            if (wakes < 10)
                scenario_configure(*state, "node c0 extra cpu=%d", 1 + wakes % 2);
        }
        assert_int_equal(decision.job_id, id);
    }
}

/* Jobs of up to 2,048 GPUs, which take between a third and all of the time that they declare. */
struct timed_fleet {
    struct scheduler *scheduler;
    struct ranking ends; /* of struct timed_attempt */
    uint64_t seed;
    int64_t last_id;
    int64_t waiting;
    int64_t now;
};

struct timed_attempt {
    struct ranking_item end;
    struct scheduler_attempt *attempt;
};

static void submit_declared(struct timed_fleet *fleet)
{
    int gpus = 1 << random_below(&fleet->seed, 4);
    int pods = 1 + random_below(&fleet->seed, 1 << random_below(&fleet->seed, 9));
    SCOPED_FREE char *amounts = text_format("cpu=%d,memory=%dGi,gpu=%d", 4 * gpus, 32 * gpus, gpus);
    json_auto_t *source = scenario_shape("q", 0, pods, amounts);
    struct scheduler_shape *shape = scenario_create_shape(fleet->scheduler, source);
    struct run_terms terms = {.declared = CLOCK_MINUTE << random_below(&fleet->seed, 12)};
    scheduler_job_add(fleet->scheduler, shape,
                      &(struct scheduler_arrival){++fleet->last_id, fleet->now, fleet->now, terms});
    scheduler_shape_release(fleet->scheduler, shape);
    fleet->waiting++;
}

static void note_start(struct timed_fleet *fleet, struct scheduler_decision *decision)
{
    struct timed_attempt *running = memory_allocate(sizeof(*running));
    running->attempt = decision->attempt;
    running->end.key = fleet->now + decision->placement.run_time.length *
                                        (333 + random_below(&fleet->seed, 667)) / 1000;
    ranking_add(&fleet->ends, &running->end, 0);
    placement_release(&decision->placement);
    fleet->waiting--;
}

static void end_next(struct timed_fleet *fleet)
{
    struct ranking_item *first = ranking_first(&fleet->ends, RANKING_ANY, NULL);
    SCOPED_FREE struct timed_attempt *running = CONTAINER_OF(first, struct timed_attempt, end);
    fleet->now = first->key;
    ranking_remove(&fleet->ends, first);
    scheduler_attempt_remove(fleet->scheduler, running->attempt);
}

/* A placement's time runs from the change before it, or from the last placement, so it takes in the
 * failed tries and the promise that come between. */
static void a_full_fleet_is_backfilled(void **state)
{
    int clusters = scenario_scaled(2, 100);
    size_t samples = (size_t)scenario_scaled(100, 20000);
    SCOPED_FREE double *times = memory_allocate_array(samples, sizeof(*times));
    struct timed_fleet fleet = {*state, .seed = 1, .now = CLOCK_DAY};
    scenario_configure(*state, "queue q f:cpu=1G,memory=1Ei,gpu=1G");
    for (int i = 0; i < clusters; i++)
        add_cluster(*state, i, scenario_scaled(300, 1000), "cpu=64,memory=512Gi,gpu=8");
    size_t measured = 0;
    int overtakings = 0;
    int64_t newest = 0;
    double longest_call = 0;
    for (bool is_full = false; measured < samples;) {
        if (fleet.waiting < 100) {
            submit_declared(&fleet);
        } else {
            is_full = true;
            end_next(&fleet);
        }
        for (double start = scenario_milliseconds(); scheduler_wake_time(*state) <= fleet.now;) {
            struct scheduler_decision decision;
            double called = scenario_milliseconds();
            bool is_placed = scheduler_decide(*state, fleet.now, &decision);
            double returned = scenario_milliseconds();
            longest_call =
                is_full && returned - called > longest_call ? returned - called : longest_call;
            if (!is_placed)
                continue;
            if (is_full && measured < samples)
                times[measured++] = returned - start;
            overtakings += is_full && decision.job_id < newest;
            newest = decision.job_id > newest ? decision.job_id : newest;
            note_start(&fleet, &decision);
            start = scenario_milliseconds();
        }
    }
    qsort(times, samples, sizeof(*times), compare_times);
    print_message("backfill with %zu running: median %.2f ms, p99 %.2f ms, most %.2f ms; the "
                  "longest call %.2f ms; %d overtaken\n",
                  ranking_size(&fleet.ends), times[samples / 2], times[samples * 99 / 100],
                  times[samples - 1], longest_call, overtakings);
    assert_true(overtakings > 0);
    while (ranking_size(&fleet.ends))
        end_next(&fleet);
}

/* One cohort of Kueue's scheduler benchmark, on a made-up clock. */
enum {
    COHORT_QUEUES = 6,
    COHORT_JOBS = COHORT_QUEUES * 500,
    TICK = 100,
};

static const struct job_class {
    int count, priority, duration, interval;
    const char *amounts;
} classes[] = {
    {350, 50, 200, 100, "cpu=1"}, {100, 100, 500, 500, "cpu=5"}, {50, 200, 1000, 1200, "cpu=20"}};

struct timed_job {
    const struct job_class *class;
    struct scheduler_shape *shape;
    struct scheduler_attempt *attempt;
    int64_t ends;
};

static void submit_timed(struct scheduler *scheduler, struct timed_job *jobs, int64_t id)
{
    scheduler_job_add(scheduler, jobs[id].shape, &(struct scheduler_arrival){.id = id});
}

static void run_tick(struct scheduler *scheduler, struct timed_job *jobs, int64_t now)
{
    struct scheduler_decision decision;
    while (decide(scheduler, now, &decision)) {
        struct timed_job *job = decision.owner ? decision.owner : &jobs[decision.job_id];
        if (decision.type == SCHEDULER_PLACE) {
            job->attempt = decision.attempt;
            job->ends = now + job->class->duration;
            scheduler_attempt_set_owner(job->attempt, job);
        } else {
            scheduler_attempt_remove(scheduler, TAKE(job->attempt));
            submit_timed(scheduler, jobs, job - jobs);
        }
    }
}

static void a_busy_cohort_wastes_little_quota(void **state)
{
    SCOPED_FREE struct timed_job *jobs = memory_allocate_array(COHORT_JOBS + 1, sizeof(*jobs));
    add_cluster(*state, 0, 10, "cpu=64");
    for (size_t i = 0; i < COUNT_OF(classes); i++)
        scenario_configure(*state, "set WorkloadPriorityClass p%d 'value':%d", classes[i].priority,
                           classes[i].priority);
    for (int queue = 0; queue < COHORT_QUEUES; queue++)
        scenario_configure(*state,
                           "queue q%d f:cpu=20/100 'cohortName':'c','preemption':"
                           "{'reclaimWithinCohort':'Any','withinClusterQueue':'LowerPriority'}",
                           queue);
    struct scheduler_shape *shapes[COHORT_QUEUES * COUNT_OF(classes)];
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        const struct job_class *class = &classes[i / COHORT_QUEUES];
        SCOPED_FREE char *queue = text_format("q%zu", i % COHORT_QUEUES);
        json_auto_t *source = scenario_shape(queue, class->priority, 1, class->amounts);
        shapes[i] = scenario_create_shape(*state, source);
    }
    double start = scenario_milliseconds();
    int64_t now = 0;
    for (int submitted = 0, finished = 0; finished < COHORT_JOBS; now += TICK) {
        assert_true(now <= 85 * CLOCK_SECOND);
        for (int id = 1; id <= submitted; id++) {
            if (jobs[id].attempt && jobs[id].ends <= now) {
                scheduler_attempt_remove(*state, TAKE(jobs[id].attempt));
                finished++;
            }
        }
        for (size_t i = 0; i < COHORT_QUEUES * COUNT_OF(classes); i++) {
            const struct job_class *class = &classes[i / COHORT_QUEUES];
            if (now % class->interval == 0 && now / class->interval < class->count) {
                jobs[++submitted] = (struct timed_job){class, .shape = shapes[i]};
                submit_timed(*state, jobs, submitted);
            }
        }
        run_tick(*state, jobs, now);
    }
    print_message("done after %.1f s of made-up time, in %.0f ms\n", (double)(now - TICK) / 1e3,
                  scenario_milliseconds() - start);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_large_fleet_stays_four_fifths_full, create, destroy),
        cmocka_unit_test_setup_teardown(many_jobs_of_one_shape_keep_their_order, create, destroy),
        cmocka_unit_test_setup_teardown(distinct_shapes_keep_their_order, create, destroy),
        cmocka_unit_test_setup_teardown(a_job_behind_many_blocked_shapes_is_reached, create,
                                        destroy),
        cmocka_unit_test_setup_teardown(priority_is_exact_behind_any_number_of_blocked_shapes,
                                        create, destroy),
        cmocka_unit_test_setup_teardown(a_full_queue_does_not_hold_up_its_lower_priorities, create,
                                        destroy),
        cmocka_unit_test_setup_teardown(a_full_fleet_is_backfilled, create, destroy),
        cmocka_unit_test_setup_teardown(a_busy_cohort_wastes_little_quota, create, destroy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
