/* In place of a manager's HTTP server, its certificate and the keeping of its clock. */
#include "common/base/text.h"
#include "common/base/timer.h"
#include "common/kube/certificate.h"
#include "manager/auth/serving.h"
#include "manager/timekeeper.h"
#include "tests/simulation/deployment/manager_process.h"
#include "tests/simulation/world/network.h"

struct http_server {
    struct network_host *host;
    struct timer *drain;
    void (*drained)(void *context);
    void *context;
};

static void finish_draining(void *context)
{
    const struct http_server *server = context;
    server->drained(server->context);
}

struct http_server *http_server_create(struct event_base *loop,
                                       const struct http_server_options *options,
                                       struct error *error)
{
    (void)error;
    struct network_host *host = network_find_host(loop->name);
    host->handle = options->handle;
    host->context = options->context;
    struct http_server *server = world_allocate(sizeof *server);
    *server = (struct http_server){.host = host, .drain = timer_new(loop, finish_draining, server)};
    return server;
}

void http_server_destroy(struct http_server *server)
{
    timer_destroy(server->drain);
    server->host->handle = NULL;
    network_close_streams(server->host);
}

int http_server_port(const struct http_server *server)
{
    (void)server;
    return 443;
}

int http_server_reload(struct http_server *server, const char *certificate_file,
                       const char *key_file, struct error *error)
{
    (void)server, (void)certificate_file, (void)key_file;
    return error_set(error, ERROR_INTERNAL, "the simulation has no certificate to reload");
}

int http_server_set_alias(struct http_server *server, const char *name, const char *certificate,
                          const char *key, struct error *error)
{
    (void)server, (void)name, (void)certificate, (void)key, (void)error;
    return 0;
}

void http_server_drain(struct http_server *server, int64_t notice, void (*drained)(void *context),
                       void *context)
{
    server->drained = drained;
    server->context = context;
    timer_start(server->drain, notice);
}

__typeof__(serving_prepare) prepare_nothing REPLACES(serving_prepare);
int prepare_nothing(const struct serving_options *options, struct serving *serving,
                    struct error *error)
{
    (void)options, (void)error;
    serving->host = text_copy(MANAGER_PROCESS_BALANCER ".invalid");
    return 0;
}

__typeof__(serving_refresh) refresh_nothing REPLACES(serving_refresh);
int refresh_nothing(struct serving *serving, struct error *error)
{
    (void)serving, (void)error;
    return 0;
}

__typeof__(timekeeper_start) keep_no_time REPLACES(timekeeper_start);
struct timekeeper *keep_no_time(struct event_base *loop, struct store *store, struct error *error)
{
    (void)store, (void)error;
    return (struct timekeeper *)loop;
}

__typeof__(timekeeper_stop) stop_nothing REPLACES(timekeeper_stop);
void stop_nothing(struct timekeeper *keeper)
{
    (void)keeper;
}

/* Each start tries its CA out, which is slow. */

__typeof__(certificate_check_pair) accept_pair REPLACES(certificate_check_pair);
int accept_pair(const struct certificate *pair, struct error *error)
{
    (void)pair, (void)error;
    return 0;
}

__typeof__(certificate_issue) issue_nothing REPLACES(certificate_issue);
int issue_nothing(const struct certificate *authority, const json_t *hosts, int64_t now,
                  int64_t lifetime, struct certificate *issued, struct error *error)
{
    (void)authority, (void)hosts, (void)now, (void)lifetime, (void)issued, (void)error;
    return 0;
}

__typeof__(certificate_verify) accept_chain REPLACES(certificate_verify);
int accept_chain(const char *chain, const char *authorities, int64_t instant, struct error *error)
{
    (void)chain, (void)authorities, (void)instant, (void)error;
    return 0;
}
