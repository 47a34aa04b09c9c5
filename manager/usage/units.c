#include "manager/usage/units.h"

#include <math.h>

#include "common/base/text.h"
#include "common/kube/quantity.h"

#define LARGEST_EXACT_INTEGER 9e15

double units_of_amount(const char *resource, int64_t amount)
{
    return text_equal(resource, "cpu") ? (double)amount / 1000 : (double)amount;
}

double units_whole(const char *resource, const json_t *quantity)
{
    return units_of_amount(resource, quantity_amount(resource, quantity));
}

json_t *units_number(double value)
{
    bool is_integer = value == floor(value) && fabs(value) < LARGEST_EXACT_INTEGER;
    return is_integer ? json_integer((json_int_t)value) : json_real(value);
}
