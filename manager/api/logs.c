/* Answers with a pod's log: as the worker sends it, or else from the tail that was kept. */
#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/log_tail.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "manager/api/handlers.h"
#include "manager/http/shares.h"
#include "manager/streams/pod_logs.h"
#include "manager/views/derived/derived.h"
#include "schema/protocol.h"

#define LOG_MEDIA_TYPE "text/plain; charset=utf-8"

/* The reply's status waits for the agent's first word, which may be an error. A followed log can be
 * silent for good reason, so its reply starts anyway. */
#define FOLLOW_PATIENCE (3 * CLOCK_SECOND)
#define PATIENCE (30 * CLOCK_SECOND)

/* Of the 1,024 that the relay allows a cluster, this leaves 64 for the manager's own fetches. */
static const struct share_limits cluster_limits = {.common = 640, .reserve = 320, .few = 64};

struct reading {
    struct http_request *request;
    struct pod_log_source source;
    struct log_tail_selection selection;
    bool follow;
    int64_t bytes_left;
    struct share *share; /* of the cluster's logs */
    struct log_relay *relay;
    struct timer *timer;
    bool streaming;
    struct store *store;
};

/* The request must have been answered. */
static void destroy(void *context)
{
    struct reading *reading = context;
    log_relay_close(reading->relay);
    share_give_back(reading->share, 1);
    timer_destroy(reading->timer);
    pod_log_source_release(&reading->source);
    free(reading);
}

static size_t take_allowance(struct reading *reading, size_t length)
{
    size_t allowed = (int64_t)length < reading->bytes_left ? length : (size_t)reading->bytes_left;
    reading->bytes_left -= (int64_t)allowed;
    return allowed;
}

static void send_tail(void *context, const struct error *failure)
{
    struct reading *reading = context;
    if (failure) {
        http_reply_error(reading->request, failure);
    } else {
        SCOPED(buffer_release) struct buffer text = {0};
        log_tail_select(reading->source.tail, reading->selection, &text);
        http_add_warning(reading->request, "the worker cannot give this log, so this is the end of "
                                           "it, as kept when the pod ended");
        http_reply(reading->request, 200, LOG_MEDIA_TYPE, buffer_text(&text),
                   take_allowance(reading, text.length));
    }
    destroy(reading);
}

static void on_end(void *context, const struct error *failure)
{
    struct reading *reading = context;
    reading->relay = NULL;
    timer_stop(reading->timer);
    if (!reading->streaming && reading->source.tail) {
        store_when_durable(reading->store, send_tail, reading);
        return;
    }
    if (!failure || reading->bytes_left == 0) {
        http_stream_end(reading->request);
    } else if (reading->streaming) {
        http_stream_abort(reading->request);
    } else {
        /* A pod that is yet to start has no log either, so the client may try again. */
        struct error error = *failure;
        error.kind = error.kind == ERROR_NOT_FOUND ? ERROR_UNAVAILABLE : error.kind;
        http_reply_error(reading->request, &error);
    }
    destroy(reading);
}

static void on_drained(void *context)
{
    struct reading *reading = context;
    log_relay_resume(reading->relay);
}

static void start_streaming(struct reading *reading)
{
    if (reading->streaming)
        return;
    reading->streaming = true;
    timer_stop(reading->timer);
    http_stream_start(reading->request, LOG_MEDIA_TYPE,
                      (struct http_stream_listener){reading, on_drained, destroy});
}

static bool on_bytes(void *context, const char *bytes, size_t length)
{
    struct reading *reading = context;
    start_streaming(reading);
    length = take_allowance(reading, length);
    if (length > 0)
        http_stream_write(reading->request, bytes, length);
    if (reading->bytes_left == 0)
        timer_start(reading->timer, 0);
    return http_stream_backlog(reading->request) <= PROTOCOL_LOG_CHUNK_BYTES;
}

/* Patience has run out, or limitBytes has been reached. */
static void on_timer(void *context)
{
    struct reading *reading = context;
    if (reading->follow && !reading->streaming && !reading->source.tail) {
        start_streaming(reading);
        return;
    }
    struct error error;
    error_record(&error, ERROR_UNAVAILABLE, "cluster %s: its agent did not send the log in time",
                 reading->source.address.cluster);
    log_relay_close(reading->relay);
    on_end(reading, &error);
}

static int read_since(const struct call *call, int64_t *since, struct error *error)
{
    const char *time = http_query(call->request, "sinceTime");
    int64_t seconds = 0;
    if (call_query_count(call, "sinceSeconds", &seconds, error) < 0)
        return -1;
    if (!text_is_empty(time) && seconds > 0)
        return error_set(error, ERROR_BAD_REQUEST, "give only one of sinceTime and sinceSeconds");
    if (!text_is_empty(time) && !clock_parse(time, since))
        return error_set(error, ERROR_BAD_REQUEST,
                         "sinceTime: \"%s\" is not a time such as 2006-01-02T15:04:05Z", time);
    if (seconds > 0 && seconds < clock_now() / CLOCK_SECOND)
        *since = clock_now() - seconds * CLOCK_SECOND;
    return 0;
}

