/* A cluster's nodes and pods, in as little memory as reporting them takes. It does no I/O.
 *
 * A pod takes up its node's free room unless an attempt has claimed it (see pod_groups.h), in which
 * case that attempt reports it. */
#pragma once

#include "worker-agent/kubernetes/pod_groups.h"

struct inventory;

struct inventory_listener {
    void *context;
    void (*node_changed)(void *context, const char *name);
    void (*group_changed)(void *context, const char *attempt);
};

struct inventory *inventory_create(struct inventory_listener listener);
void inventory_destroy(struct inventory *inventory);

/* These have the form and meaning of a kube_informer's callbacks, with the inventory as context. */
void inventory_begin_nodes(void *context);
void inventory_put_node(void *context, json_t *object);
void inventory_end_nodes(void *context);
void inventory_delete_node(void *context, json_t *object);
void inventory_begin_pods(void *context);
void inventory_put_pod(void *context, json_t *object);
void inventory_end_pods(void *context);
void inventory_delete_pod(void *context, json_t *object);

/* Calls node_changed for every node. */
void inventory_announce(struct inventory *inventory);
/* As the operation `node` in backend.h. */
bool inventory_node_report(const struct inventory *inventory, const char *name,
                           struct node_report *report);

struct pod_groups *inventory_groups(const struct inventory *inventory);
/* NULL unless a stamped pod has this UID. */
const struct member *inventory_find_member(const struct inventory *inventory, const char *uid);
/* The attempt whose stamp the pod with this UID has; "" if it comes from another job; or NULL. */
const char *inventory_attempt_of_pod(const struct inventory *inventory, const char *uid);
