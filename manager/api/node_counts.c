/* How many of each cluster's nodes are suspect or excluded, for Prometheus and "ferry doctor". */
#include <inttypes.h>

#include "common/base/map.h"
#include "common/base/text.h"
#include "common/model/checkup.h"
#include "manager/api/handlers.h"
#include "manager/metrics/exposition.h"
#include "manager/nodes/nodes.h"

void node_counts_write_metrics(struct buffer *out, const struct core *core)
{
    static const char *const gauges[][2] = {
        {"ferry_cluster_suspect_nodes", "Its nodes on which different jobs keep failing first."},
        {"ferry_cluster_spared_nodes", "Its nodes that would be suspect, but for the cap."},
        {"ferry_cluster_excluded_nodes", "Its nodes that an admin has excluded."},
    };
    for (size_t index = 0; index < COUNT_OF(gauges); index++) {
        exposition_family(out, gauges[index][0], "gauge", gauges[index][1]);
        MAP_EACH (struct cluster, cluster, clusters_all(core->clusters)) {
            const struct node_counts counts = nodes_count(core->nodes, cluster->facts.name);
            const int64_t values[] = {counts.suspect, counts.spared, counts.excluded};
            if (cluster->declared)
                exposition_sample(out, gauges[index][0],
                                  EXPOSITION_LABELS("cluster", cluster->facts.name),
                                  (double)values[index]);
        }
    }
}

void node_counts_check_up(const struct core *core, json_t *findings)
{
    MAP_EACH (struct cluster, cluster, clusters_all(core->clusters)) {
        const char *name = cluster->facts.name;
        const struct node_counts counts = nodes_count(core->nodes, name);
        if (counts.suspect > 0)
            checkup_fix(checkup_add(findings, CHECKUP_CLUSTERS, CHECKUP_WARNING,
                                    "%s has %" PRId64
                                    " suspect node%s, on which different jobs keep failing first",
                                    name, counts.suspect, text_plural(counts.suspect)),
                        "`ferry node list %s --troubled` shows the evidence. After a repair, run "
                        "`ferry node include %s NODE`.",
                        name, name);
        if (counts.spared > 0)
            checkup_fix(checkup_add(findings, CHECKUP_CLUSTERS, CHECKUP_WARNING,
                                    "%s: jobs keep failing first on %" PRId64
                                    " node%s still in use, since suspicion may take no more of "
                                    "this cluster",
                                    name, counts.spared, text_plural(counts.spared)),
                        "`ferry node list %s --troubled` shows the evidence. `ferry node exclude "
                        "%s NODE` keeps jobs off a node, and `include` clears its record.",
                        name, name);
        if (counts.excluded > 0)
            checkup_add(findings, CHECKUP_CLUSTERS, CHECKUP_OK,
                        "%s: an admin has excluded %" PRId64 " node%s", name, counts.excluded,
                        text_plural(counts.excluded));
    }
}
