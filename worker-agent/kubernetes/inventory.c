#include "worker-agent/kubernetes/inventory.h"

#include <stdlib.h>
#include <string.h>

#include "adapters/lineage.h"
#include "common/amounts.h"
#include "common/map.h"
#include "common/marks.h"
#include "common/pod_failure.h"
#include "common/text.h"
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

struct group {
    char *key;
    char *attempt;
    const json_t *place; /* set while it is claimed */
    struct member_list members;
    struct member_list foreigners;     /* empty while it is not */
    struct pod_failure *first_failure; /* NULL until there is one */
    struct worker_warnings warnings;
};

/* Kept only if it takes room on a node, or is stamped. */
struct pod {
    struct node *node; /* with `shape`: set while it is live and bound */
    struct shape *shape;
    struct group *group; /* with `member` and `lineage`: set if it is stamped */
    struct member *member;
    struct lineage *lineage; /* as first seen, since a pod that is orphaned is still the job's */
    int32_t priority;        /* negative for a placeholder, and otherwise 0 */
    bool listed, is_foreign;
    LIST_ENTRY(pod) link;
};

struct inventory {
    struct inventory_listener listener;
    struct map *nodes;  /* by name */
    struct map *pods;   /* by UID */
    struct map *shapes; /* by canonical JSON */
    struct map *groups; /* by "namespace/attempt" */
    struct map *claims; /* the claimed groups, by attempt */
};

static void notify_node(const struct inventory *inventory, const struct node *node)
{
    inventory->listener.node_changed(inventory->listener.context, node->name);
}

static void notify_group(const struct inventory *inventory, const struct group *group)
{
    if (group->place)
        inventory->listener.group_changed(inventory->listener.context, group->attempt);
}

static void note_failure(struct group *group, const json_t *report)
{
    struct pod_failure first = {0};
    if (group->first_failure)
        first = *group->first_failure;
    pod_failure_note(&first, report);
    if (!group->first_failure && first.kind != POD_FAILURE_NONE)
        group->first_failure = memory_allocate(sizeof first);
    if (group->first_failure)
        *group->first_failure = first;
}

/* A dead node's pods keep the status that they last had, so the node's trouble is added. */
static void set_member_report(struct inventory *inventory, struct pod *pod, json_t *report)
{
    tree_set_string(report, pod->node ? pod->node->problem : NULL, "nodeProblem");
    SCOPED_FREE char *text = tree_dump(report);
    if (text_equal(text, pod->member->report))
        return;
    text_replace(&pod->member->report, text);
    if (pod->is_foreign)
        return;
    note_failure(pod->group, report);
    notify_group(inventory, pod->group);
}

static void set_node_problem(struct inventory *inventory, struct node *node, const char *problem)
{
    if (text_equal(problem, node->problem))
        return;
    node->problem = problem;
    struct pod *pod;
    LIST_FOREACH (pod, &node->pods, link) {
        const char *text = pod->member ? pod->member->report : NULL;
        json_auto_t *report = text ? tree_parse_stored(text, strlen(text)) : NULL;
        if (report)
            set_member_report(inventory, pod, report);
    }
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
    set_node_problem(context, node, is_down ? "NodeNotReady" : NULL);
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
    set_node_problem(inventory, node, "NodeDeleted");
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
    return pod->group && pod->group->place && !pod->is_foreign;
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
    int64_t priority = pod->group ? 0 : tree_integer(object, 0, "spec", "priority");
    pod->priority = priority < 0 && priority >= INT32_MIN ? (int32_t)priority : 0;
    pod->node = ensure_node(inventory, tree_string(object, "spec", "nodeName"));
    LIST_INSERT_HEAD(&pod->node->pods, pod, link);
    notify_room(inventory, pod);
}

static struct group *ensure_group(struct inventory *inventory, const char *namespace,
                                  const char *attempt)
{
    SCOPED_FREE char *key = text_format("%s/%s", namespace, attempt);
    struct group *group = map_get(inventory->groups, key);
    if (!group) {
        group = memory_allocate(sizeof *group);
        *group = (struct group){.key = text_copy(key), .attempt = text_copy(attempt)};
        TAILQ_INIT(&group->members);
        TAILQ_INIT(&group->foreigners);
        map_put(inventory->groups, key, group);
    }
    return group;
}

