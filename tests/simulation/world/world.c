#include "tests/simulation/world/world.h"

#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "common/base/text.h"
#include "common/base/timer.h"
#include "tests/simulation/world/launch.h"

struct timer {
    TAILQ_ENTRY(timer) link;
    struct event_base *process;
    void (*callback)(void *context);
    void *context;
    int64_t due;
    bool is_the_worlds; /* it keeps time whatever the clock of its process does */
};

static struct {
    uint64_t random;
    int64_t now;
    struct event_base *process;
    int64_t stopwatch;           /* in microseconds */
    TAILQ_HEAD(, timer) running; /* by due time, and then in the order of starting */
    void **blocks;
    size_t block_count;
    size_t block_capacity;
} world;

void world_begin(uint64_t seed)
{
    world.random = seed;
    world.now = world.stopwatch = 0;
    TAILQ_INIT(&world.running);
}

void world_end(void)
{
    while (world.block_count > 0)
        free(world.blocks[--world.block_count]);
}

static void *keep(void *block)
{
    world.blocks = memory_reserve(world.blocks, &world.block_capacity, world.block_count + 1,
                                  sizeof *world.blocks);
    return world.blocks[world.block_count++] = block;
}

void *world_allocate(size_t size)
{
    return keep(memory_allocate(size));
}

char *world_text(const char *bytes, size_t length)
{
    return memcpy(world_allocate(length + 1), bytes, length);
}

char *world_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_format_list(format, arguments);
    va_end(arguments);
    return keep(text);
}

/* A linear congruential generator, of which only the high bits are any good. */
int64_t world_between(int64_t low, int64_t high)
{
    world.random = world.random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return low + (int64_t)(world.random >> 33) % (high - low + 1);
}

bool world_chance(int percent)
{
    return world_between(0, 99) < percent;
}

int seeded_bytes(unsigned char *bytes, size_t count) REPLACES(getentropy);
int seeded_bytes(unsigned char *bytes, size_t count)
{
    for (size_t index = 0; index < count; index++)
        bytes[index] = (unsigned char)world_between(0, 255);
    return 0;
}

int64_t world_elapsed(void)
{
    return world.now;
}

/* Work takes no virtual time, so each reading counts as some. Slices of work then still end. */
double read_stopwatch(void) REPLACES(metrics_clock);
double read_stopwatch(void)
{
    if (world.stopwatch < world.now * 1000)
        world.stopwatch = world.now * 1000;
    world.stopwatch += 100;
    return (double)world.stopwatch / 1e6;
}

struct timer *timer_new(struct event_base *loop, void (*callback)(void *context), void *context)
{
    struct timer *timer = memory_allocate(sizeof *timer);
    *timer = (struct timer){
        .process = loop, .callback = callback, .context = context, .due = CLOCK_NEVER};
    return timer;
}

void timer_destroy(struct timer *timer)
{
    if (timer)
        timer_stop(timer);
    free(timer);
}

static int64_t due_after(int64_t delay)
{
    const int64_t longest = 3650 * CLOCK_DAY;
    return world.now + (delay < 0 ? 0 : delay > longest ? longest : delay);
}

void timer_start(struct timer *timer, int64_t delay)
{
    timer_stop(timer);
    timer->due = due_after(delay);
    struct timer *later = TAILQ_FIRST(&world.running);
    while (later && later->due <= timer->due)
        later = TAILQ_NEXT(later, link);
    if (later)
        TAILQ_INSERT_BEFORE(later, timer, link);
    else
        TAILQ_INSERT_TAIL(&world.running, timer, link);
}

void timer_start_within(struct timer *timer, int64_t delay)
{
    if (due_after(delay) < timer->due)
        timer_start(timer, delay);
}

void timer_stop(struct timer *timer)
{
    if (timer_is_running(timer))
        TAILQ_REMOVE(&world.running, timer, link);
    timer->due = CLOCK_NEVER;
}

bool timer_is_running(const struct timer *timer)
{
    return timer->due != CLOCK_NEVER;
}

void world_after(struct event_base *process, int64_t delay, void (*callback)(void *context),
                 void *context)
{
    struct timer *timer = keep(timer_new(process, callback, context));
    timer->is_the_worlds = true;
    timer_start(timer, delay);
}

int64_t world_elapsed_for(const struct event_base *process)
{
    return world.now + (process ? process->clock_offset : 0);
}

struct event_base *world_process(void)
{
    return world.process;
}

struct event_base *world_enter(struct event_base *process)
{
    struct event_base *earlier = world.process;
    world.process = process;
    return earlier;
}

void world_freeze(struct event_base *process, int64_t duration)
{
    if (world.now + duration > process->frozen_until)
        process->frozen_until = world.now + duration;
}

void world_freeze_with_clock(struct event_base *process, int64_t duration)
{
    int64_t from = process->frozen_until > world.now ? process->frozen_until : world.now;
    int64_t lost = world.now + duration - from;
    if (lost <= 0)
        return;
    world_freeze(process, duration);
    process->clock_offset -= lost;
    TAILQ_HEAD(, timer) own = TAILQ_HEAD_INITIALIZER(own);
    for (struct timer *timer = TAILQ_FIRST(&world.running), *next; timer; timer = next) {
        next = TAILQ_NEXT(timer, link);
        if (timer->process != process || timer->is_the_worlds)
            continue;
        TAILQ_REMOVE(&world.running, timer, link);
        TAILQ_INSERT_TAIL(&own, timer, link);
    }
    for (struct timer *timer = TAILQ_FIRST(&own), *next; timer; timer = next) {
        next = TAILQ_NEXT(timer, link);
        int64_t delay = timer->due - world.now + lost;
        timer->due = CLOCK_NEVER;
        timer_start(timer, delay);
    }
}

void world_reset(struct event_base *process)
{
    process->frozen_until = 0;
    process->crashed = false;
}

bool world_step(void)
{
    struct timer *first = TAILQ_FIRST(&world.running);
    if (!first)
        return false;
    world.now = first->due;
    if (first->process && first->process->frozen_until > world.now) {
        timer_start(first, first->process->frozen_until - world.now);
        return true;
    }
    timer_stop(first);
    struct event_base *process = world.process = first->process;
    first->callback(first->context);
    if (process && process->launch)
        launch_resume(process);
    world.process = NULL;
    return true;
}
