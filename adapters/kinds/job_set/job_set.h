/* JobSet, and the parts of it that others build on. */
#pragma once

#include "adapters/kind.h"
#include "adapters/status.h"
#include "common/kube/fields.h"

extern const struct adapter job_set_adapter;

/* The `members` and `check` of a JobSetSpec, whose pod templates need not be whole. */
extern const struct field job_set_spec_fields[];
int job_set_check_spec(json_t *spec, const char *path, struct findings *findings,
                       struct error *error);

/* `path` is where `spec` lies. Each set's holder is its replicated job. */
void job_set_list_pod_sets(const json_t *spec, const char *path, struct pod_sets *sets);

/* Checks that the templates are whole, and that a JobSet of this name gives valid pod names. */
int job_set_check_pod_sets(const struct pod_sets *sets, const char *name, struct findings *findings,
                           struct error *error);

/* What a JobSet of this name calls a child Job, and the claim from a template. Free the result. */
char *job_set_name_child(const char *name, const json_t *replicated_job, int64_t index);
char *job_set_name_claim(const char *name, const json_t *template);
/* Unlike a Job on its own, a child is Indexed unless its spec says otherwise. */
bool job_set_child_is_indexed(const json_t *spec);

/* For `label_pods`. */
void job_set_label_pods(const struct adapter *adapter, const json_t *job, const struct pod_set *set,
                        struct pod_labels *labels);

/* For `made_objects`: the claims of a JobSet of this name. */
void job_set_list_claims(const json_t *spec, const char *name, struct references *references);

/* How the two kinds' statuses differ. It is their adapters' `details`. */
struct job_set_dialect {
    const char *jobs;      /* the member that counts Jobs */
    const char *succeeded; /* the condition */
};

struct adapter_observation job_set_observe(const struct adapter *adapter, const json_t *status);
void job_set_translate(const struct adapter *adapter, const json_t *origin,
                       const struct adapter_view *view, json_t *status);
/* How many Jobs of this replicated job have succeeded, or with NULL of all. */
int64_t job_set_count_succeeded(const struct adapter *adapter, const json_t *status,
                                const char *name);
int64_t job_set_pods_wanted(const struct adapter *adapter, const json_t *status,
                            const struct pod_set_placement *set);
bool job_set_has_failed_job(const struct adapter *adapter, const json_t *status);
void job_set_count_jobs(const struct adapter *adapter, const json_t *spec, enum job_state state,
                        json_t *status);
