/* Shares out the room for requests that wait for the leader. A standby cannot check a token, so it
 * remembers which ones the leader has accepted, and all other senders together count as one user.
 * That decides only who waits: the leader authenticates every request. */
#include <stdlib.h>
#include <string.h>

#include "common/base/map.h"
#include "common/base/text.h"
#include "manager/relay/internal.h"
#include "schema/protocol.h"

enum {
    MEBIBYTE = 1024 * 1024,
    REMEMBERED_SENDERS = 8192,
    /* So that a few large requests do not keep out the many others. */
    SMALL_REQUEST = 16 * 1024,
};

/* The server's shares of its connections bound the users further. */
static const struct {
    size_t held, sent, bytes;
} limits[LANE_COUNT] = {
    [LANE_REVIEWS] = {1024, 128, 64 * MEBIBYTE},
    [LANE_AGENTS] = {4096, 4096, 128 * MEBIBYTE},
    [LANE_USERS] = {4096, 4096, 128 * MEBIBYTE},
    [LANE_STRANGERS] = {1024, 256, 32 * MEBIBYTE},
};

bool relay_is_from_agent(const struct http_request *request)
{
    return text_starts_with(http_path(request), PROTOCOL_PREFIX);
}

/* A user's token must not pass for an agent's. */
static void name_sender(struct passage *passage)
{
    const char *credential = http_header(passage->request, "Authorization");
    SCOPED_FREE char *text =
        text_format("%s %s", relay_is_from_agent(passage->request) ? "agent" : "user",
                    credential ? credential : "");
    crypto_sha256_hex(text, strlen(text), passage->sender);
}

int lane_count_accepted(struct passage *passage, struct error *error)
{
    if (passage->lane != LANE_REVIEWS && !relay_is_from_agent(passage->request))
        return http_count_connections(passage->request, passage->sender, 1, error);
    http_count_essential(passage->request);
    return 0;
}

static int take_place(struct passage *passage, struct error *error)
{
    struct lane *lane = &passage->relay->lanes[passage->lane];
    if (lane->held >= limits[passage->lane].held ||
        (passage->bytes > SMALL_REQUEST &&
         lane->bytes + passage->bytes > limits[passage->lane].bytes))
        return error_set(error, ERROR_UNAVAILABLE, "too many requests are waiting for the leader");
    if ((passage->lane == LANE_STRANGERS
             ? http_count_connections(passage->request, "strangers", 1, error)
             : lane_count_accepted(passage, error)) < 0)
        return -1;
    lane->held++;
    lane->bytes += passage->bytes;
    return 0;
}

int lane_enter(struct passage *passage, bool is_review, struct error *error)
{
    struct relay *relay = passage->relay;
    name_sender(passage);
    passage->bytes = translation_weigh(passage->request);
    passage->lane = is_review                                    ? LANE_REVIEWS
                    : !map_get(relay->accepted, passage->sender) ? LANE_STRANGERS
                    : relay_is_from_agent(passage->request)      ? LANE_AGENTS
                                                                 : LANE_USERS;
    if (take_place(passage, error) == 0)
        return 0;
    /* Or else whoever filled the lane would keep every newcomer from becoming known. */
    struct passage *oldest = TAILQ_FIRST(&relay->lanes[LANE_STRANGERS].parked);
    if (passage->lane != LANE_STRANGERS || !oldest || passage->bytes > SMALL_REQUEST)
        return -1;
    passage_refuse(oldest, "too many requests are waiting for the leader");
    return take_place(passage, error);
}

void lane_leave(struct passage *passage)
{
    struct lane *lane = &passage->relay->lanes[passage->lane];
    lane->held--;
    lane->bytes -= passage->bytes;
}

struct passage *lane_next(const struct relay *relay)
{
    for (size_t name = 0; name < LANE_COUNT; name++) {
        const struct lane *lane = &relay->lanes[name];
        if (!TAILQ_EMPTY(&lane->parked) && (relay->is_leading || lane->sent < limits[name].sent))
            return TAILQ_FIRST(&lane->parked);
    }
    return NULL;
}

static bool needs_token(const struct http_request *request)
{
    const char *path = http_path(request);
    return text_starts_with(path, "/api") || text_equal(path, "/metrics") ||
           relay_is_from_agent(request);
}

void lane_note_answer(struct passage *passage, int code)
{
    struct map *accepted = passage->relay->accepted;
    bool is_accepted = code < 300 && passage->lane != LANE_REVIEWS && needs_token(passage->request);
    if (is_accepted || code == 401)
        map_remove(accepted, passage->sender);
    if (is_accepted)
        map_put(accepted, passage->sender, passage->relay);
    if (map_size(accepted) <= REMEMBERED_SENDERS)
        return;
    struct map_cursor oldest = map_begin(accepted);
    map_next(&oldest);
    map_remove(accepted, oldest.key);
}
