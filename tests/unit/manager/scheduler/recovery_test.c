/* What the rest of the manager asks of the scheduler after a restart, a refusal or a silence. */
#include "common/base/clock.h"
#include "tests/unit/manager/scheduler/scenario.h"

static int create(void **state)
{
    *state = scheduler_create();
    scenario_configure(*state, "set ResourceFlavor f");
    return 0;
}

static int destroy(void **state)
{
    scheduler_destroy(*state);
    return 0;
}

static void check_forecast(struct scheduler *scheduler, int pods, const char *amounts,
                           const char *verdict, const char *summary)
{
    json_auto_t *shape = scenario_shape("q", 0, pods, amounts);
    json_auto_t *answer = scenario_explain_shape(scheduler, shape, 0);
    assert_string_equal(tree_string(answer, "verdict"), verdict);
    assert_contains(tree_string(answer, "summary"), summary);
}

static void a_stored_attempt_is_charged_before_anything_is_known(void **state)
{
    json_auto_t *placement =
        test_json("{'cluster':'a','clusterQueue':'q','namespace':'ml','queue':'q','podSets':"
                  "[{'name':'main','count':2,'requests':{'cpu':'2'},'flavors':{'cpu':'f'},"
                  "'nodes':{'n0':2}}]}");
    struct scheduler_attempt *attempt = scenario_add_attempt(*state, placement, 1);
    scenario_configure(*state, "queue q f:cpu=6");
    scenario_configure(*state, "cluster a 1 cpu=5");
    check_forecast(*state, 1, "cpu=3", "NotNow", "has 2 of 6 free");
    check_forecast(*state, 1, "cpu=2", "NotNow", "no cluster can take it now");
    check_forecast(*state, 1, "cpu=1", "Fits", "fits on cluster a");
    scheduler_attempt_remove(*state, attempt);
    check_forecast(*state, 1, "cpu=5", "Fits", "fits on cluster a");
}

static void a_stored_attempt_follows_a_class_that_was_raised(void **state)
{
    json_auto_t *source = scenario_shape("q", 1, 1, "cpu=1");
    scenario_configure(*state,
                       "queue q f:cpu=1 'preemption':{'withinClusterQueue':'LowerPriority'}");
    scenario_configure(*state, "cluster a 1 cpu=9");
    scenario_configure(*state, "set WorkloadPriorityClass p1 'value':1");
    json_auto_t *before = scenario_explain_shape(*state, source, 0);
    scenario_configure(*state, "set WorkloadPriorityClass p1 'value':2");
    scenario_add_attempt(*state, tree_get(before, "placement"), 1);
    json_auto_t *after = scenario_explain_shape(*state, source, 0);
    assert_contains(tree_string(after, "summary"), "has 0 of 1 free");
}

static void an_orphan_takes_room_and_is_never_evicted(void **state)
{
    json_auto_t *placement = test_json("{'cluster':'a'}");
    json_auto_t *pods = test_json("[{'node':'n0','phase':'Running','requests':{'cpu':'4'}}]");
    struct scheduler_decision decision;
    scenario_configure(*state, "queue q f:cpu=1");
    scenario_configure(*state, "cluster a 1 cpu=4");
    scenario_set_pods(*state, scenario_add_attempt(*state, placement, 0), pods);
    check_forecast(*state, 1, "cpu=1", "NotNow", "no cluster can take it now");
    scenario_configure(*state, "node a n1 cpu=1");
    check_forecast(*state, 1, "cpu=1", "Fits", "cluster a");
    scenario_configure(*state, "cluster a 1 cpu=4 'drain':true");
    assert_false(scheduler_decide(*state, 0, &decision));
}

static void nodes_that_are_not_reported_again_are_swept(void **state)
{
    scenario_configure(*state, "queue q f:cpu=9");
    scenario_configure(*state, "cluster a 3 cpu=1");
    scenario_configure(*state, "offline a");
    scenario_configure(*state, "cluster a 2 cpu=1");
    check_forecast(*state, 3, "cpu=1", "Fits", "cluster a");
    scheduler_sweep_nodes(*state, "a");
    check_forecast(*state, 3, "cpu=1", "Never", "needs 3 nodes with 1 cpu; 2 have");
}

