#include "manager/scheduler/cluster.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/kube/amounts.h"
#include "common/kube/selector.h"
#include "common/model/marks.h"

#define OS_LABEL "kubernetes.io/os"

enum {
    CACHE_LIMIT = 64,
    GROWTH_LIMIT = 5000, /* growable nodes of one shape that are considered at a time */
    DEFAULT_POD_LIMIT = 110,
};

static void domain_destroy(void *value)
{
    struct domain *domain = value;
    free(domain->slots.items);
    free(domain);
}

static void level_destroy(void *domains)
{
    map_destroy(domains, domain_destroy);
}

static void drop_caches(struct capacity *cluster)
{
    map_destroy(TAKE(cluster->verdicts), free);
    map_destroy(TAKE(cluster->levels), level_destroy);
}

static void node_destroy(void *value)
{
    struct node *node = value;
    json_decref(node->labels);
    json_decref(node->taints);
    free(node->name);
    free(node);
}

struct capacity *capacity_create(const char *name)
{
    struct capacity *cluster = memory_allocate(sizeof(*cluster));
    cluster->name = text_copy(name);
    cluster->nodes = map_create();
    cluster->taint_keys = json_object();
    return cluster;
}

void capacity_destroy(void *cluster)
{
    struct capacity *self = cluster;
    drop_caches(self);
    map_destroy(self->nodes, node_destroy);
    ARRAY_EACH (column, self->columns) {
        for (int view = 0; view < ROOM_VIEWS; view++)
            free((*column)->room[view]);
        free((*column)->placeholders);
        free((*column)->resource);
        free(*column);
    }
    free(self->columns.items);
    free(self->slots.items);
    free(self->states.items);
    free(self->vacant.items);
    json_decref(self->object);
    json_decref(self->labels);
    json_decref(self->description);
    json_decref(self->taint_keys);
    free(self->name);
    free(self);
}

void capacity_set_object(struct capacity *cluster, const json_t *object)
{
    if (tree_equal(cluster->object, object))
        return;
    json_decref(cluster->object);
    json_decref(cluster->labels);
    cluster->object = json_incref((json_t *)object);
    cluster->labels = json_object();
    json_object_update(cluster->labels, tree_get(object, "metadata", "labels"));
    tree_set_string(cluster->labels, cluster->name, LABEL_CLUSTER_NAME);
    cluster->cordoned =
        tree_is_true(object, "spec", "unschedulable") || tree_is_true(object, "spec", "drain");
    cluster->growth_stale = true;
    drop_caches(cluster);
}

/* Columns */

static void extend(tally **amounts, size_t from, size_t to)
{
    *amounts = memory_resize(*amounts, to + 1, sizeof(tally));
    memset(*amounts + from, 0, (to - from) * sizeof(tally));
}

static void column_extend(struct column *column, size_t from, size_t to)
{
    for (int view = 0; view < ROOM_VIEWS; view++)
        extend(&column->room[view], from, to);
    extend(&column->placeholders, from, to);
}

struct column *capacity_find_column(const struct capacity *cluster, const char *resource)
{
    ARRAY_EACH (column, cluster->columns)
        if (strcmp((*column)->resource, resource) == 0)
            return *column;
    return NULL;
}

struct column *capacity_column(struct capacity *cluster, const char *resource)
{
    struct column *column = capacity_find_column(cluster, resource);
    if (!column) {
        column = memory_allocate(sizeof(*column));
        column->resource = text_copy(resource);
        column_extend(column, 0, cluster->column_length);
        ARRAY_ADD(cluster->columns, column);
    }
    return column;
}

void capacity_add_room(struct capacity *cluster, struct column *column, enum room_view view,
                       uint32_t slot, tally amount)
{
    tally *room = &column->room[view][slot];
    if (cluster->states.items[slot] == NODE_READY)
        column->total[view] += tally_max(0, *room + amount) - tally_max(0, *room);
    *room += amount;
}

/* Nodes */

static void set_state(struct capacity *cluster, const struct node *node, enum node_state state)
{
    uint8_t *current = &cluster->states.items[node->slot];
    int sign = (state == NODE_READY) - (*current == NODE_READY);
    ARRAY_EACH (column, cluster->columns)
        for (int view = 0; view < ROOM_VIEWS; view++)
            (*column)->total[view] += sign * tally_max(0, (*column)->room[view][node->slot]);
    cluster->state_counts[*current]--;
    cluster->state_counts[state]++;
    *current = (uint8_t)state;
}

