/* What an attempt uses: the GPUs and cores of its placement, for as long as it holds quota. */
#pragma once

#include "manager/store/attempt_table.h"
#include "manager/store/usage_table.h"

/* Visits a row for each flavor in which the attempt has GPUs or cores. One that has not ended
 * counts up to the date `now`. */
void metering_measure(const struct attempt_row *attempt, int64_t now,
                      void (*visit)(void *context, const struct usage_row *row), void *context);

/* Call once, in the transaction that stores the attempt's end. */
int metering_record(struct store *store, const struct attempt_row *attempt, struct error *error);
