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
    ((array).items = (array).items && (array).count < (array).capacity                             \
                         ? (array).items                                                           \
                         : memory_reserve((array).items, &(array).capacity, (array).count + 1,     \
                                          sizeof(__typeof__(*(array).items))),                     \
     (array).items[(array).count] = (__VA_ARGS__), (void)(array).count++)
#define ARRAY_EACH(item, array)                                                                    \
    for (__typeof__(*(array).items) *item = (array).items;                                         \
         item && item < (array).items + (array).count; item++)
/* Gives back spare memory, for an array that is complete and will live long. */
#define ARRAY_TRIM(array)                                                                          \
    ((array).items = (array).count ? memory_resize((array).items, (array).count,                   \
                                                   sizeof(__typeof__(*(array).items)))             \
                                   : (array).items,                                                \
     (void)((array).capacity = (array).count ? (array).count : (array).capacity))
/* NOLINTEND(bugprone-macro-parentheses) */
