/* Each queue's totals of past use, as of the last time that a span of its attempts ended. A queue
 * is known by a ClusterQueue's name, or by a LocalQueue's "namespace/name". */
#pragma once

#include "common/model/past_use.h"
#include "manager/store/store.h"

/* Each writes in the open transaction. The second deletes those from before a steady instant. */
int past_use_table_save(struct store *store, const char *queue, const struct past_use *use,
                        struct error *error);
int past_use_table_prune(struct store *store, int64_t instant, struct error *error);

/* `visit` takes over `use`, and must not write. */
int past_use_table_scan(struct store *store,
                        void (*visit)(void *context, const char *queue, struct past_use use),
                        void *context, struct error *error);
