/* Other users of the machine can reach a loopback port, and so can any site that the browser shows.
 * The secret keeps both out. It travels in a header, because a cookie would also go to every other
 * port of the host. The checks of Host and Origin turn other sites away even if they know it. */
#include "cli/dashboard_server.h"

#include <event2/buffer.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <netinet/in.h>
#include <openssl/crypto.h>
#include <signal.h>
#include <string.h>

#include "cli/dashboard_relay.h"
#include "common/base/crypto.h"
#include "common/base/text.h"
#include "dashboard/files.h"

enum {
    SECRET_SIZE = 65,
    REQUEST_PART_LIMIT = 64 * 1024
};

struct dashboard_server {
    struct evhttp *http;
    struct kube_client *manager;
    const json_t *session;
    int port;
    char secret[SECRET_SIZE];
};

static const char *const reply_headers[][2] = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
     "require-trusted-types-for 'script'; trusted-types 'none'"},
    {"Cache-Control", "no-store"},
    {"Cross-Origin-Opener-Policy", "same-origin"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Referrer-Policy", "no-referrer"},
    {"X-Content-Type-Options", "nosniff"},
};

static const char *const media_types[][2] = {
    {".html", "text/html; charset=utf-8"},
    {".js", "text/javascript; charset=utf-8"},
    {".css", "text/css; charset=utf-8"},
    {".svg", "image/svg+xml"},
};

static const char *header_of(struct evhttp_request *request, const char *name)
{
    return evhttp_find_header(evhttp_request_get_input_headers(request), name);
}

/* Any port will do, since a tunnel may change it. */
static bool names_loopback(const char *host)
{
    SCOPED_FREE char *name = text_copy(host ? host : "");
    char *colon = strrchr(name, ':');
    int64_t port;
    if (colon && text_to_integer(colon + 1, &port))
        *colon = '\0';
    return text_equal(name, "127.0.0.1") || text_equal(name, "localhost") ||
           text_equal(name, "[::1]");
}

static int check_source(struct evhttp_request *request, struct error *error)
{
    const char *host = header_of(request, "Host");
    if (!names_loopback(host))
        return error_set(error, ERROR_FORBIDDEN, "Host: must be 127.0.0.1 or localhost");
    const char *origin = header_of(request, "Origin");
    SCOPED_FREE char *own_origin = text_format("http://%s", host);
    if (origin && !text_equal(origin, own_origin))
        return error_set(error, ERROR_FORBIDDEN, "Origin: other sites may not use the dashboard");
    return 0;
}

static int check_secret(const struct dashboard_server *server, struct evhttp_request *request,
                        struct error *error)
{
    const char *given = header_of(request, "Ferry-Secret");
    if (given && strlen(given) == SECRET_SIZE - 1 &&
        CRYPTO_memcmp(given, server->secret, SECRET_SIZE - 1) == 0)
        return 0;
    return error_set(error, ERROR_UNAUTHORIZED,
                     "This page lacks the dashboard's secret. Open the whole link that `ferry "
                     "dashboard` printed.");
}

/* Answers and returns true if the path is that of a file. They hold no data, so need no secret. */
static bool serve_file(struct evhttp_request *request, const char *path)
{
    const char *name = path[1] ? path + 1 : "index.html";
    const struct dashboard_file *file = dashboard_files;
    while (file->path && !text_equal(file->path, name))
        file++;
    for (size_t index = 0; file->path && index < COUNT_OF(media_types); index++) {
        if (text_ends_with(name, media_types[index][0])) {
            dashboard_reply(request, HTTP_OK, media_types[index][1], file->text);
            return true;
        }
    }
    return false;
}

static int serve(struct dashboard_server *server, struct evhttp_request *request,
                 struct error *error)
{
    if (check_source(request, error) < 0)
        return -1;
    const char *target = evhttp_request_get_uri(request);
    if (*target != '/')
        return error_set(error, ERROR_BAD_REQUEST, "the request's target must be a path");
    bool reads = evhttp_request_get_command(request) == EVHTTP_REQ_GET;
    if (reads && serve_file(request, target))
        return 0;
    if (check_secret(server, request, error) < 0)
        return -1;
    if (!reads || !text_equal(target, "/session"))
        return dashboard_relay_start(server->manager, request, error);
    SCOPED_FREE char *text = tree_dump(server->session);
    dashboard_reply(request, HTTP_OK, "application/json", text);
    return 0;
}

static void on_request(struct evhttp_request *request, void *server)
{
    for (size_t index = 0; index < COUNT_OF(reply_headers); index++)
        evhttp_add_header(evhttp_request_get_output_headers(request), reply_headers[index][0],
                          reply_headers[index][1]);
    struct error error;
    if (serve(server, request, &error) < 0)
        dashboard_reply_error(request, &error);
}

struct dashboard_server *dashboard_server_create(struct kube_client *manager, const json_t *session,
                                                 int port, struct error *error)
{
    struct event_base *loop = kube_client_loop(manager);
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)port),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t length = sizeof address;
    struct evconnlistener *listener = evconnlistener_new_bind(
        loop, NULL, NULL, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE, -1,
        (struct sockaddr *)&address, (int)length);
    if (!listener) {
        error_record_system(error, "cannot listen on 127.0.0.1:%d", port);
        return NULL;
    }
    getsockname(evconnlistener_get_fd(listener), (struct sockaddr *)&address, &length);
    signal(SIGPIPE, SIG_IGN);

    struct dashboard_server *server = memory_allocate(sizeof *server);
    *server = (struct dashboard_server){.http = memory_require(evhttp_new(loop)),
                                        .manager = manager,
                                        .session = session,
                                        .port = ntohs(address.sin_port)};
    crypto_random_hex(server->secret, sizeof server->secret);
    evhttp_set_allowed_methods(server->http, EVHTTP_REQ_GET | EVHTTP_REQ_POST | EVHTTP_REQ_PATCH |
                                                 EVHTTP_REQ_DELETE);
    evhttp_set_max_headers_size(server->http, REQUEST_PART_LIMIT);
    evhttp_set_max_body_size(server->http, REQUEST_PART_LIMIT);
    evhttp_set_gencb(server->http, on_request, server);
    memory_require(evhttp_bind_listener(server->http, listener));
    return server;
}

void dashboard_server_destroy(struct dashboard_server *server)
{
    if (server)
        evhttp_free(server->http);
    free(server);
}

char *dashboard_server_link(const struct dashboard_server *server)
{
    return text_format("http://127.0.0.1:%d/#secret=%s", server->port, server->secret);
}
