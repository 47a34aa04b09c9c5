/* What each ClusterQueue had waiting, running and in use over the last week, for plots.
 *
 * It is kept in memory as the moments at which something changed, and thinned as it ages, so an
 * idle queue costs nothing and a busy one a bounded amount. It reads no clock. */
#pragma once

#include "common/document/tree.h"

struct history;

struct history *history_create(int64_t now);
void history_destroy(struct history *history);

/* Takes in a ClusterQueue, in its stored version, as it stands from `now` on. */
void history_note(struct history *history, const json_t *queue, int64_t now);
void history_forget(struct history *history, const char *name);

/* The last `seconds`, or as much of them as is known, as a new reference:
 *
 *   {"stepSeconds": 5, "times": [Unix seconds..],
 *    "queues": [{"name": "a", "waiting": [..], "running": [..], "usage": {"cpu": [..]}}]}
 *
 * The times are multiples of the step, except that the last is the present. */
json_t *history_read(const struct history *history, int64_t seconds, int64_t now);
