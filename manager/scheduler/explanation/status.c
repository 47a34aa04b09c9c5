#include "manager/scheduler/explanation/status.h"

#include <math.h>
#include <stdlib.h>

#include "common/base/text.h"
#include "manager/scheduler/explanation/claimed_room.h"
#include "manager/scheduler/explanation/explain_use.h"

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

/* Gives the new entry. */
static json_t *add_usage(json_t *flavors, const struct quota_figures *quota, tally used)
{
    json_t *flavor = tree_find(flavors, "name", quota->flavor);
    if (!flavor) {
        flavor = json_pack("{s:s,s:[]}", "name", quota->flavor, "resources");
        json_array_append_new(flavors, flavor);
    }
    json_t *entry = json_pack("{s:s,s:s}", "name", quota->resource, "total",
                              tally_format(quota->resource, used).text);
    json_array_append_new(tree_get(flavor, "resources"), entry);
    return entry;
}

/* Takes over `flavors`. Ferry reserves and admits in one step, so Kueue's pairs are equal. */
static void set_workloads(json_t *status, struct job_counts counts, json_t *flavors)
{
    set_count(status, "pendingWorkloads", counts.waiting);
    set_count(status, "reservingWorkloads", counts.attempts);
    set_count(status, "admittedWorkloads", counts.attempts);
    tree_set(status, json_deep_copy(flavors), "flavorsReservation");
    tree_set(status, flavors, "flavorsUsage");
}

static void set_share(const struct configuration *configuration, json_t *status,
                      const struct account *account)
{
    double share = ceil(1000 * account_share(account));
    if (configuration_is_fair(configuration))
        tree_set(status, json_integer(share < 9e18 ? (json_int_t)share : INT64_MAX), "fairSharing",
                 "weightedShare");
}

static json_t *cluster_queue_status(const struct configuration *configuration,
                                    const struct queue *queue)
{
    const struct queue_rules *rules = queue_rules(queue);
    json_t *status = rules->problem
                         ? with_condition("Active", false, rules->problem_reason, rules->problem)
                     : rules->held ? with_condition("Active", false, "Stopped", "It is on hold")
                                   : with_condition("Active", true, "Ready", "It admits jobs");
    json_t *flavors = json_array();
    const struct account *account = queue_account(queue);
    ACCOUNT_EACH_QUOTA (each, account) {
        const struct quota_figures *quota = quota_figures(each);
        tally used = quota->usage - quota->claimed;
        tally borrowed = account_parent(account) ? used - quota->nominal : 0;
        if (quota->defined || used > 0)
            tree_set_string(add_usage(flavors, quota, used),
                            tally_format(quota->resource, borrowed).text, "borrowed");
    }
    set_workloads(status, queue_counts(queue), flavors);
    set_share(configuration, status, account);
    explain_use_set_budget(status, queue_meter(queue));
    return status;
}

static json_t *local_queue_condition(const struct local_queue_facts *local)
{
    const char *name = queue_name(local->queue);
    const struct queue_rules *rules = queue_rules(local->queue);
    if (local->problem)
        return with_condition("Active", false, "InvalidAnnotation", local->problem);
    if (local->held)
        return with_condition("Active", false, "Stopped", "It is on hold");
    if (!rules->object) {
        SCOPED_FREE char *message = text_format("ClusterQueue %s does not exist", name);
        return with_condition("Active", false, "ClusterQueueDoesNotExist", message);
    }
    if (rules->problem || rules->held) {
        SCOPED_FREE char *message = text_format("ClusterQueue %s is inactive: %s", name,
                                                rules->problem ? rules->problem : "it is on hold");
        return with_condition("Active", false, "ClusterQueueIsInactive", message);
    }
    return with_condition("Active", true, "Ready", "It takes jobs");
}

