/* What is remembered of each cluster whose agent has ever connected. */
#pragma once

#include "manager/store/store.h"

struct cluster_row {
    char identity[256];
    int64_t last_heard;
};

/* Returns 1 if found and 0 if not. */
int cluster_table_find(struct store *store, const char *name, struct cluster_row *row,
                       struct error *error);
int cluster_table_save(struct store *store, const char *name, const struct cluster_row *row,
                       struct error *error);
int cluster_table_delete(struct store *store, const char *name, struct error *error);

/* Whether a deleted cluster's attempts are still being written off. The first returns 1 if so.
 * Saving a new pin ends that, so it never applies to a later cluster of the same name. */
int cluster_table_is_forgetting(struct store *store, const char *name, struct error *error);
int cluster_table_set_forgetting(struct store *store, const char *name, bool forgets,
                                 struct error *error);

/* Visit each cluster that has a pin, and each that is being forgotten. A visit must not write. */
int cluster_table_scan(struct store *store,
                       void (*visit)(void *context, const char *name, const char *identity),
                       void *context, struct error *error);
int cluster_table_scan_forgetting(struct store *store,
                                  void (*visit)(void *context, const char *name), void *context,
                                  struct error *error);
