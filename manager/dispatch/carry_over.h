/* What one attempt of a job leaves to the next: the indexes and stages that it finished, and the
 * cluster that has its volumes. */
#pragma once

#include "manager/dispatch/record.h"

/* Takes note of a report on the job's present attempt, before that is applied. The caller stores
 * the job afterwards. */
int carry_over_note(struct dispatch *dispatch, struct record *record, const json_t *report,
                    struct error *error);

/* Has a new mirror skip what is finished. Adds "skipped" and "claims" to the placement. */
int carry_over_apply(struct dispatch *dispatch, const struct record *record, json_t *mirror,
                     json_t *placement, struct error *error);

/* Refuses an edit that would promise to retain a claim which an attempt has made to be deleted. */
int carry_over_check_edit(struct dispatch *dispatch, const struct write *write,
                          struct error *error);

/* True if the attempt may have made claims that are to go when its job is deleted. */
bool carry_over_has_claims(const struct attempt_row *attempt);
/* Adds those to a remove order, if the job has been deleted. */
int carry_over_add_claims(struct dispatch *dispatch, const struct attempt_row *attempt,
                          json_t *order, struct error *error);
