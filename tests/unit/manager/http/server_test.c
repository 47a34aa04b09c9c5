/* The server on a real loopback socket. It looks inside only to shrink a limit or age a deadline.
 */
#include "manager/http/internal.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/event.h>
#include <netinet/in.h>
#include <string.h>

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "common/kube/certificate.h"
#include "tests/unit/support.h"

#define GET(path) "GET " path " HTTP/1.1\r\nHost: x\r\n\r\n"

/* The server's sweep wakes the loop each second, so the time is checked at least that often. */
#define RUN_UNTIL(fixture, condition)                                                              \
    for (int64_t give_up = clock_monotonic() + CLOCK_MINUTE; !(condition);                         \
         event_base_loop((fixture)->loop, EVLOOP_ONCE))                                            \
    assert_true(clock_monotonic() < give_up)

struct client {
    struct bufferevent *socket;
    struct buffer received;
    bool closed;
};

struct fixture {
    char *folder;
    struct event_base *loop;
    struct http_server *server;
    SSL_CTX *tls;
    struct client clients[3];
    struct http_request *request; /* the last to arrive, until it is taken */
    int drained;
    int closed;
};

static void hold(void *context, struct http_request *request)
{
    ((struct fixture *)context)->request = request;
}

static int set_up(void **state)
{
    struct fixture *fixture = *state = memory_allocate(sizeof *fixture);
    fixture->folder = test_folder_create();
    fixture->loop = event_base_new();
    fixture->tls = SSL_CTX_new(TLS_client_method());
    SCOPED(certificate_release) struct certificate pair = {0};
    struct error error;
    assert_succeeds(certificate_create_authority("x", clock_now(), CLOCK_DAY, &pair, &error),
                    &error);
    SCOPED_FREE char *both = text_format("%s%s", pair.certificate, pair.key);
    SCOPED_FREE char *path = text_format("%s/both.pem", fixture->folder);
    assert_succeeds(file_write(path, both, strlen(both), 0600, &error), &error);
    struct http_server_options options = {"127.0.0.1:0", path, path, hold, fixture, false};
    fixture->server = http_server_create(fixture->loop, &options, &error);
    return fixture->server ? 0 : -1;
}

static void leave(struct client *client)
{
    if (client->socket)
        bufferevent_free(TAKE(client->socket));
    buffer_release(&client->received);
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    for (size_t index = 0; index < COUNT_OF(fixture->clients); index++)
        leave(&fixture->clients[index]);
    http_server_destroy(fixture->server);
    event_base_free(fixture->loop);
    SSL_CTX_free(fixture->tls);
    test_folder_remove(fixture->folder);
    free(fixture);
    return 0;
}

static void on_read(struct bufferevent *socket, void *context)
{
    char bytes[4096];
    for (size_t length; (length = bufferevent_read(socket, bytes, sizeof bytes));)
        buffer_append(&((struct client *)context)->received, bytes, length);
}

static void on_event(struct bufferevent *socket, short what, void *context)
{
    on_read(socket, context);
    ((struct client *)context)->closed = what & (BEV_EVENT_EOF | BEV_EVENT_ERROR);
}

static struct client *dial(struct fixture *fixture, size_t index, const char *text)
{
    struct client *client = &fixture->clients[index];
    client->socket =
        bufferevent_openssl_socket_new(fixture->loop, -1, SSL_new(fixture->tls),
                                       BUFFEREVENT_SSL_CONNECTING, BEV_OPT_CLOSE_ON_FREE);
    bufferevent_setcb(client->socket, on_read, NULL, on_event, client);
    bufferevent_socket_connect_hostname(client->socket, NULL, AF_INET, "127.0.0.1",
                                        http_server_port(fixture->server));
    bufferevent_enable(client->socket, EV_READ | EV_WRITE);
    bufferevent_write(client->socket, text, strlen(text));
    return client;
}

static bool has(const struct client *client, const char *text)
{
    return strstr(buffer_text(&client->received), text);
}

