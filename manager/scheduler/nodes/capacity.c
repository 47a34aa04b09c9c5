#include "manager/scheduler/nodes/capacity.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "common/model/marks.h"
#include "manager/scheduler/nodes/node_table.h"
#include "manager/scheduler/nodes/occupants.h"

enum {
    TIDY_WORK = 1000 /* for one node */
};

struct capacity *capacity_create(const char *name)
{
    struct capacity *cluster = memory_allocate(sizeof(*cluster));
    cluster->facts.name = text_copy(name);
    cluster->nodes = map_create();
    cluster->occupants = occupants_create();
    cluster->labels = map_create();
    cluster->names = slot_index_create();
    cluster->taints = slot_index_create();
    cluster->taint_keys = map_create();
    cluster->suspect = (struct node_group){map_create(), slot_index_create()};
    cluster->excluded = (struct node_group){map_create(), slot_index_create()};
    return cluster;
}

void capacity_destroy(void *cluster)
{
    struct capacity *self = cluster;
    node_table_release(self);
    free(self->swept.items);
    free(self->growth_counts.items);
    json_decref(self->facts.object);
    json_decref(self->facts.labels);
    cluster_report_release(&self->facts.description);
    free(self->facts.name);
    free(self);
}

const struct capacity_facts *capacity_facts(const struct capacity *cluster)
{
    return &cluster->facts;
}

const char *capacity_name(const struct capacity *cluster)
{
    return cluster->facts.name;
}

static bool lists(char *const *texts, size_t count, const char *text)
{
    for (size_t i = 0; i < count; i++)
        if (text_equal(texts[i], text))
            return true;
    return false;
}

bool capacity_runs_kind(const struct capacity *cluster, const char *kind)
{
    return lists(cluster->facts.description.kinds, cluster->facts.description.kind_count, kind);
}

bool capacity_allows_namespace(const struct capacity *cluster, const char *namespace)
{
    const struct cluster_report *description = &cluster->facts.description;
    return lists(description->namespaces, description->namespace_count, "*") ||
           lists(description->namespaces, description->namespace_count, namespace);
}

void capacity_set_object(struct capacity *cluster, const json_t *object)
{
    struct capacity_facts *facts = &cluster->facts;
    if (tree_equal(facts->object, object))
        return;
    if (!tree_equal(tree_get(facts->object, "spec", "autoscaling"),
                    tree_get(object, "spec", "autoscaling")))
        cluster->growth_stale = cluster->growth_redefined = true;
    json_decref(facts->object);
    json_decref(facts->labels);
    facts->object = json_incref((json_t *)object);
    facts->nodes_known &= object || facts->online;
    facts->labels = json_object();
    json_object_update(facts->labels, tree_get(object, "metadata", "labels"));
    tree_set_string(facts->labels, facts->name, LABEL_CLUSTER_NAME);
    facts->draining = tree_is_true(object, "spec", "drain");
    facts->cordoned = facts->draining || tree_is_true(object, "spec", "unschedulable");
    facts->steers_pods = !json_is_false(tree_get(object, "spec", "steerPods"));
    facts->avoids_suspects = !json_is_false(tree_get(object, "spec", "avoidSuspectNodes"));
}

bool capacity_describe(struct capacity *cluster, const struct cluster_report *description)
{
    json_auto_t *before = cluster_report_encode(&cluster->facts.description);
    json_auto_t *after = cluster_report_encode(description);
    if (cluster->facts.described && tree_equal(before, after))
        return false;
    cluster_report_release(&cluster->facts.description);
    cluster->facts.description = cluster_report_copy(description);
    cluster->facts.described = true;
    return true;
}

void capacity_set_online(struct capacity *cluster, bool online)
{
    cluster->facts.online = online;
    cluster->facts.nodes_known |= online;
    ARRAY_EACH (node, cluster->slots)
        if (!online && *node)
            (*node)->current = false;
}

void capacity_count_attempt(struct capacity *cluster, int change)
{
    cluster->facts.attempts += (size_t)change;
}

/* Nodes */

