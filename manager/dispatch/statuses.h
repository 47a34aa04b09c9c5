/* Writes the live counts and capacity onto queues, clusters and sets. */
#pragma once

#include "manager/dispatch/state.h"

/* Stores each status that has changed. */
int statuses_write(struct dispatch *dispatch, struct error *error);
