/* Allocation and scope cleanup. Running out of memory ends the process: all that was acknowledged
 * is on disk, so a restart is safer than carrying on with half an update. */
#pragma once

#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))

/* SCOPED(release) calls release(&variable) when the variable leaves scope. */
#define SCOPED(release) __attribute__((cleanup(release)))
#define SCOPED_FREE SCOPED(memory_free_variable)

/* Moves a pointer out of a scoped variable, leaving NULL behind. */
#define TAKE(variable) ((__typeof__(variable))memory_take_variable(&(variable)))

/* Zeroed memory, released with free(). */
void *memory_allocate(size_t size) __attribute__((returns_nonnull));
void *memory_allocate_array(size_t count, size_t size) __attribute__((returns_nonnull));

/* As reallocarray(); added memory is not zeroed. */
void *memory_resize(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));

/* Returns `items`, moved if need be so that it holds `needed` items, and updates `capacity`. */
void *memory_reserve(void *items, size_t *capacity, size_t needed, size_t size)
    __attribute__((returns_nonnull));

/* Passes on what a library allocated, or ends the process if that is NULL. */
void *memory_require(void *allocated) __attribute__((returns_nonnull));

void memory_free_variable(void *variable);
void *memory_take_variable(void *variable);
