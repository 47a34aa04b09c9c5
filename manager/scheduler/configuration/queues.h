/* ClusterQueues and their cohorts. A queue outlives its object for as long as something holds it,
 * so that deleting it and making it again loses no usage. */
#pragma once

#include "manager/scheduler/configuration/queue_meters.h"
#include "manager/scheduler/configuration/queue_rules.h"

struct queues;
struct queue;

struct queues *queues_create(const struct settings *settings, struct due_statuses *due);
void queues_destroy(struct queues *queues);
/* Reads every queue and cohort afresh, and frees the queues that have no object and no holder. */
void queues_rebuild(struct queues *queues, const struct cluster_sets *sets);

/* Each gives NULL if there is none. */
struct queue *queues_find(const struct queues *queues, const char *name);
const struct account *queues_find_cohort(const struct queues *queues, const char *name);
/* Of struct queue, by name. */
const struct map *queues_all(const struct queues *queues);

/* Those of the LocalQueues too. */
struct meters *queues_meters(const struct queues *queues);

/* Makes the queue if it is missing, and holds it. */
struct queue *queues_use(struct queues *queues, const char *name);
void queue_hold(struct queue *queue);
void queue_let_go(struct queue *queue);

const char *queue_name(const struct queue *queue);
const struct queue_rules *queue_rules(const struct queue *queue);
/* Its owner is the queue. */
struct account *queue_account(const struct queue *queue);
struct meter *queue_meter(const struct queue *queue);

/* Whether they are in one cohort tree, or the same. `other` may be NULL. */
bool queue_shares_quota(const struct queue *queue, const struct queue *other);

struct job_counts {
    size_t waiting;
    size_t attempts;
};

struct job_counts queue_counts(const struct queue *queue);
void queue_count(struct queue *queue, int64_t waiting, int64_t attempts);
