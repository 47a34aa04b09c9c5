/* What one worker cluster has to offer: its nodes, and the room on each. The nodes that an
 * autoscaler could add count too. A node is known by its slot, a small number that it keeps for as
 * long as it exists or something holds room on it. */
#pragma once

#include "common/model/report.h"
#include "manager/scheduler/support/array.h"
#include "manager/scheduler/support/tally.h"

struct capacity;

typedef ARRAY(uint32_t) slot_list;

enum room_view {
    ROOM_NOW,
    ROOM_STOPPED, /* once the attempts that are stopping, and the pods that are leaving, have ended
                   */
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

/* What a report changed, from least to most far-reaching. */
enum capacity_change {
    CAPACITY_NO_GAIN,
    CAPACITY_MORE_ROOM,
    CAPACITY_NEW_LAYOUT
};

struct capacity_facts {
    char *name;
    json_t *object; /* its WorkerCluster, or NULL */
    json_t *labels; /* of that object, with its name among them */
    bool described;
    struct cluster_report description;
    bool online;
    bool nodes_known; /* it has reported all of them at some time */
    bool cordoned;    /* also while it is draining */
    bool draining;
    bool steers_pods;
    bool avoids_suspects;
    size_t attempts;
    size_t nodes[NODE_GROWABLE + 1]; /* how many are in each state */
};

struct capacity *capacity_create(const char *name);
void capacity_destroy(void *cluster);

const struct capacity_facts *capacity_facts(const struct capacity *cluster);
const char *capacity_name(const struct capacity *cluster);
bool capacity_runs_kind(const struct capacity *cluster, const char *kind);
bool capacity_allows_namespace(const struct capacity *cluster, const char *namespace);

/* `object` may be NULL. */
void capacity_set_object(struct capacity *cluster, const json_t *object);
/* False if that is no change. */
bool capacity_describe(struct capacity *cluster, const struct cluster_report *description);
void capacity_set_online(struct capacity *cluster, bool online);
void capacity_count_attempt(struct capacity *cluster, int change);

enum capacity_change capacity_set_node(struct capacity *cluster, const struct node_report *report);
void capacity_remove_node(struct capacity *cluster, const char *name);
/* Takes out of use the nodes that were not set since the cluster last went offline. False if there
 * are none. capacity_tidy() frees them. */
bool capacity_sweep_nodes(struct capacity *cluster);
/* Frees swept nodes until `*work` reaches `limit`. True once none is left. */
bool capacity_tidy(struct capacity *cluster, int64_t *work, int64_t limit);
/* Brings the growable nodes in line with the declared limits and the nodes that exist. */
void capacity_refresh_growth(struct capacity *cluster, int64_t *work);

/* The slots are the numbers below this. */
size_t capacity_count_slots(const struct capacity *cluster);
/* False if the node has none. */
bool capacity_find_slot(const struct capacity *cluster, const char *node, uint32_t *slot);
const char *capacity_node_name(const struct capacity *cluster, uint32_t slot);
/* "" if the node lacks it. */
const char *capacity_node_label(const struct capacity *cluster, uint32_t slot, const char *key);
enum node_state capacity_node_state(const struct capacity *cluster, uint32_t slot);
bool capacity_has_had_taint(const struct capacity *cluster, const char *key);

/* The resources that its nodes have had; NULL past the last. */
const char *capacity_resource_at(const struct capacity *cluster, size_t index);
/* Of each resource that the node has, for the caller to release. None is negative. */
struct requests capacity_node_room(const struct capacity *cluster, uint32_t slot,
                                   enum room_view view);
/* Over ready nodes. */
tally capacity_total(const struct capacity *cluster, const char *resource, enum room_view view);
/* Exchanges ROOM_NOW and ROOM_STOPPED, so that a search sees the cluster without the attempts that
 * are stopping. A second call undoes it, and must come before those attempts change. */
void capacity_swap_views(struct capacity *cluster);
