/* Estimated starts. Nodes have 8 GPUs, and times are in hours from the start of a test. */
#include <math.h>
#include <string.h>

#include "common/base/map.h"
#include "common/base/text.h"
#include "manager/scheduler/start_estimates.h"
#include "manager/scheduler/support/work.h"
#include "tests/unit/manager/scheduler/scenario.h"

#define ORIGIN (1000 * CLOCK_DAY)

enum {
    MOST_JOBS = 12000,
    CALL_LIMIT = 3 * WORK_SLICE
};

struct site {
    struct scheduler *scheduler;
    struct map *shapes;
    int64_t now;
    int last_id;
    struct scheduler_job *waiting[MOST_JOBS];
    struct scheduler_attempt *running[MOST_JOBS];
};

static int set_up(void **state)
{
    struct site *site = *state = memory_allocate(sizeof *site);
    site->scheduler = scheduler_create();
    site->shapes = map_create();
    site->now = ORIGIN;
    scenario_configure(site->scheduler, "set ResourceFlavor f");
    scenario_configure(site->scheduler, "set Namespace ml");
    scenario_configure(site->scheduler, "cluster a 2 gpu=8");
    scenario_configure(site->scheduler, "queue q f:gpu=16");
    return 0;
}

static int tear_down(void **state)
{
    struct site *site = *state;
    scheduler_destroy(site->scheduler);
    map_destroy(site->shapes, NULL);
    free(site);
    return 0;
}

static void set_annotated_queue(struct site *site, const char *gpus, const char *key,
                                const char *value)
{
    scenario_configure(
        site->scheduler,
        "set ClusterQueue q 'metadata':{'annotations':{'%s':'%s'}},'spec':{'namespaceSelector':{},"
        "'resourceGroups':[{'coveredResources':['nvidia.com/gpu'],'flavors':[{'name':'f',"
        "'resources':[{'name':'nvidia.com/gpu','nominalQuota':%s}]}]}]}",
        key, value, gpus);
}

static int64_t hours(double count)
{
    return llround(count * CLOCK_HOUR);
}

static void decide(struct site *site)
{
    for (;;) {
        struct scheduler_decision decision = {0};
        if (!scheduler_decide(site->scheduler, site->now, &decision) &&
            scheduler_wake_time(site->scheduler) > site->now)
            return;
        if (decision.attempt && decision.type == SCHEDULER_PLACE) {
            site->waiting[decision.job_id] = NULL;
            site->running[decision.job_id] = decision.attempt;
        }
        placement_release(&decision.placement);
    }
}

/* A length of 0 is none. */
static int add(struct site *site, const char *queue, int priority, int pods, int gpus,
               double length)
{
    SCOPED_FREE char *amounts = text_format("gpu=%d", gpus);
    SCOPED_FREE char *key = text_format("%s %d %d %d", queue, priority, pods, gpus);
    if (!map_get(site->shapes, key)) {
        json_auto_t *shape = scenario_shape(queue, priority, pods, amounts);
        map_put(site->shapes, key, scenario_create_shape(site->scheduler, shape));
    }
    const struct scheduler_arrival arrival = {
        ++site->last_id, site->now, site->now, {.declared = hours(length)}};
    site->waiting[arrival.id] =
        scheduler_job_add(site->scheduler, map_get(site->shapes, key), &arrival);
    return site->last_id;
}

static int submit(struct site *site, int pods, int gpus, double length)
{
    int id = add(site, "q", 0, pods, gpus, length);
    decide(site);
    return id;
}

static void end(struct site *site, int id, double after)
{
    site->now += hours(after);
    scheduler_attempt_remove(site->scheduler, TAKE(site->running[id]));
    decide(site);
}

static struct start_estimate estimate(struct site *site, int id)
{
    assert_non_null(site->waiting[id]);
    while (!scheduler_look_ahead(site->scheduler, site->now))
        continue;
    return scheduler_estimate_job(site->scheduler, site->waiting[id], site->now);
}

