/* The few Events that are worth a write upstream: warnings, where a job that is still running was
 * placed, and once, why a job waits. */
#pragma once

#include "manager/attach/state.h"

/* If the change is such an Event, queues it on its job's link and returns that. */
struct link *events_collect(struct attach *attach, const struct change *change);
/* Drops what the job's progress has made pointless, and sets `explain_at`. */
void events_review(struct link *link, const json_t *job);
/* Queues the reason why the job waits. */
void events_explain(struct link *link, const json_t *job);
/* Takes the first queued Event, as a new reference, and appends where to post it. */
json_t *events_take(struct link *link, struct buffer *path);

/* Sends a Warning about an upstream object that Ferry does not take, and does not wait to hear. */
void events_warn(struct attach *attach, const json_t *object, const char *reason,
                 const char *message);