static uint32_t take_slot(struct capacity *cluster)
{
    if (cluster->vacant.count)
        return cluster->vacant.items[--cluster->vacant.count];
    if (cluster->slots.count == cluster->column_length) {
        size_t length = cluster->column_length + cluster->column_length / 2 + 4;
        ARRAY_EACH (column, cluster->columns)
            column_extend(*column, cluster->column_length, length);
        cluster->column_length = length;
    }
    ARRAY_ADD(cluster->slots, NULL);
    ARRAY_ADD(cluster->states, NODE_ABSENT);
    cluster->state_counts[NODE_ABSENT]++;
    return (uint32_t)cluster->slots.count - 1;
}

bool capacity_allows_namespace(const struct capacity *cluster, const char *namespace)
{
    const json_t *allowed = tree_get(cluster->description, "namespaces");
    return tree_contains_string(allowed, "*") || tree_contains_string(allowed, namespace);
}

struct node *capacity_node(struct capacity *cluster, const char *name)
{
    struct node *node = map_get(cluster->nodes, name);
    if (node)
        return node;
    node = memory_allocate(sizeof(*node));
    node->name = text_copy(name);
    node->slot = take_slot(cluster);
    cluster->slots.items[node->slot] = node;
    map_put(cluster->nodes, name, node);
    drop_caches(cluster);
    return node;
}

void capacity_drop_unused(struct capacity *cluster, struct node *node)
{
    if (node->holdings || cluster->states.items[node->slot] != NODE_ABSENT)
        return;
    cluster->slots.items[node->slot] = NULL;
    ARRAY_ADD(cluster->vacant, node->slot);
    map_remove(cluster->nodes, node->name);
    node_destroy(node);
}

static int64_t reported_amount(const json_t *amounts, const char *resource)
{
    if (amounts && text_equal(resource, "pods") && !json_object_get(amounts, resource))
        return DEFAULT_POD_LIMIT;
    return amounts_get(amounts, resource);
}

static enum cluster_change set_room(struct capacity *cluster, struct node *node,
                                    const json_t *report)
{
    const json_t *allocatable = tree_get(report, "allocatable");
    const json_t *unused = tree_get(report, tree_get(report, "free") ? "free" : "allocatable");
    const json_t *if_preempted = tree_get(report, "placeholders", "free");
    int32_t priority = (int32_t)tally_max(
        INT32_MIN, tally_min(-1, tree_integer(report, -1, "placeholders", "priority")));
    bool resized = false;
    bool gained = priority < node->placeholder_priority && if_preempted;
    node->placeholder_priority = priority;
    capacity_column(cluster, "pods");
    TREE_EACH_MEMBER (resource, amount, allocatable)
        capacity_column(cluster, resource);
    ARRAY_EACH (each, cluster->columns) {
        struct column *column = *each;
        tally size = reported_amount(allocatable, column->resource);
        tally growth = size - column->room[ROOM_EMPTY][node->slot];
        tally vacant = tally_min(size, reported_amount(unused, column->resource));
        tally usable =
            tally_max(vacant, tally_min(size, reported_amount(if_preempted, column->resource)));
        tally gain = usable - column->room[ROOM_DRAINED][node->slot];
        gained = gained || usable - vacant < column->placeholders[node->slot];
        column->placeholders[node->slot] = usable - vacant;
        capacity_add_room(cluster, column, ROOM_EMPTY, node->slot, growth);
        capacity_add_room(cluster, column, ROOM_DRAINED, node->slot, gain);
        capacity_add_room(cluster, column, ROOM_NOW, node->slot, gain);
        resized = resized || growth != 0;
        gained = gained || gain > 0;
    }
    return resized ? CLUSTER_NEW_LAYOUT : gained ? CLUSTER_MORE_ROOM : CLUSTER_NO_GAIN;
}

static bool replace(json_t **slot, const json_t *value)
{
    if (tree_equal(*slot, value))
        return false;
    json_decref(*slot);
    *slot = json_deep_copy(value);
    return true;
}

