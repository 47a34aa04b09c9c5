/* Working out a promise for a job that cannot start now; see charges/claims.h. Each call that
 * returns true fills in the draft, but for its deadline, and the caller takes it over. */
#pragma once

#include "manager/scheduler/fit/search.h"

/* The earliest time at which the job fits, if attempts end when they are expected to. */
bool promising_find_time(struct search *search, struct claim_draft *draft);
/* An open-ended promise, on the nodes that have least to give up for the job. */
bool promising_find_nodes(struct search *search, struct claim_draft *draft);

/* Whether the job would find room now, Reservations and all, if every attempt had ended. */
bool promising_fits_when_drained(struct search *search);
