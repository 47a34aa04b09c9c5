#include "manager/scheduler/reported_nodes.h"

#include "manager/scheduler/nodes/node_reports.h"
#include "manager/scheduler/parts.h"

struct node_report scheduler_recall_node(struct scheduler *scheduler, const char *cluster,
                                         const char *name)
{
    const struct capacity *capacity =
        map_get(configuration_clusters(scheduler->configuration), cluster);
    uint32_t slot;
    return capacity && capacity_find_slot(capacity, name, &slot)
               ? node_reports_recall(capacity, slot)
               : (struct node_report){0};
}
