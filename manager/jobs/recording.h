/* The rule "record, then order", for an attached manager.
 *
 * When a job is placed, resized, stopped, requeued or finished, its record (see record.h) becomes
 * due. Its orders wait until the origin on the cluster has that record, or for a finished job its
 * final status. So whatever an agent has been told, the next leader can read.
 *
 * Nothing is ever due on a manager that is not attached. */
#pragma once

#include "manager/jobs/jobs.h"

/* Returns 1 if the data is that of a manager which writes records. */
int recording_has_begun(struct store *store, struct error *error);

bool recording_is_due(const struct jobs *jobs, int64_t origin_id);

struct recording_backlog {
    size_t count;       /* of the jobs whose records are due */
    int64_t oldest_age; /* for how long one has been; 0 if none is */
};

struct recording_backlog recording_backlog(const struct jobs *jobs);
/* The IDs of their origins. The caller frees the array. */
int64_t *recording_list_due(const struct jobs *jobs, size_t *count);

/* Start from `SCOPED(due_record_release) struct due_record due = {0};`. */
struct due_record {
    bool is_due;
    bool is_durable; /* it must not be written to the cluster until it is */
    /* NULL for a job that is not to have one: it has finished and is not charged, or its only
     * placement was called off. */
    char *text;
};

void due_record_release(struct due_record *due);
int recording_read_due(struct jobs *jobs, int64_t origin_id, struct due_record *due,
                       struct error *error);

/* How a record that the cluster has stands to the store's. */
enum record_standing {
    RECORD_KNOWN, /* it is the one that is due, or the one that is settled */
    RECORD_UNKNOWN,
    RECORD_OF_LATER_ATTEMPT /* it is unknown, and names an attempt after the settled one's */
};

int recording_compare(struct jobs *jobs, int64_t origin_id, const json_t *record,
                      enum record_standing *standing, struct error *error);

/* The cluster has this record, so an order may follow it at any time. Call it in the transaction
 * that stores any other sign of having seen it. */
int recording_settle(struct jobs *jobs, int64_t origin_id, const json_t *record,
                     struct error *error);
/* The cluster has what is due, and no other replica can have become the leader before it did. The
 * job's orders may leave. */
int recording_confirm(struct jobs *jobs, int64_t origin_id, struct error *error);
/* The cluster has lost the job's record, or has one that is overruled. */
int recording_repeat(struct jobs *jobs, int64_t origin_id, struct error *error);

/* The rest is for this folder. */

struct recording *recording_create(struct jobs *jobs);
void recording_destroy(struct recording *recording);
/* Call it once the jobs are loaded. Those that an earlier release placed get their records. */
int recording_load(struct recording *recording, struct error *error);
/* Makes the record of a job as it now stands due. `attempt` is its latest. */
int recording_renew(struct jobs *jobs, const struct job_row *job, const struct attempt_row *attempt,
                    struct error *error);
int recording_replace(struct jobs *jobs, int64_t origin_id, const json_t *record,
                      struct error *error);
/* Drops what is due, and lets the job's orders go. `forgets` also drops what is settled. */
int recording_drop(struct jobs *jobs, int64_t origin_id, bool forgets, struct error *error);
