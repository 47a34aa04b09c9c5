/* Why one cluster does not take a job. */
#include <inttypes.h>

#include "common/base/text.h"
#include "common/model/marks.h"
#include "manager/scheduler/explanation/claimed_room.h"
#include "manager/scheduler/explanation/explain_separation.h"
#include "manager/scheduler/explanation/prospects.h"
#include "manager/scheduler/fit/needs.h"
#include "manager/scheduler/nodes/survey.h"

enum {
    NEEDS_IN_REASON = 4
};

static void describe_need(const char *namespace, const struct need *need, struct buffer *reason)
{
    buffer_format(reason, "has %s %s %s/%s", need->copied ? "its own" : "no", need->kind, namespace,
                  need->name);
    if (need->copied)
        buffer_append_text(reason, ", which Ferry's copy may not replace");
    else if (text_equal(need->kind, "ConfigMap") || text_equal(need->kind, "Secret"))
        buffer_append_text(reason, " (one labelled " LABEL_COPY "=true would go with the job)");
}

static void describe_unmet_needs(const struct capacity *cluster, const struct shape *shape,
                                 struct buffer *reason)
{
    size_t unmet = 0;
    for (size_t i = 0; i < shape->needs.count; i++) {
        const struct need *need = &shape->needs.items[i];
        if (needs_is_met(cluster, shape->namespace, need) || ++unmet > NEEDS_IN_REASON)
            continue;
        buffer_append_text(reason, unmet > 1 ? "; " : "");
        describe_need(shape->namespace, need, reason);
    }
    if (unmet > NEEDS_IN_REASON)
        buffer_format(reason, "; and %zu more", unmet - NEEDS_IN_REASON);
}

static void describe_obstacle(const struct search *search, const struct capacity *cluster,
                              enum obstacle obstacle, struct buffer *reason)
{
    const struct avoidance *avoidance =
        preferences_find(search->subject.preferences, capacity_name(cluster), search->now);
    const struct shape *shape = search->subject.shape;
    switch (obstacle) {
    case OBSTACLE_SELECTOR:
        buffer_format(reason, "does not match the job's %s \"%s\"", ANNOTATION_CLUSTER_SELECTOR,
                      shape->cluster_selector);
        break;
    case OBSTACLE_KIND:
        buffer_format(reason, "does not run %s", shape->kind);
        break;
    case OBSTACLE_NAMESPACE:
        buffer_format(reason, "its agent does not serve namespace %s", shape->namespace);
        break;
    case OBSTACLE_NEEDS:
        describe_unmet_needs(cluster, shape, reason);
        break;
    case OBSTACLE_PRIORITY_CLASS:
        buffer_format(
            reason,
            "PriorityClass %s does not exist on the manager, and this cluster does not report it",
            shape->demand.priority_class);
        break;
    case OBSTACLE_REFUSED:
        buffer_format(reason, "refused this job: %s", avoidance->reason);
        break;
    case OBSTACLE_OFFLINE:
        buffer_append_text(reason, "its agent is not connected");
        break;
    case OBSTACLE_CORDONED:
        buffer_append_text(reason,
                           capacity_facts(cluster)->draining ? "is draining" : "is cordoned");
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

static void list_exclusions(const struct survey *survey, struct buffer *reason)
{
    const struct {
        size_t count;
        const char *cause;
    } rows[] = {
        {survey->verdicts[NODE_WRONG_FLAVOR], "without the flavor's labels"},
        {survey->verdicts[NODE_WRONG_LABELS], "outside the node selector or affinity"},
        {survey->down, "cordoned or not ready"},
        {survey->verdicts[NODE_AILING], "tainted for pressure or another condition"},
        {survey->verdicts[NODE_EXCLUDED], "excluded by an admin"},
        {survey->verdicts[NODE_SUSPECT], "suspect"},
        {survey->verdicts[NODE_AVOIDED], "avoided since this job failed there"},
        {survey->verdicts[NODE_RESERVED], "under a Reservation"},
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
    const struct gang *gang = &search->gang;
    const struct topology_request *topology =
        &gang->pod_sets[packing->short_pod_set].source->topology;
    const char *resource = survey->scarcest->resource;
    struct quantity_text each = quantity_format(resource, survey->scarcest->amount);
    int64_t pods = gang_pods(gang, packing->short_pod_set, 0);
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
        topology = gang->topology;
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
    const struct gang *gang = &search->gang;
    const struct pod_set *set = &gang->pod_sets[packing->short_pod_set];
    struct survey survey = survey_take(
        cluster, set, flavors_suitabilities(search->flavors)[packing->short_pod_set], view);
    if (survey.nodes == 0) {
        buffer_append_text(reason, "has no nodes");
        return;
    }
    if (gang->count > 1)
        buffer_format(reason, "%s ", set->source->name);
    if (!survey.suitable || !survey.scarcest)
        buffer_append_text(reason, "finds no node that it may use");
    else if (!explain_separation(search, cluster, packing, view, reason))
        describe_numbers(&survey, search, packing, view == ROOM_EMPTY, reason);
    list_exclusions(&survey, reason);
}

bool explain_cluster_has_hope(struct search *search, struct capacity *cluster)
{
    enum obstacle obstacle = search_obstacle(search, cluster);
    if (obstacle <= OBSTACLE_OFFLINE)
        return obstacle == OBSTACLE_OFFLINE;
    SCOPED(packing_release) struct packing packing = {0};
    struct packing_request request = search_request(search, 0, ROOM_EMPTY);
    request.horizon = HORIZON_SOME_DAY;
    return packing_find(&packing, cluster, &request, search->grounds.work);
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
    struct packing_request request = search_request(search, 0, ROOM_EMPTY);
    request.diagnose = true;
    request.horizon = HORIZON_SOME_DAY;
    if (!packing_find(&packing, cluster, &request, search->grounds.work)) {
        describe_shortfall(search, cluster, &packing, ROOM_EMPTY, reason);
        return PROSPECT_NEVER;
    }
    if (obstacle != OBSTACLE_NONE) {
        describe_obstacle(search, cluster, obstacle, reason);
        return PROSPECT_LATER;
    }
    request.view = ROOM_NOW;
    request.horizon = HORIZON_NOW;
    if (!packing_find(&packing, cluster, &request, search->grounds.work)) {
        claimed_room_take(search->grounds.claims, cluster, -1);
        if (packing_find(&packing, cluster, &request, search->grounds.work))
            buffer_append_text(reason, "has room, but that is promised to other jobs");
        else
            describe_shortfall(search, cluster, &packing, ROOM_NOW, reason);
        claimed_room_take(search->grounds.claims, cluster, 1);
        return PROSPECT_LATER;
    }
    bool grows = false;
    ARRAY_EACH (spot, packing.spots)
        grows = grows || capacity_node_state(cluster, spot->slot) == NODE_GROWABLE;
    buffer_append_text(reason, grows ? "has room if it adds nodes" : "has room");
    return PROSPECT_NOW;
}
