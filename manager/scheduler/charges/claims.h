/* Quota and room held for a job that still waits. A claim is booked like an attempt, on top of what
 * is there, so whatever comes free under it stays free. There are two kinds:
 *
 *   A preemptor's claim lasts while its victims stop or shrink.
 *
 *   A promise keeps a blocked job from being overtaken for ever. Each queue has at most one. It
 *   holds only what is free now and will be needed at the promised time, and only against jobs that
 *   would still run then. Where no time can be told, it is open-ended, and holds against all.
 *
 * fit/yielding.h says to whom each gives way. */
#pragma once

#include "manager/scheduler/charges/precedence.h"
#include "manager/scheduler/charges/resizes.h"
#include "manager/scheduler/configuration/configuration.h"
#include "manager/scheduler/nodes/packing.h"

struct claims;
struct claim;

struct claim_terms {
    void *owner; /* opaque */
    struct precedence precedence;
    bool preempting; /* otherwise it is a promise */
    bool reclaims;   /* a preemptor that only takes back growth, and leaves promises alone */
    int height;      /* of its borrowing; see charge_list_height() */
    /* The plan that was booked, and the version of the configuration in which it has a meaning. */
    size_t assignment;
    spot_list spots;
    uint64_t version;

    /* The rest is for a promise. */
    int64_t promised_at; /* when its job should start; CLOCK_NEVER if it is open-ended */
    /* When any job that overtakes it must be expected to end. That is the promised time, unless an
     * attempt's overrun has put that off: one that overruns must not make way for another. */
    int64_t deadline;
    enum run_basis overrun; /* of the surest attempt in its way that has come to end after that */
    /* If it will not have to borrow though it could: how much more of each of its quotas the queue
     * may be using by then. A promise that had to borrow would yield to the lenders. */
    charge_list headroom;
    bool is_sure;   /* it waits for no attempt whose end was only learned */
    bool is_in_gap; /* its job is to end before a promise that is ahead, and needs what that does */
    bool is_broken; /* the deadline has passed, so it stays open-ended */
    bool quota_only; /* open-ended, and it holds no room until it can have the quota */
};

struct claim_draft {
    struct claim_terms terms;
    struct booking booking;
    /* For a promise, the rest of what its job needs, which attempts have yet to give up. */
    struct booking awaited;
};

struct claims *claims_create(struct configuration *configuration);
/* Every claim must have been removed. */
void claims_destroy(struct claims *claims);

/* Takes over the draft, and applies its booking. A promise needs a queue with none. */
struct claim *claims_add(struct claims *claims, struct claim_draft draft);
void claims_remove(struct claims *claims, struct claim *claim);
/* Both, for a promise that is made afresh. */
struct claim *claims_replace(struct claims *claims, struct claim *promise,
                             struct claim_draft draft);

/* The queue's promise, or NULL. */
struct claim *claims_promise(const struct claims *claims, const struct queue *queue);
size_t claims_count_preemptors(const struct claims *claims, const struct queue *queue);

/* Those of one kind, newest first; NULL past the last. */
struct claim *claims_first(const struct claims *claims, bool preempting);
struct claim *claim_next(const struct claim *claim);

const struct claim_terms *claim_terms(const struct claim *claim);
struct booking *claim_booking(struct claim *claim);
/* It is not applied. */
struct booking *claim_awaited(struct claim *claim);
/* The shrinks that are pledged to its job, and that lapse with it. */
struct pledges *claim_pledges(struct claim *claim);
/* Accepts NULL. */
bool claim_is_preempting(const struct claim *claim);
/* Says that a job has failed to start, with those promises in its way that are applied now. */
void claims_note_failure(struct claims *claims, int64_t *work);
/* Whether a promise on the draft's terms might let in such a job, which this one kept out. */
bool claim_is_eased_by(const struct claim *claim, const struct claim_draft *draft);

/* Promises rest on what runs, on the nodes, and on one another. */
void claims_note_change(struct claims *claims);
/* How many there have been. */
uint64_t claims_changes(const struct claims *claims);
/* True if there has been such a change since the promise was made. */
bool claim_is_outdated(const struct claim *claim);
/* Does the same for an attempt that is about to give something back, and so to wake all that wait
 * for its tree or for room. Any promise that may have awaited that holds all that its job needs
 * from now on, since it could be some time until it is made afresh. */
void claims_note_release(struct claims *claims, const struct queue *queue,
                         const struct booking *booking, int64_t *work);
/* For an attempt whose end has been put off. */
void claims_note_overrun(struct claims *claims, struct scheduler_attempt *attempt, int64_t *work);
/* For the same queue. */
void claim_set_precedence(struct claim *claim, struct precedence precedence);
