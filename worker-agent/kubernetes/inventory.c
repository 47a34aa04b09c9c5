#include "worker-agent/kubernetes/inventory.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/map.h"
#include "common/base/text.h"
#include "common/kube/amounts.h"
#include "common/model/marks.h"
#include "worker-agent/kubernetes/pod_report.h"

/* Pods and nodes arrive in any order, so a node is kept for as long as pods name it. */
struct node {
    char *name;
    char *report;        /* JSON without `free`; NULL while the cluster has no such Node */
    const char *problem; /* as a pod's `nodeProblem`, or NULL */
    bool listed;
    LIST_HEAD(, pod) pods;
};

/* Most pods have the same requests as many others, and share one copy. */
struct shape {
    char *key;
    json_t *requests;
    size_t users;
};

/* Kept only if it takes room on a node, or is stamped. */
struct pod {
    struct node *node; /* with `shape`: set while it is live and bound */
    struct shape *shape;
    struct member *member; /* set if it is stamped */
    int32_t priority;      /* negative for a placeholder, and otherwise 0 */
    bool listed;
    LIST_ENTRY(pod) link;
};

struct inventory {
    struct inventory_listener listener;
    struct map *nodes;  /* by name */
    struct map *pods;   /* by UID */
    struct map *shapes; /* by canonical JSON */
    struct pod_groups *groups;
};

static void notify_node(const struct inventory *inventory, const struct node *node)
{
    inventory->listener.node_changed(inventory->listener.context, node->name);
}

static void set_node_problem(struct node *node, const char *problem)
{
    if (text_equal(problem, node->problem))
        return;
    node->problem = problem;
    struct pod *pod;
    LIST_FOREACH (pod, &node->pods, link)
        if (pod->member)
            pod_groups_set_node_problem(pod->member, problem);
}

static struct node *ensure_node(struct inventory *inventory, const char *name)
{
    struct node *node = map_get(inventory->nodes, name);
    if (!node) {
        node = memory_allocate(sizeof *node);
        node->name = text_copy(name);
        map_put(inventory->nodes, name, node);
    }
    return node;
}

static void free_node(void *value)
{
    struct node *node = value;
    free(node->name);
    free(node->report);
    free(node);
}

static void drop_node_if_unused(struct inventory *inventory, struct node *node)
{
    if (!node->report && LIST_EMPTY(&node->pods))
        free_node(map_remove(inventory->nodes, node->name));
}

static char *describe_node(const json_t *object)
{
    const json_t *ready = tree_find(tree_get(object, "status", "conditions"), "type", "Ready");
    json_auto_t *report =
        json_pack("{ss sO* s[] sb sb s{}}", "name", tree_string(object, "metadata", "name"),
                  "labels", tree_get(object, "metadata", "labels"), "taints", "ready",
                  text_equal(tree_string(ready, "status"), "True"), "unschedulable",
                  tree_is_true(object, "spec", "unschedulable"), "allocatable");
    json_array_extend(tree_get(report, "taints"), tree_get(object, "spec", "taints"));
    amounts_add(tree_get(report, "allocatable"), tree_get(object, "status", "allocatable"), 1);
    return tree_dump_canonical(report);
}

void inventory_put_node(void *context, json_t *object)
{
    struct node *node = ensure_node(context, tree_string(object, "metadata", "name"));
    node->listed = true;
    const json_t *ready = tree_find(tree_get(object, "status", "conditions"), "type", "Ready");
    bool is_down = ready && !text_equal(tree_string(ready, "status"), "True");
    set_node_problem(node, is_down ? "NodeNotReady" : NULL);
    SCOPED_FREE char *report = describe_node(object);
    if (text_equal(report, node->report))
        return;
    text_replace(&node->report, report);
    notify_node(context, node);
}

static void remove_node(struct inventory *inventory, struct node *node)
{
    if (!node || !node->report)
        return;
    text_replace(&node->report, NULL);
    set_node_problem(node, "NodeDeleted");
    notify_node(inventory, node);
    drop_node_if_unused(inventory, node);
}

