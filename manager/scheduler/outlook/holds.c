#include "manager/scheduler/outlook/holds.h"

#include <sys/param.h>

/* Nothing says how many jobs will be before it by then, so the range is only a guess. */
static struct start_estimate at_renewal(int64_t renewal, int64_t earliest, int64_t now,
                                        const char *reason)
{
    return (struct start_estimate){START_ROUGH, renewal, earliest,
                                   renewal + MAX(renewal - now, CLOCK_HOUR), reason};
}

struct start_estimate holds_estimate(const struct routing *routing, const struct local_queue *local,
                                     int64_t now)
{
    if (local_queue_facts(local)->held || queue_rules(routing->queue)->held)
        return (struct start_estimate){.reason = "its queue is on hold"};
    if (!routing->held_until)
        return (struct start_estimate){.reason = "its queue has a budget of 0 GPU-hours"};
    int64_t renewal = MAX(routing->held_until, now);
    return at_renewal(renewal, renewal, now,
                      "its queue's budget is spent, and it cannot start before that is renewed");
}

struct hold_span holds_foresee(const struct configuration *configuration,
                               const struct local_queue *local, const struct shape *shape)
{
    const struct local_queue_facts *facts = local_queue_facts(local);
    struct hold_span hold = {routing_budget_end(configuration, facts->queue, local, shape),
                             CLOCK_NEVER};
    const struct meter *meters[] = {queue_meter(facts->queue), facts->meter};
    int64_t offset = configuration_date_offset(configuration);
    for (size_t i = 0; hold.from != CLOCK_NEVER && i < COUNT_OF(meters); i++) {
        struct budget_standing standing = meter_present_standing(meters[i]);
        if (standing.budget.is_set && standing.spent_on == hold.from + offset)
            hold.until = standing.renews_on - offset;
    }
    return hold;
}

struct start_estimate holds_put_off(struct hold_span hold, int64_t earliest, int64_t now)
{
    return at_renewal(
        hold.until, MIN(earliest, hold.until), now,
        "at the present rate its queue's budget is spent before its turn, and must be renewed");
}