static json_t *local_queue_status(const struct local_queue_facts *local)
{
    json_t *status = local_queue_condition(local);
    json_t *flavors = json_array();
    ACCOUNT_EACH_QUOTA (each, queue_account(local->queue)) {
        const struct quota_figures *quota = quota_figures(each);
        const struct quota *own = account_find_quota(local->usage, quota->flavor, quota->resource);
        tally used = own ? quota_figures(own)->usage : 0;
        if (quota->defined || used > 0)
            add_usage(flavors, quota, used);
    }
    set_workloads(status, local->counts, flavors);
    explain_use_set_budget(status, local->meter);
    explain_use_set_averages(status, local);
    return status;
}

/* Clusters */

typedef ARRAY(const struct capacity *) cluster_list;

static void add_room(json_t *amounts, const struct capacity *cluster, enum room_view view)
{
    const char *resource;
    for (size_t i = 0; (resource = capacity_resource_at(cluster, i)); i++) {
        tally sum = capacity_total(cluster, resource, view) +
                    quantity_amount(resource, tree_get(amounts, resource));
        if (capacity_total(cluster, resource, ROOM_EMPTY) > 0)
            tree_set_string(amounts, tally_format(resource, sum).text, resource);
    }
}

static json_t *sum_room(cluster_list clusters, enum room_view view)
{
    json_t *amounts = json_object();
    ARRAY_EACH (cluster, clusters)
        add_room(amounts, *cluster, view);
    return amounts;
}

/* What is promised is free, and counts as such, but is claimed for a waiting job. */
static void set_room(json_t *status, const struct claims *claims, cluster_list clusters)
{
    const struct capacity *only = clusters.count == 1 ? clusters.items[0] : NULL;
    json_auto_t *unclaimed = sum_room(clusters, ROOM_NOW);
    claimed_room_take(claims, only, -1);
    json_t *unused = sum_room(clusters, ROOM_NOW);
    claimed_room_take(claims, only, 1);
    json_t *promised = json_object();
    TREE_EACH_MEMBER (resource, idle, unused) {
        tally amount = (tally)quantity_amount(resource, idle) -
                       quantity_amount(resource, tree_get(unclaimed, resource));
        tree_set_string(promised, tally_format(resource, amount).text, resource);
    }
    tree_set(status, sum_room(clusters, ROOM_EMPTY), "allocatable");
    tree_set(status, promised, "promised");
    tree_set(status, unused, "free");
}

static json_t *connection_condition(const char *type, const char *name,
                                    const struct capacity *cluster)
{
    if (!cluster || !capacity_facts(cluster)->object) {
        SCOPED_FREE char *message =
            text_format("Ferry's agents dial in, so no kubeconfig is read. Run `ferry cluster add "
                        "%s`, and start `ferry agent` on that cluster with the credential",
                        name);
        return with_condition(type, false, "WorkerClusterNotFound", message);
    }
    const char *problem = capacity_facts(cluster)->description.problem;
    if (!text_is_empty(problem))
        return with_condition(type, false, "ClusterUnreachable", problem);
    if (capacity_facts(cluster)->online)
        return with_condition(type, true, "Connected", "Its agent is connected");
    SCOPED_FREE char *message =
        text_format("Its agent is not connected. Start `ferry agent` with the credential that "
                    "`ferry cluster add %s` prints",
                    name);
    return with_condition(type, false, "Disconnected", message);
}

static json_t *list_texts(char *const *texts, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, tree_new_string(texts[i]));
    return list;
}

static json_t *worker_cluster_status(const struct claims *claims, const struct capacity *cluster)
{
    const struct capacity_facts *facts = capacity_facts(cluster);
    const struct cluster_report *description = &facts->description;
    json_t *status = connection_condition("Ready", facts->name, cluster);
    if (facts->described) {
        tree_set_string(status, description->backend, "backend");
        tree_set(status, list_texts(description->kinds, description->kind_count), "kinds");
        tree_set(status, list_texts(description->namespaces, description->namespace_count),
                 "namespaces");
    }
    set_count(status, "nodes", facts->nodes[NODE_READY] + facts->nodes[NODE_DOWN]);
    set_count(status, "readyNodes", facts->nodes[NODE_READY]);
    set_room(status, claims, (cluster_list){.items = &cluster, .count = 1});
    set_count(status, "jobs", facts->attempts);
    return status;
}