/* `report` is a node report or an autoscaling shape. */
static enum cluster_change update_node(struct capacity *cluster, struct node *node,
                                       const json_t *report, enum node_state state)
{
    enum cluster_change change = set_room(cluster, node, report);
    bool relabelled = replace(&node->labels, tree_get(report, "labels"));
    bool retainted = replace(&node->taints, tree_get(report, "taints"));
    if (!relabelled && !retainted && cluster->states.items[node->slot] == state)
        return change;
    TREE_EACH_ITEM (taint, node->taints)
        tree_set(cluster->taint_keys, json_true(), tree_string(taint, "key"));
    set_state(cluster, node, state);
    drop_caches(cluster);
    cluster->growth_stale = true;
    return CLUSTER_NEW_LAYOUT;
}

enum cluster_change capacity_set_node(struct capacity *cluster, const json_t *report)
{
    struct node *node = capacity_node(cluster, tree_string(report, "name"));
    bool ready = tree_is_true(report, "ready") && !tree_is_true(report, "unschedulable");
    node->current = true;
    return update_node(cluster, node, report, ready ? NODE_READY : NODE_DOWN);
}

void capacity_remove_node(struct capacity *cluster, const char *name)
{
    struct node *node = map_get(cluster->nodes, name);
    if (node) {
        update_node(cluster, node, NULL, NODE_ABSENT);
        capacity_drop_unused(cluster, node);
    }
}

/* A node counts against a shape's limit if it has the shape's labels. */
static int64_t growth_left(const struct capacity *cluster, const json_t *shape)
{
    int64_t left = tree_integer(shape, 0, "maxNodes");
    MAP_EACH (struct node, node, cluster->nodes)
        if (!node->growth && cluster->states.items[node->slot] != NODE_ABSENT &&
            selector_has_labels(tree_get(shape, "labels"), node->labels))
            left--;
    return left < GROWTH_LIMIT ? left : GROWTH_LIMIT;
}

/* Every kubelet labels its node with its system, and an autoscaler takes that to be Linux. */
static json_t *describe_new_node(const json_t *shape)
{
    json_t *node = json_deep_copy(shape);
    if (!tree_get(node, "labels", OS_LABEL))
        tree_set_string(node, "linux", "labels", OS_LABEL);
    return node;
}

void capacity_refresh_growth(struct capacity *cluster)
{
    const json_t *shapes = tree_get(cluster->object, "spec", "autoscaling");
    if (!cluster->growth_stale || (!shapes && !cluster->state_counts[NODE_GROWABLE])) {
        cluster->growth_stale = false;
        return;
    }
    MAP_EACH (struct node, node, cluster->nodes)
        if (node->growth)
            node->current = false;
    TREE_EACH_ITEM (shape, shapes) {
        int64_t left = growth_left(cluster, shape);
        json_auto_t *report = describe_new_node(shape);
        for (int64_t i = 0; i < left; i++) {
            /* No real node has a slash in its name. */
            SCOPED_FREE char *name = text_format("%s/%" PRId64, tree_string(shape, "name"), i);
            struct node *node = capacity_node(cluster, name);
            node->growth = node->current = true;
            update_node(cluster, node, report, NODE_GROWABLE);
        }
    }
    MAP_EACH (struct node, node, cluster->nodes)
        if (node->growth && !node->current)
            capacity_remove_node(cluster, node->name);
    cluster->growth_stale = false;
}

/* Caches */

uint8_t *capacity_verdicts(struct capacity *cluster, const char *key)
{
    if (!cluster->verdicts)
        cluster->verdicts = map_create();
    uint8_t *verdicts = map_get(cluster->verdicts, key);
    if (!verdicts) {
        verdicts = memory_allocate(cluster->slots.count + 1);
        map_put(cluster->verdicts, key, verdicts);
    }
    return verdicts;
}

struct map *capacity_domains(struct capacity *cluster, const char *label)
{
    if (!cluster->levels)
        cluster->levels = map_create();
    struct map *domains = map_get(cluster->levels, label);
    if (domains)
        return domains;
    domains = map_create();
    map_put(cluster->levels, label, domains);
    MAP_EACH (struct node, node, cluster->nodes) {
        const char *value = json_string_value(json_object_get(node->labels, label));
        if (!value)
            continue;
        struct domain *domain = map_get(domains, value);
        if (!domain) {
            domain = memory_allocate(sizeof(*domain));
            map_put(domains, value, domain);
        }
        ARRAY_ADD(domain->slots, node->slot);
    }
    return domains;
}

void capacity_trim_caches(struct capacity *cluster)
{
    if (map_size(cluster->verdicts) + map_size(cluster->levels) > CACHE_LIMIT)
        drop_caches(cluster);
}
