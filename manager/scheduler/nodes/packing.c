#include "manager/scheduler/nodes/packing.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "manager/scheduler/nodes/node_table.h"
#include "manager/scheduler/nodes/occupants.h"
#include "manager/scheduler/nodes/shortlist.h"

enum {
    /* Best fit compares so many nodes that have no drawback, or so many of any sort. A cluster in
     * which more than that have room is not short of it. */
    FAULTLESS_NODES_COMPARED = 1024,
    NODES_COMPARED = 8192,
    DOUBT_DRAWBACK = 1 << 16,
    DEVICE_DRAWBACK = 2,
    APART_DRAWBACK = 1,
    SCORE_WORK = 4,
};

/* What a pod takes from one column. */
struct draw {
    tally *room;
    const tally *placeholders;
    int64_t amount;
    bool is_device;
};

/* One pod set, resolved against the cluster. */
struct member {
    struct draw *draws;
    struct slot_mask suiting;
    bool uses_devices;
    int64_t pods;
    int32_t outranks;          /* from suitability_outranks() */
    struct clash_test clashes; /* without a separation if none counts here */
};

struct packer {
    struct packing *packing;
    struct capacity *cluster;
    const struct packing_request *request;
    struct member *members;
    size_t *order;                 /* of the members */
    unsigned states;               /* a bit for each usable enum node_state */
    const char *outer_value;       /* of the domain that the whole gang is being tried in */
    struct slot_mask other_stages; /* the nodes of the sets that the present one takes turns with */
    uint32_t *sets_on; /* by slot, the bits of the job's sets that are there; NULL if none minds */
    int64_t work;
};

bool packing_placeholders_stay(const struct capacity *cluster, uint32_t slot, int32_t outranks)
{
    const struct worker_node *node = outranks < 0 ? cluster->slots.items[slot] : NULL;
    return node && node->placeholder_priority >= outranks;
}

/* Filling nodes. Room is taken while a gang is being packed, and always given back. */

static void shift_room(const struct packer *packer, const struct spot *spot, int sign)
{
    const struct draw *draw = packer->members[spot->pod_set].draws;
    for (; draw->amount; draw++)
        draw->room[spot->slot] += (tally)sign * draw->amount * spot->pods;
}

static void undo_spots(struct packer *packer, size_t kept)
{
    struct packing *packing = packer->packing;
    while (packing->spots.count > kept) {
        const struct spot *spot = &packing->spots.items[--packing->spots.count];
        shift_room(packer, spot, 1);
        if (packer->sets_on)
            packer->sets_on[spot->slot] &= ~packer->request->gang->pod_sets[spot->pod_set].bit;
    }
}

static tally usable_room(const struct draw *draw, uint32_t slot, bool placeholders_stay)
{
    return draw->room[slot] - (placeholders_stay ? draw->placeholders[slot] : 0);
}

/* How many of the `wanted` pods its host ports and anti-affinity let onto the node. */
static int64_t pods_let_in(struct packer *packer, size_t index, uint32_t slot, int64_t wanted)
{
    const struct clash_test *test = &packer->members[index].clashes;
    uint32_t shunned = test->separation->pod_sets;
    if ((packer->sets_on && packer->sets_on[slot] & shunned) ||
        occupants_find_clash(test, slot, &packer->work).found)
        return 0;
    return shunned & packer->request->gang->pod_sets[index].bit ? 1 : wanted;
}

static int64_t pods_that_fit(struct packer *packer, size_t index, uint32_t slot, int64_t wanted)
{
    const struct member *member = &packer->members[index];
    bool stay = packing_placeholders_stay(packer->cluster, slot, member->outranks);
    for (const struct draw *draw = member->draws; draw->amount; draw++)
        if (usable_room(draw, slot, stay) < draw->amount)
            return 0;
    if (member->clashes.separation)
        wanted = pods_let_in(packer, index, slot, wanted);
    for (const struct draw *draw = member->draws; draw->amount && wanted > 1; draw++)
        wanted = (int64_t)tally_min(wanted, (int64_t)usable_room(draw, slot, stay) / draw->amount);
    return wanted;
}

