/* Reads YAML and JSON into JSON trees, the way kubectl does: YAML 1.1 scalars, keys turned into
 * strings, anchors and merge keys, and the last of two equal keys winning. The text may be UTF-8 or
 * UTF-16, with or without a byte order mark.
 *
 * Errors start with "NAME:LINE: ". Nesting past TREE_DEPTH_LIMIT, and aliases that expand to far
 * more than was written, are refused. Trees share no nodes, so they may be edited freely. */
#pragma once

#include "common/document/findings.h"
#include "common/document/tree.h"

struct yaml_value {
    json_t *tree;
    json_t *positions; /* for yaml_position_line() */
};

/* Called for each document that is not empty. Its members are borrowed. Returns 0 to go on. */
typedef int yaml_visitor(void *context, const struct yaml_value *document, struct error *error);

/* Visits each YAML document, or each value in a stream of JSON objects. Repeated keys are added to
 * `findings`, which may be NULL, as warnings. */
int yaml_read_each(const char *bytes, size_t length, const char *name, yaml_visitor *visit,
                   void *context, struct findings *findings, struct error *error);

/* The only document in the text; none, or more than one, is an error. New reference. */
json_t *yaml_read_one(const char *bytes, size_t length, const char *name, struct error *error);

/* The positions of the part of a document at a field path such as spec.containers[0].name or
 * metadata.labels[a.b/c], or of the nearest part around it that exists. Borrowed. */
json_t *yaml_position_find(const json_t *positions, const char *path);
/* The line on which that part starts, counting from 1. */
int yaml_position_line(const json_t *positions);
