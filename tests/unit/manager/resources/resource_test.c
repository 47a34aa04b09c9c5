#include <string.h>

#include "common/base/clock.h"
#include "common/model/marks.h"
#include "manager/resources/job_admission.h"
#include "manager/resources/resource.h"
#include "tests/unit/support.h"

#define SPEC(members) "'spec':{" members "}"
#define ANNOTATED(members) "'metadata':{'name':'x','annotations':{" members "}}"
#define GROUP(covered, flavor, quotas)                                                             \
    "{'coveredResources':[" covered "],'flavors':[{'name':'" flavor "','resources':[" quotas "]}]" \
    "}"
#define CPU(more) "{'name':'cpu','nominalQuota':4" more "}"
#define GROUPS(groups) "'resourceGroups':[" groups "]"
#define RESERVED(members)                                                                          \
    SPEC("'start':'2030-01-01T09:00:00Z','end':'2030-01-01T11:00:00+01:00'," members)
#define CHECKS(name) "'admissionChecksStrategy':{'admissionChecks':[{'name':'" name "'}]}"

static const struct resource *row_of(const json_t *object)
{
    const struct resource *row = resource_by_kind(NULL, tree_string(object, "kind"));
    assert_non_null(row);
    return row;
}

/* An object named x, in the stored version unless `members` says otherwise. */
static json_t *make(const char *kind, const char *members)
{
    json_t *object = test_json("{%s}", members);
    json_auto_t *envelope = test_json("{'kind':'%s','metadata':{'name':'x'}}", kind);
    json_object_update_missing(object, envelope);
    return object;
}

static json_t *make_v1beta1(const char *kind, const char *members)
{
    json_t *object = make(kind, members);
    tree_set_string(object, "kueue.x-k8s.io/v1beta1", "apiVersion");
    return object;
}

/* Also checks that admitting it again changes nothing. */
static json_t *admitted(json_t *object, const json_t *old)
{
    struct error error;
    assert_succeeds(resource_admit(row_of(object), object, old, NULL, &error), &error);
    json_auto_t *again = json_deep_copy(object);
    assert_succeeds(resource_admit(row_of(object), again, object, NULL, &error), &error);
    assert_true(json_equal(again, object));
    return object;
}

static void rows_are_found_and_distinct(void **state)
{
    (void)state;
    json_auto_t *short_names = json_array();
    for (size_t i = 0; i < resource_count(); i++) {
        const struct resource *row = resource_at(i);
        assert_ptr_equal(resource_by_key(row->key), row);
        assert_ptr_equal(resource_find(row->group, row->versions[0], row->plural), row);
        json_auto_t *empty = json_object();
        json_auto_t *columns = resource_columns(row);
        json_auto_t *cells = resource_cells(row, empty, 0);
        assert_int_equal(json_array_size(cells), json_array_size(columns));
        for (const char *const *name = row->short_names; name && *name; name++) {
            assert_false(tree_contains_string(short_names, *name));
            json_array_append_new(short_names, json_string(*name));
        }
    }
    for (size_t i = 0; i < adapter_count(); i++) {
        const struct adapter_kind *kind = adapter_kind(adapter_at(i));
        assert_ptr_equal(resource_by_kind(kind->api_version, kind->kind)->adapter, adapter_at(i));
    }
    assert_string_equal(resource_by_kind("v1", "Namespace")->key, "namespaces");
    assert_non_null(resource_by_kind("kueue.x-k8s.io/v1beta1", "Cohort"));
    assert_null(resource_by_kind("kueue.x-k8s.io/v1", "Cohort"));
    assert_null(resource_by_kind("kueue.x-k8s.io", "Cohort"));
    assert_null(resource_find("ferry.dev", "v2", "clustersets"));
}

static json_t *make_job_kind(const char *group, const char *kind, const char *plural)
{
    return test_json(
        "{'kind':'JobKind','metadata':{'name':'%s.%s'},'spec':{'group':'%s','version':'v1',"
        "'kind':'%s','plural':'%s','podSets':[{'name':'main','template':'spec.template'}],"
        "'running':{'condition':'Running'}}}",
        plural, group, group, kind, plural);
}

