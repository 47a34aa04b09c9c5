/* Finds the queues that nothing can serve, and what workers lack for them. */

#include "common/model/checkup.h"
#include "common/base/text.h"
#include "common/kube/selector.h"
#include "common/model/marks.h"
#include "manager/scheduler/model.h"

struct checkup {
    struct scheduler *scheduler;
    json_t *findings;
    json_t *offers; /* by flavor and cluster; see offer_of() */
    json_t *named;  /* the set of ClusterQueues that a LocalQueue names */
    json_t *said;   /* the set of subjects that would otherwise come up again */
};

#define FIND(checkup, level, ...)                                                                  \
    checkup_add((checkup)->findings, CHECKUP_QUEUES, level, __VA_ARGS__)

static bool is_first_mention(struct checkup *checkup, const char *place, const char *subject)
{
    bool is_first = !tree_get(checkup->said, place, subject);
    tree_set(checkup->said, json_true(), place, subject);
    return is_first;
}

static bool takes_jobs(const struct capacity *cluster)
{
    return cluster->online && !cluster->cordoned;
}

/* A queue that is not has a finding of its own, and all others would only follow from that. */
static bool is_served(const struct queue *queue)
{
    if (!queue->rules.object || queue->rules.problem)
        return false;
    ARRAY_EACH (member, queue->rules.set->members)
        if (takes_jobs(*member))
            return true;
    return false;
}

/* ClusterQueues */

/* The set of resources on the cluster's nodes of that flavor, with those that an autoscaler could
 * add. It is empty if there is no such node. */
static json_t *offer_of(struct checkup *checkup, const struct capacity *cluster,
                        const json_t *flavor)
{
    const char *name = tree_string(flavor, "metadata", "name");
    json_t *offer = tree_get(checkup->offers, name, cluster->name);
    if (offer)
        return offer;
    offer = tree_ensure(checkup->offers, name, cluster->name);
    for (size_t slot = 0; slot < cluster->slots.count; slot++) {
        const struct node *node = cluster->slots.items[slot];
        uint8_t state = cluster->states.items[slot];
        if (!node || (state != NODE_READY && state != NODE_GROWABLE) ||
            !selector_has_labels(tree_get(flavor, "spec", "nodeLabels"), node->labels))
            continue;
        json_object_set(offer, "pods", json_true());
        ARRAY_EACH (column, cluster->columns)
            if ((*column)->room[ROOM_EMPTY][slot] > 0)
                json_object_set(offer, (*column)->resource, json_true());
    }
    return offer;
}

/* Returns the finding if no node has the flavor. */
static json_t *check_flavor(struct checkup *checkup, const struct queue *queue,
                            const struct resource_group *group, const struct group_flavor *flavor)
{
    const char *name = tree_string(flavor->object, "metadata", "name");
    const char *title = queue->rules.set->title;
    json_auto_t *offer = json_object();
    ARRAY_EACH (member, queue->rules.set->members)
        if (takes_jobs(*member))
            json_object_update(offer, offer_of(checkup, *member, flavor->object));
    if (json_object_size(offer) == 0) {
        json_t *finding =
            FIND(checkup, CHECKUP_WARNING, "ClusterQueue %s: no ready node in %s is of flavor %s",
                 queue->account.name, title, name);
        checkup_fix(
            finding,
            "Compare the nodeLabels in `ferry get resourceflavor %s -o yaml` with the nodes' "
            "labels. Declare nodes that an autoscaler adds in the WorkerCluster's "
            "spec.autoscaling.",
            name);
        return finding;
    }
    TREE_EACH_ITEM (item, group->resources) {
        const char *resource = tree_as_string(item);
        if (flavor->quotas[item_index]->nominal > 0 && !tree_get(offer, resource))
            checkup_fix(FIND(checkup, CHECKUP_WARNING,
                             "ClusterQueue %s has quota for %s, which no node of flavor %s in %s "
                             "offers",
                             queue->account.name, resource, name, title),
                        "Check the resource's name, that its device plugin runs on the nodes, and "
                        "that their cluster is connected and not cordoned.");
    }
    return NULL;
}

static void check_group(struct checkup *checkup, const struct queue *queue,
                        const struct resource_group *group)
{
    json_auto_t *absences = json_array();
    ARRAY_EACH (flavor, group->flavors)
        json_array_append(absences, check_flavor(checkup, queue, group, flavor));
    if (json_array_size(absences) == group->flavors.count)
        TREE_EACH_ITEM (finding, absences)
            tree_set_string(finding, checkup_level_name(CHECKUP_FAULT), "level");
}

