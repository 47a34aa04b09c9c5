/* What this machine offers to jobs. */
#pragma once

#include "worker-agent/process/process.h"

#define MACHINE_GPU "nvidia.com/gpu"

/* Start from zeroes, which are a machine with nothing to offer. */
struct machine {
    json_t *node;        /* its report */
    json_t *environment; /* the variables that every job inherits */
    json_t *account;     /* whom jobs run as (see account.h), or NULL for the agent's user */
    json_t *gpus;        /* an array of names for CUDA_VISIBLE_DEVICES */
    json_t *busy_gpus;   /* a set of them */
};

/* Release the machine after a failure too. */
int machine_detect(struct machine *machine, const struct process_options *options,
                   struct error *error);
void machine_release(struct machine *machine);

/* An array of `count` GPUs that are not busy, or NULL if there are too few. New reference. */
json_t *machine_free_gpus(const struct machine *machine, int64_t count);
void machine_set_gpus_busy(struct machine *machine, const json_t *gpus, bool busy);

/* Lowers the two amounts to the limits of our control groups, v1 or v2, and of their ancestors.
 * `root` is "", or in tests a folder that stands for /. */
void machine_apply_cgroups(const char *root, int64_t *millicores, int64_t *memory);
