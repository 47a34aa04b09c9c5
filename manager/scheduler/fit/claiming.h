/* The rules for making, keeping and using a claim; see charges/claims.h. */
#pragma once

#include "manager/scheduler/fit/search.h"

/* The search's plan as a claim that holds all of it. The caller takes it over. */
struct claim_draft claiming_draft(const struct search *search);
void claiming_release(struct claim_draft *draft);

/* How much there is of each thing that a booking names: its quotas, and then its room. The caller
 * frees it. */
tally *claiming_measure(const struct booking *needs);
/* Has a draft await as much of each as will come free between two such measures, and hold the rest.
 */
void claiming_divide(struct claim_draft *draft, const tally *now, const tally *later);

/* Whether the job may still go to the cluster and the nodes of its claim. */
bool claiming_cluster_still_suits(struct search *search);
/* Whether a preemptor's claim can still come true by waiting. */
bool claiming_still_stands(struct search *search);
/* Makes a claim that still stands the search's plan, if its victims have gone. Other preemptors
 * are booked on top of their own victims, so an ordinary search would wait for those as well. */
bool claiming_redeem(struct search *search);