static void the_agent_must_serve_the_namespace(void **state)
{
    json_auto_t *other = test_json("{'kinds':['test/v1/Task'],'namespaces':['default']}");
    json_auto_t *any = test_json("{'kinds':['test/v1/Task'],'namespaces':['*']}");
    scenario_configure(*state, "queue q f:cpu=9");
    scenario_configure(*state, "cluster a 1 cpu=1");
    scenario_describe_cluster(*state, "a", other);
    check_forecast(*state, 1, "cpu=1", "Never", "does not serve namespace ml");
    scenario_describe_cluster(*state, "a", any);
    check_forecast(*state, 1, "cpu=1", "Fits", "cluster a");
}

static void a_job_is_hopeless_once_every_cluster_has_refused_it(void **state)
{
    json_auto_t *source = scenario_shape("q", 0, 1, "cpu=1");
    scenario_configure(*state, "queue q f:cpu=9");
    struct scheduler_job *job = scheduler_job_add(*state, scenario_create_shape(*state, source),
                                                  &(struct scheduler_arrival){.id = 1});
    assert_false(scheduler_job_is_hopeless(*state, job));
    scenario_configure(*state, "cluster a 1 cpu=1");
    scenario_configure(*state, "cluster b 1 cpu=1");
    scheduler_job_avoid(*state, job, "a", CLOCK_NEVER, "invalid");
    scheduler_job_avoid(*state, job, "b", CLOCK_DAY, "slow");
    assert_false(scheduler_job_is_hopeless(*state, job));
    scheduler_job_avoid(*state, job, "b", CLOCK_NEVER, "invalid");
    assert_true(scheduler_job_is_hopeless(*state, job));
}

static void check_loss_policy(struct scheduler *scheduler, bool requeue, int64_t minutes)
{
    struct scheduler_loss_policy policy = scheduler_loss_policy(scheduler, "q");
    assert_int_equal(policy.requeue, requeue);
    assert_int_equal(policy.lost_after, minutes * CLOCK_MINUTE);
}

static void a_lost_cluster_is_awaited_unless_the_set_says_otherwise(void **state)
{
    json_auto_t *annotated = test_json("{'kind':'ClusterQueue','metadata':{'name':'q','annotations'"
                                       ":{'ferry.dev/cluster-set':'s'}}}");
    check_loss_policy(*state, false, 15);
    scenario_configure(*state,
                       "set AdmissionCheck c 'spec':{'parameters':{'kind':'MultiKueueConfig',"
                       "'name':'m'},'controllerName':'kueue.x-k8s.io/multikueue'}");
    scenario_configure(*state, "set MultiKueueConfig m 'spec':{'clusters':['a']}");
    scenario_configure(*state,
                       "queue q - 'admissionChecksStrategy':{'admissionChecks':[{'name':'c'}]}");
    check_loss_policy(*state, true, 15);
    scheduler_set_object(*state, annotated);
    check_loss_policy(*state, false, 15);
    scenario_configure(*state,
                       "set ClusterSet s 'spec':{'onClusterLost':'Requeue','lostAfter':'2m'}");
    check_loss_policy(*state, true, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_stored_attempt_is_charged_before_anything_is_known,
                                        create, destroy),
        cmocka_unit_test_setup_teardown(a_stored_attempt_follows_a_class_that_was_raised, create,
                                        destroy),
        cmocka_unit_test_setup_teardown(an_orphan_takes_room_and_is_never_evicted, create, destroy),
        cmocka_unit_test_setup_teardown(nodes_that_are_not_reported_again_are_swept, create,
                                        destroy),
        cmocka_unit_test_setup_teardown(the_agent_must_serve_the_namespace, create, destroy),
        cmocka_unit_test_setup_teardown(a_job_is_hopeless_once_every_cluster_has_refused_it, create,
                                        destroy),
        cmocka_unit_test_setup_teardown(a_lost_cluster_is_awaited_unless_the_set_says_otherwise,
                                        create, destroy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
