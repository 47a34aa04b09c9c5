/* The truth about each job, attempt and cluster, which the referee's parts judge Ferry by. People
 * write down what they ask for, and the referee what it sees. Times are world_elapsed(). */
#pragma once

#include "common/base/map.h"
#include "tests/simulation/deployment/plan.h"

#define LONG_AGO INT64_MIN

/* People number their edits to an object in this annotation. */
#define RECORDS_EDIT "simulation/edit"

/* A hold or a drain. It may be in force from when someone asks for it until the manager shows a
 * later edit. */
struct demand_to_stop {
    int edits;
    int last_asked; /* the edit that asked for it, or 0 */
    int shown;
    int64_t lifted_at;
};

struct job {
    /* Written by its user. */
    const char *name;
    int queue;
    int priority;
    int pods; /* with more than one it is a PyTorchJob */
    int cpu_each;
    bool fails;
    int64_t duration;
    int64_t worker_overtime; /* how long the other pods go on after the master */
    int64_t time_limit;      /* 0 for none */
    int64_t submitted_at;
    const char *uid; /* once it has been accepted */
    int64_t accepted_at;
    struct demand_to_stop hold;
    int64_t resumed_at;
    bool deleting;

    /* Written by whoever meddles with its mirrors. */
    int interferences;

    /* Written by the referee. */
    const char *shown;     /* the state that the manager shows, or NULL */
    int64_t waited_until;  /* when the manager last may have had it Pending */
    const char *outcome;   /* the one that was shown */
    bool may_be_forgotten; /* it is younger than the backup that was restored */
    bool placed_in_backup;
    bool ran_out_of_time;
};

struct attempt {
    const char *id;
    struct job *job;
    int cluster;
    int64_t since; /* it was placed no earlier */

    /* On its cluster. */
    bool has_mirror;
    int64_t created_at; /* CLOCK_NEVER until then, as are the other times */
    int64_t bound_at;   /* all of its pods had nodes */
    int64_t removed_at;
    int64_t create_arrived_at; /* the last request to create it; 0 until then */
    int bound_pods;
    int live_pods;
    const char *outcome;
    int64_t finished_at;
    bool was_stopped; /* by its agent, before it finished */
    bool was_refused;
    bool was_deleted_by_another;
    bool was_suspended_by_another;

    /* Between the manager and the agent. */
    bool was_ordered_to_stop;
    int64_t removal_ordered_at;
    int64_t released_at;     /* the manager acknowledged that it is quiet */
    bool may_be_written_off; /* its cluster was lost under Requeue */
    bool may_be_unknown;     /* the manager has lost data that it was in */
    bool predates_data_loss;
    const char *reason; /* that the manager recorded for its stop */
    int64_t reason_at;
};

struct records {
    struct map *jobs;     /* by name */
    struct map *attempts; /* by ID */
    struct {
        struct demand_to_stop drain;
        int64_t lost_until; /* the last time at which it had been silent for PLAN_LOST_AFTER */
    } clusters[PLAN_CLUSTERS];
    struct demand_to_stop queue_drains[PLAN_QUEUES];
    bool requeues; /* the queues that may have onClusterLost: Requeue do */
    int64_t backup_at;
    int64_t data_lost_at; /* by a restore or otherwise; LONG_AGO if never */
    bool was_restored;
    bool manager_is_down;
    int64_t unclear_from;
    int64_t unclear_until;
};

extern struct records records;

void records_begin(bool requeues);
void records_end(void);

/* A new job of one pod with one CPU. */
struct job *records_add_job(void);
int records_cpu_of(const struct job *job);
const char *records_collection_of(const struct job *job); /* as a path */
const char *records_path_of(const struct job *job);
/* Adds it if it is new. */
struct attempt *records_attempt(const char *id, const char *job, int cluster);
/* True while it has live pods, or a mirror that may make some. */
bool records_is_live(const struct attempt *attempt);

/* Returns the number for the edit, as text. */
const char *records_edit(struct demand_to_stop *demand, bool asks_to_stop);
void records_edit_shown(struct demand_to_stop *demand, const char *number);
bool records_was_demanded(const struct demand_to_stop *demand, int64_t since);

/* The manager cannot show what it has decided until this time: it is frozen, say. */
void records_note_delay(int64_t until);
void records_note_manager(bool is_down);
/* The earliest time at which the manager can have decided what it shows now. */
int64_t records_decided_since(void);

/* The manager will start again on the backup, or on nothing. */
void records_note_data_loss(bool is_restore);
