/* The truth about each job, attempt and cluster, which the referee's parts judge Ferry by. People
 * write down what they ask for, and the referee what it sees. Times are world_elapsed(). */
#pragma once

#include "common/base/map.h"
#include "tests/simulation/cluster/kubelets.h"
#include "tests/simulation/deployment/plan.h"

#define LONG_AGO INT64_MIN

/* People number their edits to an object in this annotation. */
#define RECORDS_EDIT "simulation/edit"

enum {
    RECORDS_MOST_INTERFERENCES = 3 /* with one job; Ferry would give it up at the sixth */
};

/* A hold or a drain. It may be in force from when someone asks for it until the manager shows a
 * later edit. */
struct demand_to_stop {
    int edits;
    int last_asked; /* the edit that asked for it, or 0 */
    int shown;
    int64_t lifted_at;
};

enum job_form {
    FORM_PLAIN,   /* a Job of one pod, or a PyTorchJob with a master */
    FORM_ELASTIC, /* a PyTorchJob of workers alone, with an elasticPolicy */
    FORM_INDEXED, /* an Indexed Job, which is elastic if it has `fewest_pods` */
    FORM_STAGED   /* a JobSet of two Indexed Jobs, of which the second waits for the first */
};

struct job_kind {
    const char *api_version;
    const char *kind;
    const char *plural;
};

struct job {
    /* Written by its user. */
    const char *name;
    int queue;
    int priority;
    enum job_form form;
    int pods;
    int fewest_pods; /* these two are 0 for no other number than `pods` */
    int most_pods;
    int completions; /* of an Indexed Job, or of the first stage, all at once */
    int cpu_each;
    bool fails;
    bool replaces_pods; /* its operator does not give up at the first that fails */
    bool is_fragile;    /* see kubelets.h */
    int stubborn_for;   /* a grace period in seconds, all of which its pods take; or 0 */
    int max_recoveries;
    int64_t stall_timeout; /* 0 for none */
    int64_t duration;
    int64_t worker_overtime; /* how long the other pods go on after the master */
    int64_t time_limit;      /* 0 for none */
    int64_t submitted_at;
    const char *uid; /* once it has been accepted */
    int64_t accepted_at;
    struct demand_to_stop hold;
    int64_t resumed_at;
    bool deleting;

    /* Written by whoever meddles with its mirrors, or hangs its programs. */
    int interferences;

    /* Written by the referee. */
    const char *shown;     /* the state that the manager shows, or NULL */
    int64_t waited_until;  /* when the manager last may have had it Pending */
    const char *outcome;   /* the one that was shown */
    bool may_be_forgotten; /* it is younger than the backup that was restored */
    bool placed_in_backup;
    bool ran_out_of_time;
    bool has_rival_write;  /* a second leader has tried to write its origin */
    unsigned work_done[2]; /* by stage, a bit for each index whose program has done its work */
};

/* A state of affairs that comes and goes. */
struct spells {
    bool holds;
    bool has_held;
    int64_t first_began;
    int64_t began;
    int64_t longest; /* of those that are over */
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it is grouped by who knows what */
struct attempt {
    const char *id;
    struct job *job;
    int cluster;
    int64_t since;   /* it was placed no earlier */
    int64_t seen_at; /* and no later */

    /* On its cluster. */
    const json_t *mirror; /* as it last was */
    bool was_created_twice;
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
    unsigned nodes_used; /* a bit for each */
    bool had_incident;   /* a lost node, an eviction, or a failure on an unhealthy device */

    /* On its machines, whatever its cluster knows of that. */
    int programs;
    int writing_programs;
    int finished_programs;
    struct spells silence;
    bool has_failed_program;
    bool seems_at_fault;
    bool has_doubtful_exit; /* with 0, of a program that was told to end while its job went on */
    bool had_grace_cut;
    int64_t programs_counted_at;
    int64_t program_time; /* until then, summed over the programs */

    /* Between the manager and the agent. */
    bool was_ordered_to_stop;
    int64_t removal_ordered_at;
    int64_t released_at;     /* the manager acknowledged that it is quiet */
    bool may_be_written_off; /* its cluster was lost under Requeue */
    bool may_be_unknown;     /* the manager has lost data that it was in, and has no record */
    bool predates_data_loss;
    const char *reason; /* that the manager recorded for its stop */
    int64_t reason_at;
    int64_t end_shown_at;  /* by a leader whose history the present one has */
    bool may_lack_history; /* a leader took over that may not have had all of it */
    int64_t heard_at;      /* the manager last acknowledged a report on it */

