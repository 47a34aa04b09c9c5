#include "tests/simulation/cluster/machines.h"

#include <string.h>

#include "common/base/text.h"
#include "tests/simulation/cluster/controller.h"
#include "tests/simulation/cluster/pods.h"
#include "tests/simulation/world/account.h"
#include "tests/simulation/world/world.h"
#include "tests/unit/support.h"

#define UNREACHABLE "node.kubernetes.io/unreachable"
#define OUT_OF_SERVICE "node.kubernetes.io/out-of-service"
#define COLLECTOR_LAG (5 * CLOCK_SECOND)
#define REPLACEMENT_TIME (COLLECTOR_LAG + CLOCK_SECOND)

struct failure {
    struct machines *machines;
    int node;
    struct outage outage;
};

struct machines {
    struct storage *storage;
    struct kubelets *kubelets;
    int count;
    int cpu_each;
    const struct failure *failures[KUBELETS_LIMIT]; /* each NULL while its machine is sound */
};

const char *machines_name(int node)
{
    return world_format("node-%d", node);
}

int machines_number(const char *name)
{
    int64_t number = -1;
    assert_true(!*name || text_to_integer(name + strlen("node-"), &number));
    return (int)number;
}

static void put_node(struct machines *machines, int node, const char *ready, const char *taints)
{
    const char *name = machines_name(node);
    const json_t *before = storage_get(machines->storage, "nodes", name);
    json_t *object =
        test_json("{'apiVersion': 'v1', 'kind': 'Node', 'spec': {'taints': [%s]},"
                  " 'metadata': {'name': '%s', 'labels': {'kubernetes.io/hostname': '%s'}},"
                  " 'status': {'allocatable': {'cpu': '%d', 'pods': '110'},"
                  "            'conditions': [{'type': 'Ready', 'status': '%s'}]}}",
                  taints, name, name, machines->cpu_each, ready);
    if (before)
        tree_set(object, json_deep_copy(tree_get(before, "metadata")), "metadata");
    storage_put(machines->storage, "nodes", object);
}

static void join(struct machines *machines, int node)
{
    machines->failures[node] = NULL;
    put_node(machines, node, "True", "");
    kubelets_connect(machines->kubelets, node, true);
}

static void evict(struct machines *machines, int node, const char *reason)
{
    MAP_EACH (json_t, pod, storage_objects(machines->storage, "pods"))
        if (machines_number(pods_node_of(pod)) == node && pods_is_live(pod) &&
            !storage_is_deleting(pod))
            pods_delete(machines->storage, pods_mark_disrupted(machines->storage, pod, reason),
                        PODS_OWN_GRACE);
}

void machines_evict_pods(struct machines *machines, int node)
{
    evict(machines, node, "EvictionByEvictionAPI");
}

/* The course of an outage */

static bool goes_on(const struct failure *failure)
{
    return failure->machines->failures[failure->node] == failure;
}

static void run_out_of_toleration(void *context)
{
    const struct failure *failure = context;
    if (goes_on(failure))
        evict(failure->machines, failure->node, "DeletionByTaintManager");
}

static void notice(void *context)
{
    const struct failure *failure = context;
    if (!goes_on(failure))
        return;
    put_node(failure->machines, failure->node, "Unknown",
             "{'key': '" UNREACHABLE "', 'effect': 'NoSchedule'},"
             "{'key': '" UNREACHABLE "', 'effect': 'NoExecute'}");
    if (failure->outage.toleration)
        world_after(NULL, failure->outage.toleration, run_out_of_toleration, context);
}

static void come_back(void *context)
{
    const struct failure *failure = context;
    account_note("%s is sound again", machines_name(failure->node));
    join(failure->machines, failure->node);
}

void machines_delete(struct machines *machines, int node)
{
    const json_t *object = storage_get(machines->storage, "nodes", machines_name(node));
    kubelets_cut_power(machines->kubelets, node);
    if (!object)
        return;
    account_note("%s is deleted", machines_name(node));
    account_count("nodes deleted");
    storage_remove(machines->storage, "nodes", object);
}

