#include <stdlib.h>

#include "common/base/text.h"
#include "common/model/pod_failure.h"
#include "tests/unit/support.h"

#define RUN(code, at) "'runs':{'c':{'exitCode':" #code ",'endedAt':" #at "}},'exitCode':" #code
#define FAILED(name, code, at) "'name':'" name "','phase':'Failed'," RUN(code, at)
#define STRANDED "'name':'a','phase':'Running','nodeProblem':'NodeDeleted'"

/* Each of `pods` is the members of one, on the node n. */
static void assert_first(const char *const *pods, const char *expected)
{
    struct pod_failure first = {0};
    for (; *pods; pods++) {
        json_auto_t *encoded = test_json("{'node':'n','containers':['c'],%s}", *pods);
        SCOPED(pod_status_release) struct pod_status pod = pod_status_decode(encoded);
        pod_failure_note(&first, &pod);
        json_auto_t *stored = pod_failure_encode(&first);
        struct pod_failure read = pod_failure_decode(stored);
        assert_true(pod_failure_equal(&first, &read));
    }
    SCOPED_FREE char *text = first.kind ? pod_failure_describe(&first) : text_copy("none");
    assert_string_equal(text, expected);
}

static void the_earliest_fault_wins_in_whatever_order_they_are_seen(void **state)
{
    (void)state;
    assert_first(TREE_PATH(FAILED("a", 1, 9), FAILED("b", 2, 5), FAILED("c", 3, 7)),
                 "pod b on node n exited with code 2");
}

static void pods_that_were_told_to_end_give_way(void **state)
{
    (void)state;
    assert_first(TREE_PATH(FAILED("a", 143, 1), FAILED("b", 137, 2) ",'terminating':true",
                           FAILED("c", 3, 7), FAILED("d", 143, 3)),
                 "pod c on node n exited with code 3");
    assert_first(TREE_PATH("'name':'a','phase':'Running','terminating':true", FAILED("b", 143, 3)),
                 "pod a on node n was deleted or told to end");
}

static void a_crash_counts_though_its_pod_was_deleted_for_it(void **state)
{
    (void)state;
    assert_first(TREE_PATH("'name':'a','phase':'Failed','terminating':true,'runs':{'c':{"
                           "'exitCode':143,'previous':{'exitCode':137,'reason':'OOMKilled'}}}"),
                 "pod a on node n exited with code 137 (OOMKilled)");
}

static void an_eviction_is_a_fault_but_a_killed_sidecar_is_none(void **state)
{
    (void)state;
    assert_first(TREE_PATH(FAILED("a", 143, 1) ",'terminating':true,'disrupted':true,"
                                               "'reason':'Evicted','message':'disk'"),
                 "pod a on node n was ended by its cluster (Evicted): disk");
    assert_first(TREE_PATH("'name':'a','phase':'Succeeded'," RUN(137, 1)), "none");
}

static void a_lost_node_comes_first_unless_it_returns(void **state)
{
    (void)state;
    assert_first(TREE_PATH(STRANDED, FAILED("b", 1, 5)),
                 "pod a on node n lost its node (NodeDeleted)");
    assert_first(TREE_PATH(STRANDED, "'name':'a','phase':'Running'"), "none");
}

static void a_failure_gains_the_device_problem_that_is_found_later(void **state)
{
    (void)state;
    assert_first(TREE_PATH(FAILED("a", 1, 5), FAILED("b", 1, 5) ",'deviceProblem':'other'",
                           FAILED("a", 1, 5) ",'deviceProblem':'lost'"),
                 "pod a on node n exited with code 1: lost");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_earliest_fault_wins_in_whatever_order_they_are_seen),
        cmocka_unit_test(pods_that_were_told_to_end_give_way),
        cmocka_unit_test(a_crash_counts_though_its_pod_was_deleted_for_it),
        cmocka_unit_test(an_eviction_is_a_fault_but_a_killed_sidecar_is_none),
        cmocka_unit_test(a_lost_node_comes_first_unless_it_returns),
        cmocka_unit_test(a_failure_gains_the_device_problem_that_is_found_later),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
