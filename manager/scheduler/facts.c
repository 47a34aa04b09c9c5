/* What the scheduler is told: configuration objects and agents' reports. Edits only note that
 * something changed, so that a batch of them costs one refresh. */
#include <stdlib.h>

#include "common/base/text.h"
#include "manager/scheduler/agenda.h"
#include "manager/scheduler/claims.h"

static const char *const kind_names[KIND_COUNT] = {
    [KIND_NAMESPACE] = "Namespace",
    [KIND_PRIORITY_CLASS] = "PriorityClass",
    [KIND_WORKLOAD_PRIORITY_CLASS] = "WorkloadPriorityClass",
    [KIND_FLAVOR] = "ResourceFlavor",
    [KIND_COHORT] = "Cohort",
    [KIND_CLUSTER_QUEUE] = "ClusterQueue",
    [KIND_LOCAL_QUEUE] = "LocalQueue",
    [KIND_WORKER_CLUSTER] = "WorkerCluster",
    [KIND_CLUSTER_SET] = "ClusterSet",
    [KIND_ADMISSION_CHECK] = "AdmissionCheck",
    [KIND_MULTIKUEUE_CONFIG] = "MultiKueueConfig",
    [KIND_MULTIKUEUE_CLUSTER] = "MultiKueueCluster",
};

const char *facts_kind_name(enum object_kind kind)
{
    return kind_names[kind];
}

static enum object_kind kind_of(const json_t *object)
{
    enum object_kind kind = 0;
    while (kind < KIND_COUNT && !text_equal(kind_names[kind], tree_string(object, "kind")))
        kind++;
    return kind;
}

static char *key_of(enum object_kind kind, const json_t *object)
{
    const char *name = tree_string(object, "metadata", "name");
    if (kind != KIND_LOCAL_QUEUE)
        return text_copy(name);
    return text_format("%s/%s", tree_string(object, "metadata", "namespace"), name);
}

/* A copy without status or versions, so that writing a status does not look like an edit. */
static json_t *essence_of(const json_t *object)
{
    static const char *const paths[][3] = {
        {"metadata", "name"},
        {"metadata", "namespace"},
        {"metadata", "labels"},
        {"metadata", "annotations"},
        {"spec"},
        {"value"},
        {"globalDefault"},
        {"preemptionPolicy"},
    };
    json_t *essence = json_object();
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        tree_set_path(essence, json_deep_copy(tree_get_path(object, paths[i])), paths[i]);
    return essence;
}

const json_t *facts_get(const struct scheduler *scheduler, enum object_kind kind, const char *key)
{
    return map_get(scheduler->objects[kind], key);
}

const json_t *facts_local_queue(const struct scheduler *scheduler, const struct local_queue *local)
{
    return facts_get(scheduler, KIND_LOCAL_QUEUE, local->usage.name);
}

const char *facts_priority_class(const json_t *owner, enum object_kind *kind)
{
    const char *name = tree_string(owner, "workloadPriorityClass");
    *kind = *name ? KIND_WORKLOAD_PRIORITY_CLASS : KIND_PRIORITY_CLASS;
    if (!*name)
        name = tree_string(owner, "priorityClass");
    return *name ? name : NULL;
}

/* Every Kubernetes cluster has these. */
static const struct {
    const char *name;
    int32_t value;
} built_in_classes[] = {{"system-cluster-critical", 2000000000},
                        {"system-node-critical", 2000001000}};

bool facts_priority(const struct scheduler *scheduler, enum object_kind kind, const char *name,
                    int32_t *priority)
{
    const json_t *class = name ? facts_get(scheduler, kind, name) : NULL;
    *priority = class ? (int32_t)tree_integer(class, 0, "value") : scheduler->default_priority;
    if (class || !name)
        return true;
    for (size_t i = 0; kind == KIND_PRIORITY_CLASS && i < COUNT_OF(built_in_classes); i++)
        if (text_equal(name, built_in_classes[i].name)) {
            *priority = built_in_classes[i].value;
            return true;
        }
    return false;
}

