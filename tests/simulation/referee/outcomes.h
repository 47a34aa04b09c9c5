/* The rules that no job is lost, that its outcome is its own, and that all comes to rest. */
#pragma once

#include "tests/simulation/cluster/storage.h"
#include "tests/simulation/referee/records.h"

/* The manager shows the job in this state, or with NULL no longer has it. */
void outcomes_shown(struct job *job, const char *state, const char *uid);
/* Watches what is written back to the origins on an attached cluster. */
void outcomes_watch_origins(struct storage *storage);

/* What is not at rest yet, as a broken rule and its subject, or NULL. `origins` is an attached
 * cluster's storage, or NULL. */
const char *outcomes_find_unrest(struct storage *origins, const char **subject);