    /* What the manager may have been told. */
    struct spells shortage; /* it is below its minimum */
    struct spells strandings[KUBELETS_LIMIT];
    unsigned forgotten_nodes; /* by an admin, while it had a pod stranded there */
    bool has_abandoned_pod;
    int64_t incident_heard_at; /* the first */
    /* What it was certainly told. */
    int told_live_pods;
    bool incident_was_told;
    bool failure_was_told;
    bool failure_was_explained; /* by an incident that it had heard of by then */

    /* What the manager has decided. */
    int charged_pods; /* -1 while that is not known */
    int largest_size;
    int size;
    int64_t generation;
    int64_t resized_since;     /* the last resize was decided no earlier */
    int64_t next_resize_since; /* nor can the next have been */
};

struct node_record {
    int64_t lost_until; /* CLOCK_NEVER while it is not ready */
    bool was_troubled;  /* so Ferry may have had cause to keep jobs off it */
    int open_forgets;   /* that an admin has asked for, and heard no answer to */
    /* An admin's exclusion was certainly in force between these, of which the first may be
     * CLOCK_NEVER. There is one at most. */
    int64_t excluded_from;
    int64_t excluded_until;
    bool is_for_exclusion;
    const struct job *first_to_fail;
    bool has_failed_several; /* jobs */
};

struct records {
    struct map *jobs;     /* by name */
    struct map *attempts; /* by ID */
    /* Sets of the IDs that a second leader has placed or resized, and that it has stopped. */
    struct map *rival_charges;
    struct map *rival_stops;
    struct {
        struct demand_to_stop drain;
        int64_t lost_until; /* the last time at which it had been silent for PLAN_LOST_AFTER */
        struct node_record nodes[KUBELETS_LIMIT];
    } clusters[PLAN_CLUSTERS];
    struct demand_to_stop queue_drains[PLAN_QUEUES];
    bool requeues;   /* the queues that may have onClusterLost: Requeue do */
    bool loses_data; /* at some time in this run, if only by a change of leader */
    bool restores;   /* that is by a restore */
    int64_t backup_at;
    int64_t data_lost_at; /* by a restore or otherwise; LONG_AGO if never */
    bool was_restored;
    bool manager_is_down;
    int64_t unclear_from;
    int64_t unclear_until;
};

extern struct records records;

void records_begin(bool requeues, bool loses_data, bool restores);
void records_end(void);

/* A new job of one pod with one CPU. */
struct job *records_add_job(void);
/* How many pods it may have at once. */
int records_fewest_pods(const struct job *job);
int records_most_pods(const struct job *job);
const struct job_kind *records_kind_of(const struct job *job);
const char *records_collection_of(const struct job *job); /* as a path */
const char *records_path_of(const struct job *job);
/* Adds it if it is new. */
struct attempt *records_attempt(const char *id, const char *job, int cluster);
/* True while it has live pods, or a mirror that may make some. */
bool records_is_live(const struct attempt *attempt);
/* The attempt whose stamp the pod has. */
struct attempt *records_attempt_of(const json_t *pod);

void records_set_spell(struct spells *spells, bool holds);
/* True if one has lasted this long. */
bool records_has_lasted(const struct spells *spells, int64_t duration);

/* Returns the number for the edit, as text. */
const char *records_edit(struct demand_to_stop *demand, bool asks_to_stop);
void records_edit_shown(struct demand_to_stop *demand, const char *number);
bool records_was_demanded(const struct demand_to_stop *demand, int64_t since);

/* The manager cannot show what it has decided until this time: it is frozen, say. */
void records_note_delay(int64_t until);
void records_note_manager(bool is_down);
/* The earliest time at which the manager can have decided what it shows now. */
int64_t records_decided_since(void);

/* The manager will go on from the backup, from a standby's copy, or from nothing. */
void records_note_data_loss(bool is_restore);
/* Its user asks for the job to be deleted, which takes its record with it. */
void records_note_deletion(struct job *job);
