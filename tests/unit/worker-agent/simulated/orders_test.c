#include <event2/event.h>

#include "tests/unit/worker-agent/wire.h"
#include "worker-agent/simulated/simulated.h"

static void ignore_change(void *context, const char *id)
{
    (void)context, (void)id;
}

/* The report that follows an order to run a Job with these pod sets. */
static json_t *run(const char *pod_sets)
{
    struct event_base *loop = event_base_new();
    struct error error;
    struct backend *backend =
        simulated_backend_create(loop, &(struct simulated_options){.nodes = 1}, &error);
    backend->listener.attempt_changed = ignore_change;
    json_auto_t *order = test_json("{'id':'a','mirror':{'apiVersion':'batch/v1','kind':'Job'},"
                                   "'placement':{'podSets':%s}}",
                                   pod_sets);
    wire_order(backend, "run", order);
    json_t *report = wire_attempt(backend, "a", false);
    backend->operations->destroy(backend);
    event_base_free(loop);
    return report;
}

static void refuses_more_pods_than_a_job_may_have(void **state)
{
    (void)state;
    json_auto_t *ordinary = run("[{'count':3,'nodes':{'node-0':2}}]");
    assert_int_equal(json_array_size(tree_get(ordinary, "pods")), 3);

    const char *const oversized[] = {"[{'count':3,'nodes':{'node-0':2147483647}}]",
                                     "[{'count':1},{'count':9223372036854775807}]",
                                     "[{'count':60000},{'count':-60000},{'count':60000}]",
                                     "[{'count':60000},{'count':60000}]"};
    for (size_t index = 0; index < COUNT_OF(oversized); index++) {
        json_auto_t *report = run(oversized[index]);
        assert_string_equal(tree_string(report, "mirror"), "refused");
        assert_contains(tree_string(report, "message"), "must have 0 to 100000 pods");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(refuses_more_pods_than_a_job_may_have)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
