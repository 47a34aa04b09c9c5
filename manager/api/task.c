#include "manager/api/task.h"

#include <sys/queue.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "manager/http/shares.h"
#include "manager/http/status.h"

enum {
    BACKLOG_LIMIT = 128 * 1024,
    /* Until a task has this much to send, it need not wait for its steps to become durable. */
    SMALL_OUTPUT = 64 * 1024,
};

static const struct share_limits watch_limits = {.common = 1000, .reserve = 200, .few = 20};
static const struct share_limits other_limits = {.common = 400, .reserve = 200, .few = 20};

enum task_wait {
    WAIT_TURN,
    WAIT_COMMIT,
    WAIT_CLIENT,
    WAIT_WAKE,
};

struct task {
    LIST_ENTRY(task) link;
    struct call call; /* its request is NULL once the client has gone */
    const struct task_kind *kind;
    void *state;
    struct share *share;
    struct chore *chore;
    struct timer *timer;
    enum task_wait wait;
    size_t unconfirmed; /* steps that are not yet known to be durable */
    bool was_woken;     /* since the last step began */
    bool streaming;
    enum task_progress progress;
    struct task_step step;
    struct error error;
};

struct tasks {
    LIST_HEAD(, task) all;
    struct shares *watches;
    struct shares *others;
};

static void destroy(struct task *task)
{
    LIST_REMOVE(task, link);
    share_give_back(task->share, 1);
    task->kind->destroy(task->state);
    chore_destroy(task->chore);
    timer_destroy(task->timer);
    buffer_release(&task->step.output);
    free(task);
}

static void run_soon(struct task *task)
{
    task->wait = WAIT_TURN;
    chore_wake(task->chore);
}

void task_wake(void *task)
{
    struct task *woken = task;
    woken->was_woken = true;
    if (woken->wait == WAIT_WAKE)
        run_soon(woken);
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
    if (task->unconfirmed == 0)
        destroy(task);
    else
        task->wait = WAIT_COMMIT;
}

static const char *media_type(const struct task *task)
{
    return task->kind->media_type ? task->kind->media_type : "application/json";
}

static void start_stream(struct task *task)
{
    if (task->streaming)
        return;
    task->streaming = true;
    http_stream_start(task->call.request, media_type(task),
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
    } else if (task->progress == TASK_MORE || task->was_woken) {
        run_soon(task);
    } else {
        task->wait = WAIT_WAKE;
        if (task->step.wake_at != CLOCK_NEVER)
            timer_start(task->timer, task->step.wake_at - clock_monotonic());
    }
}

static void deliver(struct task *task)
{
    struct http_request *request = task->call.request;
    struct buffer *output = &task->step.output;
    bool done = task->progress == TASK_DONE;
    if (!request) {
        destroy(task);
    } else if (task->progress == TASK_FAILED) {
        fail(task, &task->error);
    } else if (done && !task->streaming && !task->kind->is_watch) {
        http_reply(request, 200, media_type(task), output->bytes, output->length);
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

static void confirm_step(void *context, const struct error *failure)
{
    struct task *task = context;
    if (failure && !task->kind->ignores_failed_commits) {
        task->error = *failure;
        task->progress = TASK_FAILED;
        task->wait = WAIT_COMMIT;
    }
    if (--task->unconfirmed == 0 && task->wait == WAIT_COMMIT)
        deliver(task);
}

/* A watch's client is told at once that the watch has begun. */
static bool may_run_ahead(const struct task *task)
{
    return task->progress == TASK_MORE && !task->step.durable &&
           task->step.output.length < SMALL_OUTPUT && (task->streaming || !task->kind->is_watch);
}

static void run(void *context)
{
    struct task *task = context;
    if (task->wait != WAIT_TURN)
        return; /* since it was woken, a commit has failed or the client has gone */
    task->was_woken = false;
    task->step.durable = false;
    task->step.wake_at = CLOCK_NEVER;
    task->progress = task->kind->step(task->state, &task->call, &task->step, &task->error);
    if (may_run_ahead(task))
        run_soon(task);
    else
        task->wait = WAIT_COMMIT;
    task->unconfirmed++;
    if (task->step.durable)
        confirm_step(task, NULL);
    else
        store_when_durable(task->call.api->store, confirm_step, task);
}

int task_start(const struct call *call, const struct task_kind *kind, void *state,
               struct error *error)
{
    struct tasks *tasks = call->api->tasks;
    const char *user = call->caller.subject;
    struct share *share = shares_take(kind->is_watch ? tasks->watches : tasks->others, user, 1);
    if (!share) {
        kind->destroy(state);
        return error_set(error, ERROR_THROTTLED, "the limit of %zu %s at once has been reached",
                         kind->is_watch ? watch_limits.common : other_limits.common,
                         kind->is_watch ? "watches" : "requests on whole collections");
    }
    struct task *task = memory_allocate(sizeof *task);
    task->call = *call;
    task->kind = kind;
    task->state = state;
    task->share = share;
    task->chore = chore_create(call->api->chores, user, run, task);
    task->timer = timer_new(call->api->loop, task_wake, task);
    task->step.task = task;
    LIST_INSERT_HEAD(&tasks->all, task, link);
    run_soon(task);
    return 0;
}

struct tasks *tasks_create(void)
{
    struct tasks *tasks = memory_allocate(sizeof *tasks);
    tasks->watches = shares_create(watch_limits);
    tasks->others = shares_create(other_limits);
    return tasks;
}

void tasks_destroy(struct tasks *tasks)
{
    struct error stopping;
    error_record(&stopping, ERROR_UNAVAILABLE, "the manager is stopping");
    for (struct task *task = LIST_FIRST(&tasks->all), *next; task; task = next) {
        next = LIST_NEXT(task, link);
        fail(task, &stopping);
    }
    shares_destroy(tasks->watches);
    shares_destroy(tasks->others);
    free(tasks);
}
