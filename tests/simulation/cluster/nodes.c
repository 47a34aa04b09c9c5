#include "tests/simulation/cluster/nodes.h"

#include "common/base/text.h"
#include "tests/simulation/world/world.h"
#include "tests/unit/support.h"

enum {
    EXIT_CODE_OF_SIGTERM = 143
};

struct container {
    struct storage *storage;
    const json_t *pod;
};

static int64_t number_in(const json_t *text)
{
    int64_t number = 0;
    assert_true(text_to_integer(tree_as_string(text), &number));
    return number;
}

static const json_t *main_container(const json_t *pod)
{
    return json_array_get(tree_get(pod, "spec", "containers"), 0);
}

int nodes_cpu_of(const json_t *pod)
{
    return (int)number_in(tree_get(main_container(pod), "resources", "requests", "cpu"));
}

/* The kubelets */

static const json_t *find_live_pod(const struct container *container)
{
    const json_t *pod = storage_refresh(container->storage, "pods", container->pod);
    return storage_pod_is_live(pod) ? pod : NULL;
}

static void report(struct storage *storage, const json_t *pod, const char *phase, const char *state)
{
    storage_set_status(
        storage, "pods", pod,
        test_json("{'phase': '%s', 'conditions': [{'type': 'PodScheduled', 'status': 'True'}],"
                  " 'containerStatuses': [{'name': '%s', 'ready': %s, 'restartCount': 0,"
                  "                        'state': {%s}}]}",
                  phase, tree_string(main_container(pod), "name"),
                  text_equal(phase, "Running") ? "true" : "false", state));
}

static void report_exit(struct storage *storage, const json_t *pod, int64_t code)
{
    report(storage, pod, code ? "Failed" : "Succeeded",
           world_format("'terminated': {'exitCode': %d, 'reason': '%s', 'startedAt': '%s',"
                        " 'finishedAt': '%s'}",
                        (int)code, code ? "Error" : "Completed",
                        tree_string(pod, "metadata", "creationTimestamp"),
                        clock_format(clock_now()).text));
}

static void finish(void *context)
{
    const struct container *container = context;
    const json_t *pod = find_live_pod(container);
    if (pod)
        report_exit(container->storage, pod,
                    number_in(tree_get(pod, "metadata", "annotations", NODES_EXIT_CODE)));
}

static void begin(void *context)
{
    const struct container *container = context;
    const json_t *pod = find_live_pod(container);
    if (!pod || storage_is_deleting(pod))
        return;
    report(container->storage, pod, "Running",
           world_format("'running': {'startedAt': '%s'}", clock_format(clock_now()).text));
    world_after(NULL, number_in(tree_get(pod, "metadata", "annotations", NODES_DURATION)), finish,
                context);
}

/* A program that is told to end may well exit with 0. */
static void terminate(void *context)
{
    const struct container *container = context;
    const json_t *pod = find_live_pod(container);
    if (pod)
        report_exit(container->storage, pod, world_chance(30) ? 0 : EXIT_CODE_OF_SIGTERM);
    pod = storage_refresh(container->storage, "pods", container->pod);
    if (pod)
        storage_remove(container->storage, "pods", pod);
}

static void on_change(void *storage, const struct storage_change *change)
{
    if (change->is_removal || !tree_get(change->after, "spec", "nodeName"))
        return;
    struct container *container = world_allocate(sizeof *container);
    *container = (struct container){storage, change->after};
    if (!tree_get(change->before, "spec", "nodeName"))
        world_after(NULL, world_between(1, 300), begin, container);
    else if (storage_is_deleting(change->after) && !storage_is_deleting(change->before))
        world_after(NULL, world_between(1, world_chance(50) ? 50 : 8 * CLOCK_SECOND), terminate,
                    container);
}

void nodes_start(struct storage *storage, int count, int cpu_each)
{
    for (int index = 0; index < count; index++)
        storage_put(
            storage, "nodes",
            test_json("{'apiVersion': 'v1', 'kind': 'Node', 'metadata': {'name': 'node-%d'},"
                      " 'status': {'allocatable': {'cpu': '%d', 'pods': '110'},"
                      "            'conditions': [{'type': 'Ready', 'status': 'True'}]}}",
                      index, cpu_each));
    storage_subscribe(storage, on_change, storage);
}

/* The scheduler */

static int64_t free_cpu(struct storage *storage, const json_t *node)
{
    int64_t cpu = number_in(tree_get(node, "status", "allocatable", "cpu"));
    MAP_EACH (json_t, pod, storage_objects(storage, "pods"))
        if (storage_pod_is_live(pod) &&
            text_equal(tree_string(pod, "spec", "nodeName"), storage_name_of(node)))
            cpu -= nodes_cpu_of(pod);
    return cpu;
}

static void bind_pod(struct storage *storage, const json_t *pod)
{
    const json_t *best = NULL;
    MAP_EACH (json_t, node, storage_objects(storage, "nodes"))
        if (!best || free_cpu(storage, node) > free_cpu(storage, best))
            best = node;
    bool fits = free_cpu(storage, best) >= nodes_cpu_of(pod);
    json_t *changed = json_deep_copy(pod);
    tree_set_string(changed, fits ? storage_name_of(best) : NULL, "spec", "nodeName");
    tree_set(changed,
             test_json("[{'type': 'PodScheduled', %s}]",
                       fits ? "'status': 'True'"
                            : "'status': 'False', 'reason': 'Unschedulable',"
                              " 'message': 'Insufficient cpu'"),
             "status", "conditions");
    storage_put(storage, "pods", changed);
}

void nodes_bind_pods(struct storage *storage)
{
    MAP_EACH (json_t, pod, storage_objects(storage, "pods"))
        if (!tree_get(pod, "spec", "nodeName"))
            bind_pod(storage, pod);
}
