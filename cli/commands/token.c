#include <string.h>

#include "cli/client.h"
#include "cli/command.h"
#include "cli/table.h"
#include "cli/terminal.h"
#include "common/base/clock.h"
#include "common/base/text.h"

static const struct option_entry create_options[] = {
    {"role", 0, OPTION_CHOICE, "admin|submitter|viewer|agent", "What the token may do"},
    {"expires", 0, OPTION_TEXT, "DURATION",
     "How long it lasts, or \"never\" (default 90d; never for an agent)"},
    {"server", 0, OPTION_TEXT, "URL", "The address in the kubeconfig (default: the one you use)"},
    {"output", 'o', OPTION_CHOICE, "kubeconfig|json|yaml", "The form (default kubeconfig)"},
    {0},
};

static const struct option_entry list_options[] = {
    {"output", 'o', OPTION_CHOICE, "json|yaml", "The form of the output"},
    {0},
};

static json_t *make_request(const struct arguments *arguments)
{
    json_t *request = json_pack("{s[]}", "namespaces");
    tree_set_string(request, arguments->words[0], "name");
    tree_set_string(request, arguments_text(arguments, "role"), "role");
    tree_set_string(request, arguments_text(arguments, "expires"), "expiresIn");
    SCOPED_FREE char *all = arguments_join(arguments, "namespace");
    char *rest = all;
    for (const char *name; (name = strsep(&rest, ","));)
        json_array_append_new(tree_get(request, "namespaces"), tree_new_string(name));
    return request;
}

static int run_create(const struct arguments *arguments, struct error *error)
{
    const char *role = arguments_text(arguments, "role");
    const char *server = arguments_text(arguments, "server");
    if (!role)
        return command_misused(error, "--role is required");
    if (text_equal(role, "submitter") != (arguments_text(arguments, "namespace") != NULL))
        return command_misused(error, "--namespace is required for a submitter, and only for one");
    if (server && !text_starts_with(server, "https://"))
        return command_misused(error, "--server takes a URL that starts with https://");
    SCOPED(client_close) struct client client = {0};
    if (client_open(&client, arguments, error) < 0)
        return -1;
    json_auto_t *request = make_request(arguments);
    json_auto_t *token = client_request(&client, "POST", TOKENS_PATH, request, error);
    if (!token)
        return -1;
    const char *format = arguments_text(arguments, "output");
    if (format && !text_equal(format, "kubeconfig")) {
        terminal_print_tree(token, format);
        return 0;
    }
    const struct kubeconfig *own = kube_client_config(client.kube);
    SCOPED_FREE char *text = kubeconfig_render_in(
        json_string_value(json_array_get(tree_get(token, "namespaces"), 0)), "ferry",
        server ? server : own->server, own->ca, arguments->words[0], tree_string(token, "token"));
    fputs(text, stdout);
    const char *expiry = tree_string(token, "expiresAt");
    terminal_note("token %s %s%s", tree_string(token, "id"),
                  *expiry ? "expires at " : "never expires", expiry);
    return 0;
}

static void add_row(struct table *table, const json_t *token)
{
    SCOPED(buffer_release) struct buffer namespaces = {0};
    TREE_EACH_ITEM (name, tree_get(token, "namespaces"))
        buffer_format(&namespaces, "%s%s", namespaces.length ? "," : "", tree_as_string(name));
    int64_t expiry = CLOCK_NEVER;
    bool expires = clock_parse(tree_string(token, "expiresAt"), &expiry);
    table_value(table, tree_get(token, "id"));
    table_value(table, tree_get(token, "name"));
    table_value(table, tree_get(token, "role"));
    table_cell(table, "%s", namespaces.length ? namespaces.bytes : "-");
    table_value(table, tree_get(token, "createdAt"));
    table_cell(table, "%s%s", expires ? tree_string(token, "expiresAt") : "never",
               expires && expiry <= clock_now() ? " (expired)" : "");
    table_end_row(table);
}

static int run_list(const struct arguments *arguments, struct error *error)
{
    SCOPED(client_close) struct client client = {0};
    if (client_open(&client, arguments, error) < 0)
        return -1;
    json_auto_t *list = client_get(&client, TOKENS_PATH, error);
    if (!list)
        return -1;
    if (arguments_text(arguments, "output")) {
        terminal_print_tree(list, arguments_text(arguments, "output"));
        return 0;
    }
    SCOPED(table_release) struct table table = {0};
    table_titles(&table, "ID", "NAME", "ROLE", "NAMESPACES", "CREATED", "EXPIRES");
    TREE_EACH_ITEM (token, tree_get(list, "items"))
        add_row(&table, token);
    table_flush(&table, stdout);
    return 0;
}

static int run_revoke(const struct arguments *arguments, struct error *error)
{
    SCOPED(client_close) struct client client = {0};
    if (client_open(&client, arguments, error) < 0)
        return -1;
    SCOPED(buffer_release) struct buffer path = {0};
    buffer_append_text(&path, TOKENS_PATH);
    kube_path_segment(&path, arguments->words[0]);
    json_auto_t *token = client_request(&client, "DELETE", path.bytes, NULL, error);
    if (!token)
        return -1;
    terminal_print("token %s of %s %s revoked", tree_string(token, "id"),
                   tree_string(token, "role"), tree_string(token, "name"));
    return 0;
}

const struct command token_create_command = {
    .name = "token create",
    .usage = "NAME --role ROLE [--namespace NAME]... [--expires DURATION]",
    .summary = "Issue a token, and print a kubeconfig that holds it",
    .details = "An admin may do anything. A submitter runs jobs in the namespaces named, and a\n"
               "viewer reads everything but Secrets. For an agent, NAME is its cluster. The token\n"
               "is shown only this once.\n",
    .examples = "  ferry token create alice --role submitter -n vision > alice.kubeconfig\n"
                "  ferry token create grafana --role viewer --expires never -o json\n",
    .options = COMMAND_OPTIONS(create_options, client_options),
    .least_words = 1,
    .most_words = 1,
    .run = run_create,
};

const struct command token_list_command = {
    .name = "token list",
    .usage = "[-o json|yaml]",
    .summary = "List the tokens of people and agents",
    .details = "The tokens themselves are not stored, so this shows only their IDs.\n",
    .examples = "  ferry token list\n",
    .options = COMMAND_OPTIONS(list_options, client_options),
    .run = run_list,
};

const struct command token_revoke_command = {
    .name = "token revoke",
    .usage = "ID",
    .summary = "End a token, with its watches, logs and agent session",
    .details = "No job is stopped. If it is the token in the manager's admin.kubeconfig, the\n"
               "manager writes that file again with a new one.\n",
    .examples = "  ferry token revoke 3f9a61c07b2e\n",
    .options = COMMAND_OPTIONS(client_options),
    .least_words = 1,
    .most_words = 1,
    .words = COMMAND_WORDS_TOKENS,
    .run = run_revoke,
};