void scheduler_set_object(struct scheduler *scheduler, const json_t *object)
{
    enum object_kind kind = kind_of(object);
    if (kind == KIND_COUNT)
        return;
    SCOPED_FREE char *key = key_of(kind, object);
    json_auto_t *essence = essence_of(object);
    json_t *previous = map_get(scheduler->objects[kind], key);
    if (kind == KIND_NAMESPACE)
        tree_set_string(essence, key, "metadata", "labels", "kubernetes.io/metadata.name");
    json_array_append_new(scheduler->touched, json_pack("[i,s]", (int)kind, key));
    if (tree_equal(previous, essence))
        return;
    map_put(scheduler->objects[kind], key, TAKE(essence));
    json_decref(previous);
    scheduler->configuration_changed = true;
}

void scheduler_remove_object(struct scheduler *scheduler, const json_t *object)
{
    enum object_kind kind = kind_of(object);
    if (kind == KIND_COUNT)
        return;
    SCOPED_FREE char *key = key_of(kind, object);
    json_decref(map_remove(scheduler->objects[kind], key));
    scheduler->configuration_changed = true;
}

void scheduler_set_fair_sharing(struct scheduler *scheduler, bool enabled)
{
    scheduler->fair_sharing = enabled;
    scheduler->configuration_changed = true;
}

/* Reports */

struct capacity *facts_cluster(struct scheduler *scheduler, const char *name)
{
    struct capacity *cluster = map_get(scheduler->clusters, name);
    if (!cluster) {
        cluster = capacity_create(name);
        map_put(scheduler->clusters, name, cluster);
    }
    cluster->status_changed = true;
    return cluster;
}

void scheduler_describe_cluster(struct scheduler *scheduler, const char *cluster,
                                const struct cluster_report *report)
{
    json_auto_t *description = cluster_report_encode(report);
    struct capacity *described = facts_cluster(scheduler, cluster);
    if (tree_equal(described->description, description))
        return;
    if (!tree_equal(tree_get(described->description, "objects", "RuntimeClass"),
                    tree_get(description, "objects", "RuntimeClass")))
        map_destroy(TAKE(described->verdicts), free);
    json_decref(described->description);
    described->description = json_deep_copy(description);
    scheduler->layout_changed = true;
}

void scheduler_set_online(struct scheduler *scheduler, const char *cluster, bool online)
{
    struct capacity *reported = facts_cluster(scheduler, cluster);
    if (!online)
        MAP_EACH (struct node, node, reported->nodes)
            node->current = false;
    if (reported->online != online)
        scheduler->layout_changed = true;
    reported->online = online;
}

void scheduler_set_node(struct scheduler *scheduler, const char *cluster,
                        const struct node_report *report)
{
    json_auto_t *node = node_report_encode(report);
    enum cluster_change change = capacity_set_node(facts_cluster(scheduler, cluster), node);
    if (change == CLUSTER_NEW_LAYOUT)
        scheduler->layout_changed = true;
    else if (change == CLUSTER_MORE_ROOM)
        scheduler->room_freed = true;
}

void scheduler_remove_node(struct scheduler *scheduler, const char *cluster, const char *node)
{
    capacity_remove_node(facts_cluster(scheduler, cluster), node);
    scheduler->layout_changed = true;
}

void scheduler_sweep_nodes(struct scheduler *scheduler, const char *cluster)
{
    MAP_EACH (struct node, node, facts_cluster(scheduler, cluster)->nodes)
        if (!node->current && !node->growth)
            scheduler_remove_node(scheduler, cluster, node->name);
}

void scheduler_touch_status(struct scheduler *scheduler, const char *cluster)
{
    json_array_append_new(scheduler->touched, json_pack("[i,s]", KIND_WORKER_CLUSTER, cluster));
}

/* Refreshing */

