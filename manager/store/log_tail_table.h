/* The ends of failed and stopped pods' logs. */
#pragma once

#include "common/model/pod_status.h"
#include "manager/store/store.h"

struct log_tail_row {
    int64_t job_id;
    const char *attempt;
    const struct pod_status *pod;
    const char *text; /* NULL records that the worker could not give it */
};

/* Replaces the row of an earlier pod of that name. It stores nothing if the job has been deleted.
 */
int log_tail_table_save(struct store *store, const struct log_tail_row *row, struct error *error);
/* Leaves the job only as many of its newest rows as fit its allowance. */
int log_tail_table_prune(struct store *store, int64_t job_id, struct error *error);
int log_tail_table_delete(struct store *store, int64_t job_id, struct error *error);

/* Appends the pods in the attempt's rows, oldest first. Those that have a text are `log_kept`. */
int log_tail_table_pods(struct store *store, int64_t job_id, const char *attempt,
                        struct pod_list *pods, struct error *error);
/* Appends the text, if there is one. */
int log_tail_table_read(struct store *store, int64_t job_id, const char *attempt, const char *pod,
                        struct buffer *text, struct error *error);
