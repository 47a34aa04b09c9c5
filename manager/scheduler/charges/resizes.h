/* The attempts that may change size: which can give pods back, what they have pledged to waiting
 * jobs, and whose turn it is to grow.
 *
 * A pledge counts at once, as pods that are leaving, but the shrink is only given out when the
 * attempt may next be resized. Until then it lapses with the claim that it was made for. */
#pragma once

#include <sys/queue.h>

#include "common/model/dismissal.h"
#include "common/model/shape.h"
#include "manager/scheduler/charges/admitted.h"
#include "manager/scheduler/nodes/packing.h"

struct resize_terms {
    struct shape shape;
    int64_t not_before;
    bool may_grow;
};

/* Takes over the shape. It does nothing to an attempt that is stopping, is an orphan, or has pod
 * sets that take turns. True if waiting jobs may now get something that they could not before.
 * `orders` is NULL, or has one for each pod set. */
bool resizes_allow(struct admitted *admitted, struct scheduler_attempt *attempt,
                   const struct placement *placement, struct resize_terms terms,
                   const struct dismissal_order *orders);
/* True if that broke a pledge. */
bool resizes_disallow(struct admitted *admitted, struct scheduler_attempt *attempt);

/* The calls from here on that take an attempt are for one that may be resized. */
const struct resize_terms *resizes_terms(const struct scheduler_attempt *attempt);
const struct placement *resizes_placement(const struct scheduler_attempt *attempt);
/* What its shape says of a pod set of its placement; NULL if that set keeps its size. */
const struct pod_set_demand *resizes_demand(const struct scheduler_attempt *attempt,
                                            size_t pod_set);

/* Shrinking */

/* How many pods of a set it can give up: all above its least size, or only those it has grown by.
 */
int64_t resizes_spare_pods(const struct scheduler_attempt *attempt, size_t pod_set,
                           bool only_grown);
/* Those that have pods to give up, in the order of admitted_compare(); NULL past the last. */
struct scheduler_attempt *resizes_first_shrinkable(struct admitted *admitted, struct queue *queue,
                                                   struct capacity *cluster);
struct scheduler_attempt *resizes_next_shrinkable(struct scheduler_attempt *attempt);
bool resizes_any_shrinkable(const struct admitted *admitted);
/* The same for those that have grown, in any queue. */
bool resizes_any_grown(const struct admitted *admitted);
struct scheduler_attempt *resizes_first_grown(struct admitted *admitted, struct capacity *cluster);
struct scheduler_attempt *resizes_next_grown(struct scheduler_attempt *attempt);

/* A search tries a cut by lifting the booking of those pods, which is a part of the attempt's own.
 * Set the numbers, one for each pod set, and then call resizes_try_cut(). Zeros end the trial. */
int64_t *resizes_cut_pods(struct scheduler_attempt *attempt);
void resizes_try_cut(struct scheduler_attempt *attempt);
/* NULL unless a cut is being tried. This accepts any attempt. */
struct booking *resizes_cut_booking(struct scheduler_attempt *attempt);

LIST_HEAD(pledges, pledge);

/* Promises so many pods of each set to a job. Takes over `reason`. */
void resizes_pledge(struct pledges *pledges, struct scheduler_attempt *attempt, const int64_t *pods,
                    int64_t job_id, char *reason);
void resizes_withdraw(struct pledges *pledges);
/* When the last of them can be kept, which may be CLOCK_NEVER if that is not known yet. */
int64_t resizes_pledged_time(const struct pledges *pledges);

struct resize {
    struct scheduler_attempt *attempt;
    void *owner;
    int64_t job_id;             /* 0 if it grows */
    struct placement placement; /* the caller releases both */
    char *message;
};

/* False if no pledge is due. After a resize, an attempt has no other until it has new terms. */
bool resizes_take_shrink(struct admitted *admitted, int64_t now, struct resize *resize);

/* Growing. Each attempt that wants to is offered once in a round, by priority and then age. */

/* For a set that scales itself. */
int64_t resizes_next_ceiling(const struct pod_set_demand *set, int64_t ceiling);
/* How many pods it may add to a set at present, room and quota apart. */
int64_t resizes_wanted_pods(const struct scheduler_attempt *attempt, size_t pod_set);
/* As forecast_separated_spots(). */
spot_list resizes_separated_spots(const struct scheduler_attempt *attempt);
/* Asks for another round. */
void resizes_note_change(struct admitted *admitted);
/* NULL if there is none for now. */
struct scheduler_attempt *resizes_next_grower(struct admitted *admitted);
/* Whether there is one, or would be `after_change`. */
bool resizes_have_growers(const struct admitted *admitted, bool after_change);
/* Charges it for more pods, whose spots name its placement's pod sets. */
struct resize resizes_grow(struct scheduler_attempt *attempt, const spot_list *spots);

/* When the next pledge is due, or the next attempt may grow; or CLOCK_NEVER. */
int64_t resizes_next_time(const struct admitted *admitted);
