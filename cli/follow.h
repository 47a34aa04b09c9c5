/* Follows jobs to their end: through waits, re-runs and outages of the manager. Logs go to standard
 * output, and remarks to standard error. */
#pragma once

#include "cli/rank_log.h"

struct follow_options {
    /* Its attempt is the first one to show, and its tail and since apply to that one alone. */
    struct rank_log_options logs;
    bool stays_with_attempt; /* end with that attempt instead of with the job */
    bool judges_outcome;     /* tell of each step, and fail unless every job succeeds */
};

/* Returns an exit code, or -1. The client's loop must catch signals. */
int follow_jobs(struct client *client, struct target_list *jobs,
                const struct follow_options *options, struct error *error);
