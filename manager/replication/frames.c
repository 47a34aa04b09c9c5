#include "manager/replication/frames.h"

#include <string.h>

void frame_send(struct http_request *stream, enum frame_type type, int64_t number,
                const char *bytes, size_t length)
{
    size_t number_size = number < 0 ? 0 : 8;
    SCOPED(buffer_release) struct buffer head = {0};
    packing_add(&head, type, 1);
    packing_add(&head, number_size + length, 4);
    packing_add(&head, (uint64_t)number, number_size);
    http_stream_write(stream, head.bytes, head.length);
    if (length > 0)
        http_stream_write(stream, bytes, length);
}

bool frame_take(struct unpacking *rest, struct frame *frame)
{
    struct unpacking after = *rest;
    enum frame_type type = (enum frame_type)unpacking_number(&after, 1);
    size_t length = unpacking_number(&after, 4);
    const char *body = unpacking_bytes(&after, length);
    if (after.is_overrun)
        return false;
    *frame = (struct frame){type, {.bytes = body, .length = length}};
    *rest = after;
    return true;
}

struct http_call *frames_post(struct peer *peer, const json_t *body,
                              struct http_call_options options)
{
    SCOPED_FREE char *text = tree_dump(body);
    options.method = "POST";
    options.headers = (const char *const[]){"Content-Type: application/json", NULL};
    options.body = text;
    options.body_length = strlen(text);
    return peer_call(peer, &options);
}
