/* Which ClusterQueue goes next, of those that have a job to try. */
#pragma once

#include "manager/scheduler/configuration/configuration.h"
#include "manager/scheduler/quota/charge_list.h"
#include "manager/scheduler/support/ranking.h"

struct turns;
struct queue_turn;

struct turns *turns_create(const struct configuration *configuration, int64_t *work);
/* Every queue must have left. */
void turns_destroy(struct turns *turns);

/* A queue may have joined only once. turns_next() gives `owner` back. */
struct queue_turn *turns_join(struct turns *turns, struct queue *queue, void *owner);
void turns_leave(struct queue_turn *turn);

/* Says where the queue's next job stands among other queues' jobs, or with NULL that it has none.
 * Only rank and key are read. This ends any deferral. */
void turns_offer(struct queue_turn *turn, const struct ranking_item *standing);
bool turns_any_offered(const struct turns *turns);

/* The owner of the queue whose job is to be tried, or NULL. Every queue is first tried by priority
 * and age, with `*may_borrow` false, since another may have a better right. Those that were
 * deferred then go by their bids: the nearest lender first or, with fair sharing, the lowest share.
 */
void *turns_next(struct turns *turns, bool *may_borrow);

/* What a job would take if it started. It is borrowed for the call. */
struct bid {
    const charge_list *charges;
    int height; /* see charge_list_height() */
    bool waits; /* it must preempt first, and `height` is as it will be then */
};

/* The queue's job draws on its cohort, so the other queues are heard first. */
void turns_defer(struct queue_turn *turn, const struct bid *bid);
