/* Registering and reading worker clusters, for several commands. */
#pragma once

#include "cli/client.h"

struct cluster_registration {
    const char *name;
    json_t *labels;     /* to add, or NULL */
    const char *server; /* for the agent to dial; NULL for the client's own */
    /* PEM that the agent trusts; NULL for the client's, "" for the system's. */
    const char *authority;
    bool revokes_tokens; /* those that were issued before */
};

/* Makes sure that the WorkerCluster exists, and returns a new credential for its agent: the text of
 * a kubeconfig, for the caller to free(). */
char *cluster_register(struct client *client, const struct cluster_registration *registration,
                       struct error *error);

/* The path of a WorkerCluster, for the caller to free(). */
char *cluster_path(const char *name);
/* New reference. The error for a missing one suggests a near name. */
json_t *cluster_fetch(struct client *client, const char *name, struct error *error);
/* `patch` is a merge patch. */
int cluster_patch(struct client *client, const char *name, const json_t *patch,
                  struct error *error);
bool cluster_is_ready(const json_t *cluster);
