/* Every attempt that is charged: its quota, its room, and its eviction. */
#pragma once

#include "common/model/placement.h"
#include "common/model/pod_counts.h"
#include "manager/scheduler/charges/booking.h"
#include "manager/scheduler/charges/run_times.h"
#include "manager/scheduler/charges/setbacks.h"
#include "manager/scheduler/configuration/configuration.h"

struct admitted;
struct scheduler_attempt;

struct admitted_entry {
    struct queue *queue; /* NULL for an orphan */
    int32_t priority;    /* as placed, or its class's if that has since risen */
    bool stopping;
    int64_t job_id;
    int64_t placed_at;
    struct setbacks setbacks;
    int64_t expected_end; /* CLOCK_NEVER if it is not known, and once it is stopping */
    enum run_basis basis; /* of that */
};

struct admitted *admitted_create(struct configuration *configuration, struct run_times *run_times,
                                 int64_t *work);
/* Also frees every attempt. */
void admitted_destroy(struct admitted *admitted);

struct scheduler_attempt *admitted_add(struct admitted *admitted, const struct placement *placement,
                                       int64_t job_id, int64_t placed_at, struct setbacks setbacks);
/* False if the attempt's room stays as it was. */
bool admitted_set_pods(struct admitted *admitted, struct scheduler_attempt *attempt,
                       const struct pod_group *groups, size_t count);
/* For the same pod sets with new numbers. Its room follows at the next admitted_set_pods(). With
 * `resizable`, it keeps what a resize needs. False if the numbers are known to be as they were. */
bool admitted_recharge(struct admitted *admitted, struct scheduler_attempt *attempt,
                       const struct placement *placement, bool resizable);
/* False if that is no change. */
bool admitted_set_stuck(struct admitted *admitted, struct scheduler_attempt *attempt, bool stuck);
/* Cancels an eviction that has not been taken yet. */
void admitted_set_stopping(struct admitted *admitted, struct scheduler_attempt *attempt);
void admitted_remove(struct admitted *admitted, struct scheduler_attempt *attempt);

void admitted_set_owner(struct scheduler_attempt *attempt, void *owner);
const struct admitted_entry *admitted_entry(const struct scheduler_attempt *attempt);
/* NULL for an orphan. */
const struct local_queue *admitted_local_queue(const struct scheduler_attempt *attempt);
/* Without any pods that are leaving. */
struct booking *admitted_booking(struct scheduler_attempt *attempt);

/* A queue's attempts fall into groups: by cluster, and by whether they are stopping. Within a group
 * they are in the order in which they are preempted. Each call gives NULL past the last. */
struct scheduler_attempt *admitted_first_running(struct admitted *admitted, struct queue *queue,
                                                 struct capacity *cluster);
struct scheduler_attempt *admitted_next_in_group(struct scheduler_attempt *attempt);
/* The first of the group after that of `previous`, or of the first group if that is NULL. */
struct scheduler_attempt *admitted_next_group(struct admitted *admitted, struct queue *queue,
                                              const struct scheduler_attempt *previous);
/* That order: the lowest priority, and then the latest to start. Negative if `left` goes first. */
int admitted_compare(const struct admitted_entry *left, const struct admitted_entry *right);

/* All of them, in an order that never changes; NULL past the last. */
struct scheduler_attempt *admitted_newest(struct admitted *admitted);
struct scheduler_attempt *admitted_older(struct scheduler_attempt *attempt);

/* Those with an expected end, earliest first; NULL past the last. */
struct scheduler_attempt *admitted_first_ending(struct admitted *admitted);
struct scheduler_attempt *admitted_next_ending(struct scheduler_attempt *attempt);
/* Gives a later end to one whose end has passed, and returns it; or NULL if there is none. */
struct scheduler_attempt *admitted_put_off_overdue(struct admitted *admitted, int64_t now);

/* Lifts all the attempts and pods that are about to end, at a cost that does not grow with their
 * number, and gives the number of attempts concerned. One that is stuck or on a silent cluster is
 * not among them, since its end may never be confirmed. Only bookings may change until they are
 * restored. */
size_t admitted_lift_ending(struct admitted *admitted);
void admitted_restore_ending(struct admitted *admitted);
/* What would be about to end, if its attempts were not stuck. */
const booking_list *admitted_held_up(const struct admitted *admitted);

struct admitted_eviction {
    struct scheduler_attempt *attempt;
    void *owner;
    int64_t preemptor; /* 0 for a drain */
    char *message;
};

/* Marks an attempt as stopping, and takes over `message`. */
void admitted_evict(struct admitted *admitted, struct scheduler_attempt *attempt, int64_t preemptor,
                    char *message);
bool admitted_has_evictions(const struct admitted *admitted);
/* The oldest. The caller frees its message. */
struct admitted_eviction admitted_take_eviction(struct admitted *admitted);

/* After a rebuild of the configuration, each attempt may have to follow its priority class or be
 * drained. The other two calls do that until the work reaches `limit`. */
void admitted_begin_review(struct admitted *admitted, bool priorities_changed);
void admitted_follow_classes(struct admitted *admitted, int64_t limit);
void admitted_drain(struct admitted *admitted, int64_t limit);
bool admitted_is_reviewed(const struct admitted *admitted);
