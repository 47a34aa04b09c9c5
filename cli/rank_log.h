/* The log of one pod of one attempt: read once, or followed until the pod has ended. */
#pragma once

#include "cli/targets.h"

struct rank_log;

/* The strings are borrowed. */
struct rank_log_options {
    const char *pod;       /* NULL for all of the job's pods */
    const char *container; /* NULL for the main one */
    int64_t attempt;       /* 0 for the last */
    int64_t tail;          /* lines; negative for all */
    int64_t since;         /* a duration; 0 for all */
    bool has_timestamps;
    bool has_prefix; /* start each line with "[POD] " */
};

/* Prints what the log holds now. */
int rank_log_print(struct client *client, const struct target *job,
                   const struct rank_log_options *options, struct error *error);

/* Follows the log of `options->pod`. `settled` is called from the loop whenever a reading ends. */
struct rank_log *rank_log_create(struct client *client, const struct target *job,
                                 const struct rank_log_options *options,
                                 void (*settled)(void *context), void *context);
void rank_log_destroy(struct rank_log *log);

/* Starts or ends readings as need be. Call it every second or so while the manager answers.
 * `has_ended` says that the pod will write no more. */
void rank_log_advance(struct rank_log *log, bool has_ended);

bool rank_log_is_reading(const struct rank_log *log);
/* All of it has been printed, or it has been said why that cannot be. */
bool rank_log_is_complete(const struct rank_log *log);
bool rank_log_has_failed(const struct rank_log *log);
