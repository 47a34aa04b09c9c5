/* What jobs' past attempts have left on the workers. It belongs to UIDs that the cluster will not
 * keep, so the attached manager removes it, unless it is spared. Private to this folder. */
#pragma once

#include "manager/move/move.h"
#include "manager/objects/owner.h"

/* Remarks on each job, finished or not, that would lose what cannot be spared, and returns how many
 * there are. */
int remains_check(struct store *store, struct objects *objects, const struct move_options *options,
                  struct error *error);

/* In the open transaction, parts from their jobs the attempts that can stay for their usual time.
 */
int remains_spare(struct store *store, struct objects *objects, const struct move_options *options,
                  struct error *error);
