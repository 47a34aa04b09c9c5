/* Kubeflow Trainer: a TrainJob, and the runtime that it is rendered into. */
#pragma once

#include "adapters/kind.h"

#define TRAINER_GROUP "trainer.kubeflow.org"
#define TRAINER_VERSION "v1alpha1"
#define TRAINER_CONTAINER "node"
#define TRAINER_STEP "trainer.kubeflow.org/trainjob-ancestor-step" /* a label on a job template */
/* On a mirror: its rendered runtime, as JSON, so that the mirror is complete in itself. */
#define ANNOTATION_RUNTIME "ferry.dev/runtime"

extern const struct adapter train_job_adapter;

int train_job_validate(const struct adapter *adapter, json_t *job, const char *name,
                       struct findings *findings, struct error *error);
int train_runtime_validate(json_t *runtime, const json_t *old, struct findings *findings,
                           struct error *error);

/* The overrides of any generation, in order, each with one target:
 * [{"path": "where it was written", "podSets": ["job"], "template": {..}, "jobMetadata": {..}}] */
json_t *train_job_overrides(const json_t *job);

/* A copy of the job's runtime with the job's settings in it. */
json_t *train_runtime_render(const json_t *job, const json_t *related, struct error *error);
void train_runtime_list_pod_sets(const struct adapter *adapter, const json_t *runtime,
                                 struct pod_sets *sets);
/* The set that a step such as "trainer" labels, or NULL. */
const struct pod_set *train_runtime_find_step(const struct pod_sets *sets, const char *step);
/* The runtime that a mirror carries, or NULL. New reference. */
json_t *train_runtime_of_mirror(const json_t *mirror);
/* "TrainingRuntime" or "ClusterTrainingRuntime". */
const char *train_job_runtime_kind(const json_t *job);
