/* Input: {"job": manifest, "related": [runtime..], "remote": a status from a worker}. A job that
 * passes validation is taken through all that its adapter does with one. */
#include "adapters/auxiliary.h"
#include "tests/fuzz/support.h"

enum {
    NOW = 1000000,
    LOCAL_POD_LIMIT = 50 /* a local run makes every pod, which is slow but finds nothing new */
};

static const char custom_kind[] =
    "{'apiVersion':'ferry.dev/v1','kind':'JobKind','metadata':{'name':'herds.example.com'},"
    "'spec':{'group':'example.com','version':'v1','kind':'Herd','plural':'herds',"
    "'suspend':'spec.paused','podSets':[{'name':'lead','template':'spec.lead'},"
    "{'forEach':'spec.groups','template':'pod','count':'size'}],"
    "'running':{'path':'status.phase','values':['Moving']},"
    "'succeeded':{'path':'status.phase','values':['Home']},'failed':{'condition':'Lost'}}}";

static json_t *valid_related(const json_t *input)
{
    json_t *related = json_array();
    TREE_EACH_ITEM (object, tree_get(input, "related")) {
        struct error error;
        const struct auxiliary_kind *kind = auxiliary_kind_of(object);
        if (kind && kind->validate(object, NULL, NULL, &error) == 0)
            json_array_append(related, object);
    }
    return related;
}

static void translate(const struct adapter *adapter, json_t *job, enum job_state state,
                      const json_t *remote)
{
    json_auto_t *before = json_deep_copy(tree_get(job, "status"));
    struct adapter_view view = {.state = state, .remote = remote, .before = before, .now = NOW};
    json_t *status = adapter_translate_status(adapter, job, &view);
    fuzz_require_storable(status);
    json_auto_t *outline = adapter_outline(adapter, job);
    json_auto_t *outlined = adapter_translate_status(adapter, outline, &view);
    fuzz_require_equal("an outline gives the job's status", status, outlined);
    tree_set(job, status, "status");
}

static void check_statuses(const struct adapter *adapter, json_t *job, json_t *mirror,
                           json_t *remote)
{
    static const enum job_state states[] = {JOB_RUNNING, JOB_SUCCEEDED, JOB_FAILED};
    for (size_t index = 0; index < COUNT_OF(states); index++) {
        tree_remove(job, "status");
        translate(adapter, job, JOB_PENDING, NULL);
        translate(adapter, job, JOB_RUNNING, remote);
        translate(adapter, job, JOB_PENDING, remote);
        translate(adapter, job, states[index], remote);
        json_auto_t *simulated = adapter_simulate_status(adapter, mirror, states[index], 1, NOW);
        translate(adapter, job, states[index], simulated);
    }
    tree_set(mirror, json_incref(remote), "status");
    struct adapter_observation seen = adapter_observe(adapter, mirror);
    REQUIRE(seen.reason && seen.message, "an observation has its words");
}

static void check_local_start(const struct adapter *adapter, const json_t *mirror,
                              const struct demand *demand)
{
    int64_t count = 0;
    for (size_t index = 0; index < demand->pod_set_count; index++)
        count += demand->pod_sets[index].count;
    if (!adapter_runs_locally(adapter) || count > LOCAL_POD_LIMIT)
        return;
    struct error error;
    const struct pod_list pods = {0};
    struct adapter_run run = {.pods = &pods, .address = "127.0.0.1", .port = 1, .now = NOW};
    SCOPED(adapter_step_release) struct adapter_step step = {0};
    adapter_local_step(adapter, mirror, &run, &step, &error);
}

static void check_placed(const struct adapter *adapter, json_t *job, const json_t *related,
                         json_t *remote)
{
    struct error error;
    json_auto_t *before = json_deep_copy(job);
    SCOPED(demand_release) struct demand demand = {0};
    if (adapter_demand(adapter, job, related, &demand, &error) < 0)
        return;
    json_auto_t *asked = demand_encode(&demand);
    json_auto_t *granted = json_deep_copy(asked);
    TREE_EACH_ITEM (set, tree_get(granted, "podSets")) {
        int64_t fewest = tree_integer(set, -1, "minCount");
        REQUIRE(fewest >= 0 && fewest <= tree_integer(set, -1, "count"), tree_dump(asked));
        tree_set_string(set, "spot", "nodeSelector", "pool");
    }
    SCOPED(placement_release) struct placement placement = placement_decode(granted);
    SCOPED(needs_release) struct needs needs = {0};
    adapter_references(adapter, job, related, &needs, &error);
    struct adapter_stamp stamp = {"a1", 1, "m1"};
    json_auto_t *mirror = adapter_mirror(adapter, job, related, &placement, &stamp, &error);
    fuzz_require_equal("sizing and mirroring leave the job as it is", before, job);
    if (!mirror)
        return;
    fuzz_require_storable(mirror);
    json_decref(adapter_companions(adapter, mirror));
    check_local_start(adapter, mirror, &demand);
    check_statuses(adapter, job, mirror, remote);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error error;
    if (!adapter_find("example.com/v1", "Herd")) {
        json_auto_t *definition = fuzz_constant(custom_kind);
        REQUIRE(adapter_register(definition, &error), error.message);
    }
    json_auto_t *input = fuzz_tree(data, size);
    json_t *job = tree_get(input, "job");
    const struct adapter *adapter = adapter_of(job);
    SCOPED(findings_release) struct findings findings = {0};
    if (!adapter || adapter_validate(adapter, job, &findings, &error) < 0)
        return 0;
    json_auto_t *again = json_deep_copy(job);
    REQUIRE(adapter_validate(adapter, again, NULL, &error) == 0, error.message);
    fuzz_require_equal("validating twice changes nothing more", job, again);

    adapter_set_suspended(adapter, job, true);
    adapter_ttl_seconds(adapter, job);
    struct related_key keys[ADAPTER_RELATED_KEYS];
    adapter_related_keys(adapter, job, keys);
    json_auto_t *related = valid_related(input);
    json_t *remote = tree_get(input, "remote");
    check_placed(adapter, job, related, json_is_object(remote) ? remote : NULL);
    return 0;
}
