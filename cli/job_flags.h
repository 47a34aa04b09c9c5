/* The flags with which "submit" changes the jobs in its files, or makes a job without a file. */
#pragma once

#include "cli/options.h"
#include "common/document/manifest.h"

extern const struct option_entry job_flags_options[];

/* True if there is any such flag, or a command after "--". */
bool job_flags_are_given(const struct arguments *arguments);

/* Adds a job that has nothing in it yet. */
int job_flags_add_blank_job(struct manifest_list *manifests, struct error *error);

/* Changes every job among the manifests. Returns 0, -1 or COMMAND_MISUSED. */
int job_flags_apply(struct manifest_list *manifests, const struct arguments *arguments,
                    struct error *error);