static int read_options(struct reading *reading, const struct call *call, struct error *error)
{
    reading->follow = http_query_flag(call->request, "follow");
    reading->selection.timestamps = http_query_flag(call->request, "timestamps");
    if (call_query_count(call, "tailLines", &reading->selection.lines, error) < 0 ||
        call_query_count(call, "limitBytes", &reading->bytes_left, error) < 0 ||
        read_since(call, &reading->selection.since, error) < 0)
        return -1;
    return reading->bytes_left > 0
               ? 0
               : error_set(error, ERROR_BAD_REQUEST, "limitBytes: must be at least 1");
}

static void destroy_shares(void *shares)
{
    shares_destroy(shares);
}

void logs_destroy_shares(struct map *shares)
{
    map_destroy(shares, destroy_shares);
}

static int take_share(struct reading *reading, const struct call *call, struct error *error)
{
    const char *cluster = reading->source.address.cluster;
    struct shares *shares = map_get(call->api->log_shares, cluster);
    if (!shares) {
        shares = shares_create(cluster_limits);
        map_put(call->api->log_shares, cluster, shares);
    }
    reading->share = shares_take(shares, call->caller.subject, 1);
    if (!reading->share)
        return error_set(error, ERROR_THROTTLED,
                         "this user is already reading their share of the logs of cluster %s",
                         cluster);
    /* The agent sends the log over a connection of its own. */
    return http_count_connections(call->request, call->caller.subject, 2, error);
}

/* sinceSeconds is passed on as it came, so that the worker's own clock applies. */
static void ask_worker(struct reading *reading, const struct call *call)
{
    const struct log_address *address = &reading->source.address;
    const struct log_tail_selection *selection = &reading->selection;
    struct log_request log = {.pod = address->pod,
                              .container = address->container,
                              .follow = reading->follow,
                              .timestamps = selection->timestamps,
                              .previous = http_query_flag(call->request, "previous"),
                              .has_tail_lines = selection->lines >= 0,
                              .tail_lines = selection->lines};
    if (!text_to_integer(http_query(call->request, "sinceSeconds"), &log.since_seconds) ||
        log.since_seconds == 0)
        log.since_time = selection->since > 0 ? selection->since : 0;

    struct error error;
    timer_start(reading->timer,
                reading->follow && !reading->source.tail ? FOLLOW_PATIENCE : PATIENCE);
    if (take_share(reading, call, &error) == 0)
        reading->relay =
            log_relay_open(call->api->core->log_relays, address->cluster, &address->attempt, &log,
                           (struct log_relay_reader){reading, on_bytes, on_end}, &error);
    if (!reading->relay)
        on_end(reading, &error);
}

static int serve(const struct call *call, struct pod_log_query query, struct error *error)
{
    const char *container = http_query(call->request, "container");
    query.namespace = call_namespace(call);
    query.container = text_is_empty(container) ? NULL : container;
    query.previous = http_query_flag(call->request, "previous");
    struct reading *reading = memory_allocate(sizeof *reading);
    *reading = (struct reading){.request = call->request,
                                .selection.lines = -1,
                                .bytes_left = INT64_MAX,
                                .timer = timer_new(call->api->loop, on_timer, reading),
                                .store = call->api->store};
    if (read_options(reading, call, error) < 0 ||
        pod_logs_find(call->api->core->jobs, &query, &reading->source, error) < 0) {
        destroy(reading);
        return -1;
    }
    if (reading->source.is_on_worker)
        ask_worker(reading, call);
    else
        store_when_durable(reading->store, send_tail, reading);
    return 0;
}

int logs_of_job(const struct call *call, struct error *error)
{
    struct pod_log_query query = {.resource = call->resource,
                                  .name = call->name,
                                  .attempt = -1,
                                  .pod = http_query(call->request, "pod")};
    if (call_query_count(call, "attempt", &query.attempt, error) < 0)
        return -1;
    return serve(call, query, error);
}

int logs_of_pod(const struct call *call, struct error *error)
{
    json_auto_t *pod = call_fetch(call, error);
    if (!pod)
        return -1;
    const json_t *job = derived_owner(pod);
    const struct pod_log_query query = {
        .resource = resource_by_kind(tree_string(job, "apiVersion"), tree_string(job, "kind")),
        .name = tree_string(job, "name"),
        .attempt = -1,
        .pod = derived_remote_name(pod)};
    return serve(call, query, error);
}
