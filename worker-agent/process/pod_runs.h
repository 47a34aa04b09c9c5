/* Keeps the `runs` in a pod's state, which are as in the agent protocol. */
#pragma once

#include "common/document/tree.h"

/* The container waits to start, or to start again. */
void pod_runs_wait(json_t *state, const char *container, const char *reason);
void pod_runs_start(json_t *state, const char *container, int64_t restarts, int64_t now);
void pod_runs_end(json_t *state, const char *container, int64_t exit_code, int64_t now);

/* For a pod that has ended: ends each of `containers` that the state leaves running, with the pod's
 * exit code. That is all of them if it has no runs, as when its supervisor kept none. */
void pod_runs_close(json_t *state, const json_t *containers, int64_t now);
