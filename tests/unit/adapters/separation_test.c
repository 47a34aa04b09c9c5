/* Which of a job's pods may not share a node, as a demand says. */
#include <stdlib.h>

#include "common/base/text.h"
#include "tests/unit/adapters/fixtures.h"

#define TERM_WITH(more) "{'topologyKey':'kubernetes.io/hostname'," more "}"
#define TERM(labels) TERM_WITH("'labelSelector':{'matchLabels':{" labels "}}")
#define BY_KEYS(member, key) TERM_WITH("'labelSelector':{},'" member "':['" key "']")
#define AVOIDS(terms)                                                                              \
    "'affinity':{'podAntiAffinity':{'requiredDuringSchedulingIgnoredDuringExecution':[" terms "]}" \
    "}"
#define PORTS(list) "'containers':[{'name':'c','image':'i','ports':[" list "]}]"

/* Gives every template in `value` the label app=x and these members of its spec. */
static void edit_templates(json_t *value, json_t *members)
{
    if (tree_get(value, "spec", "containers")) {
        tree_set_string(value, "x", "metadata", "labels", "app");
        json_object_update(tree_get(value, "spec"), members);
        return;
    }
    TREE_EACH_MEMBER (key, member, value)
        edit_templates(member, members);
    TREE_EACH_ITEM (item, value)
        edit_templates(item, members);
}

/* By the names of the sets that have one. */
static json_t *separations_of(json_t *job, const char *members)
{
    json_auto_t *more = test_json("{%s}", members);
    json_auto_t *runtimes = fixture_runtimes(false);
    edit_templates(job, more);
    edit_templates(runtimes, more);
    json_auto_t *demand = fixture_demand(job, runtimes);
    json_t *found = json_object();
    TREE_EACH_ITEM (set, tree_get(demand, "podSets"))
        tree_set(found, json_incref(tree_get(set, "separation")), tree_string(set, "name"));
    return found;
}

static void check_job(json_t *job, const char *members, const char *expected)
{
    json_auto_t *found = separations_of(job, members);
    json_decref(job);
    assert_json(found, expected);
}

static void check(const char *kind, const char *members, const char *expected)
{
    check_job(fixture_sample(kind), members, expected);
}

#define ALONE(name) "{'" name "':{'podSets':[0]}}"
#define BOTH(first, second, more)                                                                  \
    "{'" first "':{'podSets':[0,1]" more "},'" second "':{'podSets':[0,1]" more "}}"
#define WITH_PORTS(list) "{'main':{'podSets':[0],'hostPorts':[" list "]}}"

static void host_ports_are_read_as_kubernetes_reads_them(void **state)
{
    (void)state;
    check("Job", PORTS("{'containerPort':80},{'containerPort':81,'hostPort':0}"), "{}");
    check("Job",
          PORTS("{'hostPort':81,'hostIP':'0.0.0.0','protocol':'TCP'},{'hostPort':81},"
                "{'hostPort':53,'protocol':'UDP','hostIP':'10.0.0.1'}"),
          WITH_PORTS("{'hostPort':53,'protocol':'UDP','hostIP':'10.0.0.1'},{'hostPort':81}"));
    check("Job", "'hostNetwork':true", "{}");
    check("Job", "'hostNetwork':true," PORTS("{'containerPort':80}"),
          WITH_PORTS("{'hostPort':80}"));
    check("Job",
          "'initContainers':[{'name':'once','image':'i','ports':[{'hostPort':1}]},"
          "{'name':'sidecar','image':'i','restartPolicy':'Always','ports':[{'hostPort':2}]}]",
          WITH_PORTS("{'hostPort':2}"));
    check("Job", PORTS("{'hostPort':-1},{'hostPort':70000},{'hostPort':'80'}"), "{}");
}

