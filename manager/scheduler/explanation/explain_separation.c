#include "manager/scheduler/explanation/explain_separation.h"

#include <inttypes.h>

#include "manager/scheduler/nodes/clash_survey.h"

static bool is_to_blame(struct capacity *cluster, struct packing_request request,
                        const struct packing *packing, int64_t *work)
{
    SCOPED(packing_release) struct packing together = {0};
    request.diagnose = request.ignores_separation = true;
    return packing_find(&together, cluster, &request, work) ||
           together.short_pod_set != packing->short_pod_set ||
           together.short_found > packing->short_found;
}

static void name_other_sets(const struct gang *gang, const struct pod_set *set,
                            struct buffer *reason)
{
    const char *lead = ", apart from ";
    for (const struct pod_set *other = gang->pod_sets; other < gang->pod_sets + gang->count;
         other++) {
        if (other == set || !(set->source->separation->pod_sets & other->bit))
            continue;
        buffer_format(reason, "%s%s", lead, other->source->name);
        lead = " and ";
    }
}

static void describe_counts(const struct gang *gang, const struct packing *packing,
                            struct buffer *reason)
{
    const struct pod_set *set = &gang->pod_sets[packing->short_pod_set];
    const struct topology_request *topology =
        set->source->topology.required ? &set->source->topology : gang->topology;
    int64_t pods = gang_pods(gang, packing->short_pod_set, 0);
    int64_t found = packing->short_found;
    bool counts_nodes = pods == 1 || set->source->separation->pod_sets & set->bit;
    if (pods == 1)
        buffer_append_text(reason, "needs 1 node");
    else if (counts_nodes)
        buffer_format(reason, "needs %" PRId64 " nodes, one for each pod", pods);
    else
        buffer_format(reason, "needs room for %" PRId64 " pods", pods);
    name_other_sets(gang, set, reason);
    if (topology->required)
        buffer_format(reason, ", within one %s", topology->level);
    if (counts_nodes)
        buffer_format(reason, "; %" PRId64 " ha%s room", found, found == 1 ? "s" : "ve");
    else
        buffer_format(reason, "; %" PRId64 " fit%s", found, found == 1 ? "s" : "");
}

static void describe_clashes(const struct clash_survey *survey, const struct host_ports *ports,
                             struct buffer *reason)
{
    if (survey->port) {
        buffer_append_text(reason, "; host port ");
        host_port_describe(survey->port, reason);
        buffer_format(reason, "%s is in use on %zu node%s",
                      survey->other_ports ? " or another" : "", survey->ports_taken,
                      survey->ports_taken == 1 ? "" : "s");
    } else if (ports->count > 0) {
        buffer_append_text(reason, "; each pod takes host port ");
        host_port_describe(ports->items, reason);
        if (ports->count > 1)
            buffer_format(reason, " and %zu more", ports->count - 1);
    }
    if (survey->repelling > 0)
        buffer_format(reason, "; anti-affinity with other jobs' pods rules out %zu node%s",
                      survey->repelling, survey->repelling == 1 ? "" : "s");
}

bool explain_separation(struct search *search, struct capacity *cluster,
                        const struct packing *packing, enum room_view view, struct buffer *reason)
{
    const struct separation *separation =
        search->gang.pod_sets[packing->short_pod_set].source->separation;
    struct packing_request request = search_request(search, 0, view);
    request.horizon = view == ROOM_EMPTY ? HORIZON_SOME_DAY : HORIZON_NOW;
    if (!separation || !is_to_blame(cluster, request, packing, search->grounds.work))
        return false;
    struct clash_survey survey =
        clash_survey_take(cluster, &request, packing->short_pod_set, search->grounds.work);
    describe_counts(&search->gang, packing, reason);
    describe_clashes(&survey, &separation->ports, reason);
    return true;
}
