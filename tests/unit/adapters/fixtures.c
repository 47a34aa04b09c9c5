#include "tests/unit/adapters/fixtures.h"

#include "adapters/auxiliary.h"
#include "common/base/clock.h"
#include "common/base/text.h"

#define RAY_CLUSTER                                                                                \
    "'headGroupSpec':{'template':" TEMPLATE("head") "},'workerGroupSpecs':[{'groupName':'g','"     \
                                                    "replicas':2,'template':" TEMPLATE(            \
                                                        "worker") "}]"

static const char *const samples[][2] = {
    {"PyTorchJob",
     "{'pytorchReplicaSpecs':{" ROLE("Master", 1, "pytorch") "," ROLE("Worker", 2, "pytorch") "}}"},
    {"TFJob",
     "{'tfReplicaSpecs':{" ROLE("PS", 1, "tensorflow") "," ROLE("Worker", 2, "tensorflow") "}}"},
    {"XGBoostJob",
     "{'xgbReplicaSpecs':{" ROLE("Master", 1, "xgboost") "," ROLE("Worker", 2, "xgboost") "}}"},
    {"PaddleJob", "{'paddleReplicaSpecs':{" ROLE("Worker", 3, "paddle") "}}"},
    {"JAXJob", "{'jaxReplicaSpecs':{" ROLE("Worker", 3, "jax") "}}"},
    {"MPIJob", "{'mpiReplicaSpecs':{" ROLE("Launcher", 1, "l") "," ROLE("Worker", 2, "w") "}}"},
    {"Job", "{'parallelism':3," JOB_TEMPLATE "}"},
    {"JobSet",
     "{'replicatedJobs':[{'name':'w','replicas':3,'template':{'spec':{" JOB_TEMPLATE "}}}]}"},
    {"TrainJob", "{'runtimeRef':{'name':'torch'},'trainer':{'numNodes':3}}"},
    {"RayCluster", "{" RAY_CLUSTER "}"},
    {"RayJob",
     "{'submissionMode':'HTTPMode','shutdownAfterJobFinishes':true,'rayClusterSpec':{" RAY_CLUSTER
     "}}"},
    {"Deployment", "{'replicas':3,'selector':{},'template':" TEMPLATE("c") "}"},
    {"Service", "{'template':{'metadata':{'annotations':{'autoscaling.knative.dev/max-scale':'3'}},"
                "'spec':{'containers':[{'image':'i','resources':{'requests':{'cpu':1}}}]}}}"},
    {"Flock",
     "{'lead':" TEMPLATE("c") ",'wings':[{'name':'left','size':2,'pod':" TEMPLATE("c") "}]}"},
};

const struct adapter_stamp fixture_stamp = {"a1b2", 2, "m1"};

json_t *fixture_job(const char *kind, const char *spec)
{
    size_t index = 0;
    while (index + 1 < adapter_count() && !text_equal(adapter_kind(adapter_at(index))->kind, kind))
        index++;
    return test_json("{'apiVersion':'%s','kind':'%s','spec':%s,'metadata':{'name':'train','"
                     "namespace':'ml','uid':'u1'}}",
                     adapter_kind(adapter_at(index))->api_version, kind, spec);
}

json_t *fixture_valid(const char *kind, const char *spec)
{
    json_t *job = fixture_job(kind, spec);
    struct error error;
    assert_succeeds(adapter_validate(adapter_of(job), job, NULL, &error), &error);
    return job;
}

json_t *fixture_sample(const char *kind)
{
    for (size_t index = 0; index < COUNT_OF(samples); index++)
        if (text_equal(samples[index][0], kind))
            return fixture_valid(kind, samples[index][1]);
    fail_msg("the kind %s needs a sample", kind);
    return NULL;
}

#define STEP(name, step, pod)                                                                      \
    "'name':'" name                                                                                \
    "','template':{'metadata':{'labels':{'trainer.kubeflow.org/trainjob-ancestor-step':'" step     \
    "'}},'spec':{'template':" pod "}}"

json_t *fixture_runtimes(bool with_initializer)
{
    json_t *runtime = test_json(
        "{'apiVersion':'trainer.kubeflow.org/"
        "v1alpha1','kind':'ClusterTrainingRuntime','metadata':{'name':'torch'},"
        "'spec':{'mlPolicy':{'numNodes':1,'torch':{}},'template':{'spec':{'ttlSecondsAfterFinished'"
        ":0,"
        "'replicatedJobs':[%s" STEP(
            "node", "trainer",
            TEMPLATE_WITH("node", ",'tolerations':[{'key':'runtime'}]")) "}]}}}}",
        with_initializer ? "{" STEP("data", "dataset-initializer",
                                    TEMPLATE("dataset-initializer")) "},{'dependsOn':[{'name':'"
                                                                     "data','status':'Complete'}],"
                         : "{");
    struct error error;
    assert_succeeds(auxiliary_kind_of(runtime)->validate(runtime, NULL, NULL, &error), &error);
    return json_pack("[o]", runtime);
}