static void a_job_kind_gains_and_loses_its_row(void **state)
{
    (void)state;
    json_auto_t *definition = admitted(make_job_kind("example.com", "Run", "runs"), NULL);
    struct error error;
    const struct adapter *adapter = adapter_register(definition, &error);
    resource_follow_adapters();
    const struct resource *row = resource_find("example.com", "v1", "runs");
    assert_non_null(row);
    assert_ptr_equal(row->adapter, adapter);

    adapter_unregister("runs.example.com");
    resource_follow_adapters();
    assert_null(resource_by_key(row->key));
    adapter_register(definition, &error);
    resource_follow_adapters();
    assert_ptr_equal(resource_by_key("runs.example.com"), row);

    json_auto_t *clash = make_job_kind("scheduling.k8s.io", "Run", "priorityclasses");
    assert_int_equal(resource_admit(row_of(clash), clash, NULL, NULL, &error), -1);
    assert_contains(error.message, "served already");
}

struct example {
    const char *kind;
    const char *members;
    const char *expected;
};

static const struct example refusals[] = {
    {"Namespace", "'metadata':{'name':'a.b'}", "metadata.name"},
    {"Cohort", "'metadata':{'name':'x','labels':{'a':1}}", "metadata.labels.a"},
    {"Cohort", "'apiVersion':'v1'", "do not belong to cohorts.kueue.x-k8s.io"},
    {"Cohort", SPEC("'parentName':'x'"), "the cohort itself"},
    {"Cohort", SPEC(GROUPS(GROUP("'cpu'", "f", CPU(",'lendingLimit':1")))), "set spec.parentName"},
    {"ClusterQueue", SPEC(GROUPS(GROUP("'cpu'", "f", CPU(",'borrowingLimit':1")))),
     "needs a cohort"},
    {"ClusterQueue",
     SPEC("'cohortName':'c'," GROUPS(GROUP("'cpu'", "f", CPU(",'lendingLimit':'4001m'")))),
     "above nominalQuota"},
    {"ClusterQueue", SPEC(GROUPS(GROUP("'cpu','memory'", "f", CPU("")))), "lacks \"memory\""},
    {"ClusterQueue", SPEC(GROUPS(GROUP("'cpu'", "f", CPU("") "," CPU("")))), "appears twice"},
    {"ClusterQueue", SPEC(GROUPS(GROUP("'cpu'", "f", CPU("")) "," GROUP("'cpu'", "g", CPU("")))),
     "\"cpu\" appears twice"},
    {"ClusterQueue", SPEC(GROUPS(GROUP("'cpu'", "f", "{'name':'cpu','nominalQuota':-1}"))),
     "resources[0].nominalQuota"},
    {"ClusterQueue", SPEC(GROUPS(GROUP("'cpu'", "f", "{'name':'cpu','nominalQuota':'8E'}"))),
     "nominalQuota"},
    {"ClusterQueue", SPEC("'queueingStrategy':'FIFO'"), "spec.queueingStrategy"},
    {"ClusterQueue", SPEC("'namespaceSelector':{'team':'a'}"), "spec.namespaceSelector"},
    {"ClusterQueue", SPEC("'flavorFungibility':{'preference':'BorrowingOverPreemption'}"),
     "needs both"},
    {"ClusterQueue", SPEC("'preemption':{'borrowWithinCohort':{'policy':'LowerPriority'}}"),
     "while reclaimWithinCohort"},
    {"ClusterQueue", ANNOTATED("'ferry.dev/min-run-time':'10'"), "a duration"},
    {"ClusterQueue", ANNOTATED("'ferry.dev/cluster-set':''"), "must not be empty"},
    {"ClusterQueue", ANNOTATED("'ferry.dev/reserve-after':'nevr'"), "a duration"},
    {"ClusterQueue", ANNOTATED("'ferry.dev/order':'Shortest'"), "ShortestFirst"},
    {"ClusterQueue", ANNOTATED("'ferry.dev/usage-half-life':'0'"), "longer than 0"},
    {"ClusterQueue", ANNOTATED("'ferry.dev/budget-gpu-hours':'-1'"), "number of GPU-hours"},
    {"ClusterQueue", SPEC("'admissionScope':{'admissionMode':'Fair'}"), "admissionMode"},
    {"LocalQueue", ANNOTATED("'ferry.dev/budget-period':'30d'") "," SPEC("'clusterQueue':'q'"),
     "must be day, week"},
    {"LocalQueue", SPEC(""), "spec.clusterQueue: is required"},
    {"ResourceFlavor", SPEC("'topologyName':'t'"), "spec.nodeLabels"},
    {"ResourceFlavor", SPEC("'tolerations':[{'value':'v'}]"), "spec.tolerations[0]"},
    {"Topology", SPEC("'levels':[{'nodeLabel':'kubernetes.io/hostname'},{'nodeLabel':'rack'}]"),
     "only as the last"},
    {"WorkloadPriorityClass", "", "value: is required"},
    {"PriorityClass", "'value':1000000001", "at most"},
    {"MultiKueueConfig", SPEC("'clusters':['a','a']"), "appears twice"},
    {"MultiKueueCluster", SPEC("'clusterSource':{}"), "exactly one"},
    {"LimitRange",
     SPEC("'limits':[{'type':'Container','default':{'cpu':1},'defaultRequest':{'cpu':2}}]"),
     "defaultRequest must not be above default"},
    {"Event", "'involvedObject':{'namespace':'other'}", "involvedObject.namespace"},
    {"ClusterSet", SPEC("'clusters':['a'],'clusterSelector':{}"), "not both"},
    {"ClusterSet", "", "needs clusters or clusterSelector"},
    {"ClusterSet", SPEC("'clusters':['a'],'lostAfter':'0s'"), "longer than zero"},
    {"WorkerCluster", SPEC("'autoscaling':[{'name':'a','maxNodes':1}]"),
     "allocatable: is required"},
    {"WorkerCluster",
     SPEC("'overrides':[{'template':{'spec':{'containers':[{'name':'*','resources':{}}]}}}]"),
     "must not set resources"},
    {"Reservation", "", "spec: is required"},
    {"Reservation", SPEC("'end':'2030-01-01T09:00:00Z'"), "spec.start: is required"},
    {"Reservation", SPEC("'start':'2030-01-01T09:00:00','end':'2031-01-01T09:00:00Z'"),
     "spec.start: must be a date and time with its zone"},
    {"Reservation", SPEC("'start':'2030-01-01T09:00:00Z','end':'2030-02-30T09:00:00Z'"),
     "spec.end: must be a date"},
    {"Reservation", SPEC("'start':'2030-01-01T09:00:00Z','end':'2030-01-01T10:00:00+01:00'"),
     "must be after spec.start"},
    {"Reservation", RESERVED("'queues':['q']"), "the nodeSelector {} takes every node"},
    {"Reservation", RESERVED("'clusters':[]"), "spec.clusters: must not be empty"},
    {"Reservation", RESERVED("'clusters':['a'],'nodes':[]"), "spec.nodes: must not be empty"},
    {"Reservation", RESERVED("'clusters':['a'],'queues':['']"), "spec.queues"},
    {"Reservation", RESERVED("'clusters':['a'],'nodes':['n','n']"), "appears twice"},
    {"Reservation", RESERVED("'nodes':['n']"), "the one cluster"},
    {"Reservation", RESERVED("'clusters':['a'],'nodes':['n'],'nodeSelector':{}"), "not both"},
    {"Reservation", RESERVED("'clusters':['a'],'nodes':['n'],'nodeCount':2"), "more than the 1"},
    {"Reservation", RESERVED("'nodeSelector':{'matchLabels':{'a':'b'}}"), "spec.nodeSelector"},
    {"Reservation", RESERVED("'nodeCount':0"), "spec.nodeCount"},
    {"Reservation", RESERVED("'nodeCount':4097"), "spec.nodeCount"},
    {"Reservation", RESERVED("'nodeCount':1,'resources':{'cpu':1}"), "not both"},
    {"Reservation", RESERVED("'resources':{}"), "spec.resources: must not be empty"},
    {"Reservation", RESERVED("'resources':{'cpu':0}"), "cpu must be more than zero"},
    {"Reservation", RESERVED("'nodeCount':1,'leadTime':'soon'"), "spec.leadTime"},
    {"JobDefaults", SPEC("'labels':{'a':1}"), "spec.labels.a"},
    {"ConfigMap", "'data':{'../a':''}", "each key"},
    {"ConfigMap", "'data':{'a':''},'binaryData':{'a':''}", "also a key"},
    {"Secret", "'data':{'a':'31337!'}", "must be base64"},
    {"Secret", "'stringData':{'a':31337}", "must be a string"},
    {"Secret", "'stringData':'31337'", "must be a map"},
};

