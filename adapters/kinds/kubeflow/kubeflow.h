/* The Kubeflow training jobs, which differ by a row in kubeflow_kinds.c. */
#pragma once

#include "adapters/kind.h"
#include "common/kube/fields.h"

extern const struct adapter pytorch_job_adapter, tf_job_adapter, xgboost_job_adapter,
    paddle_job_adapter, jax_job_adapter, mpi_job_adapter;

struct kubeflow_kind {
    const char *specs;        /* the member of `spec` that holds the roles */
    const char *const *roles; /* in the order of their pod sets */
    /* The role of which there is one, and whose end is the job's; NULL if the kind has none. */
    const char *leader;
    bool needs_leader;
    bool leader_launches;  /* it only launches the workers */
    const char *container; /* the name that the operator insists on, or NULL */
    const struct field *spec_fields;
    /* The operator's defaults: of a role, of the port that it adds, and other ones as JSON text. */
    const char *restart_policy;
    const char *port_name;
    int port;
    const char *defaults;
    /* These may be NULL. */
    int (*check_runnable)(const json_t *spec, struct error *error);
    void (*finish_mirror)(json_t *spec);
    void (*made_objects)(const char *name, struct references *references);
    int (*validate)(json_t *spec, const struct pod_sets *sets, struct findings *findings,
                    struct error *error);
};

#define KUBEFLOW_WORKER "Worker"

extern const struct field kubeflow_run_policy_fields[];
extern const struct field kubeflow_replica_fields[];

extern const struct adapter_operations kubeflow_operations;

/* The node counts that an elastic job's rendezvous accepts, once the operator has filled gaps. */
struct kubeflow_range {
    int64_t least;
    int64_t most;
};
struct kubeflow_range kubeflow_elastic_range(const json_t *policy, int64_t workers);

/* Why it is not safe to resize an elastic job while it runs, or NULL. */
const char *kubeflow_resize_obstacle(const json_t *spec, const struct pod_sets *sets);

/* The role of a pod set, as the spec spells it. */
const char *kubeflow_role(const struct kubeflow_kind *kind, const struct pod_set *set);

void kubeflow_label_pods(const struct adapter *adapter, const json_t *job,
                         const struct pod_set *set, struct pod_labels *labels);
struct adapter_observation kubeflow_observe(const struct adapter *adapter, const json_t *status);
void kubeflow_translate(const struct adapter *adapter, const json_t *origin,
                        const struct adapter_view *view, json_t *status);
void kubeflow_count_pods(const struct adapter *adapter, const json_t *mirror, enum job_state state,
                         json_t *status);
