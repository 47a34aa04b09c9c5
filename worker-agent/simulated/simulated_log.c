#include "worker-agent/simulated/simulated_log.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "worker-agent/backend/order.h"
#include "worker-agent/simulated/simulated_attempt.h"

enum {
    FOLLOW_POLL_MS = 100
};

struct backend_log {
    const struct map *attempts;
    struct backend_log_reader reader;
    char *attempt;
    char *pod;
    int64_t tail_lines; /* negative for all */
    int64_t since;
    bool timestamps, follow, begun;
    struct timer *timer;
};

static void write_line(struct backend_log *log, int64_t instant, int64_t lines_after,
                       const char *text)
{
    if ((!log->begun && log->tail_lines >= 0 && lines_after >= log->tail_lines) ||
        instant < log->since)
        return;
    SCOPED(buffer_release) struct buffer line = {0};
    if (log->timestamps)
        buffer_format(&line, "%s ", clock_format(instant).text);
    buffer_format(&line, "simulated pod %s %s\n", log->pod, text);
    log->reader.write(log->reader.context, line.bytes, line.length);
}

static void advance(void *context)
{
    struct backend_log *log = context;
    struct simulated_course course =
        simulated_attempt_course(map_get(log->attempts, log->attempt), log->pod);
    if (course.exists && !log->begun)
        write_line(log, course.started_at, course.has_exited ? 1 : 0, "started");
    if (course.has_exited)
        write_line(log, course.ended_at, 0, course.exit_code ? "failed" : "succeeded");
    log->begun = true;
    if (course.is_running && log->follow)
        timer_start(log->timer, FOLLOW_POLL_MS);
    else
        log->reader.end(log->reader.context, NULL);
}

struct backend_log *simulated_log_open(struct event_base *loop, const struct map *attempts,
                                       const struct order *order, struct backend_log_reader reader,
                                       struct error *error)
{
    const struct log_request *request = &order->log;
    if (!simulated_attempt_course(map_get(attempts, order->subject.id), request->pod).exists) {
        error_set(error, ERROR_NOT_FOUND, "the simulated cluster has no pod \"%s\"", request->pod);
        return NULL;
    }
    if (request->previous) {
        error_set(error, ERROR_BAD_REQUEST, "the simulated pod \"%s\" has not restarted",
                  request->pod);
        return NULL;
    }
    struct backend_log *log = memory_allocate(sizeof *log);
    *log = (struct backend_log){.attempts = attempts,
                                .reader = reader,
                                .attempt = text_copy(order->subject.id),
                                .pod = text_copy(request->pod),
                                .tail_lines = request->has_tail_lines ? request->tail_lines : -1,
                                .since = order_log_since(request),
                                .timestamps = request->timestamps,
                                .follow = request->follow,
                                .timer = timer_new(loop, advance, log)};
    timer_start(log->timer, 0);
    return log;
}

void simulated_log_resume(struct backend_log *log)
{
    (void)log; /* two lines never need to pause */
}

void simulated_log_close(struct backend_log *log)
{
    timer_destroy(log->timer);
    free(log->attempt);
    free(log->pod);
    free(log);
}
