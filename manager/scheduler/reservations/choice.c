#include "manager/scheduler/reservations/choice.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/model/reservation.h"

/* Longer than an agent's upgrade or a manager's restart takes. */
#define PATIENCE (15 * CLOCK_MINUTE)

#define EACH_CLUSTER(cluster, grounds)                                                             \
    MAP_EACH (struct capacity, cluster, configuration_clusters((grounds)->configuration))

void choice_resolve(const struct choice_grounds *grounds, struct reservation *reservation)
{
    bool is_sized = reservation_is_sized(reservation);
    node_set_destroy(reservation->nodes);
    reservation->nodes = node_set_create(grounds->work);
    EACH_CLUSTER(cluster, grounds)
    {
        const json_t *names = tree_get(reservation->chosen, capacity_name(cluster));
        if (!is_sized)
            reservation_select(reservation, cluster, reservation->nodes);
        else if (names)
            node_set_add_matching(reservation->nodes, cluster, names, NULL);
    }
}

/* The nodes that it may choose from */

/* What its queues' jobs are known to need and to put up with. */
struct wishes {
    struct node_set *eligible;
    json_t *resources;
    json_t *tolerations;
};

static void wishes_release(struct wishes *wishes)
{
    node_set_destroy(wishes->eligible);
    json_decref(wishes->resources);
    json_decref(wishes->tolerations);
}

static bool takes_jobs(const struct capacity *cluster)
{
    return capacity_facts(cluster)->online && !capacity_facts(cluster)->cordoned;
}

static bool bears_on(const struct resource_group *group, const json_t *resources)
{
    TREE_EACH_MEMBER (resource, amount, resources)
        if (tree_contains_string(group->resources, resource))
            return true;
    return !resources;
}

static void add_queue_wishes(struct wishes *wishes, const struct queue_rules *rules,
                             const json_t *resources, struct node_set *served)
{
    ARRAY_EACH (group, rules->groups) {
        if (!bears_on(group, resources))
            continue;
        if (!resources)
            json_array_extend(wishes->resources, (json_t *)group->resources);
        ARRAY_EACH (flavor, group->flavors) {
            const json_t *spec = tree_get(flavor->object, "spec");
            json_array_extend(wishes->tolerations, tree_get(spec, "tolerations"));
            ARRAY_EACH (member, rules->set->members)
                node_set_add_matching(served, *member, NULL, tree_get(spec, "nodeLabels"));
        }
    }
}

/* Until one of its queues works, nothing says which nodes would be of no use to them. */
static void keep_served(const struct choice_grounds *grounds, const struct reservation *reservation,
                        struct wishes *wishes)
{
    SCOPED(node_set_release) struct node_set *served = node_set_create(grounds->work);
    bool knows_queue = false;
    TREE_EACH_ITEM (name, tree_get(reservation->spec, "queues")) {
        const struct queue *queue =
            queues_find(configuration_queues(grounds->configuration), tree_as_string(name));
        if (!queue || queue_rules(queue)->problem || !queue_rules(queue)->set)
            continue;
        knows_queue = true;
        add_queue_wishes(wishes, queue_rules(queue), tree_get(reservation->spec, "resources"),
                         served);
    }
    if (knows_queue)
        node_set_keep(wishes->eligible, served, true);
}

/* An edit can make two overlap that have the same node. The one that starts first keeps it. */
static void drop_taken(const struct choice_grounds *grounds, const struct reservation *reservation,
                       struct node_set *eligible)
{
    SCOPED(node_set_release) struct node_set *taken_later = node_set_create(grounds->work);
    bool is_later = false;
    ARRAY_EACH (other, *grounds->reservations) {
        is_later |= *other == reservation;
        if (!reservation_overlaps(reservation, *other) || !reservation_is_sized(*other))
            continue;
        if (is_later)
            node_set_unite(taken_later, (*other)->nodes);
        else
            node_set_keep(eligible, (*other)->nodes, false);
    }
    node_set_keep(taken_later, reservation->nodes, false);
    node_set_keep(eligible, taken_later, false);
}