static json_t *set_condition(const struct cluster_set *set)
{
    size_t online = cluster_set_count_online(set);
    SCOPED_FREE char *message = text_format("%zu of %zu clusters are connected", online,
                                            set->members.count + set->missing.count);
    return with_condition("Active", online > 0, online ? "Active" : "NoUsableClusters", message);
}

static json_t *cluster_set_status(const struct claims *claims, const struct cluster_set *set)
{
    json_t *status = set_condition(set);
    set_count(status, "clusters", set->members.count);
    set_count(status, "readyClusters", cluster_set_count_online(set));
    tree_set(status, list_texts(set->missing.items, set->missing.count), "missingClusters");
    cluster_list online = {0};
    ARRAY_EACH (member, set->members)
        if (capacity_facts(*member)->online)
            ARRAY_ADD(online, *member);
    set_room(status, claims, online);
    free(online.items);
    return status;
}

static json_t *admission_check_status(const struct cluster_sets *sets, const char *name)
{
    SCOPED_FREE char *problem = NULL;
    const struct cluster_set *set = cluster_sets_of_check(sets, name, &problem);
    return set ? set_condition(set) : with_condition("Active", false, "BadConfig", problem);
}

/* Collecting */

static json_t *status_of(const struct configuration *configuration, const struct claims *claims,
                         enum object_kind kind, const char *key)
{
    const struct queues *queues = configuration_queues(configuration);
    const struct map *locals = local_queues_defined(configuration_local_queues(configuration));
    const struct map *clusters = configuration_clusters(configuration);
    switch (kind) {
    case KIND_CLUSTER_QUEUE:
        return cluster_queue_status(configuration, queues_find(queues, key));
    case KIND_LOCAL_QUEUE:
        return local_queue_status(local_queue_facts(map_get(locals, key)));
    case KIND_COHORT: {
        json_t *status = json_object();
        set_share(configuration, status, queues_find_cohort(queues, key));
        return status;
    }
    case KIND_WORKER_CLUSTER:
        return worker_cluster_status(claims, map_get(clusters, key));
    case KIND_CLUSTER_SET:
        return cluster_set_status(claims,
                                  cluster_sets_find(configuration_sets(configuration), kind, key));
    case KIND_ADMISSION_CHECK:
        return admission_check_status(configuration_sets(configuration), key);
    default:
        return connection_condition("Active", key, map_get(clusters, key));
    }
}

/* A cohort's share changes with its queues' usage. */
static void add_cohorts_above(const struct configuration *configuration, const char *name)
{
    const struct queue *queue = queues_find(configuration_queues(configuration), name);
    if (!queue || !configuration_is_fair(configuration))
        return;
    for (const struct account *cohort = account_parent(queue_account(queue)); cohort;
         cohort = account_parent(cohort))
        due_statuses_add(configuration_due(configuration), KIND_COHORT, account_name(cohort));
}

bool explain_statuses(const struct configuration *configuration, const struct claims *claims,
                      size_t limit,
                      void (*visit)(void *context, const char *kind, const char *namespace,
                                    const char *name, json_t *status),
                      void *context)
{
    struct due_statuses *due = configuration_due(configuration);
    for (; limit > 0; limit--) {
        enum object_kind kind;
        SCOPED_FREE char *key = due_statuses_take(due, &kind);
        if (!key)
            break;
        if (kind == KIND_CLUSTER_QUEUE)
            add_cohorts_above(configuration, key);
        const json_t *object = settings_get(configuration_settings(configuration), kind, key);
        json_auto_t *status = object ? status_of(configuration, claims, kind, key) : NULL;
        if (status)
            visit(context, settings_kind_name(kind), tree_string(object, "metadata", "namespace"),
                  tree_string(object, "metadata", "name"), status);
    }
    return !due_statuses_is_empty(due);
}
