/* The cluster's namespaces, and the ConfigMaps, Secrets, claims and service accounts in the
 * agent's. Only metadata is read: of the cluster's own, to report; and of Ferry's copies, to delete
 * once unused. */
#pragma once

#include "worker-agent/kubernetes/attempts.h"

struct holdings;

/* Pointers are borrowed, and must outlive the holdings. */
struct holdings_options {
    struct kube_client *client;
    const json_t *namespaces; /* "*" for all */

    void *context;
    /* The result of holdings_report() or holdings_are_listed() may have changed. */
    void (*changed)(void *context);
};

struct holdings *holdings_create(const struct holdings_options *options);
void holdings_destroy(struct holdings *holdings);

/* True once each kind has been listed, or may not be. */
bool holdings_are_listed(const struct holdings *holdings);
/* The `objects` of the cluster's description. New reference. */
json_t *holdings_report(const struct holdings *holdings);

/* Starts to delete the copies that no attempt uses. Call it only while every mirror is known. */
void holdings_sweep(struct holdings *holdings, const struct attempts *attempts);
