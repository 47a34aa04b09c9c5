/* Estimates when waiting jobs will start; start_estimates.h has the contracts. A rehearsal plays
 * the queues forward, and hindsight corrects what it finds. */
#pragma once

#include "common/model/start_estimate.h"
#include "manager/scheduler/fit/search.h"
#include "manager/scheduler/order/lines.h"

struct outlook;

/* It borrows all three. */
struct outlook *outlook_create(const struct search_grounds *grounds, struct lines *lines,
                               const struct agenda *agenda);
void outlook_destroy(struct outlook *outlook);

void outlook_note_arrival(struct outlook *outlook);
/* The job waits no more: it has started at that time, or with CLOCK_NEVER has not. */
void outlook_note_departure(struct outlook *outlook, int64_t job_id, int64_t started_at);
/* See scheduler_learn(). */
void outlook_learn(struct outlook *outlook, const struct placement *placement, int64_t ran_for);

bool outlook_look_ahead(struct outlook *outlook, int64_t now);
struct start_estimate outlook_estimate_job(struct outlook *outlook, const struct scheduler_job *job,
                                           int64_t now);
struct start_estimate outlook_estimate_newcomer(struct outlook *outlook,
                                                const struct search_subject *subject, int64_t now);
int64_t outlook_count(const struct outlook *outlook, enum start_sureness sureness,
                      enum start_outcome outcome);
