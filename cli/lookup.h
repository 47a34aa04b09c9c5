/* The names that the manager has, for completion and for "did you mean". These are conveniences, so
 * a failure just gives fewer names. */
#pragma once

#include "cli/client.h"

/* The first few thousand names of a kind in a namespace, as a new array. A NULL kind stands for
 * every kind of job. */
json_t *lookup_names(struct client *client, const struct kind *kind, const char *namespace);

/* Ends the message of an error about a missing object with what the user may have meant: a near
 * name, the same name in another namespace, or a near namespace. Returns -1. */
int lookup_add_hint(struct client *client, const struct kind *kind, const char *namespace,
                    const char *name, struct error *error);

/* If there is no such namespace, a remark in brackets that says so. Otherwise "". To free(). */
char *lookup_namespace_hint(struct client *client, const char *namespace);

/* Warns if the value of a flag names no object of the kind, but is close to a name. */
void lookup_check_flag(struct client *client, const struct arguments *arguments, const char *flag,
                       const char *kind_word);
