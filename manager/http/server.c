/* Connections and their limits. libevent 2.1 has no hook for a connection that has not yet sent a
 * request, so each is tracked through its TLS session, and is cut by shutting its socket, which
 * libevent then sees as the client leaving. */
#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "manager/http/internal.h"

enum {
    SPARE_DESCRIPTORS = 128 /* kept free for the database and the rest of the process */
};

static void leave_server(struct http_connection *connection)
{
    struct http_server *server = connection->server;
    if (!server)
        return;
    http_handshake_allow(connection);
    LIST_REMOVE(connection, link);
    TAILQ_REMOVE(&server->by_age, connection, age_link);
    server->connection_count--;
    server->unfinished -= connection->unfinished;
    connection->server = NULL;
}

static void on_session_freed(void *session, void *connection, CRYPTO_EX_DATA *data, int index,
                             long number, void *context)
{
    (void)session, (void)data, (void)index, (void)number, (void)context;
    if (connection)
        leave_server(connection);
    free(connection);
}

static int session_slot(void)
{
    static int slot = -1;
    if (slot < 0)
        slot = SSL_get_ex_new_index(0, NULL, NULL, NULL, on_session_freed);
    return slot;
}

void http_set_accepting(struct http_server *server, bool is_accepting)
{
    if (!server->listener)
        return;
    struct evconnlistener *listener = evhttp_bound_socket_get_listener(server->listener);
    if (is_accepting)
        evconnlistener_enable(listener);
    else
        evconnlistener_disable(listener);
}

static void sweep(void *context)
{
    struct http_server *server = context;
    int64_t now = clock_monotonic();
    struct http_connection *connection;
    LIST_FOREACH (connection, &server->connections, link)
        if (connection->deadline <= now ||
            (connection->request && connection->lease_ends <= clock_now()))
            http_cut(connection);
    http_set_accepting(server, true);
    timer_start(server->sweep, CLOCK_SECOND);
    http_close_orphans(server);
}

static void on_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *context)
{
    struct http_connection *connection = context;
    if (connection->server && change->n_added)
        http_note_input(connection, input, change->n_added);
}

/* A reader that takes some of its backlog has not stalled. */
static void on_output(struct evbuffer *output, const struct evbuffer_cb_info *change, void *context)
{
    struct http_connection *connection = context;
    if (!connection->request)
        return;
    if (evbuffer_get_length(output) == 0)
        connection->deadline = CLOCK_NEVER;
    else if (change->n_deleted || change->orig_size == 0)
        connection->deadline = clock_monotonic() + HTTP_STALL_TIME;
}

/* Never returns NULL, which libevent would take as leave to speak plain text. */
static struct bufferevent *on_accept(struct event_base *loop, void *context)
{
    struct http_server *server = context;
    struct http_connection *connection = memory_allocate(sizeof *connection);
    connection->server = server;
    connection->session = memory_require(SSL_new(server->tls));
    connection->socket = memory_require(bufferevent_openssl_socket_new(
        loop, -1, connection->session, BUFFEREVENT_SSL_ACCEPTING, BEV_OPT_CLOSE_ON_FREE));
    connection->deadline = clock_monotonic() + HTTP_FIRST_REQUEST_TIME;
    SSL_set_ex_data(connection->session, session_slot(), connection);
    LIST_INSERT_HEAD(&server->connections, connection, link);

    bufferevent_openssl_set_allow_dirty_shutdown(connection->socket, 1);
    /* What arrives during a reply is read but not consumed. */
    bufferevent_setwatermark(connection->socket, EV_READ, 0, HTTP_BODY_LIMIT + HTTP_HEADER_LIMIT);
    evbuffer_add_cb(bufferevent_get_input(connection->socket), on_input, connection);
    evbuffer_add_cb(bufferevent_get_output(connection->socket), on_output, connection);
    bool is_full = ++server->connection_count > server->connection_limit;
    if (is_full && !http_make_room(server)) {
        connection->deadline = 0;
        timer_start(server->sweep, 0);
    }
    /* What was cut keeps its descriptor until the loop turns, so accept no more till then. */
    if (is_full)
        http_set_accepting(server, false);
    http_handshake_expect(connection);
    TAILQ_INSERT_TAIL(&server->by_age, connection, age_link);
    return connection->socket;
}

/* Out of descriptors, accept() would fail in a tight loop. The next sweep resumes it. */
static void on_accept_error(struct evconnlistener *listener, void *context)
{
    (void)context;
    log_warning("cannot accept a connection: %s", strerror(errno));
    evconnlistener_disable(listener);
}

static void on_request(struct evhttp_request *raw, void *context)
{
    (void)context;
    struct bufferevent *socket =
        evhttp_connection_get_bufferevent(evhttp_request_get_connection(raw));
    SSL *session = bufferevent_openssl_get_ssl(socket);
    struct http_connection *connection = session ? SSL_get_ex_data(session, session_slot()) : NULL;
    if (!connection) {
        evhttp_send_error(raw, HTTP_BADREQUEST, "TLS is required");
        return;
    }
    http_note_request(connection, bufferevent_get_input(socket));
    http_request_begin(connection, raw);
}

