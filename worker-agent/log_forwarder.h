/* Carries pods' logs from a backend to the manager for one session, no faster than they are read.
 */
#pragma once

#include "common/kube/kube_client.h"
#include "worker-agent/backend/backend.h"

struct log_forwarder;

/* Borrows the backend and the session's client. Logs get connections of their own, so that they
 * never take the one that reports use. */
struct log_forwarder *log_forwarder_create(struct backend *backend, struct kube_client *client,
                                           const char *session_path);
/* Drops every log in progress. Accepts NULL. */
void log_forwarder_destroy(struct log_forwarder *forwarder);

/* The orders `log` and `cancelLog`. */
void log_forwarder_start(struct log_forwarder *forwarder, const struct order *order);
void log_forwarder_cancel(struct log_forwarder *forwarder, const struct order *order);
