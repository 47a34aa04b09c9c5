#include "cli/capacity.h"
#include "cli/cluster.h"
#include "cli/command.h"
#include "cli/kinds.h"
#include "cli/screen.h"
#include "cli/terminal.h"
#include "common/base/clock.h"
#include "common/base/text.h"

#define REFRESH_INTERVAL (2 * CLOCK_SECOND)

static const struct option_entry options[] = {
    {"watch", 'w', OPTION_SWITCH, NULL, "Refresh every 2 s, until interrupted"},
    {0},
};

static void add_cluster(struct table *table, const json_t *cluster)
{
    const char *mark = tree_is_true(cluster, "spec", "drain")           ? ",Draining"
                       : tree_is_true(cluster, "spec", "unschedulable") ? ",Cordoned"
                                                                        : "";
    SCOPED_FREE char *state =
        text_format("%s%s", cluster_is_ready(cluster) ? "Ready" : "NotReady", mark);
    table_state(table, state);
    table_value(table, tree_get(cluster, "status", "readyNodes"));
    table_value(table, tree_get(cluster, "status", "jobs"));
}

static void add_queue(struct table *table, const json_t *queue)
{
    const json_t *active = tree_find(tree_get(queue, "status", "conditions"), "type", "Active");
    table_state(table, text_equal(tree_string(active, "status"), "True") ? "Active" : "Inactive");
    table_value(table, tree_get(queue, "status", "pendingWorkloads"));
    table_value(table, tree_get(queue, "status", "admittedWorkloads"));
}

enum {
    LEADING_COLUMNS = 4
};

static const struct section {
    const char *kind;
    const char *titles[LEADING_COLUMNS];
    void (*add)(struct table *table, const json_t *object); /* those columns, but for the name */
} sections[] = {
    {"workerclusters", {"CLUSTER", "STATUS", "NODES", "JOBS"}, add_cluster},
    {"clusterqueues", {"QUEUE", "STATUS", "WAITING", "ADMITTED"}, add_queue},
};

static void add_section(struct table *table, const struct section *section, const json_t *objects)
{
    if (table->cells.length > 0)
        table_end_row(table);
    for (size_t i = 0; i < LEADING_COLUMNS; i++)
        table_styled(table, STYLE_HEADING, section->titles[i]);
    table_titles(table, CAPACITY_TITLES);
    TREE_EACH_ITEM (object, objects) {
        json_auto_t *figures = capacity_measure(object);
        table_value(table, tree_get(object, "metadata", "name"));
        section->add(table, object);
        if (json_array_size(figures) == 0)
            table_end_row(table);
        TREE_EACH_ITEM (figure, figures) {
            while (table->column < LEADING_COLUMNS)
                table_styled(table, STYLE_PLAIN, "");
            capacity_add_figure(table, figure);
        }
    }
    if (json_array_size(objects) == 0)
        table_row(table, "(none)");
}

/* A submitter may see the queues but not the clusters. Leaves `text` alone on failure. */
static int render(struct client *client, struct buffer *text, struct error *error)
{
    SCOPED(table_release) struct table table = {0};
    for (const struct section *section = sections; section < sections + COUNT_OF(sections);
         section++) {
        json_auto_t *objects = kinds_list(client, section->kind, error);
        if (objects)
            add_section(&table, section, objects);
        else if (error->kind != ERROR_FORBIDDEN)
            return -1;
    }
    if (table.cells.length == 0)
        return -1;
    buffer_truncate(text, 0);
    table_render(&table, text);
    return 0;
}

static int watch(struct client *client, struct buffer *text, struct error *error)
{
    SCOPED(screen_release) struct screen screen = {0};
    SCOPED_FREE char *outage = NULL;
    loop_catch_signals(client->loop);
    while (!client->loop->is_interrupted) {
        if (style_is_screen(stdout))
            screen_draw(&screen, buffer_text(text), outage);
        else if (outage)
            terminal_note("%s", outage);
        else if (printf("%s\n", buffer_text(text)) < 0 || fflush(stdout) != 0)
            return error_system(error, "cannot write the output");
        loop_run_for(client->loop, REFRESH_INTERVAL);
        text_replace(&outage, NULL);
        if (render(client, text, error) == 0)
            continue;
        if (client_is_refusal(error))
            return -1;
        outage = text_format(CLIENT_OUTAGE, error->message);
    }
    return COMMAND_INTERRUPTED;
}

static int run(const struct arguments *arguments, struct error *error)
{
    SCOPED(client_close) struct client client = {0};
    SCOPED(buffer_release) struct buffer text = {0};
    if (client_open(&client, arguments, error) < 0 || render(&client, &text, error) < 0)
        return -1;
    if (arguments_switch(arguments, "watch"))
        return watch(&client, &text, error);
    fputs(buffer_text(&text), stdout);
    return 0;
}

const struct command top_command = {
    .name = "top",
    .usage = "[-w]",
    .summary = "Show how full each cluster and queue is",
    .details = "A cluster's bars count all that is in use on its ready nodes, by Ferry or not. A\n"
               "queue's are of its own quota, which it passes when it borrows.\n",
    .examples = "  ferry top\n"
                "  ferry top -w\n",
    .options = COMMAND_OPTIONS(options, client_options),
    .run = run,
};
