#include "manager/scheduler/charges/claims.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "common/base/clock.h"

struct claim {
    struct claims *claims;
    struct claim_terms terms;
    struct booking booking;
    struct booking awaited;
    uint64_t made_in;
    bool keeps_out; /* a job that has failed, and has not been woken since */
    struct pledges pledges;
    LIST_ENTRY(claim) link;
};

struct queue_claims {
    size_t preemptors;
    struct claim *promise;
};

struct claims {
    struct configuration *configuration;
    LIST_HEAD(, claim) kinds[2]; /* by `preempting` */
    struct map *queues;          /* of struct queue_claims, for those that have any */
    uint64_t changes;
};

struct claims *claims_create(struct configuration *configuration)
{
    struct claims *claims = memory_allocate(sizeof(*claims));
    claims->configuration = configuration;
    claims->queues = map_create();
    return claims;
}

void claims_destroy(struct claims *claims)
{
    map_destroy(claims->queues, free);
    free(claims);
}

static void count_charges(const struct claim *claim, int sign)
{
    ARRAY_EACH (charge, claim->booking.charges)
        quota_count_claimed(charge->quota, sign * charge->amount);
}

static void count_claim(struct claims *claims, struct claim *claim, int sign)
{
    const char *name = queue_name(claim->terms.precedence.queue);
    struct queue_claims *own = map_get(claims->queues, name);
    if (!own) {
        own = memory_allocate(sizeof(*own));
        map_put(claims->queues, name, own);
    }
    if (claim->terms.preempting)
        own->preemptors += (size_t)sign;
    else
        own->promise = sign > 0 ? claim : NULL;
    if (!own->preemptors && !own->promise)
        free(map_remove(claims->queues, name));
    count_charges(claim, sign);
    configuration_touch_cluster(claims->configuration, capacity_name(claim->booking.cluster));
}

struct claim *claims_add(struct claims *claims, struct claim_draft draft)
{
    struct claim *claim = memory_allocate(sizeof(*claim));
    *claim = (struct claim){claims, draft.terms, draft.booking, draft.awaited,
                            .made_in = claims->changes};
    claim->awaited.cluster = claim->booking.cluster;
    LIST_INSERT_HEAD(&claims->kinds[draft.terms.preempting], claim, link);
    queue_hold(draft.terms.precedence.queue);
    booking_apply(&claim->booking);
    count_claim(claims, claim, 1);
    return claim;
}

void claims_remove(struct claims *claims, struct claim *claim)
{
    resizes_withdraw(&claim->pledges);
    count_claim(claims, claim, -1);
    booking_release(&claim->booking);
    booking_release(&claim->awaited);
    queue_let_go(claim->terms.precedence.queue);
    LIST_REMOVE(claim, link);
    free(claim->terms.spots.items);
    free(claim->terms.headroom.items);
    free(claim);
}

struct claim *claims_promise(const struct claims *claims, const struct queue *queue)
{
    const struct queue_claims *own = map_get(claims->queues, queue_name(queue));
    return own ? own->promise : NULL;
}

size_t claims_count_preemptors(const struct claims *claims, const struct queue *queue)
{
    const struct queue_claims *own = map_get(claims->queues, queue_name(queue));
    return own ? own->preemptors : 0;
}

struct claim *claims_first(const struct claims *claims, bool preempting)
{
    return LIST_FIRST(&claims->kinds[preempting]);
}

struct claim *claim_next(const struct claim *claim)
{
    return LIST_NEXT(claim, link);
}

const struct claim_terms *claim_terms(const struct claim *claim)
{
    return &claim->terms;
}

struct booking *claim_booking(struct claim *claim)
{
    return &claim->booking;
}

struct booking *claim_awaited(struct claim *claim)
{
    return &claim->awaited;
}

struct pledges *claim_pledges(struct claim *claim)
{
    return &claim->pledges;
}

bool claim_is_preempting(const struct claim *claim)
{
    return claim && claim->terms.preempting;
}

/* Promises */

