#include "common/kube/kubeconfig.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/crypto.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/document/yaml_reader.h"
#include "common/document/yaml_writer.h"
#include "common/kube/http_client.h"

#define SERVICE_ACCOUNT "/var/run/secrets/kubernetes.io/serviceaccount"

enum {
    FILE_LIMIT = 16 * 1024 * 1024
};

/* The members that hold text, so that copying and freeing cannot disagree. */
static const size_t text_members[] = {
    offsetof(struct kubeconfig, path),       offsetof(struct kubeconfig, context),
    offsetof(struct kubeconfig, server),     offsetof(struct kubeconfig, namespace),
    offsetof(struct kubeconfig, ca),         offsetof(struct kubeconfig, server_name),
    offsetof(struct kubeconfig, proxy),      offsetof(struct kubeconfig, token),
    offsetof(struct kubeconfig, token_file), offsetof(struct kubeconfig, certificate),
    offsetof(struct kubeconfig, key),
};

static char **text_member(struct kubeconfig *config, size_t index)
{
    return (char **)((char *)config + text_members[index]);
}

static char *copy_unless_empty(const char *text)
{
    return text_is_empty(text) ? NULL : text_copy(text);
}

/* A path in a kubeconfig is relative to that file. NULL for an empty one. */
static char *resolve_path(const json_t *entry, const char *path)
{
    const char *file = tree_string(entry, "file"), *slash = strrchr(file, '/');
    if (!*path || *path == '/')
        return copy_unless_empty(path);
    return slash ? text_format("%.*s/%s", (int)(slash - file), file, path)
                 : text_format("./%s", path);
}

/* `merged` has current-context, and by section and name {"file": .., "body": ..}. The first file to
 * define something wins. */
static int merge_file(json_t *merged, const char *path, struct error *error)
{
    static const char *const sections[][2] = {
        {"clusters", "cluster"}, {"users", "user"}, {"contexts", "context"}};
    SCOPED(buffer_release) struct buffer text = {0};
    if (file_read(path, FILE_LIMIT, &text, error) < 0)
        return -1;
    if (!text.length)
        return 0;
    json_auto_t *document = yaml_read_one(text.bytes, text.length, path, error);
    if (!document)
        return -1;
    if (!json_is_object(document))
        return error_set(error, ERROR_INVALID, "%s: not a kubeconfig", path);
    if (!*tree_string(merged, "current-context"))
        tree_set_string(merged, tree_string(document, "current-context"), "current-context");
    for (size_t index = 0; index < COUNT_OF(sections); index++) {
        const char *plural = sections[index][0], *section = sections[index][1];
        TREE_EACH_ITEM (entry, tree_get(document, plural)) {
            const char *name = tree_string(entry, "name");
            if (tree_get(merged, section, name))
                continue;
            tree_set(merged, json_string_nocheck(path), section, name, "file");
            tree_set(merged, json_incref(tree_get(entry, section)), section, name, "body");
        }
    }
    return 0;
}

static int merge_files(json_t *merged, const char *paths, struct error *error)
{
    SCOPED_FREE char *list = text_copy(paths);
    bool found = false;
    for (char *rest = list, *path; (path = strsep(&rest, ":"));) {
        if (!file_exists(path))
            continue;
        if (merge_file(merged, path, error) < 0)
            return -1;
        found = true;
    }
    return found ? 0 : error_set(error, ERROR_NOT_FOUND, "there is no kubeconfig at %s", paths);
}

/* Reads PEM from the member `name`-data, or else from the file that the member `name` gives. */
static int read_pem(const json_t *entry, const char *name, char **pem, struct error *error)
{
    SCOPED_FREE char *data_name = text_format("%s-data", name);
    const char *data = tree_string(entry, "body", data_name);
    SCOPED_FREE char *path = resolve_path(entry, tree_string(entry, "body", name));
    SCOPED(buffer_release) struct buffer contents = {0};
    if (!*data && !path)
        return 0;
    if (*data && !crypto_base64_decode(data, &contents))
        return error_field(error, data_name, "is not base64");
    if (!*data && file_read(path, FILE_LIMIT, &contents, error) < 0) {
        error->kind = ERROR_INVALID;
        return error_wrap(error, "%s", name);
    }
    if (!strstr(buffer_text(&contents), "-----BEGIN "))
        return error_field(error, *data ? data_name : name, "holds no PEM data");
    *pem = buffer_take(&contents);
    return 0;
}