enum capacity_change capacity_set_node(struct capacity *cluster, const struct node_report *report)
{
    struct worker_node *node = node_table_use(cluster, report->name);
    node->current = true;
    return node_table_update(cluster, node, report,
                             report->ready && !report->unschedulable ? NODE_READY : NODE_DOWN);
}

void capacity_remove_node(struct capacity *cluster, const char *name)
{
    struct worker_node *node = map_get(cluster->nodes, name);
    if (node) {
        node_table_update(cluster, node, NULL, NODE_ABSENT);
        node_table_drop_unused(cluster, node);
    }
}

bool capacity_sweep_nodes(struct capacity *cluster)
{
    size_t before = cluster->swept.count;
    cluster->facts.nodes_known = true;
    MAP_EACH (struct worker_node, node, cluster->nodes) {
        if (cluster->states.items[node->slot] == NODE_ABSENT || node->current || node->growth)
            continue;
        node->swept = cluster->growth_stale = true;
        node_table_set_state(cluster, node, NODE_ABSENT);
        ARRAY_ADD(cluster->swept, node->slot);
    }
    return cluster->swept.count > before;
}

bool capacity_tidy(struct capacity *cluster, int64_t *work, int64_t limit)
{
    for (; cluster->tidied < cluster->swept.count && *work < limit; *work += TIDY_WORK) {
        const struct worker_node *node =
            cluster->slots.items[cluster->swept.items[cluster->tidied++]];
        if (node && node->swept)
            capacity_remove_node(cluster, node->name);
    }
    if (cluster->tidied < cluster->swept.count)
        return false;
    cluster->tidied = cluster->swept.count = 0;
    return true;
}

size_t capacity_count_slots(const struct capacity *cluster)
{
    return cluster->slots.count;
}

bool capacity_find_slot(const struct capacity *cluster, const char *node, uint32_t *slot)
{
    const struct worker_node *found = map_get(cluster->nodes, node);
    *slot = found ? found->slot : 0;
    return found != NULL;
}

const char *capacity_node_name(const struct capacity *cluster, uint32_t slot)
{
    return cluster->slots.items[slot]->name;
}

const char *capacity_node_label(const struct capacity *cluster, uint32_t slot, const char *key)
{
    return tree_string(cluster->slots.items[slot]->labels, key);
}

enum node_state capacity_node_state(const struct capacity *cluster, uint32_t slot)
{
    return cluster->states.items[slot];
}

bool capacity_has_had_taint(const struct capacity *cluster, const char *key)
{
    return map_get(cluster->taint_keys, key) != NULL;
}

/* Room */

const char *capacity_resource_at(const struct capacity *cluster, size_t index)
{
    return index < cluster->columns.count ? cluster->columns.items[index]->resource : NULL;
}

struct requests capacity_node_room(const struct capacity *cluster, uint32_t slot,
                                   enum room_view view)
{
    struct requests room = {
        .items = memory_allocate_array(cluster->columns.count + 1, sizeof(*room.items))};
    ARRAY_EACH (column, cluster->columns)
        if ((*column)->room[ROOM_EMPTY][slot] > 0)
            room.items[room.count++] = (struct resource_amount){
                text_copy((*column)->resource), (int64_t)tally_max(0, (*column)->room[view][slot])};
    return room;
}

tally capacity_total(const struct capacity *cluster, const char *resource, enum room_view view)
{
    const struct column *column = node_table_find_column(cluster, resource);
    return column ? column->total[view] : 0;
}

void capacity_swap_views(struct capacity *cluster)
{
    cluster->views_swapped = !cluster->views_swapped;
    ARRAY_EACH (each, cluster->columns) {
        struct column *column = *each;
        struct column before = *column;
        column->room[ROOM_NOW] = before.room[ROOM_STOPPED];
        column->room[ROOM_STOPPED] = before.room[ROOM_NOW];
        column->total[ROOM_NOW] = before.total[ROOM_STOPPED];
        column->total[ROOM_STOPPED] = before.total[ROOM_NOW];
    }
}
