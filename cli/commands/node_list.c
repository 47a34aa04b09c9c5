#include <inttypes.h>

#include "cli/command.h"
#include "cli/node_search.h"
#include "cli/table.h"
#include "cli/terminal.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/kube/quantity.h"

static const struct option_entry options[] = {
    {"troubled", 0, OPTION_SWITCH, NULL, "Only nodes that are excluded, accused or unavailable"},
    {"output", 'o', OPTION_CHOICE, "json|yaml", "Print the list in this format"},
    {0},
};

/* How far the time is from now, in either direction. */
static struct clock_text distance(const json_t *item, const char *member)
{
    int64_t now = clock_now();
    int64_t instant = now;
    clock_parse(tree_string(item, member), &instant);
    return clock_format_duration(instant > now ? instant - now : now - instant);
}

static void add_room(struct table *table, const json_t *node, const char *resource)
{
    const json_t *total = tree_get(node, "allocatable", resource);
    int64_t free_amount = quantity_amount(resource, tree_get(node, "free", resource));
    int64_t promised = quantity_amount(resource, tree_get(node, "promised", resource));
    if (total && promised > 0)
        table_cell(table, "%s/%s (%s promised)", quantity_format(resource, free_amount).text,
                   quantity_format(resource, quantity_amount(resource, total)).text,
                   quantity_format(resource, promised).text);
    else if (total)
        table_cell(table, "%s/%s", quantity_format(resource, free_amount).text,
                   quantity_format(resource, quantity_amount(resource, total)).text);
    else
        table_value(table, NULL);
}

static const char *find_gpu(const json_t *node)
{
    TREE_EACH_MEMBER (resource, amount, tree_get(node, "allocatable"))
        if (text_ends_with(resource, "/gpu") && quantity_amount(resource, amount) > 0)
            return resource;
    return "nvidia.com/gpu";
}

static void add_note(struct table *table, const json_t *node)
{
    const char *reason = tree_string(node, "reason");
    if (tree_get(node, "excludedBy"))
        table_cell(table, "by %s, %s ago%s%s", tree_string(node, "excludedBy"),
                   distance(node, "since").text, *reason ? ": " : "", reason);
    else if (tree_get(node, "until"))
        table_cell(table, "lapses in %s", distance(node, "until").text);
    else if (tree_is_true(node, "spared"))
        table_cell(table, "spared: suspicion may take no more of this cluster");
    else
        table_value(table, NULL);
}

static void print_nodes(const json_t *nodes)
{
    SCOPED(table_release) struct table table = {0};
    table_titles(&table, "CLUSTER", "NAME", "STATE", "FREE GPUS", "FREE CPUS", "STANDING", "POINTS",
                 "NOTE");
    TREE_EACH_ITEM (node, nodes) {
        table_value(&table, tree_get(node, "cluster"));
        table_value(&table, tree_get(node, "name"));
        table_state(&table, tree_string(node, "state"));
        add_room(&table, node, find_gpu(node));
        add_room(&table, node, "cpu");
        table_state(&table, tree_string(node, "standing"));
        table_value(&table, tree_get(node, "points"));
        add_note(&table, node);
        table_end_row(&table);
    }
    table_flush(&table, stdout);
}

static void print_evidence(const json_t *nodes)
{
    SCOPED(table_release) struct table table = {0};
    table_titles(&table, "CLUSTER", "NODE", "AGE", "TYPE", "POINTS", "NAMESPACE", "JOB", "FAILURE");
    bool has_any = false;
    TREE_EACH_ITEM (node, nodes) {
        TREE_EACH_ITEM (evidence, tree_get(node, "evidence")) {
            const char *const members[] = {"type", "points", "namespace", "name", "summary"};
            table_value(&table, tree_get(node, "cluster"));
            table_value(&table, tree_get(node, "name"));
            table_cell(&table, "%s", distance(evidence, "at").text);
            for (size_t index = 0; index < COUNT_OF(members); index++)
                table_value(&table, tree_get(evidence, members[index]));
            table_end_row(&table);
            has_any = true;
        }
    }
    if (!has_any)
        return;
    terminal_heading("Evidence");
    table_flush(&table, stdout);
}

static int run(const struct arguments *arguments, struct error *error)
{
    const struct node_search search = {arguments->words[0],
                                       .only_troubled = arguments_switch(arguments, "troubled")};
    SCOPED(client_close) struct client client = {0};
    if (client_open(&client, arguments, error) < 0)
        return -1;
    json_auto_t *nodes = node_search_run(&client, &search, error);
    if (!nodes) {
        node_search_suggest_cluster(&client, search.cluster, error);
        return -1;
    }
    if (arguments_text(arguments, "output")) {
        json_auto_t *list = json_pack("{sO}", "items", nodes);
        terminal_print_tree(list, arguments_text(arguments, "output"));
    } else if (json_array_size(nodes) > 0) {
        print_nodes(nodes);
        print_evidence(nodes);
    } else {
        terminal_note(search.only_troubled ? "No troubled nodes." : "No nodes.");
    }
    return 0;
}

const struct command node_list_command = {
    .name = "node list",
    .usage = "[CLUSTER] [--troubled]",
    .summary = "List the nodes, their standing and the evidence against them",
    .details =
        "A job that fails first on a node gives it points, and one that succeeds takes some\n"
        "away. At 6 points the node is Suspect, and jobs avoid it.\n",
    .examples = "  ferry node list onprem\n"
                "  ferry node list --troubled\n",
    .options = COMMAND_OPTIONS(options, client_options),
    .most_words = 1,
    .words = COMMAND_WORDS_CLUSTERS,
    .run = run,
};
