/* The rules that hold for a job of any kind when a user writes it. */
#pragma once

#include "manager/resources/resource.h"

/* Validates through the adapter, undoes edits to what the manager owns, and refuses edits to a
 * job that has been placed. Arguments are as for resource_admit(). */
int job_admit(const struct resource *resource, json_t *job, const json_t *old,
              struct findings *findings, struct error *error);

/* For a newly admitted job that has a past on an attached cluster, where it is `upstream`, though
 * the store has none for it. If it has finished it stays so, and if it was placed it is not placed
 * again before its cluster has been heard from. */
void job_admit_history(const struct resource *resource, json_t *job, const json_t *upstream);

/* The rules for an edit that depend on the state of the job, for one that job_admit() has passed.
 */
int job_admit_edit(const struct adapter *adapter, json_t *job, const json_t *old,
                   enum job_state state, struct findings *findings, struct error *error);