void inventory_delete_node(void *context, json_t *object)
{
    struct inventory *inventory = context;
    remove_node(inventory, map_get(inventory->nodes, tree_string(object, "metadata", "name")));
}

void inventory_begin_nodes(void *context)
{
    MAP_EACH (struct node, node, ((struct inventory *)context)->nodes)
        node->listed = false;
}

void inventory_end_nodes(void *context)
{
    struct inventory *inventory = context;
    MAP_EACH (struct node, node, inventory->nodes)
        if (!node->listed)
            remove_node(inventory, node);
}

void inventory_announce(struct inventory *inventory)
{
    MAP_EACH (struct node, node, inventory->nodes)
        if (node->report)
            notify_node(inventory, node);
}

static bool is_claimed(const struct pod *pod)
{
    return pod->member && pod_groups_is_claimed(pod->member);
}

json_t *inventory_node_report(const struct inventory *inventory, const char *name)
{
    const struct node *node = map_get(inventory->nodes, name);
    if (!node || !node->report)
        return NULL;
    json_t *report = memory_require(tree_parse_stored(node->report, strlen(node->report)));
    json_t *free_room = json_copy(tree_get(report, "allocatable"));
    json_auto_t *if_preempted = json_copy(free_room);
    int32_t highest = INT32_MIN;
    bool has_placeholder = false;
    const struct pod *pod;
    LIST_FOREACH (pod, &node->pods, link) {
        if (is_claimed(pod))
            continue;
        amounts_subtract(free_room, pod->shape->requests);
        if (pod->priority == 0) {
            amounts_subtract(if_preempted, pod->shape->requests);
        } else {
            has_placeholder = true;
            highest = pod->priority > highest ? pod->priority : highest;
        }
    }
    tree_set(report, free_room, "free");
    if (has_placeholder)
        tree_set(report, json_pack("{si sO}", "priority", highest, "free", if_preempted),
                 "placeholders");
    return report;
}

static struct shape *acquire_shape(struct inventory *inventory, const json_t *object)
{
    json_auto_t *requests = pod_requests(object);
    amounts_set(requests, "pods", 1);
    SCOPED_FREE char *key = tree_dump_canonical(requests);
    struct shape *shape = map_get(inventory->shapes, key);
    if (!shape) {
        shape = memory_allocate(sizeof *shape);
        *shape = (struct shape){.key = text_copy(key), .requests = json_incref(requests)};
        map_put(inventory->shapes, key, shape);
    }
    shape->users++;
    return shape;
}

static void free_shape(void *value)
{
    struct shape *shape = value;
    json_decref(shape->requests);
    free(shape->key);
    free(shape);
}

static void release_shape(struct inventory *inventory, struct shape *shape)
{
    if (--shape->users == 0)
        free_shape(map_remove(inventory->shapes, shape->key));
}

static void notify_room(const struct inventory *inventory, const struct pod *pod)
{
    if (pod->node && pod->node->report && !is_claimed(pod))
        notify_node(inventory, pod->node);
}

static void leave_node(struct inventory *inventory, struct pod *pod)
{
    if (!pod->node)
        return;
    notify_room(inventory, pod);
    LIST_REMOVE(pod, link);
    release_shape(inventory, TAKE(pod->shape));
    drop_node_if_unused(inventory, TAKE(pod->node));
}

static void take_room(struct inventory *inventory, struct pod *pod, const json_t *object)
{
    struct shape *shape = acquire_shape(inventory, object);
    if (shape == pod->shape) {
        shape->users--;
        return;
    }
    leave_node(inventory, pod);
    pod->shape = shape;
    /* A job of Ferry's is never a placeholder, even one that no attempt lists. */
    int64_t priority = pod->member ? 0 : tree_integer(object, 0, "spec", "priority");
    pod->priority = priority < 0 && priority >= INT32_MIN ? (int32_t)priority : 0;
    pod->node = ensure_node(inventory, tree_string(object, "spec", "nodeName"));
    LIST_INSERT_HEAD(&pod->node->pods, pod, link);
    notify_room(inventory, pod);
}

