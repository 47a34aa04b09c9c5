/* Input: a trace, as CSV. A short one that can be read is played on a small fleet. */
#include "manager/what_if/summary.h"
#include "manager/what_if/trace_reader.h"
#include "tests/fuzz/support.h"

#define KUEUE "'apiVersion': 'kueue.x-k8s.io/v1beta2'"

enum {
    NODES = 2,
    FLEET_GPUS = 16,
    PLAYED_JOBS = 50
};

static struct setup make_setup(void)
{
    json_auto_t *objects = fuzz_constant(
        "[{" KUEUE ", 'kind': 'ResourceFlavor', 'metadata': {'name': 'f'}},"
        "{" KUEUE ", 'kind': 'WorkloadPriorityClass', 'metadata': {'name': 'high'}, 'value': 9},"
        "{" KUEUE
        ", 'kind': 'LocalQueue', 'metadata': {'name': 'q'}, 'spec': {'clusterQueue': 'q'}},"
        "{" KUEUE ", 'kind': 'ClusterQueue', 'metadata': {'name': 'q'}, 'spec': {"
        "'namespaceSelector': {}, 'preemption': {'withinClusterQueue': 'LowerPriority'}, "
        "'resourceGroups': [{'coveredResources': ['nvidia.com/gpu'], 'flavors': [{'name': 'f', "
        "'resources': [{'name': 'nvidia.com/gpu', 'nominalQuota': 16}]}]}]}}]");
    json_auto_t *encoded = fuzz_constant("{'allocatable': {'nvidia.com/gpu': 8}}");
    SCOPED(node_report_release) struct node_report node = node_report_decode(encoded);
    struct setup setup = setup_create();
    struct error error;
    TREE_EACH_ITEM (object, objects)
        REQUIRE(setup_add_object(&setup, object, NULL, &error) == 0, error.message);
    REQUIRE(setup_add_nodes(&setup, "c", &node, NODES, &error) == 0, error.message);
    return setup;
}

static void check_playback(const struct trace *trace, const struct setup *setup)
{
    SCOPED(playback_release) struct playback playback = {0};
    playback_run(&playback, trace, setup, &(struct playback_options){0});
    for (size_t index = 0; index < trace->job_count; index++) {
        const struct trace_job *job = &trace->jobs[index];
        const struct playback_job *result = &playback.jobs[index];
        if (result->obstacle)
            continue;
        REQUIRE(result->started_at >= job->submitted_at + result->wait, job->name);
        REQUIRE(result->timed_out || result->ended_at - result->started_at == job->duration,
                job->name);
    }
    SCOPED(summary_release) struct summary summary = summary_create(trace, &playback, FLEET_GPUS);
    REQUIRE(summary.all.use <= 1.0001, "the fleet is overbooked");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct setup setup;
    if (!setup.objects)
        setup = make_setup();
    SCOPED(trace_release) struct trace trace = {0};
    SCOPED(findings_release) struct findings findings = {0};
    struct error error;
    const struct trace_source source = {"t.csv", size ? (const char *)data : "", size, 0};
    if (trace_read(&trace, &source, &setup, &findings, &error) < 0)
        REQUIRE(text_starts_with(error.message, "t.csv:"), error.message);
    else if (trace.job_count <= PLAYED_JOBS)
        check_playback(&trace, &setup);
    return 0;
}
