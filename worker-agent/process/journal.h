/* A state file that is rewritten as things happen. It can be rewritten on a full disk, and it knows
 * whether it is a copy.
 *
 * NAME is replaced at each write, and has two members that readers do not see: a random "version",
 * and in "birth" when the file that it was written to was made. NAME.reserve is room set aside.
 * When the disk is full the state goes there, with the version of NAME that it follows. */
#pragma once

#include "common/base/error.h"
#include "common/document/tree.h"

/* Sets the room aside. Writes then enlarge it as the state grows. */
int journal_reserve(const char *folder, const char *name, struct error *error);

/* Durable. `state` is an object. */
int journal_write(const char *folder, const char *name, const json_t *state, struct error *error);

/* Errors are as for state_file_read(). `*copied` says that the file was copied or restored, so that
 * later states may have been missed. New reference. */
json_t *journal_read(const char *folder, const char *name, bool *copied, struct error *error);
