/* The live status of queues, cohorts, clusters and sets. */
#include <math.h>
#include <stdlib.h>

#include "common/base/text.h"
#include "manager/scheduler/model.h"

void status_note_change(struct scheduler *scheduler, struct queue *queue, struct local_queue *local)
{
    if (queue && !queue->status_changed) {
        queue->status_changed = true;
        LIST_INSERT_HEAD(&scheduler->changed_queues, queue, changed_link);
    }
    if (local && !local->status_changed) {
        local->status_changed = true;
        LIST_INSERT_HEAD(&scheduler->changed_local_queues, local, changed_link);
    }
}

static json_t *with_condition(const char *type, bool holds, const char *reason, const char *message)
{
    return json_pack("{s:[{s:s,s:s,s:s,s:o}]}", "conditions", "type", type, "status",
                     holds ? "True" : "False", "reason", reason, "message",
                     tree_new_string(message));
}

static void set_count(json_t *status, const char *member, size_t count)
{
    tree_set(status, json_integer((json_int_t)count), member);
}

/* Queues */

static void add_usage(json_t *flavors, const struct quota *quota, tally used, bool show_borrowed)
{
    json_t *flavor = tree_find(flavors, "name", quota->flavor);
    if (!flavor) {
        flavor = json_pack("{s:s,s:[]}", "name", quota->flavor, "resources");
        json_array_append_new(flavors, flavor);
    }
    json_t *entry = json_pack("{s:s,s:s}", "name", quota->resource, "total",
                              tally_format(quota->resource, used).text);
    if (show_borrowed)
        tree_set_string(
            entry, tally_format(quota->resource, quota->parent ? used - quota->nominal : 0).text,
            "borrowed");
    json_array_append_new(tree_get(flavor, "resources"), entry);
}

/* Takes over `flavors`. Ferry reserves and admits in one step, so Kueue's pairs are equal. */
static void set_workloads(json_t *status, size_t waiting, size_t attempts, json_t *flavors)
{
    set_count(status, "pendingWorkloads", waiting);
    set_count(status, "reservingWorkloads", attempts);
    set_count(status, "admittedWorkloads", attempts);
    tree_set(status, json_deep_copy(flavors), "flavorsReservation");
    tree_set(status, flavors, "flavorsUsage");
}

static void set_share(const struct scheduler *scheduler, json_t *status,
                      const struct account *account)
{
    double share = ceil(1000 * account_share(account));
    if (scheduler->fair_sharing)
        tree_set(status, json_integer(share < 9e18 ? (json_int_t)share : INT64_MAX), "fairSharing",
                 "weightedShare");
}

static json_t *cluster_queue_status(const struct scheduler *scheduler, const struct queue *queue)
{
    const struct queue_rules *rules = &queue->rules;
    json_t *status = rules->problem
                         ? with_condition("Active", false, rules->problem_reason, rules->problem)
                     : rules->held ? with_condition("Active", false, "Stopped", "It is on hold")
                                   : with_condition("Active", true, "Ready", "It admits jobs");
    json_t *flavors = json_array();
    MAP_EACH (struct quota, quota, queue->account.quotas)
        if (quota->defined || quota->usage > quota->claimed)
            add_usage(flavors, quota, quota->usage - quota->claimed, true);
    set_workloads(status, queue->waiting, queue->attempts.count, flavors);
    set_share(scheduler, status, &queue->account);
    return status;
}

static json_t *local_queue_condition(const json_t *object, const struct queue *queue)
{
    const char *name = tree_string(object, "spec", "clusterQueue");
    if (text_starts_with(tree_string(object, "spec", "stopPolicy"), "Hold"))
        return with_condition("Active", false, "Stopped", "It is on hold");
    if (!queue || !queue->rules.object) {
        SCOPED_FREE char *message = text_format("ClusterQueue %s does not exist", name);
        return with_condition("Active", false, "ClusterQueueDoesNotExist", message);
    }
    if (queue->rules.problem || queue->rules.held) {
        SCOPED_FREE char *message =
            text_format("ClusterQueue %s is inactive: %s", name,
                        queue->rules.problem ? queue->rules.problem : "it is on hold");
        return with_condition("Active", false, "ClusterQueueIsInactive", message);
    }
    return with_condition("Active", true, "Ready", "It takes jobs");
}