static void put_out_of_service(struct machines *machines, int node)
{
    account_note("%s is out of service", machines_name(node));
    account_count("nodes put out of service");
    kubelets_cut_power(machines->kubelets, node);
    put_node(machines, node, "Unknown", "{'key': '" OUT_OF_SERVICE "', 'effect': 'NoExecute'}");
    evict(machines, node, "DeletionByTaintManager");
}

static void end_outage(void *context)
{
    const struct failure *failure = context;
    if (failure->outage.end == OUTAGE_ENDS_IN_DELETION)
        machines_delete(failure->machines, failure->node);
    else if (failure->outage.end == OUTAGE_ENDS_OUT_OF_SERVICE)
        put_out_of_service(failure->machines, failure->node);
    world_after(NULL, failure->outage.end == OUTAGE_PASSES ? 0 : REPLACEMENT_TIME, come_back,
                context);
}

static void add_another(void *context)
{
    const struct failure *failure = context;
    assert_true(failure->machines->count < KUBELETS_LIMIT);
    join(failure->machines, failure->machines->count++);
}

bool machines_fail(struct machines *machines, int node, struct outage outage)
{
    if (machines->failures[node])
        return false;
    struct failure *failure = world_allocate(sizeof *failure);
    *failure = (struct failure){machines, node, outage};
    machines->failures[node] = failure;
    account_note("%s goes silent, and its programs %s", machines_name(node),
                 outage.kills_programs ? "die" : "live on");
    kubelets_connect(machines->kubelets, node, false);
    if (outage.kills_programs)
        kubelets_cut_power(machines->kubelets, node);
    world_after(NULL, MACHINES_MONITOR_GRACE, notice, failure);
    world_after(NULL, MACHINES_MONITOR_GRACE + outage.duration,
                outage.end == OUTAGE_LASTS ? add_another : end_outage, failure);
    return true;
}

bool machines_is_lost_for_good(const struct machines *machines, int node)
{
    return machines->failures[node] && machines->failures[node]->outage.end == OUTAGE_LASTS;
}

static bool is_out_of_service(const json_t *node)
{
    return tree_find(tree_get(node, "spec", "taints"), "key", OUT_OF_SERVICE);
}

bool machines_is_in_service(const struct machines *machines, int node)
{
    const json_t *object = storage_get(machines->storage, "nodes", machines_name(node));
    return object && !is_out_of_service(object);
}

/* The pod garbage collector, which takes an admin's word in place of a kubelet's. */
static void collect_pods(struct storage *storage)
{
    MAP_EACH (json_t, pod, storage_objects(storage, "pods")) {
        const json_t *node = storage_get(storage, "nodes", pods_node_of(pod));
        bool is_out = is_out_of_service(node) && storage_is_deleting(pod);
        if (!*pods_node_of(pod) || (node && !is_out))
            continue;
        const json_t *doomed = pod;
        if (pods_is_live(pod)) {
            json_t *failed =
                json_deep_copy(node ? pod : pods_mark_disrupted(storage, pod, "DeletionByPodGC"));
            tree_set_string(failed, "Failed", "status", "phase");
            doomed = storage_put(storage, "pods", failed);
        }
        pods_delete(storage, doomed, 0);
    }
}

struct machines *machines_start(struct storage *storage, int count, int cpu_each)
{
    struct machines *machines = world_allocate(sizeof *machines);
    *machines = (struct machines){storage, kubelets_start(storage), count, cpu_each, {0}};
    for (int node = 0; node < count; node++)
        join(machines, node);
    controller_start(storage, COLLECTOR_LAG, collect_pods);
    return machines;
}

struct kubelets *machines_kubelets(struct machines *machines)
{
    return machines->kubelets;
}

int machines_count(const struct machines *machines)
{
    return machines->count;
}
