/* The pods on a cluster's nodes that keep other jobs' pods off them. Private to this folder.
 *
 * An occupant stands for all such pods that are alike, whatever their jobs, and lasts only while
 * something holds it. There may be as many as there are attempts, so unlike a column, one takes
 * memory only on the nodes where it is. */
#pragma once

#include "common/model/separation.h"
#include "manager/scheduler/nodes/capacity.h"

struct occupant;

struct occupants *occupants_create(void);
void occupants_destroy(struct occupants *occupants);

/* `key` is from separation_key(). Hold the result at once. */
struct occupant *occupants_find(struct capacity *cluster, const char *key);
void occupants_hold(struct occupant *occupant);
void occupants_release(struct capacity *cluster, struct occupant *occupant);
const char *occupant_key(const struct occupant *occupant);
const struct separation *occupant_separation(const struct occupant *occupant);

/* Puts pods on a node in one of the views that count attempts. A negative number takes them off. */
void occupants_add_pods(struct capacity *cluster, struct occupant *occupant, enum room_view view,
                        uint32_t slot, int64_t pods);

/* False for a plain machine, whose pods are processes that no scheduler keeps apart. */
bool occupants_matter(const struct capacity *cluster);

/* What keeps a pod off a node: one of its ports, or else anti-affinity. */
struct clash {
    bool found;
    const struct host_port *port;
};

/* One pod set, to be put to many nodes. Each occupant is compared with it only once. */
struct clash_test {
    const struct capacity *cluster;
    const struct separation *separation;
    enum room_view view;
    uint64_t number;
};

struct clash_test occupants_begin_test(const struct capacity *cluster,
                                       const struct separation *separation, enum room_view view);
struct clash occupants_find_clash(const struct clash_test *test, uint32_t slot, int64_t *work);
