/* What the manager must know of a running attempt's pod sets, and only their kind can tell. */
#pragma once

#include "adapters/adapter.h"

/* Fills in two members of each pod set, given the mirror that was made for the placement.
 *
 * `completions` are in the unit that the kind's status counts: pods for a Job, and child Jobs for a
 * JobSet. They take in the work of earlier attempts, as the status of a mirror that skips it does.
 *
 * `essential_pod` is set only where the mirror leaves no doubt, since a job is withdrawn for it. */
void adapter_add_placement_notes(const struct adapter *adapter, const json_t *mirror,
                                 struct placement *placement);
