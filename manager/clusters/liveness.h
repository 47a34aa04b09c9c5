/* What a cluster's silence, return or removal means for its attempts. A sweep goes through them a
 * few at a time, and marks each as stale or fresh, or writes it off. Private to this folder. */
#pragma once

#include "manager/clusters/clusters.h"

struct liveness;

/* `clusters` has each `struct cluster`, and is borrowed. */
struct liveness *liveness_create(struct jobs *jobs, const struct map *clusters);
void liveness_destroy(struct liveness *liveness);
/* Goes on with the clusters that were being forgotten. */
int liveness_load(struct liveness *liveness, struct error *error);

/* For a new cluster's record. The caller frees it. */
struct sweep *liveness_create_sweep(void);

/* Call it when a cluster's `synced` or its description has changed. It writes nothing. */
void liveness_update(struct liveness *liveness, struct cluster *cluster);

/* While agents are not let in, their silence means nothing. It counts afresh afterwards. */
void liveness_suspend(struct liveness *liveness, bool is_suspended);

/* Begins to write off all of its attempts, which a restart does not stop. */
int liveness_forget(struct liveness *liveness, struct cluster *cluster, struct error *error);
bool liveness_is_forgetting(const struct cluster *cluster);
