/* How long recent attempts ran, which the scheduler is told again after a start. The table keeps
 * about the latest 256 of each LocalQueue, and 4,096 in all. */
#pragma once

#include "common/model/placement.h"
#include "manager/store/store.h"

/* Of the placement, which must name a LocalQueue, it keeps what the job asked for and its expected
 * run time, but not where it ran. */
int lesson_table_add(struct store *store, const struct placement *placement, int64_t ran_for,
                     struct error *error);
/* Oldest first. The visit must not write. */
int lesson_table_scan(struct store *store,
                      void (*visit)(void *context, const struct placement *placement,
                                    int64_t ran_for),
                      void *context, struct error *error);