static tally amount_in(const charge_list *charges, const struct quota *quota)
{
    ARRAY_EACH (charge, *charges)
        if (charge->quota == quota)
            return charge->amount;
    return 0;
}

static int64_t backfill_deadline(const struct claim_terms *terms)
{
    return terms->promised_at == CLOCK_NEVER ? INT64_MIN : terms->deadline;
}

static bool is_within(const struct claim *claim, const struct claim_draft *draft)
{
    ARRAY_EACH (charge, claim->booking.charges)
        if (charge->amount > amount_in(&draft->booking.charges, charge->quota))
            return false;
    ARRAY_EACH (left, claim->terms.headroom)
        if (draft->terms.headroom.count == 0 ||
            amount_in(&draft->terms.headroom, left->quota) > left->amount)
            return false;
    return backfill_deadline(&draft->terms) <= backfill_deadline(&claim->terms) &&
           draft->terms.height <= claim->terms.height &&
           holdings_are_within(&claim->booking.holdings, &draft->booking.holdings);
}

void claims_note_failure(struct claims *claims, int64_t *work)
{
    for (struct claim *claim = claims_first(claims, false); claim; claim = claim_next(claim)) {
        claim->keeps_out |= claim->booking.applied;
        *work += 2;
    }
}

bool claim_is_eased_by(const struct claim *claim, const struct claim_draft *draft)
{
    return claim->keeps_out && !is_within(claim, draft);
}

struct claim *claims_replace(struct claims *claims, struct claim *promise, struct claim_draft draft)
{
    bool keeps_out = promise->keeps_out && is_within(promise, &draft);
    claims_remove(claims, promise);
    struct claim *fresh = claims_add(claims, draft);
    fresh->keeps_out = keeps_out;
    return fresh;
}

void claims_note_change(struct claims *claims)
{
    claims->changes++;
}

uint64_t claims_changes(const struct claims *claims)
{
    return claims->changes;
}

bool claim_is_outdated(const struct claim *claim)
{
    return claim->made_in != claim->claims->changes;
}

static void hold_all(struct claim *claim)
{
    struct booking *booking = &claim->booking;
    count_charges(claim, -1);
    booking_lift(booking);
    ARRAY_EACH (charge, claim->awaited.charges)
        charge_list_add(&booking->charges, charge->quota, charge->amount);
    holdings_merge(&booking->holdings, booking->cluster, &claim->awaited.holdings, 1);
    booking_release(&claim->awaited);
    booking_apply(booking);
    count_charges(claim, 1);
}

void claims_note_release(struct claims *claims, const struct queue *queue,
                         const struct booking *booking, int64_t *work)
{
    claims_note_change(claims);
    for (struct claim *claim = claims_first(claims, false); claim; claim = claim_next(claim)) {
        *work += 5;
        bool is_near = queue_shares_quota(claim->terms.precedence.queue, queue);
        claim->keeps_out &= !is_near;
        if ((is_near && claim->awaited.charges.count) ||
            (claim->awaited.cluster == booking->cluster &&
             holdings_meet(&claim->awaited.holdings, &booking->holdings)))
            hold_all(claim);
    }
}

static bool is_on_nodes(const struct claim *claim, const struct booking *booking)
{
    return claim->booking.cluster == booking->cluster &&
           (holdings_meet(&claim->booking.holdings, &booking->holdings) ||
            holdings_meet(&claim->awaited.holdings, &booking->holdings));
}

void claims_note_overrun(struct claims *claims, struct scheduler_attempt *attempt, int64_t *work)
{
    const struct admitted_entry *entry = admitted_entry(attempt);
    for (struct claim *claim = claims_first(claims, false); claim; claim = claim_next(claim)) {
        struct claim_terms *terms = &claim->terms;
        *work += 5;
        if (entry->expected_end > terms->promised_at && entry->basis > terms->overrun &&
            (queue_shares_quota(claim->terms.precedence.queue, entry->queue) ||
             is_on_nodes(claim, admitted_booking(attempt))))
            terms->overrun = entry->basis;
    }
}

void claim_set_precedence(struct claim *claim, struct precedence precedence)
{
    claim->terms.precedence = precedence;
}
