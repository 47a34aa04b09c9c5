/* A model cluster's nodes, with their kubelets and the scheduler that fills them. */
#pragma once

#include "tests/simulation/cluster/storage.h"

/* On a pod: how long its program runs, in milliseconds, and its exit code. */
#define NODES_DURATION "simulation/duration"
#define NODES_EXIT_CODE "simulation/exit-code"

void nodes_start(struct storage *storage, int count, int cpu_each);
/* The scheduler's work. It binds pods one by one, each to the emptiest node, and knows no gangs. */
void nodes_bind_pods(struct storage *storage);
/* The CPUs that a pod requests. */
int nodes_cpu_of(const json_t *pod);
