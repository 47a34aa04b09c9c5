/* What the process backend finds on its machine, and how it shares that out. */
#include "worker-agent/process/machine.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "common/amounts.h"
#include "common/file.h"
#include "common/text.h"
#include "tests/unit/worker-agent/process/rig.h"
#include "worker-agent/process/environment.h"
#include "worker-agent/process/gpus.h"
#include "worker-agent/process/port.h"

#define LISTING "0, GPU-aa11, NVIDIA H100\n1, GPU-bb22, NVIDIA H100\n2, GPU-cc33, NVIDIA H100\n"

static void put_file(const struct rig *rig, const char *folder, const char *name, const char *text)
{
    SCOPED_FREE char *path = text_format("%s/%s", rig->folder, folder);
    SCOPED_FREE char *file = text_format("%s/%s", folder, name);
    struct error error;
    assert_succeeds(file_make_folder(path, &error), &error);
    rig_write(rig, file, text);
}

static void fake_nvidia_smi(struct rig *rig, const char *script)
{
    put_file(rig, "bin", "nvidia-smi", script);
    SCOPED_FREE char *path = text_format("%s/bin:/usr/bin:/bin", rig->folder);
    setenv("PATH", path, 1);
    rig->options.resources = NULL;
}

static json_t *read_node(struct rig *rig)
{
    rig_close(rig);
    rig_open(rig);
    return rig->backend->operations->node(rig->backend, tree_as_string(rig->node_name));
}

static void assert_gpu_count(struct rig *rig, int64_t count)
{
    json_auto_t *node = read_node(rig);
    assert_int_equal(amounts_get(tree_get(node, "allocatable"), MACHINE_GPU), count);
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
    json_auto_t *description = rig->backend->operations->describe(rig->backend);
    assert_true(tree_contains_string(tree_get(description, "kinds"), "batch/v1/Job"));
    assert_contains(tree_string(description, "notice"), "image is not used");
}

static void visible_devices_are_read_as_cuda_reads_them(void **state)
{
    (void)state;
    const char *cases[][2] = {
        {NULL, "['0', '1', '2']"}, {"", "[]"},         {"-1", "[]"},
        {"2, 0", "['2', '0']"},    {"1,7,0", "['1']"}, {"GPU-cc,2,0", "['2', '0']"},
        {"MIG-x", "['MIG-x']"},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        json_auto_t *found = gpus_select("a warning\n" LISTING, cases[index][0]);
        assert_json(tree_get(found, "devices"), cases[index][1]);
    }
}

static void gpus_are_detected_limited_and_divided(void **state)
{
    struct rig *rig = *state;
    fake_nvidia_smi(rig, "#!/bin/sh\nprintf '" LISTING "'");
    json_auto_t *node = read_node(rig);
    assert_string_equal(tree_string(node, "free", MACHINE_GPU), "3");
    assert_string_equal(tree_string(node, "labels", MACHINE_GPU ".product"), "NVIDIA-H100");
    rig->options.gpu_shares = 2;
    assert_gpu_count(rig, 2);
    rig->options.gpu_share = 1;
    assert_gpu_count(rig, 1);
    rig->options.gpu_shares = 0;
    rig->options.resources = MACHINE_GPU "=2";
    assert_gpu_count(rig, 2);
    struct error error;
    assert_null(gpus_detect(4, &error));
    assert_contains(error.message, "can see only 3");

    fake_nvidia_smi(rig, "#!/bin/sh\necho 0, no driver; exit 9");
    assert_gpu_count(rig, 0);
    rig->options.resources = MACHINE_GPU "=4";
    assert_gpu_count(rig, 4);
}

static void run_with_gpus(struct rig *rig, const char *id, int count)
{
    SCOPED_FREE char *script =
        text_format("echo [$CUDA_VISIBLE_DEVICES] >$SCRATCH/%s; exec sleep 600", id);
    json_t *container = rig_container("main", script);
    tree_set(container, json_integer(count), "resources", "limits", MACHINE_GPU);
    tree_set(container, test_json("[{'name': 'CUDA_VISIBLE_DEVICES', 'value': '0,1,2'}]"), "env");
    rig_run(rig, id, rig_job(container));
}

static void assert_gpus(struct rig *rig, const char *id, const char *expected)
{
    SCOPED_FREE char *text = rig_read(rig, id);
    assert_string_equal(text, expected);
}

static void each_pod_has_its_own_gpus_across_a_restart(void **state)
{
    struct rig *rig = *state;
    fake_nvidia_smi(rig, "#!/bin/sh\nprintf '" LISTING "'");
    setenv("CUDA_VISIBLE_DEVICES", "2,1", 1);
    rig_open(rig);
    run_with_gpus(rig, "first", 1);
    assert_gpus(rig, "first", "[2]\n");
    rig_close(rig);
    rig_open(rig);
    run_with_gpus(rig, "second", 1);
    run_with_gpus(rig, "none", 0);
    assert_gpus(rig, "second", "[1]\n");
    assert_gpus(rig, "none", "[]\n");

    run_with_gpus(rig, "third", 2);
    RIG_UNTIL(rig, text_equal(tree_string(rig_pod(rig, "third"), "reason"), "Unschedulable"));
    assert_null(tree_get(rig_pod(rig, "third"), "node"));
    rig_stop(rig, "first");
    rig_stop(rig, "second");
    assert_gpus(rig, "third", "[2,1]\n");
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
        cmocka_unit_test(visible_devices_are_read_as_cuda_reads_them),
        RIG_TEST(gpus_are_detected_limited_and_divided),
        RIG_TEST(each_pod_has_its_own_gpus_across_a_restart),
        cmocka_unit_test(a_reserved_port_is_not_given_out_again),
        cmocka_unit_test(expansion_is_exact_and_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
