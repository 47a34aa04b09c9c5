#include "manager/scheduler/reservations/reservation.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/model/reservation.h"

struct reservation *reservation_create(const char *name, const json_t *status, int64_t *work)
{
    struct reservation *self = memory_allocate(sizeof(*self));
    *self = (struct reservation){text_copy(name), .nodes = node_set_create(work),
                                 .chosen = json_object(), .away_since = CLOCK_NEVER,
                                 .overrun = node_set_create(work)};
    size_t room = RESERVATION_NODE_LIMIT;
    TREE_EACH_ITEM (place, tree_get(status, "clusters")) {
        const json_t *names = tree_get(place, "nodes");
        if (json_array_size(names) == 0 || json_array_size(names) > room)
            continue;
        room -= json_array_size(names);
        tree_set(self->chosen, json_deep_copy(names), tree_string(place, "name"));
    }
    return self;
}

void reservation_forget_places(struct reservation *reservation)
{
    ARRAY_EACH (place, reservation->places) {
        free(place->cluster);
        requests_release(&place->resources);
    }
    reservation->places.count = 0;
}

void reservation_destroy(struct reservation *reservation)
{
    reservation_forget_places(reservation);
    node_set_destroy(reservation->nodes);
    node_set_destroy(reservation->overrun);
    json_decref(reservation->spec);
    json_decref(reservation->chosen);
    json_decref(reservation->status);
    free(reservation->places.items);
    free(reservation->quota.items);
    free(reservation->name);
    free(reservation);
}

static int64_t read_instant(const json_t *spec, const char *member, int64_t date_offset)
{
    int64_t date = 0;
    clock_parse(tree_string(spec, member), &date);
    return date - date_offset;
}

void reservation_read(struct reservation *reservation, const json_t *object, int64_t date_offset)
{
    json_t *spec = json_incref(tree_get(object, "spec"));
    json_decref(reservation->spec);
    reservation->spec = spec;
    reservation->start = read_instant(spec, "start", date_offset);
    reservation->end = read_instant(spec, "end", date_offset);
    if (!clock_parse_duration(tree_string(spec, "leadTime"), &reservation->lead_time))
        clock_parse_duration(RESERVATION_DEFAULT_LEAD_TIME, &reservation->lead_time);
    reservation->must_choose = reservation_is_sized(reservation);
    if (!reservation->must_choose)
        json_object_clear(reservation->chosen);
    reservation->away_since = reservation->must_choose ? reservation->away_since : CLOCK_NEVER;
    reservation->quota.count = 0;
}

bool reservation_is_maintenance(const struct reservation *reservation)
{
    return json_array_size(tree_get(reservation->spec, "queues")) == 0;
}

bool reservation_is_sized(const struct reservation *reservation)
{
    return tree_get(reservation->spec, "nodeCount") || tree_get(reservation->spec, "resources");
}

struct node_need reservation_need(const struct reservation *reservation)
{
    return (struct node_need){tree_integer(reservation->spec, 0, "nodeCount"),
                              requests_decode(tree_get(reservation->spec, "resources"))};
}

bool reservation_names(const struct reservation *reservation, const struct queue *queue)
{
    return queue && tree_contains_string(tree_get(reservation->spec, "queues"), queue_name(queue));
}

void reservation_select(const struct reservation *reservation, const struct capacity *cluster,
                        struct node_set *nodes)
{
    const json_t *spec = reservation->spec;
    const json_t *clusters = tree_get(spec, "clusters");
    if (capacity_facts(cluster)->object &&
        (!clusters || tree_contains_string(clusters, capacity_name(cluster))))
        node_set_add_matching(nodes, cluster, tree_get(spec, "nodes"),
                              tree_get(spec, "nodeSelector"));
}

bool reservation_overlaps(const struct reservation *reservation, const struct reservation *other)
{
    return reservation != other && reservation->start < other->end &&
           other->start < reservation->end;
}

bool reservation_meets(const struct reservation *reservation, int64_t starts_at,
                       struct run_time run_time)
{
    tally length = run_time.basis >= RUN_DECLARED
                       ? run_time.length
                       : tally_max(run_time.length, reservation->lead_time);
    return starts_at < reservation->end &&
           (starts_at >= reservation->start || starts_at + length > reservation->start);
}
