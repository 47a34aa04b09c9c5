/* Acts on what attempts' pods show, as reports come and as time passes: it withdraws broken gangs,
 * gives back charges, gives up lost nodes, and tells the scheduler whom it cannot count on.
 *
 * It stores no deadlines. Each second it looks at the attempts that are troubled, so an edit of a
 * timeout or a policy applies to those too. Private to this folder. */
#pragma once

#include "manager/jobs/jobs.h"
#include "manager/jobs/pod_tally.h"

struct healing;

struct healing *healing_create(struct jobs *jobs);
void healing_destroy(struct healing *healing);

/* For an open attempt that is charged, after the transition for a report. `status` is the mirror's,
 * or NULL. */
int healing_follow_pods(struct jobs *jobs, struct attempt *attempt, const struct pod_tally *tally,
                        const json_t *status, struct error *error);
