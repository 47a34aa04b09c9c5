/* Which pod of an elastic PyTorchJob the others cannot work without. */
#include "adapters/placement_notes.h"
#include "common/base/text.h"
#include "tests/unit/adapters/fixtures.h"

/* `expected` is such as "worker:train-worker-0", or "" for none. */
static void check(const char *policy, const char *command, const char *expected)
{
    SCOPED_FREE char *spec =
        text_format("{'elasticPolicy':%s,'pytorchReplicaSpecs':{" ROLE(
                        "Master", 1, "pytorch") "," ROLE("Worker", 3, "pytorch") "}}",
                    policy);
    json_auto_t *job = fixture_valid("PyTorchJob", spec);
    tree_set(fixture_container(job, "spec.pytorchReplicaSpecs.Worker.template"),
             json_pack("[sss]", "sh", "-c", command), "command");
    json_auto_t *demand = fixture_demand(job, NULL);
    json_auto_t *mirror = fixture_mirror(job, NULL, "{}");
    SCOPED(placement_release) struct placement placement = placement_decode(demand);
    adapter_add_placement_notes(adapter_of(job), mirror, &placement);
    json_auto_t *stored = placement_encode(&placement);
    SCOPED(placement_release) struct placement restored = placement_decode(stored);
    SCOPED(placement_release) struct placement copy = placement_copy(&restored);
    SCOPED(buffer_release) struct buffer found = {0};
    for (size_t index = 0; index < copy.pod_set_count; index++)
        if (copy.pod_sets[index].essential_pod)
            buffer_format(&found, "%s:%s", copy.pod_sets[index].name,
                          copy.pod_sets[index].essential_pod);
    assert_string_equal(buffer_text(&found), expected);
}

static void the_policy_says_who_hosts_the_rendezvous(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"{'minReplicas':2}", "worker:train-worker-0"},
        {"{'rdzvBackend':'c10d'}", "worker:train-worker-0"},
        {"{'rdzvHost':'train-worker-1'}", "worker:train-worker-1"},
        {"{'rdzvHost':'train-master-0.ml.svc'}", "master:train-master-0"},
        {"{'rdzvHost':'train-worker-3'}", ""},
        {"{'rdzvHost':'store.example.org'}", ""},
        {"{'rdzvBackend':'etcd-v2'}", ""},
        {"{'standalone':true}", ""},
        {"{'rdzvConf':[{'key':'store_type','value':'file'}]}", ""},
        {"null", ""},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++)
        check(cases[index][0], "torchrun train.py", cases[index][1]);
}

static void a_command_may_meet_elsewhere(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"torchrun --rdzv-endpoint=store:2379 train.py", ""},
        {"torchrun --standalone train.py", ""},
        {"torchrun --rdzv_endpoint $PET_RDZV_ENDPOINT train.py", "worker:train-worker-0"},
        {"torchrun --rdzv-endpoint=train-worker-0:29400 train.py", "worker:train-worker-0"},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++)
        check("{'minReplicas':2}", cases[index][0], cases[index][1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_policy_says_who_hosts_the_rendezvous),
        cmocka_unit_test(a_command_may_meet_elsewhere),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