static struct http_request *take_request(struct fixture *fixture)
{
    RUN_UNTIL(fixture, fixture->request);
    return TAKE(fixture->request);
}

static void on_drained(void *context)
{
    ((struct fixture *)context)->drained++;
}

static void on_closed(void *context)
{
    ((struct fixture *)context)->closed++;
}

static struct http_request *take_stream(struct fixture *fixture)
{
    struct http_request *request = take_request(fixture);
    http_stream_start(request, "text/plain",
                      (struct http_stream_listener){fixture, on_drained, on_closed});
    return request;
}

/* Lets every deadline that is set pass. */
static void age(struct fixture *fixture)
{
    struct http_connection *connection;
    LIST_FOREACH (connection, &fixture->server->connections, link)
        if (connection->deadline != CLOCK_NEVER)
            connection->deadline = 0;
    timer_start(fixture->server->sweep, 0);
}

static void decodes_requests_and_answers_them_late_and_in_order(void **state)
{
    struct fixture *fixture = *state;
    struct client *client = dial(fixture, 0, GET("/a%2Fb/c+d/?x=1+%26&flag&x=2") GET("/second"));
    struct http_request *request = take_request(fixture);
    assert_string_equal(http_segment(request, 0), "a/b");
    assert_string_equal(http_segment(request, 1), "c+d");
    assert_null(http_segment(request, 2));
    assert_string_equal(http_query(request, "x"), "1 &");
    assert_string_equal(http_query(request, "flag"), "");
    event_base_loop(fixture->loop, EVLOOP_NONBLOCK);
    assert_null(fixture->request);
    http_reply(request, 200, "text/plain", "one", 3);
    http_reply(take_request(fixture), 200, "text/plain", "two", 3);
    RUN_UNTIL(fixture, has(client, "two"));
    assert_true(has(client, "oneHTTP/1.1 200"));
}

static void a_reply_to_a_client_that_left_is_dropped(void **state)
{
    struct fixture *fixture = *state;
    struct client *client = dial(fixture, 0, GET("/"));
    struct http_request *request = take_request(fixture);
    leave(client);
    event_base_loop(fixture->loop, EVLOOP_NONBLOCK);
    http_reply(request, 200, "text/plain", "late", 4);
    RUN_UNTIL(fixture, fixture->server->connection_count == 0);
}

static void an_ended_stream_keeps_its_connection_and_an_aborted_one_does_not(void **state)
{
    struct fixture *fixture = *state;
    struct client *client = dial(fixture, 0, GET("/") GET("/"));
    struct http_request *request = take_stream(fixture);
    http_stream_write(request, "one", 3);
    http_stream_end(request);
    request = take_stream(fixture);
    http_stream_write(request, "two", 3);
    RUN_UNTIL(fixture, fixture->drained);
    assert_int_equal(http_stream_backlog(request), 0);
    http_stream_abort(request);
    RUN_UNTIL(fixture, client->closed);
    assert_true(has(client, "one\r\n0\r\n\r\n"));
    assert_true(text_ends_with(buffer_text(&client->received), "two\r\n"));
    assert_int_equal(fixture->closed, 0);
}

static void a_stream_hears_of_a_departure_and_of_shutdown(void **state)
{
    struct fixture *fixture = *state;
    dial(fixture, 0, GET("/"));
    take_stream(fixture);
    dial(fixture, 1, GET("/"));
    take_stream(fixture);
    leave(&fixture->clients[0]);
    RUN_UNTIL(fixture, fixture->closed == 1);
    http_server_destroy(TAKE(fixture->server));
    assert_int_equal(fixture->closed, 2);
}

static void a_half_sent_request_is_cut_but_a_quiet_stream_is_not(void **state)
{
    struct fixture *fixture = *state;
    struct client *quiet = dial(fixture, 0, GET("/"));
    struct http_request *request = take_stream(fixture);
    struct client *slow = dial(fixture, 1, "GET /sl");
    RUN_UNTIL(fixture, has(quiet, "200 OK") && fixture->server->unfinished);
    age(fixture);
    RUN_UNTIL(fixture, slow->closed);
    http_stream_write(request, "still here", 10);
    RUN_UNTIL(fixture, has(quiet, "still here") && !fixture->server->unfinished);
    http_stream_end(request);
}

