/* How the process backend finds GPUs and gives them out, with a script in place of nvidia-smi. */
#include <stdlib.h>
#include <string.h>

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/kube/amounts.h"
#include "tests/unit/worker-agent/process/rig.h"
#include "worker-agent/process/gpu_list.h"
#include "worker-agent/process/state_file.h"

#define ROW_A "0, GPU-aa11, NVIDIA H100, Disabled\n"
#define ROW_B "1, GPU-bb22, NVIDIA H100, [N/A]\n"
#define ROW_C "2, GPU-cc33, NVIDIA H100, Disabled\n"
#define TABLE ROW_A ROW_B ROW_C
#define LOST "Unable to determine the device handle for gpu 0000:3B:00.0: Unknown Error\n"
#define NO_DRIVER "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.\n"
#define MIG_ROW "3, GPU-dd44, NVIDIA H100, Enabled\n"
#define MIG_LIST                                                                                   \
    "GPU 3: NVIDIA H100 (UUID: GPU-dd44)\n"                                                        \
    "  MIG 1g.10gb     Device  0: (UUID: MIG-e1)\n"                                                \
    "  MIG 1g.10gb     Device  1: (UUID: MIG-e2)\n"

static void assert_offered(const struct gpu_list *known, const char *visible, const char *expected)
{
    SCOPED(gpu_list_release)
    struct gpu_list chosen =
        gpu_list_select(known, (struct gpu_selection){visible, GPU_LIST_ALL, 0, 1});
    SCOPED(buffer_release) struct buffer names = {0};
    GPU_LIST_EACH (device, &chosen)
        buffer_format(&names, "%s:%s ", strchr(device->resource, '/') + 1, device->name);
    assert_string_equal(buffer_text(&names), expected);
}

static void listings_and_visible_devices_are_read(void **state)
{
    (void)state;
    const char *cases[][3] = {
        {"a warning\n" TABLE, NULL, "gpu:GPU-aa11 gpu:GPU-bb22 gpu:GPU-cc33 "},
        {TABLE, "", ""},
        {TABLE, "-1", ""},
        {TABLE, "2, 0", "gpu:GPU-cc33 gpu:GPU-aa11 "},
        {TABLE, "1,7,0", "gpu:GPU-bb22 "},
        {TABLE, "GPU-cc,2,0", "gpu:GPU-cc33 gpu:GPU-aa11 "},
        {NO_DRIVER NO_DRIVER, NULL, ""},
        {ROW_A "1, GPU-bb22, [GPU is lost], [GPU is lost]\n", NULL, "gpu:GPU-aa11 "},
        {LOST LOST "GPU 1: NVIDIA H100 (UUID: GPU-bb22)\n", NULL, "gpu:GPU-bb22 "},
        {MIG_ROW MIG_LIST, NULL, "gpu:MIG-e1 gpu:MIG-e2 "},
        {MIG_ROW "GPU 3: NVIDIA H100 (UUID: GPU-dd44)\n", NULL, ""},
        {ROW_A MIG_ROW MIG_LIST, NULL, "gpu:GPU-aa11 mig-1g.10gb:MIG-e1 mig-1g.10gb:MIG-e2 "},
        {ROW_A MIG_ROW MIG_LIST, "MIG-e2,0", "gpu:MIG-e2 gpu:GPU-aa11 "},
        {MIG_ROW MIG_LIST "  MIG 1g.10gb+me  Device  2: (UUID: MIG-e3)\n", "3",
         "mig-1g.10gb:MIG-e1 mig-1g.10gb:MIG-e2 mig-1g.10gb.me:MIG-e3 "},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        SCOPED(gpu_list_release) struct gpu_list known = {0};
        gpu_list_update(&known, cases[index][0]);
        assert_offered(&known, cases[index][1], cases[index][2]);
    }
}

static void the_others_keep_their_places_when_a_gpu_is_lost(void **state)
{
    (void)state;
    SCOPED(gpu_list_release) struct gpu_list known = {0};
    gpu_list_update(&known, TABLE);
    gpu_list_update(&known, "0, GPU-bb22, NVIDIA H100\n1, GPU-cc33, NVIDIA H100\n");
    assert_offered(&known, "0,1", "gpu:GPU-bb22 ");
}

/* The script prints $SCRATCH/table, or for -L $SCRATCH/list. It waits while $SCRATCH/hang exists.
 */
static void fake_nvidia_smi(struct rig *rig, const char *table, const char *list)
{
    rig_write(rig, "table", table);
    rig_write(rig, "list", list);
    rig_write(rig, "nvidia-smi",
              "#!/bin/sh\ncd $SCRATCH; while [ -e hang ]; do echo >hanging; sleep 0.02; done\n"
              "if [ $1 = -L ]; then cat list; else cat table; fi");
    SCOPED_FREE char *path = text_format("%s:/usr/bin:/bin", rig->folder);
    setenv("PATH", path, 1);
    rig->options.resources = NULL;
}

