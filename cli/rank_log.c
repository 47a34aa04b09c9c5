/* A stream may end for many reasons besides the end of the pod: a restart of the container, the
 * agent or the manager. So a log counts as complete only after a reading that began once the pod
 * had ended. Usually that is a glance at the last lines, which finds them printed. Any other
 * reading starts from the top, and the printer drops what it has seen. */
#include "cli/rank_log.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/log_printer.h"
#include "cli/terminal.h"
#include "common/base/clock.h"
#include "common/base/text.h"

/* Long enough, as a rule, for the news that the pod has ended to follow the end of its stream. */
#define SHORTEST_PAUSE (2 * CLOCK_SECOND)
#define LONGEST_PAUSE (8 * CLOCK_SECOND)
/* How long a stream may stay open and silent after its pod has ended. */
#define STREAM_PATIENCE (2 * CLOCK_SECOND)

enum {
    LAST_READING_TRIES = 30,
    GLANCE_LINES = 20
};

enum reading {
    READING_LIVE,
    READING_GLANCE,
    READING_LAST
};

struct rank_log {
    struct client *client;
    const struct target *job;
    struct rank_log_options options;
    char *pod;
    char *prefix;
    struct log_printer printer;
    void (*settled)(void *context);
    void *context;

    struct kube_call *call;
    enum reading reading;
    struct buffer glimpse; /* the end of what a glance has brought */
    bool has_opened;
    bool has_ended_cleanly;
    bool is_complete;
    bool has_failed;
    int failures;
    int64_t active_at; /* when a reading last began, ended or brought bytes */
    int64_t pause;
};

static char *make_path(const struct target *job, const struct rank_log_options *options,
                       bool follows)
{
    struct buffer path = {0};
    buffer_format(&path, "%s/log", job->path);
    kube_path_query(&path, "pod", options->pod);
    kube_path_query(&path, "container", options->container);
    client_query_number(&path, "attempt", options->attempt);
    if (options->tail >= 0)
        client_query_number(&path, "tailLines", options->tail);
    if (options->since > 0)
        client_query_number(&path, "sinceSeconds",
                            (options->since + CLOCK_SECOND - 1) / CLOCK_SECOND);
    kube_path_query(&path, "timestamps", options->has_timestamps ? "true" : NULL);
    kube_path_query(&path, "follow", follows ? "true" : NULL);
    return buffer_take(&path);
}

static char *make_prefix(const struct rank_log_options *options)
{
    if (!options->has_prefix)
        return text_copy("");
    SCOPED_FREE char *plain = text_format("[%s] ", options->pod);
    SCOPED(buffer_release) struct buffer safe = {0};
    struct buffer prefix = {0};
    terminal_escape(&safe, plain, strlen(plain), TERMINAL_ONE_LINE);
    style_append_name(&prefix, stdout, safe.bytes);
    return buffer_take(&prefix);
}

static bool print_bytes(void *printer, const char *bytes, size_t length)
{
    return log_printer_write(printer, bytes, length);
}

int rank_log_print(struct client *client, const struct target *job,
                   const struct rank_log_options *options, struct error *error)
{
    SCOPED_FREE char *path = make_path(job, options, false);
    SCOPED_FREE char *prefix = make_prefix(options);
    SCOPED(log_printer_release)
    struct log_printer printer = {
        .stream = stdout, .prefix = prefix, .is_terminal = isatty(STDOUT_FILENO)};
    const struct kube_request request = {.path = path,
                                         .accept = "*/*",
                                         .idle_timeout = CLOCK_MINUTE,
                                         .context = &printer,
                                         .bytes = print_bytes};
    if (kube_client_wait(client->kube, &request, NULL, error) < 0)
        return error_wrap(error, "cannot read the log of %s", options->pod);
    return 0;
}

struct rank_log *rank_log_create(struct client *client, const struct target *job,
                                 const struct rank_log_options *options,
                                 void (*settled)(void *context), void *context)
{
    struct rank_log *log = memory_allocate(sizeof *log);
    log->client = client;
    log->job = job;
    log->options = *options;
    log->options.pod = log->pod = text_copy(options->pod);
    log->prefix = make_prefix(options);
    log->printer = (struct log_printer){
        .stream = stdout, .prefix = log->prefix, .is_terminal = isatty(STDOUT_FILENO)};
    log->settled = settled;
    log->context = context;
    return log;
}

void rank_log_destroy(struct rank_log *log)
{
    kube_call_cancel(log->call);
    log_printer_release(&log->printer);
    buffer_release(&log->glimpse);
    free(log->pod);
    free(log->prefix);
    free(log);
}

/* A reading that starts part-way cannot be lined up with the one before. */
static bool is_partial(const struct rank_log *log)
{
    return log->options.tail >= 0 || log->options.since > 0;
}

