/* Unfinished jobs, the shapes that they share, and the reviews of them that are under way. */
#pragma once

#include "common/kube/names.h"
#include "common/model/shape.h"
#include "manager/lifecycle/lifecycle.h"
#include "manager/store/store.h"

enum {
    SHAPE_DIGEST_SIZE = 33
};

/* A cluster that has turned the job away. */
struct avoidance_row {
    char *cluster;
    char *reason;
    int64_t until;
    int64_t repeats;
    int64_t denials; /* in a row */
};

/* A node that has failed the job. */
struct avoided_node {
    char *cluster;
    char *node;
    int64_t until;
};

/* What a job's manifest says of its time, over all of its attempts. Each is 0 if it does not say.
 */
struct stated_times {
    int64_t declared;
    int64_t limit;
};

/* The row owns all that it points to. Start from {0}. */
struct job_row {
    int64_t id; /* an origin's first job takes the origin's ID */
    int64_t origin_id;
    struct lifecycle_job life;
    int64_t submitted_at; /* on the steady clock */
    struct stated_times times;
    char shape[SHAPE_DIGEST_SIZE];
    char home[NAME_LABEL_LIMIT + 1]; /* the cluster that it prefers, or "" */
    struct avoidance_row *avoidances;
    size_t avoidance_count;
    struct avoided_node *avoided_nodes; /* oldest first */
    size_t avoided_node_count;
    /* Its gates, besides the hold in `life`. Either may be NULL. */
    char *gate;            /* why it cannot be sized or mirrored */
    char *awaited_cluster; /* where it ran before the manager lost its data, until heard */
};

void job_row_release(struct job_row *row);
void job_row_forget_avoidances(struct job_row *row);

/* Returns 1 if found and 0 if not. */
int job_table_find(struct store *store, int64_t id, struct job_row *row, struct error *error);
int job_table_save(struct store *store, const struct job_row *row, struct error *error);
int job_table_delete(struct store *store, int64_t id, struct error *error);
/* In order of ID. The visit may take over the row, leaving {0}. It must not write. */
int job_table_scan(struct store *store,
                   int (*visit)(void *context, struct job_row *row, struct error *error),
                   void *context, struct error *error);

/* `text` is the encoded shape. */
int shape_table_insert(struct store *store, const char *digest, const char *text,
                       struct error *error);
int shape_table_delete(struct store *store, const char *digest, struct error *error);
/* A missing shape is an error. */
int shape_table_get(struct store *store, const char *digest, struct shape *shape,
                    struct error *error);

/* With no reasons, the row is deleted. */
int review_table_save(struct store *store, const char *namespace, unsigned reasons,
                      struct error *error);
int review_table_scan(struct store *store,
                      void (*visit)(void *context, const char *namespace, unsigned reasons),
                      void *context, struct error *error);
