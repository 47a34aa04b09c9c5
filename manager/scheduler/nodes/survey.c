#include "manager/scheduler/nodes/survey.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "manager/scheduler/nodes/node_table.h"
#include "manager/scheduler/nodes/packing.h"

static void survey_nodes(struct survey *survey, const struct capacity *cluster,
                         struct suitability *suitability, bool *suitable)
{
    const json_t *lone_taint = NULL;
    for (uint32_t slot = 0; slot < cluster->slots.count; slot++) {
        enum node_state state = cluster->states.items[slot];
        if (state == NODE_ABSENT)
            continue;
        enum node_verdict verdict = suitability_judge(suitability, cluster, slot);
        suitable[slot] = verdict < NODE_WRONG_FLAVOR;
        survey->nodes++;
        survey->suitable += suitable[slot];
        if (suitable[slot] && state == NODE_DOWN)
            survey->down++;
        else
            survey->verdicts[verdict]++;
        if (verdict == NODE_TAINTED && json_array_size(cluster->slots.items[slot]->taints) == 1)
            lone_taint = json_array_get(cluster->slots.items[slot]->taints, 0);
    }
    survey->taint = lone_taint ? tree_string(lone_taint, "key") : NULL;
}

static void survey_room(struct survey *survey, const struct capacity *cluster,
                        const struct pod_set *set, enum room_view view, const bool *suitable)
{
    tally fewest = 0;
    int32_t outranks = suitability_outranks(cluster, set, view);
    for (size_t i = 0; i < set->request_count; i++) {
        const struct pod_request *request = &set->requests[i];
        const struct column *column = node_table_find_column(cluster, request->resource);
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

struct survey survey_take(const struct capacity *cluster, const struct pod_set *set,
                          struct suitability *suitability, enum room_view view)
{
    SCOPED_FREE bool *suitable = memory_allocate_array(cluster->slots.count + 1, sizeof(bool));
    struct survey survey = {0};
    survey_nodes(&survey, cluster, suitability, suitable);
    survey_room(&survey, cluster, set, view, suitable);
    return survey;
}

bool survey_offers(const struct capacity *cluster, const json_t *labels, const char *resource)
{
    bool any_node_does = text_equal(resource, "pods");
    const struct column *column = any_node_does ? NULL : node_table_find_column(cluster, resource);
    struct slot_mask labelled = slot_mask_create(cluster->slots.count, true);
    node_table_keep_labelled(cluster, labels, labelled);
    bool found = false;
    for (uint32_t slot = 0; !found && slot < cluster->slots.count; slot++)
        found = cluster->states.items[slot] >= NODE_READY && slot_mask_has(labelled, slot) &&
                (any_node_does || (column && column->room[ROOM_EMPTY][slot] > 0));
    free(labelled.words);
    return found;
}
