/* The operators that can be played on a plain machine. */
#pragma once

#include "adapters/local/local_run.h"

/* Each fills in `step`, which starts with a copy of the last status and with nothing to do. */
int job_controller_step(const struct adapter *adapter, const json_t *mirror,
                        const struct adapter_run *run, struct adapter_step *step,
                        struct error *error);
int job_set_controller_step(const struct adapter *adapter, const json_t *mirror,
                            const struct adapter_run *run, struct adapter_step *step,
                            struct error *error);
int trainer_controller_step(const struct adapter *adapter, const json_t *mirror,
                            const struct adapter_run *run, struct adapter_step *step,
                            struct error *error);
int training_operator_step(const struct adapter *adapter, const json_t *mirror,
                           const struct adapter_run *run, struct adapter_step *step,
                           struct error *error);

/* The same for a JobSet's spec, wherever the mirror keeps it. */
int job_set_play(const struct adapter *adapter, const json_t *mirror, const json_t *spec,
                 const struct adapter_run *run, struct adapter_step *step, struct error *error);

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
int batch_job_play(const struct batch_job_play *play, struct adapter_step *step, json_t *counts,
                   struct local_outcome *outcome, struct error *error);
