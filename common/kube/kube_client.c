#include "common/kube/kube_client.h"

#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "common/kube/kube_credentials.h"

enum {
    DEFAULT_TIMEOUT_MS = 30000,
    THROTTLE_RETRIES = 8,
    LONGEST_RETRY_SECONDS = 10,
    REDIALS = 3,
    FIRST_DIAL_MS = 1000, /* each later one is given twice as long */
    BODY_LIMIT = 512 * 1024 * 1024,
    RECORD_LIMIT = 64 * 1024 * 1024,
    QUOTED_BODY_LENGTH = 200,
};

struct kube_call {
    struct kube_client *client;
    struct kube_request request; /* only its numbers and callbacks stay valid */
    char *method, *path, *content_type, *accept;
    struct buffer body;
    struct http_call *http;
    struct timer *timer; /* sends the request, redials, reports `failure`, or delivers records */
    struct error *failure;
    uint64_t credential;
    int throttled, redials;
    bool awaits_credential, reauthenticated, was_repeated;
    bool in_callback, cancelled;
    struct kube_reply reply;
    struct buffer lines; /* of a stream of records: what has arrived and is not delivered */
    size_t searched;     /* so much of that is known to hold no line's end */
    bool is_behind;      /* whole lines wait, so the transfer is paused */
    LIST_ENTRY(kube_call) link;
};

struct kube_client {
    struct event_base *loop;
    struct kubeconfig *config;
    struct http_client *http;
    struct kube_credentials *credentials;
    json_t *(*parse)(const char *bytes, size_t length, struct error *error);
    int most_redials;
    LIST_HEAD(, kube_call) calls;
};

void kube_reply_release(struct kube_reply *reply)
{
    json_decref(reply->object);
    json_decref(reply->warnings);
    buffer_release(&reply->body);
    *reply = (struct kube_reply){0};
}

static void free_call(struct kube_call *call)
{
    kube_reply_release(&call->reply);
    buffer_release(&call->body);
    buffer_release(&call->lines);
    free(call->method);
    free(call->path);
    free(call->content_type);
    free(call->accept);
    free(call->failure);
    free(call);
}

/* Cuts the call off from its client, which may be gone by the time that the call is freed. */
static void detach(struct kube_call *call)
{
    if (call->cancelled)
        return;
    call->cancelled = true;
    http_call_cancel(call->http);
    timer_destroy(call->timer);
    LIST_REMOVE(call, link);
}

void kube_call_cancel(struct kube_call *call)
{
    if (!call)
        return;
    detach(call);
    if (!call->in_callback)
        free_call(call);
}

static void complete(struct kube_call *call, const struct error *failure)
{
    detach(call);
    call->in_callback = true;
    if (call->request.done)
        call->request.done(call->request.context, &call->reply, failure);
    free_call(call);
}

static bool is_success(const struct kube_call *call)
{
    return call->reply.code >= 200 && call->reply.code < 300;
}

static bool is_stream(const struct kube_call *call)
{
    return call->request.bytes || call->request.record;
}

int kube_status_error(const json_t *status, struct error *error)
{
    int code = (int)tree_integer(status, 500, "code");
    const char *reason = tree_string(status, "reason"), *message = tree_string(status, "message");
    error_record(error, error_kind_from_http(code, reason), "%s", *message ? message : reason);
    const json_t *cause = json_array_get(tree_get(status, "details", "causes"), 0);
    text_store(error->field, sizeof error->field, tree_string(cause, "field"));
    return -1;
}

static void describe_refusal(const struct kube_reply *reply, struct error *error)
{
    if (*tree_string(reply->object, "message")) {
        kube_status_error(reply->object, error);
        error->kind = error_kind_from_http(reply->code, tree_string(reply->object, "reason"));
        return;
    }
    char quoted[QUOTED_BODY_LENGTH];
    text_store(quoted, sizeof quoted, buffer_text(&reply->body));
    quoted[strcspn(quoted, "\r\n")] = '\0';
    error_record(error, error_kind_from_http(reply->code, ""), "the server answered %d%s%s",
                 reply->code, *quoted ? ": " : "", quoted);
}

/* The header is: 299 - "text", with backslash escapes. */
static void keep_warning(struct kube_reply *reply, const char *header)
{
    const char *quote = strchr(header, '"');
    if (!quote)
        return;
    SCOPED(buffer_release) struct buffer text = {0};
    for (const char *at = quote + 1; *at && *at != '"'; at++) {
        if (*at == '\\' && at[1])
            at++;
        buffer_append(&text, at, 1);
    }
    if (!reply->warnings)
        reply->warnings = json_array();
    json_array_append_new(reply->warnings, tree_new_string(buffer_text(&text)));
}

/* Ends a stretch of user callbacks. False if they cancelled the call, which is then freed. */
static bool survived_callbacks(struct kube_call *call)
{
    call->in_callback = false;
    if (!call->cancelled)
        return true;
    free_call(call);
    return false;
}

