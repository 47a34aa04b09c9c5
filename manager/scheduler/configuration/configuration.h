/* The configuration objects, and the queues, clusters and sets that are derived from them. An edit
 * only notes that something changed, so that a batch of edits costs one rebuild. What is derived
 * borrows from the objects, and must not be read between an edit and the rebuild. */
#pragma once

#include "manager/scheduler/configuration/local_queues.h"

struct configuration;

struct configuration *configuration_create(void);
void configuration_destroy(struct configuration *configuration);

void configuration_set_object(struct configuration *configuration, const json_t *object);
void configuration_remove_object(struct configuration *configuration, const json_t *object);
void configuration_set_fair_sharing(struct configuration *configuration, bool enabled);
/* See scheduler_set_calendar(). */
void configuration_set_date_offset(struct configuration *configuration, int64_t offset);
/* Tells the meters the time. A budget that this spends or renews counts as an edit. */
void configuration_set_time(struct configuration *configuration, int64_t now);

/* What the edits since the last rebuild may have changed. */
struct configuration_edits {
    bool any;
    bool fit; /* whether a job fits a queue that it was already in */
    bool priorities;
};

struct configuration_edits configuration_edits(const struct configuration *configuration);
/* True if the next rebuild frees the cluster, so that all its holdings must go first. */
bool configuration_will_forget(const struct configuration *configuration,
                               const struct capacity *cluster);
/* Costs in proportion to the objects, whatever the number of jobs. */
void configuration_rebuild(struct configuration *configuration);

/* Counts the rebuilds. */
uint64_t configuration_version(const struct configuration *configuration);
bool configuration_is_fair(const struct configuration *configuration);
int64_t configuration_date_offset(const struct configuration *configuration);
/* Whether the last rebuild found a cluster or queue draining that was not before. */
bool configuration_began_drain(const struct configuration *configuration);

struct settings *configuration_settings(const struct configuration *configuration);
struct queues *configuration_queues(const struct configuration *configuration);
struct local_queues *configuration_local_queues(const struct configuration *configuration);
const struct cluster_sets *configuration_sets(const struct configuration *configuration);
struct due_statuses *configuration_due(const struct configuration *configuration);
/* Of struct capacity, by name. */
const struct map *configuration_clusters(const struct configuration *configuration);
/* For a cluster that is about to change: makes it if it is missing, and its status due. */
struct capacity *configuration_touch_cluster(struct configuration *configuration, const char *name);
