/* The outline (see adapter_outline()) of each placed job's origin, so that its status and Events
 * can be written without reading its manifest. Private to this folder. */
#pragma once

#include "manager/jobs/stream.h"

struct outlines;

struct outlines *outlines_create(struct store *store, struct objects *objects);
void outlines_destroy(struct outlines *outlines);

/* That of the origin which a change is about, as it is stored. The caller may edit it. */
int outlines_get(struct outlines *outlines, const struct job_change *change, struct object *outline,
                 struct error *error);
/* The outline is as it is stored. It is kept while the job is placed. */
void outlines_keep(struct outlines *outlines, const struct job *job, const struct object *outline);
void outlines_forget(struct outlines *outlines, int64_t origin_id);
