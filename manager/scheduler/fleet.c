/* The part of the scheduler's interface that is about clusters and their nodes. */
#include "manager/scheduler/explanation/claimed_room.h"
#include "manager/scheduler/parts.h"
#include "manager/scheduler/promised_room.h"
#include "manager/scheduler/support/work.h"

static struct capacity *touch(struct scheduler *scheduler, const char *cluster)
{
    return configuration_touch_cluster(scheduler->configuration, cluster);
}

void scheduler_describe_cluster(struct scheduler *scheduler, const char *cluster,
                                const struct cluster_report *description)
{
    if (capacity_describe(touch(scheduler, cluster), description))
        scheduler->layout_changed = true;
}

void scheduler_set_online(struct scheduler *scheduler, const char *cluster, bool online)
{
    struct capacity *capacity = touch(scheduler, cluster);
    if (capacity_facts(capacity)->online != online)
        scheduler->layout_changed = true;
    capacity_set_online(capacity, online);
}

void scheduler_set_node(struct scheduler *scheduler, const char *cluster,
                        const struct node_report *node)
{
    enum capacity_change change = capacity_set_node(touch(scheduler, cluster), node);
    if (change == CAPACITY_NEW_LAYOUT)
        scheduler->layout_changed = true;
    else if (change == CAPACITY_MORE_ROOM)
        scheduler_note_freed_room(scheduler);
}

void scheduler_remove_node(struct scheduler *scheduler, const char *cluster, const char *node)
{
    capacity_remove_node(touch(scheduler, cluster), node);
    scheduler->layout_changed = true;
}

static struct capacity *find_cluster(const struct scheduler *scheduler, const char *cluster)
{
    return map_get(configuration_clusters(scheduler->configuration), cluster);
}

void scheduler_set_node_standing(struct scheduler *scheduler, const char *cluster, const char *node,
                                 enum scheduler_node_standing standing)
{
    static const enum node_standing standings[] = {[SCHEDULER_NODE_TRUSTED] = STANDING_TRUSTED,
                                                   [SCHEDULER_NODE_SUSPECT] = STANDING_SUSPECT,
                                                   [SCHEDULER_NODE_EXCLUDED] = STANDING_EXCLUDED};
    if (standing == SCHEDULER_NODE_TRUSTED && !find_cluster(scheduler, cluster))
        return;
    if (standings_set(touch(scheduler, cluster), node, standings[standing]))
        scheduler->layout_changed = true;
}

void scheduler_node_release(struct scheduler_node *node)
{
    requests_release(&node->allocatable);
    requests_release(&node->free);
}

size_t scheduler_count_nodes(struct scheduler *scheduler, const char *cluster)
{
    const struct capacity *capacity = find_cluster(scheduler, cluster);
    const size_t *nodes = capacity ? capacity_facts(capacity)->nodes : NULL;
    return nodes ? nodes[NODE_READY] + nodes[NODE_DOWN] : 0;
}

static bool describe_node(const struct capacity *cluster, uint32_t slot,
                          struct scheduler_node *node)
{
    enum node_state state = capacity_node_state(cluster, slot);
    if (state != NODE_READY && state != NODE_DOWN)
        return false;
    *node = (struct scheduler_node){capacity_node_name(cluster, slot), state == NODE_READY,
                                    capacity_node_room(cluster, slot, ROOM_EMPTY),
                                    capacity_node_room(cluster, slot, ROOM_NOW)};
    return true;
}

bool scheduler_find_node(struct scheduler *scheduler, const char *cluster, const char *name,
                         struct scheduler_node *node)
{
    const struct capacity *capacity = find_cluster(scheduler, cluster);
    uint32_t slot;
    return capacity && capacity_find_slot(capacity, name, &slot) &&
           describe_node(capacity, slot, node);
}

struct requests scheduler_promised_room(struct scheduler *scheduler, const char *cluster,
                                        const char *node)
{
    const struct capacity *capacity = find_cluster(scheduler, cluster);
    uint32_t slot;
    return capacity && capacity_find_slot(capacity, node, &slot)
               ? claimed_room_on_node(scheduler->claims, capacity, slot)
               : (struct requests){0};
}

bool scheduler_next_node(struct scheduler *scheduler, const char *cluster, size_t *cursor,
                         struct scheduler_node *node)
{
    const struct capacity *capacity = find_cluster(scheduler, cluster);
    while (capacity && *cursor < capacity_count_slots(capacity))
        if (describe_node(capacity, (uint32_t)(*cursor)++, node))
            return true;
    return false;
}

void scheduler_sweep_nodes(struct scheduler *scheduler, const char *cluster)
{
    struct capacity *capacity = touch(scheduler, cluster);
    bool is_news = !capacity_facts(capacity)->nodes_known;
    if (capacity_sweep_nodes(capacity) || is_news)
        scheduler->layout_changed = true;
    if (!capacity_tidy(capacity, &scheduler->work, scheduler->work + WORK_SLICE))
        scheduler->has_swept_nodes = true;
}
