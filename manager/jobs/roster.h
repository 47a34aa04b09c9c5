/* The unfinished jobs, and their places in the scheduler's queues.
 *
 * A placed job is in memory whole. There may be millions of waiting ones, so each of those is a
 * small entry, and its row is read only while someone has the job open. Private to this folder. */
#pragma once

#include "common/base/map.h"
#include "manager/jobs/job.h"
#include "manager/jobs/shapes.h"

struct roster;

/* `clusters` has each `struct cluster_facts` by name, and is borrowed. */
struct roster *roster_create(struct store *store, struct scheduler *scheduler,
                             struct shapes *shapes, const struct map *clusters);
/* Leaves its handles to the scheduler. No job may be open. */
void roster_destroy(struct roster *roster);

/* Enters a stored job, unless it is there already, and takes over the row. */
int roster_load(struct roster *roster, struct job_row *row, struct error *error);
/* Joins a job that has been loaded to its present attempt. */
void roster_join(struct job *job, struct attempt *attempt);
/* Drops a job from memory alone, so that it can be loaded again. */
void roster_forget(struct roster *roster, int64_t id);

/* Start from `SCOPED(roster_close) struct job *job = NULL;`. It stays NULL if the job has finished
 * or is gone. An open job stays valid, even if it is retired. */
int roster_open(struct roster *roster, int64_t id, struct job **job, struct error *error);
void roster_close(struct job **job);
/* Enters a new job, which is open, and is to be given a shape and saved. It takes over the row. */
struct job *roster_add(struct roster *roster, struct job_row *row);

/* Returns 1 if it differs from the one that the job had. The caller then saves the job. */
int roster_set_shape(struct job *job, const struct shape *shape, struct error *error);
const struct shared_shape *roster_shape(const struct job *job);
/* Has a placed job's shape read, so that it has a handle. */
int roster_read_shape(const struct job *job, struct error *error);
/* Takes the job out of its queue, so that saving it takes account of new gates and avoidances. */
void roster_dequeue(struct job *job);
/* Queues a Pending job afresh, since a gate that its row does not show has changed. */
void roster_requeue(struct job *job);
/* Stores the job, and has it queued if, and only if, it is Pending. */
int roster_save(struct job *job, struct error *error);
/* Removes a job that has finished or been deleted. */
int roster_retire(struct job *job, struct error *error);
/* The scheduler has placed the job, and so has taken it out of its queue. */
void roster_note_placed(struct roster *roster, int64_t id);

/* What is known of a job without opening it. Valid until a job next changes. */
struct roster_entry {
    int64_t id;
    struct shared_shape *shape;
    struct scheduler_job *queued; /* NULL unless it is Pending */
    enum job_state state;
    bool has_gate;
    bool awaits_cluster;
};

/* Each gives NULL if there is none. The second gives the one with the next higher ID. */
const struct roster_entry *roster_find(const struct roster *roster, int64_t id);
const struct roster_entry *roster_next(const struct roster *roster, int64_t id);
/* How many jobs have a gate, and how many await a cluster. */
size_t roster_count_gated(const struct roster *roster);
size_t roster_count_awaiting(const struct roster *roster);
