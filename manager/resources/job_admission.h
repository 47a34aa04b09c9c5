/* The rules that hold for a job of any kind when a user writes it. */
#pragma once

#include "manager/resources/resource.h"

/* Validates through the adapter, undoes edits to what the dispatcher owns, and refuses edits to a
 * job that has been placed. Arguments are as for resource_admit(). */
int job_admit(const struct resource *resource, json_t *job, const json_t *old,
              struct findings *findings, struct error *error);