static json_t *local_queue_status(const struct scheduler *scheduler, struct local_queue *local)
{
    const json_t *object = facts_local_queue(scheduler, local);
    const struct queue *queue =
        map_get(scheduler->queues, tree_string(object, "spec", "clusterQueue"));
    json_t *status = local_queue_condition(object, queue);
    json_t *flavors = json_array();
    MAP_EACH (struct quota, quota, queue ? queue->account.quotas : NULL) {
        tally used = account_quota(&local->usage, quota->flavor, quota->resource)->usage;
        if (quota->defined || used > 0)
            add_usage(flavors, quota, used, false);
    }
    set_workloads(status, local->waiting, local->attempts, flavors);
    return status;
}

/* Clusters */

static void add_room(json_t *status, const char *member, const struct capacity *cluster,
                     enum room_view view)
{
    json_t *amounts = tree_ensure(status, member);
    ARRAY_EACH (each, cluster->columns) {
        const char *resource = (*each)->resource;
        tally sum = (*each)->total[view] + quantity_amount(resource, tree_get(amounts, resource));
        if ((*each)->total[ROOM_EMPTY] > 0)
            tree_set_string(amounts, tally_format(resource, sum).text, resource);
    }
}

static json_t *connection_condition(const char *type, const char *name,
                                    const struct capacity *cluster)
{
    if (!cluster || !cluster->object) {
        SCOPED_FREE char *message =
            text_format("Ferry's agents dial in, so no kubeconfig is read. Run `ferry cluster add "
                        "%s`, and start `ferry agent` on that cluster with the credential",
                        name);
        return with_condition(type, false, "WorkerClusterNotFound", message);
    }
    const char *problem = tree_string(cluster->description, "problem");
    if (*problem)
        return with_condition(type, false, "ClusterUnreachable", problem);
    if (cluster->online)
        return with_condition(type, true, "Connected", "Its agent is connected");
    SCOPED_FREE char *message =
        text_format("Its agent is not connected. Start `ferry agent` with the credential that "
                    "`ferry cluster add %s` prints",
                    name);
    return with_condition(type, false, "Disconnected", message);
}

static json_t *worker_cluster_status(const struct capacity *cluster)
{
    static const char *const described[] = {"backend", "kinds", "namespaces"};
    json_t *status = connection_condition("Ready", cluster->name, cluster);
    for (size_t i = 0; i < COUNT_OF(described); i++)
        tree_set(status, json_deep_copy(tree_get(cluster->description, described[i])),
                 described[i]);
    set_count(status, "nodes",
              cluster->state_counts[NODE_READY] + cluster->state_counts[NODE_DOWN]);
    set_count(status, "readyNodes", cluster->state_counts[NODE_READY]);
    add_room(status, "allocatable", cluster, ROOM_EMPTY);
    add_room(status, "free", cluster, ROOM_NOW);
    set_count(status, "jobs", cluster->attempt_count);
    return status;
}

static size_t count_online(const struct cluster_set *set)
{
    size_t online = 0;
    ARRAY_EACH (member, set->members)
        online += (*member)->online;
    return online;
}

static json_t *set_condition(const struct cluster_set *set)
{
    size_t online = count_online(set);
    SCOPED_FREE char *message = text_format("%zu of %zu clusters are connected", online,
                                            set->members.count + json_array_size(set->missing));
    return with_condition("Active", online > 0, online ? "Active" : "NoUsableClusters", message);
}

static json_t *cluster_set_status(const struct cluster_set *set)
{
    json_t *status = set_condition(set);
    set_count(status, "clusters", set->members.count);
    set_count(status, "readyClusters", count_online(set));
    tree_set(status, json_deep_copy(set->missing), "missingClusters");
    tree_ensure(status, "allocatable");
    tree_ensure(status, "free");
    ARRAY_EACH (member, set->members) {
        if ((*member)->online) {
            add_room(status, "allocatable", *member, ROOM_EMPTY);
            add_room(status, "free", *member, ROOM_NOW);
        }
    }
    return status;
}

static json_t *admission_check_status(const struct scheduler *scheduler, const char *name)
{
    SCOPED_FREE char *problem = NULL;
    const struct cluster_set *set = cluster_sets_of_check(scheduler, name, &problem);
    return set ? set_condition(set) : with_condition("Active", false, "BadConfig", problem);
}

/* Collecting */

