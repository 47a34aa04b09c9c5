/* Lists an attempt's live pods from the API server itself, for decisions that must not rest on a
 * watch, which may lag. The caller makes the requests. */
#pragma once

#include "common/kube/kube_client.h"
#include "worker-agent/kubernetes/pod_groups.h"

/* `page` is the last answer's `continue`, or NULL for the first. */
void live_pods_path(struct buffer *path, const char *namespace, const char *attempt,
                    const char *page);
/* NULL if the answer is a page of such a list, and otherwise why it is not. */
const char *live_pods_problem(const struct kube_reply *reply, const struct error *failure);
/* False for an item that has ended after all, or that comes from a copy of the mirror. */
bool live_pods_counts(const struct pod_groups *groups, const json_t *pod);
