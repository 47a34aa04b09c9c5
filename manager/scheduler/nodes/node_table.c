#include "manager/scheduler/nodes/node_table.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/kube/names.h"
#include "manager/scheduler/nodes/occupants.h"

enum {
    DEFAULT_POD_LIMIT = 110
};

/* Labels and taints */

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

struct map *node_table_domains(struct capacity *cluster, const char *label, int64_t *work)
{
    struct map *domains = map_get(cluster->levels, label);
    if (domains || !map_get(cluster->labels, label))
        return domains;
    if (!cluster->levels)
        cluster->levels = map_create();
    domains = map_create();
    map_put(cluster->levels, label, domains);
    *work += 40 * (int64_t)cluster->slots.count;
    MAP_EACH (struct worker_node, node, cluster->nodes) {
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

void node_table_keep_labelled(const struct capacity *cluster, const json_t *labels,
                              struct slot_mask mask)
{
    TREE_EACH_MEMBER (key, value, labels) {
        struct slot_mask having = slot_mask_create(cluster->slots.count, false);
        if (json_is_string(value))
            slot_index_mark(map_get(cluster->labels, key), json_string_value(value), having);
        slot_mask_keep(mask, having, true);
        free(having.words);
    }
}

static void unindex_labels(struct capacity *cluster, const struct worker_node *node)
{
    TREE_EACH_MEMBER (key, value, node->labels) {
        if (!json_is_string(value))
            continue;
        struct slot_index *index = map_get(cluster->labels, key);
        slot_index_remove(index, json_string_value(value), node->slot);
        if (slot_index_is_empty(index))
            slot_index_destroy(map_remove(cluster->labels, key));
    }
}

static bool set_labels(struct capacity *cluster, struct worker_node *node, json_t *labels)
{
    if (tree_equal(node->labels, labels))
        return false;
    unindex_labels(cluster, node);
    json_decref(node->labels);
    node->labels = json_incref(labels);
    TREE_EACH_MEMBER (key, value, labels) {
        if (!json_is_string(value))
            continue;
        struct slot_index *index = map_get(cluster->labels, key);
        if (!index) {
            index = slot_index_create();
            map_put(cluster->labels, key, index);
        }
        slot_index_add(index, json_string_value(value), node->slot);
    }
    map_destroy(TAKE(cluster->levels), level_destroy);
    return true;
}

static bool set_taints(struct capacity *cluster, struct worker_node *node, json_t *taints)
{
    if (tree_equal(node->taints, taints))
        return false;
    if (json_array_size(node->taints)) {
        SCOPED_FREE char *text = tree_dump(node->taints);
        slot_index_remove(cluster->taints, text, node->slot);
    }
    json_decref(node->taints);
    node->taints = json_incref(taints);
    if (json_array_size(taints)) {
        SCOPED_FREE char *text = tree_dump(taints);
        slot_index_add(cluster->taints, text, node->slot);
    }
    TREE_EACH_ITEM (taint, taints)
        map_put(cluster->taint_keys, tree_string(taint, "key"), cluster);
    return true;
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

struct column *node_table_find_column(const struct capacity *cluster, const char *resource)
{
    ARRAY_EACH (column, cluster->columns)
        if (strcmp((*column)->resource, resource) == 0)
            return *column;
    return NULL;
}

struct column *node_table_column(struct capacity *cluster, const char *resource)
{
    struct column *column = node_table_find_column(cluster, resource);
    if (!column) {
        column = memory_allocate(sizeof(*column));
        column->resource = text_copy(resource);
        column->is_device = name_is_extended_resource(resource);
        column_extend(column, 0, cluster->column_length);
        ARRAY_ADD(cluster->columns, column);
    }
    return column;
}

void node_table_add_room(struct capacity *cluster, struct column *column, enum room_view view,
                         uint32_t slot, tally amount)
{
    tally *room = &column->room[view][slot];
    if (cluster->states.items[slot] == NODE_READY)
        column->total[view] += tally_max(0, *room + amount) - tally_max(0, *room);
    *room += amount;
}

/* Nodes */

void node_table_set_state(struct capacity *cluster, const struct worker_node *node,
                          enum node_state state)
{
    uint8_t *current = &cluster->states.items[node->slot];
    int sign = (state == NODE_READY) - (*current == NODE_READY);
    ARRAY_EACH (column, cluster->columns)
        for (int view = 0; view < ROOM_VIEWS; view++)
            (*column)->total[view] += sign * tally_max(0, (*column)->room[view][node->slot]);
    cluster->facts.nodes[*current]--;
    cluster->facts.nodes[state]++;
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
    cluster->facts.nodes[NODE_ABSENT]++;
    return (uint32_t)cluster->slots.count - 1;
}

static void index_standing(struct capacity *cluster, const struct worker_node *node,
                           void (*change)(struct slot_index *, const char *, uint32_t))
{
    if (map_get(cluster->suspect.names, node->name))
        change(cluster->suspect.slots, "", node->slot);
    if (map_get(cluster->excluded.names, node->name))
        change(cluster->excluded.slots, "", node->slot);
}

struct worker_node *node_table_use(struct capacity *cluster, const char *name)
{
    struct worker_node *node = map_get(cluster->nodes, name);
    if (node)
        return node;
    node = memory_allocate(sizeof(*node));
    node->name = text_copy(name);
    node->slot = take_slot(cluster);
    cluster->slots.items[node->slot] = node;
    map_put(cluster->nodes, name, node);
    slot_index_add(cluster->names, name, node->slot);
    index_standing(cluster, node, slot_index_add);
    return node;
}

static void node_destroy(void *value)
{
    struct worker_node *node = value;
    json_decref(node->labels);
    json_decref(node->taints);
    host_ports_release(&node->ports);
    free(node->presences.items);
    free(node->name);
    free(node);
}

void node_table_drop_unused(struct capacity *cluster, struct worker_node *node)
{
    if (node->holdings || node->swept || cluster->states.items[node->slot] != NODE_ABSENT)
        return;
    cluster->slots.items[node->slot] = NULL;
    ARRAY_ADD(cluster->vacant, node->slot);
    map_remove(cluster->nodes, node->name);
    slot_index_remove(cluster->names, node->name, node->slot);
    index_standing(cluster, node, slot_index_remove);
    node_destroy(node);
}

static int64_t reported_amount(const struct requests *amounts, const char *resource)
{
    if (!amounts)
        return 0;
    for (size_t i = 0; i < amounts->count; i++)
        if (strcmp(amounts->items[i].resource, resource) == 0)
            return amounts->items[i].amount;
    return text_equal(resource, "pods") ? DEFAULT_POD_LIMIT : 0;
}

static enum capacity_change set_room(struct capacity *cluster, struct worker_node *node,
                                     const struct node_report *report)
{
    const struct requests *allocatable = report ? &report->allocatable : NULL;
    const struct requests *unused = report ? &report->free : NULL;
    const struct requests *if_preempted =
        report && report->has_placeholders ? &report->free_of_placeholders : NULL;
    int32_t priority = if_preempted ? (int32_t)tally_min(-1, report->placeholder_priority) : -1;
    bool resized = false;
    bool gained = priority < node->placeholder_priority && if_preempted;
    node->placeholder_priority = priority;
    node_table_column(cluster, "pods");
    for (size_t i = 0; allocatable && i < allocatable->count; i++)
        node_table_column(cluster, allocatable->items[i].resource);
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
        node_table_add_room(cluster, column, ROOM_EMPTY, node->slot, growth);
        node_table_add_room(cluster, column, ROOM_DRAINED, node->slot, gain);
        node_table_add_room(cluster, column, ROOM_STOPPED, node->slot, gain);
        node_table_add_room(cluster, column, ROOM_NOW, node->slot, gain);
        resized = resized || growth != 0;
        gained = gained || gain > 0;
    }
    return resized ? CAPACITY_NEW_LAYOUT : gained ? CAPACITY_MORE_ROOM : CAPACITY_NO_GAIN;
}

/* True if a port has come free. */
static bool set_ports(struct worker_node *node, const struct host_ports *ports)
{
    bool has_freed = !host_ports_include(ports, &node->ports);
    host_ports_release(&node->ports);
    host_ports_add(&node->ports, ports);
    return has_freed;
}

enum capacity_change node_table_update(struct capacity *cluster, struct worker_node *node,
                                       const struct node_report *report, enum node_state state)
{
    enum capacity_change change = set_room(cluster, node, report);
    if (set_ports(node, report ? &report->host_ports : &(struct host_ports){0}) &&
        change == CAPACITY_NO_GAIN)
        change = CAPACITY_MORE_ROOM;
    bool relabelled = set_labels(cluster, node, report ? report->labels : NULL);
    bool retainted = set_taints(cluster, node, report ? report->taints : NULL);
    node->swept = false;
    if (!relabelled && !retainted && cluster->states.items[node->slot] == state)
        return change;
    node_table_set_state(cluster, node, state);
    cluster->growth_stale = true;
    return CAPACITY_NEW_LAYOUT;
}

void node_table_release(struct capacity *cluster)
{
    map_destroy(cluster->levels, level_destroy);
    map_destroy(cluster->labels, slot_index_destroy);
    map_destroy(cluster->taint_keys, NULL);
    map_destroy(cluster->nodes, node_destroy);
    occupants_destroy(cluster->occupants);
    slot_index_destroy(cluster->names);
    slot_index_destroy(cluster->taints);
    map_destroy(cluster->suspect.names, NULL);
    map_destroy(cluster->excluded.names, NULL);
    slot_index_destroy(cluster->suspect.slots);
    slot_index_destroy(cluster->excluded.slots);
    ARRAY_EACH (column, cluster->columns) {
        for (int view = 0; view < ROOM_VIEWS; view++)
            free((*column)->room[view]);
        free((*column)->placeholders);
        free((*column)->resource);
        free(*column);
    }
    free(cluster->columns.items);
    free(cluster->slots.items);
    free(cluster->states.items);
    free(cluster->vacant.items);
}