static void an_operators_port_counts_on_the_hosts_network(void **state)
{
    (void)state;
    check("PyTorchJob", "", "{}");
    check("PyTorchJob", "'hostNetwork':true",
          BOTH("master", "worker", ",'hostPorts':[{'hostPort':23456}]"));
    check("PyTorchJob",
          "'hostNetwork':true,'containers':[{'name':'pytorch','image':'i',"
          "'ports':[{'name':'pytorchjob-port','containerPort':7}]}]",
          BOTH("master", "worker", ",'hostPorts':[{'hostPort':7}]"));
    check("RayCluster", "'hostNetwork':true",
          BOTH("head", "g", ",'hostPorts':[{'hostPort':8080}]"));
    check("MPIJob", "'hostNetwork':true", "{}");
}

/* None of these holds the job's name, so jobs that differ only in that have one shape. */
static void terms_are_put_to_the_labels_that_operators_add(void **state)
{
    (void)state;
    check("Job", AVOIDS(TERM("'job-name':'train'")), ALONE("main"));
    check("Job", AVOIDS(TERM("'batch.kubernetes.io/job-name':'train','app':'x'")), ALONE("main"));
    check("Job", AVOIDS(TERM("'job-name':'another'")), "{}");
    check("Job", AVOIDS(BY_KEYS("matchLabelKeys", "batch.kubernetes.io/controller-uid")),
          ALONE("main"));
    check("PyTorchJob", AVOIDS(TERM("'training.kubeflow.org/job-name':'train'")),
          BOTH("master", "worker", ""));
    check("PyTorchJob",
          AVOIDS(TERM("'training.kubeflow.org/job-name':'train',"
                      "'training.kubeflow.org/replica-type':'master'")),
          "{'master':{'podSets':[0,1]},'worker':{'podSets':[0]}}");
    check("MPIJob",
          AVOIDS(TERM("'training.kubeflow.org/job-name':'train',"
                      "'training.kubeflow.org/job-role':'worker'")),
          "{'launcher':{'podSets':[1]},'worker':{'podSets':[0,1]}}");
    check("TrainJob", AVOIDS(TERM("'jobset.sigs.k8s.io/jobset-name':'train'")), ALONE("node"));
    check("RayCluster", AVOIDS(TERM("'ray.io/cluster':'train'")), BOTH("head", "g", ""));
    check("Deployment", AVOIDS(BY_KEYS("matchLabelKeys", "pod-template-hash")), ALONE("main"));
}

#define CHILD(name, replicas, more)                                                                \
    "{'name':'" name "','replicas':" #replicas more                                                \
    ",'template':{'spec':{'parallelism':2,'completions':2," JOB_TEMPLATE "}}}"

static void a_job_sets_children_and_stages_are_told_apart(void **state)
{
    (void)state;
    const char *together = "{'replicatedJobs':[" CHILD("a", 1, "") "," CHILD("b", 1, "") "," CHILD(
        "several", 2, "") "]}";
    check_job(fixture_valid("JobSet", together), AVOIDS(BY_KEYS("matchLabelKeys", "job-name")),
              "{'a':{'podSets':[0]},'b':{'podSets':[1]}}");
    const char *in_turn = "{'replicatedJobs':[" CHILD("a", 1, "") "," CHILD(
        "b", 1, ",'dependsOn':[{'name':'a','status':'Complete'}]") "]}";
    check_job(fixture_valid("JobSet", in_turn),
              AVOIDS(TERM("'jobset.sigs.k8s.io/jobset-name':'train'")),
              "{'a':{'podSets':[0]},'b':{'podSets':[1]}}");
}

