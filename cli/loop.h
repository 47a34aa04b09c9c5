/* The event loop of a command, and its signals. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct event;
struct event_base;

/* Start from `SCOPED(loop_close) struct loop loop = {0};`, and do not move it. */
struct loop {
    struct event_base *base;
    struct event *signals[2];
    bool is_interrupted;
    bool is_stopped;
};

void loop_open(struct loop *loop);
/* Destroy all that uses the loop first, because it turns once more. */
void loop_close(struct loop *loop);

/* From now on SIGINT and SIGTERM stop the loop and set `is_interrupted`. */
void loop_catch_signals(struct loop *loop);

/* Runs until loop_stop() or a caught signal, also one from before this call. */
void loop_run(struct loop *loop);
/* The same, but for no longer than `duration`. */
void loop_run_for(struct loop *loop, int64_t duration);
void loop_stop(struct loop *loop);
