#include "manager/scheduler/nodes/node_reports.h"

#include "common/base/text.h"
#include "manager/scheduler/nodes/node_table.h"

struct node_report node_reports_recall(const struct capacity *cluster, uint32_t slot)
{
    const struct worker_node *node = cluster->slots.items[slot];
    struct node_report report = {.name = text_copy(node->name),
                                 .labels = json_incref(node->labels),
                                 .taints = json_incref(node->taints),
                                 .allocatable = capacity_node_room(cluster, slot, ROOM_EMPTY),
                                 .free = capacity_node_room(cluster, slot, ROOM_DRAINED),
                                 .ready = capacity_node_state(cluster, slot) == NODE_READY};
    host_ports_add(&report.host_ports, &node->ports);
    return report;
}
