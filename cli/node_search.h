/* Reading the workers' nodes, for the list of them and for completion. */
#pragma once

#include "cli/client.h"

/* A member that is not set does not narrow it. */
struct node_search {
    const char *cluster;
    const char *part_of_name;
    bool only_troubled;
    bool with_reports; /* each node comes with its agent's last report of it */
};

/* A new array, in order of cluster and name. */
json_t *node_search_run(struct client *client, const struct node_search *search,
                        struct error *error);
/* If a request failed because there is no such cluster, has the error suggest a near name.
 * `cluster` may be NULL. */
void node_search_suggest_cluster(struct client *client, const char *cluster, struct error *error);
