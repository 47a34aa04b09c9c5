/* The nodes that an autoscaler could add, for each pool that a WorkerCluster declares. */
#include <inttypes.h>
#include <stdlib.h>

#include "common/base/text.h"
#include "manager/scheduler/nodes/node_table.h"

#define OS_LABEL "kubernetes.io/os"

enum {
    GROWTH_LIMIT = 5000, /* growable nodes of one pool that are considered at a time */
    NODE_WORK = 500,
};

/* A node counts against a pool's limit if it has the pool's labels. */
static int64_t growth_left(const struct capacity *cluster, const json_t *pool)
{
    int64_t left = tree_integer(pool, 0, "maxNodes");
    struct slot_mask labelled = slot_mask_create(cluster->slots.count, true);
    node_table_keep_labelled(cluster, tree_get(pool, "labels"), labelled);
    for (uint32_t slot = 0; slot < cluster->slots.count; slot++) {
        enum node_state state = cluster->states.items[slot];
        left -= (state == NODE_READY || state == NODE_DOWN) && slot_mask_has(labelled, slot);
    }
    free(labelled.words);
    return (int64_t)tally_max(0, tally_min(left, GROWTH_LIMIT));
}

/* Every kubelet labels its node with its system, and an autoscaler takes that to be Linux. */
static struct node_report describe_new_node(const json_t *pool)
{
    struct node_report node = {.labels = json_object(),
                               .taints = json_incref(tree_get(pool, "taints")),
                               .allocatable = requests_decode(tree_get(pool, "allocatable")),
                               .free = requests_decode(tree_get(pool, "allocatable"))};
    tree_set_string(node.labels, "linux", OS_LABEL);
    json_object_update(node.labels, tree_get(pool, "labels"));
    return node;
}

/* No real node has a slash in its name. */
static char *name_new_node(const json_t *pool, int64_t number)
{
    return text_format("%s/%" PRId64, tree_string(pool, "name"), number);
}

static void resize_pool(struct capacity *cluster, const json_t *pool, int64_t *count, int64_t *work)
{
    int64_t wanted = growth_left(cluster, pool);
    SCOPED(node_report_release) struct node_report report = describe_new_node(pool);
    for (int64_t number = *count; number < wanted; number++) {
        SCOPED_FREE char *name = name_new_node(pool, number);
        struct worker_node *node = node_table_use(cluster, name);
        node->growth = node->current = true;
        node_table_update(cluster, node, &report, NODE_GROWABLE);
    }
    for (int64_t number = wanted; number < *count; number++) {
        SCOPED_FREE char *name = name_new_node(pool, number);
        capacity_remove_node(cluster, name);
    }
    *work += (int64_t)cluster->slots.count + NODE_WORK * imaxabs(wanted - *count);
    *count = wanted;
}

void capacity_refresh_growth(struct capacity *cluster, int64_t *work)
{
    if (!cluster->growth_stale)
        return;
    if (cluster->growth_redefined) {
        cluster->growth_counts.count = 0;
        MAP_EACH (struct worker_node, node, cluster->nodes)
            node->current = node->current && !node->growth;
    }
    TREE_EACH_ITEM (pool, tree_get(cluster->facts.object, "spec", "autoscaling")) {
        if (pool_index == cluster->growth_counts.count)
            ARRAY_ADD(cluster->growth_counts, 0);
        resize_pool(cluster, pool, &cluster->growth_counts.items[pool_index], work);
    }
    MAP_EACH (struct worker_node, node, cluster->growth_redefined ? cluster->nodes : NULL)
        if (node->growth && !node->current)
            capacity_remove_node(cluster, node->name);
    cluster->growth_stale = cluster->growth_redefined = false;
}
