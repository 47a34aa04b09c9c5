/* Overrides, as a cluster, a namespace and `ferry submit` use them. */
#include <string.h>

#include "adapters/auxiliary.h"
#include "adapters/overrides.h"
#include "adapters/shipped_files.h"
#include "adapters/submit.h"

#include "tests/unit/adapters/fixtures.h"

#define MASTER "spec.pytorchReplicaSpecs.Master.template"
#define WORKER "spec.pytorchReplicaSpecs.Worker.template"

static void a_cluster_adds_to_the_pods_that_it_aims_at(void **state)
{
    (void)state;
    json_auto_t *job = fixture_sample("PyTorchJob");
    tree_set(fixture_container(job, WORKER),
             test_json("[{'name':'A','valueFrom':{}},{'name':'B','value':'b'}]"), "env");
    json_auto_t *mirror = fixture_mirror(
        job, NULL,
        "{'podSets':[{'name':'worker','nodeSelector':{'pool':'charged'}}],'overrides':["
        "{'podSets':['worker'],'template':{'spec':{'nodeSelector':{'pool':'other','zone':'z'},'"
        "containers':["
        "{'name':'*','env':[{'name':'C','value':'c'},{'name':'A','value':'secret'}]},{'name':'"
        "absent','env':[]}]}}},"
        "{'imageRegistry':'r.example/m'}]}");
    assert_json(path_get(mirror, WORKER ".spec"),
                "{'nodeSelector':{'pool':'charged','zone':'z'},'containers':[{'name':'pytorch',"
                "'image':'r.example/m/"
                "i','resources':{'requests':{'cpu':1}},'env':[{'name':'A','value':'secret'},{'name'"
                ":'B','value':'b'},"
                "{'name':'C','value':'c'},{'name':'FERRY_ATTEMPT','value':'2'}]}]}");
    assert_null(fixture_variable(fixture_container(mirror, MASTER), "C"));
    assert_json(tree_get(mirror, "metadata", "annotations", "ferry.dev/attempt-number"), "'2'");
    assert_null(
        strstr(tree_string(mirror, "metadata", "annotations", "ferry.dev/placement"), "secret"));
}

static void a_registry_replaces_only_a_host(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"python:3", "r.io/m/python:3"},
        {"team/model", "r.io/m/team/model"},
        {"ghcr.io/team/model:1", "r.io/m/team/model:1"},
        {"localhost/a", "r.io/m/a"},
        {"host:5000/a", "r.io/m/a"},
        {"r.io/m/a", "r.io/m/a"},
    };
    json_auto_t *job = fixture_sample("Job");
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        tree_set_string(fixture_container(job, "spec.template"), cases[index][0], "image");
        json_auto_t *mirror =
            fixture_mirror(job, NULL, "{'overrides':[{'imageRegistry':'r.io/m'}]}");
        assert_string_equal(tree_string(fixture_container(mirror, "spec.template"), "image"),
                            cases[index][1]);
    }
}

static void a_cluster_may_not_change_the_charge(void **state)
{
    (void)state;
    static const struct field table[] = {{"overrides", FIELD_OBJECT, FIELD_LIST, override_fields,
                                          .check = overrides_check_free_of_charge},
                                         {0}};
    json_auto_t *spec = test_json("{'overrides':[{'template':" TEMPLATE("*") "}]}");
    struct error error;
    assert_int_equal(fields_check(spec, "spec", table, NULL, &error), -1);
    assert_contains(error.message, "spec.overrides[0]: must not set resources");
}

