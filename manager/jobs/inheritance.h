/* Brings a job into line with what an earlier leader left on the attached cluster.
 *
 * No order leaves before its record is there, so an attempt that the record does not reach was
 * never ordered, and is dropped. One that only the record knows is charged at once, but never
 * created: its cluster says whether it is there. */
#pragma once

#include "manager/jobs/jobs.h"

/* `upstream` is the origin as the cluster has it, whose status becomes the stored one. `record` is
 * NULL if that has none, or none that is news. A record that cannot be read counts as none. */
int inheritance_take(struct jobs *jobs, const struct object *origin, const json_t *upstream,
                     const json_t *record, struct error *error);

/* True if the record, which may be NULL, has gone on from the attempt that the job has here. */
bool inheritance_outdates(struct jobs *jobs, int64_t origin_id, const json_t *record);

/* Takes back a placement that neither this record nor any before it names, and so was never
 * ordered. `record` may be NULL. Returns 1 if it did. */
int inheritance_call_off(struct jobs *jobs, int64_t origin_id, const json_t *record,
                         struct error *error);

/* Takes back what was decided about the job after its last record. That is for data which may be
 * old, since the quota that those decisions counted on may have gone to others. */
int inheritance_undo(struct jobs *jobs, int64_t origin_id, struct error *error);
