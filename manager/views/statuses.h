/* Writes the live counts and capacity onto queues, clusters and sets, a few times a second. Private
 * to this folder. */
#pragma once

#include "manager/recovery/orphans.h"

struct statuses;

struct statuses *statuses_create(struct jobs *jobs, struct clusters *clusters,
                                 struct orphans *orphans);
void statuses_destroy(struct statuses *statuses);