static void invalid_objects_are_refused(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        json_auto_t *object = make(refusals[i].kind, refusals[i].members);
        struct error error = {0};
        int result = resource_admit(row_of(object), object, NULL, NULL, &error);
        assert_contains(error.message, refusals[i].expected);
        assert_int_equal(result, -1);
        assert_null(strstr(error.message, "31337"));
    }
}

static void what_is_not_honoured_draws_a_finding(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {"ClusterQueue", "", "admits no jobs"},
        {"ClusterQueue", SPEC("'concurrentAdmissionPolicy':{}"), "Policy is accepted"},
        {"ClusterQueue", ANNOTATED("'ferry.dev/usage-half-life':'1d'"), "orders no jobs unless"},
        {"ClusterQueue", ANNOTATED("'ferry.dev/budget-period':'day'"), "does nothing without"},
        {"ClusterQueue", SPEC("'cohortname':'c'"), "did you mean \\\"cohortName"},
        {"ClusterQueue", ANNOTATED("'ferry.dev/clusterset':'a'"), "did you mean"},
        {"LocalQueue", ANNOTATED("'ferry.dev/budget-gpuhours':'5'") "," SPEC("'clusterQueue':'q'"),
         "did you mean"},
        {"AdmissionCheck", SPEC("'controllerName':'example.com/x'"), "spec.controllerName"},
        {"LimitRange", SPEC("'limits':[{'type':'Pod','max':{'cpu':1}}]"), "limits[0] is accepted"},
        {"Cohort", "'metadata':{'name':'x','finalizers':['a/b']}", "metadata.finalizers"},
        {"ClusterQueue",
         ANNOTATED("'ferry.dev/cluster-set':'a','ferry.dev/reserve-after':'never'") "," SPEC(
             CHECKS("a")),
         "decides the clusters"},
        {"Topology", SPEC("'levels':[{'nodeLabel':'rack'}]"), "spec.levels is accepted"},
        {"Cohort", "'spce':{}", "did you mean \\\"spec"},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        json_auto_t *object = make(examples[i].kind, examples[i].members);
        SCOPED(findings_release) struct findings findings = {0};
        struct error error;
        assert_succeeds(resource_admit(row_of(object), object, NULL, &findings, &error), &error);
        json_auto_t *both = json_pack("[O? O?]", findings.warnings, findings.unknown_fields);
        SCOPED_FREE char *text = tree_dump(both);
        assert_contains(text, examples[i].expected);
    }
}