static void a_flag_outranks_the_manifest_which_outranks_the_defaults(void **state)
{
    (void)state;
    json_auto_t *defaults = test_json(
        "[{'apiVersion':'ferry.dev/"
        "v1','kind':'JobDefaults','spec':{'labels':{'a':'default','b':'default'},"
        "'overrides':[{'template':{'spec':{'serviceAccountName':'default','priorityClassName':'"
        "default','containers':[{'name':'*',"
        "'image':'default','env':[{'name':'A','value':'default'},{'name':'B','value':'default'},{'"
        "name':'C','value':'default'}],"
        "'resources':{'requests':{'cpu':'9','memory':'9Gi','ephemeral-storage':'1Gi'}}}]}}}]}}]");
    json_t *object = json_array_get(defaults, 0);
    struct error error;
    assert_succeeds(auxiliary_kind_of(object)->validate(object, NULL, NULL, &error), &error);
    json_auto_t *job = fixture_job(
        "Job",
        "{'template':{'spec':{'serviceAccountName':'manifest','containers':[{'command':['a','b'],"
        "'args':['c'],'tty':true,'env':[{'name':'A','value':'manifest'},{'name':'B','value':'"
        "manifest'}],"
        "'resources':{'limits':{'cpu':1,'memory':'1Gi','amd.com/"
        "gpu':1}}},{'name':'side','image':'s'}]}}}");
    tree_set_string(job, "manifest", "metadata", "labels", "a");
    json_auto_t *environment = test_json("{'A':'flag'}");
    json_auto_t *command = test_json("['x']");
    const struct submit_flags flags = {
        .cpu = "2", .gpus = "0", .environment = environment, .command = command};
    assert_succeeds(submit_apply_flags(adapter_of(job), job, &flags, &error), &error);
    for (int round = 0; round < 2; round++) {
        assert_succeeds(submit_apply_defaults(adapter_of(job), job, defaults, &error), &error);
        assert_json(tree_get(job, "metadata", "labels"), "{'a':'manifest','b':'default'}");
        assert_json(path_get(job, "spec.template.spec"),
                    "{'restartPolicy':'Never','serviceAccountName':'manifest',"
                    "'priorityClassName':'default','containers':[{'name':'main','image':'default','"
                    "command':['x'],'tty':true,"
                    "'env':[{'name':'A','value':'flag'},{'name':'B','value':'manifest'},{'name':'C'"
                    ",'value':'default'}],"
                    "'resources':{'limits':{'cpu':'2','memory':'1Gi'},'requests':{'cpu':'2','"
                    "ephemeral-storage':'1Gi'}}},"
                    "{'name':'side','image':'s'}]}");
    }
}

static void flags_alone_make_a_job_that_carries_its_files(void **state)
{
    (void)state;
    json_auto_t *job = submit_new_job();
    json_auto_t *files = test_json("{'train.py':'print(1)','lib/__init__.py':''}");
    const struct submit_flags flags = {
        .name = "n", .image = "i", .nodes = 3, .gpus = "8", .files = files};
    struct error error;
    assert_succeeds(submit_apply_flags(adapter_of(job), job, &flags, &error), &error);
    assert_succeeds(adapter_validate(adapter_of(job), job, NULL, &error), &error);
    fixture_check_sizes(job, NULL, "master 1/1 worker 2/2");
    assert_json(path_get(job, "spec.pytorchReplicaSpecs.Worker.restartPolicy"), "'Never'");
    json_auto_t *mirror = fixture_mirror(job, NULL, "{}");
    json_auto_t *shipped = shipped_files_of_pod(path_get(mirror, WORKER));
    assert_true(json_equal(shipped, files));
    assert_non_null(tree_find(tree_get(fixture_container(mirror, WORKER), "volumeMounts"),
                              "mountPath", "/workspace/train.py"));

    assert_succeeds(
        submit_apply_flags(adapter_of(job), job, &(struct submit_flags){.nodes = 1}, &error),
        &error);
    fixture_check_sizes(job, NULL, "master 1/1");
}

static void files_stay_small_and_inside_the_folder(void **state)
{
    (void)state;
    static const char *const paths[] = {"../a", "/etc/a", "a/../../b", "", "a/"};
    json_auto_t *job = fixture_sample("Job");
    for (size_t index = 0; index < COUNT_OF(paths); index++) {
        tree_set(job, json_sprintf("{\"%s\":\"\"}", paths[index]), "metadata", "annotations",
                 ANNOTATION_FILES);
        fixture_refuse(json_incref(job), NULL, "must be a relative path");
    }
    json_auto_t *fresh = fixture_sample("Job");
    json_auto_t *files =
        json_pack("{s:o}", "big", json_sprintf("%0*d", SHIPPED_FILES_SIZE_LIMIT, 0));
    struct error error;
    assert_int_equal(shipped_files_add(fresh, files, &error), -1);
    assert_contains(error.message, "96 KiB");
}

static void the_command_goes_to_whatever_starts_the_work(void **state)
{
    (void)state;
    json_auto_t *command = json_pack("[s, s, s]", "python", "it's", "$HOME");
    const struct submit_flags flags = {.command = command};
    struct error error;
    json_auto_t *ray = fixture_sample("RayJob");
    assert_succeeds(submit_apply_flags(adapter_of(ray), ray, &flags, &error), &error);
    assert_string_equal(tree_string(ray, "spec", "entrypoint"), "python 'it'\\''s' '$HOME'");
    json_auto_t *mpi = fixture_sample("MPIJob");
    assert_succeeds(submit_apply_flags(adapter_of(mpi), mpi, &flags, &error), &error);
    assert_non_null(
        tree_get(fixture_container(mpi, "spec.mpiReplicaSpecs.Launcher.template"), "command"));
    assert_null(
        tree_get(fixture_container(mpi, "spec.mpiReplicaSpecs.Worker.template"), "command"));
}

