/* The attempts on a Kubernetes cluster: what was ordered, what was seen, and the requests that
 * close the gap between the two. */
#pragma once

#include "adapters/adapter.h"
#include "common/kube/kube_client.h"
#include "common/model/order.h"
#include "worker-agent/kubernetes/inventory.h"

struct attempts;

/* Pointers are borrowed, and must outlive the attempts. */
struct attempts_options {
    struct kube_client *client;
    struct inventory *inventory;
    const json_t *namespaces; /* where mirrors may be created; "*" for anywhere */
    const char *local_queue;  /* or NULL */
    /* The server is told to give up a create after this long. One whose answer was lost may take
     * effect until then, and for a margin after. */
    int64_t create_timeout;

    void *context;
    void (*changed)(void *context, const char *id);
};

/* The mirrors that one watch covers. */
struct mirror_scope {
    const struct adapter *adapter;
    const char *namespace; /* NULL for all */
};

struct attempts *attempts_create(const struct attempts_options *options);
void attempts_destroy(struct attempts *attempts);

/* As the operations of the same names in backend.h. */
void attempts_run(struct attempts *attempts, const struct order *order);
void attempts_stop(struct attempts *attempts, const struct order *order);
void attempts_remove(struct attempts *attempts, const struct order *order);
void attempts_resize(struct attempts *attempts, const struct order *order);
void attempts_abandon(struct attempts *attempts, const struct order *order);
void attempts_forget(struct attempts *attempts, const char *id);
void attempts_announce(struct attempts *attempts);
bool attempts_report(const struct attempts *attempts, const char *id, bool with_origin,
                     struct attempt_report *report);
bool attempts_hold_run_order(const struct attempts *attempts, const char *id);

/* News from the watches. */
void attempts_begin_list(struct attempts *attempts, struct mirror_scope scope);
void attempts_end_list(struct attempts *attempts, struct mirror_scope scope);
void attempts_mirror_seen(struct attempts *attempts, const json_t *mirror);
void attempts_mirror_left(struct attempts *attempts, const json_t *mirror);
void attempts_pods_changed(struct attempts *attempts, const char *id);

/* Call this every few seconds. It reads the mirrors that no watch is following, and may take
 * several turns of the loop to find them. */
void attempts_poll(struct attempts *attempts,
                   bool (*is_watched)(void *context, struct mirror_scope place), void *context);
/* While paused, no request starts. */
void attempts_set_paused(struct attempts *attempts, bool paused);

/* True if some attempt's pods may yet read this copy. */
bool attempts_use_copy(const struct attempts *attempts, const char *kind, const char *namespace,
                       const char *name);

/* NULL unless the attempt has a pod of this name. */
const struct member *attempts_find_pod(const struct attempts *attempts, const char *id,
                                       const char *name, const char **namespace);