static void check_estimate(struct start_estimate found, enum start_sureness sureness, double time)
{
    assert_string_equal(start_sureness_name(found.sureness), start_sureness_name(sureness));
    assert_in_range(found.at, ORIGIN + hours(time) - CLOCK_SECOND,
                    ORIGIN + hours(time) + CLOCK_SECOND);
    assert_in_range(found.at, found.earliest, found.latest);
}

#define expect(site, id, sureness, time) check_estimate(estimate(site, id), sureness, time)

static void expect_unknown(struct site *site, int id, const char *reason)
{
    struct start_estimate found = estimate(site, id);
    assert_int_equal(found.sureness, START_UNKNOWN);
    if (!strstr(found.reason, reason))
        fail_msg("\"%s\" does not say \"%s\"", found.reason, reason);
}

static void the_first_has_its_promise_and_the_rest_follow(void **state)
{
    struct site *site = *state;
    submit(site, 2, 8, 2);
    int first = submit(site, 2, 8, 3);
    int second = submit(site, 2, 8, 1);
    int third = submit(site, 1, 8, 1);
    expect(site, first, START_PROMISED, 2);
    assert_int_equal(estimate(site, first).latest, ORIGIN + hours(2));
    expect(site, second, START_LIKELY, 5);
    expect(site, third, START_LIKELY, 6);
}

static void a_short_job_is_expected_in_the_gap_before_a_promise(void **state)
{
    struct site *site = *state;
    submit(site, 1, 8, 1);
    submit(site, 1, 8, 5);
    int gang = submit(site, 2, 8, 2);
    int longer = submit(site, 1, 8, 6);
    int shorter = submit(site, 1, 8, 3);
    expect(site, gang, START_PROMISED, 5);
    expect(site, longer, START_LIKELY, 7);
    expect(site, shorter, START_LIKELY, 1);
    end(site, 1, 1);
    assert_non_null(site->running[shorter]);

    scenario_configure(site->scheduler, "queue q f:gpu=16 'queueingStrategy':'StrictFIFO'");
    int strict = submit(site, 1, 8, 0.5);
    expect(site, strict, START_LIKELY, 7);
}

static void quota_counts_as_room_does_and_so_does_a_cohorts(void **state)
{
    struct site *site = *state;
    scenario_configure(site->scheduler, "cluster a 8 gpu=8");
    scenario_configure(site->scheduler, "queue q f:gpu=8 'cohortName':'all'");
    scenario_configure(site->scheduler, "queue other f:gpu=8 'cohortName':'all'");
    add(site, "other", 0, 1, 8, 3);
    add(site, "other", 0, 1, 8, 4);
    decide(site);
    submit(site, 1, 8, 10);
    int second = submit(site, 1, 8, 2);
    int third = submit(site, 1, 8, 2);
    expect(site, second, START_LIKELY, 4);
    expect(site, third, START_LIKELY, 6);
}

static void room_in_pieces_is_no_room_for_a_whole_node(void **state)
{
    struct site *site = *state;
    submit(site, 1, 5, 2);
    submit(site, 1, 4, 9);
    scenario_configure(site->scheduler, "node a n2 gpu=4");
    set_annotated_queue(site, "99", "ferry.dev/reserve-after", "never");
    assert_true(estimate(site, submit(site, 1, 8, 1)).at >= ORIGIN + hours(2));
}

static void a_job_that_has_just_joined_a_line_is_in_the_next_look(void **state)
{
    struct site *site = *state;
    for (int count = 1; count <= 6; count++) {
        int id = submit(site, 2, 8, 1);
        site->now += CLOCK_SECOND;
        if (count > 2)
            expect(site, id, START_LIKELY, count - 1);
    }
}

