/* One change in a cohort has its blocked jobs tried no more often than it must. */
#include "common/base/clock.h"
#include "common/base/text.h"
#include "tests/unit/manager/scheduler/scenario.h"

enum {
    FEW = 6, /* queues */
    MANY = 24
};

struct cohort {
    struct scheduler *scheduler;
    int64_t last_id;
};

static void submit(struct cohort *cohort, int queue, int pods, int hours)
{
    SCOPED_FREE char *name = text_format("q%d", queue);
    json_auto_t *shape = scenario_shape(name, 0, pods, "cpu=1");
    scheduler_job_add(cohort->scheduler, scenario_create_shape(cohort->scheduler, shape),
                      &(struct scheduler_arrival){.id = ++cohort->last_id,
                                                  .run = {.declared = hours * CLOCK_HOUR}});
}

/* Gives the last attempt that began, or NULL. */
static struct scheduler_attempt *settle(const struct cohort *cohort)
{
    struct scheduler_attempt *last = NULL;
    while (scheduler_wake_time(cohort->scheduler) <= CLOCK_DAY) {
        struct scheduler_decision decision;
        if (!scheduler_decide(cohort->scheduler, CLOCK_DAY, &decision))
            continue;
        assert_int_equal(decision.type, SCHEDULER_PLACE);
        placement_release(&decision.placement);
        last = decision.attempt;
    }
    return last;
}

/* The queues borrow all that they use, and one CPU is left. Each has a promise for a long job of
 * two. The older that job is, the higher its queue's share. */
static struct cohort fill_cohort(int queues, const char *reclaim, bool is_fair)
{
    struct cohort cohort = {scheduler_create(), .last_id = 0};
    scheduler_set_fair_sharing(cohort.scheduler, is_fair);
    scenario_configure(cohort.scheduler, "set ResourceFlavor f");
    scenario_configure(cohort.scheduler, "cluster a 20 cpu=100");
    scenario_configure(cohort.scheduler, "cohort c f:cpu=%d", queues * (queues + 3) / 2 + 1);
    for (int queue = 0; queue < queues; queue++) {
        scenario_configure(cohort.scheduler,
                           "queue q%d f:cpu=0 'cohortName':'c',"
                           "'preemption':{'reclaimWithinCohort':'%s'}",
                           queue, reclaim);
        submit(&cohort, queue, queues - queue + 1, 1);
        assert_non_null(settle(&cohort));
    }
    for (int queue = 0; queue < queues; queue++)
        submit(&cohort, queue, 2, 2);
    assert_null(settle(&cohort));
    return cohort;
}

static int64_t work_of_end(int queues)
{
    struct cohort cohort = fill_cohort(queues, "Never", true);
    submit(&cohort, 0, 1, 1);
    struct scheduler_attempt *small = settle(&cohort);
    int64_t before = scheduler_work(cohort.scheduler);
    scheduler_attempt_remove(cohort.scheduler, small);
    assert_null(settle(&cohort));
    int64_t work = scheduler_work(cohort.scheduler) - before;
    scheduler_destroy(cohort.scheduler);
    return work;
}

/* Each try looks at every promise, so the square of the queues is the least that it can cost. */
static void promises_that_one_end_eases_share_a_wake(void **state)
{
    (void)state;
    assert_in_range(work_of_end(MANY), 1, (MANY / FEW) * (MANY / FEW) * work_of_end(FEW));
}

static int64_t work_of_borrowing(const char *reclaim)
{
    struct cohort cohort = fill_cohort(MANY, reclaim, false);
    int64_t before = scheduler_work(cohort.scheduler);
    submit(&cohort, 0, 1, 1);
    assert_non_null(settle(&cohort));
    int64_t work = scheduler_work(cohort.scheduler) - before;
    scheduler_destroy(cohort.scheduler);
    return work;
}

static void borrowing_wakes_no_job_that_has_nothing_to_reclaim(void **state)
{
    (void)state;
    assert_in_range(work_of_borrowing("Any"), 1, 2 * work_of_borrowing("Never"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(promises_that_one_end_eases_share_a_wake),
        cmocka_unit_test(borrowing_wakes_no_job_that_has_nothing_to_reclaim),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