json_t *fixture_definition(void)
{
    return test_json(
        "{'apiVersion':'ferry.dev/v1','kind':'JobKind','metadata':{'name':'flocks.example.com'},"
        "'spec':{'group':'example.com','version':'v1','kind':'Flock','plural':'flocks','suspend':'"
        "spec.paused',"
        "'ttlSecondsAfterFinished':'spec.keep','podSets':[{'name':'lead','template':'spec.lead'},"
        "{'forEach':'spec.wings','template':'pod','count':'size'}],"
        "'running':{'path':'status.state.phase','values':['Flying','Landing']},"
        "'succeeded':{'path':'status.state.phase','values':['Landed']},'failed':{'condition':'Lost'"
        "}}}");
}

void fixture_refuse(json_t *job, const json_t *related, const char *expected)
{
    struct error error = {0};
    struct demand demand;
    if (adapter_validate(adapter_of(job), job, NULL, &error) == 0)
        assert_int_equal(adapter_demand(adapter_of(job), job, related, &demand, &error), -1);
    assert_contains(error.message, expected);
    json_decref(job);
}

json_t *fixture_demand(const json_t *job, const json_t *related)
{
    struct error error;
    SCOPED(demand_release) struct demand demand = {0};
    assert_succeeds(adapter_demand(adapter_of(job), job, related, &demand, &error), &error);
    return demand_encode(&demand);
}

json_t *fixture_references(const json_t *job, const json_t *related, const json_t *overrides)
{
    struct error error;
    SCOPED(needs_release) struct needs needs = {0};
    assert_succeeds(
        adapter_references_with(adapter_of(job), job, related, overrides, &needs, &error), &error);
    return needs_encode(&needs);
}

void fixture_check_sizes(const json_t *job, const json_t *related, const char *expected)
{
    json_auto_t *demand = fixture_demand(job, related);
    SCOPED(buffer_release) struct buffer text = {0};
    TREE_EACH_ITEM (set, tree_get(demand, "podSets"))
        buffer_format(&text, "%s%s %d/%d", set_index ? " " : "", tree_string(set, "name"),
                      (int)tree_integer(set, -1, "minCount"), (int)tree_integer(set, -1, "count"));
    assert_string_equal(buffer_text(&text), expected);
}

json_t *fixture_try_mirror(const json_t *job, const json_t *related, const char *placement,
                           struct error *error)
{
    json_auto_t *before = json_deep_copy(job);
    json_auto_t *encoded = test_json("%s", placement);
    TREE_EACH_ITEM (set, tree_get(encoded, "podSets")) {
        json_auto_t *demand = fixture_demand(job, related);
        const json_t *asked =
            tree_find(tree_get(demand, "podSets"), "name", tree_string(set, "name"));
        for (const char *const *key = TREE_PATH("count", "requests"); *key; key++)
            if (!tree_get(set, *key))
                tree_set(set, json_incref(tree_get(asked, *key)), *key);
    }
    SCOPED(placement_release) struct placement placed = placement_decode(encoded);
    json_t *mirror = adapter_mirror(adapter_of(job), job, related, &placed, &fixture_stamp, error);
    assert_true(json_equal(job, before));
    return mirror;
}

json_t *fixture_mirror(const json_t *job, const json_t *related, const char *placement)
{
    struct error error;
    json_t *mirror = fixture_try_mirror(job, related, placement, &error);
    assert_succeeds(mirror ? 0 : -1, &error);
    return mirror;
}

json_t *fixture_container(const json_t *object, const char *template_path)
{
    const json_t *template = template_path ? path_get(object, template_path) : object;
    return json_array_get(tree_get(template, "spec", "containers"), 0);
}

const char *fixture_variable(const json_t *container, const char *name)
{
    return json_string_value(
        tree_get(tree_find(tree_get(container, "env"), "name", name), "value"));
}

void fixture_translate(json_t *origin, struct adapter_view view)
{
    tree_set(origin, adapter_translate_status(adapter_of(origin), origin, &view), "status");
    view.now += CLOCK_HOUR;
    json_auto_t *later = adapter_translate_status(adapter_of(origin), origin, &view);
    SCOPED_FREE char *first = tree_dump_canonical(tree_get(origin, "status"));
    SCOPED_FREE char *second = tree_dump_canonical(later);
    assert_string_equal(first, second);
}

void fixture_check_conditions(const json_t *status, const char *expected)
{
    SCOPED(buffer_release) struct buffer text = {0};
    TREE_EACH_ITEM (condition, tree_get(status, "conditions"))
        buffer_format(&text, "%s%s=%s", condition_index ? " " : "", tree_string(condition, "type"),
                      tree_string(condition, "status"));
    assert_string_equal(buffer_text(&text), expected);
}
