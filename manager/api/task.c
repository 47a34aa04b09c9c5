#include "manager/api/task.h"

#include <sys/queue.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "manager/http/status.h"

enum {
    WATCH_LIMIT = 1000,
    OTHER_TASK_LIMIT = 400,
    /* Past either limit there is this much more room, but only for users who hold few places. */
    RESERVE = 200,
    RESERVE_PER_USER = 20,
    BACKLOG_LIMIT = 128 * 1024,
};

enum task_wait {
    WAIT_TURN,
    WAIT_COMMIT,
    WAIT_CLIENT,
    WAIT_FEED,
};

struct task {
    LIST_ENTRY(task) link;
    struct call call; /* its request is NULL once the client has gone */
    const struct task_kind *kind;
    void *state;
    struct timer *timer;
    enum task_wait wait;
    bool feed_moved; /* since the last step began */
    bool streaming;
    enum task_progress progress;
    struct task_step step;
    struct error error;
};

struct tasks {
    struct feed *stored;
    struct feed *derived;
    LIST_HEAD(, task) all;
    size_t watches;
    size_t others;
};

static size_t *counter(struct tasks *tasks, const struct task_kind *kind)
{
    return kind->is_watch ? &tasks->watches : &tasks->others;
}

static void destroy(struct task *task)
{
    LIST_REMOVE(task, link);
    --*counter(task->call.api->tasks, task->kind);
    task->kind->destroy(task->state);
    timer_destroy(task->timer);
    buffer_release(&task->step.output);
    free(task);
}

static void run_soon(struct task *task)
{
    task->wait = WAIT_TURN;
    timer_start(task->timer, 0);
}

static void on_drained(void *context)
{
    struct task *task = context;
    if (task->wait == WAIT_CLIENT)
        run_soon(task);
}

static void on_closed(void *context)
{
    struct task *task = context;
    task->call.request = NULL;
    if (task->wait != WAIT_COMMIT)
        destroy(task);
}

static void start_stream(struct task *task)
{
    if (task->streaming)
        return;
    task->streaming = true;
    http_stream_start(task->call.request, "application/json",
                      (struct http_stream_listener){task, on_drained, on_closed});
}

static void fail(struct task *task, const struct error *error)
{
    struct http_request *request = task->call.request;
    if (task->kind->is_watch) {
        json_auto_t *event = json_pack("{ss so}", "type", "ERROR", "object", http_status(error));
        SCOPED(buffer_release) struct buffer line = {0};
        tree_append(&line, event);
        buffer_append_text(&line, "\n");
        start_stream(task);
        http_stream_write(request, line.bytes, line.length);
        http_stream_end(request);
    } else if (task->streaming) {
        http_stream_abort(request);
    } else {
        http_reply_error(request, error);
    }
    destroy(task);
}

static void schedule(struct task *task)
{
    if (task->streaming && http_stream_backlog(task->call.request) > BACKLOG_LIMIT) {
        task->wait = WAIT_CLIENT;
    } else if (task->progress == TASK_MORE || task->feed_moved) {
        run_soon(task);
    } else {
        task->wait = WAIT_FEED;
        timer_start(task->timer, task->step.wake_at - clock_monotonic());
    }
}

static void deliver(void *context, const struct error *failure)
{
    struct task *task = context;
    struct http_request *request = task->call.request;
    struct buffer *output = &task->step.output;
    bool done = task->progress == TASK_DONE;
    if (!request) {
        destroy(task);
    } else if (failure || task->progress == TASK_FAILED) {
        fail(task, failure ? failure : &task->error);
    } else if (done && !task->streaming && !task->kind->is_watch) {
        http_reply(request, 200, "application/json", output->bytes, output->length);
        destroy(task);
    } else {
        if (output->length || task->kind->is_watch) {
            start_stream(task);
            http_stream_write(request, output->bytes, output->length);
            buffer_release(output);
        }
        if (done) {
            http_stream_end(request);
            destroy(task);
        } else {
            schedule(task);
        }
    }
}

static void run(void *context)
{
    struct task *task = context;
    task->feed_moved = false;
    task->step.durable = false;
    task->progress = task->kind->step(task->state, &task->call, &task->step, &task->error);
    task->wait = WAIT_COMMIT;
    if (task->step.durable)
        deliver(task, NULL);
    else
        store_when_durable(task->call.api->store, deliver, task);
}

static void on_feed(void *context)
{
    struct tasks *tasks = context;
    struct task *task;
    LIST_FOREACH (task, &tasks->all, link) {
        task->feed_moved = true;
        if (task->wait == WAIT_FEED)
            run_soon(task);
    }
}

static bool has_room(const struct call *call, const struct task_kind *kind, size_t limit)
{
    struct tasks *tasks = call->api->tasks;
    if (*counter(tasks, kind) < limit)
        return true;
    size_t held = 0;
    const struct task *task;
    LIST_FOREACH (task, &tasks->all, link)
        held += task->kind->is_watch == kind->is_watch &&
                text_equal(task->call.caller.subject, call->caller.subject);
    return held < RESERVE_PER_USER && *counter(tasks, kind) < limit + RESERVE;
}

int task_start(const struct call *call, const struct task_kind *kind, void *state,
               struct error *error)
{
    struct tasks *tasks = call->api->tasks;
    size_t limit = kind->is_watch ? WATCH_LIMIT : OTHER_TASK_LIMIT;
    if (!has_room(call, kind, limit)) {
        kind->destroy(state);
        return error_set(error, ERROR_THROTTLED, "the limit of %zu %s at once has been reached",
                         limit, kind->is_watch ? "watches" : "requests on whole collections");
    }
    struct task *task = memory_allocate(sizeof *task);
    task->call = *call;
    task->kind = kind;
    task->state = state;
    task->timer = timer_new(call->api->loop, run, task);
    LIST_INSERT_HEAD(&tasks->all, task, link);
    ++*counter(tasks, kind);
    run(task);
    return 0;
}

struct tasks *tasks_create(struct feed *stored, struct feed *derived)
{
    struct tasks *tasks = memory_allocate(sizeof *tasks);
    tasks->stored = stored;
    tasks->derived = derived;
    feed_subscribe(stored, on_feed, tasks);
    feed_subscribe(derived, on_feed, tasks);
    return tasks;
}

void tasks_destroy(struct tasks *tasks)
{
    feed_unsubscribe(tasks->stored, tasks);
    feed_unsubscribe(tasks->derived, tasks);
    struct error stopping;
    error_record(&stopping, ERROR_UNAVAILABLE, "the manager is stopping");
    for (struct task *task = LIST_FIRST(&tasks->all), *next; task; task = next) {
        next = LIST_NEXT(task, link);
        fail(task, &stopping);
    }
    free(tasks);
}