/* Most nodes of a busy cluster are ruled out by this alone. */
static inline bool is_full(const struct member *member, uint32_t slot)
{
    for (const struct draw *draw = member->draws; draw->amount; draw++)
        if (draw->room[slot] < draw->amount)
            return true;
    return false;
}

/* How many more pods of the set the node can take, if it is in one of `states`. */
static inline int64_t pods_that_may_go(struct packer *packer, size_t index, uint32_t slot,
                                       unsigned states, int64_t wanted)
{
    if (is_full(&packer->members[index], slot) ||
        !slot_mask_has(packer->members[index].suiting, slot) ||
        !(states >> packer->cluster->states.items[slot] & 1))
        return 0;
    int64_t pods = pods_that_fit(packer, index, slot, wanted);
    if (pods > 0 && packer->outer_value &&
        strcmp(packer->outer_value, tree_string(packer->cluster->slots.items[slot]->labels,
                                                packer->request->gang->topology->level)) != 0)
        return 0;
    return pods;
}

static int64_t add_spot(struct packer *packer, size_t index, uint32_t slot, int64_t pods)
{
    struct spot spot = {slot, (uint32_t)index, pods};
    ARRAY_ADD(packer->packing->spots, spot);
    shift_room(packer, &spot, -1);
    if (packer->sets_on)
        packer->sets_on[slot] |= packer->request->gang->pod_sets[index].bit;
    return pods;
}

/* Both put pods on the domain's nodes, or on any if it is NULL, and give the number left over. */
static int64_t fill_first(struct packer *packer, size_t index, const struct domain *domain,
                          unsigned states, int64_t left)
{
    size_t count = domain ? domain->slots.count : packer->cluster->slots.count;
    size_t start = domain || states >> NODE_GROWABLE ? 0 : packer->request->first_slot;
    size_t i = start;
    for (; i < count && left > 0; i++) {
        uint32_t slot = domain ? domain->slots.items[i] : (uint32_t)i;
        int64_t pods = pods_that_may_go(packer, index, slot, states, left);
        if (pods > 0)
            left -= add_spot(packer, index, slot, pods);
    }
    packer->work += 5 + (int64_t)(i - start);
    return left;
}

static bool draws_from(const struct member *member, const tally *room)
{
    const struct draw *draw = member->draws;
    while (draw->amount && draw->room != room)
        draw++;
    return draw->amount != 0;
}

static int64_t extension_of(const struct packer *packer, uint32_t slot)
{
    const struct packing_request *request = packer->request;
    if (request->length == 0)
        return 0;
    tally covered = (tally)packer->cluster->slots.items[slot]->busy_until - request->starts_at;
    return (int64_t)tally_max(0, request->length - tally_max(0, covered));
}

/* A pod that uses devices is measured by those alone, since they are what is scarce. */
static struct node_score score_node(const struct packer *packer, size_t index, uint32_t slot,
                                    const struct slot_mask *doubted)
{
    const struct member *member = &packer->members[index];
    struct node_score score = {
        .extension = extension_of(packer, slot), .slack = INFINITY, .slot = slot};
    for (const struct draw *draw = member->draws; draw->amount; draw++) {
        double slack = (double)(int64_t)draw->room[slot] / (double)draw->amount;
        if (draw->is_device == member->uses_devices && slack < score.slack)
            score.slack = slack;
    }
    ARRAY_EACH (column, packer->cluster->columns)
        if ((*column)->is_device && (*column)->room[ROOM_EMPTY][slot] > 0 &&
            !draws_from(member, (*column)->room[packer->request->view]))
            score.drawbacks += DEVICE_DRAWBACK;
    if (doubted && slot_mask_has(*doubted, slot))
        score.drawbacks += DOUBT_DRAWBACK;
    if (packer->other_stages.words && !slot_mask_has(packer->other_stages, slot))
        score.drawbacks += APART_DRAWBACK;
    return score;
}

