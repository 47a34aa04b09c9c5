/* Shapes, their lines, and the jobs that wait in them. */
#include <stdlib.h>

#include "common/base/text.h"
#include "common/kube/selector.h"
#include "common/model/marks.h"
#include "manager/scheduler/agenda.h"
#include "manager/scheduler/claims.h"
#include "manager/scheduler/setbacks.h"

/* Routing */

static char *find_priority(const struct scheduler *scheduler, struct scheduler_shape *shape)
{
    enum object_kind kind;
    const char *name = facts_priority_class(shape->source, &kind);
    bool exists = facts_priority(scheduler, kind, name, &shape->priority);
    shape->workers_class = !exists && kind == KIND_PRIORITY_CLASS ? name : NULL;
    if (exists || shape->workers_class)
        return NULL;
    return text_format("%s %s does not exist", facts_kind_name(kind), name);
}

/* A pod that names no class is taken to have priority 0 on its worker. */
static int32_t preempting_priority(const struct scheduler *scheduler, const json_t *shape,
                                   const struct pod_set *set)
{
    const json_t *own = tree_get(set->source, "podPriorityClass");
    const char *name = tree_as_string(own ? own : tree_get(shape, "priorityClass"));
    const json_t *class = facts_get(scheduler, KIND_PRIORITY_CLASS, name);
    int32_t priority = 0;
    bool is_known = !*name || facts_priority(scheduler, KIND_PRIORITY_CLASS, name, &priority);
    bool preempts = is_known && !tree_is_true(set->source, "neverPreempts") &&
                    !text_equal(tree_string(class, "preemptionPolicy"), "Never");
    return preempts ? priority : INT32_MIN;
}

static char *find_queue_problem(const struct scheduler *scheduler,
                                const struct scheduler_shape *shape)
{
    const struct local_queue *local = shape->local;

    const char *name = shape->queue->account.name;
    const struct queue_rules *rules = &shape->queue->rules;
    if (!rules->object)
        return text_format("ClusterQueue %s, which LocalQueue %s names, does not exist", name,
                           local->name);
    if (rules->problem)
        return text_format("ClusterQueue %s is inactive: %s", name, rules->problem);

    const json_t *selector = tree_get(rules->object, "spec", "namespaceSelector");
    const json_t *namespace = facts_get(scheduler, KIND_NAMESPACE, local->namespace);
    if (!json_is_object(selector))
        return text_format("ClusterQueue %s has no namespaceSelector, so it admits no namespace; "
                           "{} admits all",
                           name);
    if (!namespace && json_object_size(selector))
        return text_format("Namespace %s does not exist", local->namespace);
    if (!selector_matches(selector, tree_get(namespace, "metadata", "labels")))
        return text_format("the namespaceSelector of ClusterQueue %s does not match namespace %s",
                           name, local->namespace);
    return NULL;
}

static char *find_demand_problem(const struct scheduler_shape *shape)
{
    const char *selector = tree_string(shape->source, "clusterSelector");
    struct error error;
    if (*selector && !shape->cluster_selector && !selector_parse(selector, &error))
        return text_format("the annotation %s is an %s", ANNOTATION_CLUSTER_SELECTOR,
                           error.message);
    for (size_t i = 0; i < shape->demand.count; i++) {
        const struct pod_set *set = &shape->demand.pod_sets[i];
        /* The last request is for "pods", which a queue need not cover. */
        for (size_t r = 0, position; set->count > 0 && r + 1 < set->request_count; r++)
            if (!queue_find_group(shape->queue, set->requests[r].resource, &position))
                return text_format("ClusterQueue %s has no quota for %s",
                                   shape->queue->account.name, set->requests[r].resource);
    }
    return NULL;
}

static char *find_hold(const struct scheduler_shape *shape, const json_t *local)
{
    if (text_starts_with(tree_string(local, "spec", "stopPolicy"), "Hold"))
        return text_format("LocalQueue %s is on hold (stopPolicy)", shape->local->name);
    if (shape->queue->rules.held)
        return text_format("ClusterQueue %s is on hold (stopPolicy)", shape->queue->account.name);
    return NULL;
}

/* Also notes whether it is only a hold. */
static char *find_problem(const struct scheduler *scheduler, struct scheduler_shape *shape,
                          const json_t *local)
{
    if (!shape->queue)
        return text_format("LocalQueue %s does not exist in namespace %s", shape->local->name,
                           shape->local->namespace);
    char *problem = find_queue_problem(scheduler, shape);
    if (!problem)
        problem = find_demand_problem(shape);
    if (problem)
        return problem;
    problem = find_hold(shape, local);
    shape->held = problem != NULL;
    return problem;
}

