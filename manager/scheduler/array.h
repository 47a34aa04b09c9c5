/* A growing array of any type. */
#pragma once

#include "common/base/memory.h"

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
