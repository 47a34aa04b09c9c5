/* Sums of amounts (see common/kube/quantity.h). */
#pragma once

#include "common/kube/quantity.h"

/* Wide enough that no sum of amounts wraps, so whatever is added can be taken away again. */
__extension__ typedef __int128 tally;

static inline tally tally_min(tally left, tally right)
{
    return left < right ? left : right;
}

static inline tally tally_max(tally left, tally right)
{
    return left > right ? left : right;
}

/* Shows a debt as zero. */
static inline struct quantity_text tally_format(const char *resource, tally amount)
{
    return quantity_format(resource, (int64_t)tally_min(tally_max(amount, 0), INT64_MAX));
}
