/* Serves the dashboard's page on loopback, and lets that page, and nothing else, use the manager as
 * the user who started it. */
#pragma once

#include "common/kube/kube_client.h"

struct dashboard_server;

/* Port 0 takes a free one. `session` is what the page reads at /session. It and `manager` must
 * outlive the server. */
struct dashboard_server *dashboard_server_create(struct kube_client *manager, const json_t *session,
                                                 int port, struct error *error);
/* Accepts NULL. */
void dashboard_server_destroy(struct dashboard_server *server);

/* The page's address with the secret in it, for the caller to free(). */
char *dashboard_server_link(const struct dashboard_server *server);
