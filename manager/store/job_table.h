/* Unfinished jobs, and the shapes that they share. */
#pragma once

#include "common/document/tree.h"
#include "common/kube/names.h"
#include "manager/lifecycle/lifecycle.h"
#include "manager/store/store.h"

enum {
    SHAPE_DIGEST_SIZE = 33
};

struct job_row {
    int64_t id;
    struct lifecycle_job life;
    char shape[SHAPE_DIGEST_SIZE];
    char home[NAME_LABEL_LIMIT + 1]; /* the cluster that it prefers, or "" */
    json_t *avoided;                 /* owned by the row; may be NULL */
};

/* Returns 1 if found and 0 if not. */
int job_table_find(struct store *store, int64_t id, struct job_row *row, struct error *error);
int job_table_save(struct store *store, const struct job_row *row, struct error *error);
int job_table_delete(struct store *store, int64_t id, struct error *error);
/* In order of ID. The row is valid during the visit, which must not write. */
int job_table_scan(struct store *store,
                   int (*visit)(void *context, const struct job_row *row, struct error *error),
                   void *context, struct error *error);

int shape_table_insert(struct store *store, const char *digest, const char *text,
                       struct error *error);
int shape_table_delete(struct store *store, const char *digest, struct error *error);
/* A new reference. A missing shape is an error. */
json_t *shape_table_get(struct store *store, const char *digest, struct error *error);
