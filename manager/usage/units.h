/* Resources as people count them: in GPUs, cores and bytes. */
#pragma once

#include "common/document/tree.h"

/* A quantity in whole units, so 0.5 for "500m" of CPU. 0 if it is missing or malformed. */
double units_whole(const char *resource, const json_t *quantity);
/* The same for an amount; see quantity.h. */
double units_of_amount(const char *resource, int64_t amount);

/* An integer if the value is one, and otherwise a real. New reference. */
json_t *units_number(double value);
