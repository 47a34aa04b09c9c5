#include "cli/loop.h"

#include <event2/event.h>
#include <signal.h>

#include "common/base/memory.h"
#include "common/base/timer.h"

void loop_open(struct loop *loop)
{
    loop->base = memory_require(event_base_new());
}

void loop_close(struct loop *loop)
{
    for (size_t i = 0; i < COUNT_OF(loop->signals); i++)
        if (loop->signals[i])
            event_free(loop->signals[i]);
    if (loop->base) {
        /* A connection that was freed with a callback pending goes only once the loop has turned.
         */
        event_base_loop(loop->base, EVLOOP_NONBLOCK);
        event_base_free(loop->base);
    }
    *loop = (struct loop){0};
}

static void interrupt(evutil_socket_t number, short events, void *context)
{
    (void)number;
    (void)events;
    struct loop *loop = context;
    loop->is_interrupted = true;
    loop_stop(loop);
}

void loop_catch_signals(struct loop *loop)
{
    static const int numbers[] = {SIGINT, SIGTERM};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        loop->signals[i] = memory_require(evsignal_new(loop->base, numbers[i], interrupt, loop));
        event_add(loop->signals[i], NULL);
    }
}

void loop_run(struct loop *loop)
{
    if (!loop->is_stopped)
        event_base_loop(loop->base, EVLOOP_NO_EXIT_ON_EMPTY);
}

static void break_loop(void *base)
{
    event_base_loopbreak(base);
}

void loop_run_for(struct loop *loop, int64_t duration)
{
    struct timer *deadline = timer_new(loop->base, break_loop, loop->base);
    timer_start(deadline, duration);
    loop_run(loop);
    timer_destroy(deadline);
}

void loop_stop(struct loop *loop)
{
    loop->is_stopped = true;
    event_base_loopbreak(loop->base);
}
