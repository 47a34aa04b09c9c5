/* Faults of every kind, by chance. */
#pragma once

#include "tests/simulation/cluster/api_server.h"
#include "tests/simulation/deployment/manager_process.h"

/* `attached` may be NULL. An agent keeps the epoch in its memory, so a storm either stops replicas'
 * clocks or restarts agents. */
void storm_start(struct api_server *attached, bool stops_clocks);
/* Starts no more faults. Returns when the last of those under way will be over. */
int64_t storm_stop(void);
enum commit_fate storm_decide_commit(void);
