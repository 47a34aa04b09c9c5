/* Where the line runs between another spelling and an edit. contract_test.c has whole round trips.
 */
#include "adapters/comparison.h"
#include "tests/unit/adapters/fixtures.h"

#define POD(members) "{'template':{'spec':{" members "}}}"
#define CONTAINER(members) POD("'containers':[{'name':'c','image':'i:1'" members "}]")
#define ASKS(amounts) CONTAINER(",'resources':{'requests':{" amounts "}}")
#define WORKERS(members) "'pytorchReplicaSpecs':{'Worker':{'replicas':2" members "}}"

struct pair {
    const char *kind, *left, *right;
};

static void check_pairs(const struct pair *pairs, size_t count, bool same)
{
    for (const struct pair *pair = pairs; pair < pairs + count; pair++) {
        json_auto_t *left = fixture_job(pair->kind, pair->left);
        json_auto_t *right = fixture_job(pair->kind, pair->right);
        if (comparison_same_spec(adapter_of(left), left, right) != same ||
            comparison_same_spec(adapter_of(left), right, left) != same)
            fail_msg("%s and %s", pair->left, pair->right);
    }
}

static void another_spelling_is_the_same(void **state)
{
    (void)state;
    static const struct pair pairs[] = {
        {"Job", ASKS("'cpu':'1e3','memory':'0.1Gi'"), ASKS("'cpu':'1k','memory':'107374182400m'")},
        {"Job", ASKS("'cpu':'0.0001','memory':'1Ei'"), ASKS("'cpu':'1m','memory':'1024Pi'")},
        {"Job", CONTAINER(",'resources':{'limits':{'cpu':1}}"),
         CONTAINER(",'resources':{'limits':{'cpu':1},'requests':{'cpu':'1'}}")},
        {"Job", CONTAINER(",'imagePullPolicy':'IfNotPresent','command':null"), CONTAINER("")},
        {"Job", POD("'serviceAccountName':'a'"),
         POD("'serviceAccountName':'a','serviceAccount':'a'")},
        {"Job", "{'parallelism':1.0,'completions':1,'suspend':true}", "{}"},
        {"PyTorchJob", "{'elasticPolicy':{}," WORKERS("") "}",
         "{'elasticPolicy':{'minReplicas':2,'maxReplicas':2}," WORKERS(",'restartPolicy':''") "}"},
        {"RayCluster", "{'workerGroupSpecs':[{}]}", "{'workerGroupSpecs':[{'replicas':0}]}"},
        {"TrainJob", "{'runtimePatches':[{'manager':'a/b'}]}",
         "{'runtimePatches':[{'manager':'a/b','time':'2030-01-01T00:00:00Z'}]}"},
    };
    check_pairs(pairs, COUNT_OF(pairs), true);
}

static void an_edit_is_not(void **state)
{
    (void)state;
    static const struct pair pairs[] = {
        {"Job", ASKS("'memory':'2G'"), ASKS("'memory':'2Gi'")},
        {"Job", ASKS("'memory':'1Ei'"), ASKS("'memory':'2Ei'")},
        {"Job", CONTAINER(",'args':['1000m']"), CONTAINER(",'args':['1']")},
        {"Job", CONTAINER(",'args':['a','']"), CONTAINER(",'args':['a']")},
        {"Job", CONTAINER(",'imagePullPolicy':'Always'"), CONTAINER("")},
        {"Job", CONTAINER(",'securityContext':{'runAsUser':0}"), CONTAINER("")},
        {"Job", POD("'automountServiceAccountToken':false"), POD("")},
        {"Job", POD("'nodeSelector':{'spot':''}"), POD("")},
        {"Job", POD("'tolerations':[{}]"), POD("")},
        {"Job", POD("'resources':{'limits':{'cpu':2}}"),
         POD("'resources':{'limits':{'cpu':2},'requests':{'cpu':2}}")},
        {"Job", "{'backoffLimit':0}", "{}"},
        {"Job", "{'ttlSecondsAfterFinished':0}", "{}"},
        {"Job", "{'parallelism':1}", "{}"},
        {"JobSet", "{'network':{'enableDNSHostnames':false}}", "{}"},
        {"PyTorchJob", "{" WORKERS(",'restartPolicy':'Never'") "}", "{" WORKERS("") "}"},
        {"PyTorchJob", "{'elasticPolicy':{}," WORKERS("") "}", "{" WORKERS("") "}"},
        {"RayCluster", "{'workerGroupSpecs':[{}]}", "{'workerGroupSpecs':[{'replicas':1}]}"},
    };
    check_pairs(pairs, COUNT_OF(pairs), false);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(another_spelling_is_the_same),
        cmocka_unit_test(an_edit_is_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