static void update_member(const struct pod *pod, const json_t *object)
{
    if (pod->member)
        pod_groups_update(pod->member, object, pod->node ? pod->node->problem : NULL);
}

static void remove_pod(struct inventory *inventory, const char *uid)
{
    struct pod *pod = map_remove(inventory->pods, uid);
    if (!pod)
        return;
    leave_node(inventory, pod);
    pod_groups_leave(pod->member);
    free(pod);
}

void inventory_put_pod(void *context, json_t *object)
{
    struct inventory *inventory = context;
    const char *uid = tree_string(object, "metadata", "uid");
    const char *attempt = tree_string(object, "metadata", "labels", LABEL_ATTEMPT);
    bool takes_room = pod_is_live(object) && *tree_string(object, "spec", "nodeName");
    if (!takes_room && !*attempt) {
        remove_pod(inventory, uid);
        return;
    }
    struct pod *pod = map_get(inventory->pods, uid);
    if (!pod) {
        pod = memory_allocate(sizeof *pod);
        map_put(inventory->pods, uid, pod);
    }
    pod->listed = true;
    if (!text_equal(attempt, pod->member ? pod_groups_stamp(pod->member) : "")) {
        leave_node(inventory, pod);
        pod_groups_leave(TAKE(pod->member));
    }
    if (*attempt && !pod->member)
        pod->member = pod_groups_join(inventory->groups, tree_get(object, "metadata"));
    if (takes_room)
        take_room(inventory, pod, object);
    else
        leave_node(inventory, pod);
    update_member(pod, object);
}

void inventory_delete_pod(void *context, json_t *object)
{
    struct inventory *inventory = context;
    const char *uid = tree_string(object, "metadata", "uid");
    /* Its last state may be the only one that tells of a failure. */
    struct pod *pod = map_get(inventory->pods, uid);
    if (pod)
        update_member(pod, object);
    remove_pod(inventory, uid);
}

void inventory_begin_pods(void *context)
{
    MAP_EACH (struct pod, pod, ((struct inventory *)context)->pods)
        pod->listed = false;
}

void inventory_end_pods(void *context)
{
    struct inventory *inventory = context;
    MAP_EACH (struct pod, pod, inventory->pods)
        if (!pod->listed)
            remove_pod(inventory, pod_cursor.key);
}

struct pod_groups *inventory_groups(const struct inventory *inventory)
{
    return inventory->groups;
}

const char *inventory_attempt_of_pod(const struct inventory *inventory, const char *uid)
{
    const struct pod *pod = map_get(inventory->pods, uid);
    if (!pod || !pod->member)
        return NULL;
    return pod->member->is_foreign ? "" : pod_groups_stamp(pod->member);
}

static void group_changed(void *context, const char *attempt)
{
    const struct inventory *inventory = context;
    inventory->listener.group_changed(inventory->listener.context, attempt);
}

static void claim_changed(void *context, const struct member *member)
{
    const struct inventory *inventory = context;
    const struct pod *pod = map_get(inventory->pods, member->uid);
    if (pod->node && pod->node->report)
        notify_node(inventory, pod->node);
}

struct inventory *inventory_create(struct inventory_listener listener)
{
    struct inventory *inventory = memory_allocate(sizeof *inventory);
    struct pod_groups *groups =
        pod_groups_create((struct pod_groups_listener){inventory, group_changed, claim_changed});
    *inventory = (struct inventory){listener, map_create(), map_create(), map_create(), groups};
    return inventory;
}

void inventory_destroy(struct inventory *inventory)
{
    map_destroy(inventory->pods, free);
    map_destroy(inventory->nodes, free_node);
    map_destroy(inventory->shapes, free_shape);
    pod_groups_destroy(inventory->groups);
    free(inventory);
}
