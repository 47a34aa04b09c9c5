/* Which job is tried next, so that one that failed is not tried again until something has changed
 * that could help it. */
#pragma once

#include "manager/scheduler/configuration/configuration.h"
#include "manager/scheduler/order/lane.h"
#include "manager/scheduler/order/turns.h"

struct agenda;
/* The jobs of a ClusterQueue that go by priority among themselves: all of them, or one LocalQueue's
 * if it orders those by their past use. */
struct agenda_tier;

struct agenda *agenda_create(const struct configuration *configuration, int64_t *work);
/* Every agenda_join() must have been undone. */
void agenda_destroy(struct agenda *agenda);
void agenda_set_time(struct agenda *agenda, int64_t now);

/* `local` must outlive the join. */
struct agenda_tier *agenda_join(struct agenda *agenda, struct queue *queue,
                                const struct local_queue *local);
/* False if a lane that is now for this queue must leave the tier, and join again. */
bool agenda_tier_serves(const struct agenda_tier *tier, const struct queue *queue);
void agenda_leave(struct agenda_tier *tier);
/* Where lanes keep their entries. Call agenda_reschedule() after they change. */
struct ranking *agenda_entries(struct agenda_tier *tier);
void agenda_reschedule(struct agenda_tier *tier);

/* Quota came free, or who may be preempted changed, in this queue's cohort tree. */
void agenda_wake_tree(struct agenda *agenda, const struct queue *queue);
/* The same, for only the queues in which a job has failed that may preempt borrowers. */
void agenda_wake_reclaimers(struct agenda *agenda, const struct queue *queue);
/* Nodes or configuration changed: dormant jobs are tried too. */
void agenda_wake_all(struct agenda *agenda);
void agenda_note_freed_room(struct agenda *agenda);

/* The queue's promise holds less than it did, which calls for a wake of its tree and of those that
 * want room. One change can ease every promise in turn, so the wake is owed until all have been
 * tried, or until a job is about to be given something. */
void agenda_owe_wake(struct agenda_tier *tier);
/* True if a wake was owed. The job that agenda_next() last gave must then wait its turn again. */
bool agenda_give_owed_wakes(struct agenda *agenda);

/* A job in a lane, or NULL when there is none for now. `*may_borrow` is false while another queue,
 * which may not need to borrow, has yet to be tried. The caller reports back with
 * agenda_defer_borrower() or agenda_fail(), or by taking the job out of its lane. */
struct lane_job *agenda_next(struct agenda *agenda, bool *may_borrow);
void agenda_defer_borrower(struct agenda_tier *tier, const struct bid *bid);

struct failed_try {
    bool dormant; /* it would not fit even if nothing else ran */
    bool lacked_room;
    bool may_reclaim; /* so it could be helped by another queue's borrowing */
    int64_t retry_at; /* when the passing of time alone could help, or CLOCK_NEVER */
    int64_t work;
    int64_t window; /* a job of its line that would run for no longer than this is worth a try */
};

void agenda_fail(struct agenda_tier *tier, struct lane *lane, struct lane_job *job,
                 const struct failed_try *failure);

/* Whether so many have failed since the queue was woken that it pays to rule out whole lanes. */
bool agenda_is_deep(const struct agenda_tier *tier);
/* For a lane of which no job can start until something comes free. */
void agenda_fail_lane(struct agenda_tier *tier, struct lane *lane, bool lacks_room);

/* When agenda_next() could next give a job, if nothing changes. */
int64_t agenda_wake_time(const struct agenda *agenda);

/* Rises whenever something comes free, or there is a change in who waits. */
uint64_t agenda_changes(const struct agenda *agenda);
/* Lists the first job of each line that might want this queue's quota or this cluster's room, and
 * gives their number. If that is above `limit`, it is not the full number, and only `limit` are
 * listed. */
size_t agenda_list_rivals(const struct agenda *agenda, const struct queue *queue,
                          const struct capacity *cluster, struct lane_job **jobs, size_t limit);
