#include "cli/holdups.h"

#include "cli/command.h"
#include "cli/table.h"
#include "cli/terminal.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/kube/amounts.h"

static const struct option_entry options[] = {
    {"cluster", 0, OPTION_TEXT, "NAME", "Only on this cluster"},
    {"queue", 0, OPTION_TEXT, "NAME", "Only those charged to this ClusterQueue"},
    {"output", 'o', OPTION_CHOICE, "json|yaml|wide", "The form of the output"},
    {0},
};

static void add_row(struct table *table, const json_t *item, bool is_wide)
{
    SCOPED_FREE char *charged = amounts_describe(tree_get(item, "charged"));
    int64_t since = 0;
    table_value(table, tree_get(item, "namespace"));
    table_cell(table, "%s/%s%s", tree_string(item, "kind"), tree_string(item, "name"),
               tree_is_true(item, "deleted") ? " (deleted)" : "");
    table_value(table, tree_get(item, "queue"));
    table_value(table, tree_get(item, "cluster"));
    table_value(table, tree_get(item, "reason"));
    if (clock_parse(tree_string(item, "since"), &since))
        table_cell(table, "%s",
                   clock_format_duration(clock_now() > since ? clock_now() - since : 0).text);
    else
        table_cell(table, "-");
    table_value(table, tree_get(item, "pod"));
    table_value(table, tree_get(item, "node"));
    table_cell(table, "%s", *charged ? charged : "-");
    if (is_wide)
        table_value(table, tree_get(item, "message"));
    table_end_row(table);
}

static int run(const struct arguments *arguments, struct error *error)
{
    SCOPED(client_close) struct client client = {0};
    if (client_open(&client, arguments, error) < 0)
        return -1;
    const struct holdups_filter filter = {.namespace = arguments_text(arguments, "namespace"),
                                          .cluster = arguments_text(arguments, "cluster"),
                                          .queue = arguments_text(arguments, "queue")};
    json_auto_t *items = holdups_fetch(&client, &filter, error);
    if (!items)
        return -1;
    const char *output = arguments_text(arguments, "output");
    if (output && !text_equal(output, "wide")) {
        json_auto_t *list = json_pack("{sO}", "items", items);
        terminal_print_tree(list, output);
        return 0;
    }
    if (json_array_size(items) == 0) {
        terminal_note("Nothing is held up.");
        return 0;
    }
    SCOPED(table_release) struct table table = {0};
    table_titles(&table, "NAMESPACE", "JOB", "QUEUE", "CLUSTER", "REASON", "FOR", "POD", "NODE",
                 "CHARGED", output ? "MESSAGE" : NULL);
    TREE_EACH_ITEM (item, items)
        add_row(&table, item, output);
    table_flush(&table, stdout);
    return 0;
}

const struct command holdups_command = {
    .name = "holdups",
    .usage = "[-n NAMESPACE] [--cluster NAME] [--queue NAME]",
    .summary = "List the jobs that hold quota but are not simply running",
    .details =
        "These are the jobs that lack a pod, are shrinking or are ending, deleted ones included,\n"
        "each with what it is still charged and the pod and node that it waits for. It covers\n"
        "every namespace that you may read, unless -n is given. -o wide says what ends each "
        "wait.\n",
    .examples = "  ferry holdups\n"
                "  ferry holdups --cluster east -o wide\n",
    .options = COMMAND_OPTIONS(options, client_options),
    .run = run,
};
