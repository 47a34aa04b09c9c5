/* Follows the leader through its API, as any client can: it watches the jobs, queues and clusters,
 * and reads a job's details whenever the job changes. */
#pragma once

#include "tests/simulation/referee/records.h"

void observer_begin(void);
void observer_end(void);
/* Call these whenever a leader is ready, and whenever another has taken its place. */
void observer_connect(int replica);
void observer_disconnect(void);
/* Reads the job's details, as a change to the job would have it do. */
void observer_ask_about(struct job *job);
/* True if the manager is up, and has answered all that it was asked. */
bool observer_is_current(void);
/* The name of a queue whose status shows quota in use, or NULL. */
const char *observer_find_busy_queue(void);
