/* The checks of "ferry doctor" that are made from outside the manager. Each appends to an array of
 * findings; see common/model/checkup.h. */
#pragma once

#include "cli/client.h"
#include "common/model/checkup.h"

/* Opens the client, and returns whether that worked. */
bool doctor_check_connection(struct client *client, const struct arguments *arguments,
                             json_t *findings);

/* `clusters` and `tokens` are all the WorkerClusters and tokens. */
void doctor_check_clusters(const json_t *clusters, const json_t *tokens, json_t *findings);

/* `holdups` is from holdups_fetch(), or NULL. */
void doctor_check_holdups(const json_t *holdups, json_t *findings);

/* `facts` is the `attachment` of the manager's own check-up. */
void doctor_check_attachment(struct client *client, const json_t *facts, const json_t *clusters,
                             json_t *findings);