/* With `kept`, it uses only the nodes that are among those, or only the others. */
static int64_t fill_best(struct packer *packer, size_t index, const struct domain *domain,
                         unsigned states, int64_t left, const struct slot_mask *kept, bool inside)
{
    const struct slot_mask *doubted =
        suitability_doubted(packer->request->suitabilities[index], packer->cluster);
    size_t count = domain ? domain->slots.count : packer->cluster->slots.count;
    shortlist nodes = {0};
    size_t faultless = 0;
    size_t perfect = 0;
    size_t i = 0;
    for (; i < count && (int64_t)perfect < left; i++) {
        uint32_t slot = domain ? domain->slots.items[i] : (uint32_t)i;
        if ((kept && slot_mask_has(*kept, slot) != inside) ||
            pods_that_may_go(packer, index, slot, states, 1) == 0)
            continue;
        struct node_score score = score_node(packer, index, slot, doubted);
        ARRAY_ADD(nodes, score);
        faultless += score.drawbacks == 0;
        perfect += !packer->request->counts_choices && score.drawbacks == 0 && score.slack == 1 &&
                   (score.extension == 0 || packer->cluster->slots.items[slot]->holdings == 0);
        if ((int64_t)faultless >= left + FAULTLESS_NODES_COMPARED ||
            (int64_t)nodes.count >= left + NODES_COMPARED)
            break;
    }
    packer->work += 5 + (int64_t)(i + SCORE_WORK * nodes.count);
    shortlist_order(&nodes);
    struct packing_waste *waste = &packer->packing->waste;
    waste->choices += nodes.count;
    while (left > 0 && nodes.count > 0) {
        struct node_score best = nodes.items[0];
        int64_t pods = pods_that_fit(packer, index, shortlist_take(&nodes), left);
        if (pods == 0)
            continue;
        left -= add_spot(packer, index, best.slot, pods);
        waste->drawbacks += best.drawbacks;
        waste->extension += (double)best.extension;
        waste->slack += best.slack - (double)pods;
    }
    free(nodes.items);
    return left;
}

static int64_t fill_nodes(struct packer *packer, size_t index, const struct domain *domain,
                          unsigned states, int64_t left)
{
    if (!packer->request->best_fit)
        return fill_first(packer, index, domain, states, left);
    const struct slot_mask *kept =
        suitability_kept(packer->request->suitabilities[index], packer->cluster);
    if (kept)
        left = fill_best(packer, index, domain, states, left, kept, true);
    return fill_best(packer, index, domain, states, left, kept, false);
}

static bool fill_domain(struct packer *packer, size_t index, const struct domain *domain,
                        int64_t *most_found)
{
    const unsigned growable = 1U << NODE_GROWABLE;
    size_t kept = packer->packing->spots.count;
    int64_t pods = packer->members[index].pods;
    int64_t left = fill_nodes(packer, index, domain, packer->states & ~growable, pods);
    if (packer->states & growable)
        left = fill_nodes(packer, index, domain, growable, left);
    if (left == 0)
        return true;
    *most_found = (int64_t)tally_max(*most_found, pods - left);
    undo_spots(packer, kept);
    return false;
}

static bool binds(const struct packer *packer, const struct topology_request *topology)
{
    return topology->level && (topology->required || packer->request->prefer);
}

static bool fill_pod_set(struct packer *packer, size_t index, const struct domain *outer)
{
    const struct topology_request *topology =
        &packer->request->gang->pod_sets[index].source->topology;
    struct packing *packing = packer->packing;
    int64_t found = 0;
    if (packer->members[index].pods == 0)
        return true;
    if (binds(packer, topology)) {
        MAP_EACH (struct domain, domain,
                  node_table_domains(packer->cluster, topology->level, &packer->work))
            if (fill_domain(packer, index, domain, &found))
                return true;
    } else if (fill_domain(packer, index, outer, &found)) {
        return true;
    }
    if (packing->short_found < 0 ||
        (packing->short_pod_set == index && found > packing->short_found)) {
        packing->short_pod_set = index;
        packing->short_found = found;
    }
    return false;
}

