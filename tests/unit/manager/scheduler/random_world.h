/* Seeded worlds for the referee, and their translation into what the scheduler reads. */
#pragma once

#include "manager/scheduler/scheduler.h"
#include "tests/unit/manager/scheduler/referee.h"

/* From 0 up to `bound`, which is left out. */
int random_below(uint64_t *seed, int bound);
void random_standing(uint64_t *seed, struct world_node *node);
void random_world(uint64_t *seed, struct world *world);
void random_job(uint64_t *seed, struct world_job *job);

void world_tell_cluster(const struct world *world, int cluster, struct scheduler *scheduler);
void world_tell_account(const struct world *world, int account, struct scheduler *scheduler);
void world_tell_all(const struct world *world, struct scheduler *scheduler);
/* New reference. */
json_t *world_shape(const struct world_job *job);
void world_read_placement(struct world_job *job, const struct placement *placement);
/* Shuffles the order in which its pods would be dismissed. */
void random_order(uint64_t *seed, struct world_job *job);
struct dismissal_order world_order(const struct world_job *job, struct dismissal items[PODS]);
/* Reports the pods of its first stage as bound. */
void world_tell_pods(const struct world_job *job, const struct placement *placement,
                     struct scheduler *scheduler, struct scheduler_attempt *attempt);
