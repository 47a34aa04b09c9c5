#include "manager/scheduler/nodes/standings.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "manager/scheduler/nodes/node_table.h"

enum {
    NAME_WORK = 30
};

static enum node_standing standing_of(const struct capacity *cluster, const char *node)
{
    return map_get(cluster->excluded.names, node)  ? STANDING_EXCLUDED
           : map_get(cluster->suspect.names, node) ? STANDING_SUSPECT
                                                   : STANDING_TRUSTED;
}

static void set_member(struct capacity *cluster, struct node_group *group, const char *name,
                       bool belongs)
{
    const struct worker_node *node = map_get(cluster->nodes, name);
    if (belongs == (map_get(group->names, name) != NULL))
        return;
    if (belongs)
        map_put(group->names, name, group);
    else
        map_remove(group->names, name);
    if (node)
        (belongs ? slot_index_add : slot_index_remove)(group->slots, "", node->slot);
}

bool standings_set(struct capacity *cluster, const char *node, enum node_standing standing)
{
    if (standing_of(cluster, node) == standing)
        return false;
    set_member(cluster, &cluster->suspect, node, standing == STANDING_SUSPECT);
    set_member(cluster, &cluster->excluded, node, standing == STANDING_EXCLUDED);
    return true;
}

bool standings_may_doubt(const struct capacity *cluster, const struct wariness *wariness)
{
    ARRAY_EACH (avoidance, wariness->preferences->nodes)
        if (preferences_node_applies(avoidance, capacity_name(cluster), wariness->now))
            return true;
    return cluster->facts.avoids_suspects && !slot_index_is_empty(cluster->suspect.slots);
}

struct barred {
    json_t *names; /* as keys */
    const json_t *used;
    size_t limit;
    int64_t *work;
};

static void bar(const struct barred *barred, const char *name)
{
    *barred->work += NAME_WORK;
    if (json_object_size(barred->names) < barred->limit && !json_object_get(barred->used, name))
        json_object_set_new(barred->names, name, json_true());
}

static void bar_marked(const struct barred *barred, const struct capacity *cluster,
                       struct slot_mask mask)
{
    *barred->work += (int64_t)mask.count;
    for (size_t word = 0; word < mask.count; word++) {
        for (uint64_t bits = mask.words[word];
             bits && json_object_size(barred->names) < barred->limit; bits &= bits - 1) {
            size_t slot = 64 * word + (size_t)__builtin_ctzll(bits);
            const struct worker_node *node =
                slot < cluster->slots.count ? cluster->slots.items[slot] : NULL;
            if (node && !node->growth)
                bar(barred, node->name);
        }
    }
}

static void bar_closed(const struct barred *barred, const struct capacity *cluster,
                       const struct closures *closures)
{
    struct slot_mask closed = {0};
    if (closures)
        node_set_mark(&closures->closed, cluster, &closed);
    bar_marked(barred, cluster, closed);
    free(closed.words);
}

/* Nodes that have gone may come back, but those that are there come first. */
static void bar_group(const struct barred *barred, const struct capacity *cluster,
                      const struct node_group *group)
{
    if (map_size(group->names) == 0)
        return;
    struct slot_mask present = slot_mask_create(cluster->slots.count, false);
    slot_index_mark_all(group->slots, present);
    bar_marked(barred, cluster, present);
    free(present.words);
}

static void bar_gone(const struct barred *barred, const struct node_group *group)
{
    MAP_EACH (void, member, group->names) {
        if (json_object_size(barred->names) == barred->limit)
            return;
        bar(barred, member_cursor.key);
    }
}

json_t *standings_list_barred(const struct capacity *cluster, const struct wariness *wariness,
                              const json_t *used, size_t limit, int64_t *work)
{
    json_auto_t *names = json_object();
    const struct barred barred = {names, used, limit, work};
    ARRAY_EACH (avoidance, wariness->preferences->nodes)
        if (preferences_node_applies(avoidance, capacity_name(cluster), wariness->now))
            bar(&barred, avoidance->node);
    bar_group(&barred, cluster, &cluster->excluded);
    bar_closed(&barred, cluster, wariness->closures);
    if (cluster->facts.avoids_suspects)
        bar_group(&barred, cluster, &cluster->suspect);
    bar_gone(&barred, &cluster->excluded);
    if (cluster->facts.avoids_suspects)
        bar_gone(&barred, &cluster->suspect);
    json_t *list = json_object_size(names) ? json_array() : NULL;
    TREE_EACH_MEMBER (name, value, names)
        json_array_append_new(list, tree_new_string(name));
    return list;
}
