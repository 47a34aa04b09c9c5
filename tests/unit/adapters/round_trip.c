#include "tests/unit/adapters/round_trip.h"

#include "common/base/text.h"
#include "common/document/patch.h"
#include "tests/unit/support.h"

#define AMOUNTS                                                                                    \
    "{'limits':{'nvidia.com/gpu':1,'memory':'2048Mi'},'claims':[],"                                \
    "'requests':{'cpu':0.5,'memory':'1.5Gi','ephemeral-storage':1000000000}}"
#define VARIABLES                                                                                  \
    "[{'name':'EMPTY','value':''},"                                                                \
    "{'name':'CORES','valueFrom':{'resourceFieldRef':{'resource':'requests.cpu'}}}]"

static void merge_into(json_t *object, const char *members)
{
    json_auto_t *patch = test_json("%s", members);
    json_auto_t *merged = patch_merge(object, patch);
    json_object_update(object, merged);
}

static void make_pods_awkward(json_t *value)
{
    TREE_EACH_ITEM (item, value)
        make_pods_awkward(item);
    TREE_EACH_MEMBER (key, member, value)
        make_pods_awkward(member);
    json_t *container = json_array_get(tree_get(value, "containers"), 0);
    if (!container)
        return;
    merge_into(container, "{'resources':" AMOUNTS ",'env':" VARIABLES ",'args':[],'tty':false,"
                          "'ports':[{'containerPort':80,'hostPort':0}]}");
    merge_into(value, "{'hostNetwork':false,'nodeSelector':{},'imagePullSecrets':[{}],"
                      "'initContainers':[{'name':'bare','image':'i'}],"
                      "'volumes':[{'name':'v','emptyDir':{'sizeLimit':'1024Mi'}}]}");
}

void round_trip_make_awkward(json_t *job)
{
    make_pods_awkward(job);
    if (tree_get(job, "spec", "trainer"))
        merge_into(tree_get(job, "spec", "trainer"),
                   "{'resourcesPerNode':" AMOUNTS ",'env':" VARIABLES ",'args':[]}");
}

/* Written out, so that the test does not lean on the code that it tests. */
static json_t *respell(const json_t *quantity)
{
    static const char *const spellings[][2] = {{"1", "1"},
                                               {"\"500m\"", "500m"},
                                               {"\"2048Mi\"", "2Gi"},
                                               {"\"1024Mi\"", "1Gi"},
                                               {"\"1.5Gi\"", "1536Mi"},
                                               {"1000000000", "1G"}};
    SCOPED_FREE char *text = tree_dump(quantity);
    for (size_t index = 0; index < COUNT_OF(spellings); index++)
        if (text_equal(text, spellings[index][0]))
            return json_string(spellings[index][1]);
    return json_deep_copy(quantity);
}

static bool is_omitted(const char *key, const json_t *value)
{
    if (text_equal(key, "hostPort"))
        return json_integer_value(value) == 0;
    if (text_equal(key, "nodeSelector"))
        return json_object_size(value) == 0;
    return json_is_false(value) || (json_is_string(value) && !*tree_as_string(value)) ||
           (json_is_array(value) && json_array_size(value) == 0);
}

/* A row is for one kind, or for all, and for the objects under one key. "" is the job's spec. */
static const struct {
    const char *kind, *key, *members;
} additions[] = {
    {NULL, "initContainers", "{'resources':{}}"},
    {NULL, "template", "{'metadata':{'creationTimestamp':null}}"},
    {NULL, "ports", "{'protocol':'TCP'}"},
    {NULL, "imagePullSecrets", "{'name':''}"},
    {NULL, "resourceFieldRef", "{'divisor':'0'}"},
    {NULL, "workerGroupSpecs",
     "{'minReplicas':0,'maxReplicas':2147483647,'numOfHosts':1,'scaleStrategy':{}}"},
    {"PyTorchJob", "", "{'nprocPerNode':'auto','runPolicy':{'cleanPodPolicy':'None'}}"},
    {"PyTorchJob", "Worker", "{'restartPolicy':'OnFailure'}"},
    {"TFJob", "", "{'successPolicy':'','runPolicy':{}}"},
    {"TFJob", "Worker", "{'restartPolicy':'Never'}"},
    {"XGBoostJob", "Worker", "{'restartPolicy':'Never'}"},
    {"PaddleJob", "Worker", "{'restartPolicy':'OnFailure'}"},
    {"JAXJob", "Worker", "{'restartPolicy':'Never'}"},
    {"MPIJob", "",
     "{'slotsPerWorker':1,'sshAuthMountPath':'/root/.ssh','mpiImplementation':'OpenMPI',"
     "'launcherCreationPolicy':'AtStartup','runLauncherAsWorker':false}"},
    {"MPIJob", "Launcher", "{'restartPolicy':'OnFailure'}"},
    {"MPIJob", "Worker", "{'restartPolicy':'Never'}"},
    {"Job", "",
     "{'backoffLimit':6,'completionMode':'NonIndexed','manualSelector':false,"
     "'podReplacementPolicy':'TerminatingOrFailed','template':{'spec':{'securityContext':{},"
     "'dnsPolicy':'ClusterFirst','terminationGracePeriodSeconds':30}}}"},
    {"Job", "containers", "{'imagePullPolicy':'Always','terminationMessagePolicy':'File'}"},
    {"JobSet", "",
     "{'successPolicy':{'operator':'All'},'startupPolicy':{'startupPolicyOrder':'AnyOrder'},"
     "'network':{'enableDNSHostnames':true,'publishNotReadyAddresses':true}}"},
    {"JobSet", "replicatedJobs",
     "{'groupName':'default','template':{'spec':{'completionMode':'Indexed'}}}"},
    {"TrainJob", "runtimeRef",
     "{'apiGroup':'trainer.kubeflow.org','kind':'ClusterTrainingRuntime'}"},
    {"RayJob", "", "{'backoffLimit':0,'ttlSecondsAfterFinished':0}"},
    {"Deployment", "", "{'revisionHistoryLimit':10,'strategy':{'type':'RollingUpdate'}}"},
    {"Service", "", "{'traffic':[{'latestRevision':true,'percent':100}]}"},
};

static json_t *encode(const char *kind, const char *key, const json_t *value)
{
    if (json_is_array(value)) {
        json_t *list = json_array();
        TREE_EACH_ITEM (item, value)
            json_array_append_new(list, encode(kind, key, item));
        return list;
    }
    if (!json_is_object(value))
        return text_equal(key, "sizeLimit") ? respell(value) : json_deep_copy(value);
    json_t *object = json_object();
    for (size_t index = 0; index < COUNT_OF(additions); index++) {
        if (!text_equal(additions[index].key, key) ||
            (additions[index].kind && !text_equal(additions[index].kind, kind)))
            continue;
        json_auto_t *members = test_json("%s", additions[index].members);
        json_object_update_recursive(object, members);
    }
    json_auto_t *own = json_object();
    bool holds_amounts = text_equal(key, "requests") || text_equal(key, "limits");
    TREE_EACH_MEMBER (name, member, value)
        if (!is_omitted(name, member))
            tree_set(own, holds_amounts ? respell(member) : encode(kind, name, member), name);
    json_object_update_recursive(object, own);
    return object;
}

json_t *round_trip(const json_t *job)
{
    json_t *returned = json_deep_copy(job);
    tree_set(returned, encode(tree_string(job, "kind"), "", tree_get(job, "spec")), "spec");
    return returned;
}
