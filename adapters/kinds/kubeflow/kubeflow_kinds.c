/* One row for each Kubeflow training job, with the few rules that are its own. */
#include <inttypes.h>

#include "adapters/kinds/kubeflow/kubeflow.h"
#include "common/base/text.h"

#define ROLES_AND_POLICY(specs)                                                                    \
    {specs, FIELD_OBJECT, .flags = FIELD_MAP | FIELD_REQUIRED,                                     \
     .members = kubeflow_replica_fields},                                                          \
    {                                                                                              \
        "runPolicy", FIELD_OBJECT, .members = kubeflow_run_policy_fields                           \
    }

#define KUBEFLOW_ADAPTER(version, kind, singular, row, ...)                                        \
    {                                                                                              \
        ADAPTER_KIND("kubeflow.org", version, kind, singular "s", singular, false),                \
            &kubeflow_operations, &(row),                                                          \
            .suspend = "spec.runPolicy.suspend", .managed_by = "spec.runPolicy.managedBy",         \
            .ttl = "spec.runPolicy.ttlSecondsAfterFinished",                                       \
            .deadline = "spec.runPolicy.activeDeadlineSeconds",                                    \
            .priority_class = "spec.runPolicy.schedulingPolicy.priorityClass", __VA_ARGS__         \
    }

#define ELASTIC_BOUNDS                                                                             \
    {"minReplicas", FIELD_INTEGER, .minimum = 1}, {"maxReplicas", FIELD_INTEGER, .minimum = 1},    \
        {"maxRestarts", .type = FIELD_INTEGER},                                                    \
    {                                                                                              \
        "metrics", FIELD_OBJECT, .flags = FIELD_LIST | FIELD_IGNORED,                              \
                                 .note = "an autoscaler could outgrow the job's charge"            \
    }

static const char *const master_and_workers[] = {"Master", KUBEFLOW_WORKER, NULL};

/* PyTorchJob */

static const struct field rendezvous_setting_fields[] = {
    {"key", .type = FIELD_STRING},
    {"value", .type = FIELD_STRING},
    {0},
};

static const struct field pytorch_elastic_fields[] = {
    ELASTIC_BOUNDS,
    {"nProcPerNode", FIELD_INTEGER, .minimum = 1},
    {"rdzvBackend", .type = FIELD_STRING},
    {"rdzvConf", FIELD_OBJECT, .flags = FIELD_LIST, .members = rendezvous_setting_fields},
    {"rdzvHost", .type = FIELD_STRING},
    {"rdzvId", .type = FIELD_STRING},
    {"rdzvPort", FIELD_INTEGER, .maximum = UINT16_MAX},
    {"standalone", .type = FIELD_BOOLEAN},
    {0},
};

static const struct field pytorch_fields[] = {
    ROLES_AND_POLICY("pytorchReplicaSpecs"),
    {"elasticPolicy", FIELD_OBJECT, .members = pytorch_elastic_fields},
    {"nprocPerNode", FIELD_INTEGER_OR_STRING, .minimum = 1},
    {0},
};

static int validate_pytorch(json_t *spec, const struct pod_sets *sets, struct findings *findings,
                            struct error *error)
{
    int64_t processes = tree_integer(spec, 0, "nprocPerNode");
    if (processes)
        tree_set(spec, json_sprintf("%" PRId64, processes), "nprocPerNode");
    const json_t *policy = tree_get(spec, "elasticPolicy");
    if (!policy)
        return 0;
    if (!tree_get(spec, "pytorchReplicaSpecs", KUBEFLOW_WORKER))
        return error_field(error, "spec.elasticPolicy", "needs the role Worker");
    if (tree_get(policy, "nProcPerNode") && tree_get(spec, "nprocPerNode"))
        return error_field(error, "spec.elasticPolicy.nProcPerNode",
                           "conflicts with spec.nprocPerNode; keep only that one");
    int64_t least = tree_integer(policy, 0, "minReplicas");
    if (least > tree_integer(policy, least, "maxReplicas"))
        return error_field(error, "spec.elasticPolicy.minReplicas", "is above maxReplicas");
    if (least > pod_sets_total(sets))
        return error_field(error, "spec.elasticPolicy.minReplicas",
                           "is above the job's %" PRId64 " replicas", pod_sets_total(sets));
    const char *obstacle = kubeflow_resize_obstacle(spec, sets);
    if (obstacle && least > 0 && least < tree_integer(policy, least, "maxReplicas"))
        findings_warn(findings, "the job keeps the size that it starts with: %s", obstacle);
    return 0;
}

