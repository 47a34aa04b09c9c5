/* The rules that quota is kept, and that an attempt's charge covers its pods. */
#pragma once

#include "tests/simulation/referee/records.h"

/* How many pods its mirror asks for at once, at first if it has stages. */
int charges_size_of(const struct attempt *attempt);

/* The attempt has a new mirror or pod. */
void charges_check_quota(const struct attempt *started);
void charges_check_cover(const struct attempt *attempt);
/* `shown` is the attempt as in its job's details, which were asked for at that time. */
void charges_shown(struct attempt *attempt, const json_t *shown, int64_t asked_at);
