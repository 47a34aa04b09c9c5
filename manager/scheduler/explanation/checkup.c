#include "manager/scheduler/explanation/checkup.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "common/kube/selector.h"
#include "common/model/checkup.h"
#include "common/model/marks.h"
#include "manager/scheduler/configuration/queue_budgets.h"
#include "manager/scheduler/nodes/survey.h"

enum {
    ROUTES_CHECKED = 2048 /* the oldest; each waiting job could have one of its own */
};

struct checkup {
    const struct configuration *configuration;
    json_t *findings;
    json_t *offers; /* by set, flavor and resource; see is_offered() */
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
    return capacity_facts(cluster)->online && !capacity_facts(cluster)->cordoned;
}

/* A queue that is not served has a finding of its own, and all others would only follow from that.
 */
static bool is_served(const struct queue *queue)
{
    if (!queue_rules(queue)->object || queue_rules(queue)->problem)
        return false;
    ARRAY_EACH (member, queue_rules(queue)->set->members)
        if (takes_jobs(*member))
            return true;
    return false;
}

/* ClusterQueues */

/* Whether the set has a node of that flavor with the resource, or could add one. Every node has
 * "pods". */
static bool is_offered(struct checkup *checkup, const struct cluster_set *set, const json_t *flavor,
                       const char *resource)
{
    const char *name = tree_string(flavor, "metadata", "name");
    if (!tree_get(checkup->offers, set->title, name, resource)) {
        bool offered = false;
        ARRAY_EACH (member, set->members)
            offered = offered ||
                      (takes_jobs(*member) &&
                       survey_offers(*member, tree_get(flavor, "spec", "nodeLabels"), resource));
        tree_set(checkup->offers, json_boolean(offered), set->title, name, resource);
    }
    return tree_is_true(checkup->offers, set->title, name, resource);
}

