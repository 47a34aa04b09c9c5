/* The rules for making, keeping and using a claim; see charges/claims.h. */
#pragma once

#include "manager/scheduler/fit/search.h"

/* Whether the search's job may take its queue's reservation. */
bool claiming_may_reserve(const struct search *search);
/* The search's plan as a claim. The caller takes over the terms' spots and the booking. */
struct claim_terms claiming_draft(const struct search *search, struct booking *booking);

/* Whether the job's claim can still come true by waiting. */
bool claiming_still_stands(struct search *search);
/* Makes a claim that still stands the search's plan, if its victims have gone. Other preemptors
 * are booked on top of their own victims, so an ordinary search would wait for those as well. */
bool claiming_redeem(struct search *search);
