/* What unfinished jobs have finished, in the form that adapters/finished_work.h gives. */
#pragma once

#include "common/document/tree.h"
#include "manager/store/store.h"

#define WORK_ANYWHERE "" /* in place of a cluster's name */

/* The job's work, by the cluster on which it counts. New reference. */
json_t *work_table_read(struct store *store, int64_t job_id, struct error *error);
int work_table_save(struct store *store, int64_t job_id, const char *cluster, const json_t *work,
                    struct error *error);
int work_table_delete(struct store *store, int64_t job_id, struct error *error);
