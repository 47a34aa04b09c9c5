/* Follows the cluster's Warning Events, and gives those about an attempt's mirror, its children or
 * its pods to the inventory. Nothing else depends on it, so it may lack the right to list them. */
#pragma once

#include "common/kube/kube_client.h"
#include "worker-agent/kubernetes/inventory.h"

struct event_watch;

/* `namespaces` are where to watch; "*" for everywhere. The client and the inventory, which should
 * know every attempt by now, must outlive it. */
struct event_watch *event_watch_create(struct kube_client *client, struct inventory *inventory,
                                       const json_t *namespaces);
/* Accepts NULL. */
void event_watch_destroy(struct event_watch *watch);
