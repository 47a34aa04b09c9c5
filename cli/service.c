#include "cli/service.h"

#include <signal.h>
#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/kube/quantity.h"

enum {
    SMALLEST_WATCH_HISTORY = 64 * 1024,
    /* A real API server takes far fewer jobs a second, and serves most watches itself. */
    ATTACHED_WATCH_HISTORY = 1024 * 1024
};

const struct option_entry service_log_options[] = {
    {"log-level", 0, OPTION_CHOICE, "debug|info|warning|error", "The least that is logged"},
    {"log-format", 0, OPTION_CHOICE, "text|json", "The form of log records (default text)"},
    {0},
};

const struct option_entry service_manager_options[] = {
    {"data-dir", 0, OPTION_TEXT, "DIR", "Where all state is kept (default ~/.local/share/ferry)"},
    {"listen", 0, OPTION_TEXT, "HOST:PORT",
     "Port 0 takes a free one (default " MANAGER_DEFAULT_LISTEN ")"},
    {"tls-name", 0, OPTION_TEXT, "HOST", "Another name or address for its certificate; repeatable"},
    {"tls-cert", 0, OPTION_TEXT, "FILE", "Serve this certificate chain in place of its own"},
    {"tls-key", 0, OPTION_TEXT, "FILE", "The key of --tls-cert"},
    {"tls-ca", 0, OPTION_TEXT, "FILE", "The CA of --tls-cert, unless the system trusts it"},
    {"tls-lifetime", 0, OPTION_DURATION, "DURATION",
     "Of its own certificate, which is renewed halfway (default 730d)"},
    {"keep-audit", 0, OPTION_DURATION, "DURATION",
     "How long the record of changes is kept (default 90d)"},
    {"keep-usage", 0, OPTION_DURATION, "DURATION",
     "How long GPU-hours and CPU-hours are kept; 0 is for ever (default 400d)"},
    {"keep-mirrors", 0, OPTION_DURATION, "DURATION",
     "How long workers keep a finished job and its logs (default 24h)"},
    {"keep-jobs", 0, OPTION_DURATION, "DURATION",
     "How long finished jobs are kept; 0 is for ever (default 30d)"},
    {"keep-events", 0, OPTION_DURATION, "DURATION",
     "How long events are kept; 0 is for ever (default 24h)"},
    {"watch-history", 0, OPTION_TEXT, "SIZE",
     "Memory for the changes that a watch can resume from (default 8Mi; 1Mi if attached)"},
    {"request-rate", 0, OPTION_COUNT, "N",
     "Requests a second for each token; 0 for no limit (default 20000)"},
    {"fair-sharing", 0, OPTION_SWITCH, NULL, "Share a cohort's spare quota by weight"},
    {0},
};

const struct option_entry service_attach_options[] = {
    {"attach", 0, OPTION_TEXT, "KUBECONFIG",
     "Take jobs and queues from this cluster; " ATTACH_IN_CLUSTER " for the pod's own"},
    {"webhook-url", 0, OPTION_TEXT, "URL", "attach: where that cluster reaches the manager"},
    {"webhook-service", 0, OPTION_TEXT, "NAMESPACE/NAME", "attach: the same, as a Service"},
    {"replica-url", 0, OPTION_TEXT, "URL", "attach: where the other replicas reach this one"},
    {"replica-namespace", 0, OPTION_TEXT, "NAME",
     "attach: of their Lease and Secrets (default the account's, or kube-system)"},
    {"allow-insecure-tls", 0, OPTION_SWITCH, NULL,
     "attach: accept a kubeconfig that skips certificate checks"},
    {0},
};

int service_open(struct loop *loop, const struct arguments *arguments, struct error *error)
{
    signal(SIGPIPE, SIG_IGN);
    loop_open(loop);
    loop_catch_signals(loop);
    return log_configure(arguments_text(arguments, "log-level"),
                         arguments_text(arguments, "log-format"), error);
}

char *service_data_folder(const struct arguments *arguments, struct error *error)
{
    const char *given = arguments_text(arguments, "data-dir");
    const char *data_home = getenv("XDG_DATA_HOME");
    const char *home = getenv("HOME");
    if (given)
        return text_copy(given);
    if (text_starts_with(data_home, "/"))
        return text_format("%s/ferry", data_home);
    if (!text_is_empty(home))
        return text_format("%s/.local/share/ferry", home);
    error_set(error, ERROR_NOT_FOUND, "HOME is not set, so there is no default for --data-dir");
    return NULL;
}

static int read_retention(const struct arguments *arguments, struct retention *retention,
                          struct error *error)
{
    int64_t jobs = arguments_duration(arguments, "keep-jobs", 30 * CLOCK_DAY);
    int64_t events = arguments_duration(arguments, "keep-events", CLOCK_DAY);
    int64_t bytes =
        arguments_text(arguments, "attach") ? ATTACHED_WATCH_HISTORY : FEED_DEFAULT_BYTES;
    const char *size = arguments_text(arguments, "watch-history");
    if (size && quantity_parse_text("memory", size, &bytes, error) < 0)
        return error_wrap(error, "--watch-history");
    if (bytes < SMALLEST_WATCH_HISTORY)
        return error_set(error, ERROR_INVALID, "--watch-history: %s is less than 64Ki", size);
    *retention =
        (struct retention){jobs ? jobs : CLOCK_NEVER, events ? events : CLOCK_NEVER, (size_t)bytes};
    return 0;
}

static void stop_loop(void *loop)
{
    loop_stop(loop);
}

struct manager *service_start_manager(struct loop *loop, const struct arguments *arguments,
                                      struct error *error)
{
    SCOPED_FREE char *folder = service_data_folder(arguments, error);
    struct retention retention;
    if (!folder || read_retention(arguments, &retention, error) < 0)
        return NULL;
    SCOPED_FREE const char **names = arguments_list(arguments, "tls-name");
    const char *listen = arguments_text(arguments, "listen");
    const struct manager_options options = {
        .data_folder = folder,
        .listen = listen ? listen : MANAGER_DEFAULT_LISTEN,
        .certificate_file = arguments_text(arguments, "tls-cert"),
        .key_file = arguments_text(arguments, "tls-key"),
        .authority_file = arguments_text(arguments, "tls-ca"),
        .extra_names = names,
        .keep_mirrors = arguments_duration(arguments, "keep-mirrors", CLOCK_DAY),
        .retention = retention,
        .keep_audit = arguments_duration(arguments, "keep-audit", 90 * CLOCK_DAY),
        .keep_usage = arguments_duration(arguments, "keep-usage", 400 * CLOCK_DAY),
        .certificate_lifetime = arguments_duration(arguments, "tls-lifetime", 0),
        .request_rate = arguments_count(arguments, "request-rate", MANAGER_DEFAULT_REQUEST_RATE),
        .fair_sharing = arguments_switch(arguments, "fair-sharing"),
        .attach.kubeconfig = arguments_text(arguments, "attach"),
        .attach.allow_insecure = arguments_switch(arguments, "allow-insecure-tls"),
        .attach.webhook_url = arguments_text(arguments, "webhook-url"),
        .attach.webhook_service = arguments_text(arguments, "webhook-service"),
        .replica_url = arguments_text(arguments, "replica-url"),
        .replica_namespace = arguments_text(arguments, "replica-namespace"),
        .is_offline = arguments_switch(arguments, "offline"),
        .context = loop,
        .ended = stop_loop,
    };
    return manager_start(loop->base, &options, error);
}
