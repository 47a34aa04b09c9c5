/* The one ordered stream of what happens to jobs. All that follows from a job subscribes to it:
 * orders, the origin's status and Events, usage, metrics, Pods and Workloads. A subscriber never
 * changes a job.
 *
 * What a subscriber stores must stand or fall with the change. So it can hear of a change before it
 * is written, to see how things were; within its transaction, to write; and once that is on disk.
 */
#pragma once

#include "manager/jobs/job.h"
#include "manager/objects/owner.h"

struct stream;

/* One step of the lifecycle, as plain values. Members about an attempt are {0} if there is none. */
struct job_step {
    struct lifecycle_event event;
    struct lifecycle_effects effects;
    bool has_job;
    struct lifecycle_job job_before, job_after;
    struct lifecycle_attempt attempt_before, attempt_after;
    const char *cluster;
    const char *cluster_queue;
};

/* All that it points to is borrowed for the call. */
struct job_change {
    enum {
        JOB_ADDED,
        JOB_EDITED, /* its manifest was written */
        JOB_REMOVED,
        JOB_STEPPED,
        JOB_STALENESS,  /* its attempt's cluster has been lost, or has come back */
        JOB_WARNING,    /* nothing has changed, but its owner should know */
        JOB_RECHARGED,  /* its attempt's placement has changed: it was resized, or gave pods back */
        JOB_ABANDONING, /* its attempt has pods that are given up, and its agent is to be told */
        JOB_INHERITED,  /* it was set to what another leader knew; see inheritance.h */
        JOB_RECORDED,   /* the attempt's orders need wait no longer; see recording.h */
    } type;
    int64_t origin_id;
    const struct resource *resource; /* NULL if the kind is not served any more */
    const char *namespace;
    const char *name;
    const struct job *job;         /* NULL if it had finished or been deleted before */
    const struct attempt *attempt; /* may be NULL */
    const json_t *manifest;        /* the origin as it is stored, if that is at hand; or NULL */

    /* JOB_STEPPED */
    struct job_step step;
    bool shows;          /* more has changed than its pods and deadlines */
    const char *payload; /* of a new attempt's run order */

    /* JOB_RECHARGED: the placement as it was. It had been so since the attempt's `charged_since`,
     * which is moved on afterwards. */
    const struct placement *placement_before;

    /* JOB_INHERITED: the origin as the attached cluster has it, or NULL. The attempt may be one
     * that has ended. */
    const json_t *upstream;

    /* JOB_WARNING, and JOB_RECHARGED for a resize, where the reason is "Grown" or "Shrunk" */
    const char *reason;
    const char *message;
};

/* Any callback may be NULL. Subscribers are called in the order in which they subscribed. */
struct stream_subscriber {
    void *context;
    /* The store still has the job, its attempts and its logs as they were. It must not write. */
    void (*prepare)(void *context, const struct resource *resource, const char *namespace,
                    const char *name);
    /* The change has been written, in a transaction that a failure dooms. */
    int (*record)(void *context, const struct job_change *change, struct error *error);
    /* The step of an attempt is on disk. One that was rolled back never comes here. */
    void (*durable)(void *context, const struct job_step *step);
};

void stream_subscribe(struct stream *stream, struct stream_subscriber subscriber);
void stream_unsubscribe(struct stream *stream, const void *context);

/* The rest is for this folder. */

struct stream *stream_create(struct store *store);
void stream_destroy(struct stream *stream);

/* A change that is about an origin, or about an attempt and its job if it has one. */
struct job_change stream_change_of_origin(const struct object *origin, const struct job *job);
struct job_change stream_change_of_attempt(const struct attempt *attempt);
void stream_prepare(struct stream *stream, const struct job_change *change);
int stream_record(struct stream *stream, const struct job_change *change, struct error *error);
