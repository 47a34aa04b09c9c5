/* Quota and room held for a job that still waits. A claim is booked like an attempt, on top of what
 * is there, so whatever comes free under it stays free. There are two kinds:
 *
 *   A preemptor's claim lasts while its victims stop, and yields to nobody.
 *
 *   A reservation keeps a job that has waited too long from being overtaken for ever. Each queue
 *   has at most one. It yields to every job that is ahead of it by priority and age and, if it
 *   needs to borrow, to other queues' jobs that do not. It holds room only once it has the quota,
 *   so that a queue at its limit keeps no nodes idle. */
#pragma once

#include "manager/scheduler/search.h"

/* Makes the search's plan the job's claim, and gives the line that the job is now in. */
struct line *claims_make(struct search *search, struct scheduler_job *job);
/* These do nothing where there is no claim. */
void claims_drop(struct scheduler *scheduler, struct line *line);
void claims_drop_reservations(struct scheduler *scheduler);
void claims_drop_on_cluster(struct scheduler *scheduler, const struct capacity *cluster);

/* Whether the claim of the search's line can still come true by waiting. */
bool claims_still_stands(struct search *search);
/* Makes a claim that still stands the search's plan, if its victims have gone. Other preemptors
 * are booked on top of their own victims, so an ordinary search would wait for those as well. */
bool claims_redeem(struct search *search);
/* Whether the search's job may take its queue's reservation. */
bool claims_may_reserve(const struct search *search);

void claims_lift_yielding(struct search *search);
void claims_lift_reservations(struct search *search);
