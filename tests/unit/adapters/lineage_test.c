#include "adapters/lineage.h"

#include "tests/unit/support.h"

#define JOB "'apiVersion':'batch/v1','kind':'Job'"
#define JOB_SET "'apiVersion':'jobset.x-k8s.io/v1alpha2','kind':'JobSet'"
#define TRAIN_JOB "'apiVersion':'trainer.kubeflow.org/v1alpha1','kind':'TrainJob'"
#define MPI_JOB "'apiVersion':'kubeflow.org/v2beta1','kind':'MPIJob'"
#define RAY_JOB "'apiVersion':'ray.io/v1','kind':'RayJob'"
#define RAY_CLUSTER "'apiVersion':'ray.io/v1','kind':'RayCluster'"
#define DEPLOYMENT "'apiVersion':'apps/v1','kind':'Deployment'"
#define REPLICA_SET "'apiVersion':'apps/v1','kind':'ReplicaSet'"
#define SERVICE "'apiVersion':'serving.knative.dev/v1','kind':'Service'"

#define FIFTY "01234567890123456789012345678901234567890123456789"

/* Each job is called "a". */
static const struct example {
    const char *job, *owner, *owner_name, *labels;
    bool is_foreign;
} examples[] = {
    {JOB, JOB, "a", "'job-name':'its-own-choice'", false},
    {JOB, JOB, "a-copy", "'job-name':'a'", true},
    {JOB, NULL, NULL, "'job-name':'b'", false},
    {JOB, "'apiVersion':'other.example/v1','kind':'Job'", "b", "", false},
    {JOB_SET, JOB, "a-copy-0", "'jobset.sigs.k8s.io/jobset-name':'a','job-name':'a-copy-0'", false},
    {JOB_SET, JOB, "a-copy-x-0", "'jobset.sigs.k8s.io/jobset-name':'a-copy'", true},
    {JOB_SET, JOB, "a-x-0", "", false},
    {TRAIN_JOB, JOB, "a-node-0", "'jobset.sigs.k8s.io/jobset-name':'a'", false},
    {TRAIN_JOB, JOB, "b-node-0", "'jobset.sigs.k8s.io/jobset-name':'b'", true},
    {MPI_JOB, JOB, "a-launcher", "'training.kubeflow.org/job-name':'a'", false},
    {MPI_JOB, JOB, "b-launcher", "'training.kubeflow.org/job-name':'b'", true},
    {RAY_JOB, JOB, "a", "", false},
    {RAY_JOB, JOB, "a-copy", "", true},
    {RAY_JOB, RAY_CLUSTER, "a-x7k2p", "", false},
    {RAY_JOB, RAY_CLUSTER, "a-raycluster-x7k2p", "", false},
    {RAY_JOB, RAY_CLUSTER, "a-copy-x7k2p", "", true},
    {RAY_JOB, RAY_CLUSTER, "rhaps-the-end-of-a-very-long-name-raycluster-x7k2p", "", false},
    {DEPLOYMENT, REPLICA_SET, "a-75675f5897", "", false},
    {DEPLOYMENT, REPLICA_SET, "a-copy-75675f5897", "", true},
    {DEPLOYMENT, REPLICA_SET, "b-75675f5897", "", true},
    {DEPLOYMENT, REPLICA_SET, FIFTY FIFTY FIFTY FIFTY FIFTY "-75", "", false},
    {SERVICE, REPLICA_SET, "a-00001-deployment-7", "'serving.knative.dev/service':'a'", false},
    {SERVICE, REPLICA_SET, "b-00001-deployment-7", "'serving.knative.dev/service':'b'", true},
    {"'apiVersion':'unknown.example/v1','kind':'Thing'", JOB, "b", "", false},
};

static void only_a_sure_sign_makes_an_object_foreign(void **state)
{
    (void)state;
    for (size_t index = 0; index < COUNT_OF(examples); index++) {
        const struct example *example = &examples[index];
        json_auto_t *job = test_json("{%s,'name':'a'}", example->job);
        json_auto_t *labels = test_json("{%s}", example->labels);
        json_auto_t *owner =
            example->owner ? test_json("{%s,'name':'%s'}", example->owner, example->owner_name)
                           : NULL;
        struct lineage *lineage = lineage_read(owner, labels);
        bool is_foreign = lineage_is_foreign(lineage, job);
        lineage_destroy(lineage);
        if (is_foreign != example->is_foreign)
            fail_msg("example %zu is misjudged", index);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_a_sure_sign_makes_an_object_foreign)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
