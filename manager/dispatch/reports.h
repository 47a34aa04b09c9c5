/* What agents say, and what the passing of time says about their attempts. */
#pragma once

#include "manager/dispatch/record.h"

/* What an attempt's report says of its mirror. */
enum mirror_state reports_read_mirror(const json_t *report);

struct fleet_listener reports_listener(struct dispatch *dispatch);

/* Applies an agent's report on the record's attempt. */
int reports_apply(struct dispatch *dispatch, struct record *record, const json_t *report,
                  struct error *error);

/* Gives a bounded number of attempts whose time has come their EVENT_TIMER. */
int reports_check_deadlines(struct dispatch *dispatch, struct error *error);
