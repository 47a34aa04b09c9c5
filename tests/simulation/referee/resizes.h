/* The rules that an elastic job keeps to its sizes and its interval, and shrinks only for another.
 */
#pragma once

#include "tests/simulation/referee/records.h"

/* The manager has decided on this placement, which it shows or has sent in an order. */
void resizes_decided(struct attempt *attempt, const json_t *placement);
/* It has not decided on a later one, as of that time. */
void resizes_shown(struct attempt *attempt, const json_t *placement, int64_t asked_at);