static void defaults_are_filled_in(void **state)
{
    (void)state;
    json_auto_t *namespace = admitted(make("Namespace", ""), NULL);
    assert_json(namespace,
                "{'apiVersion':'v1','kind':'Namespace','spec':{},'status':{'phase':'Active'},"
                "'metadata':{'name':'x','labels':{'kubernetes.io/metadata.name':'x'}}}");
    json_auto_t *cluster = admitted(
        make("WorkerCluster", "'metadata':{'name':'x','labels':{'ferry.dev/name':'y'}}"), NULL);
    assert_json(tree_get(cluster, "metadata", "labels"), "{'ferry.dev/name':'x'}");
    json_auto_t *set = admitted(make("ClusterSet", SPEC("'clusterSelector':{}")), NULL);
    assert_json(
        tree_get(set, "spec"),
        "{'clusterSelector':{},'strategy':'Spread','onClusterLost':'Wait','lostAfter':'15m'}");
    json_auto_t *range = admitted(
        make("LimitRange", SPEC("'limits':[{'type':'Container','max':{'cpu':0.5}}]")), NULL);
    assert_json(tree_get(json_array_get(tree_get(range, "spec", "limits"), 0), "defaultRequest"),
                "{'cpu':'500m'}");
    json_auto_t *secret =
        admitted(make("Secret", "'data':{'a':'eA==','b':'eA=='},'stringData':{'b':'hi'}"), NULL);
    assert_json(tree_get(secret, "data"), "{'a':'eA==','b':'aGk='}");
    assert_null(tree_get(secret, "stringData"));
}

