/* Virtual time, chance and processes. This replaces common/base/timer.h, the event loop, the
 * manager's stopwatch and the source of random bytes, so that a run depends on nothing but its
 * seed. */
#pragma once

#include "common/base/clock.h"
#include "common/base/memory.h"

/* Declare a function that the linker calls in place of `name`, and the way to the original. */
#define REPLACES(name) __asm__("__wrap_" #name)
#define ORIGINAL(name) __asm__("__real_" #name)

/* A process, which is all that the product's opaque event loop stands for here. */
struct event_base {
    int64_t frozen_until;
    bool crashed; /* its code may still unwind, but nothing leaves it */
};

void world_begin(uint64_t seed);
void world_end(void);

/* Runs the next timer. False if there is none. */
bool world_step(void);
/* Calls back once, as soon after the delay as `process` can run. NULL is the world outside. */
void world_after(struct event_base *process, int64_t delay, void (*callback)(void *context),
                 void *context);
int64_t world_elapsed(void);

/* From `low` to `high`, inclusive. */
int64_t world_between(int64_t low, int64_t high);
bool world_chance(int percent);

/* Zeroed memory, and text, that last until world_end(). */
void *world_allocate(size_t size);
char *world_text(const char *bytes, size_t length);
char *world_format(const char *format, ...) PRINTF_LIKE(1, 2);
