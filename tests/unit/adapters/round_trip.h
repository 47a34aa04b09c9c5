/* What a job looks like once a Go program has decoded it into its types and sent it back. */
#pragma once

#include "common/document/tree.h"

/* Gives each container of a sample, or a TrainJob's trainer, valid settings that such a program
 * spells another way: bare numbers, odd units and empty members. */
void round_trip_make_awkward(json_t *job);

/* The job as it comes back: quantities in their canonical form, empty members dropped, structures
 * that are no pointers written out, and the defaults of the kind's schema and webhook. New
 * reference. */
json_t *round_trip(const json_t *job);
