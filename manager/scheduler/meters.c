#include "manager/scheduler/meters.h"

#include "manager/scheduler/configuration/routing.h"
#include "manager/scheduler/parts.h"

/* The objects come first, since they give a meter its half-life. */
static struct meter *meter_of(struct scheduler *scheduler, const char *queue)
{
    scheduler_refresh(scheduler);
    return meters_get(queues_meters(configuration_queues(scheduler->configuration)), queue);
}

void scheduler_restore_use(struct scheduler *scheduler, const char *queue, struct past_use use)
{
    meter_restore(meter_of(scheduler, queue), use);
}

void scheduler_meter_until(struct scheduler *scheduler, int64_t now)
{
    configuration_set_time(scheduler->configuration, now);
}

void scheduler_add_use(struct scheduler *scheduler, const char *queue, const char *resource,
                       int64_t amount, int64_t start, int64_t end)
{
    meter_add_past(meter_of(scheduler, queue), resource, (double)amount, start, end);
}

const struct past_use *scheduler_past_use(struct scheduler *scheduler, const char *queue)
{
    return meter_settle(meter_of(scheduler, queue));
}

char *scheduler_warn_of_budget(struct scheduler *scheduler, const struct shape *shape)
{
    scheduler_refresh(scheduler);
    return routing_warn_of_budget(scheduler->configuration, shape);
}

static struct scheduler_meter_reading read_meter(enum object_kind kind, const char *queue,
                                                 const struct meter *meter)
{
    struct budget_standing standing = meter_present_standing(meter);
    return (struct scheduler_meter_reading){settings_kind_name(kind), queue, standing.budget,
                                            .used = standing.used};
}

void scheduler_read_meters(struct scheduler *scheduler, int64_t now,
                           void (*visit)(void *context,
                                         const struct scheduler_meter_reading *reading),
                           void *context)
{
    const struct configuration *configuration = scheduler->configuration;
    scheduler_meter_until(scheduler, now);
    scheduler_refresh(scheduler);
    MAP_EACH (struct queue, queue, queues_all(configuration_queues(configuration))) {
        struct scheduler_meter_reading reading =
            read_meter(KIND_CLUSTER_QUEUE, queue_name(queue), queue_meter(queue));
        if (queue_rules(queue)->object)
            visit(context, &reading);
    }
    MAP_EACH (struct local_queue, local,
              local_queues_defined(configuration_local_queues(configuration))) {
        const struct local_queue_facts *facts = local_queue_facts(local);
        struct scheduler_meter_reading reading =
            read_meter(KIND_LOCAL_QUEUE, facts->key, facts->meter);
        reading.has_past_use = queue_rules(facts->queue)->by_past_use;
        reading.past_use = local_queue_past_use(local, now);
        visit(context, &reading);
    }
}
