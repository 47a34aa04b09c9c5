#include "tests/simulation/sabotage.h"

#include "manager/fleet/fleet.h"
#include "manager/lifecycle/lifecycle.h"
#include "tests/simulation/world.h"

static enum sabotage sabotage;
static bool sending_order;

void sabotage_set(enum sabotage chosen)
{
    sabotage = chosen;
}

__typeof__(fleet_send) send_order REPLACES(fleet_send), real_send_order ORIGINAL(fleet_send);
void send_order(struct fleet *fleet, const char *cluster, const char *order)
{
    sending_order = true;
    real_send_order(fleet, cluster, order);
    sending_order = false;
}

__typeof__(store_when_durable) when_durable REPLACES(store_when_durable), real_when_durable
    ORIGINAL(store_when_durable);
void when_durable(struct store *store, store_callback *callback, void *context)
{
    if (sabotage == (sending_order ? SABOTAGE_ORDER_BEFORE_COMMIT : SABOTAGE_REPLY_BEFORE_COMMIT))
        callback(context, NULL);
    else
        real_when_durable(store, callback, context);
}

__typeof__(lifecycle_step) step REPLACES(lifecycle_step), real_step ORIGINAL(lifecycle_step);
struct lifecycle_effects step(struct lifecycle_job *job, struct lifecycle_attempt *attempt,
                              const struct lifecycle_event *event)
{
    struct lifecycle_event changed = *event;
    bool is_report = event->type == EVENT_REPORT;
    if (sabotage == SABOTAGE_FREE_BEFORE_QUIET && is_report && attempt->charged)
        changed.report.quiet = true;
    if (sabotage == SABOTAGE_KEEP_DELETED_CHARGED && is_report && attempt->cause == CAUSE_DELETED)
        changed.report.quiet = false;
    if (sabotage == SABOTAGE_STOP_ON_RECONNECTION && is_report && attempt->progress == JOB_RUNNING)
        changed.report.disturbed = true;
    struct lifecycle_effects effects = real_step(job, attempt, &changed);
    if (sabotage == SABOTAGE_IGNORE_CREATED && attempt)
        attempt->created = false;
    return effects;
}
