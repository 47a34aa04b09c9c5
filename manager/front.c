#include "manager/front.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "common/kube/certificate.h"
#include "common/model/checkup.h"
#include "manager/auth/serving.h"

#define CERTIFICATE_INTERVAL (2 * CLOCK_SECOND)

struct front {
    struct front_options options;
    struct serving serving;
    struct http_server *server;
    char *url;
    char *announced_authority;
    char *complaint; /* the last one logged, so that it is not repeated */
    struct timer *certificate_timer;
};

static int refresh_certificate(struct front *front, struct error *error)
{
    struct serving *serving = &front->serving;
    int changed = serving_refresh(serving, error);
    if (changed < 0)
        return -1;
    if (changed) {
        if (http_server_reload(front->server, serving->certificate_file, serving->key_file, error) <
            0)
            return -1;
        serving_mark_loaded(serving);
        log_info("now serving the new certificate in %s", serving->certificate_file);
    }
    if (text_equal(front->announced_authority, serving->authority))
        return 0;
    if (front->options.authority_changed(front->options.context, error) < 0)
        return -1;
    text_replace(&front->announced_authority, serving->authority);
    return 0;
}

static void check_certificate(void *context)
{
    struct front *front = context;
    struct error error;
    bool failed = refresh_certificate(front, &error) < 0;
    if (failed && !text_equal(front->complaint, error.message))
        log_warning("keeping the present certificate: %s", error.message);
    text_replace(&front->complaint, failed ? error.message : NULL);
    timer_start(front->certificate_timer, CERTIFICATE_INTERVAL);
}

void front_check_up(const struct front *front, json_t *findings)
{
    const struct serving *serving = &front->serving;
    bool is_own = serving->folder != NULL;
    int64_t soon = clock_now() + CHECKUP_NOTICE;
    size_t before = json_array_size(findings);
    if (front->complaint)
        checkup_fix(
            checkup_add(findings, CHECKUP_CERTIFICATES, CHECKUP_FAULT,
                        "the manager cannot %s its certificate, and may not start again: %s",
                        is_own ? "renew" : "reload", front->complaint),
            "Repair those files. It serves the present certificate meanwhile.");
    if (!is_own && serving->expires_at < soon)
        checkup_fix(checkup_add(findings, CHECKUP_CERTIFICATES, CHECKUP_WARNING,
                                "the manager's certificate expires at %s",
                                clock_format(serving->expires_at).text),
                    "Replace %s and its key. The manager needs no restart.",
                    serving->certificate_file);
    int64_t authority_expiry =
        serving->authority ? certificate_expiry(serving->authority) : CLOCK_NEVER;
    if (authority_expiry < soon)
        checkup_fix(checkup_add(findings, CHECKUP_CERTIFICATES, CHECKUP_WARNING,
                                "the CA that kubeconfigs trust expires at %s",
                                clock_format(authority_expiry).text),
                    "Move to a new CA, and give every agent and user a new kubeconfig.");
    if (json_array_size(findings) == before)
        checkup_add(findings, CHECKUP_CERTIFICATES, CHECKUP_OK, "the manager's certificate %s%s",
                    is_own ? "is valid, and renews itself" : "is valid until ",
                    is_own ? "" : clock_format(serving->expires_at).text);
}

static void handle(void *context, struct http_request *request)
{
    const struct front_options *options = &((const struct front *)context)->options;
    const char *path = http_path(request);
    bool asks_readiness = text_equal(path, "/readyz");
    if (!asks_readiness && !text_equal(path, "/healthz") && !text_equal(path, "/livez")) {
        options->handle(options->context, request);
        return;
    }
    const char *problem =
        asks_readiness && options->unreadiness ? options->unreadiness(options->context) : NULL;
    const char *text = problem ? problem : "ok";
    http_reply(request, problem ? 503 : 200, "text/plain; charset=utf-8", text, strlen(text));
}

/* Ends with NULL. The caller frees the array. */
static const char **certificate_hosts_of(const struct front_options *options)
{
    const char *const *given = options->manager->extra_names;
    size_t count = 0;
    while (given && given[count])
        count++;
    const char **hosts =
        memory_allocate_array(count + COUNT_OF(options->more_hosts) + 1, sizeof *hosts);
    for (size_t index = 0; index < count; index++)
        hosts[index] = given[index];
    for (size_t index = 0; index < COUNT_OF(options->more_hosts); index++)
        if (options->more_hosts[index])
            hosts[count++] = options->more_hosts[index];
    return hosts;
}

static int start_server(struct front *front, struct error *error)
{
    const struct manager_options *options = front->options.manager;
    SCOPED_FREE const char **hosts = certificate_hosts_of(&front->options);
    struct serving_options wanted = {.data_folder = options->data_folder,
                                     .listen = options->listen,
                                     .certificate_file = options->certificate_file,
                                     .key_file = options->key_file,
                                     .authority_file = options->authority_file,
                                     .extra_names = hosts,
                                     .lifetime = options->certificate_lifetime};
    if (serving_prepare(&wanted, &front->serving, error) < 0)
        return -1;
    struct http_server_options server = {.listen = options->listen,
                                         .certificate_file = front->serving.certificate_file,
                                         .key_file = front->serving.key_file,
                                         .handle = handle,
                                         .context = front,
                                         .relays = options->replica_url != NULL};
    front->server = http_server_create(front->options.loop, &server, error);
    return front->server ? 0 : -1;
}

struct front *front_open(const struct front_options *options, struct error *error)
{
    struct front *front = memory_allocate(sizeof *front);
    front->options = *options;
    if (start_server(front, error) < 0) {
        front_close(front);
        return NULL;
    }
    front->url = serving_url(&front->serving, http_server_port(front->server));
    front->announced_authority = text_copy(front->serving.authority);
    front->certificate_timer = timer_new(options->loop, check_certificate, front);
    timer_start(front->certificate_timer, CERTIFICATE_INTERVAL);
    return front;
}

void front_close(struct front *front)
{
    if (!front)
        return;
    if (front->server)
        http_server_destroy(front->server);
    timer_destroy(front->certificate_timer);
    serving_release(&front->serving);
    free(front->url);
    free(front->announced_authority);
    free(front->complaint);
    free(front);
}

struct http_server *front_server(const struct front *front)
{
    return front->server;
}

const char *front_url(const struct front *front)
{
    return front->url;
}

const char *front_authority(const struct front *front)
{
    return front->serving.authority;
}
