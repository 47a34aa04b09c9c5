/* Every attempt that is charged: its quota, its room, and its eviction. */
#pragma once

#include "common/model/placement.h"
#include "common/model/pod_counts.h"
#include "manager/scheduler/charges/booking.h"
#include "manager/scheduler/charges/setbacks.h"
#include "manager/scheduler/configuration/configuration.h"

struct ledger;
struct scheduler_attempt;

struct ledger_entry {
    struct queue *queue; /* NULL for an orphan */
    int32_t priority;    /* as placed, or its class's if that has since risen */
    int64_t job_id;
    int64_t placed_at;
    struct setbacks setbacks;
};

struct ledger *ledger_create(struct configuration *configuration, int64_t *work);
/* Also frees every attempt. */
void ledger_destroy(struct ledger *ledger);

struct scheduler_attempt *ledger_add(struct ledger *ledger, const struct placement *placement,
                                     int64_t job_id, int64_t placed_at, struct setbacks setbacks);
/* False if the attempt's room stays as it was. */
bool ledger_set_pods(struct ledger *ledger, struct scheduler_attempt *attempt,
                     const struct pod_group *groups, size_t count);
/* Cancels an eviction that has not been taken yet. */
void ledger_set_stopping(struct ledger *ledger, struct scheduler_attempt *attempt);
void ledger_remove(struct ledger *ledger, struct scheduler_attempt *attempt);

void ledger_set_owner(struct scheduler_attempt *attempt, void *owner);
const struct ledger_entry *ledger_entry(const struct scheduler_attempt *attempt);
struct booking *ledger_booking(struct scheduler_attempt *attempt);

/* A queue's attempts fall into groups: by cluster, and by whether they are stopping. Within a group
 * they are in the order in which they are preempted. Each call gives NULL past the last. */
struct scheduler_attempt *ledger_first_running(struct ledger *ledger, struct queue *queue,
                                               struct capacity *cluster);
struct scheduler_attempt *ledger_next_in_group(struct scheduler_attempt *attempt);
/* The first of the group after that of `previous`, or of the first group if that is NULL. */
struct scheduler_attempt *ledger_next_group(struct ledger *ledger, struct queue *queue,
                                            const struct scheduler_attempt *previous);
/* That order: the lowest priority, and then the latest to start. Negative if `left` goes first. */
int ledger_compare(const struct ledger_entry *left, const struct ledger_entry *right);

/* Lifts all the attempts that are about to end, at a cost that does not grow with their number, and
 * gives that number. One on a silent cluster is not among them, since its end may never be
 * confirmed. Only bookings may change until they are restored. */
size_t ledger_lift_stopping(struct ledger *ledger);
void ledger_restore_stopping(struct ledger *ledger);

struct ledger_eviction {
    struct scheduler_attempt *attempt;
    void *owner;
    int64_t preemptor; /* 0 for a drain */
    char *message;
};

/* Marks an attempt as stopping, and takes over `message`. */
void ledger_evict(struct ledger *ledger, struct scheduler_attempt *attempt, int64_t preemptor,
                  char *message);
bool ledger_has_evictions(const struct ledger *ledger);
/* The oldest. The caller frees its message. */
struct ledger_eviction ledger_take_eviction(struct ledger *ledger);

/* After a rebuild of the configuration, each attempt may have to follow its priority class or be
 * drained. The other two calls do that until the work reaches `limit`. */
void ledger_begin_review(struct ledger *ledger, bool priorities_changed);
void ledger_follow_classes(struct ledger *ledger, int64_t limit);
void ledger_drain(struct ledger *ledger, int64_t limit);
bool ledger_is_reviewed(const struct ledger *ledger);
