#include "cli/dashboard_relay.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/http.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "manager/auth/access.h"
#include "manager/http/status.h"

enum {
    BACKLOG_LIMIT = 256 * 1024
};

/* Without a limit, a manager that hangs would leave the page looking live. */
#define ANSWER_TIME (30 * CLOCK_SECOND)

struct relay {
    struct evhttp_request *request;
    struct evhttp_connection *connection;
    struct kube_call *call;
    bool is_streaming;
};

void dashboard_reply(struct evhttp_request *request, int code, const char *type, const char *text)
{
    evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type", type);
    evbuffer_add(evhttp_request_get_output_buffer(request), text, strlen(text));
    evhttp_send_reply(request, code, NULL, NULL);
}

void dashboard_reply_error(struct evhttp_request *request, const struct error *error)
{
    json_auto_t *status = http_status(error);
    SCOPED_FREE char *text = tree_dump(status);
    dashboard_reply(request, error_http_code(error->kind), "application/json", text);
}

static void on_page_gone(struct evhttp_connection *connection, void *context)
{
    (void)connection;
    struct relay *relay = context;
    kube_call_cancel(relay->call);
    /* At shutdown the request is still attached, and libevent frees it. */
    if (!evhttp_request_get_connection(relay->request))
        evhttp_request_free(relay->request);
    free(relay);
}

/* Whatever the manager sends is labelled as text, so that no browser would render it. */
static void on_opened(void *context)
{
    struct relay *relay = context;
    relay->is_streaming = true;
    evhttp_add_header(evhttp_request_get_output_headers(relay->request), "Content-Type",
                      "text/plain; charset=utf-8");
    evhttp_send_reply_start(relay->request, HTTP_OK, NULL);
}

static void on_drained(struct evhttp_connection *connection, void *context)
{
    (void)connection;
    const struct relay *relay = context;
    kube_call_resume(relay->call);
}

static bool on_bytes(void *context, const char *bytes, size_t length)
{
    struct relay *relay = context;
    struct evbuffer *chunk = memory_require(evbuffer_new());
    evbuffer_add(chunk, bytes, length);
    evhttp_send_reply_chunk_with_cb(relay->request, chunk, on_drained, relay);
    evbuffer_free(chunk);
    struct bufferevent *socket = evhttp_connection_get_bufferevent(relay->connection);
    return evbuffer_get_length(bufferevent_get_output(socket)) < BACKLOG_LIMIT;
}

static void on_done(void *context, const struct kube_reply *reply, const struct error *failure)
{
    struct relay *relay = context;
    evhttp_connection_set_closecb(relay->connection, NULL, NULL);
    if (!failure) {
        evhttp_send_reply_end(relay->request);
    } else if (relay->is_streaming) {
        evhttp_connection_free(relay->connection); /* so the page can tell that some is missing */
    } else {
        struct error error = *failure;
        if (reply->outcome_unknown &&
            evhttp_request_get_command(relay->request) & (EVHTTP_REQ_PATCH | EVHTTP_REQ_DELETE))
            error_record_context(&error, "the change may or may not have taken effect");
        else if (reply->code == 0)
            error_record_context(&error, "no answer from the manager");
        dashboard_reply_error(relay->request, &error);
    }
    free(relay);
}

/* NULL for what the page has no use for. It creates nothing, so the link cannot be traded for a
 * token that outlives it. */
static const char *method_to_relay(struct evhttp_request *request)
{
    const char *target = evhttp_request_get_uri(request);
    if (!text_starts_with(target, "/api/") && !text_starts_with(target, "/apis/"))
        return NULL;
    switch (evhttp_request_get_command(request)) {
    case EVHTTP_REQ_GET:
        return "GET";
    case EVHTTP_REQ_PATCH:
        return "PATCH";
    case EVHTTP_REQ_DELETE:
        return "DELETE";
    default:
        return text_equal(target, "/apis/" REVIEW_ACCESS_GROUP "/v1/" REVIEW_ACCESS_PLURAL) ||
                       text_equal(target, "/apis/" REVIEW_SELF_GROUP "/v1/" REVIEW_SELF_PLURAL)
                   ? "POST"
                   : NULL;
    }
}

/* libevent ends the process if a client sends more while its request waits for an answer. */
static void ignore_input(struct evhttp_connection *connection)
{
    struct bufferevent *socket = evhttp_connection_get_bufferevent(connection);
    bufferevent_data_cb on_write;
    bufferevent_event_cb on_event;
    void *context;
    bufferevent_getcb(socket, NULL, &on_write, &on_event, &context);
    bufferevent_setcb(socket, NULL, on_write, on_event, context);
}

int dashboard_relay_start(struct kube_client *manager, struct evhttp_request *request,
                          struct error *error)
{
    const char *method = method_to_relay(request);
    if (!method)
        return error_set(error, ERROR_NOT_ALLOWED, "the dashboard does not pass on such a request");
    struct relay *relay = memory_allocate(sizeof *relay);
    *relay =
        (struct relay){.request = request, .connection = evhttp_request_get_connection(request)};
    evhttp_connection_set_closecb(relay->connection, on_page_gone, relay);
    ignore_input(relay->connection);

    const char *target = evhttp_request_get_uri(request);
    struct evbuffer *body = evhttp_request_get_input_buffer(request);
    const struct kube_request passed = {
        .method = method,
        .path = target,
        .raw_body = (const char *)evbuffer_pullup(body, -1),
        .raw_length = evbuffer_get_length(body),
        .content_type =
            text_equal(method, "PATCH") ? "application/merge-patch+json" : "application/json",
        .timeout = strstr(target, "follow=true") ? 0 : ANSWER_TIME,
        .context = relay,
        .opened = on_opened,
        .bytes = on_bytes,
        .done = on_done,
    };
    relay->call = kube_call_start(manager, &passed);
    return 0;
}