static void immutable_fields_stay(void **state)
{
    (void)state;
    static const struct example changes[] = {
        {"LocalQueue", SPEC("'clusterQueue':'a'"), SPEC("'clusterQueue':'b'")},
        {"PriorityClass", "'value':1", "'value':2"},
        {"AdmissionCheck", SPEC("'controllerName':'a'"), SPEC("'controllerName':'b'")},
        {"ResourceFlavor", SPEC("'nodeLabels':{'a':'b'},'topologyName':'t'"), ""},
        {"Topology", SPEC("'levels':[{'nodeLabel':'a'}]"), SPEC("'levels':[{'nodeLabel':'b'}]")},
        {"Secret", "'immutable':true", "'immutable':true,'stringData':{'a':'b'}"},
        {"ConfigMap", "'immutable':true", ""},
    };
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        json_auto_t *old = admitted(make(changes[i].kind, changes[i].members), NULL);
        json_auto_t *changed = make(changes[i].kind, changes[i].expected);
        struct error error;
        assert_int_equal(resource_admit(row_of(old), changed, old, NULL, &error), -1);
        assert_contains(error.message, "is immutable");
    }
}

static void an_edit_that_comes_too_late_for_a_job_draws_a_warning(void **state)
{
    (void)state;
    json_auto_t *old =
        admitted(make("Job", SPEC("'template':{'spec':{'restartPolicy':'Never',"
                                  "'containers':[{'name':'main','image':'train'}]}}")),
                 NULL);
    for (int is_running = 0; is_running <= 1; is_running++) {
        json_auto_t *job = json_deep_copy(old);
        tree_set_string(job, "high", "metadata", "labels", LABEL_PRIORITY_CLASS);
        tree_set_string(job, "a=b", "metadata", "annotations", ANNOTATION_CLUSTER_SELECTOR);
        SCOPED(findings_release) struct findings findings = {0};
        struct error error;
        assert_succeeds(resource_admit(row_of(job), job, old, &findings, &error), &error);
        assert_succeeds(job_admit_edit(adapter_of(job), job, old,
                                       is_running ? JOB_RUNNING : JOB_PENDING, &findings, &error),
                        &error);
        assert_int_equal(json_array_size(findings.warnings), is_running ? 2 : 0);
    }
}

/* Reads a stored object as v1beta1, and checks that writing that back changes nothing. */
static json_t *as_v1beta1(const json_t *stored)
{
    json_t *served = json_deep_copy(stored);
    resource_convert(row_of(stored), served, "v1beta1");
    assert_string_equal(tree_string(served, "apiVersion"), "kueue.x-k8s.io/v1beta1");
    json_auto_t *back = admitted(json_deep_copy(served), stored);
    assert_true(json_equal(back, stored));
    json_auto_t *unconverted = json_deep_copy(stored);
    tree_set_string(unconverted, "kueue.x-k8s.io/v1beta1", "apiVersion");
    assert_true(json_equal(admitted(unconverted, stored), stored));
    return served;
}

static void versions_convert_both_ways(void **state)
{
    (void)state;
    json_auto_t *queue = admitted(
        make_v1beta1(
            "ClusterQueue",
            SPEC("'cohort':'c','admissionChecks':['a'],"
                 "'flavorFungibility':{'whenCanBorrow':'Borrow','whenCanPreempt':'Preempt'}")),
        NULL);
    assert_string_equal(tree_string(queue, "apiVersion"), "kueue.x-k8s.io/v1beta2");
    assert_json(tree_get(queue, "spec"),
                "{'cohortName':'c'," CHECKS(
                    "a") ",'queueingStrategy':'BestEffortFIFO','stopPolicy':'None',"
                         "'flavorFungibility':{'whenCanBorrow':'MayStopSearch','whenCanPreempt':'"
                         "MayStopSearch'},"
                         "'preemption':{'withinClusterQueue':'Never','reclaimWithinCohort':'Never',"
                         "'borrowWithinCohort':{'policy':'Never'}}}");
    json_auto_t *old_queue = as_v1beta1(queue);
    assert_string_equal(tree_string(old_queue, "spec", "cohort"), "c");
    assert_json(tree_get(old_queue, "spec", "admissionChecks"), "['a']");

    json_auto_t *local = admitted(
        make("LocalQueue", SPEC("'clusterQueue':'q'") ",'status':{'flavorsUsage':[]}"), NULL);
    json_auto_t *old_local = as_v1beta1(local);
    assert_json(tree_get(old_local, "status"), "{'flavorUsage':[]}");

    json_auto_t *cluster =
        admitted(make_v1beta1("MultiKueueCluster", SPEC("'kubeConfig':{'location':'s'}")), NULL);
    assert_string_equal(tree_string(cluster, "spec", "clusterSource", "kubeConfig", "location"),
                        "s");
    json_auto_t *old_cluster = as_v1beta1(cluster);
    assert_json(tree_get(old_cluster, "spec"),
                "{'kubeConfig':{'location':'s','locationType':'Secret'}}");
}

