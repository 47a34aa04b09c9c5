/* What a job needs in its namespace. ConfigMaps and Secrets that are labelled for it go with the
 * job; a cluster must have the rest. Shapes and placements hold only names. */
#pragma once

#include "manager/dispatch/state.h"

/* Sets the "needs" (see scheduler.h) of a job's shape. -1 only if the store fails. */
int needs_describe(struct dispatch *dispatch, const json_t *job, const json_t *related,
                   json_t *shape, struct error *error);

/* Sets the placement's "copies". ERROR_TOO_LARGE if they would not fit in an order. */
int needs_choose_copies(struct dispatch *dispatch, const json_t *job, const json_t *related,
                        const json_t *shape, json_t *placement, struct error *error);
/* Adds to a run order those of its placement's copies that may still be made. */
int needs_add_copies(struct dispatch *dispatch, const json_t *placement, json_t *order,
                     struct error *error);

/* True for ConfigMaps and Secrets. */
bool needs_cover(const struct resource *resource);
/* Each works out again the shapes that the change bears on: a write of such an object, or an edit
 * to a cluster's overrides. */
int needs_follow_write(struct dispatch *dispatch, const struct write *write, struct error *error);
int needs_follow_overrides(struct dispatch *dispatch, struct error *error);
