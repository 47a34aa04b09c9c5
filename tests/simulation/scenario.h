/* One run: people and faults for a while, then calm until all has come to rest. */
#pragma once

#include "tests/simulation/manager_process.h"
#include "tests/simulation/sabotage.h"

enum weather {
    WEATHER_CALM, /* the set piece */
    WEATHER_STORM,
    WEATHER_REQUEUE,   /* a storm, with onClusterLost: Requeue for two of the queues */
    WEATHER_RESTORE,   /* a storm, with a backup and later a restore */
    WEATHER_ATTACHED,  /* a storm, with an attached manager */
    WEATHER_DATA_LOSS, /* the same, and the manager loses its data */
    WEATHERS
};

struct scenario {
    uint64_t seed;
    enum weather weather;
    /* With a number, counted from 1, that one commit meets this fate. */
    int commit;
    enum commit_fate fate;
    enum sabotage sabotage;
    bool keeps_account;
};

struct outcome {
    const char *verdict; /* NULL if every rule held; valid until the next run */
    int commits;         /* while people acted */
};

struct outcome scenario_run(struct scenario scenario);
