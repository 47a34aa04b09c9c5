/* A second, naive statement of the scheduler's rules, sharing no code with it. It recomputes
 * everything from a small world of plain integers. Each check gives NULL or the rule broken. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    RESOURCES = 2,
    FLAVORS = 2, /* each is a pool of nodes */
    POD_SETS = 2,
    LAST_SET = POD_SETS - 1,
    CLUSTERS = 3,
    NODES = 4,
    QUEUES = 5,
    ACCOUNTS = QUEUES + 3, /* the rest are cohorts */
    JOBS = 120,
    PODS = 16, /* the most in one pod set */
    NONE = -1,
};

struct world_node {
    int flavor;
    int size[RESOURCES];
    bool down;
    bool suspect;
    bool excluded;
};

struct world_cluster {
    bool online;
    bool cordoned;
    struct world_node nodes[NODES];
};

struct world_quota {
    int nominal;
    int borrowing_limit; /* or NONE */
    int lending_limit;
};

enum world_policy {
    POLICY_NEVER,
    POLICY_LOWER,
    POLICY_WIDER /* LowerOrNewerEqualPriority within a queue; Any within a cohort */
};

struct world_account {
    int parent; /* a later account, or NONE */
    struct world_quota quotas[FLAVORS][RESOURCES];
    int weight;
    bool strict;
    bool held;
    enum world_policy within;
    enum world_policy reclaim;
    bool preempts_to_borrow;
    int fungibility;
    int64_t minimum_run;
    unsigned clusters; /* a bit for each that serves it */
};

enum world_state {
    WORLD_ABSENT,
    WORLD_WAITING,
    WORLD_RUNNING,
    WORLD_STOPPING
};

struct world_job {
    enum world_state state;
    int queue;
    int priority;
    int request[RESOURCES]; /* of each pod */
    int count[POD_SETS];
    int minimum[POD_SETS]; /* below count only if it is elastic */
    bool in_turn;          /* its pod sets are in different stages */
    int growth_limit;      /* of the last pod set; 0 if it is never resized */
    bool goes_first;
    bool evicts_nobody; /* its preemptionPolicy is Never */
    int avoided;        /* cluster * NODES + node, or NONE */
    bool uses_doubted;  /* the referee works this out */

    int cluster;
    int flavor[POD_SETS];
    int charged[POD_SETS];
    int pods[POD_SETS][NODES];
    /* Of the last pod set. */
    int order[PODS]; /* the node of each pod; a shrink is expected to end the last first */
    int admitted;    /* the pods above this number are growth */
    int leaving;
    int64_t resize_at;
    unsigned barred; /* a bit for each node */
    bool has_released;
    bool stuck;
    int64_t placed_at;
    bool has_preempted;
    bool set_back; /* it was preempted after that */
    bool has_claim;
    int claims; /* how many it has had */
};

struct world {
    struct world_cluster clusters[CLUSTERS];
    struct world_account accounts[ACCOUNTS];
    struct world_job jobs[JOBS]; /* by ID, so the first is unused */
    bool fair;
    bool reserves;
    int64_t now;
};

/* After a job is recorded as running. `contested`: there may be preemptors' claims. */
const char *referee_check_placement(const struct world *world, int job, bool contested);
/* Before the victims are recorded as stopping. `alone`: nothing else is stopping or claimed. */
const char *referee_check_victims(const struct world *world, int job, const int *victims, int count,
                                  bool alone);
/* After the job is recorded as it now is. */
const char *referee_check_resize(const struct world *world, int job, const struct world_job *before,
                                 bool contested);
/* Ends pods of the last pod set, as a shrink is expected to. */
void referee_end_pods(struct world_job *job, int count);
/* When nothing is stopping, unless it is stuck, and the scheduler has no decision to make. */
const char *referee_check_idle(const struct world *world);