static void a_dry_run_gets_what_the_job_then_does(void **state)
{
    struct site *site = *state;
    submit(site, 1, 8, 1);
    submit(site, 1, 8, 5);
    submit(site, 2, 8, 2);
    json_auto_t *encoded = scenario_shape("q", 0, 1, "gpu=8");
    SCOPED(shape_release) struct shape shape = shape_decode(encoded);
    check_estimate(scheduler_estimate_shape(site->scheduler, &shape,
                                            (struct run_terms){.limit = hours(3)}, site->now),
                   START_LIKELY, 1);
    check_estimate(scheduler_estimate_shape(site->scheduler, &shape,
                                            (struct run_terms){.limit = hours(6)}, site->now),
                   START_LIKELY, 7);
    expect(site, submit(site, 1, 8, 6), START_LIKELY, 7);
}

static void a_dry_run_fits_now_if_it_is_short_enough(void **state)
{
    struct site *site = *state;
    submit(site, 1, 8, 5);
    submit(site, 2, 8, 2);
    json_auto_t *encoded = scenario_shape("q", 0, 1, "gpu=8");
    SCOPED(shape_release) struct shape shape = shape_decode(encoded);
    for (int length = 4; length <= 6; length += 2) {
        json_auto_t *answer =
            scheduler_explain_shape(site->scheduler, &shape,
                                    (struct run_terms){.declared = hours(length)}, NULL, site->now);
        assert_string_equal(tree_string(answer, "verdict"), length < 5 ? "Fits" : "NotNow");
    }
}

static void a_job_that_would_run_into_maintenance_is_expected_after_it(void **state)
{
    struct site *site = *state;
    submit(site, 2, 8, 1);
    scenario_configure(site->scheduler,
                       "set Reservation work 'spec':{'start':'%s','end':'%s','clusters':['a']}",
                       clock_format(ORIGIN + hours(4)).text, clock_format(ORIGIN + hours(10)).text);
    int first = submit(site, 1, 8, 5);
    int second = submit(site, 1, 8, 4);
    int shorter = submit(site, 1, 8, 2);
    assert_int_equal(estimate(site, first).at, ORIGIN + hours(10));
    expect(site, second, START_LIKELY, 10);
    expect(site, shorter, START_LIKELY, 1);
    assert_int_equal(estimate(site, second).earliest, ORIGIN + hours(10));
    end(site, 1, 1);
    assert_non_null(site->running[shorter]);
    end(site, shorter, 4);
    expect(site, second, START_LIKELY, 10);
    site->now = ORIGIN + hours(10);
    decide(site);
    assert_non_null(site->running[second]);
}

static void shortest_first_is_followed_but_only_roughly(void **state)
{
    struct site *site = *state;
    set_annotated_queue(site, "16", "ferry.dev/order", "ShortestFirst");
    submit(site, 2, 8, 1);
    int longer = submit(site, 2, 8, 9);
    int shorter = submit(site, 2, 8, 2);
    expect(site, shorter, START_PROMISED, 1);
    expect(site, longer, START_ROUGH, 3);
}

static void a_queue_that_goes_by_past_use_has_estimates_too(void **state)
{
    struct site *site = *state;
    scenario_configure(
        site->scheduler,
        "queue q f:gpu=16 'admissionScope':{'admissionMode':'UsageBasedAdmissionFairSharing'}");
    submit(site, 1, 8, 2);
    int first = submit(site, 2, 8, 1);
    assert_int_equal(estimate(site, first).latest, ORIGIN + hours(2));
}

static void learned_times_give_only_rough_estimates(void **state)
{
    struct site *site = *state;
    json_auto_t *encoded = scenario_shape("q", 0, 2, "gpu=8");
    tree_set_string(encoded, "q", "clusterQueue");
    SCOPED(placement_release) struct placement past = placement_decode(encoded);
    for (int count = 0; count < 20; count++)
        scheduler_learn(site->scheduler, &past, hours(2));
    submit(site, 2, 8, 0);
    submit(site, 2, 8, 0);
    for (int round = 0; round < 20; round++) {
        int id = submit(site, 2, 8, 0);
        expect(site, id, START_ROUGH, 2 * round + 4);
        end(site, id - 2, 2);
    }
}

