/* Turns edits of jobs into changes to their Pods and Workloads.
 *
 * An edit is what one transaction does to one job of interest. The job is read before it, and again
 * before the next edit or when the edit's turn comes. Once the edit is durable, a chore compares
 * the two readings, a few objects at a time. Each namespace has its own chore, so that one's large
 * job does not hold up another's changes.
 *
 * If a change is missed, the log is cut, and its readers must list again. That follows a failed
 * read, a failed transaction, or more edits than memory allows. */
#pragma once

#include "manager/store/store.h"
#include "manager/views/derived/interests.h"
#include "manager/views/derived/reader.h"

struct edits;
struct edits_wait;

/* They must outlive the edits. */
struct edits_parts {
    struct event_base *loop;
    struct chores *chores;
    struct store *store;
    struct reader *reader;
    struct interests *interests;
    struct change_log *log;
};

struct edits *edits_create(struct edits_parts parts);
/* The store must have nothing pending, and every wait must have been destroyed. */
void edits_destroy(struct edits *edits);

/* The job may be about to change. */
void edits_note(struct edits *edits, struct job_address job);
/* Edits are numbered in order. Gives the last number, and makes whatever follows a later edit. */
int64_t edits_mark(struct edits *edits);

/* Calls back once the edits so far in a namespace, or with NULL in all, are in the log. Gives NULL,
 * and never calls, if they are there already. The callback must not destroy a wait. */
struct edits_wait *edits_wait_create(struct edits *edits, const char *namespace,
                                     void (*callback)(void *context), void *context);
bool edits_wait_is_over(const struct edits_wait *wait);
/* Accepts NULL. */
void edits_wait_destroy(struct edits_wait *wait);