/* With `clusters`, only on those that are among its keys. */
static struct wishes find_wishes(const struct choice_grounds *grounds,
                                 const struct reservation *reservation, const json_t *clusters)
{
    struct wishes wishes = {node_set_create(grounds->work), json_array(), json_array()};
    TREE_EACH_MEMBER (resource, amount, tree_get(reservation->spec, "resources"))
        json_array_append_new(wishes.resources, tree_new_string(resource));
    EACH_CLUSTER(cluster, grounds)
    {
        if (takes_jobs(cluster) && (!clusters || tree_get(clusters, capacity_name(cluster))))
            reservation_select(reservation, cluster, wishes.eligible);
        node_set_keep_sound(wishes.eligible, cluster);
    }
    keep_served(grounds, reservation, &wishes);
    drop_taken(grounds, reservation, wishes.eligible);
    return wishes;
}

bool choice_has_lost_node(const struct choice_grounds *grounds,
                          const struct reservation *reservation)
{
    const struct map *clusters = configuration_clusters(grounds->configuration);
    SCOPED(wishes_release)
    struct wishes wishes = find_wishes(grounds, reservation, reservation->chosen);
    uint32_t slot;
    TREE_EACH_MEMBER (name, nodes, reservation->chosen) {
        const struct capacity *cluster = map_get(clusters, name);
        TREE_EACH_ITEM (node, nodes)
            if (!cluster || !capacity_find_slot(cluster, tree_as_string(node), &slot) ||
                !node_set_has(wishes.eligible, cluster, slot))
                return true;
    }
    return false;
}

const char *choice_away_cluster(const struct choice_grounds *grounds,
                                const struct reservation *reservation)
{
    const json_t *listed = tree_get(reservation->spec, "clusters");
    TREE_EACH_MEMBER (name, nodes, reservation->chosen) {
        const struct capacity *cluster =
            map_get(configuration_clusters(grounds->configuration), name);
        if (cluster && capacity_facts(cluster)->object && !takes_jobs(cluster) &&
            (!listed || tree_contains_string(listed, name)))
            return name;
    }
    return NULL;
}

int64_t choice_end_of_patience(const struct reservation *reservation)
{
    return (int64_t)tally_min((tally)reservation->away_since + PATIENCE, CLOCK_NEVER);
}

/* Choosing. A job runs whole on one cluster, so each cluster is first asked for all of it. */

struct offer {
    const struct capacity *cluster;
    double order[5]; /* lower is better, member by member */
};

static int compare_offers(const void *left, const void *right)
{
    const struct offer *first = left;
    const struct offer *second = right;
    for (size_t i = 0; i < COUNT_OF(first->order); i++)
        if (first->order[i] != second->order[i])
            return first->order[i] < second->order[i] ? -1 : 1;
    return strcmp(capacity_name(first->cluster), capacity_name(second->cluster));
}

static double lacking_share(const struct node_need *left, const struct node_need *whole)
{
    double share = whole->nodes ? (double)left->nodes / (double)whole->nodes : 0;
    for (size_t i = 0; i < whole->resources.count; i++)
        share += (double)left->resources.items[i].amount /
                 (double)tally_max(1, whole->resources.items[i].amount);
    return share;
}

/* Before its start it leaves a cluster that cannot serve it for one that can. Later, its queues'
 * jobs may be running there. */
