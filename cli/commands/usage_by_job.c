#include <inttypes.h>

#include "cli/commands/usage.h"
#include "cli/csv.h"
#include "cli/report.h"
#include "cli/table.h"
#include "cli/terminal.h"
#include "common/base/text.h"

static const char *const names[] = {"namespace", "job",         "kind",   "queue",
                                    "state",     "submittedAt", "endedAt"};
static const char *const hours[] = {"gpuHours", "cpuHours"};
static const char *const times[] = {"ageSeconds", "waitingSeconds", "startingSeconds",
                                    "runningSeconds", "lostSeconds"};

/* There may be millions of jobs, so only JSON and YAML keep them all as trees. */
struct printing {
    const char *output;
    json_t *reply; /* the first page */
    json_t *total;
    size_t count;
    struct table table;
};

static void printing_release(struct printing *printing)
{
    json_decref(printing->reply);
    json_decref(printing->total);
    table_release(&printing->table);
}

static double figure_of(const json_t *item, const char *member)
{
    return json_number_value(tree_get(item, member));
}

static void print_csv_titles(void)
{
    for (size_t index = 0; index < COUNT_OF(names); index++)
        csv_print_text(names[index]);
    fputs("\"attempts\"", stdout);
    for (size_t index = 0; index < COUNT_OF(hours); index++)
        printf(",\"%s\"", hours[index]);
    for (size_t index = 0; index < COUNT_OF(times); index++)
        printf(",\"%s\"", times[index]);
    putchar('\n');
}

static void print_csv_row(const json_t *item)
{
    for (size_t index = 0; index < COUNT_OF(names); index++)
        csv_print_text(tree_string(item, names[index]));
    printf("%" PRId64, tree_integer(item, 0, "attempts"));
    for (size_t index = 0; index < COUNT_OF(hours); index++)
        printf(",%.6f", figure_of(item, hours[index]));
    for (size_t index = 0; index < COUNT_OF(times); index++)
        printf(",%.3f", figure_of(item, times[index]));
    putchar('\n');
}

static void end_with_figures(struct table *table, const json_t *item)
{
    for (size_t index = 0; index < COUNT_OF(hours); index++)
        table_cell(table, "%9.2f", figure_of(item, hours[index]));
    for (size_t index = 0; index < COUNT_OF(times); index++)
        table_cell(table, "%s", report_seconds(item, times[index]).text);
    table_cell(table, "%.0f%%", report_goodput_percent(item));
    table_end_row(table);
}

static void add_to_total(json_t *total, const json_t *item, const char *member)
{
    tree_set(total, json_real(figure_of(total, member) + figure_of(item, member)), member);
}

static void add_table_row(struct printing *printing, const json_t *item)
{
    struct table *table = &printing->table;
    if (printing->count++ == 0)
        table_titles(table, "NAMESPACE", "JOB", "KIND", "STATE", "ATTEMPTS", "GPU-HOURS",
                     "CPU-HOURS", "AGE", "WAITING", "STARTING", "RUNNING", "LOST", "GOODPUT");
    table_value(table, tree_get(item, "namespace"));
    table_value(table, tree_get(item, "job"));
    table_value(table, tree_get(item, "kind"));
    table_state(table, tree_string(item, "state"));
    table_value(table, tree_get(item, "attempts"));
    end_with_figures(table, item);
    for (size_t index = 0; index < COUNT_OF(hours); index++)
        add_to_total(printing->total, item, hours[index]);
    for (size_t index = 0; index < COUNT_OF(times); index++)
        add_to_total(printing->total, item, times[index]);
}

static void take_page(void *context, json_t *page)
{
    struct printing *printing = context;
    bool is_csv = text_equal(printing->output, "csv");
    if (!printing->reply) {
        printing->reply = json_copy(page);
        tree_remove(printing->reply, "metadata");
        tree_set(printing->reply, json_array(), "items");
        usage_warn_if_incomplete(page);
        if (is_csv)
            print_csv_titles();
    }
    TREE_EACH_ITEM (item, tree_get(page, "items")) {
        if (is_csv)
            print_csv_row(item);
        else if (printing->output)
            json_array_append(tree_get(printing->reply, "items"), item);
        else
            add_table_row(printing, item);
    }
}

static void finish_table(struct printing *printing)
{
    const char *since = tree_string(printing->reply, "since");
    const char *until = tree_string(printing->reply, "until");
    if (printing->count == 0) {
        terminal_note("Nothing was used from %s until %s.", since, until);
        return;
    }
    terminal_note("The whole life of each job that was alive between %s and %s:", since, until);
    for (const char *const *cell = TREE_PATH("TOTAL", "", "", "", ""); *cell; cell++)
        table_cell(&printing->table, "%s", *cell);
    end_with_figures(&printing->table, printing->total);
    table_flush(&printing->table, stdout);
}

int usage_print_jobs(struct client *client, const char *path, const char *output,
                     struct error *error)
{
    SCOPED(printing_release) struct printing printing = {output, .total = json_object()};
    if (client_list_pages(client, path, NULL, take_page, &printing, error) < 0)
        return -1;
    if (!output)
        finish_table(&printing);
    else if (!text_equal(output, "csv"))
        terminal_print_tree(printing.reply, output);
    return 0;
}
