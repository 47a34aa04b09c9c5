/* The kinds that a manager serves, as its discovery routes describe them. */
#pragma once

#include "cli/client.h"

/* Fills in the client's kinds. */
int kinds_discover(struct client *client, struct error *error);

/* The kind that a user means by a plural, singular, short or kind name in any case, with or without
 * ".group" or ".version.group" after it. NULL if there is none. */
const struct kind *kinds_find(const struct client *client, const char *word);
/* The same, with an error that suggests a near name. */
const struct kind *kinds_require(const struct client *client, const char *word,
                                 struct error *error);
/* The kind of a manifest. The error blames the field. */
const struct kind *kinds_of_object(const struct client *client, const json_t *object,
                                   struct error *error);

/* Every object of the kind that `word` names, in every namespace, as a new array. */
json_t *kinds_list(struct client *client, const char *word, struct error *error);

/* The path of a collection, or with `name` of an object, for the caller to free(). `namespace` is
 * ignored for a kind that has none, and NULL means all. */
char *kind_path(const struct kind *kind, const char *namespace, const char *name);
void kind_append_path(struct buffer *path, const struct kind *kind, const char *namespace,
                      const char *name);
/* "singular.group/name", as kubectl prints it. For the caller to free(). */
char *kind_reference(const struct kind *kind, const char *name);