static bool has_quota(const struct queue *queue)
{
    MAP_EACH (struct quota, quota, queue->account.quotas)
        if (quota->defined && quota_potential(quota) > 0)
            return true;
    return false;
}

static void check_members(struct checkup *checkup, const struct queue *queue)
{
    const struct cluster_set *set = queue->rules.set;
    const char *name = queue->account.name;
    TREE_EACH_ITEM (item, set->missing) {
        const char *cluster = tree_as_string(item);
        if (is_first_mention(checkup, set->title, cluster))
            checkup_fix(FIND(checkup, CHECKUP_WARNING, "%s lists cluster %s, which does not exist",
                             set->title, cluster),
                        "Run `ferry cluster add %s`, or take it off the list.", cluster);
    }
    if (set->members.count == 0)
        checkup_fix(FIND(checkup, CHECKUP_FAULT, "ClusterQueue %s: there is no cluster in %s", name,
                         set->title),
                    "Add one with `ferry cluster add`%s.",
                    set == checkup->scheduler->fleet ? "" : ", or change which ones the set takes");
    else if (!is_served(queue))
        checkup_fix(FIND(checkup, CHECKUP_FAULT,
                         "ClusterQueue %s: every cluster in %s is disconnected or cordoned", name,
                         set->title),
                    "Bring one back, as the findings on clusters say.");
}

static void check_hold(struct checkup *checkup, const char *kind, const char *name,
                       const json_t *object)
{
    if (text_starts_with(tree_string(object, "spec", "stopPolicy"), "Hold"))
        checkup_fix(FIND(checkup, CHECKUP_WARNING, "%s %s is on hold", kind, name),
                    "Remove its spec.stopPolicy when it should admit jobs again.");
}

static void check_cluster_queue(struct checkup *checkup, const struct queue *queue)
{
    const struct queue_rules *rules = &queue->rules;
    const char *name = queue->account.name;
    if (rules->problem) {
        checkup_fix(
            FIND(checkup, CHECKUP_FAULT, "ClusterQueue %s is inactive: %s", name, rules->problem),
            "%s; see `ferry get clusterqueue %s -o yaml`.",
            text_ends_with(rules->problem, "does not exist") ? "Create that, or correct the name"
                                                             : "Correct that",
            name);
        return;
    }
    check_hold(checkup, "ClusterQueue", name, rules->object);
    check_members(checkup, queue);
    if (!has_quota(queue))
        checkup_fix(
            FIND(checkup, CHECKUP_FAULT, "ClusterQueue %s has no quota, and can borrow none", name),
            "Set a nominalQuota in its spec.resourceGroups.");
    /* A queue in a cohort may be there only to lend. */
    if (!queue->account.parent && !tree_get(checkup->named, name))
        checkup_fix(FIND(checkup, CHECKUP_WARNING, "no LocalQueue leads to ClusterQueue %s", name),
                    "Create one with spec.clusterQueue: %s in each namespace that should use it.",
                    name);
    if (is_served(queue))
        ARRAY_EACH (group, rules->groups)
            check_group(checkup, queue, group);
}

/* LocalQueues */

static void check_namespace(struct checkup *checkup, const struct local_queue *local,
                            const struct cluster_set *set)
{
    const char *namespace = local->namespace;
    bool is_allowed = false;
    ARRAY_EACH (member, set->members) {
        const struct capacity *cluster = *member;
        if (!takes_jobs(cluster) || !capacity_allows_namespace(cluster, namespace))
            continue;
        is_allowed = true;
        const json_t *existing = tree_get(cluster->description, "objects", "Namespace", "");
        if (existing && !tree_get(existing, namespace) &&
            is_first_mention(checkup, cluster->name, namespace))
            checkup_fix(
                checkup_add(checkup->findings, CHECKUP_CLUSTERS, CHECKUP_FAULT,
                            "%s has no namespace %s, so it refuses the jobs of LocalQueue %s",
                            cluster->name, namespace, local->usage.name),
                "Run `kubectl create namespace %s` on that cluster.", namespace);
    }
    if (!is_allowed)
        checkup_fix(
            FIND(checkup, CHECKUP_FAULT, "LocalQueue %s: no agent in %s may use namespace %s",
                 local->usage.name, set->title, namespace),
            "Start one with `--namespace %s`, or add it to `namespaces` in the agent's chart.",
            namespace);
}