static void it_says_why_there_is_no_estimate(void **state)
{
    struct site *site = *state;
    submit(site, 2, 8, 0);
    int behind = submit(site, 1, 8, 1);
    int huge = submit(site, 3, 8, 1);
    int twin = submit(site, 3, 8, 1);
    int gated = submit(site, 1, 8, 1);
    int lost = add(site, "nowhere", 0, 1, 8, 1);
    scheduler_job_gate(site->scheduler, site->waiting[gated], "its runtime is missing");
    expect_unknown(site, behind, "no expected run time");
    expect_unknown(site, huge, "no cluster");
    expect_unknown(site, twin, "no cluster");
    expect_unknown(site, gated, "as things are configured");
    expect_unknown(site, lost, "as things are configured");
    scenario_configure(site->scheduler, "queue q f:gpu=16 'stopPolicy':'Hold'");
    expect_unknown(site, behind, "on hold");
    scheduler_pause_through(site->scheduler, behind);
    expect_unknown(site, behind, "yet to hear");
}

static void a_preemptor_waits_only_for_its_victims(void **state)
{
    struct site *site = *state;
    scenario_configure(site->scheduler,
                       "queue q f:gpu=16 'preemption':{'withinClusterQueue':'LowerPriority'}");
    scenario_configure(site->scheduler, "set WorkloadPriorityClass p5 'value':5");
    submit(site, 2, 8, 100);
    int urgent = add(site, "q", 5, 2, 8, 2);
    int next = submit(site, 2, 8, 1);
    expect(site, urgent, START_LIKELY, 30.0 / 3600);
    assert_in_range(estimate(site, next).at, ORIGIN + hours(2), ORIGIN + hours(2.1));
}

static void a_spent_budget_puts_the_start_off_until_it_is_renewed(void **state)
{
    struct site *site = *state;
    set_annotated_queue(site, "16", "ferry.dev/budget-gpu-hours", "10");
    int spender = submit(site, 2, 8, 2);
    int waiter = submit(site, 2, 8, 1);
    site->now += hours(1);
    decide(site);
    end(site, spender, 1);
    struct start_estimate found = estimate(site, waiter);
    assert_int_equal(found.sureness, START_ROUGH);
    assert_non_null(strstr(found.reason, "budget"));
    site->now = found.earliest - 1;
    decide(site);
    assert_non_null(site->waiting[waiter]);
    site->now = found.earliest;
    decide(site);
    assert_non_null(site->running[waiter]);
}

/* From now, for ten hours. */
static void reserve(struct site *site, const char *members)
{
    scenario_configure(site->scheduler, "set Reservation r 'spec':{'start':'%s','end':'%s',%s}",
                       clock_format(ORIGIN).text, clock_format(ORIGIN + hours(10)).text, members);
}

static void a_node_that_is_kept_for_others_is_not_spare(void **state)
{
    struct site *site = *state;
    scenario_configure(site->scheduler, "cluster a 3 gpu=8");
    scenario_configure(site->scheduler, "queue q f:gpu=24");
    scenario_configure(site->scheduler, "queue other f:gpu=8");
    reserve(site, "'queues':['other'],'nodeCount':1");
    submit(site, 1, 8, 2);
    submit(site, 2, 8, 1);
    expect(site, submit(site, 1, 4, 6), START_LIKELY, 3);
}

static void a_job_that_asks_for_nothing_waits_out_maintenance(void **state)
{
    struct site *site = *state;
    reserve(site, "'clusters':['a']");
    submit(site, 2, 8, 1);
    expect(site, submit(site, 1, 0, 1), START_LIKELY, 10);
}

/* One node is closed and the other is tainted, which totals do not show. */
static void a_job_that_waits_is_never_expected_at_once(void **state)
{
    struct site *site = *state;
    reserve(site, "'clusters':['a'],'nodes':['n0']");
    scenario_configure(site->scheduler,
                       "node a n1 gpu=8 'taints':[{'key':'k','effect':'NoSchedule'}]");
    set_annotated_queue(site, "16", "ferry.dev/reserve-after", "never");
    expect_unknown(site, submit(site, 1, 0, 1), "cannot tell");
    scenario_configure(site->scheduler, "queue q f:gpu=16");
    int first = submit(site, 1, 0, 1) - 1;
    expect(site, first, START_PROMISED, 10);
    expect(site, first + 1, START_ROUGH, 10);
}