static void response_opened(void *context, struct http_call *http)
{
    struct kube_call *call = context;
    call->reply.code = http_call_code(http);
    const char *warning;
    for (size_t index = 0; (warning = http_call_header(http, "Warning", index)); index++)
        keep_warning(&call->reply, warning);
    if (is_success(call) && call->request.opened) {
        call->in_callback = true;
        call->request.opened(call->request.context);
        survived_callbacks(call);
    }
}

/* Delivers a turn's share of the whole lines, and sets the timer if more of them wait. */
static int deliver_records(struct kube_call *call, struct error *error)
{
    struct buffer *lines = &call->lines;
    size_t start = 0;
    call->is_behind = false;
    for (int count = 0; !call->cancelled; count++) {
        const char *end =
            memchr(lines->bytes + call->searched, '\n', lines->length - call->searched);
        call->searched = end ? (size_t)(end - lines->bytes) : lines->length;
        size_t length = call->searched - start;
        if (length > RECORD_LIMIT)
            return error_set(error, ERROR_TOO_LARGE, "the server sent an endless line");
        call->is_behind = end && count == KUBE_RECORDS_PER_TURN;
        if (!end || call->is_behind)
            break;
        const char *line = lines->bytes + start;
        start = ++call->searched;
        if (strspn(line, " \t\r") == length)
            continue;
        json_auto_t *record = call->client->parse(line, length, error);
        if (!record)
            return error_wrap(error, "the server sent a line that cannot be read");
        call->request.record(call->request.context, record);
    }
    if (start > 0)
        buffer_consume(lines, start);
    call->searched -= start;
    if (call->is_behind)
        timer_start(call->timer, 0);
    return 0;
}

/* Ends a stretch of deliveries. False if the call is gone. */
static bool survived_delivery(struct kube_call *call, int result, const struct error *error)
{
    if (!survived_callbacks(call))
        return false;
    if (result == 0)
        return true;
    call->reply.outcome_unknown = true;
    complete(call, error);
    return false;
}

static void catch_up(struct kube_call *call)
{
    struct error error;
    call->in_callback = true;
    if (survived_delivery(call, deliver_records(call, &error), &error) && !call->is_behind)
        http_call_resume(call->http);
}

static bool response_data(void *context, const char *bytes, size_t length)
{
    struct kube_call *call = context;
    struct error error;
    int result = 0;
    bool go_on = true;
    call->in_callback = true;
    if (is_success(call) && call->request.bytes) {
        go_on = call->request.bytes(call->request.context, bytes, length);
    } else if (is_success(call) && call->request.record) {
        buffer_append(&call->lines, bytes, length);
        result = deliver_records(call, &error);
        go_on = !call->is_behind;
    } else if (call->reply.body.length + length <= BODY_LIMIT) {
        buffer_append(&call->reply.body, bytes, length);
    } else {
        result = error_set(&error, ERROR_TOO_LARGE, "the server's answer is too large");
    }
    return survived_delivery(call, result, &error) && go_on;
}

/* How long to wait before sending a turned-away request again, or -1 not to. */
static int64_t retry_delay(struct kube_call *call, const struct http_call *http)
{
    if (call->reply.code == 401 && !call->reauthenticated) {
        call->reauthenticated = true;
        return kube_credentials_refused(call->client->credentials, call->credential) ? 0 : -1;
    }
    const char *header = http_call_header(http, "Retry-After", 0);
    int64_t seconds;
    if (call->reply.code != 429 || !header || !text_to_integer(header, &seconds) || seconds < 0 ||
        ++call->throttled > THROTTLE_RETRIES)
        return -1;
    return (seconds < LONGEST_RETRY_SECONDS ? seconds : LONGEST_RETRY_SECONDS) * CLOCK_SECOND;
}

static bool may_redial(const struct kube_call *call)
{
    return call->redials < call->client->most_redials;
}

static void response_done(void *context, struct http_call *http, const struct error *failure)
{
    struct kube_call *call = context;
    struct kube_reply *reply = &call->reply;
    call->http = NULL;
    call->was_repeated |= http_call_times_sent(http) > 1;
    if (failure && failure->kind == ERROR_UNAVAILABLE && may_redial(call)) {
        call->redials++;
        timer_start(call->timer, 0);
        return;
    }
    if (failure) {
        reply->outcome_unknown = call->was_repeated || http_call_times_sent(http) > 0;
        reply->is_doubly_unknown = call->was_repeated;
        complete(call, failure);
        return;
    }
    int64_t delay = retry_delay(call, http);
    if (delay >= 0) {
        kube_reply_release(reply);
        timer_start(call->timer, delay);
        return;
    }
    struct error error;
    if (reply->body.length)
        reply->object = call->client->parse(reply->body.bytes, reply->body.length, &error);
    if (is_success(call)) {
        reply->outcome_unknown = call->was_repeated;
        complete(call, NULL);
        return;
    }
    bool is_unclear = reply->code >= 500 || reply->code == 408;
    reply->outcome_unknown = call->was_repeated || is_unclear;
    reply->is_doubly_unknown = call->was_repeated && is_unclear;
    describe_refusal(reply, &error);
    complete(call, &error);
}