/* Returns the finding if no node has the flavor. */
static json_t *check_flavor(struct checkup *checkup, const struct queue *queue,
                            const struct resource_group *group, const struct group_flavor *flavor)
{
    const char *name = tree_string(flavor->object, "metadata", "name");
    const char *title = queue_rules(queue)->set->title;
    if (!is_offered(checkup, queue_rules(queue)->set, flavor->object, "pods")) {
        json_t *finding =
            FIND(checkup, CHECKUP_WARNING, "ClusterQueue %s: no ready node in %s is of flavor %s",
                 queue_name(queue), title, name);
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
        if (quota_figures(flavor->quotas[item_index])->nominal > 0 &&
            !is_offered(checkup, queue_rules(queue)->set, flavor->object, resource))
            checkup_fix(FIND(checkup, CHECKUP_WARNING,
                             "ClusterQueue %s has quota for %s, which no node of flavor %s in %s "
                             "offers",
                             queue_name(queue), resource, name, title),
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
    ACCOUNT_EACH_QUOTA (quota, queue_account(queue))
        if (quota_figures(quota)->defined && quota_potential(quota) > 0)
            return true;
    return false;
}

static void check_members(struct checkup *checkup, const struct queue *queue)
{
    const struct cluster_set *set = queue_rules(queue)->set;
    const char *name = queue_name(queue);
    ARRAY_EACH (item, set->missing) {
        const char *cluster = *item;
        if (is_first_mention(checkup, set->title, cluster))
            checkup_fix(FIND(checkup, CHECKUP_WARNING, "%s lists cluster %s, which does not exist",
                             set->title, cluster),
                        "Run `ferry cluster add %s`, or take it off the list.", cluster);
    }
    if (set->members.count == 0)
        checkup_fix(FIND(checkup, CHECKUP_FAULT, "ClusterQueue %s: there is no cluster in %s", name,
                         set->title),
                    "Add one with `ferry cluster add`%s.",
                    set->is_fleet ? "" : ", or change which ones the set takes");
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

static void check_budget(struct checkup *checkup, const char *kind, const char *name,
                         const struct meter *meter)
{
    struct budget_standing standing = meter_present_standing(meter);
    if (standing.level == BUDGET_AMPLE)
        return;
    SCOPED_FREE char *state = budgets_describe(&standing);
    checkup_fix(FIND(checkup, CHECKUP_WARNING, "%s %s %s", kind, name, state),
                "Jobs that ask for GPUs wait while it is spent. If they should not, raise its "
                "annotation " ANNOTATION_BUDGET ".");
}

static void check_cluster_queue(struct checkup *checkup, const struct queue *queue)
{
    const struct queue_rules *rules = queue_rules(queue);
    const char *name = queue_name(queue);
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
    check_budget(checkup, "ClusterQueue", name, queue_meter(queue));
    check_members(checkup, queue);
    if (!has_quota(queue))
        checkup_fix(
            FIND(checkup, CHECKUP_FAULT, "ClusterQueue %s has no quota, and can borrow none", name),
            "Set a nominalQuota in its spec.resourceGroups.");
    /* A queue in a cohort may be there only to lend. */
    if (!account_parent(queue_account(queue)) && !tree_get(checkup->named, name))
        checkup_fix(FIND(checkup, CHECKUP_WARNING, "no LocalQueue leads to ClusterQueue %s", name),
                    "Create one with spec.clusterQueue: %s in each namespace that should use it.",
                    name);
    if (is_served(queue))
        ARRAY_EACH (group, rules->groups)
            check_group(checkup, queue, group);
}

/* LocalQueues */

static void check_namespace(struct checkup *checkup, const struct local_queue_facts *local,
                            const struct cluster_set *set)
{
    const char *namespace = tree_string(local->object, "metadata", "namespace");
    bool is_allowed = false;
    ARRAY_EACH (member, set->members) {
        const struct capacity *cluster = *member;
        if (!takes_jobs(cluster) || !capacity_allows_namespace(cluster, namespace))
            continue;
        is_allowed = true;
        const json_t *existing =
            tree_get(capacity_facts(cluster)->description.objects, "Namespace", "");
        if (existing && !tree_get(existing, namespace) &&
            is_first_mention(checkup, capacity_name(cluster), namespace))
            checkup_fix(
                checkup_add(checkup->findings, CHECKUP_CLUSTERS, CHECKUP_FAULT,
                            "%s has no namespace %s, so it refuses the jobs of LocalQueue %s",
                            capacity_name(cluster), namespace, local->key),
                "Run `kubectl create namespace %s` on that cluster.", namespace);
    }
    if (!is_allowed)
        checkup_fix(
            FIND(checkup, CHECKUP_FAULT, "LocalQueue %s: no agent in %s may use namespace %s",
                 local->key, set->title, namespace),
            "Start one with `--namespace %s`, or add it to `namespaces` in the agent's chart.",
            namespace);
}

static void check_local_queue(struct checkup *checkup, const struct local_queue_facts *local)
{
    const char *name = local->key;
    const json_t *object = local->object;
    const char *namespace_name = tree_string(object, "metadata", "namespace");
    const struct queue *queue = local->queue;
    const char *target = queue_name(queue);
    tree_set(checkup->named, json_true(), target);
    if (!queue_rules(queue)->object) {
        checkup_fix(FIND(checkup, CHECKUP_FAULT,
                         "LocalQueue %s names ClusterQueue %s, which does not exist", name, target),
                    "Create that, or make the LocalQueue again with another spec.clusterQueue.");
        return;
    }
    if (local->problem)
        checkup_fix(
            FIND(checkup, CHECKUP_FAULT, "LocalQueue %s is inactive: %s", name, local->problem),
            "Correct that.");
    check_hold(checkup, "LocalQueue", name, object);
    check_budget(checkup, "LocalQueue", name, local->meter);
    const json_t *namespace = settings_get(configuration_settings(checkup->configuration),
                                           KIND_NAMESPACE, namespace_name);
    if (!selector_matches(tree_get(queue_rules(queue)->object, "spec", "namespaceSelector"),
                          tree_get(namespace, "metadata", "labels")))
        checkup_fix(
            FIND(checkup, CHECKUP_FAULT,
                 "LocalQueue %s: ClusterQueue %s does not admit namespace %s", name, target,
                 namespace_name),
            "Label the namespace to match the ClusterQueue's spec.namespaceSelector, or set "
            "that to {} to admit all.");
    else if (is_served(queue))
        check_namespace(checkup, local, queue_rules(queue)->set);
}

/* Waiting jobs, which show what people need */

static void check_kind(struct checkup *checkup, const struct cluster_set *set, const char *kind)
{
    SCOPED(buffer_release) struct buffer lacking = {0};
    bool is_run = false;
    ARRAY_EACH (member, set->members) {
        if (!takes_jobs(*member))
            continue;
        if (capacity_runs_kind(*member, kind))
            is_run = true;
        else
            buffer_format(&lacking, "%s%s", lacking.length ? ", " : "", capacity_name(*member));
    }
    if (lacking.length > 0)
        checkup_fix(checkup_add(checkup->findings, CHECKUP_CLUSTERS,
                                is_run ? CHECKUP_WARNING : CHECKUP_FAULT,
                                "jobs of kind %s wait for %s, and that kind is missing on %s", kind,
                                set->title, lacking.bytes),
                    "Install its CRD and its operator there. A Kubernetes cluster's agent notices "
                    "within seconds.");
}

static void check_route(struct checkup *checkup, struct route *route)
{
    const struct shape *outline = route_outline(route);
    const struct queue *queue = route_routing(route)->queue;
    SCOPED_FREE char *local = text_format("%s/%s", outline->namespace, outline->queue);
    if (!queue && is_first_mention(checkup, "absent LocalQueue", local))
        checkup_fix(FIND(checkup, CHECKUP_WARNING,
                         "jobs wait for LocalQueue %s, which does not exist", local),
                    "Create it, or change the jobs' label " LABEL_QUEUE ".");
    if (queue && is_served(queue) &&
        is_first_mention(checkup, queue_rules(queue)->set->title, outline->kind))
        check_kind(checkup, queue_rules(queue)->set, outline->kind);
}

void explain_check_up(const struct configuration *configuration, struct routes *routes,
                      json_t *findings)
{
    const struct map *locals = local_queues_defined(configuration_local_queues(configuration));
    json_auto_t *offers = json_object();
    json_auto_t *named = json_object();
    json_auto_t *said = json_object();
    struct checkup checkup = {configuration, findings, offers, named, said};
    size_t before = json_array_size(findings);
    if (map_size(locals) == 0)
        checkup_fix(FIND(&checkup, CHECKUP_FAULT, "there is no LocalQueue, so every job waits"),
                    "Apply a ResourceFlavor, a ClusterQueue and a LocalQueue, as in the example "
                    "queues.yaml.");
    MAP_EACH (struct local_queue, local, locals)
        check_local_queue(&checkup, local_queue_facts(local));
    MAP_EACH (struct queue, queue, queues_all(configuration_queues(configuration)))
        if (queue_rules(queue)->object)
            check_cluster_queue(&checkup, queue);
    struct route *route = routes_first(routes);
    for (size_t checked = 0; route && checked < ROUTES_CHECKED; checked++) {
        if (route_waiting(route) > 0)
            check_route(&checkup, route);
        route = route_next(route);
    }
    if (json_array_size(findings) == before)
        FIND(&checkup, CHECKUP_OK, "every LocalQueue (%zu) leads to quota and to a cluster",
             map_size(locals));
}
