/* Keeps one upstream object showing what the store knows of it: its status, and for a job its
 * record, `suspend` and some annotations, Events, and its deletion when its TTL ends.
 *
 * Only what is durable is written, and only over the version that was last seen. So a write that
 * is late, or that comes from a deposed leader, cannot undo a newer one. */
#pragma once

#include "manager/attach/digest.h"
#include "manager/attach/export.h"
#include "manager/store/link_table.h"

struct write_back;

/* For an object whose name has no other write-back. NULL if nothing of its kind is written back. */
struct write_back *write_back_create(struct export_kind *kind, const json_t *object);
/* The same for a job that an earlier term had seen. */
struct write_back *write_back_load(struct export_kind *kind, const struct link_row *row);

/* The rest accept NULL. */

/* Drops what waits or is in flight. */
void write_back_destroy(struct write_back *write_back);
/* Takes note of what upstream shows of Ferry's fields, and writes them again if need be. `content`
 * stands for the rest, and is stored with them. Returns 1 if it has written to the store. A failure
 * dooms the transaction. */
int write_back_observe(struct write_back *write_back, const json_t *object, struct digest content,
                       struct error *error);
/* The latest resourceVersion that has been seen upstream, also in the answer to a write; or 0. */
int64_t write_back_revision(const struct write_back *write_back);

/* Sends a merge patch for the object, outside its turns and whatever its version. */
struct kube_call *write_back_patch_aside(const struct write_back *write_back, json_t *patch,
                                         void (*done)(void *context, const struct kube_reply *reply,
                                                      const struct error *failure),
                                         void *context);
