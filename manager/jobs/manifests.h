/* Reads jobs' manifests. Those submitted in the open transaction are still at hand, since most jobs
 * that can start at once are placed before it commits. Private to this folder. */
#pragma once

#include "manager/jobs/stream.h"

struct manifests;

struct manifests *manifests_create(struct store *store, struct objects *objects,
                                   struct stream *stream);
void manifests_destroy(struct manifests *manifests);

/* The origin as it stands. Its body may be shared, so it must not be edited. A missing one is an
 * error. */
int manifests_read(struct manifests *manifests, int64_t origin_id, struct object *origin,
                   struct error *error);