static void shift_holdings(const struct packer *packer, const holding_list *holdings, int sign)
{
    ARRAY_EACH (holding, *holdings)
        if (!holding->has_occupant)
            holding->column->room[packer->request->view][holding->slot] += sign * holding->amount;
}

/* While the set is filled, the earlier spots take only what they need at most in its own stages. */
static bool fill_in_turn(struct packer *packer, size_t index, const struct domain *outer)
{
    const struct gang *gang = packer->request->gang;
    const spot_list *spots = &packer->packing->spots;
    struct stage_span stages = gang->pod_sets[index].source->stages;
    size_t earlier = spots->count;
    if (!stages_take_turns(gang->stages) || earlier == 0)
        return fill_pod_set(packer, index, outer);
    holding_list beside = packing_holdings(spots, packer->cluster, gang, stages);
    packer->other_stages = slot_mask_create(packer->cluster->slots.count, false);
    ARRAY_EACH (spot, *spots) {
        shift_room(packer, spot, 1);
        if (!stage_spans_meet(stages, gang->pod_sets[spot->pod_set].source->stages))
            slot_mask_add(packer->other_stages, spot->slot);
    }
    shift_holdings(packer, &beside, -1);
    bool fits = fill_pod_set(packer, index, outer);
    shift_holdings(packer, &beside, 1);
    for (size_t i = 0; i < earlier; i++)
        shift_room(packer, &spots->items[i], -1);
    packer->work += 20 * (int64_t)earlier;
    free(TAKE(packer->other_stages.words));
    holdings_release(&beside, packer->cluster);
    return fits;
}

/* A pod set that fails goes first next time, since an easier one may have taken its nodes. */
static bool fill_gang(struct packer *packer, const struct domain *domain)
{
    size_t count = packer->request->gang->count;
    for (size_t round = 0; round < count; round++) {
        size_t done = 0;
        while (done < count && fill_in_turn(packer, packer->order[done], domain))
            done++;
        if (done == count)
            return true;
        undo_spots(packer, 0);
        if (done == 0)
            return false;
        size_t failed = packer->order[done];
        memmove(packer->order + 1, packer->order, done * sizeof(size_t));
        packer->order[0] = failed;
        packer->packing->reordered = true;
    }
    return count == 0;
}

static double busyness(const struct capacity *cluster, uint32_t slot)
{
    double most = 0;
    ARRAY_EACH (each, cluster->columns) {
        tally *const *room = (*each)->room;
        if (room[ROOM_EMPTY][slot] > 0)
            most = fmax(most, (double)(room[ROOM_DRAINED][slot] - room[ROOM_NOW][slot]) /
                                  (double)room[ROOM_EMPTY][slot]);
    }
    return most;
}

static int compare_busyness(const void *left, const void *right, void *context)
{
    const double *busy = context;
    uint32_t first = *(const uint32_t *)left;
    uint32_t second = *(const uint32_t *)right;
    if (busy[first] != busy[second])
        return busy[first] < busy[second] ? -1 : 1;
    return (first > second) - (first < second);
}

static bool fill_emptiest(struct packer *packer)
{
    size_t count = packer->cluster->slots.count;
    SCOPED_FREE double *busy = memory_allocate_array(count + 1, sizeof(double));
    SCOPED_FREE uint32_t *slots = memory_allocate_array(count + 1, sizeof(uint32_t));
    for (uint32_t slot = 0; slot < count; slot++) {
        slots[slot] = slot;
        busy[slot] = busyness(packer->cluster, slot);
    }
    qsort_r(slots, count, sizeof(uint32_t), compare_busyness, busy);
    packer->work += 20 * (int64_t)count;
    return fill_gang(packer, &(struct domain){{slots, count, count}});
}

