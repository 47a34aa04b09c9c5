/* Shares out connections and the memory for unfinished requests. A request is read before its
 * sender is known, so when either runs out it is not the newcomer that goes, but whoever has kept
 * the server waiting longest: a client that stalls harms only itself. */
#include <event2/buffer.h>
#include <string.h>

#include "manager/http/internal.h"

enum {
    /* What libevent allocates for a header, however short. */
    HEADER_LINE_COST = 128,
    /* Line breaks do not count towards HTTP_HEADER_LIMIT, so headers can reach this far. */
    HEADER_REACH = 3 * HTTP_HEADER_LIMIT,
    /* A body and the next request behind it. Anything more is being discarded as it comes. */
    MOST_HELD = 2 * (HTTP_BODY_LIMIT + HTTP_HEADER_LIMIT),
    /* Idle favoured connections may take half of those that are in no share. */
    FAVOURED_DIVISOR = 16,
};

static void set_unfinished(struct http_connection *connection, size_t bytes)
{
    bytes = bytes < MOST_HELD ? bytes : MOST_HELD;
    connection->server->unfinished += bytes - connection->unfinished;
    connection->unfinished = bytes;
}

static void move_to_back(struct http_connection *connection)
{
    TAILQ_REMOVE(&connection->server->by_age, connection, age_link);
    TAILQ_INSERT_TAIL(&connection->server->by_age, connection, age_link);
}

void http_cut(struct http_connection *connection)
{
    connection->is_cut = true;
    connection->deadline = CLOCK_NEVER;
    set_unfinished(connection, 0);
    http_handshake_allow(connection);
    shutdown(SSL_get_fd(connection->session), SHUT_RDWR);
}

static bool is_waiting(const struct http_connection *connection)
{
    return !connection->request && !connection->is_cut;
}

bool http_make_room(struct http_server *server)
{
    size_t favoured = 0;
    struct http_connection *next;
    TAILQ_FOREACH (next, &server->by_age, age_link)
        favoured += next->is_favoured && is_waiting(next);
    bool spares_favoured = favoured <= server->connection_limit / FAVOURED_DIVISOR;
    TAILQ_FOREACH (next, &server->by_age, age_link) {
        if (is_waiting(next) && !(next->is_favoured && spares_favoured)) {
            http_cut(next);
            return true;
        }
    }
    return false;
}

/* Of the `length` bytes from `start` on, as far as headers can reach. */
static size_t count_lines(struct evbuffer *input, size_t start, size_t length)
{
    char piece[4096];
    size_t lines = 0;
    struct evbuffer_ptr at;
    evbuffer_ptr_set(input, &at, start, EVBUFFER_PTR_SET);
    for (size_t done = 0; done < length && done < HEADER_REACH; done += sizeof piece) {
        ev_ssize_t copied = evbuffer_copyout_from(input, &at, piece, sizeof piece);
        const char *end = piece + (copied > 0 ? copied : 0);
        for (const char *next = piece; (next = memchr(next, '\n', (size_t)(end - next))); next++)
            lines++;
        evbuffer_ptr_set(input, &at, sizeof piece, EVBUFFER_PTR_ADD);
    }
    return lines;
}

/* For the last `length` bytes of the input. */
static void charge(struct http_connection *connection, struct evbuffer *input, size_t length)
{
    size_t lines = 0;
    if (connection->received < HEADER_REACH)
        lines = count_lines(input, evbuffer_get_length(input) - length, length);
    connection->received += length;
    set_unfinished(connection, connection->unfinished + length + lines * HEADER_LINE_COST);
}

static void shed_unfinished(struct http_server *server, bool of_favoured)
{
    struct http_connection *oldest;
    TAILQ_FOREACH (oldest, &server->by_age, age_link) {
        if (server->unfinished <= HTTP_UNFINISHED_LIMIT)
            return;
        if (oldest->unfinished && oldest->is_favoured == of_favoured)
            http_cut(oldest);
    }
}

void http_note_input(struct http_connection *connection, struct evbuffer *input, size_t added)
{
    if (connection->is_cut)
        return;
    if (connection->unfinished == 0)
        move_to_back(connection);
    charge(connection, input, added);
    shed_unfinished(connection->server, false);
    shed_unfinished(connection->server, true);
}

void http_note_request(struct http_connection *connection, struct evbuffer *input)
{
    move_to_back(connection);
    set_unfinished(connection, 0);
    connection->received = 0;
    connection->has_asked = true;
    /* A client may have sent its next requests already. */
    if (!connection->is_cut)
        charge(connection, input, evbuffer_get_length(input));
}
