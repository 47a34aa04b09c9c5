/* Why one cluster does not take a job. */
#include <inttypes.h>

#include "common/model/marks.h"
#include "manager/scheduler/explain.h"
#include "manager/scheduler/needs.h"

static void describe_obstacle(const struct search *search, const struct capacity *cluster,
                              enum obstacle obstacle, struct buffer *reason)
{
    const struct avoidance *avoidance = line_avoidance(search->line, cluster, search->now);
    const json_t *shape = search->shape->source;
    switch (obstacle) {
    case OBSTACLE_SELECTOR:
        buffer_format(reason, "does not match the job's %s \"%s\"", ANNOTATION_CLUSTER_SELECTOR,
                      tree_string(shape, "clusterSelector"));
        break;
    case OBSTACLE_KIND:
        buffer_format(reason, "does not run %s", tree_string(shape, "kind"));
        break;
    case OBSTACLE_NAMESPACE:
        buffer_format(reason, "its agent does not serve namespace %s",
                      tree_string(shape, "namespace"));
        break;
    case OBSTACLE_NEEDS:
        capacity_describe_unmet_needs(cluster, shape, reason);
        break;
    case OBSTACLE_PRIORITY_CLASS:
        buffer_format(
            reason,
            "PriorityClass %s does not exist on the manager, and this cluster does not report it",
            search->shape->workers_class);
        break;
    case OBSTACLE_REFUSED:
        buffer_format(reason, "refused this job: %s", avoidance->reason);
        break;
    case OBSTACLE_OFFLINE:
        buffer_append_text(reason, "its agent is not connected");
        break;
    case OBSTACLE_CORDONED:
        buffer_append_text(reason, tree_is_true(cluster->object, "spec", "drain") ? "is draining"
                                                                                  : "is cordoned");
        break;
    case OBSTACLE_BACKOFF:
        buffer_format(reason, "is tried again in %s: %s",
                      clock_format_duration(avoidance->until - search->now).text,
                      avoidance->reason);
        break;
    case OBSTACLE_NONE:
        break;
    }
}

/* How the cluster's nodes stand towards one pod set. */
struct survey {
    size_t verdicts[NODE_TAINTED + 1];
    size_t down;
    size_t ailing;
    size_t nodes;
    const char *taint;
    const struct request *scarcest; /* NULL if no node suits */
    tally largest;                  /* the most of it that one suitable node has at all */
    bool shares_nodes;              /* some node could hold two of the pods */
};

static void survey_nodes(struct survey *survey, struct capacity *cluster, const struct pod_set *set,
                         const struct confinement *confinement, bool *suitable)
{
    uint8_t *verdicts = capacity_verdicts(cluster, buffer_text(&confinement->key));
    for (size_t slot = 0; slot < cluster->slots.count; slot++) {
        const struct node *node = cluster->slots.items[slot];
        enum node_state state = cluster->states.items[slot];
        if (state == NODE_ABSENT)
            continue;
        if (verdicts[slot] == NODE_UNJUDGED)
            verdicts[slot] = packing_judge_node(cluster, node, set, confinement);
        bool ails = verdicts[slot] == NODE_AILING;
        enum node_verdict verdict = ails ? NODE_SUITS : verdicts[slot];
        suitable[slot] = verdict == NODE_SUITS;
        survey->nodes++;
        survey->verdicts[verdict]++;
        survey->down += verdict == NODE_SUITS && state == NODE_DOWN;
        survey->ailing += ails && state != NODE_DOWN;
        if (verdict == NODE_TAINTED && json_array_size(node->taints) == 1)
            survey->taint = tree_string(json_array_get(node->taints, 0), "key");
    }
}

/* The scarcest resource is the one that, taken alone, leaves room for the fewest pods. */
static void survey_room(struct survey *survey, const struct capacity *cluster,
                        const struct pod_set *set, enum room_view view, const bool *suitable)
{
    tally fewest = 0;
    int32_t outranks = packing_outranks(cluster, set, view);
    for (size_t i = 0; i < set->request_count; i++) {
        const struct request *request = &set->requests[i];
        const struct column *column = capacity_find_column(cluster, request->resource);
        tally pods = 0;
        tally largest = 0;
        for (size_t slot = 0; column && slot < cluster->slots.count; slot++) {
            if (!suitable[slot])
                continue;
            tally room = column->room[view][slot];
            if (packing_placeholders_stay(cluster, (uint32_t)slot, outranks))
                room -= column->placeholders[slot];
            pods += (int64_t)tally_max(0, room) / request->amount;
            largest = tally_max(largest, column->room[ROOM_EMPTY][slot]);
        }
        if (i == 0 || pods < fewest) {
            fewest = pods;
            survey->scarcest = request;
            survey->largest = largest;
            survey->shares_nodes = largest / request->amount > 1;
        }
    }
}

