/* One run: people and faults for a while, then calm until all has come to rest. */
#pragma once

#include "tests/simulation/cluster/api_server.h"
#include "tests/simulation/deployment/manager_process.h"
#include "tests/simulation/sabotage.h"

enum setup {
    SETUP_PLAIN,
    SETUP_REQUEUE,   /* two of the queues have onClusterLost: Requeue */
    SETUP_RESTORE,   /* a backup is taken during the storm, and later restored */
    SETUP_ATTACHED,  /* the manager is attached to a third model cluster */
    SETUP_DATA_LOSS, /* the same, and it loses its data during the storm */
    SETUP_REPLICAS,  /* three replicas are attached */
    SETUPS
};

struct scenario {
    uint64_t seed;
    enum setup setup;
    void (*set_piece)(void); /* NULL for random jobs in a storm */
    /* With a number, counted from 1, that one commit meets this fate. */
    int commit;
    enum commit_fate fate;
    enum sabotage sabotage;
    const char *pretext;   /* see sabotage_begin() */
    const char *only_rule; /* see verdict_begin() */
    bool keeps_account;
};

struct outcome {
    const char *verdict; /* NULL if every rule held; valid until the next run */
    int commits;         /* since Ferry was set up */
};

struct outcome scenario_run(struct scenario scenario);

/* For set pieces. */
void scenario_pass_time(int64_t duration);
void scenario_fail_next_commit(void);
void scenario_back_up(void);
struct api_server *scenario_attached_cluster(void);
/* The manager is killed, and starts again on the backup, or if it is attached on nothing. */
void scenario_lose_data(void);
