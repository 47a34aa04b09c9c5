#include "tests/simulation/world.h"

#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "common/base/buffer.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/timer.h"

#define SKEW (400 * CLOCK_DAY)
#define EPOCH INT64_C(1800000000000)

struct timer {
    TAILQ_ENTRY(timer) link;
    struct event_base *process;
    void (*callback)(void *context);
    void *context;
    int64_t due;
};

static struct {
    uint64_t random;
    int64_t now;
    TAILQ_HEAD(, timer) running; /* in the order of starting, which breaks ties */
    void **blocks;
    size_t block_count;
    size_t block_capacity;
    struct buffer account;
} world;

void world_begin(uint64_t seed)
{
    world.random = seed;
    world.now = 0;
    TAILQ_INIT(&world.running);
    buffer_release(&world.account);
}

void world_end(void)
{
    while (world.block_count > 0)
        free(world.blocks[--world.block_count]);
}

void *world_allocate(size_t size)
{
    world.blocks = memory_reserve(world.blocks, &world.block_capacity, world.block_count + 1,
                                  sizeof *world.blocks);
    return world.blocks[world.block_count++] = memory_allocate(size);
}

char *world_text(const char *bytes, size_t length)
{
    return memcpy(world_allocate(length + 1), bytes, length);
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

int64_t virtual_now(void) REPLACES(clock_now);
int64_t virtual_now(void)
{
    return EPOCH + world.now;
}

/* It is far from the date, so that taking one for the other does not go unseen. */
int64_t virtual_steady(void) REPLACES(clock_steady);
int64_t virtual_steady(void)
{
    return virtual_now() - SKEW;
}

int64_t virtual_date_of(int64_t instant) REPLACES(clock_date_of);
int64_t virtual_date_of(int64_t instant)
{
    return instant + SKEW;
}

int64_t virtual_instant_of(int64_t date) REPLACES(clock_instant_of);
int64_t virtual_instant_of(int64_t date)
{
    return date - SKEW;
}

int64_t virtual_monotonic(void) REPLACES(clock_monotonic);
int64_t virtual_monotonic(void)
{
    return CLOCK_DAY + world.now;
}

static void note_list(const char *format, va_list arguments) PRINTF_LIKE(1, 0);
static void note_list(const char *format, va_list arguments)
{
    SCOPED_FREE char *line = text_format_list(format, arguments);
    buffer_format(&world.account, "%7lld %s\n", (long long)world.now, line);
}

void world_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    note_list(format, arguments);
    va_end(arguments);
}

void note_log(enum log_level level, const char *format, ...) REPLACES(log_write) PRINTF_LIKE(2, 3);
void note_log(enum log_level level, const char *format, ...)
{
    (void)level;
    va_list arguments;
    va_start(arguments, format);
    note_list(format, arguments);
    va_end(arguments);
}

const char *world_account(void)
{
    return buffer_text(&world.account);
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
    struct timer *timer = world_allocate(sizeof *timer);
    *timer = (struct timer){
        .process = process, .callback = callback, .context = context, .due = CLOCK_NEVER};
    timer_start(timer, delay);
}

static int64_t firing_time(const struct timer *timer)
{
    int64_t thaw = timer->process ? timer->process->frozen_until : 0;
    return thaw > timer->due ? thaw : timer->due;
}

bool world_step(void)
{
    struct timer *first = TAILQ_FIRST(&world.running);
    if (!first)
        return false;
    struct timer *timer;
    TAILQ_FOREACH (timer, &world.running, link)
        if (firing_time(timer) < firing_time(first))
            first = timer;
    world.now = firing_time(first);
    timer_stop(first);
    first->callback(first->context);
    return true;
}
