/* One run of a kubeconfig's exec credential plugin, without blocking the loop. */
#pragma once

#include "common/kube/kubeconfig.h"

struct event_base;
struct kube_exec;

/* Gets either the `status` of the plugin's ExecCredential, or a failure. The run is freed after. */
typedef void kube_exec_callback(void *context, const json_t *status, const struct error *failure);

struct kube_exec *kube_exec_start(struct event_base *loop, const struct kubeconfig *config,
                                  kube_exec_callback *done, void *context, struct error *error);
/* Kills the plugin, with no callback. Accepts NULL. */
void kube_exec_cancel(struct kube_exec *run);
