/* A job and an attempt, as they are in memory. Only this folder changes them. */
#pragma once

#include "common/model/order.h"
#include "manager/store/attempt_table.h"
#include "manager/store/job_table.h"

/* One that has not finished, or is finishing in the present change. */
struct job {
    struct job_row row;
    struct attempt *attempt; /* its present one; NULL while it waits */
};

struct attempt {
    struct attempt_row row;
    struct job *job; /* NULL unless it is the present attempt of an unfinished job */
    struct scheduler_attempt *charge; /* its quota and room; NULL once they are free */
    bool stuck;                       /* as the scheduler was last told of that charge */
    int64_t abandon_again; /* monotonic: when an order to abandon pods is next repeated */
};

/* What jobs need to know of a cluster. It is part of the cluster's one record, in manager/clusters.
 */
struct cluster_facts {
    char *name;
    int64_t start_timeout;
    int64_t finish_timeout;
    int64_t recovery_timeout;
    int64_t grace_limit;
    json_t *overrides;                 /* its WorkerCluster's, or NULL */
    struct cluster_report description; /* the last that its agent gave */
    bool online;                       /* its session is synced, and its agent can see it */
    bool heard;                        /* it has synced since the manager started */
};

/* What keeps the scheduler from trying the job, for the caller to free(); or NULL. `awaited` is its
 * awaited cluster, if it has one that is known. */
char *job_describe_gate(const struct job_row *job, const struct cluster_facts *awaited);

/* How many recoveries its manifest allows it. */
int64_t job_recovery_limit(const json_t *manifest);

struct stated_times job_stated_times(const json_t *manifest);
/* For its next attempt. `active_seconds` is its limit for one attempt, or negative for none. */
struct run_terms job_run_terms(struct stated_times times, int64_t time_used,
                               int64_t active_seconds);
/* CLOCK_NEVER for a negative number, and for one too large to matter. */
int64_t job_limit_of_seconds(int64_t seconds);

/* True while its cluster has something to do for it: it is charged, or has yet to be removed. */
bool attempt_is_owed(const struct attempt_row *attempt);
/* True while pods that a resize has taken from it are still charged. */
bool attempt_is_shrinking(const struct attempt_row *attempt);
/* True while it is charged, and is ending, shrinking, below its minimum or has a stranded pod. */
bool attempt_is_troubled(const struct attempt_row *attempt);
/* It borrows from the row. */
struct order_subject attempt_order_subject(const struct attempt_row *attempt);
