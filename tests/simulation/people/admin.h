/* The admin, who sets Ferry up, and drains clusters and queues. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Applies the plan. */
void admin_configure(bool requeues);
/* Gives each agent a new token, once the manager knows its cluster. */
void admin_connect_clusters(void);

/* After the delay, each stops admission for a while. With `drains` it stops the jobs too. */
void admin_pause_cluster(int cluster, bool drains, int64_t delay, int64_t duration);
void admin_pause_queue(int queue, bool drains, int64_t delay, int64_t duration);
/* Opens every cluster and queue, whatever a restore has brought back. */
void admin_open_all(void);