static const struct kubeflow_kind pytorch = {
    .specs = "pytorchReplicaSpecs",
    .roles = master_and_workers,
    .leader = "Master",
    .container = "pytorch",
    .spec_fields = pytorch_fields,
    .defaults = "{\"nprocPerNode\":\"auto\"}",
    .port_name = "pytorchjob-port",
    .port = 23456,
    .validate = validate_pytorch,
    .restart_policy = "OnFailure",
};
const struct adapter pytorch_job_adapter =
    KUBEFLOW_ADAPTER("v1", "PyTorchJob", "pytorchjob", pytorch, .resizes = true);

/* TFJob */

static const struct field tensorflow_fields[] = {
    ROLES_AND_POLICY("tfReplicaSpecs"),
    {"enableDynamicWorker", .type = FIELD_BOOLEAN},
    {"successPolicy", FIELD_STRING, .choices = FIELD_CHOICES("AllWorkers")},
    {0},
};

static int validate_tensorflow(json_t *spec, const struct pod_sets *sets, struct findings *findings,
                               struct error *error)
{
    (void)sets;
    (void)findings;
    if (tree_get(spec, "tfReplicaSpecs", "Chief") && tree_get(spec, "tfReplicaSpecs", "Master"))
        return error_field(error, "spec.tfReplicaSpecs", "may have a Chief or a Master, not both");
    return 0;
}

static const struct kubeflow_kind tensorflow = {
    .specs = "tfReplicaSpecs",
    .roles = FIELD_CHOICES("Chief", "Master", "PS", KUBEFLOW_WORKER, "Evaluator"),
    .leader = "Chief",
    .container = "tensorflow",
    .spec_fields = tensorflow_fields,
    .restart_policy = "Never",
    .port_name = "tfjob-port",
    .port = 2222,
    .validate = validate_tensorflow,
};
const struct adapter tf_job_adapter =
    KUBEFLOW_ADAPTER("v1", "TFJob", "tfjob", tensorflow, .serving_pod_set = "ps");

/* XGBoostJob */

static const struct field xgboost_fields[] = {ROLES_AND_POLICY("xgbReplicaSpecs"), {0}};

static const struct kubeflow_kind xgboost = {
    .specs = "xgbReplicaSpecs",
    .roles = master_and_workers,
    .leader = "Master",
    .needs_leader = true,
    .container = "xgboost",
    .spec_fields = xgboost_fields,
    .port_name = "xgboostjob-port",
    .port = 9999,
    .restart_policy = "Never",
};
const struct adapter xgboost_job_adapter =
    KUBEFLOW_ADAPTER("v1", "XGBoostJob", "xgboostjob", xgboost);

/* PaddleJob */

static const struct field paddle_elastic_fields[] = {ELASTIC_BOUNDS, {0}};

static const struct field paddle_fields[] = {
    ROLES_AND_POLICY("paddleReplicaSpecs"),
    {"elasticPolicy", FIELD_OBJECT, .members = paddle_elastic_fields},
    {0},
};

static const struct kubeflow_kind paddle = {
    .specs = "paddleReplicaSpecs",
    .roles = master_and_workers,
    .container = "paddle",
    .spec_fields = paddle_fields,
    .restart_policy = "OnFailure",
    .port_name = "master",
    .port = 36543,
};
const struct adapter paddle_job_adapter = KUBEFLOW_ADAPTER("v1", "PaddleJob", "paddlejob", paddle);

