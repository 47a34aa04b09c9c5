/* A container's variables, as a kubelet would work them out. A returned json_t is a new reference.
 */
#pragma once

#include "common/base/error.h"
#include "common/document/tree.h"

/* The few of our own variables that every job gets, and those in the comma-separated `extra`. */
json_t *environment_inherited(const char *extra, struct error *error);

struct environment_source {
    const json_t *pod;         /* with the metadata, spec and status that fieldRef reads */
    const json_t *allocatable; /* stands in for a missing limit */
    const json_t *copies;      /* the ConfigMaps and Secrets that came with the job */
    size_t budget;             /* how many more bytes expansion may produce; counts down */
};

/* The container's `envFrom` and `env`, as an object of strings. */
json_t *environment_of_container(struct environment_source *source, const json_t *container,
                                 struct error *error);

/* Replaces $(NAME), and $$ with $. A name that is not among `variables` is left as it is. */
json_t *environment_expand(struct environment_source *source, const json_t *variables,
                           const char *text, struct error *error);
