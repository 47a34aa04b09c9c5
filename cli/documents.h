/* The manifests that a command was given with -f. */
#pragma once

#include "cli/client.h"
#include "common/document/manifest.h"

extern const struct option_entry documents_options[];
extern const struct option_entry documents_validate_options[];

/* Reads every -f, and prints warnings. Returns 0, -1, or COMMAND_MISUSED if there is no -f. */
int documents_read(struct manifest_list *list, const struct arguments *arguments,
                   struct error *error);

/* Finds the manifest's kind, and gives it the client's namespace if it needs one and has none. */
const struct kind *documents_resolve(const struct client *client, const struct manifest *manifest,
                                     struct error *error);

/* As manifest_blame(), but it also finds the line of a field that the message calls unknown. */
int documents_blame(const struct manifest *manifest, struct error *error);
/* Prints each warning with the place in the manifest that it is about. */
void documents_warn(const struct manifest *manifest, const json_t *warnings);