static void start_reading(struct rank_log *log, enum reading reading);

static void on_opened(void *context)
{
    struct rank_log *log = context;
    if (!is_partial(log))
        log_printer_rewind(&log->printer);
    log->has_opened = true;
}

static bool on_bytes(void *context, const char *bytes, size_t length)
{
    struct rank_log *log = context;
    if (log->reading == READING_GLANCE) {
        buffer_append(&log->glimpse, bytes, length);
        if (log->glimpse.length > LOG_PRINTER_OVERLAP)
            buffer_consume(&log->glimpse, log->glimpse.length - LOG_PRINTER_OVERLAP);
        return true;
    }
    size_t taken = log->printer.taken;
    bool is_same_log = log_printer_write(&log->printer, bytes, length);
    log->active_at = clock_monotonic();
    if (!is_same_log)
        start_reading(log, log->reading);
    else if (log->printer.taken > taken)
        log->pause = 0;
    return true;
}

static void complete(struct rank_log *log)
{
    log->is_complete = true;
    log_printer_flush(&log->printer);
}

static void on_failure(struct rank_log *log, const struct kube_reply *reply,
                       const struct error *failure)
{
    bool is_refusal = reply->code >= 400 && reply->code < 500 && failure->kind != ERROR_THROTTLED;
    if (log->reading == READING_LIVE || (!is_refusal && ++log->failures < LAST_READING_TRIES))
        return;
    complete(log);
    /* An evicted pod takes its log with it, but we have followed that to its end. */
    log->has_failed = !(is_refusal && log->has_ended_cleanly);
    if (log->has_failed)
        terminal_warning("cannot read %s log of %s: %s", log->has_opened ? "the end of the" : "the",
                         log->pod, failure->message);
}

static void on_done(void *context, const struct kube_reply *reply, const struct error *failure)
{
    struct rank_log *log = context;
    log->call = NULL;
    log->active_at = clock_monotonic();
    log->pause = log->pause ? 2 * log->pause : SHORTEST_PAUSE;
    if (log->pause > LONGEST_PAUSE)
        log->pause = LONGEST_PAUSE;
    if (reply->code == 200)
        log->has_ended_cleanly = !failure;
    if (failure && reply->code == 200 && is_partial(log))
        terminal_warning("the log of %s broke off; some lines may be missing", log->pod);
    if (failure)
        on_failure(log, reply, failure);
    else if (log->reading == READING_GLANCE &&
             !log_printer_ends_with(&log->printer, log->glimpse.bytes, log->glimpse.length))
        start_reading(log, READING_LAST);
    else if (log->reading != READING_GLANCE && !log_printer_reach_end(&log->printer))
        start_reading(log, log->reading);
    else if (log->reading != READING_LIVE)
        complete(log);
    log->settled(log->context);
}

static void start_reading(struct rank_log *log, enum reading reading)
{
    struct rank_log_options options = log->options;
    if (reading == READING_GLANCE)
        options.tail = GLANCE_LINES;
    else if (is_partial(log) && log->has_opened)
        options.tail = 0;
    SCOPED_FREE char *path = make_path(log->job, &options, reading == READING_LIVE);
    const struct kube_request request = {
        .path = path,
        .accept = "*/*",
        .idle_timeout = reading == READING_LIVE ? 0 : CLOCK_MINUTE,
        .context = log,
        .opened = on_opened,
        .bytes = on_bytes,
        .done = on_done,
    };
    kube_call_cancel(log->call);
    log->call = kube_call_start(log->client->kube, &request);
    log->reading = reading;
    buffer_truncate(&log->glimpse, 0);
    log->active_at = clock_monotonic();
}

void rank_log_advance(struct rank_log *log, bool has_ended)
{
    int64_t quiet = clock_monotonic() - log->active_at;
    if (!has_ended) { /* an operator may make a pod again under the same name */
        log->is_complete = false;
        log->failures = 0;
    }
    if (log->is_complete)
        return;
    if (log->call) {
        if (has_ended && log->reading == READING_LIVE && quiet >= STREAM_PATIENCE)
            start_reading(log, log->printer.position > 0 ? READING_GLANCE : READING_LAST);
        return;
    }
    if (!has_ended && quiet >= log->pause)
        start_reading(log, READING_LIVE);
    else if (has_ended && (log->reading == READING_LIVE || quiet >= CLOCK_SECOND))
        start_reading(log, log->has_ended_cleanly ? READING_GLANCE : READING_LAST);
}

bool rank_log_is_reading(const struct rank_log *log)
{
    return log->call != NULL;
}

bool rank_log_is_complete(const struct rank_log *log)
{
    return log->is_complete;
}

bool rank_log_has_failed(const struct rank_log *log)
{
    return log->has_failed;
}
