/* Streams a pod's log from the API server. These are backend.h's log operations. */
#pragma once

#include "worker-agent/backend/backend.h"
#include "worker-agent/kubernetes/attempts.h"

/* Opens only pods that carry the stamp of the order's attempt. */
struct backend_log *pod_log_open(struct kube_client *client, const struct attempts *attempts,
                                 const struct order *order, struct backend_log_reader reader,
                                 struct error *error);
void pod_log_resume(struct backend_log *handle);
void pod_log_close(struct backend_log *handle);
