/* Follows the stream of changes, and turns the ends of attempts into evidence for and against their
 * nodes. Private to this folder. */
#pragma once

#include "manager/nodes/standings.h"

struct hearing;

struct hearing *hearing_create(struct jobs *jobs, const struct clusters *clusters,
                               struct standings *standings);
void hearing_destroy(struct hearing *hearing);
