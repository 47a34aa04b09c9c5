#include "worker-agent/process/log_stream.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "common/base/timer.h"
#include "worker-agent/backend/order.h"
#include "worker-agent/process/local_attempt.h"
#include "worker-agent/process/log_file.h"

enum {
    FOLLOW_POLL_MS = 100,
    REST_AFTER_MS = 5000
};

/* It holds names and not pointers, since the pod or its attempt may be removed at any time. */
struct backend_log {
    const struct map *attempts;
    char *attempt;
    char *container; /* NULL for the main one */
    bool follow;
    char *pod_key;
    struct log_reader *file;
    struct backend_log_reader reader;
    struct timer *timer;
    bool paused;
};

static bool may_grow(const struct backend_log *log)
{
    const struct local_attempt *attempt = map_get(log->attempts, log->attempt);
    const struct local_pod *pod = attempt ? local_attempt_pod(attempt, log->pod_key) : NULL;
    return pod && !local_pod_log_is_complete(pod, log->container);
}

static void pump(void *context)
{
    struct backend_log *log = context;
    if (log->paused) {
        log_reader_rest(log->file); /* someone's idle pager must not keep a deleted log on disk */
        return;
    }
    SCOPED(buffer_release) struct buffer output = {0};
    struct error error;
    int more = log_reader_read(log->file, &output, &error);
    log->paused =
        output.length > 0 && !log->reader.write(log->reader.context, output.bytes, output.length);
    if (log->paused)
        timer_start(log->timer, REST_AFTER_MS);
    else if (more > 0)
        timer_start(log->timer, 0);
    else if (more == 0 && log->follow && may_grow(log))
        timer_start(log->timer, FOLLOW_POLL_MS);
    else
        log->reader.end(log->reader.context, more < 0 ? &error : NULL);
}

static struct log_selection read_selection(const struct log_request *request)
{
    return (struct log_selection){.tail_lines = request->has_tail_lines ? request->tail_lines : -1,
                                  .since = order_log_since(request),
                                  .timestamps = request->timestamps};
}

struct backend_log *log_stream_open(struct event_base *loop, const struct map *attempts,
                                    const struct order *order, struct backend_log_reader reader,
                                    struct error *error)
{
    const struct local_attempt *attempt = map_get(attempts, order->subject.id);
    const char *key = attempt ? local_attempt_pod_key(attempt, order->log.pod) : NULL;
    if (!key) {
        error_set(error, ERROR_NOT_FOUND, "the worker has no pod \"%s\" for this job",
                  order->log.pod);
        return NULL;
    }
    if (order->log.previous) {
        error_set(error, ERROR_BAD_REQUEST,
                  "a process worker keeps one log across restarts; ask without --previous");
        return NULL;
    }
    SCOPED_FREE char *path =
        local_pod_log_path(local_attempt_pod(attempt, key), order->log.container, error);
    if (!path)
        return NULL;
    struct backend_log *log = memory_allocate(sizeof *log);
    *log = (struct backend_log){.attempts = attempts,
                                .attempt = text_copy(order->subject.id),
                                .container = text_copy(order->log.container),
                                .follow = order->log.follow,
                                .pod_key = text_copy(key),
                                .file = log_reader_create(path, read_selection(&order->log)),
                                .reader = reader,
                                .timer = timer_new(loop, pump, log)};
    timer_start(log->timer, 0);
    return log;
}

void log_stream_resume(struct backend_log *log)
{
    log->paused = false;
    timer_start(log->timer, 0);
}

void log_stream_close(struct backend_log *log)
{
    timer_destroy(log->timer);
    log_reader_destroy(log->file);
    free(log->attempt);
    free(log->container);
    free(log->pod_key);
    free(log);
}
