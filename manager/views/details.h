/* Answers questions about one job. Each json_t that is returned is a new reference, and a job that
 * does not exist is ERROR_NOT_FOUND. */
#pragma once

#include "manager/jobs/jobs.h"
#include "manager/store/attempt_table.h"

/* A stored job's state and history:
 *
 *   {"state": "Running", "message": "..", "demand": {..},
 *    "goodput": {..},                  see goodput_describe()
 *    "why": {..},                      while Pending; see scheduler_explain_job()
 *    "attempts": [{"id": "..", "number": 1, "cluster": "a", "state": "Running", "reason": "..",
 *                  "message": "..", "placedAt": "RFC 3339", "startedAt": "..", "endedAt": "..",
 *                  "notice": "..", "placement": {..}, "pods": [..], "holdup": {..}}]}
 *
 * Attempts are oldest first. One's state is Placed, Running, Stopping, Succeeded, Failed or
 * Stopped. It has "removed": true once its mirror has been ordered away. docs/api.md describes the
 * pods and the holdup. Without `sees_all`, it names no job of another namespace. */
json_t *details_describe_job(struct jobs *jobs, const struct resource *resource,
                             const char *namespace, const char *name, bool sees_all,
                             struct error *error);

/* What a job's Pods and Workload follow from. It owns all that it points to. Start from {0}. */
struct job_reading {
    json_t *job;
    json_t *related; /* as for adapter_demand() */
    bool has_attempt;
    struct attempt_row attempt; /* the last; its `pods` are as users are shown them */
};

void job_reading_release(struct job_reading *reading);

enum reading_moment {
    READING_AT_REST,
    /* Within the stream's `prepare`, when memory is ahead of the store. Reading a large attempt
     * from the store takes several times as long. */
    READING_BEFORE_CHANGE
};

/* Release the reading even if this fails. Of the attempt, it has only the ID, number, cluster,
 * life, reason, message, placement, pods and warnings. */
int details_read_job(struct jobs *jobs, const struct resource *resource, const char *namespace,
                     const char *name, enum reading_moment moment, struct job_reading *reading,
                     struct error *error);

/* What would happen to an admitted job if it were submitted; see scheduler_explain_shape(). */
json_t *details_forecast(struct jobs *jobs, const json_t *manifest, struct error *error);