static void a_job_that_waits_for_pods_to_stop_is_expected_soon(void **state)
{
    struct site *site = *state;
    set_annotated_queue(site, "16", "ferry.dev/reserve-after", "never");
    int leaving = submit(site, 2, 8, 5);
    scheduler_attempt_set_stopping(site->scheduler, site->running[leaving]);
    expect(site, submit(site, 2, 8, 1), START_LIKELY, 30.0 / 3600);
}

static void a_promise_is_not_firm_behind_a_job_that_has_none(void **state)
{
    struct site *site = *state;
    scenario_configure(site->scheduler, "queue other f:gpu=16");
    submit(site, 1, 8, 0);
    int ahead = submit(site, 2, 8, 1);
    submit(site, 1, 8, 1);
    int behind = submit(site, 1, 8, 1);
    expect(site, behind, START_ROUGH, 1);
    scheduler_job_remove(site->scheduler, TAKE(site->waiting[ahead]));
    decide(site);
    expect(site, behind, START_PROMISED, 1);

    scheduler_job_remove(site->scheduler, TAKE(site->waiting[behind]));
    add(site, "other", 0, 2, 8, 1);
    expect(site, submit(site, 1, 8, 1), START_ROUGH, 1);
}

static void nor_is_one_that_borrows(void **state)
{
    struct site *site = *state;
    scenario_configure(site->scheduler, "queue q f:gpu=8 'cohortName':'all'");
    scenario_configure(site->scheduler, "queue other f:gpu=8 'cohortName':'all'");
    submit(site, 1, 8, 2);
    expect(site, submit(site, 2, 8, 1), START_ROUGH, 2);
}

static void nor_is_one_behind_an_older_borrower(void **state)
{
    struct site *site = *state;
    scenario_configure(site->scheduler, "cluster a 4 gpu=8");
    scenario_configure(site->scheduler, "queue q f:gpu=16 'cohortName':'all'");
    scenario_configure(site->scheduler, "queue other f:gpu=16 'cohortName':'all'");
    add(site, "other", 0, 2, 8, 6);
    add(site, "other", 0, 1, 8, 2);
    add(site, "other", 0, 1, 8, 1);
    add(site, "other", 0, 1, 8, 6);
    decide(site);
    expect(site, submit(site, 2, 8, 2), START_ROUGH, 6);
}

static void nor_is_one_in_the_gap_before_another(void **state)
{
    struct site *site = *state;
    scenario_configure(site->scheduler, "queue other f:gpu=16");
    scenario_configure(site->scheduler,
                       "set Reservation work 'spec':{'start':'%s','end':'%s','clusters':['a']}",
                       clock_format(ORIGIN + hours(4)).text, clock_format(ORIGIN + hours(10)).text);
    add(site, "other", 0, 1, 8, 5);
    add(site, "other", 0, 1, 8, 1);
    decide(site);
    expect(site, submit(site, 2, 8, 2), START_ROUGH, 1);
}

static void room_in_pieces_is_whole_by_the_promised_time(void **state)
{
    struct site *site = *state;
    scenario_configure(site->scheduler, "cluster a 4 gpu=8");
    scenario_configure(site->scheduler, "queue q f:gpu=32");
    submit(site, 2, 8, 4);
    submit(site, 1, 8, 2);
    int gang = submit(site, 2, 8, 6);
    int behind = submit(site, 1, 4, 12);
    assert_non_null(site->running[submit(site, 1, 4, 1)]);
    expect(site, gang, START_PROMISED, 2);
    expect(site, behind, START_LIKELY, 4);
}