static void check_local_queue(struct checkup *checkup, const struct local_queue *local,
                              const json_t *object)
{
    const char *name = local->usage.name;
    const char *target = tree_string(object, "spec", "clusterQueue");
    const struct queue *queue = map_get(checkup->scheduler->queues, target);
    tree_set(checkup->named, json_true(), target);
    if (!queue || !queue->rules.object) {
        checkup_fix(FIND(checkup, CHECKUP_FAULT,
                         "LocalQueue %s names ClusterQueue %s, which does not exist", name, target),
                    "Create that, or make the LocalQueue again with another spec.clusterQueue.");
        return;
    }
    check_hold(checkup, "LocalQueue", name, object);
    const json_t *namespace = facts_get(checkup->scheduler, KIND_NAMESPACE, local->namespace);
    if (!selector_matches(tree_get(queue->rules.object, "spec", "namespaceSelector"),
                          tree_get(namespace, "metadata", "labels")))
        checkup_fix(
            FIND(checkup, CHECKUP_FAULT,
                 "LocalQueue %s: ClusterQueue %s does not admit namespace %s", name, target,
                 local->namespace),
            "Label the namespace to match the ClusterQueue's spec.namespaceSelector, or set "
            "that to {} to admit all.");
    else if (is_served(queue))
        check_namespace(checkup, local, queue->rules.set);
}

/* Waiting jobs, which show what people need */

static void check_kind(struct checkup *checkup, const struct cluster_set *set, const char *kind)
{
    SCOPED(buffer_release) struct buffer lacking = {0};
    bool is_run = false;
    ARRAY_EACH (member, set->members) {
        if (!takes_jobs(*member))
            continue;
        if (tree_contains_string(tree_get((*member)->description, "kinds"), kind))
            is_run = true;
        else
            buffer_format(&lacking, "%s%s", lacking.length ? ", " : "", (*member)->name);
    }
    if (lacking.length > 0)
        checkup_fix(checkup_add(checkup->findings, CHECKUP_CLUSTERS,
                                is_run ? CHECKUP_WARNING : CHECKUP_FAULT,
                                "jobs of kind %s wait for %s, and that kind is missing on %s", kind,
                                set->title, lacking.bytes),
                    "Install its CRD and its operator there. A Kubernetes cluster's agent notices "
                    "within seconds.");
}

static void check_shape(struct checkup *checkup, const struct scheduler_shape *shape)
{
    const struct local_queue *local = shape->local;
    const char *kind = tree_string(shape->source, "kind");
    if (!shape->queue && is_first_mention(checkup, "absent LocalQueue", local->usage.name))
        checkup_fix(FIND(checkup, CHECKUP_WARNING,
                         "jobs wait for LocalQueue %s, which does not exist", local->usage.name),
                    "Create it, or change the jobs' label " LABEL_QUEUE ".");
    if (shape->queue && is_served(shape->queue) &&
        is_first_mention(checkup, shape->queue->rules.set->title, kind))
        check_kind(checkup, shape->queue->rules.set, kind);
}

void scheduler_check_up(struct scheduler *scheduler, json_t *findings)
{
    facts_refresh(scheduler);
    json_auto_t *offers = json_object();
    json_auto_t *named = json_object();
    json_auto_t *said = json_object();
    struct checkup checkup = {scheduler, findings, offers, named, said};
    size_t before = json_array_size(findings);
    size_t local_count = map_size(scheduler->objects[KIND_LOCAL_QUEUE]);
    if (local_count == 0)
        checkup_fix(FIND(&checkup, CHECKUP_FAULT, "there is no LocalQueue, so every job waits"),
                    "Apply a ResourceFlavor, a ClusterQueue and a LocalQueue, as in the example "
                    "queues.yaml.");
    MAP_EACH (struct local_queue, local, scheduler->local_queues)
        if (facts_local_queue(scheduler, local))
            check_local_queue(&checkup, local, facts_local_queue(scheduler, local));
    MAP_EACH (struct queue, queue, scheduler->queues)
        if (queue->rules.object)
            check_cluster_queue(&checkup, queue);
    MAP_EACH (struct scheduler_shape, shape, scheduler->shapes)
        if (shape->waiting > 0)
            check_shape(&checkup, shape);
    if (json_array_size(findings) == before)
        FIND(&checkup, CHECKUP_OK, "every LocalQueue (%zu) leads to quota and to a cluster",
             local_count);
}
