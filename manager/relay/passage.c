/* One request's way to the leader, and its answer's way back. */
#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "manager/relay/internal.h"
#include "schema/protocol.h"

/* Each is within what the client waits: 10 s for an API server, and 20 s for an agent. */
#define REVIEW_PARKING_TIME (9 * CLOCK_SECOND)
#define PARKING_TIME (15 * CLOCK_SECOND)
/* After that, for a leader that has the request to begin its answer. */
#define ANSWER_TIME (60 * CLOCK_SECOND)

enum {
    /* The most of an answer that is held here for a client that reads slowly. */
    BACKLOG_LIMIT = 256 * 1024
};

static void park(struct passage *passage)
{
    TAILQ_INSERT_TAIL(&passage->relay->lanes[passage->lane].parked, passage, link);
    relay_wake(passage->relay);
}

static void drop_call(struct passage *passage)
{
    struct relay *relay = passage->relay;
    TAILQ_REMOVE(&relay->sent, passage, link);
    if (!passage->is_streaming)
        relay->lanes[passage->lane].sent--;
    http_call_cancel(TAKE(passage->call));
    buffer_release(&passage->answer);
    relay_wake(relay);
}

struct http_request *passage_finish(struct passage *passage)
{
    if (passage->call)
        drop_call(passage);
    else
        TAILQ_REMOVE(&passage->relay->lanes[passage->lane].parked, passage, link);
    if (!passage->is_streaming)
        lane_leave(passage);
    struct http_request *request = passage->request;
    timer_destroy(passage->timer);
    free(passage);
    return request;
}

static void reply_refusal(struct http_request *request, const struct error *error)
{
    if (error->kind == ERROR_UNAVAILABLE)
        http_add_header(request, "Retry-After", "1");
    http_reply_error(request, error);
}

void passage_refuse(struct passage *passage, const char *why)
{
    struct error error;
    error_record(&error, ERROR_UNAVAILABLE, "%s; try again", why);
    reply_refusal(passage_finish(passage), &error);
}

/* The sender may be anyone, so the cause and the leader's address go only to the log. */
static void refuse_overdue(struct passage *passage)
{
    passage_refuse(passage, passage->relay->leader
                                ? "this replica of the manager cannot reach the leader"
                                : "the manager's replicas have no leader just now");
}

static void park_again(struct passage *passage)
{
    if (passage->is_overdue) {
        refuse_overdue(passage);
        return;
    }
    drop_call(passage);
    park(passage);
}

bool passage_is_committed(const struct passage *passage)
{
    return !passage->is_repeatable && http_call_times_sent(passage->call) > 0;
}

void passage_recall(struct passage *passage, const char *why)
{
    if (passage->is_streaming) {
        http_stream_abort(passage_finish(passage));
    } else if (passage_is_committed(passage)) {
        struct error error;
        error_record(&error, ERROR_TIMEOUT,
                     "%s before the manager's leader answered; the request may or may not have "
                     "taken effect",
                     why);
        http_reply_error(passage_finish(passage), &error);
    } else {
        park_again(passage);
    }
}

static void on_time_up(void *context)
{
    struct passage *passage = context;
    bool was_overdue = passage->is_overdue;
    passage->is_overdue = true;
    if (!passage->call || !http_call_times_sent(passage->call) || passage->lane == LANE_REVIEWS)
        refuse_overdue(passage);
    else if (was_overdue)
        passage_recall(passage, "time ran out");
    else
        timer_start(passage->timer, ANSWER_TIME);
}

static bool is_repeatable(const struct http_request *request)
{
    const char *method = http_method(request);
    return text_equal(method, "GET") || text_equal(method, "HEAD") ||
           text_equal(http_path(request), PROTOCOL_PREFIX "sessions");
}

void passage_begin(struct relay *relay, struct http_request *request, bool is_review)
{
    struct passage *passage = memory_allocate(sizeof *passage);
    *passage = (struct passage){
        .relay = relay, .request = request, .is_repeatable = is_review || is_repeatable(request)};
    struct error error;
    if (lane_enter(passage, is_review, &error) < 0) {
        free(passage);
        reply_refusal(request, &error);
        return;
    }
    passage->timer = timer_new(relay->options.loop, on_time_up, passage);
    timer_start(passage->timer, is_review ? REVIEW_PARKING_TIME : PARKING_TIME);
    park(passage);
}

