#include "worker-agent/kubernetes/inventory.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "common/model/marks.h"
#include "common/model/members.h"
#include "worker-agent/kubernetes/node_health.h"
#include "worker-agent/kubernetes/pod_report.h"

enum {
    /* A device that is found bad this soon after a pod has failed may be why it did. */
    AFTERMATH_MS = 30000
};

/* Pods and nodes arrive in any order, so a node is kept for as long as pods name it. */
struct node {
    char *name;
    char *report; /* encoded, which takes the least room; NULL while the cluster has no such Node */
    struct node_health health;
    bool listed;
    LIST_HEAD(, pod) pods;
};

/* Most pods have the same requests and ports as many others, and share one copy. */
struct footprint {
    char *key;
    struct requests requests;
    struct host_ports ports;
    size_t users;
};

/* Kept only if it takes room on a node, or is stamped. */
struct pod {
    struct node *node; /* with `footprint`: set while it is live and bound, or has `failed_at` */
    struct footprint *footprint;
    struct member *member; /* set if it is stamped */
    int32_t priority;      /* negative for a placeholder, and otherwise 0 */
    uint32_t mishaps;      /* its node's, when it came */
    int64_t failed_at;     /* if it is stamped and had devices; it then takes no room */
    bool listed;
    LIST_ENTRY(pod) link;
};

struct inventory {
    struct inventory_listener listener;
    struct map *nodes;      /* by name */
    struct map *pods;       /* by UID */
    struct map *footprints; /* by canonical JSON */
    struct pod_groups *groups;
    bool has_listed_nodes;
};

static void notify_node(const struct inventory *inventory, const struct node *node)
{
    inventory->listener.node_changed(inventory->listener.context, node->name);
}

static struct node_news news_for(const struct pod *pod)
{
    if (!pod->node || (pod->failed_at && clock_monotonic() - pod->failed_at > AFTERMATH_MS))
        return (struct node_news){0};
    const struct node_health *health = &pod->node->health;
    return (struct node_news){.problem = health->problem,
                              .device_problem = node_health_device_problem(
                                  health, &pod->footprint->requests, pod->mishaps),
                              .is_retired = health->is_retired};
}

/* `object` is NULL if the cluster has no such Node. */
static void update_health(struct node *node, const json_t *object)
{
    if (!node_health_update(&node->health, object))
        return;
    struct pod *pod;
    LIST_FOREACH (pod, &node->pods, link)
        if (pod->member)
            pod_groups_update_node(pod->member, news_for(pod));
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
    node_health_release(&node->health);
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
    json_t *taints = member_document(tree_get(object, "spec"), "taints", JSON_ARRAY);
    SCOPED(node_report_release)
    struct node_report report = {
        .name = member_name(tree_get(object, "metadata"), "name"),
        .labels = member_document(tree_get(object, "metadata"), "labels", JSON_OBJECT),
        .taints = taints ? taints : json_array(),
        .ready = text_equal(tree_string(ready, "status"), "True"),
        .unschedulable = tree_is_true(object, "spec", "unschedulable"),
        .allocatable = requests_decode(tree_get(object, "status", "allocatable"))};
    json_auto_t *encoded = node_report_encode(&report);
    return tree_dump_canonical(encoded);
}

void inventory_put_node(void *context, json_t *object)
{
    struct node *node = ensure_node(context, tree_string(object, "metadata", "name"));
    node->listed = true;
    update_health(node, object);
    SCOPED_FREE char *report = describe_node(object);
    if (text_equal(report, node->report))
        return;
    text_replace(&node->report, report);
    notify_node(context, node);
}

