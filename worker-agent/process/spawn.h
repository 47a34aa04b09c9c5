/* Starting other programs. */
#pragma once

#include "common/base/error.h"
#include "common/document/tree.h"

enum {
    SPAWN_DESCRIPTOR_LIMIT = 8
};

/* Starts a program that is not our child and has a session of its own, so that nothing that
 * happens to us reaches it. It gets `descriptors` as 0, 1, 2 and so on, with /dev/null for a
 * negative one, and no others. Success says only that the fork worked. */
int spawn_detached(const char *program, char *const *arguments, char *const *environment,
                   const int *descriptors, int count, struct error *error);

/* For a child before exec: gives every signal its default action, and blocks none. */
void spawn_reset_signals(void);

/* A JSON array of strings as a NULL-ended list that borrows them. The caller frees the list. */
char **spawn_list(const json_t *strings);