static bool fill_cluster(struct packer *packer)
{
    const struct topology_request *topology = packer->request->gang->topology;
    if (!binds(packer, topology) && packer->request->among)
        return fill_gang(packer, &(struct domain){*packer->request->among});
    if (!binds(packer, topology))
        return packer->request->emptiest_first ? fill_emptiest(packer) : fill_gang(packer, NULL);
    MAP_EACH (struct domain, domain,
              node_table_domains(packer->cluster, topology->level, &packer->work)) {
        packer->outer_value = domain_cursor.key;
        if (fill_gang(packer, domain))
            return true;
    }
    return false;
}

/* False if the cluster's totals already rule the pod set out. */
static bool resolve_member(struct packer *packer, size_t index, struct draw *draws)
{
    const struct packing_request *request = packer->request;
    const struct pod_set *set = &request->gang->pod_sets[index];
    struct member *member = &packer->members[index];
    bool totals_bind = packer->states == 1U << NODE_READY && !request->diagnose;
    *member =
        (struct member){draws, .pods = gang_pods(request->gang, index, request->size),
                        .outranks = suitability_outranks(packer->cluster, set, request->view)};
    for (size_t i = 0; member->pods > 0 && i < set->request_count; i++) {
        const struct column *column =
            node_table_find_column(packer->cluster, set->requests[i].resource);
        int64_t amount = set->requests[i].amount;
        if (!column || (totals_bind && column->total[request->view] < (tally)amount * member->pods))
            return false;
        draws[i] = (struct draw){column->room[request->view], column->placeholders, amount,
                                 column->is_device};
        member->uses_devices = member->uses_devices || column->is_device;
    }
    member->suiting =
        *suitability_mask(request->suitabilities[index], packer->cluster, request->horizon);
    if (set->source->separation && !request->ignores_separation &&
        occupants_matter(packer->cluster))
        member->clashes =
            occupants_begin_test(packer->cluster, set->source->separation, request->view);
    return true;
}

/* A set is filled in one pass, so by itself it comes to a node twice only if that is listed twice.
 */
static uint32_t *track_sets(struct packer *packer)
{
    const struct packing_request *request = packer->request;
    uint32_t shunned = 0;
    for (size_t i = 0; i < request->gang->count; i++)
        if (packer->members[i].clashes.separation)
            shunned |= packer->members[i].clashes.separation->pod_sets;
    if (!shunned || (request->gang->count == 1 && !request->beside && !request->among))
        return NULL;
    uint32_t *sets_on = memory_allocate_array(packer->cluster->slots.count + 1, sizeof(uint32_t));
    for (size_t i = 0; request->beside && i < request->beside->count; i++)
        sets_on[request->beside->items[i].slot] |=
            separation_bit(request->beside->items[i].pod_set);
    packer->work += (int64_t)packer->cluster->slots.count / 16;
    return sets_on;
}

bool packing_find(struct packing *packing, struct capacity *cluster,
                  const struct packing_request *request, int64_t *work)
{
    const struct gang *gang = request->gang;
    size_t draw_count = 1;
    for (size_t i = 0; i < gang->count; i++)
        draw_count += gang->pod_sets[i].request_count + 1;
    SCOPED_FREE struct draw *draws = memory_allocate_array(draw_count, sizeof(*draws));
    SCOPED_FREE struct member *members = memory_allocate_array(gang->count + 1, sizeof(*members));
    SCOPED_FREE size_t *order = memory_allocate_array(gang->count + 1, sizeof(*order));
    struct packer packer = {packing, cluster, request, members, order, .states = 1U << NODE_READY};
    if (request->horizon >= HORIZON_RECOVERY)
        packer.states |= 1U << NODE_DOWN;
    if (request->grow && cluster->facts.nodes[NODE_GROWABLE])
        packer.states |= 1U << NODE_GROWABLE;

    packing->spots.count = 0;
    packing->prefer = request->prefer;
    packing->reordered = false;
    packing->waste = (struct packing_waste){0};
    packing->short_pod_set = 0;
    packing->short_found = -1;
    *work += 50;
    for (size_t i = 0, used = 0; i < gang->count; i++) {
        order[i] = i;
        if (!resolve_member(&packer, i, draws + used)) {
            packing->short_pod_set = i;
            packing->short_found = 0;
            return false;
        }
        used += gang->pod_sets[i].request_count + 1;
    }
    packer.sets_on = track_sets(&packer);
    bool fits = fill_cluster(&packer);
    free(packer.sets_on);
    ARRAY_EACH (spot, packing->spots)
        shift_room(&packer, spot, 1);
    packing->short_found = (int64_t)tally_max(0, packing->short_found);
    *work += packer.work;
    return fits;
}

