#include "common/base/text.h"
#include "tests/unit/adapters/fixtures.h"

#define TARGET "'targetJobs':[{'name':'node'}]"
#define POD                                                                                        \
    "'serviceAccountName':'robot','nodeSelector':{'a':'b'},'tolerations':[{'key':'job'}],'"        \
    "volumes':[{'name':'v','persistentVolumeClaim':{'claimName':'data'}}],'containers':[{'name':'" \
    "node','volumeMounts':[{'name':'v','mountPath':'/v'}]}]"
#define PATCH(manager, jobs)                                                                       \
    "{'manager':'" manager "','trainingRuntimeSpec':{'template':{'spec':{'replicatedJobs':[" jobs  \
    "]}}}}"
#define PATCHED(job, pod) "{'name':'" job "','template':{'spec':{'template':{'spec':{" pod "}}}}}"

static json_t *train_job(const char *members)
{
    SCOPED_FREE char *spec = text_format("{'runtimeRef':{'name':'torch'},%s}", members);
    return fixture_job("TrainJob", spec);
}

/* The pod template of the nodes, in the runtime that travels with the mirror. */
static json_t *rendered_nodes(const json_t *mirror)
{
    json_auto_t *companions = adapter_companions(adapter_of(mirror), mirror);
    const json_t *runtime = tree_get(json_array_get(companions, 0), "object");
    assert_string_equal(tree_string(runtime, "metadata", "name"), "train-a1b2");
    assert_json(tree_get(mirror, "spec", "runtimeRef"),
                "{'apiGroup':'trainer.kubeflow.org','kind':'TrainingRuntime','name':'train-a1b2'}");
    const json_t *job =
        tree_find(path_get(runtime, "spec.template.spec.replicatedJobs"), "name", "node");
    return json_incref(path_get(job, "template.spec.template"));
}

static void all_three_generations_render_alike(void **state)
{
    (void)state;
    static const char *const generations[] = {
        "'podSpecOverrides':[{" TARGET "," POD "}]",
        "'podTemplateOverrides':[{" TARGET ",'spec':{'serviceAccountName':'early'}},{" TARGET
        ",'spec':{" POD "}}]",
        "'runtimePatches':[" PATCH(
            "a.b/one",
            PATCHED("node", "'serviceAccountName':'early'")) "," PATCH("a.b/two",
                                                                       PATCHED("node", POD)) "]",
    };
    json_auto_t *related = fixture_runtimes(false);
    for (size_t index = 0; index < COUNT_OF(generations); index++) {
        json_auto_t *job = train_job(generations[index]);
        struct error error;
        assert_succeeds(adapter_validate(adapter_of(job), job, NULL, &error), &error);
        json_auto_t *mirror = fixture_mirror(job, related, "{}");
        assert_int_equal(json_object_size(tree_get(mirror, "spec")), 2);
        json_auto_t *nodes = rendered_nodes(mirror);
        assert_json(
            tree_get(nodes, "spec"),
            "{'serviceAccountName':'robot','nodeSelector':{'a':'b'},'tolerations':[{'key':'job'}],"
            "'volumes':[{'name':'v','persistentVolumeClaim':{'claimName':'data'}}],'containers':[{'"
            "name':'node','image':'i',"
            "'resources':{'requests':{'cpu':1}},'volumeMounts':[{'name':'v','mountPath':'/"
            "v'}],'env':[{'name':'FERRY_ATTEMPT','value':'2'}]}]}");
        json_auto_t *references = fixture_references(mirror, NULL, NULL);
        assert_json(references, "[{'kind':'ServiceAccount','name':'robot'},{'kind':'"
                                "PersistentVolumeClaim','name':'data'}]");
    }
}

static void bad_overrides_are_refused(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"'podSpecOverrides':[{" TARGET "},{" TARGET "}]",
         "podSpecOverrides[1]: repeats the target job"},
        {"'podSpecOverrides':[{'targetJobs':[{'name':'nod'}]}]", "has no job \"nod\""},
        {"'podSpecOverrides':[{" TARGET ",'initContainers':[{'name':'node'}]}]",
         "no \"node\" among its initContainers"},
        {"'podSpecOverrides':[{" TARGET ",'containers':[{'name':'node','env':[{'name':'A'}]}]}]",
         "use spec.trainer"},
        {"'podSpecOverrides':[{" TARGET ",'nodeSelector':{'a':1}}]",
         "nodeSelector.a: must be a string"},
        {"'podSpecOverrides':[{" TARGET "}],'podTemplateOverrides':[{" TARGET "}]", "only one of"},
        {"'runtimePatches':[" PATCH("a.b/c", PATCHED("node", "") "," PATCHED("node", "")) "]",
         "repeats the target job"},
        {"'runtimePatches':[" PATCH("a.b/c", "") "," PATCH("a.b/c", "") "]", "repeats the manager"},
        {"'trainer':{'env':[{'name':'PET_NNODES','value':'9'}]}", "must not set PET_NNODES"},
        {"'trainer':{'numProcPerNode':'many'}", "auto, cpu or gpu"},
        {"'initializer':{'model':{}}", "no job and container model-initializer"},
    };
    json_auto_t *related = fixture_runtimes(false);
    for (size_t index = 0; index < COUNT_OF(cases); index++)
        fixture_refuse(train_job(cases[index][0]), related, cases[index][1]);
}

