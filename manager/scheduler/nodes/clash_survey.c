#include "manager/scheduler/nodes/clash_survey.h"

#include "manager/scheduler/nodes/node_table.h"
#include "manager/scheduler/nodes/occupants.h"

struct clash_survey clash_survey_take(const struct capacity *cluster,
                                      const struct packing_request *request, size_t pod_set,
                                      int64_t *work)
{
    struct clash_survey survey = {0};
    struct slot_mask suiting =
        *suitability_mask(request->suitabilities[pod_set], cluster, request->horizon);
    struct clash_test test = occupants_begin_test(
        cluster, request->gang->pod_sets[pod_set].source->separation, request->view);
    for (uint32_t slot = 0; slot < cluster->slots.count; slot++) {
        if (cluster->states.items[slot] != NODE_READY || !slot_mask_has(suiting, slot))
            continue;
        struct clash clash = occupants_find_clash(&test, slot, work);
        survey.repelling += clash.found && !clash.port;
        if (clash.port && survey.ports_taken++ == 0)
            survey.port = clash.port;
        survey.other_ports = survey.other_ports || (clash.port && clash.port != survey.port);
    }
    return survey;
}
