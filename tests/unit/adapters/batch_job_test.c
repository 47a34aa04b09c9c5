/* Job, and through it the rules for pod templates that all kinds share. */
#include "common/base/text.h"
#include "tests/unit/adapters/fixtures.h"

static json_t *job_with_resources(int parallelism, const char *resources)
{
    SCOPED_FREE char *spec =
        text_format("{'parallelism':%d,'template':{'spec':{'restartPolicy':'Never',"
                    "'containers':[{'name':'c','image':'i','resources':%s}]}}}",
                    parallelism, resources);
    return fixture_job("Job", spec);
}

static void invalid_jobs_are_refused_by_field(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"{'template':" TEMPLATE("c") "}", "restartPolicy: is required"},
        {"{'template':" TEMPLATE_WITH("c", ",'restartPolicy':'Always'") "}", "Never or OnFailure"},
        {"{'template':{'spec':{'containers':[{'name':'c'}]}}}", "containers[0].image: is required"},
        {"{'template':" TEMPLATE_WITH("c", ",'initContainers':[{'name':'c','image':'i'}]") "}",
         "two containers"},
        {"{'parallelism':2,'completionMode':'Indexed'," JOB_TEMPLATE "}", "spec.completions"},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++)
        fixture_refuse(fixture_job("Job", cases[index][0]), NULL, cases[index][1]);
}

static void impossible_resources_are_refused(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"{'requests':{'cpu':'10P'}}", "requests.cpu: \"10P\" is too large"},
        {"{'requests':{'memory':'1e40'}}", "too large"},
        {"{'requests':{'memory':'1Ei'}}", "all pods is too large"},
        {"{'requests':{'cpu':2},'limits':{'cpu':1}}", "must not be above its limit"},
        {"{'requests':{'a/b':1},'limits':{'a/b':2}}", "must equal its limit"},
        {"{'limits':{'a/b':0.5}}", "whole number"},
        {"{'limits':{'gpu':1}}", "did you mean \"nvidia.com/gpu\""},
        {"{'limits':{'memroy':1}}", "did you mean \"memory\""},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++)
        fixture_refuse(job_with_resources(8, cases[index][0]), NULL, cases[index][1]);

    json_t *two_sets = fixture_sample("PyTorchJob");
    TREE_EACH_MEMBER (role, replica, tree_get(two_sets, "spec", "pytorchReplicaSpecs"))
        tree_set_string(fixture_container(replica, "template"), "3Ei", "resources", "requests",
                        "memory");
    fixture_refuse(two_sets, NULL,
                   "Worker.template: the sum of the requests of all pods is too large");
}

static void misspellings_are_named_and_newer_fields_pass(void **state)
{
    (void)state;
    json_auto_t *job =
        fixture_job("Job", "{'paralelism':2,'template':{'spec':{'restartPolicy':'Never',"
                           "'nodeSelecter':{},'hostIPC':true,'workloadRef':{'name':'w'},"
                           "'containers':[{'name':'c','image':'i','resources':{'limit':{},'"
                           "requests':{'cpu':0.5}}}]}}}");
    SCOPED(findings_release) struct findings findings = {0};
    struct error error;
    assert_succeeds(adapter_validate(adapter_of(job), job, &findings, &error), &error);
    SCOPED_FREE char *unknown = tree_dump(findings.unknown_fields);
    assert_int_equal(json_array_size(findings.unknown_fields), 3);
    assert_contains(unknown, "spec.paralelism");
    assert_contains(unknown, "spec.template.spec.nodeSelecter");
    assert_contains(unknown, "spec.template.spec.containers[0].resources.limit");
    assert_non_null(path_get(job, "spec.template.spec.workloadRef"));
    assert_json(tree_get(fixture_container(job, "spec.template"), "resources"),
                "{'requests':{'cpu':'500m'}}");
}

static void limits_fill_requests_before_namespace_defaults(void **state)
{
    (void)state;
    json_auto_t *related = test_json(
        "[{'kind':'LimitRange','metadata':{'name':'r'},'spec':{'limits':[{'type':'Container',"
        "'defaultRequest':{'cpu':'1'},'default':{'memory':'2Gi'},'max':{'cpu':'4'}}]}}]");
    json_auto_t *job = job_with_resources(1, "{'limits':{'cpu':3}}");
    json_auto_t *demand = fixture_demand(job, related);
    assert_json(tree_get(json_array_get(tree_get(demand, "podSets"), 0), "requests"),
                "{'cpu':'3','memory':'2Gi'}");
    json_auto_t *mirror = fixture_mirror(job, related, "{}");
    assert_json(tree_get(fixture_container(mirror, "spec.template"), "resources"),
                "{'limits':{'cpu':3,'memory':'2Gi'},'requests':{'cpu':3,'memory':'2Gi'}}");
    fixture_refuse(job_with_resources(1, "{'limits':{'cpu':5}}"), related, "with LimitRange r");
    fixture_refuse(job_with_resources(1, "{'requests':{'memory':'3Gi'}}"), related,
                   "above its limit");

    const char *stale = "{'podSets':[{'name':'main','requests':{'cpu':'3'}}]}";
    struct error error;
    assert_null(fixture_try_mirror(job, related, stale, &error));
    assert_contains(error.message, "more memory than it was charged for");
}

