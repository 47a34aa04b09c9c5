/* Lets evidence expire, and decides which of a cluster's accused nodes are suspect. Private to this
 * folder. */
#pragma once

#include "manager/nodes/standings.h"

struct judging;

/* Adds its duty to the rounds. */
struct judging *judging_create(struct jobs *jobs, struct standings *standings);
void judging_destroy(struct judging *judging);