static void a_reader_that_stalls_is_cut(void **state)
{
    struct fixture *fixture = *state;
    struct client *client = dial(fixture, 0, GET("/"));
    struct http_request *request = take_stream(fixture);
    bufferevent_disable(client->socket, EV_READ);
    static const char block[64 * 1024];
    while (http_stream_backlog(request) < 16 * sizeof block) {
        http_stream_write(request, block, sizeof block);
        event_base_loop(fixture->loop, EVLOOP_NONBLOCK);
    }
    RUN_UNTIL(fixture, (age(fixture), fixture->closed));
}

static void connections_past_the_limit_are_closed(void **state)
{
    struct fixture *fixture = *state;
    fixture->server->connection_limit = 1;
    struct client *first = dial(fixture, 0, GET("/"));
    struct http_request *request = take_request(fixture);
    struct client *second = dial(fixture, 1, GET("/"));
    RUN_UNTIL(fixture, second->closed);
    assert_null(fixture->request);
    http_reply(request, 200, "text/plain", "served", 6);
    RUN_UNTIL(fixture, has(first, "served"));
}

static void the_connection_that_has_waited_longest_makes_room(void **state)
{
    struct fixture *fixture = *state;
    fixture->server->connection_limit = 1;
    struct client *stalled = dial(fixture, 0, "GET /sl");
    RUN_UNTIL(fixture, fixture->server->unfinished);
    struct client *prompt = dial(fixture, 1, GET("/"));
    http_reply(take_request(fixture), 200, "text/plain", "served", 6);
    RUN_UNTIL(fixture, has(prompt, "served") && stalled->closed);
}

static void a_favoured_connection_outlasts_strangers(void **state)
{
    struct fixture *fixture = *state;
    struct client *favoured = dial(fixture, 0, GET("/"));
    struct http_request *request = take_request(fixture);
    http_favour(request);
    http_reply(request, 200, "text/plain", "served", 6);
    struct client *stalled = dial(fixture, 1, "GET /sl");
    RUN_UNTIL(fixture, fixture->server->unfinished);
    fixture->server->connection_count += fixture->server->connection_limit;
    dial(fixture, 2, "");
    RUN_UNTIL(fixture, stalled->closed || favoured->closed);
    assert_false(favoured->closed);
}

static void the_oldest_unfinished_request_goes_when_the_allowance_is_used_up(void **state)
{
    struct fixture *fixture = *state;
    fixture->server->unfinished = HTTP_UNFINISHED_LIMIT - 300000;
    SCOPED_FREE char *half =
        text_format("POST / HTTP/1.1\r\nContent-Length: 900000\r\n\r\n%200000s", "");
    struct client *stalled = dial(fixture, 0, half);
    RUN_UNTIL(fixture, fixture->server->unfinished > HTTP_UNFINISHED_LIMIT - 100000);
    SCOPED_FREE char *whole =
        text_format("POST / HTTP/1.1\r\nContent-Length: 200000\r\n\r\n%200000s", "");
    struct client *prompt = dial(fixture, 1, whole);
    http_reply(take_request(fixture), 200, "text/plain", "served", 6);
    RUN_UNTIL(fixture, has(prompt, "served") && stalled->closed);
}

static void what_was_sent_behind_a_request_still_counts(void **state)
{
    struct fixture *fixture = *state;
    dial(fixture, 0, GET("/") "GET /next");
    struct http_request *request = take_request(fixture);
    assert_int_equal(fixture->server->unfinished, strlen("GET /next"));
    http_reply(request, 200, "text/plain", "served", 6);
}

static size_t count_greeted(const struct fixture *fixture)
{
    size_t count = 0;
    const struct http_connection *connection;
    LIST_FOREACH (connection, &fixture->server->connections, link)
        count += BIO_number_written(SSL_get_wbio(connection->session)) > 0;
    return count;
}

