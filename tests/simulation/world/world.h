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
    const char *name;
    int64_t frozen_until;
    int64_t clock_offset;  /* of its monotonic clock, from the world's */
    bool crashed;          /* its code may still unwind, but nothing leaves it */
    struct disk *disk;     /* see syncs.h; NULL if it has no store */
    struct launch *launch; /* see launch.h */
};

void world_begin(uint64_t seed);
void world_end(void);

/* Runs the next timer. False if there is none. */
bool world_step(void);
/* Calls back once, as soon after the delay as `process` can run. NULL is the world outside. */
void world_after(struct event_base *process, int64_t delay, void (*callback)(void *context),
                 void *context);
int64_t world_elapsed(void);
/* The same by the clock of a process, or of NULL. */
int64_t world_elapsed_for(const struct event_base *process);

/* The process whose code is running, or NULL. */
struct event_base *world_process(void);
/* Makes that this one, for code that no timer of its has called. Returns the one before. */
struct event_base *world_enter(struct event_base *process);
/* The process does not run for this long, as with SIGSTOP. */
void world_freeze(struct event_base *process, int64_t duration);
/* The same, and its monotonic clock stands still, as in a suspended virtual machine. */
void world_freeze_with_clock(struct event_base *process, int64_t duration);
/* A process that has ended is neither frozen nor crashed when it next starts. */
void world_reset(struct event_base *process);

/* From `low` to `high`, inclusive. */
int64_t world_between(int64_t low, int64_t high);
bool world_chance(int percent);

/* Zeroed memory, and text, that last until world_end(). */
void *world_allocate(size_t size);
char *world_text(const char *bytes, size_t length);
char *world_format(const char *format, ...) PRINTF_LIKE(1, 2);