static void the_demand_says_where_pods_may_go(void **state)
{
    (void)state;
    json_auto_t *job = fixture_valid(
        "Job", "{'parallelism':5,'completions':2,'template':" TEMPLATE_WITH(
                   "c", ",'restartPolicy':'Never','nodeName':'n','priorityClassName':'p','"
                        "nodeSelector':{'a':'b'},'tolerations':[{'key':'t'}],"
                        "'affinity':{'nodeAffinity':{'"
                        "requiredDuringSchedulingIgnoredDuringExecution':{'nodeSelectorTerms':"
                        "[{'matchExpressions':[{'key':'k','operator':'Exists'}]}]}}}") "}");
    tree_set_string(job, "block", "metadata", "annotations",
                    "kai.scheduler/topology-preferred-placement");
    tree_set_string(job, "rack", "spec", "template", "metadata", "annotations",
                    "kueue.x-k8s.io/podset-required-topology");
    json_auto_t *demand = fixture_demand(job, NULL);
    assert_json(demand,
                "{'priorityClass':'p','topology':{'level':'block','required':false},'podSets':[{'"
                "name':'main',"
                "'count':2,'minCount':2,'requests':{'cpu':'1'},'nodeSelector':{'a':'b'},'"
                "tolerations':[{'key':'t'},{'operator':'Exists','effect':'NoSchedule'}],"
                "'topology':{'level':'rack','required':true},'nodeSelectorTerms':[{'"
                "matchExpressions':[{'key':'k','operator':'Exists'}],"
                "'matchFields':[{'key':'metadata.name','operator':'In','values':['n']}]}]}]}");
}

static void a_mirror_is_shrunk_and_loses_what_a_server_generated(void **state)
{
    (void)state;
    json_auto_t *job = fixture_valid(
        "Job", "{'parallelism':8,'completions':20,'selector':{'matchLabels':{}}," JOB_TEMPLATE "}");
    tree_set_string(job, "2", "metadata", "annotations", "kueue.x-k8s.io/job-min-parallelism");
    tree_set_string(job, "u", "spec", "template", "metadata", "labels", "controller-uid");
    fixture_check_sizes(job, NULL, "main 2/8");
    json_auto_t *mirror = fixture_mirror(job, NULL, "{'podSets':[{'name':'main','count':3}]}");
    assert_null(path_get(mirror, "spec.template.metadata.labels.controller-uid"));
    tree_remove(mirror, "spec", "template");
    assert_json(tree_get(mirror, "spec"), "{'parallelism':3,'completions':20,'suspend':false}");
    tree_set_string(job, "9", "metadata", "annotations", "kueue.x-k8s.io/job-min-parallelism");
    fixture_refuse(json_incref(job), NULL, "from 1 to the job's 8 pods");
}

static void the_status_obeys_an_api_server_across_attempts(void **state)
{
    (void)state;
    json_auto_t *job = fixture_sample("Job");
    json_auto_t *first = test_json(
        "{'startTime':'2030-01-02T00:00:00Z','active':2,'ready':3,'failed':1,'succeeded':2,"
        "'uncountedTerminatedPods':{'failed':['u']},'conditions':[{'type':'FailureTarget','status':"
        "'True'}]}");
    fixture_translate(job, (struct adapter_view){JOB_RUNNING, .remote = first});
    assert_json(
        tree_get(job, "status"),
        "{'startTime':'2030-01-02T00:00:00Z','active':2,'ready':2,'failed':1,'succeeded':2}");
    fixture_translate(job, (struct adapter_view){.state = JOB_PENDING});
    json_auto_t *before = json_deep_copy(tree_get(job, "status"));
    json_auto_t *second =
        test_json("{'startTime':'2030-01-01T00:00:00Z','completionTime':'2030-01-01T01:00:00Z',"
                  "'active':1,'failed':2,'succeeded':1}");
    fixture_translate(job, (struct adapter_view){JOB_SUCCEEDED, second, .before = before});
    fixture_check_conditions(tree_get(job, "status"),
                             "Suspended=False SuccessCriteriaMet=True Complete=True");
    json_auto_t *ended = json_deep_copy(tree_get(job, "status"));
    fixture_translate(job, (struct adapter_view){.state = JOB_FAILED});
    assert_true(json_equal(ended, tree_get(job, "status")));
    tree_remove(ended, "conditions");
    assert_json(ended, "{'startTime':'2030-01-02T00:00:00Z','completionTime':'2030-01-02T00:00:00Z'"
                       ",'ready':0,'failed':3,'succeeded':2}");

    json_auto_t *unstarted = fixture_sample("Job");
    fixture_translate(unstarted, (struct adapter_view){.state = JOB_FAILED});
    fixture_check_conditions(tree_get(unstarted, "status"), "FailureTarget=True Failed=True");
    assert_non_null(tree_get(unstarted, "status", "startTime"));
}

