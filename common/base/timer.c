#include "common/base/timer.h"

#include <event2/event.h>
#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/memory.h"

struct timer {
    struct event *event;
    void (*callback)(void *context);
    void *context;
    int64_t due; /* monotonic, or CLOCK_NEVER */
};

static void fire(evutil_socket_t socket, short what, void *argument)
{
    (void)socket, (void)what;
    struct timer *timer = argument;
    timer->due = CLOCK_NEVER;
    timer->callback(timer->context);
}

struct timer *timer_new(struct event_base *loop, void (*callback)(void *context), void *context)
{
    struct timer *timer = memory_allocate(sizeof *timer);
    *timer = (struct timer){memory_require(evtimer_new(loop, fire, timer)), callback, context,
                            CLOCK_NEVER};
    return timer;
}

void timer_destroy(struct timer *timer)
{
    if (timer)
        event_free(timer->event);
    free(timer);
}

/* Far-off timers are clamped, which keeps the sums here and in libevent from overflowing. */
static int64_t clamp(int64_t delay)
{
    const int64_t longest = 3650 * CLOCK_DAY;
    return delay > longest ? longest : delay;
}

void timer_start(struct timer *timer, int64_t delay)
{
    struct timeval interval = clock_timeval(clamp(delay));
    timer->due = clock_monotonic() + clamp(delay);
    evtimer_add(timer->event, &interval);
}

void timer_start_within(struct timer *timer, int64_t delay)
{
    if (clock_monotonic() + clamp(delay) < timer->due)
        timer_start(timer, delay);
}

void timer_stop(struct timer *timer)
{
    timer->due = CLOCK_NEVER;
    evtimer_del(timer->event);
}

bool timer_is_running(const struct timer *timer)
{
    return timer->due != CLOCK_NEVER;
}
