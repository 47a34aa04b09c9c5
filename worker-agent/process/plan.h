/* Turns a Pod into all that its supervisor needs to know. Durations are in milliseconds.
 *
 *   {"marker": "random/", "restartPolicy": "Never", "grace": 30000, "deadline": 0, "gpus": ["1"],
 *    "account": {..},                      if jobs have one of their own; see account.h
 *    "containers": [{"name": "main", "role": "init" | "sidecar" | "main", "marker": "random/main/",
 *                    "arguments": ["sh", ..], "environment": ["A=b"], "workingDir": "/x"}]} */
#pragma once

#include "worker-agent/process/machine.h"

#define PLAN_ADDRESS "127.0.0.1" /* of every pod */

enum {
    PLAN_EXIT_START_ERROR = 128 /* as container runtimes report it */
};

/* How many GPUs the pod's containers use at once. */
int64_t plan_gpu_count(const json_t *pod);

/* `gpus` names that many devices, or is NULL for a trial. What this machine cannot give the pod is
 * ERROR_INVALID, and what `copies` (see copied_values.h) lacks is ERROR_NOT_FOUND. New reference.
 */
json_t *plan_create(const struct machine *machine, const json_t *pod, const json_t *copies,
                    const json_t *gpus, struct error *error);
