/* Reads the manager's books, and holds them against what happened: its standings of nodes, its
 * usage, and its jobs' times. */
#pragma once

#include "tests/simulation/referee/records.h"

void audit_begin(void);
/* Looks at the standings. */
void audit_nodes(void);
/* `details` are the job's, as the manager has just shown them. */
void audit_goodput(const struct job *job, const json_t *details);
/* Looks at all that is left to judge, once things are at rest. */
void audit_everything(void);
bool audit_is_under_way(void);