static void free_group(void *value)
{
    struct group *group = value;
    worker_warnings_release(&group->warnings);
    free(group->first_failure);
    free(group->key);
    free(group->attempt);
    free(group);
}

static void drop_group_if_unused(struct inventory *inventory, struct group *group)
{
    if (!group->place && TAILQ_EMPTY(&group->members))
        free_group(map_remove(inventory->groups, group->key));
}

static void free_member(struct member *member)
{
    if (!member)
        return;
    free(member->name);
    free(member->uid);
    free(member->owner_kind);
    free(member->report);
    free(member);
}

static struct member_list *list_of(const struct pod *pod)
{
    return pod->is_foreign ? &pod->group->foreigners : &pod->group->members;
}

static void leave_group(struct inventory *inventory, struct pod *pod)
{
    if (!pod->group)
        return;
    TAILQ_REMOVE(list_of(pod), pod->member, link);
    free_member(TAKE(pod->member));
    lineage_destroy(TAKE(pod->lineage));
    notify_group(inventory, pod->group);
    drop_group_if_unused(inventory, TAKE(pod->group));
}

static void join_group(struct inventory *inventory, struct pod *pod, const json_t *metadata,
                       const char *attempt)
{
    pod->group = ensure_group(inventory, tree_string(metadata, "namespace"), attempt);
    pod->member = memory_allocate(sizeof *pod->member);
    pod->member->name = text_copy(tree_string(metadata, "name"));
    pod->member->uid = text_copy(tree_string(metadata, "uid"));
    pod->lineage = lineage_read(json_array_get(tree_get(metadata, "ownerReferences"), 0),
                                tree_get(metadata, "labels"));
    pod->is_foreign = pod->group->place && lineage_is_foreign(pod->lineage, pod->group->place);
    TAILQ_INSERT_TAIL(list_of(pod), pod->member, link);
}

static void update_member(struct inventory *inventory, struct pod *pod, const json_t *object)
{
    const json_t *metadata = tree_get(object, "metadata");
    struct member *member = pod->member;
    const json_t *owner = json_array_get(tree_get(metadata, "ownerReferences"), 0);
    text_replace(&member->owner_kind, tree_string(owner, "kind"));
    /* Deleting a pod that has ended does not change how it ended. */
    if (member->live || !member->report)
        member->terminating = pod_was_told_to_end(object);
    member->live = pod_is_live(object);
    member->succeeded = text_equal(tree_string(object, "status", "phase"), "Succeeded");
    member->deleting |= tree_get(metadata, "deletionTimestamp") != NULL;
    json_auto_t *report = pod_report(object, member->terminating);
    set_member_report(inventory, pod, report);
}

static void remove_pod(struct inventory *inventory, const char *uid)
{
    struct pod *pod = map_remove(inventory->pods, uid);
    if (!pod)
        return;
    leave_node(inventory, pod);
    leave_group(inventory, pod);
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
    if (!text_equal(attempt, pod->group ? pod->group->attempt : "")) {
        leave_node(inventory, pod);
        leave_group(inventory, pod);
    }
    if (*attempt && !pod->group)
        join_group(inventory, pod, tree_get(object, "metadata"), attempt);
    if (takes_room)
        take_room(inventory, pod, object);
    else
        leave_node(inventory, pod);
    if (pod->group)
        update_member(inventory, pod, object);
}