/* JAXJob */

static const struct field jax_fields[] = {ROLES_AND_POLICY("jaxReplicaSpecs"), {0}};

static const struct kubeflow_kind jax = {
    .specs = "jaxReplicaSpecs",
    .roles = FIELD_CHOICES(KUBEFLOW_WORKER),
    .container = "jax",
    .spec_fields = jax_fields,
    .port_name = "jaxjob-port",
    .port = 6666,
    .restart_policy = "Never",
};
const struct adapter jax_job_adapter = KUBEFLOW_ADAPTER("v1", "JAXJob", "jaxjob", jax);

/* MPIJob */

static const struct field mpi_fields[] = {
    ROLES_AND_POLICY("mpiReplicaSpecs"),
    {"launcherCreationPolicy", FIELD_STRING,
     .choices = FIELD_CHOICES("AtStartup", "WaitForWorkersReady")},
    {"mpiImplementation", FIELD_STRING, .choices = FIELD_CHOICES("OpenMPI", "Intel", "MPICH")},
    {"runLauncherAsWorker", .type = FIELD_BOOLEAN},
    {"slotsPerWorker", .type = FIELD_INTEGER},
    {"sshAuthMountPath", .type = FIELD_STRING},
    {0},
};

static bool has_foreign_policy(const json_t *replica)
{
    const char *policy = tree_string(replica, "restartPolicy");
    return text_equal(policy, "Always") || text_equal(policy, "ExitCode");
}

/* The operator has no webhook. It takes such a job in, and then makes no pod for it. */
static int check_mpi_runnable(const json_t *spec, struct error *error)
{
    TREE_EACH_MEMBER (role, replica, tree_get(spec, "mpiReplicaSpecs")) {
        SCOPED_FREE char *path = text_format("spec.mpiReplicaSpecs.%s.restartPolicy", role);
        if (has_foreign_policy(replica))
            return error_field(error, path,
                               "must be Never or OnFailure: the MPI Operator makes no pods with %s",
                               tree_string(replica, "restartPolicy"));
    }
    const json_t *workers = tree_get(spec, "mpiReplicaSpecs", KUBEFLOW_WORKER);
    if (workers && !tree_get(workers, "replicas"))
        return error_field(
            error, "spec.mpiReplicaSpecs.Worker.replicas",
            "is required: the MPI Operator's default is 0, with which it makes no pods");
    return 0;
}

/* A stored job with such a policy gets the nearest one that the operator has. */
static void finish_mpi_mirror(json_t *spec)
{
    TREE_EACH_MEMBER (role, replica, tree_get(spec, "mpiReplicaSpecs"))
        if (has_foreign_policy(replica))
            tree_set_string(replica, "OnFailure", "restartPolicy");
}

static void list_mpi_objects(const char *name, struct references *references)
{
    references_note_made(references, "Secret", "%s-ssh", name);
    references_note_made(references, "ConfigMap", "%s-config", name);
}

static const struct kubeflow_kind mpi = {
    .specs = "mpiReplicaSpecs",
    .roles = FIELD_CHOICES("Launcher", KUBEFLOW_WORKER),
    .leader = "Launcher",
    .needs_leader = true,
    .leader_launches = true,
    .spec_fields = mpi_fields,
    .restart_policy = "Never",
    .defaults = "{\"launcherCreationPolicy\":\"AtStartup\",\"mpiImplementation\":\"OpenMPI\","
                "\"slotsPerWorker\":1,\"sshAuthMountPath\":\"/root/.ssh\"}",
    .check_runnable = check_mpi_runnable,
    .finish_mirror = finish_mpi_mirror,
    .made_objects = list_mpi_objects,
};
const struct adapter mpi_job_adapter =
    KUBEFLOW_ADAPTER("v2beta1", "MPIJob", "mpijob", mpi, .serving_pod_set = "worker");
