/* Sums of amounts (see common/quantity.h), and a growing array to keep things in. */
#pragma once

#include "common/quantity.h"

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

/* A zeroed array is empty, and free(array.items) releases it. The other two macros evaluate
 * `array` more than once. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declarators */
#define ARRAY(type)                                                                                \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count;                                                                              \
        size_t capacity;                                                                           \
    }
#define ARRAY_ADD(array, ...)                                                                      \
    ((array).items = memory_reserve((array).items, &(array).capacity, (array).count + 1,           \
                                    sizeof(__typeof__(*(array).items))),                           \
     (array).items[(array).count] = (__VA_ARGS__), (void)(array).count++)
#define ARRAY_EACH(item, array)                                                                    \
    for (__typeof__(*(array).items) *item = (array).items;                                         \
         item && item < (array).items + (array).count; item++)
/* NOLINTEND(bugprone-macro-parentheses) */