static void list_exclusions(const struct survey *survey, struct buffer *reason)
{
    const struct {
        size_t count;
        const char *cause;
    } rows[] = {
        {survey->verdicts[NODE_WRONG_FLAVOR], "without the flavor's labels"},
        {survey->verdicts[NODE_WRONG_LABELS], "outside the node selector or affinity"},
        {survey->down, "cordoned or not ready"},
        {survey->ailing, "tainted for pressure or another condition"},
        {survey->verdicts[NODE_TAINTED], "with a taint that is not tolerated"},
    };
    size_t listed = 0;
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        if (!rows[i].count)
            continue;
        if (listed++ == 0)
            buffer_format(reason, " (of %zu node%s:", survey->nodes, survey->nodes == 1 ? "" : "s");
        buffer_format(reason, "%s %zu %s", listed > 1 ? "," : "", rows[i].count, rows[i].cause);
    }
    if (survey->taint)
        buffer_format(reason, ", such as %s", survey->taint);
    if (listed)
        buffer_append_text(reason, ")");
}

static void describe_numbers(const struct survey *survey, const struct search *search,
                             const struct packing *packing, bool never, struct buffer *reason)
{
    const struct gang *demand = &search->shape->demand;
    const struct topology *topology = &demand->pod_sets[packing->short_pod_set].topology;
    const char *resource = survey->scarcest->resource;
    struct quantity_text each = quantity_format(resource, survey->scarcest->amount);
    int64_t pods = gang_pods(demand, packing->short_pod_set, 0);
    int64_t found = packing->short_found;
    const char *plural = pods == 1 ? "" : "s";
    if (survey->largest < survey->scarcest->amount) {
        buffer_format(reason, "needs %s %s on one node; the largest has %s", each.text, resource,
                      tally_format(resource, survey->largest).text);
        return;
    }
    if (survey->shares_nodes)
        buffer_format(reason, "needs room for %" PRId64 " pod%s of %s %s", pods, plural, each.text,
                      resource);
    else
        buffer_format(reason, "needs %" PRId64 " node%s with %s %s%s", pods, plural, each.text,
                      resource, never ? "" : " free");
    if (!topology->required)
        topology = &demand->topology;
    if (topology->required)
        buffer_format(reason, " within one %s", topology->level);
    if (survey->shares_nodes)
        buffer_format(reason, "; %" PRId64 " fit%s%s", found, found == 1 ? "s" : "",
                      never ? " when it is empty" : " now");
    else
        buffer_format(reason, "; %" PRId64 " ha%s", found, found == 1 ? "s" : "ve");
}

static void describe_shortfall(struct search *search, struct capacity *cluster,
                               const struct packing *packing, enum room_view view,
                               struct buffer *reason)
{
    const struct gang *demand = &search->shape->demand;
    const struct pod_set *set = &demand->pod_sets[packing->short_pod_set];
    SCOPED_FREE bool *suitable = memory_allocate_array(cluster->slots.count + 1, sizeof(bool));
    struct survey survey = {0};
    survey_nodes(&survey, cluster, set,
                 &flavors_confinements(&search->flavors)[packing->short_pod_set], suitable);
    survey_room(&survey, cluster, set, view, suitable);
    if (survey.nodes == 0) {
        buffer_append_text(reason, "has no nodes");
        return;
    }
    if (demand->count > 1)
        buffer_format(reason, "%s ", set->name);
    if (survey.verdicts[NODE_SUITS] && survey.scarcest)
        describe_numbers(&survey, search, packing, view == ROOM_EMPTY, reason);
    else
        buffer_append_text(reason, "finds no node that it may use");
    list_exclusions(&survey, reason);
}

enum prospect explain_cluster(struct search *search, struct capacity *cluster,
                              struct buffer *reason)
{
    enum obstacle obstacle = search_obstacle(search, cluster);
    if (obstacle <= OBSTACLE_OFFLINE) {
        describe_obstacle(search, cluster, obstacle, reason);
        return obstacle == OBSTACLE_OFFLINE ? PROSPECT_LATER : PROSPECT_NEVER;
    }
    SCOPED(packing_release) struct packing packing = {0};
    int64_t work = 0;
    struct packing_request request = search_request(search, 0, ROOM_EMPTY);
    request.diagnose = request.use_down_nodes = true;
    if (!packing_find(&packing, cluster, &request, &work)) {
        describe_shortfall(search, cluster, &packing, ROOM_EMPTY, reason);
        return PROSPECT_NEVER;
    }
    if (obstacle != OBSTACLE_NONE) {
        describe_obstacle(search, cluster, obstacle, reason);
        return PROSPECT_LATER;
    }
    request.view = ROOM_NOW;
    request.use_down_nodes = false;
    if (!packing_find(&packing, cluster, &request, &work)) {
        describe_shortfall(search, cluster, &packing, ROOM_NOW, reason);
        return PROSPECT_LATER;
    }
    bool grows = false;
    ARRAY_EACH (spot, packing.spots)
        grows = grows || cluster->slots.items[spot->slot]->growth;
    buffer_append_text(reason, grows ? "has room if it adds nodes" : "has room");
    return PROSPECT_NOW;
}