void waiting_route(struct scheduler *scheduler, struct scheduler_shape *shape)
{
    const json_t *local = facts_local_queue(scheduler, shape->local);
    shape->queue = local ? queues_use(scheduler, tree_string(local, "spec", "clusterQueue")) : NULL;
    if (shape->queue)
        shape->queue->waiting += shape->waiting;

    for (size_t i = 0; i < shape->demand.count; i++)
        shape->demand.pod_sets[i].outranks =
            preempting_priority(scheduler, shape->source, &shape->demand.pod_sets[i]);
    free(shape->problem);
    shape->problem = find_priority(scheduler, shape);
    shape->held = false;
    if (!shape->problem)
        shape->problem = find_problem(scheduler, shape, local);

    struct line *line;
    LIST_FOREACH (line, &shape->lines, link) {
        if (line->claim && (shape->problem || line->claim->queue != shape->queue))
            claims_drop(scheduler, line);
        agenda_list(scheduler, line);
    }
}

/* Lines */

static struct scheduler_job *job_of(struct heap_item *item)
{
    return item ? CONTAINER_OF(item, struct scheduler_job, order) : NULL;
}

struct scheduler_job *line_first_job(const struct line *line)
{
    return job_of(heap_first(&line->jobs));
}

const struct avoidance *line_avoidance(const struct line *line, const struct capacity *cluster,
                                       int64_t now)
{
    ARRAY_EACH (avoidance, line->avoidances)
        if (avoidance->until > now && text_equal(avoidance->cluster, cluster->name))
            return avoidance;
    return NULL;
}

static void line_release(struct scheduler *scheduler, struct line *line)
{
    claims_drop(scheduler, line);
    agenda_unlist(scheduler, line);
    ARRAY_EACH (avoidance, line->avoidances) {
        free(avoidance->cluster);
        free(avoidance->reason);
    }
    free(line->avoidances.items);
    free(line->home);
    free(line->gate);
    heap_release(&line->jobs);
    heap_release(&line->paused);
    LIST_REMOVE(line, link);
    if (line != &line->shape->common)
        free(line);
}

static struct heap *heap_for(const struct scheduler *scheduler, const struct scheduler_job *job)
{
    return job->order.key <= scheduler->paused_through ? &job->line->paused : &job->line->jobs;
}

static void join_line(struct scheduler *scheduler, struct scheduler_job *job, struct line *line)
{
    job->line = line;
    heap_add(heap_for(scheduler, job), &job->order);
    if (line_first_job(line) == job)
        agenda_list(scheduler, line);
}

static void leave_line(struct scheduler *scheduler, struct scheduler_job *job)
{
    bool was_first = line_first_job(job->line) == job;
    heap_remove(heap_for(scheduler, job), &job->order);
    if (was_first)
        agenda_list(scheduler, job->line);
}

struct line *waiting_isolate(struct scheduler *scheduler, struct scheduler_job *job)
{
    struct scheduler_shape *shape = job->line->shape;
    if (job->line == &shape->common) {
        struct line *line = memory_allocate(sizeof(*line));
        line->shape = shape;
        LIST_INSERT_HEAD(&shape->lines, line, link);
        leave_line(scheduler, job);
        join_line(scheduler, job, line);
    }
    return job->line;
}

static void repartition(struct scheduler *scheduler, struct line *line)
{
    struct heap parts[] = {line->paused, line->jobs};
    line->paused = line->jobs = (struct heap){0};
    for (size_t part = 0; part < COUNT_OF(parts); part++) {
        for (size_t i = 0; i < parts[part].count; i++)
            heap_add(heap_for(scheduler, job_of(parts[part].items[i])), parts[part].items[i]);
        heap_release(&parts[part]);
    }
    if (!line->jobs.count)
        claims_drop(scheduler, line);
    agenda_list(scheduler, line);
}

void scheduler_pause_through(struct scheduler *scheduler, int64_t id)
{
    if (scheduler->paused_through == id)
        return;
    scheduler->paused_through = id;
    MAP_EACH (struct scheduler_shape, shape, scheduler->shapes) {
        struct line *line;
        LIST_FOREACH (line, &shape->lines, link)
            repartition(scheduler, line);
    }
}

/* Shapes */

struct scheduler_shape *scheduler_shape_create(struct scheduler *scheduler,
                                               const struct shape *source)
{
    facts_refresh(scheduler);
    json_auto_t *shape = shape_encode(source);
    SCOPED_FREE char *key = tree_dump_canonical(shape);
    struct scheduler_shape *known = map_get(scheduler->shapes, key);
    if (known) {
        known->references++;
        return known;
    }
    struct scheduler_shape *created = memory_allocate(sizeof(*created));
    struct error reported_when_routed;
    created->key = text_copy(key);
    created->source = json_deep_copy(shape);
    created->references = 1;
    gang_read(&created->demand, created->source);
    if (*tree_string(shape, "clusterSelector"))
        created->cluster_selector =
            selector_parse(tree_string(shape, "clusterSelector"), &reported_when_routed);
    created->local = facts_use_local_queue(scheduler, tree_string(shape, "namespace"),
                                           tree_string(shape, "queue"));
    created->local->shapes++;
    created->common.shape = created;
    LIST_INSERT_HEAD(&created->lines, &created->common, link);
    map_put(scheduler->shapes, key, created);
    waiting_route(scheduler, created);
    return created;
}

