/* The steps of a script that set up queues and clusters, and what reads the words of any step. */
#pragma once

#include "manager/scheduler/scheduler.h"

struct scenario_setup {
    struct scheduler *scheduler;
    json_t *queues; /* the ClusterQueues that were set, by name; NULL if none will be annotated */
};

/* False if the verb is not one of these steps. It may change `rest`. */
bool scenario_setup_step(const struct scenario_setup *setup, const char *verb, char *rest);

/* Both take the next word off `rest`, which is NULL after the last. */
const char *scenario_word(char **rest);
int scenario_number(char **rest);
/* Reads JSON that lacks its outer braces. Accepts NULL, and gives a new reference. */
json_t *scenario_members(const char *rest);
