#include "adapters/kinds/kubeflow/torchrun.h"

#include "adapters/submit.h"
#include "tests/unit/adapters/fixtures.h"

static void a_pod_gets_a_process_for_each_gpu_or_core_that_it_was_given(void **state)
{
    (void)state;
    const char *cases[][3] = {
        {"null", "{}", "1"},
        {"null", "{'requests':{'cpu':'2500m'},'limits':{'cpu':8}}", "3"},
        {"'auto'", "{'limits':{'cpu':8,'nvidia.com/gpu':2}}", "2"},
        {"'auto'", "{'limits':{'cpu':8,'nvidia.com/gpu':0}}", "8"},
        {"'auto'", "{'limits':{'cpu':8,'nvidia.com/mig-1g.5gb':1}}", "auto"},
        {"'cpu'", "{'limits':{'cpu':8,'nvidia.com/gpu':2}}", "8"},
        {"'gpu'", "{'limits':{'amd.com/gpu':4}}", "4"},
        {"'5'", "{'limits':{'cpu':8}}", "5"},
        {"6", "{'limits':{'cpu':8}}", "6"},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        json_auto_t *container =
            test_json("{'setting':%s,'resources':%s}", cases[index][0], cases[index][1]);
        torchrun_set_processes(tree_get(container, "setting"), container);
        assert_string_equal(fixture_variable(container, "PET_NPROC_PER_NODE"), cases[index][2]);
    }
}

static void submit_writes_the_number_where_that_is_safe(void **state)
{
    (void)state;
    const struct {
        const char *cpu, *gpus, *program, *own, *expected;
    } cases[] = {
        {"1", NULL, "./train.sh", NULL, "1"}, {"4", NULL, "torchrun", NULL, "4"},
        {"4", NULL, "python", NULL, ""},      {"4", "2", "torchrun", NULL, ""},
        {"4", NULL, "torchrun", "2", "2"},    {NULL, NULL, "torchrun", NULL, ""},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        json_auto_t *job = submit_new_job();
        tree_set_string(job, cases[index].own, "spec", "nprocPerNode");
        json_auto_t *command = json_pack("[s]", cases[index].program);
        struct submit_flags flags = {
            .nodes = 2, .cpu = cases[index].cpu, .gpus = cases[index].gpus, .command = command};
        struct error error;
        assert_succeeds(submit_apply_flags(adapter_of(job), job, &flags, &error), &error);
        assert_string_equal(tree_string(job, "spec", "nprocPerNode"), cases[index].expected);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pod_gets_a_process_for_each_gpu_or_core_that_it_was_given),
        cmocka_unit_test(submit_writes_the_number_where_that_is_safe),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