static void a_budget_that_will_be_spent_first_puts_the_start_off(void **state)
{
    struct site *site = *state;
    set_annotated_queue(site, "16", "ferry.dev/budget-gpu-hours", "17");
    submit(site, 1, 8, 2);
    int gang = submit(site, 2, 8, 1);
    expect(site, gang, START_PROMISED, 2);
    set_annotated_queue(site, "16", "ferry.dev/budget-gpu-hours", "4");
    decide(site);
    expect(site, gang, START_ROUGH, 4 * 24); /* the first of October */
}

static void a_budget_gives_no_date_to_a_job_that_it_will_never_let_start(void **state)
{
    struct site *site = *state;
    set_annotated_queue(site, "16", "ferry.dev/budget-gpu-hours", "1");
    end(site, submit(site, 1, 8, 2), 1);
    int small = submit(site, 1, 1, 1);
    expect_unknown(site, submit(site, 1, 9, 1), "no cluster");
    assert_int_equal(estimate(site, small).sureness, START_ROUGH);
    set_annotated_queue(site, "16", "ferry.dev/budget-gpu-hours", "0");
    expect_unknown(site, small, "budget of 0");
}

static void an_overrun_makes_the_estimates_behind_it_rough(void **state)
{
    struct site *site = *state;
    submit(site, 1, 8, 1);
    int first = submit(site, 2, 8, 1);
    int second = submit(site, 2, 8, 1);
    for (int minutes = 61; minutes < 70; minutes += 2) {
        site->now = ORIGIN + minutes * CLOCK_MINUTE;
        decide(site);
        for (int id = first; id <= second; id++) {
            assert_int_equal(estimate(site, id).sureness, START_ROUGH);
            assert_contains(estimate(site, id).reason, "run past their expected times");
        }
    }
}

/* Every job declares 4 hours and runs for 1. */
static void estimates_learn_how_they_turn_out(void **state)
{
    struct site *site = *state;
    submit(site, 2, 8, 4);
    submit(site, 2, 8, 4);
    for (int round = 0; round < 40; round++) {
        int id = submit(site, 2, 8, 4);
        struct start_estimate found = estimate(site, id);
        if (round == 0 || round == 39)
            check_estimate(found, START_LIKELY, round ? 39 + 2 : 8);
        end(site, id - 2, 1);
    }
    int64_t early = scheduler_count_estimates(site->scheduler, START_LIKELY, START_EARLY);
    assert_in_range(early, 1, 19);
    assert_int_equal(scheduler_count_estimates(site->scheduler, START_LIKELY, START_IN_RANGE),
                     39 - early);
}

static void padded_times_count_for_what_they_usually_come_to(void **state)
{
    struct site *site = *state;
    const struct placement past = {.cluster_queue = "q",
                                   .namespace = "ml",
                                   .queue = "q",
                                   .run_time = {hours(8), RUN_DECLARED}};
    for (int count = 0; count < 20; count++)
        scheduler_learn(site->scheduler, &past, hours(count % 2 ? 2 : count % 4 ? 1 : 6));
    submit(site, 2, 8, 4);
    int first = submit(site, 2, 8, 12);
    int second = submit(site, 2, 8, 1);
    expect(site, first, START_PROMISED, 1);
    assert_int_equal(estimate(site, first).latest, ORIGIN + hours(4));
    expect(site, second, START_LIKELY, 4);
}

static void promises_that_are_not_kept_lose_the_name(void **state)
{
    struct site *site = *state;
    submit(site, 2, 8, 1);
    for (int round = 0; round < 20; round++) {
        int id = submit(site, 2, 8, 1);
        enum start_sureness sureness = estimate(site, id).sureness;
        if (round == 0 || round == 19)
            assert_int_equal(sureness == START_PROMISED, round == 0);
        end(site, id - 1, 3);
    }
}

