/* Input: {"job": manifest, "related": [runtime..], "remote": a status from a worker, "steering":
 * {"preferred", "barred"}, "edit": a merge patch that is made to the mirror on its worker}. A job
 * that passes validation is taken through all that its adapter does with one. */
#include "adapters/auxiliary.h"
#include "adapters/placement_notes.h"
#include "adapters/remaining_work.h"
#include "adapters/resize.h"
#include "common/document/patch.h"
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
        translate(adapter, job, JOB_STOPPING, remote);
        REQUIRE(!job_state_is_finished(adapter_observe(adapter, job).state),
                "only the manager ends a job");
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

static void check_remaining_work(const struct adapter *adapter, const json_t *mirror,
                                 struct placement *placement, const json_t *remote)
{
    adapter_add_placement_notes(adapter, mirror, placement);
    for (size_t index = 0; index < placement->pod_set_count; index++) {
        const struct pod_set_placement *set = &placement->pod_sets[index];
        REQUIRE(adapter_pods_wanted(adapter, NULL, set) >= set->count, "a new attempt needs all");
        REQUIRE(adapter_pods_wanted(adapter, remote, set) >= 0, "a count is not negative");
    }
}

/* Takes each set that can be resized to its limit, or else to its minimum. */
static void check_resize(const struct adapter *adapter, const json_t *mirror, const json_t *edit,
                         const struct demand *demand, struct placement *placement, bool grows)
{
    bool is_resizable = false;
    struct pod_status pod = {.name = "p", .phase = POD_RUNNING};
    for (size_t index = 0; index < demand->pod_set_count; index++) {
        const struct pod_set_demand *set = &demand->pod_sets[index];
        if (set->growth_limit == 0)
            continue;
        REQUIRE(set->growth_limit >= set->count && demand->elastic, "a set can have its count");
        placement->pod_sets[index].count = grows ? set->growth_limit : set->minimum_count;
        is_resizable = placement->pod_sets[index].resizable = true;
        pod.pod_set = set->name;
    }
    placement->generation++;
    const struct pod_list pods = {.items = &pod, .count = 1};
    json_auto_t *live = json_is_object(edit) ? patch_merge(mirror, edit) : json_deep_copy(mirror);
    struct error error;
    json_auto_t *resized = adapter_resize(adapter, live, placement, &pods, &error);
    REQUIRE(resized || !is_resizable || edit, error.message);
    if (!resized)
        return;
    json_auto_t *patch = adapter_resize_patch(adapter, live, placement, &pods, &error);
    json_auto_t *patched = patch_json(live, patch, &error);
    REQUIRE(patched, error.message);
    fuzz_require_equal("the patch gives the resized mirror", resized, patched);
    REQUIRE(adapter_resize_generation(patched) == placement->generation, "the stamp follows");
}

static void check_placed(const struct adapter *adapter, json_t *job, const json_t *related,
                         const json_t *input)
{
    json_t *remote = json_is_object(tree_get(input, "remote")) ? tree_get(input, "remote") : NULL;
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
    placement.steering = (struct steering){json_incref(tree_get(input, "steering", "preferred")),
                                           json_incref(tree_get(input, "steering", "barred"))};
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
    check_remaining_work(adapter, mirror, &placement, remote);
    check_resize(adapter, mirror, tree_get(input, "edit"), &demand, &placement, true);
    check_resize(adapter, mirror, tree_get(input, "edit"), &demand, &placement, false);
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
    check_placed(adapter, job, related, input);
    return 0;
}
