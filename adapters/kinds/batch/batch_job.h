/* The parts of batch/v1 Job that JobSet builds on. */
#pragma once

#include "adapters/kind.h"
#include "adapters/local/local_run.h"
#include "common/kube/fields.h"

/* The `members` and `check` of a JobSpec, whose pod template need not be whole. */
extern const struct field batch_job_spec_fields[];
int batch_job_check_spec(json_t *spec, const char *path, struct findings *findings,
                         struct error *error);

/* For `write_defaults`: those that a JobSpec has wherever it lies. */
void batch_job_write_defaults(json_t *spec);

/* How many pods run at once. */
int64_t batch_job_pod_count(const json_t *spec);
/* Sets that. Completions become the same, unless they exceed both the old and the new count. */
void batch_job_set_pod_count(json_t *spec, int64_t count);

/* How many pods must succeed; -1 for a work queue, which ends when any does. */
int64_t batch_job_completions(const json_t *spec, bool indexed);

/* One Job of a local run. Its pods are those of its pod set whose names start with its own. */
struct batch_job_play {
    const json_t *mirror;
    const struct adapter_run *run;
    const char *name;
    const json_t *spec;
    const char *pod_set; /* NULL if all the run's pods are this Job's */
    bool indexed;
    const json_t *finished; /* from finished_work_of_mirror() */
};

/* Adds to `step` the pods that the Job controller would create, and to `counts` the members of its
 * status. */
int batch_job_play(const struct batch_job_play *play, json_t *step, json_t *counts,
                   struct local_outcome *outcome, struct error *error);

#define BATCH_JOB_INDEX "batch.kubernetes.io/job-completion-index"
