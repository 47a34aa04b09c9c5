/* Quota and room held for a job that still waits. A claim is booked like an attempt, on top of what
 * is there, so whatever comes free under it stays free. There are two kinds:
 *
 *   A preemptor's claim lasts while its victims stop or shrink, and yields to nobody. One that
 *   only takes back growth has no right to what is reserved.
 *
 *   A reservation keeps a job that has waited too long from being overtaken for ever. Each queue
 *   has at most one. It yields to every job that is ahead of it by priority and age and, if it
 *   needs to borrow, to other queues' jobs that do not. It holds room only once it has the quota,
 *   so that a queue at its limit keeps no nodes idle. */
#pragma once

#include "manager/scheduler/charges/resizes.h"
#include "manager/scheduler/configuration/configuration.h"
#include "manager/scheduler/nodes/packing.h"

struct claims;
struct claim;

struct claim_terms {
    void *owner; /* opaque */
    int64_t job_id;
    int32_t priority;
    struct queue *queue;
    bool preempting; /* otherwise it is a reservation */
    bool reclaims;   /* a preemptor that only takes back growth */
    bool goes_first;
    bool borrows;
    bool quota_only; /* a reservation that holds no room yet */
    /* The plan that was booked, and the version of the configuration in which it has a meaning. */
    size_t assignment;
    spot_list spots;
    uint64_t version;
};

struct claims *claims_create(struct configuration *configuration);
/* Every claim must have been removed. */
void claims_destroy(struct claims *claims);

/* Takes over the spots and the booking, which it applies. A reservation needs a queue with none. */
struct claim *claims_add(struct claims *claims, struct claim_terms terms, struct booking booking);
void claims_remove(struct claims *claims, struct claim *claim);

/* The queue's reservation, or NULL. */
struct claim *claims_reservation(const struct claims *claims, const struct queue *queue);
size_t claims_count_preemptors(const struct claims *claims, const struct queue *queue);

/* Those of one kind, newest first; NULL past the last. */
struct claim *claims_first(const struct claims *claims, bool preempting);
struct claim *claim_next(const struct claim *claim);

const struct claim_terms *claim_terms(const struct claim *claim);
struct booking *claim_booking(struct claim *claim);
/* The shrinks that are promised to its job, and that lapse with it. */
struct promises *claim_promises(struct claim *claim);
/* Accepts NULL. */
bool claim_is_preempting(const struct claim *claim);
