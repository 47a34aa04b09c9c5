/* The part of the scheduler's interface that only reads: what users see. */
#include "common/base/text.h"
#include "manager/scheduler/explanation/checkup.h"
#include "manager/scheduler/explanation/status.h"
#include "manager/scheduler/parts.h"

static struct explain_context begin_explaining(struct scheduler *scheduler, int64_t now)
{
    scheduler_refresh(scheduler);
    return (struct explain_context){&scheduler->grounds, scheduler->lines,
                                    routes_paused_through(scheduler->routes), now};
}

struct search_subject scheduler_newcomer(struct scheduler *scheduler, const struct shape *shape,
                                         const struct routing *routing, struct run_terms terms,
                                         int64_t now)
{
    static const struct preferences none;
    struct run_record *record = run_times_use(scheduler->run_times, shape->namespace, shape->queue);
    struct run_estimate estimate =
        run_record_estimate(record, run_times_class_of(&shape->demand), terms);
    run_record_let_go(record);
    SCOPED_FREE char *key = text_format("%s/%s", shape->namespace, shape->queue);
    struct precedence precedence = {
        routing->queue,
        map_get(local_queues_defined(configuration_local_queues(scheduler->configuration)), key),
        routing->priority, .job_id = INT64_MAX, .key = INT64_MAX};
    if (routing->queue && queue_rules(routing->queue)->shortest_first)
        precedence.key = route_timed_key(
            (int64_t)tally_max(estimate.ranked, estimate.judged.length), now, INT64_MAX);
    return (struct search_subject){shape,
                                   routing,
                                   INT64_MAX,
                                   precedence,
                                   .preferences = &none,
                                   .run_time = estimate.judged,
                                   .stated_run_time = estimate.stated};
}

json_t *scheduler_explain_job(struct scheduler *scheduler, const struct scheduler_job *job,
                              int64_t now)
{
    if (lines_job_circumstances(job)->gate)
        return explain_gate(lines_job_circumstances(job)->gate);
    struct explain_context context = begin_explaining(scheduler, now);
    SCOPED(shape_release) struct shape shape = lines_job_shape(scheduler->lines, job);
    struct search_subject subject = turn_subject(job, &shape);
    return explain_subject(&context, &subject);
}

json_t *scheduler_explain_shape(struct scheduler *scheduler, const struct shape *shape,
                                struct run_terms run, const char *gate, int64_t now)
{
    if (gate)
        return explain_gate(gate);
    struct explain_context context = begin_explaining(scheduler, now);
    SCOPED(routing_release) struct routing routing = routing_find(scheduler->configuration, shape);
    struct search_subject subject = scheduler_newcomer(scheduler, shape, &routing, run, now);
    return explain_subject(&context, &subject);
}

bool scheduler_shape_is_hopeless(struct scheduler *scheduler, const struct shape *shape,
                                 const char *gate, int64_t now, char **summary)
{
    *summary = text_copy(gate);
    if (gate)
        return true;
    struct explain_context context = begin_explaining(scheduler, now);
    SCOPED(routing_release) struct routing routing = routing_find(scheduler->configuration, shape);
    struct search_subject subject =
        scheduler_newcomer(scheduler, shape, &routing, (struct run_terms){0}, now);
    *summary = explain_hopelessness(&context, &subject);
    return *summary != NULL;
}

void scheduler_check_up(struct scheduler *scheduler, json_t *findings)
{
    scheduler_refresh(scheduler);
    explain_check_up(scheduler->configuration, scheduler->routes, findings);
    reservations_check_up(scheduler->reservations, findings);
}

struct scheduler_loss_policy scheduler_loss_policy(struct scheduler *scheduler,
                                                   const char *cluster_queue)
{
    scheduler_refresh(scheduler);
    const struct queue *queue =
        queues_find(configuration_queues(scheduler->configuration), cluster_queue);
    const struct cluster_set *set = queue ? queue_rules(queue)->set : NULL;
    if (!set)
        set = cluster_sets_fleet(configuration_sets(scheduler->configuration));
    return (struct scheduler_loss_policy){set->requeue_lost, set->requeue_for_node,
                                          set->lost_after};
}

bool scheduler_collect_statuses(struct scheduler *scheduler, size_t limit,
                                void (*visit)(void *context, const char *kind,
                                              const char *namespace, const char *name,
                                              json_t *status),
                                void *context)
{
    scheduler_refresh(scheduler);
    return reservations_collect_statuses(scheduler->reservations, &limit, visit, context) ||
           explain_statuses(scheduler->configuration, scheduler->claims, limit, visit, context);
}

void scheduler_touch_status(struct scheduler *scheduler, const char *cluster)
{
    due_statuses_add(configuration_due(scheduler->configuration), KIND_WORKER_CLUSTER, cluster);
}
