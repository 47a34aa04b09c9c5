#include "tests/simulation/world/request.h"

#include <string.h>

#include "common/base/text.h"
#include "tests/simulation/world/connection.h"

static bool receive(void *context, const struct packet *packet)
{
    struct request *request = context;
    if (!request->done)
        return false;
    json_auto_t *body = tree_parse_stored(packet->text, strlen(packet->text));
    if (packet->type == PACKET_LINE && request->line)
        request->line(request->context, body);
    if (packet->type == PACKET_OPENED || packet->type == PACKET_LINE)
        return true;
    void (*done)(void *context, int code, json_t *body) = request->done;
    request->done = NULL;
    done(request->context, packet->code, body);
    return false;
}

static void give_up(void *request)
{
    receive(request, &(struct packet){.type = PACKET_RESET, .text = ""});
}

void request_send(struct request request)
{
    struct request *kept = world_allocate(sizeof *kept);
    *kept = request;
    if (request.timeout)
        world_after(NULL, request.timeout, give_up, kept);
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
                                      : "Accept: */*",
                        request.header},
            .body = body ? world_text(body, strlen(body)) : "",
            .body_length = body ? strlen(body) : 0,
            .receive = receive,
            .context = kept});
}
