/* A TLS handshake takes about a millisecond, so each turn of the loop allows only a few.
 *
 * Few connections are accepted in a turn, and those whose clients have spoken shake hands in the
 * next. The rest could all speak at once later. So libevent stops reading them, and once they speak
 * they wait in line. */
#include <event2/bufferevent.h>
#include <event2/event.h>

#include "common/base/timer.h"
#include "manager/http/internal.h"

static void join(struct http_connection *connection, struct http_line *line)
{
    if (connection->line)
        TAILQ_REMOVE(connection->line, connection, line_link);
    connection->line = line;
    if (line)
        TAILQ_INSERT_TAIL(line, connection, line_link);
}

void http_handshake_allow(struct http_connection *connection)
{
    join(connection, NULL);
    if (!connection->first_word)
        return;
    event_free(TAKE(connection->first_word));
    bufferevent_enable(connection->socket, EV_READ);
}

static void on_first_word(evutil_socket_t descriptor, short what, void *context)
{
    (void)descriptor, (void)what;
    struct http_connection *connection = context;
    join(connection, &connection->server->speaking);
    timer_start_within(connection->server->next_turn, 0);
}

static void hold_if_silent(struct http_connection *connection)
{
    join(connection, NULL);
    BIO *input = SSL_get_rbio(connection->session);
    bool is_open = bufferevent_get_enabled(connection->socket) & EV_READ;
    if (!input || !is_open || BIO_number_read(input) > 0)
        return;
    bufferevent_disable(connection->socket, EV_READ);
    connection->first_word = memory_require(event_new(bufferevent_get_base(connection->socket),
                                                      SSL_get_fd(connection->session), EV_READ,
                                                      on_first_word, connection));
    event_add(connection->first_word, NULL);
}

void http_handshake_expect(struct http_connection *connection)
{
    struct http_server *server = connection->server;
    join(connection, &server->accepted);
    if (++server->accepted_count >= HTTP_HANDSHAKES_PER_TURN)
        http_set_accepting(server, false);
    timer_start_within(server->next_turn, 0);
}

void http_handshakes_take_turn(void *context)
{
    struct http_server *server = context;
    while (!TAILQ_EMPTY(&server->accepted))
        hold_if_silent(TAILQ_FIRST(&server->accepted));
    for (int count = 0; count < HTTP_HANDSHAKES_PER_TURN && !TAILQ_EMPTY(&server->speaking);
         count++)
        http_handshake_allow(TAILQ_FIRST(&server->speaking));
    if (!TAILQ_EMPTY(&server->speaking))
        timer_start(server->next_turn, 0);
    server->accepted_count = 0;
    http_set_accepting(server, true);
}