static int read_cluster(struct kubeconfig *config, const json_t *entry, bool allow_insecure,
                        struct error *error)
{
    const json_t *cluster = tree_get(entry, "body");
    const char *server = tree_string(cluster, "server");
    if (!*server)
        return error_field(error, "server", "is missing");
    config->server = text_format("%s%s", strstr(server, "://") ? "" : "https://", server);
    config->server_name = copy_unless_empty(tree_string(cluster, "tls-server-name"));
    config->proxy = copy_unless_empty(tree_string(cluster, "proxy-url"));
    config->insecure = tree_is_true(cluster, "insecure-skip-tls-verify");
    if (config->insecure && !allow_insecure)
        return error_field(error, "insecure-skip-tls-verify",
                           "would let anyone pose as the server; give its "
                           "certificate-authority instead");
    if (!text_starts_with(config->server, "https://") && !allow_insecure &&
        !http_url_is_loopback(config->server))
        return error_field(error, "server", "must start with https://");
    return read_pem(entry, "certificate-authority", &config->ca, error);
}

static int read_exec(struct kubeconfig *config, const json_t *entry, struct error *error)
{
    const json_t *exec = tree_get(entry, "body", "exec");
    if (!json_is_object(exec))
        return 0;
    const char *command = tree_string(exec, "command");
    if (!*command)
        return error_field(error, "exec.command", "is missing");
    if (!*tree_string(exec, "apiVersion"))
        return error_field(error, "exec.apiVersion", "is missing");
    if (text_equal(tree_string(exec, "interactiveMode"), "Always"))
        return error_field(error, "exec.interactiveMode", "Ferry gives a plugin no terminal");
    config->exec = json_deep_copy(exec);
    if (strchr(command, '/')) {
        SCOPED_FREE char *resolved = resolve_path(entry, command);
        tree_set(config->exec, json_string_nocheck(resolved), "command");
    }
    return 0;
}

static int read_user(struct kubeconfig *config, const json_t *entry, struct error *error)
{
    /* Ignoring one of these would act as somebody other than the file says. */
    static const char *const unsupported[] = {"auth-provider", "username", "as"};
    const json_t *user = tree_get(entry, "body");
    for (size_t index = 0; index < COUNT_OF(unsupported); index++) {
        const json_t *value = tree_get(user, unsupported[index]);
        if (json_object_size(value) || json_string_length(value))
            return error_field(
                error, unsupported[index],
                "is not supported; use token, tokenFile, client-certificate or exec");
    }
    config->token = copy_unless_empty(tree_string(user, "token"));
    config->token_file = resolve_path(entry, tree_string(user, "tokenFile"));
    if (read_pem(entry, "client-certificate", &config->certificate, error) < 0 ||
        read_pem(entry, "client-key", &config->key, error) < 0)
        return -1;
    if (config->certificate && !config->key)
        return error_field(error, "client-key", "is missing");
    return read_exec(config, entry, error);
}

static int resolve(struct kubeconfig *config, const json_t *merged, const char *paths,
                   const struct kubeconfig_options *options, struct error *error)
{
    const char *name =
        text_is_empty(options->context) ? tree_string(merged, "current-context") : options->context;
    if (!*name)
        return error_set(error, ERROR_INVALID, "%s: current-context is not set", paths);
    const json_t *context = tree_get(merged, "context", name, "body");
    if (!context)
        return error_set(error, ERROR_INVALID, "%s: there is no context \"%s\"", paths, name);
    config->context = text_copy(name);
    const char *namespace = tree_string(context, "namespace");
    config->namespace = text_copy(*namespace ? namespace : "default");

    name = tree_string(context, "cluster");
    const json_t *entry = tree_get(merged, "cluster", name);
    if (!entry)
        return error_set(error, ERROR_INVALID, "%s: there is no cluster \"%s\"", paths, name);
    if (read_cluster(config, entry, options->allow_insecure, error) < 0)
        return error_wrap(error, "%s: cluster \"%s\"", tree_string(entry, "file"), name);

    name = tree_string(context, "user");
    entry = tree_get(merged, "user", name);
    if (!entry && *name)
        return error_set(error, ERROR_INVALID, "%s: there is no user \"%s\"", paths, name);
    if (read_user(config, entry, error) < 0)
        return error_wrap(error, "%s: user \"%s\"", tree_string(entry, "file"), name);
    return 0;
}