static void on_drained(void *context)
{
    const struct passage *passage = context;
    http_call_resume(passage->call);
}

static void on_client_gone(void *passage)
{
    passage_finish(passage);
}

static void start_stream(struct passage *passage)
{
    struct error error;
    if (lane_count_accepted(passage, &error) < 0) {
        reply_refusal(passage_finish(passage), &error);
        return;
    }
    lane_leave(passage);
    passage->relay->lanes[passage->lane].sent--;
    passage->is_streaming = true;
    relay_wake(passage->relay);
    timer_stop(passage->timer);
    translation_copy_headers(passage->call, passage->request);
    http_stream_start(passage->request, http_call_header(passage->call, "Content-Type", 0),
                      (struct http_stream_listener){passage, on_drained, on_client_gone});
}

/* Only a 200 is ever long. The rest are gathered, so that they go out in one piece, and can be
 * asked for again if they break off. */
static bool is_long(const struct passage *passage)
{
    int64_t length = 0;
    const char *given = http_call_header(passage->call, "Content-Length", 0);
    return http_call_code(passage->call) == 200 &&
           !text_equal(http_method(passage->request), "HEAD") &&
           (!given || !text_to_integer(given, &length) || length > BACKLOG_LIMIT);
}

static void on_opened(void *context, struct http_call *call)
{
    struct passage *passage = context;
    if (http_call_code(call) == RELAY_TURNED_BACK)
        return;
    if (passage->peer == passage->relay->leader)
        relay_note_reach(passage->relay, NULL);
    lane_note_answer(passage, http_call_code(call));
    if (is_long(passage))
        start_stream(passage);
}

static bool on_data(void *context, const char *bytes, size_t length)
{
    struct passage *passage = context;
    if (!passage->is_streaming) {
        buffer_append(&passage->answer, bytes, length);
        return true;
    }
    http_stream_write(passage->request, bytes, length);
    return http_stream_backlog(passage->request) < BACKLOG_LIMIT;
}

static void reply(struct passage *passage)
{
    int code = http_call_code(passage->call);
    SCOPED_FREE char *type = text_copy(http_call_header(passage->call, "Content-Type", 0));
    size_t length = passage->answer.length;
    SCOPED_FREE char *body = buffer_take(&passage->answer);
    translation_copy_headers(passage->call, passage->request);
    http_reply(passage_finish(passage), code, type, body, length);
}

static void on_done(void *context, struct http_call *call, const struct error *failure)
{
    struct passage *passage = context;
    struct relay *relay = passage->relay;
    bool is_current = passage->peer == relay->leader;
    if (http_call_code(call) == RELAY_TURNED_BACK) {
        struct error obstacle;
        error_record(&obstacle, ERROR_CONFLICT, "it is not serving");
        if (is_current)
            relay_note_reach(relay, &obstacle);
        park_again(passage);
    } else if (failure) {
        /* A leader breaks streams off on purpose. */
        if (is_current && !passage->is_streaming)
            relay_note_reach(relay, failure);
        passage_recall(passage, "the connection broke");
    } else if (passage->is_streaming) {
        http_stream_end(passage_finish(passage));
    } else {
        reply(passage);
    }
}

void passage_send(struct passage *passage)
{
    struct relay *relay = passage->relay;
    struct lane *lane = &relay->lanes[passage->lane];
    TAILQ_REMOVE(&lane->parked, passage, link);
    TAILQ_INSERT_TAIL(&relay->sent, passage, link);
    lane->sent++;
    passage->peer = relay->leader;
    const struct http_call_options options = {.is_sent_once = !passage->is_repeatable,
                                              .context = passage,
                                              .opened = on_opened,
                                              .data = on_data,
                                              .done = on_done};
    passage->call = translation_send(relay->leader, passage->request, options);
}
