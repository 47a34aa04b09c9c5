/* Each node's standing. A node is suspect when the evidence of failed attempts says so, and
 * excluded when an admin does. The scheduler is told of both.
 *
 * A function here that changes something does so in the open transaction. If it fails, the caller
 * must store_abandon() that. */
#pragma once

#include "manager/clusters/clusters.h"
#include "manager/store/standing_table.h"

enum {
    NODES_MOST_ACCUSED = 1000 /* nodes of one cluster whose evidence is kept */
};

struct nodes;

/* Reads the standings, and from then on follows the stream and the deletion of clusters. */
struct nodes *nodes_create(struct jobs *jobs, const struct clusters *clusters, struct error *error);
/* Accepts NULL. */
void nodes_destroy(struct nodes *nodes);

/* A node with no evidence and no exclusion has no row. One is valid until anything is written. The
 * second gives the row whose name comes next, from "". Both give NULL if there is none. */
const struct standing_row *nodes_find(const struct nodes *nodes, const char *cluster,
                                      const char *node);
const struct standing_row *nodes_next(const struct nodes *nodes, const char *cluster,
                                      const char *node);

/* `row` may be NULL. */
static inline enum scheduler_node_standing nodes_standing_of(const struct standing_row *row)
{
    if (row && row->excluded_at != CLOCK_NEVER)
        return SCHEDULER_NODE_EXCLUDED;
    return row && row->suspect_since != CLOCK_NEVER ? SCHEDULER_NODE_SUSPECT
                                                    : SCHEDULER_NODE_TRUSTED;
}

struct node_counts {
    int64_t suspect;
    int64_t excluded;
    int64_t spared; /* those that would be suspect, but for the cap */
};

struct node_counts nodes_count(const struct nodes *nodes, const char *cluster);

/* Keeps new attempts off the node, which need not be known. `reason` may be "". */
int nodes_exclude(struct nodes *nodes, const char *cluster, const char *node, const char *user,
                  const char *reason, struct error *error);
/* Drops its exclusion, its suspicion and the evidence. */
int nodes_include(struct nodes *nodes, const char *cluster, const char *node, struct error *error);

/* Gives a copy of the node's standing, even if it has none, for the caller to release. The second
 * takes that over, and undoes the rulings that have been made since. */
struct standing_row nodes_copy(const struct nodes *nodes, const char *cluster, const char *node);
int nodes_put_back(struct nodes *nodes, struct standing_row *copy, struct error *error);