static void shape_destroy(struct scheduler *scheduler, struct scheduler_shape *shape)
{
    for (struct line *line = LIST_FIRST(&shape->lines), *next; line; line = next) {
        next = LIST_NEXT(line, link);
        const struct heap *parts[] = {&line->paused, &line->jobs};
        for (size_t part = 0; part < COUNT_OF(parts); part++)
            for (size_t i = 0; i < parts[part]->count; i++)
                free(job_of(parts[part]->items[i]));
        line_release(scheduler, line);
    }
    map_remove(scheduler->shapes, shape->key);
    shape->local->shapes--;
    gang_release(&shape->demand);
    json_decref(shape->cluster_selector);
    json_decref(shape->source);
    free(shape->problem);
    free(shape->key);
    free(shape);
}

void scheduler_shape_release(struct scheduler *scheduler, struct scheduler_shape *shape)
{
    if (shape && --shape->references == 0)
        shape_destroy(scheduler, shape);
}

void waiting_release(struct scheduler *scheduler)
{
    MAP_EACH (struct scheduler_shape, shape, scheduler->shapes)
        shape_destroy(scheduler, shape);
    map_destroy(scheduler->shapes, NULL);
}

/* Jobs */

static void count_waiting(struct scheduler *scheduler, struct scheduler_shape *shape, int change)
{
    shape->waiting += (size_t)change;
    shape->local->waiting += (size_t)change;
    if (shape->queue)
        shape->queue->waiting += (size_t)change;
    status_note_change(scheduler, shape->queue, shape->local);
}

struct scheduler_job *scheduler_job_add(struct scheduler *scheduler, struct scheduler_shape *shape,
                                        int64_t id, int64_t since)
{
    struct scheduler_job *job = memory_allocate(sizeof(*job));
    job->order.key = id;
    job->since = since;
    shape->references++;
    count_waiting(scheduler, shape, 1);
    join_line(scheduler, job, &shape->common);
    struct setbacks setbacks = setbacks_take(scheduler, id);
    if (setbacks.count)
        waiting_isolate(scheduler, job)->setbacks = setbacks;
    return job;
}

void scheduler_job_remove(struct scheduler *scheduler, struct scheduler_job *job)
{
    struct scheduler_shape *shape = job->line->shape;
    if (job->line == &shape->common)
        leave_line(scheduler, job);
    else
        line_release(scheduler, job->line);
    free(job);
    count_waiting(scheduler, shape, -1);
    scheduler_shape_release(scheduler, shape);
}

void scheduler_job_avoid(struct scheduler *scheduler, struct scheduler_job *job,
                         const char *cluster, int64_t until, const char *reason)
{
    struct line *line = waiting_isolate(scheduler, job);
    size_t index = 0;
    while (index < line->avoidances.count &&
           !text_equal(line->avoidances.items[index].cluster, cluster))
        index++;
    if (index == line->avoidances.count)
        ARRAY_ADD(line->avoidances, (struct avoidance){.cluster = text_copy(cluster)});
    text_replace(&line->avoidances.items[index].reason, reason ? reason : "it was withdrawn");
    line->avoidances.items[index].until = until;
    line->possible_in = 0;
    agenda_list(scheduler, line);
}

void scheduler_job_gate(struct scheduler *scheduler, struct scheduler_job *job, const char *reason)
{
    struct line *line = waiting_isolate(scheduler, job);
    text_replace(&line->gate, reason);
    claims_drop(scheduler, line);
    agenda_list(scheduler, line);
}

void scheduler_job_prefer(struct scheduler *scheduler, struct scheduler_job *job,
                          const char *cluster)
{
    text_replace(&waiting_isolate(scheduler, job)->home, cluster);
}

bool scheduler_job_is_hopeless(struct scheduler *scheduler, const struct scheduler_job *job)
{
    facts_refresh(scheduler);
    const struct scheduler_shape *shape = job->line->shape;
    const struct cluster_set *set = shape->queue ? shape->queue->rules.set : NULL;
    size_t refusals = 0;
    if (!set)
        return false;
    ARRAY_EACH (member, set->members) {
        if (shape->cluster_selector &&
            !selector_matches(shape->cluster_selector, (*member)->labels))
            continue;
        if (!line_avoidance(job->line, *member, SCHEDULER_UNTIL_ASKED))
            return false;
        refusals++;
    }
    return refusals > 0;
}
