/* A cluster's nodes and pods, in as little memory as reporting them takes. It does no I/O.
 *
 * Pods that carry an attempt's stamp form a group, which exists apart from any attempt. While an
 * attempt has claimed the group it reports those pods; until then they count as anybody's. So do,
 * even then, the pods of somebody's copy of the mirror (see adapters/lineage.h). */
#pragma once

#include <sys/queue.h>

#include "common/tree.h"
#include "common/worker_warnings.h"

struct inventory;

struct inventory_listener {
    void *context;
    void (*node_changed)(void *context, const char *name);
    void (*group_changed)(void *context, const char *attempt);
};

/* A stamped pod. */
struct member {
    char *name;
    char *uid;
    char *owner_kind; /* "" for none */
    char *report;     /* JSON, from pod_report() */
    bool live, succeeded;
    bool terminating; /* as in the agent protocol */
    bool deleting;    /* the user of the inventory may set this too */
    TAILQ_ENTRY(member) link;
};
TAILQ_HEAD(member_list, member);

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
/* The node as the agent protocol reports it, or NULL. New reference. */
json_t *inventory_node_report(const struct inventory *inventory, const char *name);

/* The attempt's pods, now and in future, until they are released. `place` has the apiVersion, kind,
 * namespace and name of its mirror, and is borrowed until then. */
struct member_list *inventory_claim(struct inventory *inventory, const char *attempt,
                                    const json_t *place);
void inventory_release(struct inventory *inventory, const char *attempt, const json_t *place);

/* True if an object with these labels and this owner, which may be NULL, has the stamp of a claimed
 * group but comes from another job. */
bool inventory_is_foreign(const struct inventory *inventory, const json_t *owner,
                          const json_t *labels);
/* The attempt whose stamp the pod with this UID has; "" if it comes from another job; or NULL. */
const char *inventory_attempt_of_pod(const struct inventory *inventory, const char *uid);
/* The warnings of a claimed group, for the caller to add to; otherwise NULL. */
struct worker_warnings *inventory_warnings(struct inventory *inventory, const char *namespace,
                                           const char *attempt);
/* Calls group_changed, if the attempt has claimed a group. */
void inventory_announce_group(const struct inventory *inventory, const char *attempt);
/* Sets `firstFailure` and `warnings` in the report of an attempt, which may be NULL. */
void inventory_add_findings(const struct inventory *inventory, const char *attempt, json_t *report);
