/* What the scheduler tells of a cluster's nodes. */
#include "common/base/text.h"
#include "tests/unit/manager/scheduler/scenario.h"

static int create(void **state)
{
    struct scheduler *scheduler = *state = scheduler_create();
    scenario_configure(scheduler, "cluster a 2 gpu=8 'autoscaling':[{'name':'more','maxNodes':9,"
                                  "'labels':{'pool':'more'},'allocatable':{'cpu':1}}]");
    scenario_configure(scheduler, "node a down cpu=1 'ready':false");
    json_auto_t *placement =
        test_json("{'cluster':'a','clusterQueue':'q','namespace':'ml','queue':'q','podSets':[{"
                  "'name':'main','count':2,'nodes':{'n0':1,'gone':1},"
                  "'requests':{'nvidia.com/gpu':3}}]}");
    scenario_add_attempt(scheduler, placement, 1);
    return 0;
}

static int destroy(void **state)
{
    scheduler_destroy(*state);
    return 0;
}

static void only_reported_nodes_are_listed(void **state)
{
    SCOPED(buffer_release) struct buffer names = {0};
    struct scheduler_node node;
    for (size_t cursor = 0; scheduler_next_node(*state, "a", &cursor, &node);) {
        buffer_format(&names, "%s%s ", node.name, node.usable ? "" : "!");
        scheduler_node_release(&node);
        scheduler_remove_node(*state, "a", "n1");
    }
    assert_string_equal(buffer_text(&names), "n0 down! ");
    assert_int_equal(scheduler_count_nodes(*state, "a"), 2);
    assert_false(scheduler_find_node(*state, "a", "gone", &node));
    assert_false(scheduler_find_node(*state, "a", "more/0", &node));
    assert_false(scheduler_find_node(*state, "b", "n0", &node));
    assert_false(scheduler_next_node(*state, "b", &(size_t){0}, &node));
    assert_int_equal(scheduler_count_nodes(*state, "b"), 0);
}

static void free_room_is_without_ferrys_jobs(void **state)
{
    struct scheduler_node node;
    assert_true(scheduler_find_node(*state, "a", "n0", &node));
    json_auto_t *allocatable = requests_encode(&node.allocatable);
    json_auto_t *unused = requests_encode(&node.free);
    scheduler_node_release(&node);
    assert_json(allocatable, "{'pods':'110','nvidia.com/gpu':'8'}");
    assert_json(unused, "{'pods':'109','nvidia.com/gpu':'5'}");
}

static void a_standing_outlasts_its_node(void **state)
{
    scenario_configure(*state, "set ResourceFlavor f");
    scenario_configure(*state, "queue q f:gpu=99");
    scenario_configure(*state, "excluded a n1");
    scheduler_remove_node(*state, "a", "n1");
    scenario_configure(*state, "node a heir gpu=1");
    scenario_configure(*state, "node a n1 gpu=8");
    json_auto_t *shape = scenario_shape("q", 0, 1, "gpu=8");
    json_auto_t *answer = scenario_explain_shape(*state, shape, 0);
    assert_contains(tree_string(answer, "summary"), " 1 excluded");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(only_reported_nodes_are_listed, create, destroy),
        cmocka_unit_test_setup_teardown(free_room_is_without_ferrys_jobs, create, destroy),
        cmocka_unit_test_setup_teardown(a_standing_outlasts_its_node, create, destroy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