/* NULL for a kind that has none. */
static json_t *status_of(struct scheduler *scheduler, enum object_kind kind, const char *key)
{
    switch (kind) {
    case KIND_CLUSTER_QUEUE:
        return cluster_queue_status(scheduler, map_get(scheduler->queues, key));
    case KIND_LOCAL_QUEUE:
        return local_queue_status(scheduler, map_get(scheduler->local_queues, key));
    case KIND_COHORT: {
        json_t *status = json_object();
        set_share(scheduler, status, map_get(scheduler->cohorts, key));
        return status;
    }
    case KIND_WORKER_CLUSTER:
        return worker_cluster_status(map_get(scheduler->clusters, key));
    case KIND_CLUSTER_SET:
        return cluster_set_status(cluster_sets_find(scheduler, kind, key));
    case KIND_ADMISSION_CHECK:
        return admission_check_status(scheduler, key);
    case KIND_MULTIKUEUE_CLUSTER:
        return connection_condition("Active", key, map_get(scheduler->clusters, key));
    default:
        return NULL;
    }
}

static void mark_due(json_t *due, const char *key)
{
    json_object_set_new(due, key, json_true());
}

static void mark_all_due(const struct scheduler *scheduler, json_t **due, enum object_kind kind)
{
    MAP_EACH (json_t, object, scheduler->objects[kind])
        mark_due(due[kind], object_cursor.key);
}

static void mark_queues_due(struct scheduler *scheduler, json_t **due)
{
    struct queue *queue;
    LIST_FOREACH (queue, &scheduler->changed_queues, changed_link) {
        queue->status_changed = false;
        mark_due(due[KIND_CLUSTER_QUEUE], queue->account.name);
        for (const struct account *cohort = queue->account.parent;
             scheduler->fair_sharing && cohort; cohort = cohort->parent)
            mark_due(due[KIND_COHORT], cohort->name);
    }
    struct local_queue *local;
    LIST_FOREACH (local, &scheduler->changed_local_queues, changed_link) {
        local->status_changed = false;
        mark_due(due[KIND_LOCAL_QUEUE], local->usage.name);
    }
    LIST_INIT(&scheduler->changed_queues);
    LIST_INIT(&scheduler->changed_local_queues);
}

static void mark_clusters_due(struct scheduler *scheduler, json_t **due)
{
    bool any = false;
    MAP_EACH (struct capacity, cluster, scheduler->clusters) {
        if (!cluster->status_changed)
            continue;
        any = true;
        cluster->status_changed = false;
        mark_due(due[KIND_WORKER_CLUSTER], cluster->name);
        mark_due(due[KIND_MULTIKUEUE_CLUSTER], cluster->name);
    }
    if (any) {
        mark_all_due(scheduler, due, KIND_CLUSTER_SET);
        mark_all_due(scheduler, due, KIND_ADMISSION_CHECK);
    }
}

bool scheduler_collect_statuses(struct scheduler *scheduler, size_t limit,
                                void (*visit)(void *context, const char *kind,
                                              const char *namespace, const char *name,
                                              json_t *status),
                                void *context)
{
    facts_refresh(scheduler);
    json_t *due[KIND_COUNT];
    for (enum object_kind kind = 0; kind < KIND_COUNT; kind++) {
        due[kind] = json_object();
        if (scheduler->all_statuses_changed)
            mark_all_due(scheduler, due, kind);
    }
    scheduler->all_statuses_changed = false;
    TREE_EACH_ITEM (entry, scheduler->touched)
        mark_due(due[json_integer_value(json_array_get(entry, 0))],
                 tree_as_string(json_array_get(entry, 1)));
    json_array_clear(scheduler->touched);
    mark_queues_due(scheduler, due);
    mark_clusters_due(scheduler, due);

    for (enum object_kind kind = 0; kind < KIND_COUNT; kind++) {
        TREE_EACH_MEMBER (key, mark, due[kind]) {
            if (limit == 0) {
                json_array_append_new(scheduler->touched, json_pack("[i,s]", (int)kind, key));
                continue;
            }
            const json_t *metadata = tree_get(facts_get(scheduler, kind, key), "metadata");
            json_auto_t *status = metadata ? status_of(scheduler, kind, key) : NULL;
            limit -= status != NULL;
            if (status)
                visit(context, facts_kind_name(kind), tree_string(metadata, "namespace"),
                      tree_string(metadata, "name"), status);
        }
        json_decref(due[kind]);
    }
    return json_array_size(scheduler->touched) > 0;
}
