#include "cli/cluster.h"
#include "cli/command.h"
#include "cli/kinds.h"
#include "cli/table.h"
#include "cli/terminal.h"
#include "common/base/text.h"

static json_t *read_clusters(struct client *client, const char *name, struct error *error)
{
    if (!name)
        return kinds_list(client, "workerclusters", error);
    json_t *cluster = cluster_fetch(client, name, error);
    return cluster ? json_pack("[o]", cluster) : NULL;
}

static bool is_selected(const struct arguments *arguments, const json_t *orphan)
{
    const char *attempt = arguments_text(arguments, "attempt");
    return !attempt || text_equal(attempt, tree_string(orphan, "attempt"));
}

/* Only a manager that is named loses its mirrors, and then no other does. */
static bool is_to_go(const struct arguments *arguments, const json_t *orphan)
{
    const char *manager = arguments_text(arguments, "of-manager");
    if (!arguments_switch(arguments, "remove") || !is_selected(arguments, orphan))
        return false;
    return manager ? text_equal(manager, tree_string(orphan, "manager"))
                   : !tree_is_true(orphan, "foreign");
}

static int remove_orphans(struct client *client, const struct arguments *arguments,
                          const char *path, const json_t *orphans, struct error *error)
{
    json_auto_t *request = json_pack("{s[]}", "attempts");
    json_t *ids = tree_get(request, "attempts");
    tree_set_string(request, arguments_text(arguments, "of-manager"), "manager");
    TREE_EACH_ITEM (orphan, orphans)
        if (is_to_go(arguments, orphan))
            json_array_append(ids, tree_get(orphan, "attempt"));
    if (json_array_size(ids) == 0)
        return 0;
    json_auto_t *reply = client_request(client, "POST", path, request, error);
    return reply ? 0 : -1;
}

/* Adds the cluster's orphans to `found`, and removes those that are to go. */
static int visit(struct client *client, const struct arguments *arguments, const json_t *cluster,
                 json_t *found, struct error *error)
{
    const char *name = tree_string(cluster, "metadata", "name");
    SCOPED_FREE char *base = cluster_path(name);
    SCOPED_FREE char *path = text_format("%s/orphans", base);
    json_auto_t *reply = client_get(client, path, error);
    if (!reply)
        return -1;
    const json_t *orphans = tree_get(reply, "orphans");
    if (!cluster_is_ready(cluster))
        terminal_note("cluster %s is not connected, so its orphans may not all be known", name);
    int result = remove_orphans(client, arguments, path, orphans, error);
    TREE_EACH_ITEM (orphan, orphans) {
        tree_set_string(orphan, name, "cluster");
        if (result == 0 && is_to_go(arguments, orphan))
            tree_set_string(orphan, "Removing", "state");
        if (is_selected(arguments, orphan))
            json_array_append(found, orphan);
    }
    return result;
}

static void print_table(const json_t *orphans)
{
    SCOPED(table_release) struct table table = {0};
    table_titles(&table, "CLUSTER", "NAMESPACE", "NAME", "KIND", "STATE", "ATTEMPT", "MANAGER");
    TREE_EACH_ITEM (orphan, orphans) {
        const char *const members[] = {"cluster", "namespace", "name", "kind", "state", "attempt"};
        for (size_t index = 0; index < COUNT_OF(members); index++)
            table_value(&table, tree_get(orphan, members[index]));
        if (tree_is_true(orphan, "foreign"))
            table_cell(&table, "another (%s)", tree_string(orphan, "manager"));
        else
            table_cell(&table, "this one");
        table_end_row(&table);
    }
    table_flush(&table, stdout);
}

static int run(const struct arguments *arguments, struct error *error)
{
    const char *name = arguments->word_count ? arguments->words[0] : NULL;
    const char *attempt = arguments_text(arguments, "attempt");
    if (arguments_text(arguments, "of-manager") && !arguments_switch(arguments, "remove"))
        return command_misused(error, "--of-manager needs --remove");
    SCOPED(client_close) struct client client = {0};
    if (client_open(&client, arguments, error) < 0)
        return -1;
    json_auto_t *clusters = read_clusters(&client, name, error);
    if (!clusters)
        return -1;
    json_auto_t *found = json_array();
    int result = COMMAND_SUCCEEDED;
    TREE_EACH_ITEM (cluster, clusters)
        if (visit(&client, arguments, cluster, found, error) < 0) {
            terminal_error(error);
            result = COMMAND_FAILED;
        }
    if (attempt && json_array_size(found) == 0 && result == COMMAND_SUCCEEDED)
        return error_set(error, ERROR_NOT_FOUND, "no orphan is the attempt \"%s\"", attempt);
    if (arguments_text(arguments, "output")) {
        terminal_print_tree(found, arguments_text(arguments, "output"));
    } else if (json_array_size(found) > 0) {
        print_table(found);
    } else if (result == COMMAND_SUCCEEDED) {
        terminal_note("No orphans.");
    }
    return result;
}

static const struct option_entry options[] = {
    {"remove", 0, OPTION_SWITCH, NULL, "Stop and delete this manager's orphans"},
    {"of-manager", 0, OPTION_TEXT, "ID", "With --remove: that manager's mirrors instead"},
    {"attempt", 0, OPTION_TEXT, "ID", "Only this one"},
    {"output", 'o', OPTION_CHOICE, "json|yaml", "Print the list in this format"},
    {0},
};

const struct command cluster_orphans_command = {
    .name = "cluster orphans",
    .usage = "[NAME] [--remove]",
    .summary = "List or remove copies of jobs that the manager has no record of",
    .details = "An orphan was started after the backup that this manager was restored from, or by\n"
               "another manager. It takes room, and runs on until it ends or is removed.\n",
    .examples = "  ferry cluster orphans\n"
                "  ferry cluster orphans onprem --remove\n",
    .options = COMMAND_OPTIONS(options, client_options),
    .most_words = 1,
    .words = COMMAND_WORDS_CLUSTERS,
    .run = run,
};