static void send_request(struct kube_call *call)
{
    struct kube_client *client = call->client;
    const char *token = kube_credentials_token(client->credentials);
    SCOPED_FREE char *authorization = token ? text_format("Authorization: Bearer %s", token) : NULL;
    const char *headers[4] = {call->accept};
    size_t count = 1;
    if (call->content_type)
        headers[count++] = call->content_type;
    headers[count] = authorization;
    int64_t timeout = call->request.timeout;
    struct http_call_options options = {
        .method = call->method,
        .path = call->path,
        .headers = headers,
        .body = call->content_type ? buffer_text(&call->body) : NULL,
        .body_length = call->body.length,
        .timeout = timeout || is_stream(call) ? timeout : DEFAULT_TIMEOUT_MS,
        .idle_timeout = call->request.idle_timeout,
        .context = call,
        .opened = response_opened,
        .data = response_data,
        .done = response_done,
    };
    call->credential = kube_credentials_generation(client->credentials);
    call->http = http_call_start(client->http, &options);
    if (may_redial(call))
        timer_start(call->timer, FIRST_DIAL_MS << call->redials);
}

static void fail_soon(struct kube_call *call, const struct error *failure)
{
    call->failure = memory_allocate(sizeof *call->failure);
    *call->failure = *failure;
    call->reply.outcome_unknown = call->was_repeated;
    timer_start(call->timer, 0);
}

static void authenticate_and_send(struct kube_call *call)
{
    struct error error;
    int result = kube_credentials_prepare(call->client->credentials, &error);
    if (result < 0)
        fail_soon(call, &error);
    else if (result == KUBE_CREDENTIALS_PENDING)
        call->awaits_credential = true;
    else
        send_request(call);
}

/* The system accepts connections for a hung server, which then never finishes the handshake. */
static void redial_if_unsent(struct kube_call *call)
{
    if (http_call_times_sent(call->http) > 0)
        return;
    http_call_cancel(TAKE(call->http));
    call->redials++;
    authenticate_and_send(call);
}

static void timer_fired(void *context)
{
    struct kube_call *call = context;
    if (call->failure)
        complete(call, call->failure);
    else if (call->is_behind)
        catch_up(call);
    else if (call->http)
        redial_if_unsent(call);
    else
        authenticate_and_send(call);
}

static void credential_settled(void *context, const struct error *failure)
{
    struct kube_client *client = context;
    struct kube_call *call;
    LIST_FOREACH (call, &client->calls, link) {
        if (call->awaits_credential && failure)
            fail_soon(call, failure);
        else if (call->awaits_credential)
            send_request(call);
        call->awaits_credential = false;
    }
}

struct kube_call *kube_call_start(struct kube_client *client, const struct kube_request *request)
{
    struct kube_call *call = memory_allocate(sizeof *call);
    call->client = client;
    call->request = *request;
    call->method = text_copy(request->method ? request->method : "GET");
    call->path = text_copy(request->path);
    call->accept =
        text_format("Accept: %s", request->accept ? request->accept : "application/json");
    if (request->body)
        tree_append(&call->body, request->body);
    else if (request->raw_body)
        buffer_append(&call->body, request->raw_body, request->raw_length);
    /* A POST always states a length, even of nothing. */
    if (request->body || request->raw_body || text_equal(call->method, "POST")) {
        const char *usual = request->raw_body ? "application/octet-stream" : "application/json";
        call->content_type =
            text_format("Content-Type: %s", request->content_type ? request->content_type : usual);
    }
    call->timer = timer_new(client->loop, timer_fired, call);
    LIST_INSERT_HEAD(&client->calls, call, link);
    authenticate_and_send(call);
    return call;
}

void kube_call_resume(struct kube_call *call)
{
    if (call->http)
        http_call_resume(call->http);
}

struct kube_client *kube_client_create(struct event_base *loop, const struct kubeconfig *config,
                                       struct error *error)
{
    struct http_client_options options = {.server = config->server,
                                          .ca = config->ca,
                                          .server_name = config->server_name,
                                          .proxy = config->proxy,
                                          .insecure = config->insecure};
    struct http_client *http = http_client_create(loop, &options, error);
    if (!http)
        return NULL;
    struct kube_client *client = memory_allocate(sizeof *client);
    client->loop = loop;
    client->http = http;
    client->parse = tree_parse_foreign;
    client->config = kubeconfig_copy(config);
    client->credentials =
        kube_credentials_create(loop, client->config, http, credential_settled, client);
    return client;
}

void kube_client_destroy(struct kube_client *client)
{
    if (!client)
        return;
    for (struct kube_call *call = LIST_FIRST(&client->calls), *next; call; call = next) {
        next = LIST_NEXT(call, link);
        kube_call_cancel(call);
    }
    kube_credentials_destroy(client->credentials);
    http_client_destroy(client->http);
    kubeconfig_destroy(client->config);
    free(client);
}

void kube_client_drop_managed_fields(struct kube_client *client)
{
    client->parse = tree_parse_lean;
}

void kube_client_redial(struct kube_client *client)
{
    client->most_redials = REDIALS;
}

struct event_base *kube_client_loop(const struct kube_client *client)
{
    return client->loop;
}

const struct kubeconfig *kube_client_config(const struct kube_client *client)
{
    return client->config;
}
