#include "manager/scheduler/nodes/occupants.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "manager/scheduler/nodes/node_table.h"

enum {
    NODE_WORK = 5,
    PORT_WORK = 2,
    TERM_WORK = 60,
};

struct occupant {
    char *key;
    struct separation *separation;
    size_t users;
    uint64_t last_test;
    struct clash clash; /* in that test */
};

struct occupants {
    struct map *by_key;
    uint64_t tests; /* how many there have been */
};

struct occupants *occupants_create(void)
{
    struct occupants *occupants = memory_allocate(sizeof(*occupants));
    occupants->by_key = map_create();
    return occupants;
}

struct occupant *occupants_find(struct capacity *cluster, const char *key)
{
    struct occupant *occupant = map_get(cluster->occupants->by_key, key);
    if (occupant)
        return occupant;
    json_auto_t *encoded = memory_require(tree_parse_stored(key, strlen(key)));
    occupant = memory_allocate(sizeof(*occupant));
    occupant->key = text_copy(key);
    occupant->separation = separation_decode(encoded);
    map_put(cluster->occupants->by_key, key, occupant);
    return occupant;
}

void occupants_hold(struct occupant *occupant)
{
    occupant->users++;
}

static void occupant_destroy(void *occupant)
{
    struct occupant *self = occupant;
    separation_destroy(self->separation);
    free(self->key);
    free(self);
}

void occupants_destroy(struct occupants *occupants)
{
    map_destroy(occupants->by_key, occupant_destroy);
    free(occupants);
}

void occupants_release(struct capacity *cluster, struct occupant *occupant)
{
    if (--occupant->users == 0)
        occupant_destroy(map_remove(cluster->occupants->by_key, occupant->key));
}

const char *occupant_key(const struct occupant *occupant)
{
    return occupant->key;
}

const struct separation *occupant_separation(const struct occupant *occupant)
{
    return occupant->separation;
}

static size_t place_of(const struct capacity *cluster, enum room_view view)
{
    return (view == ROOM_STOPPED) != cluster->views_swapped;
}

void occupants_add_pods(struct capacity *cluster, struct occupant *occupant, enum room_view view,
                        uint32_t slot, int64_t pods)
{
    struct worker_node *node = cluster->slots.items[slot];
    size_t index = 0;
    while (index < node->presences.count && node->presences.items[index].occupant != occupant)
        index++;
    if (index == node->presences.count) {
        ARRAY_ADD(node->presences, (struct presence){.occupant = occupant});
        occupants_hold(occupant);
    }
    struct presence *presence = &node->presences.items[index];
    presence->pods[place_of(cluster, view)] += pods;
    if (presence->pods[ROOM_NOW] != 0 || presence->pods[ROOM_STOPPED] != 0)
        return;
    *presence = node->presences.items[--node->presences.count];
    occupants_release(cluster, occupant);
}

bool occupants_matter(const struct capacity *cluster)
{
    return !text_equal(cluster->facts.description.backend, "process");
}

struct clash_test occupants_begin_test(const struct capacity *cluster,
                                       const struct separation *separation, enum room_view view)
{
    return (struct clash_test){cluster, separation, view, ++cluster->occupants->tests};
}

static struct clash compare_ports(const struct host_ports *wanted, const struct host_ports *taken,
                                  int64_t *work)
{
    const struct host_port *port = host_ports_find_taken(wanted, taken);
    *work += PORT_WORK * (int64_t)(wanted->count + taken->count);
    return (struct clash){port != NULL, port};
}

/* Kubernetes honours a term of either pod. */
static struct clash compare_pods(const struct separation *coming, const struct separation *present,
                                 int64_t *work)
{
    struct clash clash = compare_ports(&coming->ports, &present->ports, work);
    clash.found = clash.found || separation_repels(coming, present->namespace, present->labels) ||
                  separation_repels(present, coming->namespace, coming->labels);
    *work +=
        TERM_WORK * (int64_t)(json_array_size(coming->terms) + json_array_size(present->terms));
    return clash;
}

struct clash occupants_find_clash(const struct clash_test *test, uint32_t slot, int64_t *work)
{
    const struct worker_node *node = test->cluster->slots.items[slot];
    if (test->view == ROOM_EMPTY)
        return (struct clash){0};
    *work += NODE_WORK + (int64_t)node->presences.count;
    struct clash clash = compare_ports(&test->separation->ports, &node->ports, work);
    if (clash.found || test->view == ROOM_DRAINED)
        return clash;
    ARRAY_EACH (presence, node->presences) {
        struct occupant *occupant = presence->occupant;
        if (presence->pods[place_of(test->cluster, test->view)] <= 0)
            continue;
        if (occupant->last_test != test->number)
            occupant->clash = compare_pods(test->separation, occupant->separation, work);
        occupant->last_test = test->number;
        if (occupant->clash.found)
            return occupant->clash;
    }
    return clash;
}
