/* This machine as a cluster of one node, whose pods are ordinary processes. Each pod runs under a
 * detached supervisor that keeps its state on disk, so jobs outlive the agent. */
#pragma once

#include "worker-agent/backend/backend.h"

struct event_base;

/* Nothing is borrowed past process_backend_create(). */
struct process_options {
    const char *data_folder; /* --data-dir; a second agent on the same one is refused */
    const char *resources;   /* --node-resources: "cpu=8,memory=16Gi", over what is detected */
    const char *labels;      /* --node-labels: "key=value,key=value", or NULL */
    const char *pass_env;    /* --pass-env: "NAME,NAME", more variables that jobs get, or NULL */
    const char *user;        /* --user: the account that jobs run as, or NULL for the agent's */
    const char *credential;  /* a file that this account must not be able to read, or NULL */
    const char *log_limit;   /* --max-log-size: "1Gi", for each container, or NULL */
    int64_t gpu_interval;    /* between two looks at the GPUs, or 0 for the usual one */
    /* For backends that divide one machine's GPUs: this one takes share number `gpu_share`, from
     * 0, of `gpu_shares`. With `gpu_shares` 0 it takes them all. */
    int gpu_share;
    int gpu_shares;
};

struct backend *process_backend_create(struct event_base *loop,
                                       const struct process_options *options, struct error *error);

/* Stops every job under the data folder, with its grace period, and waits until all have ended.
 * For a program that is about to throw the folder away; no backend may be open on it. */
int process_stop_all(const char *data_folder, struct error *error);

/* The backend starts each supervisor by running this same program as `ferry supervise FOLDER`.
 * Before it parses options or sets up anything else, main() must do:
 *
 *   if (argc == 3 && text_equal(argv[1], PROCESS_SUPERVISE_COMMAND))
 *       return process_supervise(argv[2]);
 */
#define PROCESS_SUPERVISE_COMMAND "supervise"
int process_supervise(const char *pod_folder);
