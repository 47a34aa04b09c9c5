/* The records of an attached manager's jobs; see manager/jobs/recording.h. */
#pragma once

#include "manager/store/store.h"

/* The row owns its texts, and either may be NULL. Start from {0}. */
struct record_row {
    bool is_due;   /* the cluster has yet to be found to have `wanted` */
    char *wanted;  /* while it is due */
    char *settled; /* the latest that an order may have followed */
};

void record_row_release(struct record_row *row);

/* Returns 1 if found and 0 if not. */
int record_table_find(struct store *store, int64_t origin_id, struct record_row *row,
                      struct error *error);
/* Each makes the row if there is none. The first makes it due, and the second leaves that alone. */
int record_table_want(struct store *store, int64_t origin_id, const char *wanted,
                      struct error *error);
int record_table_settle(struct store *store, int64_t origin_id, const char *settled,
                        struct error *error);
/* Makes it due no more. */
int record_table_confirm(struct store *store, int64_t origin_id, struct error *error);
int record_table_delete(struct store *store, int64_t origin_id, struct error *error);

/* In order of ID. The visit must not write. */
int record_table_scan_due(struct store *store, void (*visit)(void *context, int64_t origin_id),
                          void *context, struct error *error);
