/* What the manager knows of an attempt's pods, and how it learns that from reports.
 *
 * A stored pod is as the agent protocol has it, with these additions:
 *
 *   "seenAt": 5      when it was first reported in its present state, for lack of a better time
 *   "gone": true     its cluster no longer has it
 *   "phase": "Unknown"   its agent has stopped listing pods, because there are too many
 */
#pragma once

#include "manager/store/attempt_table.h"

/* A report's pods: all of them, or its sample of too many. Borrowed; NULL if it has neither. */
json_t *attempt_pods_listed(const json_t *report);

/* Updates the row's pods, counts, first failure and warnings. */
void attempt_pods_take(struct attempt_row *attempt, const json_t *report);

/* Makes a live pod one that has ended, in a way that nobody saw. */
void attempt_pods_mark_ended(json_t *pod);

/* For scheduler_attempt_set_pods(). `counts` is a report's `podCounts`, and may be NULL, as may
 * `pods`. New reference. */
json_t *attempt_pods_room(const json_t *pods, const json_t *counts);
