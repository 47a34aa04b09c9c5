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
                              const json_t *demand)
{
    int64_t count = 0;
    TREE_EACH_ITEM (set, tree_get(demand, "podSets"))
        count += tree_integer(set, 0, "count");
    if (!adapter_runs_locally(adapter) || count > LOCAL_POD_LIMIT)
        return;
    struct error error;
    json_auto_t *pods = json_array();
    struct adapter_run run = {.pods = pods, .address = "127.0.0.1", .port = 1, .now = NOW};
    json_decref(adapter_local_step(adapter, mirror, &run, &error));
}

static void check_placed(const struct adapter *adapter, json_t *job, const json_t *related,
                         json_t *remote)
{
    struct error error;
    json_auto_t *demand = adapter_demand(adapter, job, related, &error);
    if (!demand)
        return;
    json_auto_t *placement = fuzz_constant("{'cluster':'a','clusterQueue':'q'}");
    tree_set(placement, json_deep_copy(tree_get(demand, "podSets")), "podSets");
    TREE_EACH_ITEM (set, tree_get(placement, "podSets")) {
        int64_t fewest = tree_integer(set, -1, "minCount");
        REQUIRE(fewest >= 0 && fewest <= tree_integer(set, -1, "count"), tree_dump(demand));
        tree_set_string(set, "spot", "nodeSelector", "pool");
    }
    json_decref(adapter_references(adapter, job, related, &error));
    struct adapter_stamp stamp = {"a1", 1, "m1"};
    json_auto_t *mirror = adapter_mirror(adapter, job, related, placement, &stamp, &error);
    if (!mirror)
        return;
    fuzz_require_storable(mirror);
    json_decref(adapter_companions(adapter, mirror));
    check_local_start(adapter, mirror, demand);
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
    json_decref(adapter_related_keys(adapter, job));
    json_auto_t *related = valid_related(input);
    json_t *remote = tree_get(input, "remote");
    check_placed(adapter, job, related, json_is_object(remote) ? remote : NULL);
    return 0;
}
