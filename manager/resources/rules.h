/* Small steps that the admission of several kinds is made of. */
#pragma once

#include "common/document/findings.h"
#include "common/document/tree.h"

/* Sets the string at the path unless something other than "" is there. */
#define rules_default(object, text, ...) rules_default_path(object, text, TREE_PATH(__VA_ARGS__))
/* Refuses a change to the value at the path. `old` is NULL on creation. */
#define rules_immutable(object, old, error, ...)                                                   \
    rules_immutable_path(object, old, TREE_PATH(__VA_ARGS__), error)

/* Refuses a list or map at `path` with more than `limit` entries. */
int rules_at_most(const json_t *collection, size_t limit, const char *path, struct error *error);
/* Refuses a list in which a string, or with `key` that member of an item, appears twice. */
int rules_unique(const json_t *list, const char *key, const char *path, struct error *error);

/* Moves a member of `object` to another name, if it is there. */
void rules_rename(json_t *object, const char *from, const char *to);

/* A `check` for fields.h: the value is a LabelSelector. */
int rules_check_selector(json_t *selector, const char *path, struct findings *findings,
                         struct error *error);

/* Warns of annotations under ferry.dev/ that are not among `known`, which ends with NULL. */
void rules_warn_of_unknown_annotations(const json_t *object, const char *const *known,
                                       struct findings *findings);

void rules_default_path(json_t *object, const char *text, const char *const *path);
int rules_immutable_path(const json_t *object, const json_t *old, const char *const *path,
                         struct error *error);
