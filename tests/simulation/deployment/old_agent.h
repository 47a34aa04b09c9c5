/* Makes an agent seem to be of the last release, which knows nothing of resizes, stalls, unhealthy
 * devices, epochs or the manner of an ending. What that release lacks is taken out of the messages.
 */
#pragma once

#include <stdbool.h>

/* Whatever listens to the network between these two calls hears what the manager does. */
void old_agent_begin(void);
void old_agent_finish_listening(void);

/* Restarts the cluster's agent as such a one. */
void old_agent_install(int cluster);
bool old_agent_serves(int cluster);
