/* One run: users and faults for a while, then calm until all has come to rest, then the checks. */
#pragma once

#include "tests/simulation/manager_process.h"
#include "tests/simulation/network.h"
#include "tests/simulation/referee.h"
#include "tests/simulation/sabotage.h"

struct scenario {
    uint64_t seed;
    int jobs;
    bool stormy; /* faults of every kind, by chance */
    /* With a number, counted from 1, that one commit meets this fate. */
    int commit;
    enum commit_fate fate;
    enum sabotage sabotage;
};

struct outcome {
    const char *verdict; /* NULL if every rule held; valid until the next run */
    int commits;
    int fates[COMMIT_FATES];
    int lost_mirrors;
    struct network_counts network;
    struct referee_counts referee;
};

/* world_account() then tells what happened. */
struct outcome scenario_run(struct scenario scenario);