static void say_hello(SSL **clients, size_t count)
{
    for (size_t index = 0; index < count; index++)
        assert_int_equal(SSL_get_error(clients[index], SSL_connect(clients[index])),
                         SSL_ERROR_WANT_READ);
}

static void a_turn_has_few_handshakes_whenever_the_clients_speak(void **state)
{
    struct fixture *fixture = *state;
    const struct sockaddr_in address = {.sin_family = AF_INET,
                                        .sin_port = htons((uint16_t)fixture->server->port),
                                        .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    SSL *clients[20 * HTTP_HANDSHAKES_PER_TURN];
    const size_t half = COUNT_OF(clients) / 2;
    for (size_t index = 0; index < COUNT_OF(clients); index++) {
        int descriptor = socket(AF_INET, SOCK_STREAM, 0);
        assert_int_equal(connect(descriptor, (const struct sockaddr *)&address, sizeof address), 0);
        evutil_make_socket_nonblocking(descriptor);
        clients[index] = SSL_new(fixture->tls);
        BIO *wire = BIO_new_socket(descriptor, BIO_CLOSE);
        SSL_set_bio(clients[index], wire, wire);
    }
    /* The first half stay silent until long after they were accepted. */
    for (size_t round = 1; round <= 2; round++) {
        say_hello(round == 1 ? clients + half : clients, half);
        for (size_t before; (before = count_greeted(fixture)) < round * half;) {
            event_base_loop(fixture->loop, EVLOOP_ONCE);
            assert_in_range(count_greeted(fixture) - before, 0, 2 * HTTP_HANDSHAKES_PER_TURN);
        }
    }
    for (size_t index = 0; index < COUNT_OF(clients); index++)
        SSL_free(clients[index]);
    RUN_UNTIL(fixture, fixture->server->connection_count == 0);
}

static void a_users_connections_count_until_the_request_is_answered(void **state)
{
    struct fixture *fixture = *state;
    const size_t common = fixture->server->connection_limit * 5 / 8;
    struct error error;
    dial(fixture, 0, GET("/"));
    struct http_request *first = take_request(fixture);
    assert_succeeds(http_count_connections(first, "ann", common, &error), &error);
    dial(fixture, 1, GET("/"));
    struct http_request *second = take_request(fixture);
    assert_int_equal(http_count_connections(second, "ann", 1, &error), -1);
    assert_int_equal(error.kind, ERROR_THROTTLED);
    assert_succeeds(http_count_connections(second, "bob", 1, &error), &error);
    http_reply(first, 200, "text/plain", "", 0);
    assert_succeeds(http_count_connections(second, "ann", common, &error), &error);
    http_reply(second, 200, "text/plain", "", 0);
}

int main(void)
{
#define WITH_SERVER(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        WITH_SERVER(decodes_requests_and_answers_them_late_and_in_order),
        WITH_SERVER(a_reply_to_a_client_that_left_is_dropped),
        WITH_SERVER(an_ended_stream_keeps_its_connection_and_an_aborted_one_does_not),
        WITH_SERVER(a_stream_hears_of_a_departure_and_of_shutdown),
        WITH_SERVER(a_half_sent_request_is_cut_but_a_quiet_stream_is_not),
        WITH_SERVER(a_reader_that_stalls_is_cut),
        WITH_SERVER(connections_past_the_limit_are_closed),
        WITH_SERVER(the_connection_that_has_waited_longest_makes_room),
        WITH_SERVER(a_favoured_connection_outlasts_strangers),
        WITH_SERVER(the_oldest_unfinished_request_goes_when_the_allowance_is_used_up),
        WITH_SERVER(what_was_sent_behind_a_request_still_counts),
        WITH_SERVER(a_turn_has_few_handshakes_whenever_the_clients_speak),
        WITH_SERVER(a_users_connections_count_until_the_request_is_answered),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