#define DECIDED(type, reason)                                                                      \
    "'terminating':1,'conditions':[{'type':'" type "','status':'True','reason':'" reason "'}]"

static void a_mirror_has_finished_once_its_outcome_is_decided(void **state)
{
    (void)state;
    static const struct {
        const char *status, *reason, *conditions, *count;
        enum job_state state;
    } cases[] = {
        {"'succeeded':1,'uncountedTerminatedPods':{'succeeded':['u']}," DECIDED(
             "SuccessCriteriaMet", "SuccessPolicy"),
         "SuccessPolicy", "SuccessCriteriaMet=True Complete=True", "succeeded", JOB_SUCCEEDED},
        {"'failed':1,'uncountedTerminatedPods':{'failed':['u']}," DECIDED("FailureTarget",
                                                                          "DeadlineExceeded"),
         "DeadlineExceeded", "FailureTarget=True Failed=True", "failed", JOB_FAILED},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        json_auto_t *job = fixture_sample("Job");
        json_auto_t *mirror = test_json("{'status':{%s}}", cases[index].status);
        struct adapter_observation seen = adapter_observe_mirror(adapter_of(job), mirror);
        assert_int_equal(seen.state, cases[index].state);
        assert_string_equal(seen.reason, cases[index].reason);
        /* An origin with such a status has yet to be given the rest. */
        assert_int_equal(adapter_observe(adapter_of(job), mirror).state, JOB_RUNNING);

        fixture_translate(job,
                          (struct adapter_view){seen.state, .remote = tree_get(mirror, "status")});
        const json_t *status = tree_get(job, "status");
        fixture_check_conditions(status, cases[index].conditions);
        TREE_EACH_ITEM (condition, tree_get(status, "conditions"))
            assert_string_equal(tree_string(condition, "reason"), cases[index].reason);
        assert_int_equal(tree_integer(status, 0, cases[index].count), 2);
        assert_null(tree_get(status, "terminating"));
        assert_int_equal(tree_get(status, "completionTime") != NULL, seen.state == JOB_SUCCEEDED);
    }
}

static void completions_shrink_only_if_they_equal_parallelism(void **state)
{
    (void)state;
    json_auto_t *job = fixture_valid("Job", "{'parallelism':8,'completions':8," JOB_TEMPLATE "}");
    tree_set(job,
             test_json("{'kueue.x-k8s.io/job-min-parallelism':'2',"
                       "'kueue.x-k8s.io/job-completions-equal-parallelism':'true'}"),
             "metadata", "annotations");
    struct error error;
    assert_succeeds(adapter_validate(adapter_of(job), job, NULL, &error), &error);
    json_auto_t *mirror = fixture_mirror(job, NULL, "{'podSets':[{'name':'main','count':3}]}");
    assert_json(tree_get(mirror, "spec", "completions"), "3");
    tree_set(job, json_integer(100), "spec", "completions");
    fixture_refuse(json_incref(job), NULL, "spec.completions: must equal parallelism");
}

static void a_node_affinity_that_no_worker_accepts_is_refused(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"{'matchExpressions':[{'key':'a','operator':'In'}]}",
         "nodeSelectorTerms[0].matchExpressions[0]: In needs"},
        {"{'matchExpressions':[{'key':'a','operator':'Gt','values':['x']}]}", "an integer"},
        {"{'matchFields':[{'key':'spec.zone','operator':'In','values':['a']}]}", "metadata.name"},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        json_t *job = fixture_sample("Job");
        tree_set(job, test_json("[%s]", cases[index][0]), "spec", "template", "spec", "affinity",
                 "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution",
                 "nodeSelectorTerms");
        fixture_refuse(job, NULL, cases[index][1]);
    }
}

static void a_pod_is_never_forgotten_without_its_kubelets_word(void **state)
{
    (void)state;
    for (int seconds = 0; seconds <= 2; seconds++) {
        json_auto_t *job = fixture_sample("Job");
        tree_set(job, json_integer(seconds), "spec", "template", "spec",
                 "terminationGracePeriodSeconds");
        json_auto_t *mirror = fixture_mirror(job, NULL, "{}");
        assert_int_equal(
            tree_integer(mirror, -1, "spec", "template", "spec", "terminationGracePeriodSeconds"),
            seconds ? seconds : 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(invalid_jobs_are_refused_by_field),
        cmocka_unit_test(impossible_resources_are_refused),
        cmocka_unit_test(misspellings_are_named_and_newer_fields_pass),
        cmocka_unit_test(limits_fill_requests_before_namespace_defaults),
        cmocka_unit_test(the_demand_says_where_pods_may_go),
        cmocka_unit_test(a_mirror_is_shrunk_and_loses_what_a_server_generated),
        cmocka_unit_test(the_status_obeys_an_api_server_across_attempts),
        cmocka_unit_test(a_mirror_has_finished_once_its_outcome_is_decided),
        cmocka_unit_test(completions_shrink_only_if_they_equal_parallelism),
        cmocka_unit_test(a_node_affinity_that_no_worker_accepts_is_refused),
        cmocka_unit_test(a_pod_is_never_forgotten_without_its_kubelets_word),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
