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
