/* What this machine offers to jobs. */
#pragma once

#include "worker-agent/process/gpu_pool.h"
#include "worker-agent/process/process.h"

/* Start from zeroes, which are a machine with nothing to offer. */
struct machine {
    struct node_report node; /* its name, labels, taints and allocatable resources */
    json_t *environment;     /* the variables that every job inherits */
    json_t *account;         /* whom jobs run as (see account.h), or NULL for the agent's user */
    int64_t log_limit;       /* in bytes, for each container */
    struct gpu_pool *gpus;
    json_t *resources; /* those of the node, without the GPUs */
    json_t *labels;    /* likewise */
    void *context;
    /* The node's report has changed. Set these two before machine_detect(). */
    void (*changed)(void *context);
};

/* Release the machine after a failure too. */
int machine_detect(struct machine *machine, struct event_base *loop,
                   const struct process_options *options, struct error *error);
void machine_release(struct machine *machine);

/* The caller releases it. */
struct node_report machine_report(const struct machine *machine);

/* Lowers the two amounts to the limits of our control groups, v1 or v2, and of their ancestors.
 * `root` is "", or in tests a folder that stands for /. */
void machine_apply_cgroups(const char *root, int64_t *millicores, int64_t *memory);
