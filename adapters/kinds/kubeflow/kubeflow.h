/* The Kubeflow training jobs, which differ by a row in kubeflow_kinds.c. */
#pragma once

#include "adapters/kind.h"
#include "common/kube/fields.h"

/* Where one pod of a local run stands among the others. */
struct kubeflow_rank {
    const json_t *job;
    const struct adapter_run *run;
    bool has_leader;
    int64_t rank; /* counting through the roles in their order */
    int64_t total;
};

struct kubeflow_kind {
    const char *specs;        /* the member of `spec` that holds the roles */
    const char *const *roles; /* in the order of their pod sets */
    /* The role of which there is one, and whose end is the job's; NULL if the kind has none. */
    const char *leader;
    bool needs_leader;
    bool leader_launches;  /* it only launches the workers */
    const char *container; /* the name that the operator insists on, or NULL */
    const struct field *spec_fields;
    bool shrinks; /* it has an elasticPolicy that Ferry sizes */
    /* The operator's defaults: of a role, of the port that it adds, and other ones as JSON text. */
    const char *restart_policy;
    const char *port_name;
    int port;
    const char *defaults;
    /* These may be NULL. */
    int (*check_runnable)(const json_t *spec, struct error *error);
    void (*finish_mirror)(json_t *spec);
    void (*made_objects)(const char *name, json_t *made);
    int (*validate)(json_t *spec, const struct pod_sets *sets, struct findings *findings,
                    struct error *error);
    void (*set_environment)(const struct kubeflow_rank *rank, json_t *container);
};

#define KUBEFLOW_WORKER "Worker"

extern const struct field kubeflow_run_policy_fields[];
extern const struct field kubeflow_replica_fields[];

/* For kinds without and with a local run. */
extern const struct adapter_operations kubeflow_operations;
extern const struct adapter_operations kubeflow_local_operations;

/* The node counts that an elastic job's rendezvous accepts, once the operator has filled gaps. */
struct kubeflow_range {
    int64_t least;
    int64_t most;
};
struct kubeflow_range kubeflow_elastic_range(const json_t *policy, int64_t workers);

/* The role of a pod set, as the spec spells it. */
const char *kubeflow_role(const struct kubeflow_kind *kind, const struct pod_set *set);

struct adapter_observation kubeflow_observe(const struct adapter *adapter, const json_t *status);
void kubeflow_translate(const struct adapter *adapter, const json_t *origin,
                        const struct adapter_view *view, json_t *status);
void kubeflow_count_pods(const struct adapter *adapter, const json_t *mirror, enum job_state state,
                         json_t *status);
int kubeflow_local_step(const struct adapter *adapter, const json_t *mirror,
                        const struct adapter_run *run, json_t *step, struct error *error);
