#include <string.h>

#include "cli/agent_manifest.h"
#include "cli/cluster.h"
#include "cli/command.h"
#include "cli/terminal.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/kube/http_client.h"
#include "common/kube/names.h"

enum {
    AUTHORITY_LIMIT = 1024 * 1024
};

static const struct option_entry options[] = {
    {"label", 0, OPTION_TEXT, "KEY=VALUE", "A label for cluster selectors; repeatable"},
    {"server", 0, OPTION_TEXT, "URL",
     "The address that the agent dials (default: the one you use)"},
    {"certificate-authority", 0, OPTION_TEXT, "FILE", "The CA of --server, if not the manager's"},
    {"system-authority", 0, OPTION_SWITCH, NULL, "Have the agent trust its system's CAs instead"},
    {"revoke", 0, OPTION_SWITCH, NULL, "Invalidate the cluster's earlier credentials"},
    {"output", 'o', OPTION_CHOICE, "kubeconfig|manifest",
     "The credential (the default), or objects that run the agent with it"},
    {"image", 0, OPTION_TEXT, "IMAGE",
     "manifest: the agent's image (default " AGENT_MANIFEST_DEFAULT_IMAGE ")"},
    {"worker-namespace", 0, OPTION_TEXT, "NAME",
     "manifest: where jobs may run; repeatable, * for all (default \"default\")"},
    {0},
};

static int parse_labels(const struct arguments *arguments, json_t *labels, struct error *error)
{
    SCOPED_FREE char *all = arguments_join(arguments, "label");
    char *rest = all;
    for (char *value; (value = strsep(&rest, ","));) {
        const char *key = strsep(&value, "=");
        if (!value)
            return error_set(error, ERROR_BAD_REQUEST, "--label takes KEY=VALUE, not \"%s\"", key);
        if (name_check(NAME_LABEL_KEY, key, "--label", error) < 0 ||
            name_check(NAME_LABEL_VALUE, value, "--label", error) < 0)
            return -1;
        tree_set_string(labels, value, key);
    }
    return 0;
}

static json_t *make_manifest(const struct arguments *arguments, const char *credential,
                             struct error *error)
{
    SCOPED_FREE const char **names = arguments_list(arguments, "worker-namespace");
    json_auto_t *namespaces = json_array();
    for (const char **name = names; *name; name++)
        json_array_append_new(namespaces, tree_new_string(*name));
    const struct agent_manifest_options chosen = {
        .credential = credential,
        .image = arguments_text(arguments, "image"),
        .namespaces = namespaces,
    };
    return agent_manifest(&chosen, error);
}

static bool wants_manifest(const struct arguments *arguments)
{
    return text_equal(arguments_text(arguments, "output"), "manifest");
}

static int check_flags(const struct arguments *arguments, struct error *error)
{
    const char *server = arguments_text(arguments, "server");
    if (server && !text_starts_with(server, "https://"))
        return error_set(error, ERROR_BAD_REQUEST,
                         "--server takes a URL that starts with https://");
    if (arguments_text(arguments, "certificate-authority") &&
        arguments_switch(arguments, "system-authority"))
        return error_set(error, ERROR_BAD_REQUEST,
                         "give only one of --certificate-authority and --system-authority");
    if (!wants_manifest(arguments) &&
        (arguments_text(arguments, "image") || arguments_text(arguments, "worker-namespace")))
        return error_set(error, ERROR_BAD_REQUEST,
                         "--image and --worker-namespace need -o manifest");
    json_auto_t *trial = make_manifest(arguments, "", error);
    return trial ? 0 : -1;
}

static int read_authority(const char *path, struct buffer *authority, struct error *error)
{
    if (file_read(path, AUTHORITY_LIMIT, authority, error) < 0)
        return -1;
    if (!strstr(buffer_text(authority), "-----BEGIN CERTIFICATE-----"))
        return error_set(error, ERROR_INVALID, "%s holds no PEM certificate", path);
    if (strstr(buffer_text(authority), "PRIVATE KEY-----"))
        return error_set(error, ERROR_INVALID, "%s holds a private key; give only certificates",
                         path);
    return 0;
}

static int print_manifest(const struct arguments *arguments, const char *credential,
                          const char *server, struct error *error)
{
    json_auto_t *objects = make_manifest(arguments, credential, error);
    if (!objects)
        return -1;
    TREE_EACH_ITEM (object, objects) {
        puts("---");
        terminal_print_tree(object, "yaml");
    }
    if (http_url_is_loopback(server))
        terminal_warning("a pod cannot reach %s; give the manager's address with --server", server);
    return 0;
}

static int run(const struct arguments *arguments, struct error *error)
{
    json_auto_t *labels = json_object();
    if (parse_labels(arguments, labels, error) < 0 || check_flags(arguments, error) < 0)
        return COMMAND_MISUSED;
    SCOPED(buffer_release) struct buffer authority = {0};
    const char *authority_file = arguments_text(arguments, "certificate-authority");
    if (authority_file && read_authority(authority_file, &authority, error) < 0)
        return -1;
    SCOPED(client_close) struct client client = {0};
    if (client_open(&client, arguments, error) < 0)
        return -1;
    const char *server = arguments_text(arguments, "server");
    const struct cluster_registration registration = {
        .name = arguments->words[0],
        .labels = labels,
        .server = server ? server : kube_client_config(client.kube)->server,
        .authority = arguments_switch(arguments, "system-authority") ? "" : authority.bytes,
        .revokes_tokens = arguments_switch(arguments, "revoke"),
    };
    SCOPED_FREE char *credential = cluster_register(&client, &registration, error);
    if (!credential)
        return -1;
    if (wants_manifest(arguments))
        return print_manifest(arguments, credential, registration.server, error);
    fputs(credential, stdout);
    return 0;
}

const struct command cluster_add_command = {
    .name = "cluster add",
    .usage = "NAME [--label KEY=VALUE]... [-o kubeconfig|manifest]",
    .summary = "Register a worker cluster and print its agent's credential",
    .details = "It is safe to repeat: labels are added, and earlier credentials stay valid.\n",
    .examples = "  ferry cluster add onprem --label region=eu -o kubeconfig > onprem.kubeconfig\n"
                "  ferry cluster add cloud --server https://ferry.example.com:7443 -o manifest \\\n"
                "      | kubectl --kubeconfig cloud.kubeconfig apply -f -\n",
    .options = COMMAND_OPTIONS(options, client_options),
    .least_words = 1,
    .most_words = 1,
    .words = COMMAND_WORDS_CLUSTERS,
    .run = run,
};