static void a_missing_runtime_is_told_apart(void **state)
{
    (void)state;
    json_auto_t *job = fixture_sample("TrainJob");
    struct error error;
    struct demand demand;
    assert_int_equal(adapter_demand(adapter_of(job), job, NULL, &demand, &error), -1);
    assert_int_equal(error.kind, ERROR_NOT_FOUND);
    struct related_key keys[ADAPTER_RELATED_KEYS];
    assert_int_equal(adapter_related_keys(adapter_of(job), job, keys), 3);
    assert_string_equal(keys[1].api_version, "trainer.kubeflow.org/v1alpha1");
    assert_string_equal(keys[1].kind, "ClusterTrainingRuntime");
    assert_null(keys[1].namespace);
    assert_string_equal(keys[1].name, "torch");
    assert_string_equal(keys[2].namespace, "ml");
    assert_null(keys[2].name);
}

static void the_trainer_outranks_the_runtime(void **state)
{
    (void)state;
    json_auto_t *related = fixture_runtimes(true);
    json_auto_t *job =
        train_job("'trainer':{'numNodes':4,'resourcesPerNode':{'limits':{'a/gpu':2}}}");
    fixture_check_sizes(job, related, "data 1/1 node 4/4");
    json_auto_t *merged = fixture_demand(job, related);
    const json_t *nodes = tree_find(tree_get(merged, "podSets"), "name", "node");
    assert_json(tree_get(nodes, "requests"), "{'cpu':'1','a/gpu':'2'}");
    assert_true(tree_is_true(nodes, "startsLater"));
    json_auto_t *mirror = fixture_mirror(job, related, "{}");
    assert_json(path_get(mirror, "spec.trainer.resourcesPerNode"),
                "{'requests':{'cpu':1},'limits':{'a/gpu':2}}");

    tree_set(job, test_json("[{" TARGET "}]"), "spec", "podTemplateOverrides");
    json_auto_t *replaced = fixture_demand(job, related);
    assert_json(tree_get(tree_find(tree_get(replaced, "podSets"), "name", "node"), "requests"),
                "{'a/gpu':'2'}");
}

static void a_flavor_adds_to_the_runtimes_tolerations_once(void **state)
{
    (void)state;
    json_auto_t *related = fixture_runtimes(false);
    json_auto_t *job = fixture_sample("TrainJob");
    for (int attempt = 0; attempt < 3; attempt++) {
        json_auto_t *mirror = fixture_mirror(
            job, related,
            "{'podSets':[{'name':'node','tolerations':[{'key':'runtime'},{'key':'spot'}]}]}");
        json_auto_t *nodes = rendered_nodes(mirror);
        assert_json(tree_get(nodes, "spec", "tolerations"), "[{'key':'runtime'},{'key':'spot'}]");
    }
}

static void auto_outranks_the_runtimes_number_of_processes(void **state)
{
    (void)state;
    json_auto_t *related = fixture_runtimes(false);
    path_set(json_array_get(related, 0), "spec.mlPolicy.torch.numProcPerNode", json_integer(4));
    static const char *const cases[][2] = {
        {"'trainer':{}", "{'numProcPerNode':4}"},
        {"'trainer':{'numProcPerNode':'auto'}", "{}"},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        json_auto_t *job = train_job(cases[index][0]);
        json_auto_t *mirror = fixture_mirror(job, related, "{}");
        json_auto_t *companions = adapter_companions(adapter_of(mirror), mirror);
        assert_json(tree_get(mirror, "spec", "trainer"), "{}");
        assert_json(path_get(json_array_get(companions, 0), "object.spec.mlPolicy.torch"),
                    cases[index][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_three_generations_render_alike),
        cmocka_unit_test(bad_overrides_are_refused),
        cmocka_unit_test(a_missing_runtime_is_told_apart),
        cmocka_unit_test(the_trainer_outranks_the_runtime),
        cmocka_unit_test(a_flavor_adds_to_the_runtimes_tolerations_once),
        cmocka_unit_test(auto_outranks_the_runtimes_number_of_processes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
