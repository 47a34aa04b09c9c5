#include "tests/unit/manager/what_if/rig.h"

#include <stdlib.h>
#include <string.h>

#include "manager/what_if/trace_reader.h"

#define KUEUE "'apiVersion': 'kueue.x-k8s.io/v1beta2'"

int rig_set_up(void **state)
{
    struct rig *rig = *state = memory_allocate(sizeof *rig);
    rig->setup = setup_create();
    rig_add(rig, test_json("{" KUEUE ", 'kind': 'ResourceFlavor', 'metadata': {'name': 'f'}}"));
    rig_add(rig, test_json("{" KUEUE ", 'kind': 'WorkloadPriorityClass', "
                           "'metadata': {'name': 'high'}, 'value': 100}"));
    return 0;
}

int rig_tear_down(void **state)
{
    struct rig *rig = *state;
    playback_release(&rig->playback);
    trace_release(&rig->trace);
    setup_release(&rig->setup);
    findings_release(&rig->findings);
    free(rig);
    return 0;
}

void rig_add(struct rig *rig, json_t *object)
{
    assert_succeeds(setup_add_object(&rig->setup, object, NULL, &rig->error), &rig->error);
    json_decref(object);
}

json_t *rig_add_queue(struct rig *rig, const char *name, int gpus, const char *spec)
{
    rig_add(rig, test_json("{" KUEUE ", 'kind': 'ClusterQueue', 'metadata': {'name': '%s'}, "
                           "'spec': {%s 'namespaceSelector': {}, 'resourceGroups': [{"
                           "'coveredResources': ['nvidia.com/gpu'], 'flavors': [{'name': 'f', "
                           "'resources': [{'name': 'nvidia.com/gpu', 'nominalQuota': %d}]}]}]}}",
                           name, spec, gpus));
    rig_add(rig, test_json("{" KUEUE ", 'kind': 'LocalQueue', 'metadata': {'name': '%s'}, "
                           "'spec': {'clusterQueue': '%s'}}",
                           name, name));
    return setup_find_object(&rig->setup, "ClusterQueue", "", name);
}

void rig_add_nodes(struct rig *rig, const char *cluster, int count)
{
    json_auto_t *encoded = test_json("{'allocatable': {'nvidia.com/gpu': 8}}");
    SCOPED(node_report_release) struct node_report node = node_report_decode(encoded);
    assert_succeeds(setup_add_nodes(&rig->setup, cluster, &node, count, &rig->error), &rig->error);
}

int rig_read(struct rig *rig, const char *text, char decimal_mark)
{
    trace_release(&rig->trace);
    return trace_read(&rig->trace,
                      &(struct trace_source){"t.csv", text, strlen(text), decimal_mark},
                      &rig->setup, &rig->findings, &rig->error);
}

void rig_play(struct rig *rig, const char *text, int64_t checkpoint)
{
    assert_succeeds(rig_read(rig, text, 0), &rig->error);
    playback_release(&rig->playback);
    playback_run(&rig->playback, &rig->trace, &rig->setup,
                 &(struct playback_options){.checkpoint = checkpoint});
}
