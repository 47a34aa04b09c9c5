/* Turns a Pod into all that its supervisor needs to know. Durations are in milliseconds.
 *
 *   marker, restartPolicy, grace, deadline, logLimit
 *   boot        the machine's; see clock_boot_id()
 *   gpus        ["GPU-.."], or indexes in plans of earlier releases
 *   account     if jobs have one of their own; see account.h
 *   containers  [{"name": "main", "role": "init" | "sidecar" | "main", "marker": "random/main/",
 *                 "arguments": ["sh", ..], "environment": ["A=b"], "workingDir": "/x"}] */
#pragma once

#include "worker-agent/process/machine.h"

#define PLAN_ADDRESS "127.0.0.1" /* of every pod */

enum {
    PLAN_EXIT_START_ERROR = 128 /* as container runtimes report it */
};

/* `gpus` is from gpu_pool_choose(), or NULL for a trial. What no such machine can give the pod is
 * ERROR_INVALID, and what `copies` (see copied_values.h) lacks is ERROR_NOT_FOUND. New reference.
 */
json_t *plan_create(const struct machine *machine, const json_t *pod, const json_t *copies,
                    const json_t *gpus, struct error *error);
