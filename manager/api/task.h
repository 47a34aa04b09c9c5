/* Requests that take many turns of the event loop: lists, watches and mass deletions.
 *
 * A task is a chore of its user's. Each step leaves any bytes to send in `output`. They are sent
 * once all that the step read or wrote is durable, and the task goes on when the client has taken
 * most of them. So a task never blocks the loop, never leaks an uncommitted write, and costs
 * bounded memory. */
#pragma once

#include "manager/api/call.h"

/* How long a step should take, by metrics_clock(). */
#define TASK_STEP_SECONDS 0.001

struct task;
struct tasks;

enum task_progress {
    TASK_FAILED = -1, /* with the error filled in */
    TASK_MORE,        /* run again as soon as the client allows */
    TASK_IDLE,        /* run again after task_wake(), or at `wake_at` */
    TASK_DONE,
};

struct task_step {
    struct task *task;
    struct buffer output;
    int64_t wake_at; /* monotonic; CLOCK_NEVER unless the step sets it */
    bool durable;    /* set by a step that read only what is durable, and so need not wait */
};

struct task_kind {
    enum task_progress (*step)(void *state, const struct call *call, struct task_step *step,
                               struct error *error);
    void (*destroy)(void *state);
    /* Its reply is a stream from the start, reports errors as events, and may end at any time. */
    bool is_watch;
    const char *media_type; /* of the reply; NULL for JSON */
    /* It is answered even if a commit that it saw has failed. */
    bool ignores_failed_commits;
};

struct tasks *tasks_create(void);
/* Ends every task. The store must have nothing pending. */
void tasks_destroy(struct tasks *tasks);

/* Takes over `state`, and on success the request. Too many tasks at once is ERROR_THROTTLED. A task
 * whose output is small is answered with a plain body. */
int task_start(const struct call *call, const struct task_kind *kind, void *state,
               struct error *error);
/* Asks for a step, which never runs from within this call. It takes a `struct task`, and fits where
 * a callback is wanted. */
void task_wake(void *task);
