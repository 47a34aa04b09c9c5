/* The part of "ferry usage" that lists jobs. */
#pragma once

#include "cli/client.h"

/* Prints every page of the route at `path`. `output` is "csv", "json", "yaml" or NULL. */
int usage_print_jobs(struct client *client, const char *path, const char *output,
                     struct error *error);

/* Warns if the reply says that some of its range has been deleted. */
void usage_warn_if_incomplete(const json_t *reply);
