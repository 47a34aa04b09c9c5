/* What a job needs in its namespace. ConfigMaps and Secrets that are labelled for it go with the
 * job; a cluster must have the rest. Shapes and placements hold only names. */
#pragma once

#include "common/model/shape.h"
#include "manager/jobs/jobs.h"

/* The objects to send with the attempt's run order, read afresh: those of its placement that may
 * still be copied. New reference. */
json_t *needs_read_copies(struct jobs *jobs, const struct attempt_row *attempt,
                          struct error *error);

/* The rest is for this folder. */

/* It fails only if the store does. */
int needs_work_out(struct jobs *jobs, const json_t *manifest, const json_t *related,
                   struct needs *needs, struct error *error);
/* Sets the placement's copies. ERROR_TOO_LARGE if they would not fit in an order. */
int needs_choose_copies(struct jobs *jobs, const json_t *manifest, const json_t *related,
                        struct placement *placement, struct error *error);

/* True for ConfigMaps and Secrets. */
bool needs_cover(const struct resource *resource);
/* True for such an object that is labelled to go with jobs. False for NULL. */
bool needs_is_copyable(const json_t *object);
