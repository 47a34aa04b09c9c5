/* The few Events that are worth a write upstream: warnings about a job or a queue, where a job that
 * is still running was placed, and once, why a job waits. */
#pragma once

#include "manager/attach/digest.h"
#include "manager/objects/feed.h"

/* Those of one object. Starts from {0}. The times are monotonic. */
struct upstream_events {
    json_t *waiting; /* may be NULL */
    int64_t send_at;
    int64_t explain_at; /* when to say why the job waits; CLOCK_NEVER once that is settled */
};

void upstream_events_release(struct upstream_events *events);

/* The stored Event that a change adds, if it bears on these; otherwise NULL. New reference. */
json_t *upstream_events_read_change(const struct change *change);
/* Takes note of such an Event, which it may edit. True if it is to be sent. */
bool upstream_events_note(struct upstream_events *events, json_t *event);
/* Drops what the job's progress has made pointless, and sets `explain_at`. */
void upstream_events_review(struct upstream_events *events, enum job_state state);
/* Adds the reason why the job waits, which may be NULL if it is not known. */
void upstream_events_explain(struct upstream_events *events, const json_t *job, const char *why);

/* CLOCK_NEVER if none waits. */
int64_t upstream_events_due_time(const struct upstream_events *events);
/* The first that waits, as a new reference. */
json_t *upstream_events_take(struct upstream_events *events);

/* The same words about the same object give the same digest, and so an Event of the same name. That
 * keeps a restart from repeating them. The second gives a new reference. */
struct digest upstream_events_digest(const json_t *about, const char *reason, const char *message);
json_t *upstream_events_make(const json_t *about, const char *type, const char *reason,
                             const char *message);
