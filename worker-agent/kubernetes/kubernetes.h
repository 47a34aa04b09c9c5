/* The backend for a Kubernetes cluster: it creates mirrors there, and the cluster's own operators,
 * scheduler and kubelets run them. */
#pragma once

#include "worker-agent/backend/backend.h"

struct event_base;

/* Everything is copied. */
struct kubernetes_options {
    /* --kubeconfig. NULL for the pod's service account, or outside a pod kubectl's default. */
    const char *kubeconfig;
    /* --context. NULL for the current one. */
    const char *context;
    /* --allow-insecure-tls: accept a kubeconfig that turns certificate checks off. */
    bool allow_insecure;
    /* --namespace, repeated: where mirrors may be created. With none, "default". "*" for all. */
    const char *const *namespaces;
    size_t namespace_count;
    /* --local-queue: on a worker that runs Kueue, the LocalQueue that mirrors join. Or NULL. */
    const char *local_queue;
};

/* Fails only for bad options or an unusable kubeconfig. A cluster that cannot be reached is logged
 * and retried. */
struct backend *kubernetes_backend_create(struct event_base *loop,
                                          const struct kubernetes_options *options,
                                          struct error *error);
