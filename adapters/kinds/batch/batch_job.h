/* batch/v1 Job, and the parts of it that others build on. */
#pragma once

#include "adapters/kind.h"
#include "common/kube/fields.h"

extern const struct adapter batch_job_adapter;

/* The `members` and `check` of a JobSpec, whose pod template need not be whole. */
extern const struct field batch_job_spec_fields[];
int batch_job_check_spec(json_t *spec, const char *path, struct findings *findings,
                         struct error *error);

/* For `write_defaults`: those that a JobSpec has wherever it lies. */
void batch_job_write_defaults(json_t *spec);

bool batch_job_is_indexed(const json_t *spec);

/* How many pods run at once. */
int64_t batch_job_pod_count(const json_t *spec);
/* Sets that. Completions become the same, unless they exceed both the old and the new count. */
void batch_job_set_pod_count(json_t *spec, int64_t count);

/* How many pods must succeed; -1 for a work queue, which ends when any does. */
int64_t batch_job_completions(const json_t *spec, bool indexed);

/* For `sort_for_dismissal`. */
void batch_job_sort_for_dismissal(const struct pod_status **pods, size_t count);

#define BATCH_JOB_INDEX "batch.kubernetes.io/job-completion-index"

/* The labels that tie pods to the Job of this name; or with NULL, to one of several Jobs. */
void batch_job_label_pods(const char *name, struct pod_labels *labels);