static char *default_paths(void)
{
    const char *listed = getenv("KUBECONFIG"), *home = getenv("HOME");
    return text_is_empty(listed) ? text_format("%s/.kube/config", home ? home : "")
                                 : text_copy(listed);
}

struct kubeconfig *kubeconfig_load(const struct kubeconfig_options *options, struct error *error)
{
    SCOPED(kubeconfig_release) struct kubeconfig *config = memory_allocate(sizeof *config);
    config->path = copy_unless_empty(options->path);
    SCOPED_FREE char *paths = config->path ? text_copy(config->path) : default_paths();
    json_auto_t *merged = json_object();
    if ((config->path ? merge_file(merged, paths, error) : merge_files(merged, paths, error)) < 0 ||
        resolve(config, merged, paths, options, error) < 0)
        return NULL;
    return TAKE(config);
}

struct kubeconfig *kubeconfig_in_cluster(struct error *error)
{
    const char *host = getenv("KUBERNETES_SERVICE_HOST"), *port = getenv("KUBERNETES_SERVICE_PORT");
    if (!host || !*host || !port || !*port) {
        error_record(error, ERROR_NOT_FOUND, "not running in a Kubernetes pod");
        return NULL;
    }
    SCOPED(buffer_release) struct buffer ca = {0};
    SCOPED(buffer_release) struct buffer namespace = {0};
    if (file_read(SERVICE_ACCOUNT "/ca.crt", FILE_LIMIT, &ca, error) < 0 ||
        file_read(SERVICE_ACCOUNT "/namespace", FILE_LIMIT, &namespace, error) < 0)
        return NULL;
    struct kubeconfig *config = memory_allocate(sizeof *config);
    config->server = strchr(host, ':') ? text_format("https://[%s]:%s", host, port)
                                       : text_format("https://%s:%s", host, port);
    config->ca = buffer_take(&ca);
    config->namespace = buffer_take(&namespace);
    config->token_file = text_copy(SERVICE_ACCOUNT "/token");
    return config;
}

struct kubeconfig *kubeconfig_copy(const struct kubeconfig *config)
{
    struct kubeconfig *copy = memory_allocate(sizeof *copy);
    *copy = *config;
    for (size_t index = 0; index < COUNT_OF(text_members); index++)
        *text_member(copy, index) = text_copy(*text_member(copy, index));
    copy->exec = json_deep_copy(config->exec);
    return copy;
}

void kubeconfig_destroy(struct kubeconfig *config)
{
    if (!config)
        return;
    for (size_t index = 0; index < COUNT_OF(text_members); index++)
        free(*text_member(config, index));
    json_decref(config->exec);
    free(config);
}

void kubeconfig_release(struct kubeconfig **config)
{
    kubeconfig_destroy(*config);
}

char *kubeconfig_render(const char *name, const char *server, const char *ca, const char *user,
                        const char *token)
{
    return kubeconfig_render_in(NULL, name, server, ca, user, token);
}

char *kubeconfig_render_in(const char *namespace, const char *name, const char *server,
                           const char *ca, const char *user, const char *token)
{
    SCOPED_FREE char *ca_data = ca ? crypto_base64_encode(ca, strlen(ca)) : NULL;
    json_auto_t *document = memory_require(
        json_pack("{s:s, s:s, s:s, s:[{s:s, s:{s:s, s:s*}}], s:[{s:s, s:{s:s}}], s:[{s:s, s:{s:s, "
                  "s:s, s:s*}}]}",
                  "apiVersion", "v1", "kind", "Config", "current-context", name, "clusters", "name",
                  name, "cluster", "server", server, "certificate-authority-data", ca_data, "users",
                  "name", user, "user", "token", token, "contexts", "name", name, "context",
                  "cluster", name, "user", user, "namespace", namespace));
    return yaml_dump(document);
}
