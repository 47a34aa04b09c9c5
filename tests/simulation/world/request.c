#include "tests/simulation/world/request.h"

#include <string.h>

#include "common/base/text.h"
#include "tests/simulation/world/connection.h"

static bool receive(void *context, const struct packet *packet)
{
    const struct request *request = context;
    json_auto_t *body = tree_parse_stored(packet->text, strlen(packet->text));
    if (packet->type == PACKET_LINE && request->line)
        request->line(request->context, body);
    if (packet->type == PACKET_OPENED || packet->type == PACKET_LINE)
        return true;
    request->done(request->context, packet->code, body);
    return false;
}

void request_send(struct request request)
{
    struct request *kept = world_allocate(sizeof *kept);
    *kept = request;
    SCOPED_FREE char *body = request.body ? tree_dump(request.body) : NULL;
    connection_open(
        request.url,
        &(struct http_request){
            .method = request.method ? request.method : "GET",
            .target = world_format("%s", request.path),
            .headers = {text_equal(request.method, "PATCH")
                            ? "Content-Type: application/merge-patch+json"
                            : "Content-Type: application/json",
                        request.token ? world_format("Authorization: Bearer %s", request.token)
                                      : NULL},
            .body = body ? world_text(body, strlen(body)) : "",
            .receive = receive,
            .context = kept});
}
