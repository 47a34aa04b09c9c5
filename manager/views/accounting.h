/* Keeps the books: what attempts use, and each job's share of that and of its time. Private to this
 * folder. */
#pragma once

#include "manager/jobs/stream.h"
#include "manager/usage/metering.h"

/* Writes what follows from the change, in its transaction, so that each span counts once. */
int accounting_record(struct store *store, const struct job_change *change, struct error *error);

/* The span that a JOB_RECHARGED ends. */
struct metering_span accounting_span_before(const struct job_change *change);
/* When the origin was submitted, on the steady clock; or `otherwise` if it does not say. */
int64_t accounting_submitted_at(const json_t *origin, int64_t otherwise);
