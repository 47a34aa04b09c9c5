/* What is done once at a start: getting to know the cluster, and installing CRDs. Each of these
 * functions that is given a client runs the loop. */
#pragma once

#include "manager/attach/upstream.h"

#define ATTACH_IN_CLUSTER "in-cluster"

/* `kubeconfig` is a path, or ATTACH_IN_CLUSTER. */
struct kube_client *setup_connect(struct event_base *loop, const char *kubeconfig,
                                  bool allow_insecure, struct error *error);

/* Learns which cluster this is, and whom it takes the client for. It changes nothing there. The
 * caller releases `facts`, also after a failure. */
int setup_identify(struct kube_client *client, struct upstream_facts *facts, struct error *error);
/* Installs the CRDs that the cluster lacks, and adds their versions to `facts`. */
int setup_install(struct kube_client *client, struct upstream_facts *facts, struct error *error);
