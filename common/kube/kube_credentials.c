#include "common/kube/kube_credentials.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/kube/kube_exec.h"

enum {
    TOKEN_LIMIT = 1024 * 1024,
    TOKEN_FILE_INTERVAL_MS = 5000,
    EXPIRY_MARGIN_MS = 10000,
    SHORTEST_LIFE_MS =
        1000, /* so that a plugin's expired credential is tried, not asked for anew */
};

struct kube_credentials {
    struct event_base *loop;
    struct kubeconfig *config;
    struct http_client *http;
    char *token;
    uint64_t generation;
    int64_t refresh_at; /* monotonic */
    struct kube_exec *plugin;
    void (*settled)(void *context, const struct error *failure);
    void *context;
};

/* The token goes into a header, so it ends at the first white space. */
static void set_token(struct kube_credentials *credentials, const char *text)
{
    static const char space[] = " \t\r\n", byte_order_mark[] = "\xEF\xBB\xBF";
    if (text_starts_with(text, byte_order_mark))
        text += strlen(byte_order_mark);
    text = text ? text + strspn(text, space) : "";
    SCOPED_FREE char *token = *text ? text_copy_part(text, strcspn(text, space)) : NULL;
    if (!text_equal(token, credentials->token))
        credentials->generation++;
    text_replace(&credentials->token, token);
}

/* A file that is missing or empty in mid-rotation leaves the last token in use. */
static int read_token_file(struct kube_credentials *credentials, struct error *error)
{
    SCOPED(buffer_release) struct buffer text = {0};
    if (file_read(credentials->config->token_file, TOKEN_LIMIT, &text, error) < 0 &&
        !credentials->token) {
        error->kind = ERROR_UNAUTHORIZED;
        return error_wrap(error, "tokenFile");
    }
    if (text.length)
        set_token(credentials, text.bytes);
    credentials->refresh_at = clock_monotonic() + TOKEN_FILE_INTERVAL_MS;
    return 0;
}

static void plugin_done(void *context, const json_t *status, const struct error *failure)
{
    struct kube_credentials *credentials = context;
    credentials->plugin = NULL;
    if (status) {
        credentials->generation++;
        set_token(credentials, tree_string(status, "token"));
        if (*tree_string(status, "clientCertificateData"))
            http_client_set_certificate(credentials->http,
                                        tree_string(status, "clientCertificateData"),
                                        tree_string(status, "clientKeyData"));
        int64_t expiry;
        credentials->refresh_at = CLOCK_NEVER;
        if (clock_parse(tree_string(status, "expirationTimestamp"), &expiry)) {
            int64_t life = expiry - clock_now() - EXPIRY_MARGIN_MS;
            credentials->refresh_at =
                clock_monotonic() + (life > SHORTEST_LIFE_MS ? life : SHORTEST_LIFE_MS);
        }
    }
    credentials->settled(credentials->context, failure);
}

static bool uses_plugin(const struct kubeconfig *config)
{
    return config->exec && !config->token && !config->token_file;
}

int kube_credentials_prepare(struct kube_credentials *credentials, struct error *error)
{
    if (clock_monotonic() < credentials->refresh_at)
        return 0;
    if (credentials->config->token_file)
        return read_token_file(credentials, error);
    if (!uses_plugin(credentials->config))
        return 0;
    if (!credentials->plugin)
        credentials->plugin = kube_exec_start(credentials->loop, credentials->config, plugin_done,
                                              credentials, error);
    return credentials->plugin ? KUBE_CREDENTIALS_PENDING : -1;
}

/* Picks up a credential that was replaced in the kubeconfig itself, as in a mounted Secret. */
static void reload_kubeconfig(struct kube_credentials *credentials)
{
    struct kubeconfig *config = credentials->config;
    if (!config->context)
        return;
    struct kubeconfig_options options = {config->path, config->context, .allow_insecure = true};
    struct error ignored;
    SCOPED(kubeconfig_release) struct kubeconfig *fresh = kubeconfig_load(&options, &ignored);
    if (!fresh || !text_equal(fresh->server, config->server))
        return;
    set_token(credentials, fresh->token);
    if (!text_equal(fresh->certificate, config->certificate)) {
        text_replace(&config->certificate, fresh->certificate);
        http_client_set_certificate(credentials->http, fresh->certificate, fresh->key);
        credentials->generation++;
    }
}

bool kube_credentials_refused(struct kube_credentials *credentials, uint64_t generation)
{
    struct error ignored;
    if (generation != credentials->generation)
        return true;
    if (uses_plugin(credentials->config)) {
        credentials->refresh_at = 0;
        return true;
    }
    if (credentials->config->token_file)
        read_token_file(credentials, &ignored);
    else
        reload_kubeconfig(credentials);
    return generation != credentials->generation;
}

const char *kube_credentials_token(const struct kube_credentials *credentials)
{
    return credentials->token;
}

uint64_t kube_credentials_generation(const struct kube_credentials *credentials)
{
    return credentials->generation;
}

struct kube_credentials *
kube_credentials_create(struct event_base *loop, struct kubeconfig *config,
                        struct http_client *http,
                        void (*settled)(void *context, const struct error *failure), void *context)
{
    struct kube_credentials *credentials = memory_allocate(sizeof *credentials);
    *credentials = (struct kube_credentials){
        .loop = loop, .config = config, .http = http, .settled = settled, .context = context};
    set_token(credentials, config->token);
    http_client_set_certificate(http, config->certificate, config->key);
    return credentials;
}

void kube_credentials_destroy(struct kube_credentials *credentials)
{
    kube_exec_cancel(credentials->plugin);
    free(credentials->token);
    free(credentials);
}