static void the_changed_form_of_admission_checks_counts(void **state)
{
    (void)state;
    json_auto_t *old = admitted(make("ClusterQueue", SPEC(CHECKS("a"))), NULL);
    const char *const patched[] = {SPEC("'admissionChecks':['a']," CHECKS("b")),
                                   SPEC("'admissionChecks':['b']," CHECKS("a"))};
    for (size_t i = 0; i < COUNT_OF(patched); i++) {
        json_auto_t *fresh = make_v1beta1("ClusterQueue", patched[i]);
        struct error error;
        assert_int_equal(resource_admit(row_of(old), fresh, NULL, NULL, &error), -1);
        assert_contains(error.message, "cannot be used together");
        json_auto_t *queue = admitted(make_v1beta1("ClusterQueue", patched[i]), old);
        assert_json(tree_get(queue, "spec", "admissionChecksStrategy", "admissionChecks"),
                    "[{'name':'b'}]");
    }
}

static void rows_print(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {"PyTorchJob", ANNOTATED("'ferry.dev/state':'Running','ferry.dev/cluster':'east'"),
         "['x','Running','default','east','45s','<none>','<none>','<none>','<none>']"},
        {"ClusterQueue",
         SPEC(GROUPS(GROUP("'cpu'", "f", CPU("")) "," GROUP(
             "'cpu'", "g",
             CPU("")))) ",'status':{'pendingWorkloads':3,'flavorsUsage':[{'resources':[{'name':'"
                        "cpu','total':'1500m'}]}],"
                        "'conditions':[{'type':'Active','status':'True','message':'fine'}]}",
         "['x','<none>','True',3,0,'cpu=1500m/8','45s','<none>','<none>','<none>','fine']"},
        {"WorkerCluster",
         SPEC("'unschedulable':true") ",'status':{'backend':'process','nodes':2,'readyNodes':1,'"
                                      "jobs':4,'promised':{'cpu':'1','nvidia.com/gpu':'2'},"
                                      "'allocatable':{'cpu':'8','nvidia.com/"
                                      "gpu':'8'},'free':{'nvidia.com/"
                                      "gpu':'3'},'conditions':[{'type':'Ready','status':'True'}]}",
         "['x','Ready,Cordoned','process','1/2',4,'3/8','0/8','45s','<none>','2','<none>']"},
        {"Event",
         "'type':'Normal','reason':'Placed','message':'m','involvedObject':{'kind':'PyTorchJob','"
         "name':'j'}",
         "['45s','Normal','Placed','pytorchjob/j','m',0,'x']"},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        json_auto_t *object = make(examples[i].kind, examples[i].members);
        tree_set_string(object, clock_format(CLOCK_DAY).text, "metadata", "creationTimestamp");
        json_auto_t *cells = resource_cells(row_of(object), object, CLOCK_DAY + 45 * CLOCK_SECOND);
        assert_json(cells, examples[i].expected);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_are_found_and_distinct),
        cmocka_unit_test(a_job_kind_gains_and_loses_its_row),
        cmocka_unit_test(invalid_objects_are_refused),
        cmocka_unit_test(what_is_not_honoured_draws_a_finding),
        cmocka_unit_test(defaults_are_filled_in),
        cmocka_unit_test(immutable_fields_stay),
        cmocka_unit_test(an_edit_that_comes_too_late_for_a_job_draws_a_warning),
        cmocka_unit_test(versions_convert_both_ways),
        cmocka_unit_test(the_changed_form_of_admission_checks_counts),
        cmocka_unit_test(rows_print),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