struct local_queue *facts_use_local_queue(struct scheduler *scheduler, const char *namespace,
                                          const char *name)
{
    SCOPED_FREE char *key = text_format("%s/%s", namespace, name);
    struct local_queue *local = map_get(scheduler->local_queues, key);
    if (!local) {
        local = memory_allocate(sizeof(*local));
        local->namespace = text_copy(namespace);
        local->name = text_copy(name);
        account_init(&local->usage, key, true);
        map_put(scheduler->local_queues, key, local);
    }
    return local;
}

static void local_queue_destroy(void *value)
{
    struct local_queue *local = value;
    if (local->status_changed)
        LIST_REMOVE(local, changed_link);
    account_release(&local->usage);
    free(local->namespace);
    free(local->name);
    free(local);
}

static void refresh_local_queues(struct scheduler *scheduler)
{
    MAP_EACH (json_t, object, scheduler->objects[KIND_LOCAL_QUEUE])
        facts_use_local_queue(scheduler, tree_string(object, "metadata", "namespace"),
                              tree_string(object, "metadata", "name"));
    MAP_EACH (struct local_queue, local, scheduler->local_queues)
        if (!local->shapes && !local->attempts && !facts_local_queue(scheduler, local))
            local_queue_destroy(map_remove(scheduler->local_queues, local->usage.name));
}

static void refresh_clusters(struct scheduler *scheduler)
{
    MAP_EACH (json_t, object, scheduler->objects[KIND_WORKER_CLUSTER])
        facts_cluster(scheduler, object_cursor.key);
    MAP_EACH (struct capacity, cluster, scheduler->clusters) {
        const json_t *object = facts_get(scheduler, KIND_WORKER_CLUSTER, cluster->name);
        bool deleted = cluster->object && !object;
        capacity_set_object(cluster, object);
        if (deleted && !cluster->online && !cluster->attempt_count) {
            claims_drop_on_cluster(scheduler, cluster);
            capacity_destroy(map_remove(scheduler->clusters, cluster->name));
        }
    }
}

/* As in Kubernetes, the lowest of several global defaults wins. */
static int32_t default_priority(const struct scheduler *scheduler)
{
    int64_t lowest = INT64_MAX;
    MAP_EACH (json_t, object, scheduler->objects[KIND_PRIORITY_CLASS])
        if (tree_is_true(object, "globalDefault"))
            lowest = (int64_t)tally_min(lowest, tree_integer(object, 0, "value"));
    return lowest == INT64_MAX ? 0 : (int32_t)lowest;
}

static void rebuild(struct scheduler *scheduler)
{
    scheduler->default_priority = default_priority(scheduler);
    claims_drop_reservations(scheduler);
    refresh_clusters(scheduler);
    refresh_local_queues(scheduler);
    cluster_sets_rebuild(scheduler);
    queues_rebuild(scheduler);
    attempts_follow_classes(scheduler);
    MAP_EACH (struct scheduler_shape, shape, scheduler->shapes)
        waiting_route(scheduler, shape);
    MAP_EACH (struct capacity, cluster, scheduler->clusters)
        map_destroy(TAKE(cluster->verdicts), free); /* flavors may have changed */
    scheduler->configuration_changed = false;
    scheduler->configuration++;
    scheduler->all_statuses_changed = true;
    scheduler->drain_due = true;
    scheduler->layout_changed = true;
}

void facts_refresh(struct scheduler *scheduler)
{
    if (scheduler->configuration_changed)
        rebuild(scheduler);
    if (scheduler->layout_changed) {
        scheduler->layout_changed = false;
        scheduler->layout++;
        MAP_EACH (struct capacity, cluster, scheduler->clusters)
            capacity_refresh_growth(cluster);
        agenda_wake_all(scheduler);
    }
}

void facts_release(struct scheduler *scheduler)
{
    map_destroy(scheduler->local_queues, local_queue_destroy);
    map_destroy(scheduler->clusters, capacity_destroy);
    for (int kind = 0; kind < KIND_COUNT; kind++) {
        MAP_EACH (json_t, object, scheduler->objects[kind])
            json_decref(object);
        map_destroy(scheduler->objects[kind], NULL);
    }
}
