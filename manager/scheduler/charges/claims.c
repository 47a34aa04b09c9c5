#include "manager/scheduler/charges/claims.h"

#include <stdlib.h>
#include <sys/queue.h>

struct claim {
    struct claim_terms terms;
    struct booking booking;
    struct promises promises;
    LIST_ENTRY(claim) link;
};

struct queue_claims {
    size_t preemptors;
    struct claim *reservation;
};

struct claims {
    struct configuration *configuration;
    LIST_HEAD(, claim) kinds[2]; /* by `preempting` */
    struct map *queues;          /* of struct queue_claims, for those that have any */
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

static void count_claim(struct claims *claims, struct claim *claim, int sign)
{
    const char *name = queue_name(claim->terms.queue);
    struct queue_claims *own = map_get(claims->queues, name);
    if (!own) {
        own = memory_allocate(sizeof(*own));
        map_put(claims->queues, name, own);
    }
    if (claim->terms.preempting)
        own->preemptors += (size_t)sign;
    else
        own->reservation = sign > 0 ? claim : NULL;
    if (!own->preemptors && !own->reservation)
        free(map_remove(claims->queues, name));
    ARRAY_EACH (charge, claim->booking.charges)
        quota_count_claimed(charge->quota, sign * charge->amount);
    configuration_touch_cluster(claims->configuration, capacity_name(claim->booking.cluster));
}

struct claim *claims_add(struct claims *claims, struct claim_terms terms, struct booking booking)
{
    struct claim *claim = memory_allocate(sizeof(*claim));
    claim->terms = terms;
    claim->booking = booking;
    LIST_INSERT_HEAD(&claims->kinds[terms.preempting], claim, link);
    queue_hold(terms.queue);
    booking_apply(&claim->booking);
    count_claim(claims, claim, 1);
    return claim;
}

void claims_remove(struct claims *claims, struct claim *claim)
{
    resizes_withdraw(&claim->promises);
    count_claim(claims, claim, -1);
    booking_release(&claim->booking);
    queue_let_go(claim->terms.queue);
    LIST_REMOVE(claim, link);
    free(claim->terms.spots.items);
    free(claim);
}

struct claim *claims_reservation(const struct claims *claims, const struct queue *queue)
{
    const struct queue_claims *own = map_get(claims->queues, queue_name(queue));
    return own ? own->reservation : NULL;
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

struct promises *claim_promises(struct claim *claim)
{
    return &claim->promises;
}

bool claim_is_preempting(const struct claim *claim)
{
    return claim && claim->terms.preempting;
}
