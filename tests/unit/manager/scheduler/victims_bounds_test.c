/* The search for victims across a fleet reads only the attempts that it needs, and those once. */
#include "tests/unit/manager/scheduler/scenario.h"

enum {
    CLUSTERS = 40,
    FEW = 5, /* attempts on each */
    MANY = 50
};

/* The quota and the clusters are full. All but one attempt on each cluster may be preempted. Gives
 * the work of the first try of a job whose pods are like theirs. */
static int64_t work_of_try(int each, int pods, bool preempts)
{
    struct scheduler *scheduler = scheduler_create();
    int64_t id = 0;
    scenario_configure(scheduler, "set ResourceFlavor f");
    scenario_configure(scheduler, "set WorkloadPriorityClass p2 'value':2");
    scenario_configure(scheduler,
                       "queue q f:cpu=%d 'preemption':{'withinClusterQueue':'LowerPriority'}",
                       CLUSTERS * each);
    for (int cluster = 0; cluster < CLUSTERS; cluster++) {
        scenario_configure(scheduler, "cluster c%d 1 cpu=%d", cluster, each);
        for (int i = 0; i < each; i++) {
            json_auto_t *placement =
                test_json("{'cluster':'c%d','clusterQueue':'q','namespace':'ml','queue':'q',"
                          "'priority':%d,'podSets':[{'name':'main','count':1,'nodes':{'n0':1},"
                          "'requests':{'cpu':'1'},'flavors':{'cpu':'f'}}]}",
                          cluster, i == 0 ? 3 : 1);
            scenario_add_attempt(scheduler, placement, ++id);
        }
    }
    struct scheduler_decision decision;
    while (scheduler_wake_time(scheduler) <= 0)
        assert_false(scheduler_decide(scheduler, 0, &decision));
    json_auto_t *shape = scenario_shape("q", 2, pods, "cpu=1");
    scheduler_job_add(scheduler, scenario_create_shape(scheduler, shape),
                      &(struct scheduler_arrival){.id = ++id});
    int64_t before = scheduler_work(scheduler);
    assert_int_equal(scheduler_decide(scheduler, 0, &decision), preempts);
    int64_t work = scheduler_work(scheduler) - before;
    scheduler_destroy(scheduler);
    return work;
}

static void a_few_victims_cost_the_same_however_many_run(void **state)
{
    (void)state;
    assert_in_range(work_of_try(MANY, 3, true), 1, 2 * work_of_try(FEW, 3, true));
}

static void a_lack_of_quota_is_not_found_out_again_for_each_cluster(void **state)
{
    (void)state;
    assert_in_range(work_of_try(MANY, CLUSTERS * MANY, false), 1, 300 * CLUSTERS * MANY);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_few_victims_cost_the_same_however_many_run),
        cmocka_unit_test(a_lack_of_quota_is_not_found_out_again_for_each_cluster),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
