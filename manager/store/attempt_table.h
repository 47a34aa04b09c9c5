/* Attempts. They are rows of their own because they outlive their job. */
#pragma once

#include "common/document/tree.h"
#include "manager/lifecycle/lifecycle.h"
#include "manager/store/store.h"

enum {
    ATTEMPT_ID_SIZE = 25
};

/* The row owns all that it points to. Start from {0}. */
struct attempt_row {
    char id[ATTEMPT_ID_SIZE];
    int64_t job_id;
    int64_t number;
    char *api_version;
    char *kind;
    char *namespace;
    char *name;
    char *cluster;
    struct lifecycle_attempt life;
    char *reason;
    char *message;
    json_t *placement;
    json_t *pods;
    /* Each may be NULL. The migration that adds their columns describes them. */
    json_t *pod_counts;
    json_t *pods_collected;
    json_t *first_failure;
    json_t *warnings;
    /* Dropped from the database once the attempt is not charged: */
    json_t *status;
    json_t *status_before;
};

void attempt_row_release(struct attempt_row *row);

/* `payload` is JSON: what a run order carries, and is read only to send that again. */
int attempt_table_insert(struct store *store, const struct attempt_row *row, const char *payload,
                         struct error *error);
int attempt_table_update(struct store *store, const struct attempt_row *row, struct error *error);
/* Takes every charged attempt's mirror to have existed, so that none is created again. */
int attempt_table_mark_created(struct store *store, struct error *error);
/* Deletes the job's attempts that their clusters have removed. */
int attempt_table_delete_removed(struct store *store, int64_t job_id, struct error *error);

/* Each returns 1 if found and 0 if not. */
int attempt_table_find(struct store *store, const char *id, struct attempt_row *row,
                       struct error *error);
int attempt_table_find_number(struct store *store, int64_t job_id, int64_t number,
                              struct attempt_row *row, struct error *error);
/* Appends the payload, if there is one. */
int attempt_table_read_payload(struct store *store, const char *id, struct buffer *payload,
                               struct error *error);

/* Visits the charged attempts, with only their namespace, cluster and placement, and of their life
 * when they were placed, their progress and their cause. `visit` must not write. */
int attempt_table_scan_charged(struct store *store,
                               void (*visit)(void *context, const struct attempt_row *row),
                               void *context, struct error *error);

/* Each gives a new array of IDs, oldest first. */
json_t *attempt_table_of_job(struct store *store, int64_t job_id, struct error *error);
/* Those that are charged or have yet to be removed; a NULL `cluster` means every one. */
json_t *attempt_table_owed(struct store *store, const char *cluster, struct error *error);
json_t *attempt_table_due(struct store *store, int64_t now, int64_t limit, struct error *error);

int attempt_table_first_due(struct store *store, int64_t *due_at, struct error *error);
