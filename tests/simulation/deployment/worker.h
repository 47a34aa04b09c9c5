/* The worker clusters of the plan: each a model of Kubernetes, with the real agent and its real
 * Kubernetes backend beside it. They are known by their index in plan_clusters. */
#pragma once

#include "tests/simulation/cluster/api_server.h"
#include "tests/simulation/cluster/machines.h"
#include "tests/simulation/world/world.h"

void worker_begin(int cluster);
void worker_end(int cluster);
/* Gives the agent a credential, and starts it if this is its first. */
void worker_set_token(int cluster, const char *token);

struct api_server *worker_server(int cluster);
struct storage *worker_storage(int cluster);
struct machines *worker_machines(int cluster);
struct event_base *worker_agent(int cluster);
int64_t worker_agent_started_at(int cluster);
/* -1 if the process is no agent. */
int worker_of_agent(const struct event_base *process);

/* Kills the agent, if it is running, and starts a new one after this long. */
void worker_crash_agent(int cluster, int64_t downtime);
void worker_stall_scheduler(int cluster, int64_t duration);