static void what_could_select_other_jobs_is_kept_without_the_name(void **state)
{
    (void)state;
    json_auto_t *job = fixture_sample("Job");
    json_auto_t *found = separations_of(job, AVOIDS(TERM("'app':'x'")));
    const json_t *kept = tree_get(found, "main");
    assert_json(tree_get(kept, "podSets"), "[0]");
    assert_json(tree_get(kept, "terms"), "[{'labelSelector':{'matchExpressions':"
                                         "[{'key':'app','operator':'In','values':['x']}]}}]");
    assert_string_equal(tree_string(kept, "labels", "app"), "x");
    assert_string_equal(tree_string(kept, "namespace"), "ml");
    tree_set_string(job, "another", "metadata", "name");
    json_auto_t *renamed = separations_of(job, AVOIDS(TERM("'app':'x'")));
    assert_true(json_equal(found, renamed));

    json_auto_t *exclusive = separations_of(
        job, AVOIDS(TERM_WITH("'mismatchLabelKeys':['job-name'],'labelSelector':"
                              "{'matchExpressions':[{'key':'job-name','operator':'Exists'}]}")));
    assert_null(tree_get(exclusive, "main", "podSets"));
    assert_json(
        tree_get(exclusive, "main", "terms"),
        "[{'labelSelector':{'matchExpressions':[{'key':'job-name','operator':'Exists'}]}}]");
}

#define OWN_NAME "'labelSelector':{'matchLabels':{'job-name':'train'}}"

static void a_term_counts_only_in_the_namespaces_that_it_reaches(void **state)
{
    (void)state;
    check("Job", AVOIDS(TERM_WITH(OWN_NAME ",'namespaces':['other']")), "{}");
    check("Job", AVOIDS(TERM_WITH(OWN_NAME ",'namespaces':['other','ml']")), ALONE("main"));
    check("Job", AVOIDS(TERM_WITH(OWN_NAME ",'namespaces':[]")), ALONE("main"));
    check("Job", AVOIDS(TERM_WITH(OWN_NAME ",'namespaces':['other'],'namespaceSelector':{}")),
          ALONE("main"));
    check("Job",
          AVOIDS(TERM_WITH(OWN_NAME ",'namespaceSelector':{'matchLabels':"
                                    "{'kubernetes.io/metadata.name':'ml'}}")),
          ALONE("main"));
}

static void what_cannot_be_foreseen_is_left_to_the_worker(void **state)
{
    (void)state;
    check("Job", AVOIDS("{'topologyKey':'topology.kubernetes.io/zone'," OWN_NAME "}"), "{}");
    check("Job", AVOIDS(TERM_WITH(OWN_NAME ",'namespaceSelector':{'matchLabels':{'a':'b'}}")),
          "{}");
    check("Job", AVOIDS(TERM_WITH("'labelSelector':null") ",7," TERM("'app':7")), "{}");
    check("PyTorchJob", AVOIDS(BY_KEYS("matchLabelKeys", "training.kubeflow.org/replica-index")),
          "{}");
    check("Job",
          "'affinity':{'podAntiAffinity':{'preferredDuringSchedulingIgnoredDuringExecution':"
          "[{'weight':1,'podAffinityTerm':" TERM("'app':'x'") "}]}}",
          "{}");
    SCOPED(buffer_release) struct buffer values = {0};
    for (int index = 0; index < 1000; index++)
        buffer_format(&values, ",'v%d'", index);
    SCOPED_FREE char *long_term =
        text_format(AVOIDS(TERM_WITH("'labelSelector':{'matchExpressions':"
                                     "[{'key':'app','operator':'In','values':['x'%s]}]}")),
                    buffer_text(&values));
    check("Job", long_term, ALONE("main"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(host_ports_are_read_as_kubernetes_reads_them),
        cmocka_unit_test(an_operators_port_counts_on_the_hosts_network),
        cmocka_unit_test(terms_are_put_to_the_labels_that_operators_add),
        cmocka_unit_test(a_job_sets_children_and_stages_are_told_apart),
        cmocka_unit_test(what_could_select_other_jobs_is_kept_without_the_name),
        cmocka_unit_test(a_term_counts_only_in_the_namespaces_that_it_reaches),
        cmocka_unit_test(what_cannot_be_foreseen_is_left_to_the_worker),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
