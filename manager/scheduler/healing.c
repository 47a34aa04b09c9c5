#include "manager/scheduler/scheduler.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

void scheduler_set_node_standing(struct scheduler *scheduler, const char *cluster, const char *node,
                                 enum scheduler_node_standing standing) {}
void scheduler_node_release(struct scheduler_node *node) {}
size_t scheduler_count_nodes(struct scheduler *scheduler, const char *cluster) { return 0; }
bool scheduler_find_node(struct scheduler *scheduler, const char *cluster, const char *name,
                         struct scheduler_node *node) { return false; }
bool scheduler_next_node(struct scheduler *scheduler, const char *cluster, size_t *cursor,
                         struct scheduler_node *node) { return false; }
void scheduler_job_avoid_node(struct scheduler *scheduler, struct scheduler_job *job,
                              const char *cluster, const char *node, int64_t until) {}
void scheduler_job_put_first(struct scheduler *scheduler, struct scheduler_job *job) {}
void scheduler_attempt_set_stuck(struct scheduler *scheduler, struct scheduler_attempt *attempt,
                                 bool stuck) {}
void scheduler_attempt_recharge(struct scheduler *scheduler, struct scheduler_attempt *attempt,
                                const struct placement *placement) {}
void scheduler_attempt_allow_resize(struct scheduler *scheduler, struct scheduler_attempt *attempt,
                                    const struct scheduler_resizing *terms) {}
