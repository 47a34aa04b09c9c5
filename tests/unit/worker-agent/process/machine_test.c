/* What the process backend finds on its machine, and how it shares that out. */
#include "worker-agent/process/machine.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/kube/amounts.h"
#include "tests/unit/worker-agent/process/rig.h"
#include "worker-agent/process/environment.h"
#include "worker-agent/process/port.h"

static void put_file(const struct rig *rig, const char *folder, const char *name, const char *text)
{
    SCOPED_FREE char *path = text_format("%s/%s", rig->folder, folder);
    SCOPED_FREE char *file = text_format("%s/%s", folder, name);
    struct error error;
    assert_succeeds(file_make_folder(path, &error), &error);
    rig_write(rig, file, text);
}

static json_t *read_node(struct rig *rig)
{
    rig_close(rig);
    rig_open(rig);
    return wire_node(rig->backend, tree_as_string(rig->node_name));
}

static void control_groups_lower_the_offer(void **state)
{
    struct rig *rig = *state;
    put_file(rig, "proc/self", "cgroup", "0::/outer/inner\n");
    put_file(rig, "sys/fs/cgroup/outer/inner", "cpu.max", "max 100000\n");
    put_file(rig, "sys/fs/cgroup/outer/inner", "memory.max", "5000\n");
    put_file(rig, "sys/fs/cgroup/outer", "cpu.max", "150000 100000\n");
    put_file(rig, "sys/fs/cgroup/outer", "memory.max", "max\n");
    int64_t millicores = 8000;
    int64_t memory = 9000;
    machine_apply_cgroups(rig->folder, &millicores, &memory);
    assert_int_equal(millicores, 1500);
    assert_int_equal(memory, 5000);

    put_file(rig, "proc/self", "cgroup", "4:memory:/docker/unseen\n2:cpu,cpuacct:/\n");
    put_file(rig, "sys/fs/cgroup/memory", "memory.limit_in_bytes", "3000\n");
    put_file(rig, "sys/fs/cgroup/cpu,cpuacct", "cpu.cfs_quota_us", "25000\n");
    put_file(rig, "sys/fs/cgroup/cpu,cpuacct", "cpu.cfs_period_us", "50000\n");
    machine_apply_cgroups(rig->folder, &millicores, &memory);
    assert_int_equal(millicores, 500);
    assert_int_equal(memory, 3000);
}

static void affinity_and_options_set_the_offer(void **state)
{
    struct rig *rig = *state;
    cpu_set_t all;
    cpu_set_t one = {0};
    assert_int_equal(sched_getaffinity(0, sizeof all, &all), 0);
    CPU_SET(sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    json_auto_t *detected = read_node(rig);
    sched_setaffinity(0, sizeof all, &all);
    assert_in_range(amounts_get(tree_get(detected, "allocatable"), "cpu"), 1, 1000);
    assert_true(amounts_get(tree_get(detected, "free"), "memory") > 0);

    rig->options.resources = "cpu=64,memory=1Ti,nvidia.com/gpu=0";
    rig->options.labels = "zone=a";
    json_auto_t *given = read_node(rig);
    assert_json(tree_get(given, "free"), "{'cpu': '64', 'memory': '1Ti', 'pods': '110'}");
    assert_string_equal(tree_string(given, "labels", "zone"), "a");
    SCOPED(cluster_report_release)
    struct cluster_report cluster = rig->backend->operations->describe(rig->backend);
    json_auto_t *description = cluster_report_encode(&cluster);
    assert_true(tree_contains_string(tree_get(description, "kinds"), "batch/v1/Job"));
    assert_contains(tree_string(description, "notice"), "image is not used");
}

static void a_reserved_port_is_not_given_out_again(void **state)
{
    (void)state;
    /* Random picks from 9000 ports would all but certainly collide among this many. */
    int holds[600];
    json_auto_t *seen = json_object();
    struct error error;
    for (size_t index = 0; index < COUNT_OF(holds); index++) {
        int port;
        SCOPED(file_close) int first = port_reserve(&port, &error);
        assert_succeeds(first < 0 ? -1 : 0, &error);
        holds[index] = port_rejoin(port, &error);
        assert_succeeds(holds[index] < 0 ? -1 : 0, &error);
        SCOPED_FREE char *key = text_format("%d", port);
        tree_set(seen, json_true(), key);
    }
    assert_int_equal(json_object_size(seen), COUNT_OF(holds));
    for (size_t index = 0; index < COUNT_OF(holds); index++)
        file_close(&holds[index]);
}

static void expansion_is_exact_and_bounded(void **state)
{
    (void)state;
    json_auto_t *variables = test_json("{'A': '$(B)', 'B': 'b'}");
    struct environment_source source = {.budget = 40};
    struct error error;
    json_auto_t *text =
        environment_expand(&source, variables, "$(A) $$$(B) $B $() $(C) $( $", &error);
    assert_string_equal(tree_as_string(text), "$(B) $b $B $() $(C) $( $");
    assert_null(environment_expand(&source, variables, "$(A)$(A)$(A)$(A)$(A)", &error));
    assert_contains(error.message, "too large");
    assert_null(environment_inherited("A, KUBECONFIG", &error));
    assert_contains(error.message, "--pass-env KUBECONFIG");
}

int main(int count, char **arguments)
{
    if (rig_is_supervisor(count, arguments))
        return process_supervise(arguments[2]);
    const struct CMUnitTest tests[] = {
        RIG_TEST(control_groups_lower_the_offer),
        RIG_TEST(affinity_and_options_set_the_offer),
        cmocka_unit_test(a_reserved_port_is_not_given_out_again),
        cmocka_unit_test(expansion_is_exact_and_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