void inventory_delete_pod(void *context, json_t *object)
{
    struct inventory *inventory = context;
    const char *uid = tree_string(object, "metadata", "uid");
    /* Its last state may be the only one that tells of a failure. */
    struct pod *pod = map_get(inventory->pods, uid);
    if (pod && pod->group)
        update_member(inventory, pod, object);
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

static void notify_room_of_group(const struct inventory *inventory, const struct group *group)
{
    const struct member *member;
    TAILQ_FOREACH (member, &group->members, link)
        notify_room(inventory, map_get(inventory->pods, member->uid));
}

static void find_first_failure(struct group *group)
{
    free(TAKE(group->first_failure));
    const struct member *member;
    TAILQ_FOREACH (member, &group->members, link) {
        json_auto_t *report = tree_parse_stored(member->report, strlen(member->report));
        note_failure(group, report);
    }
}

/* Sets apart the pods that are not of the job at `place`, which is NULL for no job. */
static void set_place(const struct inventory *inventory, struct group *group, const json_t *place)
{
    bool had_foreigners = !TAILQ_EMPTY(&group->foreigners);
    struct member_list all = TAILQ_HEAD_INITIALIZER(all);
    TAILQ_CONCAT(&all, &group->members, link);
    TAILQ_CONCAT(&all, &group->foreigners, link);
    group->place = place;
    struct member *member;
    while ((member = TAILQ_FIRST(&all))) {
        TAILQ_REMOVE(&all, member, link);
        struct pod *pod = map_get(inventory->pods, member->uid);
        pod->is_foreign = place && lineage_is_foreign(pod->lineage, place);
        TAILQ_INSERT_TAIL(list_of(pod), member, link);
    }
    if (had_foreigners || !TAILQ_EMPTY(&group->foreigners))
        find_first_failure(group);
}

struct member_list *inventory_claim(struct inventory *inventory, const char *attempt,
                                    const json_t *place)
{
    struct group *group = ensure_group(inventory, tree_string(place, "namespace"), attempt);
    notify_room_of_group(inventory, group);
    set_place(inventory, group, place);
    map_put(inventory->claims, attempt, group);
    return &group->members;
}

void inventory_release(struct inventory *inventory, const char *attempt, const json_t *place)
{
    struct group *group = ensure_group(inventory, tree_string(place, "namespace"), attempt);
    set_place(inventory, group, NULL);
    map_remove(inventory->claims, attempt);
    notify_room_of_group(inventory, group);
    drop_group_if_unused(inventory, group);
}

bool inventory_is_foreign(const struct inventory *inventory, const json_t *owner,
                          const json_t *labels)
{
    const struct group *group = map_get(inventory->claims, tree_string(labels, LABEL_ATTEMPT));
    if (!group)
        return false;
    struct lineage *lineage = lineage_read(owner, labels);
    bool is_foreign = lineage_is_foreign(lineage, group->place);
    lineage_destroy(lineage);
    return is_foreign;
}

const char *inventory_attempt_of_pod(const struct inventory *inventory, const char *uid)
{
    const struct pod *pod = map_get(inventory->pods, uid);
    if (!pod || !pod->group)
        return NULL;
    return pod->is_foreign ? "" : pod->group->attempt;
}

struct worker_warnings *inventory_warnings(struct inventory *inventory, const char *namespace,
                                           const char *attempt)
{
    SCOPED_FREE char *key = text_format("%s/%s", namespace, attempt);
    struct group *group = map_get(inventory->groups, key);
    return group && group->place ? &group->warnings : NULL;
}

void inventory_announce_group(const struct inventory *inventory, const char *attempt)
{
    const struct group *group = map_get(inventory->claims, attempt);
    if (group)
        notify_group(inventory, group);
}

void inventory_add_findings(const struct inventory *inventory, const char *attempt, json_t *report)
{
    const struct group *group = map_get(inventory->claims, attempt);
    if (!group || !report)
        return;
    if (group->first_failure)
        tree_set(report, pod_failure_encode(group->first_failure), "firstFailure");
    tree_set(report, worker_warnings_encode(&group->warnings), "warnings");
}

struct inventory *inventory_create(struct inventory_listener listener)
{
    struct inventory *inventory = memory_allocate(sizeof *inventory);
    *inventory = (struct inventory){listener,     map_create(), map_create(),
                                    map_create(), map_create(), map_create()};
    return inventory;
}

static void free_pod(void *value)
{
    struct pod *pod = value;
    free_member(pod->member);
    lineage_destroy(pod->lineage);
    free(pod);
}

void inventory_destroy(struct inventory *inventory)
{
    map_destroy(inventory->pods, free_pod);
    map_destroy(inventory->nodes, free_node);
    map_destroy(inventory->shapes, free_shape);
    map_destroy(inventory->claims, NULL);
    map_destroy(inventory->groups, free_group);
    free(inventory);
}
