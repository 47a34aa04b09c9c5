/* common/kube/http_client.h, on the simulated network. */
#include "common/kube/http_client.h"

#include <string.h>
#include <strings.h>

#include "common/base/text.h"
#include "common/base/timer.h"
#include "tests/simulation/world/connection.h"

struct http_client {
    struct event_base *process;
    const char *url;
    LIST_HEAD(, http_call) calls;
};

struct http_call {
    struct http_call_options options; /* only its callbacks and limits stay valid */
    struct timer *timer;              /* NULL once the call is over */
    const struct event_base *process;
    int64_t deadline; /* by its clock */
    int code;
    const char *content_length; /* NULL for a stream */
    int times_sent;
    LIST_ENTRY(http_call) link;
};

struct http_client *http_client_create(struct event_base *loop,
                                       const struct http_client_options *options,
                                       struct error *error)
{
    (void)error;
    struct http_client *client = world_allocate(sizeof *client);
    *client = (struct http_client){.process = loop, .url = world_format("%s", options->server)};
    return client;
}

void http_client_destroy(struct http_client *client)
{
    while (client && !LIST_EMPTY(&client->calls))
        http_call_cancel(LIST_FIRST(&client->calls));
}

bool http_url_is_loopback(const char *url)
{
    (void)url;
    return false;
}

void http_client_set_certificate(struct http_client *client, const char *certificate,
                                 const char *key)
{
    (void)client, (void)certificate, (void)key;
}

/* The server finds out when it next writes, or by the silence. */
void http_call_cancel(struct http_call *call)
{
    if (!call || !call->timer)
        return;
    timer_destroy(TAKE(call->timer));
    LIST_REMOVE(call, link);
}

static void finish(struct http_call *call, const char *trouble)
{
    if (!call->timer)
        return;
    struct error error;
    if (trouble)
        error_record(&error, call->times_sent ? ERROR_TIMEOUT : ERROR_UNAVAILABLE, "%s", trouble);
    http_call_cancel(call);
    call->options.done(call->options.context, call, trouble ? &error : NULL);
}

static void time_out(void *call)
{
    finish(call, "timed out");
}

static void wait_for_more(struct http_call *call)
{
    timer_start(call->timer, call->deadline - world_elapsed_for(call->process));
    if (call->options.idle_timeout)
        timer_start_within(call->timer, call->options.idle_timeout);
}

static bool receive(void *context, const struct packet *packet)
{
    struct http_call *call = context;
    if (packet->type == PACKET_RESET || packet->type == PACKET_REFUSED)
        finish(call, "the connection broke");
    if (call->timer && !call->code) {
        call->code = packet->code;
        if (packet->type == PACKET_REPLY)
            call->content_length = world_format("%zu", packet->length);
        if (call->options.opened)
            call->options.opened(call->options.context, call);
    }
    if (call->timer && packet->length)
        call->options.data(call->options.context, packet->text, packet->length);
    if (packet->type == PACKET_REPLY || packet->type == PACKET_END)
        finish(call, NULL);
    if (call->timer)
        wait_for_more(call);
    return call->timer != NULL;
}

struct http_call *http_call_start(struct http_client *client,
                                  const struct http_call_options *options)
{
    struct http_call *call = world_allocate(sizeof *call);
    *call = (struct http_call){.options = *options,
                               .timer = timer_new(client->process, time_out, call),
                               .process = client->process,
                               .deadline = options->timeout ? world_elapsed_for(client->process) +
                                                                  options->timeout
                                                            : CLOCK_NEVER};
    LIST_INSERT_HEAD(&client->calls, call, link);
    wait_for_more(call);
    struct http_request request = {
        .client = client->process,
        .method = world_text(options->method, strlen(options->method)),
        .target = world_text(options->path, strlen(options->path)),
        .body = options->body ? world_text(options->body, options->body_length) : "",
        .body_length = options->body ? options->body_length : 0,
        .is_sent_once = options->is_sent_once,
        .receive = receive,
        .context = call};
    for (size_t index = 0; options->headers && options->headers[index]; index++)
        request.headers[index] =
            world_text(options->headers[index], strlen(options->headers[index]));
    call->times_sent = connection_open(client->url, &request);
    return call;
}

/* A reader that asks for a pause gets what is under way all the same, and bodies here are short. */
void http_call_resume(struct http_call *call)
{
    (void)call;
}

int http_call_times_sent(const struct http_call *call)
{
    return call->times_sent;
}

int http_call_code(const struct http_call *call)
{
    return call->code;
}

/* Answers carry no header but this one. */
const char *http_call_header(const struct http_call *call, const char *name, size_t index)
{
    return index == 0 && strcasecmp(name, "Content-Length") == 0 ? call->content_length : NULL;
}

void http_call_each_header(const struct http_call *call,
                           void (*visit)(void *context, const char *name, const char *value),
                           void *context)
{
    if (call->content_length)
        visit(context, "Content-Length", call->content_length);
}
