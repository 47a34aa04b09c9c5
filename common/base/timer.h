/* A one-shot timer on the event loop. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct event_base;
struct timer;

/* The callback may restart or destroy its own timer. */
struct timer *timer_new(struct event_base *loop, void (*callback)(void *context), void *context);
/* Accepts NULL. */
void timer_destroy(struct timer *timer);

/* Fires after `delay` milliseconds, in place of any earlier setting. With no delay it fires once
 * the loop has served the sockets that are ready, which is how work is batched. */
void timer_start(struct timer *timer, int64_t delay);
/* As timer_start(), unless the timer is already set to fire sooner. */
void timer_start_within(struct timer *timer, int64_t delay);
void timer_stop(struct timer *timer);
bool timer_is_running(const struct timer *timer);
