/* Attempts. They are rows of their own because they outlive their job. */
#pragma once

#include "common/model/placement.h"
#include "common/model/report.h"
#include "manager/lifecycle/lifecycle.h"
#include "manager/store/store.h"

enum {
    ATTEMPT_ID_SIZE = 25
};

/* How many pods of a set succeeded and were deleted while the gang was still forming. */
struct collected_pods {
    char *pod_set;
    int64_t count;
};

/* An attempt is doubted until its cluster says whether it is still there. These are stored. */
enum attempt_doubt {
    DOUBT_NONE,
    DOUBT_UNSEEN,   /* it was adopted from an order, or another leader knew it better */
    DOUBT_RESTORED, /* it is from a backup, so if it has gone, its job may have finished */
};

/* The row owns all that it points to. Start from {0}. */
struct attempt_row {
    char id[ATTEMPT_ID_SIZE];
    enum attempt_doubt doubt;
    int64_t job_id;
    int64_t origin_id;
    int64_t number;
    char *api_version;
    char *kind;
    char *namespace;
    char *name;
    char *cluster;
    struct lifecycle_attempt life;
    char *reason; /* both are "" when there is nothing to say */
    char *message;
    struct placement placement;
    int64_t charged_since; /* on the steady clock: since when its charge has been what it is */
    int64_t stale_since; /* while its cluster is lost, the date of its last word; or CLOCK_NEVER */

    int64_t resized_at; /* on the steady clock: its last resize, or its confirmation; or 0 */
    int64_t confirmed_generation; /* of the last placement that its agent has carried out */

    struct pod_list pods;
    size_t short_set;  /* while it is below its minimum: the index of a pod set that is */
    bool no_more_pods; /* none can be created */
    bool pods_omitted; /* the list is not whole, and `pod_counts` has what is known of the rest */
    struct pod_counts pod_counts;
    struct collected_pods *collected;
    size_t collected_count;
    struct pod_failure *first_failure; /* or NULL */
    /* What the infrastructure last did to a pod, or NULL. With CAUSE_NODE_FAILURE or CAUSE_BROKEN,
     * it is what ended the attempt. */
    struct pod_failure *incident;
    int64_t incident_at; /* on the steady clock: when that was last seen to go on */
    struct worker_warnings warnings;
    /* Of the last report, while a repeat of that could change nothing. Otherwise "". */
    char report_digest[REPORT_DIGEST_SIZE];

    /* Operators' documents as text, or NULL. They are stored only while the attempt is charged. */
    char *status;        /* the mirror's */
    char *status_before; /* the origin's, when the attempt began */
};

void attempt_row_release(struct attempt_row *row);

int attempt_table_insert(struct store *store, const struct attempt_row *row, struct error *error);
/* The first stores all that can change but the placement and `charged_since`; the second, those. */
int attempt_table_update(struct store *store, const struct attempt_row *row, struct error *error);
int attempt_table_update_charge(struct store *store, const struct attempt_row *row,
                                int64_t charged_since, struct error *error);
/* For rows from a backup. Doubts every charged attempt, and takes its mirror to have existed, so
 * that none is created again. */
int attempt_table_doubt_all(struct store *store, struct error *error);
/* Makes it no job's, so that it stays until its time is up, whatever becomes of the job. */
int attempt_table_disown(struct store *store, const char *id, struct error *error);
int attempt_table_delete(struct store *store, const char *id, struct error *error);
/* Deletes the job's attempts that their clusters have removed. */
int attempt_table_delete_removed(struct store *store, int64_t job_id, struct error *error);

/* Each returns 1 if found and 0 if not. A negative `number` means the job's last. */
int attempt_table_find(struct store *store, const char *id, struct attempt_row *row,
                       struct error *error);
int attempt_table_find_number(struct store *store, int64_t job_id, int64_t number,
                              struct attempt_row *row, struct error *error);

/* Visits those that are charged or have yet to be removed. The visit may take over the row, leaving
 * {0}. It must not write. */
int attempt_table_scan_owed(struct store *store,
                            int (*visit)(void *context, struct attempt_row *row,
                                         struct error *error),
                            void *context, struct error *error);

/* Start from `SCOPED(attempt_ids_release) struct attempt_ids ids = {0};`. */
struct attempt_ids {
    char (*items)[ATTEMPT_ID_SIZE];
    size_t count;
    size_t capacity;
};

void attempt_ids_release(struct attempt_ids *ids);
/* Each appends IDs: in order of number, or of the time that is due. */
int attempt_table_of_job(struct store *store, int64_t job_id, struct attempt_ids *ids,
                         struct error *error);
int attempt_table_due(struct store *store, int64_t now, int64_t limit, struct attempt_ids *ids,
                      struct error *error);
int attempt_table_first_due(struct store *store, int64_t *due_at, struct error *error);

/* What the run order of a job's charged attempt carries; see run_payload_encode(). */
int payload_table_save(struct store *store, int64_t job_id, const char *payload,
                       struct error *error);
int payload_table_delete(struct store *store, int64_t job_id, struct error *error);
/* Appends it. A missing one is an error. */
int payload_table_read(struct store *store, int64_t job_id, struct buffer *payload,
                       struct error *error);
