#include "manager/scheduler/fit/screening.h"

#include "common/base/text.h"

enum {
    ITEM_WORK = 20
};

/* Any claim might yield to some job. */
static void shift_claims(const struct search_grounds *grounds, void (*shift)(struct booking *))
{
    for (int preempting = 0; preempting < 2; preempting++) {
        for (struct claim *claim = claims_first(grounds->claims, preempting); claim;
             claim = claim_next(claim)) {
            shift(claim_booking(claim));
            *grounds->work += ITEM_WORK + 2 * (int64_t)claim_booking(claim)->holdings.count;
        }
    }
}

bool screening_measure(const struct search_grounds *grounds, struct queue *queue,
                       const char *resource, struct screen *screen)
{
    const struct queue_rules *rules = queue_rules(queue);
    if (queue_rules_may_preempt(rules) || resizes_any_grown(grounds->admitted))
        return false;
    *screen = (struct screen){0};
    shift_claims(grounds, booking_lift);
    ACCOUNT_EACH_QUOTA (quota, queue_account(queue))
        if (text_equal(quota_figures(quota)->resource, resource))
            screen->quota = tally_max(screen->quota, quota_available(quota));
    ARRAY_EACH (member, rules->set->members) {
        screen->room = tally_max(screen->room, capacity_facts(*member)->nodes[NODE_GROWABLE]
                                                   ? INT64_MAX
                                                   : capacity_total(*member, resource, ROOM_NOW));
        *grounds->work += ITEM_WORK;
    }
    shift_claims(grounds, booking_apply);
    return true;
}
