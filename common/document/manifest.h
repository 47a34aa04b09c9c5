/* The Kubernetes objects in files, folders and standard input, each with where it came from. */
#pragma once

#include "common/document/findings.h"
#include "common/document/tree.h"

enum {
    MANIFEST_FILE_LIMIT = 64 * 1024 * 1024
};

struct manifest {
    json_t *object; /* has a kind and an apiVersion */
    char *file;
    json_t *positions;
};

/* Start from `SCOPED(manifest_list_release) struct manifest_list list = {0};`. */
struct manifest_list {
    struct manifest *items;
    size_t count;
    size_t capacity;
    struct findings findings;
};

/* Appends the objects at `path`: a file, "-" for standard input, or a folder, whose .json, .yaml
 * and .yml files are read in order of name. A List gives its items. */
int manifest_read(struct manifest_list *list, const char *path, bool recursive,
                  struct error *error);
/* The same for text in memory, which errors call `name`. */
int manifest_parse(struct manifest_list *list, const char *bytes, size_t length, const char *name,
                   struct error *error);
void manifest_list_release(struct manifest_list *list);

/* The line of the field at `path`, or of the nearest field around it; "" is the object itself. */
int manifest_line(const struct manifest *manifest, const char *path);

/* Puts "FILE:LINE: " in front of an error about this object, using its field if it has one.
 * Returns -1. */
int manifest_blame(const struct manifest *manifest, struct error *error);