static struct offer make_offer(const struct capacity *cluster,
                               const struct picking_request *request, const struct node_need *whole,
                               bool has_started, int64_t *work)
{
    struct node_need left = {whole->nodes, requests_copy(&whole->resources)};
    struct picking picking = picking_take(cluster, request, &left, work);
    double lacking = lacking_share(&left, whole);
    double flawed = picking.hindered || lacking > 0;
    double stays = -(double)picking.incumbents;
    requests_release(&left.resources);
    free(picking.slots.items);
    return (struct offer){cluster,
                          {picking.unfitness, has_started ? stays : flawed,
                           has_started ? flawed : stays, lacking, (double)picking.free_at}};
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static json_t *list_names(const struct capacity *cluster, const slot_list *slots)
{
    SCOPED_FREE const char **names = memory_allocate_array(slots->count, sizeof(*names));
    for (size_t i = 0; i < slots->count; i++)
        names[i] = capacity_node_name(cluster, slots->items[i]);
    qsort((void *)names, slots->count, sizeof(*names), compare_names);
    json_t *list = json_array();
    for (size_t i = 0; i < slots->count; i++)
        json_array_append_new(list, tree_new_string(names[i]));
    return list;
}

static json_t *choose(const struct choice_grounds *grounds, const struct reservation *reservation,
                      const struct node_set *contested, const struct census *census, int64_t now)
{
    SCOPED(wishes_release) struct wishes wishes = find_wishes(grounds, reservation, NULL);
    struct picking_request request = {wishes.eligible,
                                      reservation->nodes,
                                      reservation->overrun,
                                      contested,
                                      .needed_at = (int64_t)tally_max(reservation->start, now),
                                      .resources = wishes.resources,
                                      .tolerations = wishes.tolerations,
                                      .limit = RESERVATION_NODE_LIMIT};
    struct node_need need = reservation_need(reservation);
    ARRAY(struct offer) offers = {0};
    EACH_CLUSTER(cluster, grounds)
    {
        request.free_at = census_free_times(census, cluster);
        if (node_set_has_any(wishes.eligible, cluster))
            ARRAY_ADD(offers, make_offer(cluster, &request, &need, now >= reservation->start,
                                         grounds->work));
    }
    if (offers.count > 1)
        qsort(offers.items, offers.count, sizeof(struct offer), compare_offers);
    json_t *chosen = json_object();
    ARRAY_EACH (offer, offers) {
        request.free_at = census_free_times(census, offer->cluster);
        slot_list slots = picking_take(offer->cluster, &request, &need, grounds->work).slots;
        if (slots.count)
            tree_set(chosen, list_names(offer->cluster, &slots), capacity_name(offer->cluster));
        request.limit -= slots.count;
        free(slots.items);
    }
    requests_release(&need.resources);
    free(offers.items);
    return chosen;
}

static bool waits_for_cluster(const struct choice_grounds *grounds, struct reservation *reservation,
                              int64_t now)
{
    if (!choice_away_cluster(grounds, reservation))
        reservation->away_since = CLOCK_NEVER;
    else if (reservation->away_since == CLOCK_NEVER)
        reservation->away_since = now;
    if (now >= choice_end_of_patience(reservation))
        reservation->away_since = CLOCK_NEVER;
    return reservation->away_since != CLOCK_NEVER;
}

bool choice_review(const struct choice_grounds *grounds, struct reservation *reservation,
                   const struct census *census, int64_t now)
{
    if (waits_for_cluster(grounds, reservation, now))
        return false;
    SCOPED(node_set_release) struct node_set *contested = node_set_create(grounds->work);
    ARRAY_EACH (other, *grounds->reservations)
        if (reservation_overlaps(reservation, *other) && !reservation_is_sized(*other))
            node_set_unite(contested, (*other)->nodes);
    if (!reservation->must_choose && !reservation->overrunning_jobs &&
        !node_set_meets(reservation->nodes, contested))
        return false;
    reservation->must_choose = false;
    json_auto_t *chosen = choose(grounds, reservation, contested, census, now);
    if (json_equal(chosen, reservation->chosen))
        return false;
    json_decref(reservation->chosen);
    reservation->chosen = TAKE(chosen);
    choice_resolve(grounds, reservation);
    return true;
}
