/* Which job is tried next, so that one that failed is not tried again until something has changed
 * that could help it. */
#pragma once

#include "manager/scheduler/configuration/configuration.h"
#include "manager/scheduler/order/lane.h"
#include "manager/scheduler/order/turns.h"

struct agenda;
/* One ClusterQueue's part of it. */
struct agenda_queue;

struct agenda *agenda_create(const struct configuration *configuration, int64_t *work);
/* Every agenda_join() must have been undone. */
void agenda_destroy(struct agenda *agenda);
void agenda_set_time(struct agenda *agenda, int64_t now);

struct agenda_queue *agenda_join(struct agenda *agenda, struct queue *queue);
void agenda_leave(struct agenda_queue *part);
/* Where lanes keep their entries. Call agenda_reschedule() after they change. */
struct ranking *agenda_entries(struct agenda_queue *part);
void agenda_reschedule(struct agenda_queue *part);

/* Quota came free, or who may be preempted changed, in this queue's cohort tree. */
void agenda_wake_tree(struct agenda *agenda, const struct queue *queue);
/* Nodes or configuration changed: dormant jobs are tried too. */
void agenda_wake_all(struct agenda *agenda);
void agenda_note_freed_room(struct agenda *agenda);

/* A job in a lane, or NULL when there is none for now. `*may_borrow` is false while another queue,
 * which may not need to borrow, has yet to be tried. The caller reports back with
 * agenda_defer_borrower() or agenda_fail(), or by taking the job out of its lane. */
struct ranking_item *agenda_next(struct agenda *agenda, bool *may_borrow);
void agenda_defer_borrower(struct agenda_queue *part, const struct bid *bid);

struct failed_try {
    bool dormant; /* it would not fit even if nothing else ran */
    bool lacked_room;
    int64_t retry_at; /* when the passing of time alone could help, or CLOCK_NEVER */
    int64_t work;
};

void agenda_fail(struct agenda_queue *part, struct lane *lane, struct ranking_item *job,
                 const struct failed_try *failure);

/* When agenda_next() could next give a job, if nothing changes. */
int64_t agenda_wake_time(const struct agenda *agenda);

/* Rises whenever something comes free, or there is a change in who waits. */
uint64_t agenda_changes(const struct agenda *agenda);
/* Lists the first job of each line that might want this queue's quota or this cluster's room, and
 * gives their number. If that is above `limit`, it is not the full number, and only `limit` are
 * listed. */
size_t agenda_list_rivals(const struct agenda *agenda, const struct queue *queue,
                          const struct capacity *cluster, struct ranking_item **jobs, size_t limit);
