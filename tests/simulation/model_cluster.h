/* A cluster of one node behind backend.h, with the real agent in front of it. Its mirrors and pods
 * outlive the agent, and it tells the referee what they do. Each job has one pod. */
#pragma once

#include "tests/simulation/world.h"

struct model_cluster;

/* Starts its agent too, whose credential goes in the working directory. */
struct model_cluster *model_cluster_create(const char *name);
void model_cluster_destroy(struct model_cluster *cluster);

struct event_base *model_cluster_agent(struct model_cluster *cluster);
/* Kills the agent, if it is running, and starts a new one after this long. */
void model_cluster_crash_agent(struct model_cluster *cluster, int64_t downtime);
/* Someone else deletes a mirror that the manager shows as running. False if there is none. */
bool model_cluster_lose_mirror(struct model_cluster *cluster);

/* True if neither the cluster nor its agent holds anything of any attempt. */
bool model_cluster_is_empty(const struct model_cluster *cluster);
