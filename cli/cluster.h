/* Registering worker clusters, which "ferry up" does too. */
#pragma once

#include "cli/client.h"

struct cluster_registration {
    const char *name;
    json_t *labels;     /* to add, or NULL */
    const char *server; /* for the agent to dial; NULL for the client's own */
    const char
        *authority;      /* PEM that the agent trusts; NULL for the client's, "" for the system's */
    bool revokes_tokens; /* those that were issued before */
};

/* Makes sure that the WorkerCluster exists, and returns a new credential for its agent: the text of
 * a kubeconfig, for the caller to free(). */
char *cluster_register(struct client *client, const struct cluster_registration *registration,
                       struct error *error);

/* The path of a WorkerCluster, for the caller to free(). */
char *cluster_path(const char *name);
bool cluster_is_ready(const json_t *cluster);
