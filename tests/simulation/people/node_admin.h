/* The admin, at work on nodes. */
#pragma once

#include <stdint.h>

/* After the delay, says that the node's stranded pods are dead, if it has any by then. */
void node_admin_forget(int cluster, int node, int64_t delay);
/* Excludes the node for a while, unless it has been excluded before. */
void node_admin_exclude(int cluster, int node, int64_t duration);
/* Lifts whatever exclusions a restore has brought back. */
void node_admin_include_all(void);
/* Does what only a person can about the nodes that are lost for good, and no more. */
void node_admin_tidy_up(void);
