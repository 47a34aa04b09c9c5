/* Small text files that travel inside a job, and appear in its pods' working directory.
 *
 * The origin holds them in one annotation. In the mirror they become annotations of the pods, which
 * a volume projects, so a worker needs no other object and the image needs no shell. */
#pragma once

#include "common/document/tree.h"

struct pod_set;

#define ANNOTATION_FILES "ferry.dev/files" /* JSON: {"relative/path": "text"} */

enum {
    SHIPPED_FILES_SIZE_LIMIT = 96 * 1024, /* of that JSON */
    SHIPPED_FILES_COUNT_LIMIT = 64,
};

/* Adds to the job's files, or replaces those of the same name. `files` may be NULL. */
int shipped_files_add(json_t *job, const json_t *files, struct error *error);
int shipped_files_check(const json_t *job, struct error *error);

/* Gives the origin's files to the set's main container. Its working directory becomes /workspace
 * unless it has one. */
void shipped_files_mount(const json_t *origin, const struct pod_set *set);

/* The files of a pod made from a mirror, as in the annotation. No path leaves the folder. They are
 * for a backend without volumes to write into the folder that it runs the pod in, in place of the
 * container's workingDir. New reference. */
json_t *shipped_files_of_pod(const json_t *pod);
