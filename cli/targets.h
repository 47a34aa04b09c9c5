/* The stored objects that a command line names: as NAME (a job of any kind), KIND/NAME or
 * KIND NAME, with a label selector, or with the files that they came from. */
#pragma once

#include "cli/client.h"

struct target {
    const struct kind *kind;
    json_t *object;  /* as last seen */
    char *reference; /* from kind_reference() */
    char *path;
    bool is_gone; /* set by a watcher */
};

/* Start from `SCOPED(targets_release) struct target_list targets = {0};`. */
struct target_list {
    struct target *items;
    size_t count;
    size_t capacity;
    bool skips_missing; /* set before searching, if a name need not exist */
    bool needs_jobs;    /* set before searching, to refuse other kinds */
};

extern const struct option_entry targets_selector_options[];

/* Fetches all that the words, -l or -f name. A name that fits jobs of several kinds is an error.
 * Returns 0, -1 or COMMAND_MISUSED. */
int targets_find(struct target_list *targets, struct client *client,
                 const struct arguments *arguments, struct error *error);
/* The same for commands that work on exactly one job. */
int targets_find_job(struct target_list *targets, struct client *client,
                     const struct arguments *arguments, struct error *error);

/* Shares the object. The result is valid until the next addition. */
struct target *targets_add(struct target_list *targets, const struct kind *kind, json_t *object);
/* A new array. */
json_t *targets_objects(const struct target_list *targets);
void targets_release(struct target_list *targets);

const char *target_name(const struct target *target);
const char *target_namespace(const struct target *target);
const char *target_uid(const struct target *target);

/* A job's state, attempts and pods; see details_describe_job(). New reference. */
json_t *target_details(struct client *client, const struct target *target, struct error *error);
