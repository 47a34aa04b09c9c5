/* The database of a folder as it stood after one commit, page for page, in a scratch file.
 *
 * Whatever takes a `struct error` waits for the disk, as does destroying one, so these are for a
 * disk thread. The store may be in use meanwhile, and is not held up. */
#pragma once

#include "common/base/buffer.h"
#include "manager/store/ancestry.h"

struct snapshot;

/* `number` tells it from the folder's other snapshots. */
struct snapshot *snapshot_create(const char *folder, int64_t number);
/* Accepts NULL. */
void snapshot_destroy(struct snapshot *snapshot);

/* Copies some megabytes. Returns 1 if more are left. The first step picks the commit. */
int snapshot_step(struct snapshot *snapshot, struct error *error);

/* The rest is for a snapshot that has no step left. */
int64_t snapshot_commit(const struct snapshot *snapshot);
/* Appends its next bytes, up to `most`. Returns 1 if more are left. */
int snapshot_read(struct snapshot *snapshot, size_t most, struct buffer *bytes,
                  struct error *error);
