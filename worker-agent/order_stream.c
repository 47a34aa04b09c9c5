#include "worker-agent/order_stream.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/base/timer.h"

enum {
    /* On a process worker, an order to run waits for the disk. */
    ORDERS_PER_TURN = 64,
    LONGEST_LINE = 64 * 1024 * 1024
};

struct order_stream {
    struct order_stream_callbacks callbacks;
    struct kube_call *call; /* NULL once it has ended */
    struct buffer received;
    size_t used;     /* how much of that has been passed on */
    size_t searched; /* how much of it is known to end no further line */
    struct timer *timer;
};

/* Passes some lines on. Returns 1 if there may be more, and 0 if it needs more bytes. */
static int pass_on_lines(struct order_stream *stream, struct error *error)
{
    struct buffer *received = &stream->received;
    for (size_t count = 0; count < ORDERS_PER_TURN; count++) {
        const char *bytes = buffer_text(received);
        const char *line = bytes + stream->used;
        const char *end =
            memchr(bytes + stream->searched, '\n', received->length - stream->searched);
        if (!end) {
            if (stream->used > 0)
                buffer_consume(received, stream->used);
            stream->used = 0;
            stream->searched = received->length;
            return received->length <= LONGEST_LINE
                       ? 0
                       : error_set(error, ERROR_TOO_LARGE, "the manager sent an endless line");
        }
        stream->used = stream->searched = (size_t)(end + 1 - bytes);
        if (line + strspn(line, " \t\r") == end)
            continue;
        json_auto_t *message = tree_parse_foreign(line, (size_t)(end - line), error);
        if (!message)
            return error_wrap(error, "the manager sent a line that cannot be read");
        stream->callbacks.received(stream->callbacks.context, message);
    }
    return 1;
}

/* Returns whether it is ready for more bytes. If not, the stream may have been destroyed. */
static bool take_turn(struct order_stream *stream)
{
    struct error error;
    int more = pass_on_lines(stream, &error);
    if (more < 0)
        stream->callbacks.ended(stream->callbacks.context, error.message);
    else if (more > 0)
        timer_start(stream->timer, 0);
    return more == 0;
}

static void on_timer(void *context)
{
    struct order_stream *stream = context;
    if (take_turn(stream))
        kube_call_resume(stream->call);
}

static bool on_bytes(void *context, const char *bytes, size_t length)
{
    struct order_stream *stream = context;
    buffer_append(&stream->received, bytes, length);
    return take_turn(stream);
}

static void on_opened(void *context)
{
    const struct order_stream *stream = context;
    stream->callbacks.opened(stream->callbacks.context);
}

static void on_done(void *context, const struct kube_reply *reply, const struct error *failure)
{
    (void)reply;
    struct order_stream *stream = context;
    stream->call = NULL;
    timer_stop(stream->timer);
    stream->callbacks.ended(stream->callbacks.context,
                            failure ? failure->message : "the manager ended the session");
}

struct order_stream *order_stream_open(struct kube_client *client, const char *session_path,
                                       int64_t silence, struct order_stream_callbacks callbacks)
{
    struct order_stream *stream = memory_allocate(sizeof *stream);
    stream->callbacks = callbacks;
    stream->timer = timer_new(kube_client_loop(client), on_timer, stream);
    SCOPED_FREE char *path = text_format("%s/orders", session_path);
    const struct kube_request request = {.path = path,
                                         .idle_timeout = silence,
                                         .context = stream,
                                         .opened = on_opened,
                                         .bytes = on_bytes,
                                         .done = on_done};
    stream->call = kube_call_start(client, &request);
    return stream;
}

void order_stream_destroy(struct order_stream *stream)
{
    if (!stream)
        return;
    kube_call_cancel(stream->call);
    timer_destroy(stream->timer);
    buffer_release(&stream->received);
    free(stream);
}