static json_t *read_node(const struct rig *rig)
{
    return wire_node(rig->backend, tree_as_string(rig->node_name));
}

static int64_t count_gpus(const struct rig *rig)
{
    json_auto_t *node = read_node(rig);
    assert_true(tree_equal(tree_get(node, "free"), tree_get(node, "allocatable")));
    return amounts_get(tree_get(node, "allocatable"), GPU_RESOURCE);
}

static int64_t count_after_restart(struct rig *rig)
{
    rig_close(rig);
    rig_open(rig);
    return count_gpus(rig);
}

static void gpus_are_detected_limited_and_divided(void **state)
{
    struct rig *rig = *state;
    fake_nvidia_smi(rig, TABLE, "");
    assert_int_equal(count_after_restart(rig), 3);
    json_auto_t *node = read_node(rig);
    assert_string_equal(tree_string(node, "labels", GPU_RESOURCE ".product"), "NVIDIA-H100");
    rig->options.gpu_shares = 2;
    assert_int_equal(count_after_restart(rig), 2);
    rig->options.gpu_share = 1;
    assert_int_equal(count_after_restart(rig), 1);
    rig->options.gpu_shares = 0;
    rig->options.resources = GPU_RESOURCE "=2";
    assert_int_equal(count_after_restart(rig), 2);
    rig->options.resources = GPU_RESOURCE "=4";
    assert_int_equal(count_after_restart(rig), 3);
    rig_write(rig, "table", NO_DRIVER);
    assert_int_equal(count_after_restart(rig), 0);
    setenv("PATH", "/no-such-folder", 1);
    assert_int_equal(count_after_restart(rig), 4);
}

static json_t *job_with(const char *id, const char *resource, int count)
{
    SCOPED_FREE char *script =
        text_format("echo [$CUDA_VISIBLE_DEVICES] >$SCRATCH/%s; exec sleep 600", id);
    json_t *container = rig_container("main", script);
    tree_set(container, json_integer(count), "resources", "limits", resource);
    tree_set(container, test_json("[{'name': 'CUDA_VISIBLE_DEVICES', 'value': '0,1,2'}]"), "env");
    return rig_job(container);
}

static void assert_gpus(struct rig *rig, const char *id, const char *expected)
{
    SCOPED_FREE char *text = rig_read(rig, id);
    assert_string_equal(text, expected);
}

static void assert_gets(struct rig *rig, const char *id, int count, const char *expected)
{
    rig_run(rig, id, job_with(id, GPU_RESOURCE, count));
    assert_gpus(rig, id, expected);
}

static void each_pod_has_its_own_gpus_across_a_restart(void **state)
{
    struct rig *rig = *state;
    fake_nvidia_smi(rig, TABLE, "");
    setenv("CUDA_VISIBLE_DEVICES", "2,1", 1);
    rig_open(rig);
    assert_gets(rig, "first", 1, "[GPU-cc33]\n");
    rig_close(rig);
    rig_open(rig);
    assert_gets(rig, "second", 1, "[GPU-bb22]\n");
    assert_gets(rig, "none", 0, "[]\n");

    rig_run(rig, "third", job_with("third", GPU_RESOURCE, 2));
    RIG_UNTIL(rig, text_equal(tree_string(rig_pod(rig, "third"), "reason"), "Unschedulable"));
    assert_null(tree_get(rig_pod(rig, "third"), "node"));
    rig_stop(rig, "first");
    rig_stop(rig, "second");
    assert_gpus(rig, "third", "[GPU-cc33,GPU-bb22]\n");
}

static void a_gpu_that_an_old_plan_names_by_index_stays_taken(void **state)
{
    struct rig *rig = *state;
    fake_nvidia_smi(rig, TABLE, "");
    rig_open(rig);
    assert_gets(rig, "old", 1, "[GPU-aa11]\n");
    RIG_UNTIL(rig, rig_pod(rig, "old"));
    SCOPED_FREE char *folder = text_format("%s/attempts/old/%s.1", rig->data_folder,
                                           tree_string(rig_pod(rig, "old"), "name"));
    struct error error;
    json_auto_t *plan = state_file_read(folder, "plan.json", &error);
    tree_set(plan, test_json("['0']"), "gpus");
    assert_succeeds(state_file_write(folder, "plan.json", plan, &error), &error);
    rig_close(rig);
    rig_open(rig);
    assert_gets(rig, "new", 2, "[GPU-bb22,GPU-cc33]\n");
}

static void gpus_that_come_and_go_are_noticed(void **state)
{
    struct rig *rig = *state;
    fake_nvidia_smi(rig, NO_DRIVER, NO_DRIVER);
    rig->options.gpu_interval = 20;
    assert_int_equal(count_after_restart(rig), 0);
    int changes = rig->node_changes;
    rig_write(rig, "table", TABLE);
    RIG_UNTIL(rig, rig->node_changes > changes);
    assert_int_equal(count_gpus(rig), 3);
    rig_write(rig, "table", LOST ROW_B ROW_C);
    RIG_UNTIL(rig, count_gpus(rig) == 2);

    rig_write(rig, "hang", "");
    free(rig_read(rig, "hanging"));
    assert_gets(rig, "a", 1, "[GPU-bb22]\n");
}