static void remove_node(struct inventory *inventory, struct node *node)
{
    if (!node)
        return;
    update_health(node, NULL);
    if (!node->report)
        return;
    text_replace(&node->report, NULL);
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
    inventory->has_listed_nodes = true;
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

/* Stops at zero. A pod also takes one of its node's "pods". */
static void take_from(struct requests *room, const struct footprint *footprint)
{
    for (size_t index = 0; index < room->count; index++) {
        struct resource_amount *left = &room->items[index];
        int64_t taken = text_equal(left->resource, "pods")
                            ? 1
                            : requests_amount(&footprint->requests, left->resource);
        left->amount = left->amount > taken ? left->amount - taken : 0;
    }
}

bool inventory_node_report(const struct inventory *inventory, const char *name,
                           struct node_report *report)
{
    const struct node *node = map_get(inventory->nodes, name);
    if (!node || !node->report)
        return false;
    json_auto_t *encoded = memory_require(tree_parse_stored(node->report, strlen(node->report)));
    tree_remove(encoded, "free"); /* so that it starts as all that is allocatable */
    *report = node_report_decode(encoded);
    report->free_of_placeholders = requests_copy(&report->allocatable);
    const struct pod *pod;
    LIST_FOREACH (pod, &node->pods, link) {
        if (is_claimed(pod) || pod->failed_at)
            continue;
        take_from(&report->free, pod->footprint);
        host_ports_add(&report->host_ports, &pod->footprint->ports);
        if (pod->priority == 0) {
            take_from(&report->free_of_placeholders, pod->footprint);
        } else if (!report->has_placeholders || pod->priority > report->placeholder_priority) {
            report->has_placeholders = true;
            report->placeholder_priority = pod->priority;
        }
    }
    return true;
}

static struct footprint *acquire_footprint(struct inventory *inventory, const json_t *object)
{
    SCOPED(requests_release) struct requests requests = pod_requests(object);
    SCOPED(host_ports_release)
    struct host_ports ports = host_ports_of_pod(tree_get(object, "spec"));
    json_auto_t *encoded =
        json_pack("[o o*]", requests_encode(&requests), host_ports_encode(&ports));
    SCOPED_FREE char *key = tree_dump_canonical(encoded);
    struct footprint *footprint = map_get(inventory->footprints, key);
    if (!footprint) {
        footprint = memory_allocate(sizeof *footprint);
        *footprint =
            (struct footprint){.key = text_copy(key), .requests = requests_copy(&requests)};
        host_ports_add(&footprint->ports, &ports);
        map_put(inventory->footprints, key, footprint);
    }
    footprint->users++;
    return footprint;
}

static void free_footprint(void *value)
{
    struct footprint *footprint = value;
    requests_release(&footprint->requests);
    host_ports_release(&footprint->ports);
    free(footprint->key);
    free(footprint);
}

static void release_footprint(struct inventory *inventory, struct footprint *footprint)
{
    if (--footprint->users == 0)
        free_footprint(map_remove(inventory->footprints, footprint->key));
}

static void notify_room(const struct inventory *inventory, const struct pod *pod)
{
    if (pod->node && pod->node->report && !is_claimed(pod) && !pod->failed_at)
        notify_node(inventory, pod->node);
}

static void leave_node(struct inventory *inventory, struct pod *pod)
{
    if (!pod->node)
        return;
    notify_room(inventory, pod);
    pod->failed_at = 0;
    LIST_REMOVE(pod, link);
    release_footprint(inventory, TAKE(pod->footprint));
    drop_node_if_unused(inventory, TAKE(pod->node));
}

static void take_room(struct inventory *inventory, struct pod *pod, const json_t *object)
{
    struct footprint *footprint = acquire_footprint(inventory, object);
    if (footprint == pod->footprint && !pod->failed_at) {
        footprint->users--;
        return;
    }
    leave_node(inventory, pod);
    pod->footprint = footprint;
    /* A job of Ferry's is never a placeholder, even one that no attempt lists. */
    int64_t priority = pod->member ? 0 : tree_integer(object, 0, "spec", "priority");
    pod->priority = priority < 0 && priority >= INT32_MIN ? (int32_t)priority : 0;
    pod->node = ensure_node(inventory, tree_string(object, "spec", "nodeName"));
    pod->mishaps = pod->node->health.mishaps;
    LIST_INSERT_HEAD(&pod->node->pods, pod, link);
    notify_room(inventory, pod);
}

/* A pod that has failed with devices stays to hear what its node says of them next. */
static void give_up_room(struct inventory *inventory, struct pod *pod, const json_t *object)
{
    if (!pod->node || !pod->member || !pod->member->has_devices ||
        !text_equal(tree_string(object, "status", "phase"), "Failed")) {
        leave_node(inventory, pod);
    } else if (!pod->failed_at) {
        notify_room(inventory, pod);
        pod->failed_at = clock_monotonic();
    }
}

static void update_member(const struct pod *pod, const json_t *object)
{
    if (pod->member)
        pod_groups_update(pod->member, object, news_for(pod));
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
        give_up_room(inventory, pod, object);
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
    /* Between lists, a pod may only be ahead of its new node. */
    MAP_EACH (struct node, node, inventory->nodes)
        if (inventory->has_listed_nodes && !node->report)
            update_health(node, NULL);
}

struct pod_groups *inventory_groups(const struct inventory *inventory)
{
    return inventory->groups;
}

const struct member *inventory_find_member(const struct inventory *inventory, const char *uid)
{
    const struct pod *pod = map_get(inventory->pods, uid);
    return pod ? pod->member : NULL;
}

const char *inventory_attempt_of_pod(const struct inventory *inventory, const char *uid)
{
    const struct member *member = inventory_find_member(inventory, uid);
    if (!member)
        return NULL;
    return member->is_foreign ? "" : pod_groups_stamp(member);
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
    *inventory =
        (struct inventory){listener, map_create(), map_create(), map_create(), groups, false};
    return inventory;
}

void inventory_destroy(struct inventory *inventory)
{
    map_destroy(inventory->pods, free);
    map_destroy(inventory->nodes, free_node);
    map_destroy(inventory->footprints, free_footprint);
    pod_groups_destroy(inventory->groups);
    free(inventory);
}
