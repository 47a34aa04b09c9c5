/* How a cluster's nodes are kept. Private to this folder.
 *
 * Room is in one column for each resource, indexed by slot, so that looking through a thousand
 * nodes touches little memory. */
#pragma once

#include "common/base/map.h"
#include "manager/scheduler/nodes/capacity.h"
#include "manager/scheduler/nodes/slot_index.h"
#include "manager/scheduler/support/array.h"

/* The pods of one occupant on one node. */
struct presence {
    struct occupant *occupant;
    int64_t pods[ROOM_DRAINED]; /* by view; no attempt is in the later ones */
};

struct worker_node {
    char *name;
    uint32_t slot;
    bool growth;  /* stands for a node that an autoscaler could add */
    bool current; /* set since the cluster last went offline */
    bool swept;   /* absent, but its room and labels have yet to be cleared */
    size_t holdings;
    int64_t busy_until; /* the latest expected end of what it has held since it was last empty */
    int32_t placeholder_priority; /* the highest among its placeholders */
    json_t *labels;
    json_t *taints;
    struct host_ports ports; /* that the cluster's own pods take */
    ARRAY(struct presence) presences;
};

struct column {
    char *resource;
    bool is_device;          /* an extended resource, such as a GPU */
    tally *room[ROOM_VIEWS]; /* ROOM_NOW is negative on an overbooked node */
    /* The part of every view but ROOM_EMPTY that is taken by placeholders: pods of negative
     * priority, which give way to any pod that may preempt them. */
    tally *placeholders;
    tally total[ROOM_VIEWS]; /* over ready nodes */
};

/* The nodes that share one value of a label. */
struct domain {
    slot_list slots;
};

/* The nodes of one standing. */
struct node_group {
    struct map *names;        /* a set, which outlasts the nodes */
    struct slot_index *slots; /* of those that have one, all under the empty text */
};

struct capacity {
    struct capacity_facts facts;
    struct map *nodes;
    ARRAY(struct worker_node *) slots; /* NULL where vacant */
    ARRAY(uint8_t) states;             /* an enum node_state for each slot */
    ARRAY(uint32_t) vacant;
    ARRAY(uint32_t) swept;
    size_t tidied; /* how many of those have been freed */
    ARRAY(struct column *) columns;
    size_t column_length;
    struct occupants *occupants;
    bool views_swapped; /* the presences count ROOM_NOW and ROOM_STOPPED the other way round */

    struct map *labels; /* a struct slot_index for each key that some node has */
    struct slot_index *names;
    struct slot_index *taints; /* by the text of a node's whole list */
    struct map *taint_keys;    /* a set: of every taint that its nodes have had */
    struct map *levels;        /* see node_table_domains() */

    struct node_group suspect;
    struct node_group excluded;

    bool growth_stale;
    bool growth_redefined;
    ARRAY(int64_t) growth_counts; /* for each entry of the WorkerCluster's spec.autoscaling */
};

/* The node of that name, made absent if it is not known. node_table_drop_unused() undoes that. */
struct worker_node *node_table_use(struct capacity *cluster, const char *name);
void node_table_drop_unused(struct capacity *cluster, struct worker_node *node);
void node_table_set_state(struct capacity *cluster, const struct worker_node *node,
                          enum node_state state);
/* `report` is NULL for NODE_ABSENT. */
enum capacity_change node_table_update(struct capacity *cluster, struct worker_node *node,
                                       const struct node_report *report, enum node_state state);
void node_table_release(struct capacity *cluster);

/* NULL if no node ever had the resource. */
struct column *node_table_find_column(const struct capacity *cluster, const char *resource);
struct column *node_table_column(struct capacity *cluster, const char *resource);
void node_table_add_room(struct capacity *cluster, struct column *column, enum room_view view,
                         uint32_t slot, tally amount);

/* Takes out of `mask` the nodes that lack one of the labels. */
void node_table_keep_labelled(const struct capacity *cluster, const json_t *labels,
                              struct slot_mask mask);
/* From each value of the label to its struct domain, or NULL if no node has the label. Valid until
 * the nodes change. */
struct map *node_table_domains(struct capacity *cluster, const char *label, int64_t *work);