static void each_reference_is_listed_once(void **state)
{
    (void)state;
    json_auto_t *job = fixture_valid(
        "Job", "{'template':{'spec':{'restartPolicy':'Never','serviceAccountName':'default',"
               "'imagePullSecrets':[{'name':'pull'}],'volumes':[{'name':'a','secret':{'secretName':"
               "'s','optional':true}},"
               "{'name':'b','projected':{'sources':[{'configMap':{'name':'m','optional':true}}]}}],"
               "'containers':[{'name':'c','image':'i','envFrom':[{'secretRef':{'name':'s'}}]}]}}}");
    json_auto_t *references = fixture_references(job, NULL, NULL);
    assert_json(references,
                "[{'kind':'Secret','name':'s'},{'kind':'ConfigMap','name':'m','optional':true},"
                "{'kind':'Secret','name':'pull','optional':true}]");
    json_auto_t *overrides = test_json("[{'template':{'spec':{'serviceAccountName':'local'}}}]");
    json_auto_t *there = fixture_references(job, NULL, overrides);
    assert_json(tree_find(there, "kind", "ServiceAccount"),
                "{'kind':'ServiceAccount','name':'local'}");
}

static void a_default_never_replaces_a_label_whatever_its_key(void **state)
{
    (void)state;
    json_auto_t *defaults = test_json(
        "[{'kind':'JobDefaults','spec':{'overrides':[{'template':%s}]}}]",
        "{'metadata':{'labels':{'env':'d','name':'d','resources':'d','containers':'d','new':'d'}},"
        "'spec':{'nodeSelector':{'env':'d'},'os':{'name':'d'},"
        "'containers':[{'name':'*','resources':{'claims':[{'name':'d'}]}}]}}");
    const char *own = "{'env':'j','name':'j','resources':'j','containers':'j','new':'d'}";
    json_auto_t *job = fixture_sample("Job");
    json_t *template = tree_get(job, "spec", "template");
    tree_set(template, test_json("%s", own), "metadata", "labels");
    tree_remove(template, "metadata", "labels", "new");
    tree_set_string(template, "j", "spec", "nodeSelector", "env");
    tree_set_string(template, "j", "spec", "os", "name");
    tree_set(fixture_container(template, NULL), test_json("[{'name':'j'}]"), "resources", "claims");
    json_auto_t *spec = json_deep_copy(tree_get(template, "spec"));
    struct error error;
    assert_succeeds(submit_apply_defaults(adapter_of(job), job, defaults, &error), &error);
    assert_json(tree_get(template, "metadata", "labels"), own);
    assert_true(json_equal(tree_get(template, "spec"), spec));
}

static void a_star_reaches_a_container_without_a_name(void **state)
{
    (void)state;
    json_auto_t *defaults =
        test_json("[{'kind':'JobDefaults','spec':{'overrides':[{'template':%s}]}}]", TEMPLATE("*"));
    json_auto_t *job =
        fixture_job("Service", "{'template':{'spec':{'containers':[{'image':'own'}]}}}");
    struct error error;
    assert_succeeds(submit_apply_defaults(adapter_of(job), job, defaults, &error), &error);
    assert_json(fixture_container(job, "spec.template"),
                "{'image':'own','resources':{'requests':{'cpu':1}}}");
}

static void more_nodes_leave_a_work_queue_one(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"{'parallelism':2}", "{'parallelism':4}"},
        {"{}", "{'parallelism':4,'completions':4}"},
        {"{'parallelism':2,'completions':9}", "{'parallelism':4,'completions':9}"},
        {"{'parallelism':2,'completionMode':'Indexed'}",
         "{'parallelism':4,'completions':4,'completionMode':'Indexed'}"},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        json_auto_t *job = fixture_job("Job", cases[index][0]);
        const struct submit_flags flags = {.nodes = 4};
        struct error error;
        assert_succeeds(submit_apply_flags(adapter_of(job), job, &flags, &error), &error);
        tree_remove(job, "spec", "template");
        assert_json(tree_get(job, "spec"), cases[index][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cluster_adds_to_the_pods_that_it_aims_at),
        cmocka_unit_test(a_registry_replaces_only_a_host),
        cmocka_unit_test(a_cluster_may_not_change_the_charge),
        cmocka_unit_test(a_flag_outranks_the_manifest_which_outranks_the_defaults),
        cmocka_unit_test(flags_alone_make_a_job_that_carries_its_files),
        cmocka_unit_test(files_stay_small_and_inside_the_folder),
        cmocka_unit_test(the_command_goes_to_whatever_starts_the_work),
        cmocka_unit_test(each_reference_is_listed_once),
        cmocka_unit_test(a_default_never_replaces_a_label_whatever_its_key),
        cmocka_unit_test(a_star_reaches_a_container_without_a_name),
        cmocka_unit_test(more_nodes_leave_a_work_queue_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
