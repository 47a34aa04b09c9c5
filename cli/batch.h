/* Writes a set of manifests to the manager, after checking every one of them with it. */
#pragma once

#include "cli/documents.h"
#include "cli/targets.h"

struct batch_options {
    bool creates_jobs; /* a job must be new, and may use generateName; all else is applied */
    bool is_dry_run;
    const char *validate; /* the value of --validate, or NULL */
    const char *output;   /* the value of -o, or NULL for a line about each object */
    FILE *progress;       /* where those lines go */
};

/* Namespaces go first and jobs last. Each object that was written is appended to `written`.
 * Returns 0, or COMMAND_FAILED once it has printed what went wrong. */
int batch_write(struct client *client, const struct manifest_list *manifests,
                const struct batch_options *options, struct target_list *written);

/* The merge patch that takes a live object to `desired`, and removes what was in `previous`, the
 * manifest applied before, but no longer is. `previous` may be NULL. New reference. */
json_t *batch_make_patch(const json_t *previous, const json_t *desired);
