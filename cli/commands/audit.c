#include "cli/client.h"
#include "cli/command.h"
#include "cli/table.h"
#include "cli/terminal.h"
#include "common/base/clock.h"
#include "common/base/text.h"

enum {
    DEFAULT_LIMIT = 100
};

static const struct option_entry options[] = {
    {"user", 0, OPTION_TEXT, "NAME", "Only changes by this user"},
    {"resource", 0, OPTION_TEXT, "PLURAL.GROUP", "Only changes to this resource"},
    {"name", 0, OPTION_TEXT, "NAME", "Only changes to objects of this name"},
    {"since", 0, OPTION_DURATION, "DURATION", "Only changes this recent"},
    {"limit", 0, OPTION_COUNT, "N", "Show the last N; 0 for all (default 100)"},
    {"output", 'o', OPTION_CHOICE, "json|yaml", "The form of the output"},
    {0},
};

static json_t *read_page(struct client *client, const struct arguments *arguments, int64_t limit,
                         const char *cursor, struct error *error)
{
    SCOPED(buffer_release) struct buffer path = {0};
    kube_path(&path, FERRY_API_VERSION, "auditrecords", NULL, NULL);
    const char *const filters[] = {"user", "resource", "namespace", "name"};
    for (size_t index = 0; index < COUNT_OF(filters); index++)
        kube_path_query(&path, filters[index], arguments_text(arguments, filters[index]));
    int64_t since = arguments_duration(arguments, "since", -1);
    if (since >= 0)
        client_query_number(&path, "sinceSeconds", since / CLOCK_SECOND);
    client_query_number(&path, "limit", limit);
    kube_path_query(&path, "continue", cursor);
    return client_get(client, path.bytes, error);
}

/* Oldest first. New reference. */
static json_t *read_records(struct client *client, const struct arguments *arguments,
                            struct error *error)
{
    int64_t limit = arguments_count(arguments, "limit", DEFAULT_LIMIT);
    int64_t left = limit > 0 ? limit : INT64_MAX;
    json_auto_t *newest_first = json_array();
    SCOPED_FREE char *cursor = NULL;
    do {
        json_auto_t *page = read_page(client, arguments, left, cursor, error);
        if (!page)
            return NULL;
        json_array_extend(newest_first, tree_get(page, "items"));
        left -= (int64_t)json_array_size(tree_get(page, "items"));
        text_replace(&cursor, tree_string(page, "metadata", "continue"));
    } while (left > 0 && !text_is_empty(cursor));
    json_t *records = json_array();
    for (size_t index = json_array_size(newest_first); index-- > 0;)
        json_array_append(records, json_array_get(newest_first, index));
    return records;
}

static int run(const struct arguments *arguments, struct error *error)
{
    static const char *const members[] = {"time",     "user",      "token", "verb",
                                          "resource", "namespace", "name",  "detail"};
    SCOPED(client_close) struct client client = {0};
    if (client_open(&client, arguments, error) < 0)
        return -1;
    json_auto_t *records = read_records(&client, arguments, error);
    if (!records)
        return -1;
    if (arguments_text(arguments, "output")) {
        json_auto_t *list = json_pack("{sO}", "items", records);
        terminal_print_tree(list, arguments_text(arguments, "output"));
        return 0;
    }
    SCOPED(table_release) struct table table = {0};
    table_titles(&table, "TIME", "USER", "TOKEN", "VERB", "RESOURCE", "NAMESPACE", "NAME",
                 "DETAIL");
    TREE_EACH_ITEM (record, records) {
        for (size_t index = 0; index < COUNT_OF(members); index++)
            table_value(&table, tree_get(record, members[index]));
        table_end_row(&table);
    }
    table_flush(&table, stdout);
    return 0;
}

const struct command audit_command = {
    .name = "audit",
    .usage = "[--user NAME] [-n NAMESPACE] [--name NAME] [--since DURATION]",
    .summary = "Show who changed what",
    .details = "It covers every namespace unless -n is given. An update's detail names the fields\n"
               "that changed; values are not recorded.\n",
    .examples = "  ferry audit --since 24h\n"
                "  ferry audit -n vision --name train\n"
                "  ferry audit --resource clusterqueues.kueue.x-k8s.io --limit 0 -o json\n",
    .options = COMMAND_OPTIONS(options, client_options),
    .run = run,
};
