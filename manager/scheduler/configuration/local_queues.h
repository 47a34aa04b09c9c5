/* LocalQueues, and what is counted in each. One exists while it has an object or is in use. */
#pragma once

#include "manager/scheduler/configuration/queues.h"

struct local_queues;
struct local_queue;

struct local_queues *local_queues_create(const struct settings *settings, struct queues *queues,
                                         struct due_statuses *due);
/* Every use must have ended. */
void local_queues_destroy(struct local_queues *locals);
/* Reads the objects afresh, and moves the counts of waiting jobs to the right ClusterQueues. */
void local_queues_rebuild(struct local_queues *locals);

/* Of struct local_queue, by "namespace/name": those that have an object. */
const struct map *local_queues_defined(const struct local_queues *locals);

/* Makes it if it is missing. Each use ends with local_queue_let_go(). */
struct local_queue *local_queues_use(struct local_queues *locals, const char *namespace,
                                     const char *name);
void local_queue_let_go(struct local_queue *local);

struct local_queue_facts {
    char *key;            /* "namespace/name" */
    const json_t *object; /* NULL if there is none, and then so is `queue` */
    struct queue *queue;
    char *problem; /* why it admits nothing, or NULL */
    double weight;
    bool held;
    bool draining;
    struct job_counts counts;
    struct account *usage; /* only its quotas' usage has a meaning */
    struct meter *meter;
};

const struct local_queue_facts *local_queue_facts(const struct local_queue *local);
const char *local_queue_name(const struct local_queue *local);
/* Its decayed past use over its weight, with a penalty for each job that it has placed; infinite
 * for a weight of zero. Where a ClusterQueue is `by_past_use`, the lower goes first. It rises when
 * the LocalQueue is charged, falls when it gives back, and otherwise drifts with `now`. */
double local_queue_past_use(const struct local_queue *local, int64_t now);
/* Counts part of an attempt's charge, in the LocalQueue and in the meter of the ClusterQueue that
 * admitted the attempt. A negative amount gives back. */
void local_queue_charge(struct local_queue *local, const struct queue *admitted_by,
                        const struct quota *quota, tally amount);
/* Waiting jobs count in its ClusterQueue as well. Attempts do not, since they stay with the
 * ClusterQueue that admitted them. */
void local_queue_count(struct local_queue *local, int64_t waiting, int64_t attempts);
