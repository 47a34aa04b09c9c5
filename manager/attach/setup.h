/* What is done once at a start: tying the data to the cluster, and installing CRDs. */
#pragma once

#include "manager/attach/upstream.h"
#include "manager/objects/objects.h"

/* Runs the loop. The caller releases `facts`, also after a failure. */
int setup_cluster(struct kube_client *client, struct store *store, struct objects *objects,
                  struct upstream_facts *facts, struct error *error);

/* The secret in the webhook's path, for the caller to free(). It is made when the data is tied. */
char *setup_webhook_secret(struct store *store, struct error *error);

/* Refuses data that is tied to a cluster. */
int setup_check_untied(struct store *store, struct error *error);