static int on_server_name(SSL *session, int *alert, void *context)
{
    (void)alert, (void)context;
    const struct http_connection *connection = SSL_get_ex_data(session, session_slot());
    const struct http_server *server = connection->server;
    if (!server || !server->alias ||
        !text_equal(SSL_get_servername(session, TLSEXT_NAMETYPE_host_name), server->alias))
        return SSL_TLSEXT_ERR_NOACK;
    SSL_set_SSL_CTX(session, server->alias_tls);
    return SSL_TLSEXT_ERR_OK;
}

static void use_tls(struct http_server *server, SSL_CTX *tls)
{
    SSL_CTX_set_tlsext_servername_callback(tls, on_server_name);
    SSL_CTX_free(server->tls); /* each session holds a reference of its own */
    server->tls = tls;
}

/* Raises the process's limit on descriptors as far as is needed and allowed. */
static size_t affordable_connections(size_t descriptors_each)
{
    const rlim_t wanted = HTTP_CONNECTION_LIMIT * descriptors_each + SPARE_DESCRIPTORS;
    struct rlimit limit = {0};
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0 || limit.rlim_cur >= wanted)
        return HTTP_CONNECTION_LIMIT;
    struct rlimit raised = {limit.rlim_max < wanted ? limit.rlim_max : wanted, limit.rlim_max};
    rlim_t allowed = setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
    return (allowed > 2 * SPARE_DESCRIPTORS ? allowed - SPARE_DESCRIPTORS : allowed / 2) /
           descriptors_each;
}

/* An eighth is in no share. Those connections, and any that are idle, make way for newcomers. */
static struct shares *share_connections(size_t limit)
{
    return shares_create(
        (struct share_limits){.common = limit * 5 / 8, .reserve = limit / 4, .few = 256});
}

static struct evhttp *create_http(struct event_base *loop, struct http_server *server)
{
    struct evhttp *http = memory_require(evhttp_new(loop));
    evhttp_set_allowed_methods(http, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD | EVHTTP_REQ_POST |
                                         EVHTTP_REQ_PUT | EVHTTP_REQ_PATCH | EVHTTP_REQ_DELETE |
                                         EVHTTP_REQ_OPTIONS);
    evhttp_set_max_body_size(http, HTTP_BODY_LIMIT);
    evhttp_set_max_headers_size(http, HTTP_HEADER_LIMIT);
    /* Discards an oversized body before refusing it, so that its sender sees the 413. */
    evhttp_set_flags(http, EVHTTP_SERVER_LINGERING_CLOSE);
    evhttp_set_bevcb(http, on_accept, server);
    evhttp_set_gencb(http, on_request, server);
    return http;
}

struct http_server *http_server_create(struct event_base *loop,
                                       const struct http_server_options *options,
                                       struct error *error)
{
    SSL_CTX *tls = http_tls_context(options->certificate_file, options->key_file, error);
    int port = 0;
    int descriptor = tls ? http_listen(options->listen, &port, error) : -1;
    if (descriptor < 0) {
        SSL_CTX_free(tls);
        return NULL;
    }
    signal(SIGPIPE, SIG_IGN);

    struct http_server *server = memory_allocate(sizeof *server);
    TAILQ_INIT(&server->by_age);
    TAILQ_INIT(&server->accepted);
    TAILQ_INIT(&server->speaking);
    use_tls(server, tls);
    server->loop = loop;
    server->port = port;
    server->handle = options->handle;
    server->context = options->context;
    server->connection_limit = affordable_connections(options->relays ? 2 : 1);
    server->shares = share_connections(server->connection_limit);
    server->http = create_http(loop, server);
    struct evconnlistener *listener = memory_require(evconnlistener_new(
        loop, NULL, NULL, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, descriptor));
    evconnlistener_set_error_cb(listener, on_accept_error);
    server->listener = memory_require(evhttp_bind_listener(server->http, listener));
    server->next_turn = timer_new(loop, http_handshakes_take_turn, server);
    server->sweep = timer_new(loop, sweep, server);
    timer_start(server->sweep, CLOCK_SECOND);
    return server;
}

void http_server_destroy(struct http_server *server)
{
    if (!server)
        return;
    struct http_connection *connection;
    LIST_FOREACH (connection, &server->connections, link)
        http_handshake_allow(connection);
    evhttp_free(server->http);
    http_close_orphans(server);
    LIST_FOREACH (connection, &server->connections, link)
        connection->server = NULL;
    timer_destroy(server->sweep);
    timer_destroy(server->next_turn);
    http_drain_destroy(server->drain);
    shares_destroy(server->shares);
    SSL_CTX_free(server->alias_tls);
    free(server->alias);
    SSL_CTX_free(server->tls);
    free(server);
}

int http_server_reload(struct http_server *server, const char *certificate_file,
                       const char *key_file, struct error *error)
{
    SSL_CTX *tls = http_tls_context(certificate_file, key_file, error);
    if (!tls)
        return -1;
    use_tls(server, tls);
    return 0;
}

int http_server_set_alias(struct http_server *server, const char *name, const char *certificate,
                          const char *key, struct error *error)
{
    SSL_CTX *tls = http_tls_context_of_text(certificate, key, error);
    if (!tls)
        return -1;
    SSL_CTX_free(server->alias_tls);
    server->alias_tls = tls;
    text_replace(&server->alias, name);
    return 0;
}

int http_server_port(const struct http_server *server)
{
    return server->port;
}
