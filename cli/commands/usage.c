#include "cli/commands/usage.h"

#include <ctype.h>
#include <string.h>

#include "cli/command.h"
#include "cli/csv.h"
#include "cli/table.h"
#include "cli/terminal.h"
#include "common/base/text.h"

static const struct option_entry options[] = {
    {"by", 0, OPTION_TEXT, "namespace|queue|cluster|flavor|job",
     "What to add up by (default namespace); or several but job, with commas"},
    {"since", 0, OPTION_TEXT, "WHEN", "The start of the range (default: 30 days before its end)"},
    {"until", 0, OPTION_TEXT, "WHEN", "The end of the range, which is not included (default: now)"},
    {"output", 'o', OPTION_CHOICE, "csv|json|yaml", "The form of the output"},
    {0},
};

static const struct figure {
    const char *member;
    const char *heading;
} figures[] = {
    {"gpuHours", "GPU-HOURS"},
    {"cpuHours", "CPU-HOURS"},
    {"preemptedGpuHours", "GPU-HOURS PREEMPTED"},
    {"preemptedCpuHours", "CPU-HOURS PREEMPTED"},
};

static double hours_of(const json_t *item, const struct figure *figure)
{
    return json_number_value(tree_get(item, figure->member));
}

static void print_csv(const json_t *reply)
{
    TREE_EACH_ITEM (name, tree_get(reply, "by"))
        csv_print_text(tree_as_string(name));
    for (size_t index = 0; index < COUNT_OF(figures); index++)
        printf("%s\"%s\"", index ? "," : "", figures[index].member);
    putchar('\n');
    TREE_EACH_ITEM (item, tree_get(reply, "items")) {
        TREE_EACH_ITEM (name, tree_get(reply, "by"))
            csv_print_text(tree_string(item, tree_as_string(name)));
        for (size_t index = 0; index < COUNT_OF(figures); index++)
            printf("%s%.6f", index ? "," : "", hours_of(item, &figures[index]));
        putchar('\n');
    }
}

/* No figure is wider than the total of its column, so that sets where the column's points line up.
 */
static int width_of(const json_t *reply, const struct figure *figure)
{
    int digits = snprintf(NULL, 0, "%.2f", hours_of(tree_get(reply, "total"), figure));
    int heading = (int)strlen(figure->heading);
    return digits > heading ? digits : heading;
}

static void end_with_hours(struct table *table, const json_t *reply, const json_t *item)
{
    for (const struct figure *figure = figures; figure < figures + COUNT_OF(figures); figure++)
        table_cell(table, "%*.2f", width_of(reply, figure), hours_of(item, figure));
    table_end_row(table);
}

static void print_table(const json_t *reply)
{
    const json_t *by = tree_get(reply, "by");
    const json_t *items = tree_get(reply, "items");
    terminal_note("%s from %s until %s%s", json_array_size(items) ? "Usage" : "Nothing was used",
                  tree_string(reply, "since"), tree_string(reply, "until"),
                  json_array_size(items) ? ":" : ".");
    if (json_array_size(items) == 0)
        return;
    SCOPED(table_release) struct table table = {0};
    TREE_EACH_ITEM (name, by) {
        SCOPED_FREE char *heading = text_copy(tree_as_string(name));
        for (char *next = heading; *next; next++)
            *next = (char)toupper((unsigned char)*next);
        table_styled(&table, STYLE_HEADING, heading);
    }
    for (const struct figure *figure = figures; figure < figures + COUNT_OF(figures); figure++) {
        SCOPED_FREE char *heading = text_format("%*s", width_of(reply, figure), figure->heading);
        table_styled(&table, STYLE_HEADING, heading);
    }
    table_end_row(&table);
    TREE_EACH_ITEM (item, items) {
        TREE_EACH_ITEM (name, by)
            table_value(&table, tree_get(item, tree_as_string(name)));
        end_with_hours(&table, reply, item);
    }
    for (size_t index = 0; index < json_array_size(by); index++)
        table_cell(&table, "%s", index ? "" : "TOTAL");
    end_with_hours(&table, reply, tree_get(reply, "total"));
    table_flush(&table, stdout);
}

void usage_warn_if_incomplete(const json_t *reply)
{
    if (tree_get(reply, "completeSince"))
        terminal_warning("usage before %s is incomplete; see the manager's --keep-usage",
                         tree_string(reply, "completeSince"));
}

static int print_statement(struct client *client, const char *path, const char *output,
                           struct error *error)
{
    json_auto_t *reply = client_get(client, path, error);
    if (!reply)
        return -1;
    usage_warn_if_incomplete(reply);
    if (!output)
        print_table(reply);
    else if (text_equal(output, "csv"))
        print_csv(reply);
    else
        terminal_print_tree(reply, output);
    return 0;
}

static int run(const struct arguments *arguments, struct error *error)
{
    SCOPED(client_close) struct client client = {0};
    if (client_open(&client, arguments, error) < 0)
        return -1;
    SCOPED(buffer_release) struct buffer path = {0};
    SCOPED_FREE char *by = arguments_join(arguments, "by");
    kube_path(&path, FERRY_API_VERSION, "usage", arguments_text(arguments, "namespace"), NULL);
    kube_path_query(&path, "by", by);
    kube_path_query(&path, "since", arguments_text(arguments, "since"));
    kube_path_query(&path, "until", arguments_text(arguments, "until"));
    if ((text_equal(by, "job") ? usage_print_jobs : print_statement)(
            &client, path.bytes, arguments_text(arguments, "output"), error) == 0)
        return 0;
    return error->kind == ERROR_BAD_REQUEST || error->kind == ERROR_INVALID ? COMMAND_MISUSED : -1;
}

const struct command usage_command = {
    .name = "usage",
    .usage = "[--by WHAT] [--since WHEN] [--until WHEN] [-n NAMESPACE]",
    .summary = "Show GPU-hours and CPU-hours over a range of dates",
    .details =
        "It counts what each attempt requested, for as long as it held quota, including attempts\n"
        "that were preempted or still run. It covers every namespace that you may read, unless\n"
        "-n is given. WHEN is a date (midnight UTC), an RFC 3339 time on a quarter of an hour, or\n"
        "a duration before now. --by job shows the whole life of each job that was alive in the\n"
        "range, with its goodput: the time that it ran, against waiting, starting and lost.\n",
    .examples = "  ferry usage --since 7d\n"
                "  ferry usage --by job -n vision\n"
                "  ferry usage --by queue,flavor --since 2026-03-01 --until 2026-04-01 -o csv\n",
    .options = COMMAND_OPTIONS(options, client_options),
    .run = run,
};
