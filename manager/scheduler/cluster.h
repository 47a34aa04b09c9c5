/* One worker cluster as the scheduler sees it: its nodes, and the room on each.
 *
 * A node has a slot number, and room is kept in one column per resource, indexed by slot, so that
 * looking through a thousand nodes touches little memory. The nodes that an autoscaler could add
 * have slots too. */
#pragma once

#include <sys/queue.h>

#include "common/base/map.h"
#include "manager/scheduler/array.h"
#include "manager/scheduler/tally.h"

enum room_view {
    ROOM_NOW,
    ROOM_DRAINED, /* once every attempt has ended: what the agent reports as free */
    ROOM_EMPTY,   /* allocatable */
    ROOM_VIEWS
};

enum node_state {
    NODE_ABSENT, /* removed or not reported yet, but something may still be booked on it */
    NODE_DOWN,   /* unready or cordoned */
    NODE_READY,
    NODE_GROWABLE,
};

struct node {
    char *name;
    uint32_t slot;
    bool growth;  /* stands for a node that an autoscaler could add */
    bool current; /* set since the cluster last went offline */
    size_t holdings;
    int32_t placeholder_priority; /* the highest among its placeholders */
    json_t *labels;
    json_t *taints;
};

struct column {
    char *resource;
    tally *room[ROOM_VIEWS]; /* ROOM_NOW is negative on an overbooked node */
    /* The part of ROOM_NOW and ROOM_DRAINED that is taken by placeholders: pods of negative
     * priority, which give way to any pod that may preempt them. */
    tally *placeholders;
    tally total[ROOM_VIEWS]; /* over ready nodes */
};

/* The nodes that share one value of a label. */
struct domain {
    ARRAY(uint32_t) slots;
};

struct capacity {
    char *name;
    json_t *object;      /* its WorkerCluster, or NULL */
    json_t *labels;      /* of that object, with its name among them */
    json_t *description; /* from the agent, or NULL */
    bool online;
    bool cordoned;
    bool status_changed;
    bool growth_stale;

    json_t *taint_keys; /* a set: of every taint that its nodes have had */
    struct map *nodes;
    ARRAY(struct node *) slots; /* NULL where vacant */
    ARRAY(uint8_t) states;      /* an enum node_state for each slot */
    ARRAY(uint32_t) vacant;
    ARRAY(struct column *) columns;
    size_t column_length;
    size_t state_counts[NODE_GROWABLE + 1];
    struct map *verdicts; /* caches, dropped when a node's labels or taints change */
    struct map *levels;

    LIST_HEAD(, scheduler_attempt) attempts;
    LIST_HEAD(, scheduler_attempt) stopping; /* those that are no longer in `attempts` */
    size_t attempt_count;
};

/* What a report changed, from least to most far-reaching. */
enum cluster_change {
    CLUSTER_NO_GAIN,
    CLUSTER_MORE_ROOM,
    CLUSTER_NEW_LAYOUT
};

struct capacity *capacity_create(const char *name);
void capacity_destroy(void *cluster);

/* `object` may be NULL. */
void capacity_set_object(struct capacity *cluster, const json_t *object);
enum cluster_change capacity_set_node(struct capacity *cluster, const json_t *report);
void capacity_remove_node(struct capacity *cluster, const char *name);
/* Brings the growable nodes in line with the declared limits and the nodes that exist. */
void capacity_refresh_growth(struct capacity *cluster);

/* True if the cluster's agent takes jobs in that namespace. */
bool capacity_allows_namespace(const struct capacity *cluster, const char *namespace);

/* The node of that name, made absent if it is not known. capacity_drop_unused() undoes that. */
struct node *capacity_node(struct capacity *cluster, const char *name);
void capacity_drop_unused(struct capacity *cluster, struct node *node);

/* NULL if no node ever had the resource. */
struct column *capacity_find_column(const struct capacity *cluster, const char *resource);
struct column *capacity_column(struct capacity *cluster, const char *resource);
void capacity_add_room(struct capacity *cluster, struct column *column, enum room_view view,
                       uint32_t slot, tally amount);

/* A byte for each slot, zero at first, in which callers note which nodes suit the pods that `key`
 * describes. Valid until the nodes change or capacity_trim_caches() is called. */
uint8_t *capacity_verdicts(struct capacity *cluster, const char *key);
/* From each value of the label to its struct domain. Valid for as long. */
struct map *capacity_domains(struct capacity *cluster, const char *label);
void capacity_trim_caches(struct capacity *cluster);