void packing_release(struct packing *packing)
{
    free(packing->spots.items);
    *packing = (struct packing){0};
}

holding_list packing_holdings(const spot_list *spots, struct capacity *cluster,
                              const struct gang *gang, struct stage_span stages)
{
    holding_list holdings = {0};
    bool takes_turns = stages_take_turns(gang->stages);
    const struct pod_set *keyed = NULL;
    SCOPED_FREE char *key = NULL;
    ARRAY_EACH (spot, *spots) {
        const struct pod_set *set = &gang->pod_sets[spot->pod_set];
        struct stage_span own = set->source->stages;
        if (!stage_spans_meet(own, stages))
            continue;
        if (set != keyed) {
            free(key);
            key = separation_key(set->source->separation);
            keyed = set;
        }
        size_t first = holdings.count;
        for (size_t i = 0; i < set->request_count; i++)
            holdings_add(&holdings, cluster, spot->slot, set->requests[i].resource,
                         (tally)set->requests[i].amount * spot->pods);
        holdings_add_occupant(&holdings, cluster, spot->slot, key, spot->pods);
        if (takes_turns)
            holdings_set_stages(&holdings, first, own);
    }
    if (takes_turns)
        holdings_reduce(&holdings, cluster);
    return holdings;
}

static int compare_spots(const void *left, const void *right)
{
    uint32_t first = ((const struct spot *)left)->slot;
    uint32_t second = ((const struct spot *)right)->slot;
    return (first > second) - (first < second);
}

void packing_copy(struct packing *to, const struct packing *from)
{
    to->spots.count = 0;
    to->reordered = from->reordered;
    ARRAY_EACH (spot, from->spots)
        ARRAY_ADD(to->spots, *spot);
    if (to->spots.count > 1)
        qsort(to->spots.items, to->spots.count, sizeof(struct spot), compare_spots);
}

bool packing_meets(const struct packing *copy, const holding_list *holdings)
{
    ARRAY_EACH (holding, *holdings)
        if (copy->spots.count && bsearch(&(struct spot){.slot = holding->slot}, copy->spots.items,
                                         copy->spots.count, sizeof(struct spot), compare_spots))
            return true;
    return false;
}

bool packing_may_fit(struct capacity *cluster, const struct packing_request *request, int64_t *work)
{
    SCOPED(packing_release) struct packing packing = {0};
    for (size_t i = 0; i < request->gang->count; i++) {
        struct gang alone = *request->gang;
        struct packing_request part = *request;
        alone.pod_sets += i;
        alone.count = 1;
        part.gang = &alone;
        part.suitabilities += i;
        if (!packing_find(&packing, cluster, &part, work))
            return false;
    }
    return true;
}

static bool has_room_for_one(const struct capacity *cluster, const struct pod_set *set,
                             uint32_t slot)
{
    for (size_t i = 0; i < set->request_count; i++) {
        const struct column *column = node_table_find_column(cluster, set->requests[i].resource);
        if (!column || column->room[ROOM_NOW][slot] < set->requests[i].amount)
            return false;
    }
    return true;
}

bool packing_could_use(const struct capacity *cluster, const struct gang *gang,
                       const holding_list *holdings)
{
    ARRAY_EACH (holding, *holdings) {
        if (holding > holdings->items && holding[-1].slot == holding->slot)
            continue;
        for (size_t i = 0; i < gang->count; i++)
            if (has_room_for_one(cluster, &gang->pod_sets[i], holding->slot))
                return true;
    }
    return false;
}
