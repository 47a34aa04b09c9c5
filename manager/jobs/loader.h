/* Reads jobs and attempts from the store: all of them at a start, and after a failed commit only
 * those that it had changed. Private to this folder. */
#pragma once

#include "manager/jobs/attempt_index.h"
#include "manager/jobs/roster.h"

struct loader;

struct loader *loader_create(struct store *store, struct scheduler *scheduler,
                             struct roster *roster, struct attempt_index *attempts);
void loader_destroy(struct loader *loader);

int loader_load_all(struct loader *loader, struct error *error);

/* Call it before changing a job or an attempt in memory, so that both are read again if the
 * transaction fails. `attempt` is NULL only for a job that has none. */
void loader_note(struct loader *loader, int64_t job_id, const struct attempt *attempt);
/* Takes back the last note, since nothing has changed after all. */
void loader_cancel_note(struct loader *loader);