static void a_long_queue_costs_bounded_work_and_only_when_asked(void **state)
{
    struct site *site = *state;
    for (int count = 0; count < MOST_JOBS - 10; count++)
        add(site, "q", 0, 1, 8, 1);
    decide(site);
    int calls = 0;
    for (bool is_done = false; !is_done; calls++) {
        int64_t before = scheduler_work(site->scheduler);
        is_done = scheduler_look_ahead(site->scheduler, site->now);
        assert_in_range(scheduler_work(site->scheduler) - before, 1, CALL_LIMIT);
    }
    assert_in_range(calls, 2, 40);
    expect(site, 2001, START_LIKELY, 1000);
    struct start_estimate far = estimate(site, site->last_id);
    assert_int_equal(far.sureness, START_ROUGH);
    assert_in_range(far.at, ORIGIN + hours(5990), ORIGIN + hours(6000));

    /* It rests after that, whatever changes, and a newcomer goes by the pace. */
    int late = add(site, "q", 0, 1, 8, 1);
    int64_t before = scheduler_work(site->scheduler);
    assert_true(estimate(site, late).at >= far.at);
    for (int id = 3; id < late; id++)
        scheduler_estimate_job(site->scheduler, site->waiting[id], site->now);
    assert_in_range(scheduler_work(site->scheduler) - before, 0, 250 * MOST_JOBS);
}

static void jobs_that_all_differ_cost_bounded_work_too(void **state)
{
    struct site *site = *state;
    scenario_configure(site->scheduler, "cluster a 2 gpu=4000");
    scenario_configure(site->scheduler, "queue q f:gpu=8000");
    for (int gpus = 2001; gpus <= 4000; gpus++)
        add(site, "q", 0, 1, gpus, 1);
    decide(site);
    int64_t before = scheduler_work(site->scheduler);
    struct start_estimate last = estimate(site, site->last_id);
    assert_in_range(scheduler_work(site->scheduler) - before, 1, 34 * WORK_SLICE);
    assert_int_equal(last.sureness, START_ROUGH);
    assert_in_range(last.at, last.earliest, last.latest);
    assert_in_range(ORIGIN + hours(999), last.earliest, last.latest);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_first_has_its_promise_and_the_rest_follow),
        TEST(a_short_job_is_expected_in_the_gap_before_a_promise),
        TEST(quota_counts_as_room_does_and_so_does_a_cohorts),
        TEST(room_in_pieces_is_no_room_for_a_whole_node),
        TEST(a_job_that_has_just_joined_a_line_is_in_the_next_look),
        TEST(a_dry_run_gets_what_the_job_then_does),
        TEST(a_dry_run_fits_now_if_it_is_short_enough),
        TEST(a_job_that_would_run_into_maintenance_is_expected_after_it),
        TEST(shortest_first_is_followed_but_only_roughly),
        TEST(a_queue_that_goes_by_past_use_has_estimates_too),
        TEST(learned_times_give_only_rough_estimates),
        TEST(it_says_why_there_is_no_estimate),
        TEST(a_preemptor_waits_only_for_its_victims),
        TEST(a_spent_budget_puts_the_start_off_until_it_is_renewed),
        TEST(a_node_that_is_kept_for_others_is_not_spare),
        TEST(a_job_that_asks_for_nothing_waits_out_maintenance),
        TEST(a_job_that_waits_is_never_expected_at_once),
        TEST(a_job_that_waits_for_pods_to_stop_is_expected_soon),
        TEST(a_promise_is_not_firm_behind_a_job_that_has_none),
        TEST(nor_is_one_that_borrows),
        TEST(nor_is_one_behind_an_older_borrower),
        TEST(nor_is_one_in_the_gap_before_another),
        TEST(room_in_pieces_is_whole_by_the_promised_time),
        TEST(a_budget_that_will_be_spent_first_puts_the_start_off),
        TEST(a_budget_gives_no_date_to_a_job_that_it_will_never_let_start),
        TEST(an_overrun_makes_the_estimates_behind_it_rough),
        TEST(estimates_learn_how_they_turn_out),
        TEST(padded_times_count_for_what_they_usually_come_to),
        TEST(promises_that_are_not_kept_lose_the_name),
        TEST(a_long_queue_costs_bounded_work_and_only_when_asked),
        TEST(jobs_that_all_differ_cost_bounded_work_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