static void a_replacement_does_not_get_the_gpu_that_has_just_died(void **state)
{
    struct rig *rig = *state;
    fake_nvidia_smi(rig, TABLE, "");
    rig_open(rig);
    rig_write(rig, "table", LOST ROW_B ROW_C);
    json_t *container = rig_container("main", "test $CUDA_VISIBLE_DEVICES != GPU-aa11");
    tree_set(container, json_integer(1), "resources", "limits", GPU_RESOURCE);
    json_t *job = rig_job(container);
    tree_set(job, json_integer(1), "spec", "backoffLimit");
    rig_run(rig, "a", job);
    assert_string_equal(tree_string(rig_until_quiet(rig, "a"), "state"), "Succeeded");
}

static json_t *failing_job(void)
{
    json_t *container = rig_container("main", "exit 1");
    tree_set(container, json_integer(1), "resources", "limits", GPU_RESOURCE);
    return rig_job(container);
}

static void a_failure_is_not_final_until_its_gpu_has_been_checked(void **state)
{
    struct rig *rig = *state;
    fake_nvidia_smi(rig, TABLE, "");
    rig_open(rig);
    rig_run(rig, "a", failing_job());
    assert_string_equal(tree_string(rig_until_quiet(rig, "a"), "state"), "Failed");

    rig_write(rig, "table", LOST ROW_B ROW_C);
    rig_write(rig, "hang", "");
    rig_run(rig, "b", failing_job());
    free(rig_read(rig, "hanging"));
    RIG_UNTIL(rig, text_equal(tree_string(rig_pod(rig, "b"), "phase"), "Failed"));
    assert_string_not_equal(tree_string(rig_report(rig, "b"), "state"), "Failed");
    SCOPED_FREE char *hang = text_format("%s/hang", rig->folder);
    assert_int_equal(remove(hang), 0);
    for (int starts = 0; starts < 2; starts++) {
        assert_string_equal(tree_string(rig_until_quiet(rig, "b"), "state"), "Failed");
        assert_contains(tree_string(rig_pod(rig, "b"), "deviceProblem"), "GPU-aa11");
        rig_until_quiet(rig, "a");
        assert_null(tree_get(rig_pod(rig, "a"), "deviceProblem"));
        rig_close(rig);
        rig_open(rig);
    }
}

static void a_running_pod_is_told_of_its_own_gpu_only(void **state)
{
    struct rig *rig = *state;
    fake_nvidia_smi(rig, TABLE, "");
    rig->options.gpu_interval = 20;
    rig_open(rig);
    assert_gets(rig, "a", 1, "[GPU-aa11]\n");
    assert_gets(rig, "b", 1, "[GPU-bb22]\n");
    rig_write(rig, "table", LOST ROW_B ROW_C);
    RIG_UNTIL(rig, tree_get(rig_pod(rig, "a"), "deviceProblem"));
    assert_null(tree_get(rig_pod(rig, "b"), "deviceProblem"));
    rig_write(rig, "table", TABLE);
    RIG_UNTIL(rig, !tree_get(rig_pod(rig, "a"), "deviceProblem"));
}

static void a_mig_device_is_given_by_its_own_resource(void **state)
{
    struct rig *rig = *state;
    fake_nvidia_smi(rig, ROW_A MIG_ROW, MIG_LIST);
    assert_int_equal(count_after_restart(rig), 1);
    rig_run(rig, "one", job_with("one", GPU_MIG_RESOURCE "1g.10gb", 1));
    assert_gpus(rig, "one", "[MIG-e1]\n");
    rig_run(rig, "two", job_with("two", GPU_MIG_RESOURCE "1g.10gb", 1));
    assert_gpus(rig, "two", "[MIG-e2]\n");
    assert_gets(rig, "whole", 1, "[GPU-aa11]\n");
}

int main(int count, char **arguments)
{
    if (rig_is_supervisor(count, arguments))
        return process_supervise(arguments[2]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(listings_and_visible_devices_are_read),
        cmocka_unit_test(the_others_keep_their_places_when_a_gpu_is_lost),
        RIG_TEST(gpus_are_detected_limited_and_divided),
        RIG_TEST(each_pod_has_its_own_gpus_across_a_restart),
        RIG_TEST(a_gpu_that_an_old_plan_names_by_index_stays_taken),
        RIG_TEST(gpus_that_come_and_go_are_noticed),
        RIG_TEST(a_replacement_does_not_get_the_gpu_that_has_just_died),
        RIG_TEST(a_failure_is_not_final_until_its_gpu_has_been_checked),
        RIG_TEST(a_running_pod_is_told_of_its_own_gpu_only),
        RIG_TEST(a_mig_device_is_given_by_its_own_resource),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
