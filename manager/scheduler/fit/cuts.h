/* The pods that a plan would take from elastic attempts. Private to this folder. While cuts are
 * being tried, those pods take no quota and no room. */
#pragma once

#include "manager/scheduler/charges/resizes.h"
#include "manager/scheduler/fit/search.h"

/* Tries the largest cut, of all that the attempt can spare or of what it has grown by, and lists
 * the attempt in `tried` unless it is there. */
void cuts_try_most(attempt_list *tried, struct scheduler_attempt *attempt, bool only_grown);
/* Makes the attempt's cut as small as `fits` allows, which holds for it as it is. With
 * `keeps_growth`, it still takes all that the attempt has grown by. */
void cuts_lessen(struct scheduler_attempt *attempt, bool keeps_growth, bool (*fits)(void *context),
                 void *context);
bool cuts_has_growth(const struct scheduler_attempt *attempt);
/* Ends a trial. */
void cuts_undo(struct scheduler_attempt *attempt);
/* Adds the attempt's cut to the plan, if it has one. */
void cuts_record(struct plan *plan, struct scheduler_attempt *attempt);
