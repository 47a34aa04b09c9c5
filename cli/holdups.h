/* The charges that are held up, as the manager lists them. docs/api.md describes the items. */
#pragma once

#include "cli/client.h"

/* A member that is NULL does not narrow the list. */
struct holdups_filter {
    const char *namespace;
    const char *name;
    const char *cluster;
    const char *queue;
};

/* A new array. A manager from before the route gives ERROR_NOT_FOUND. */
json_t *holdups_fetch(struct client *client, const struct holdups_filter *filter,
                      struct error *error);

/* Prints what holds up an attempt, and what that is still charged. Accepts NULL. */
void holdups_print(const json_t *holdup, const char *indent);
