/* "cluster cordon", "cluster drain", and "cluster uncordon", which undoes both. */
#include "cli/cluster.h"
#include "cli/command.h"
#include "cli/terminal.h"

/* Takes over `spec`. */
static int edit_spec(const struct arguments *arguments, json_t *spec, const char *outcome,
                     struct error *error)
{
    json_auto_t *patch = json_pack("{so}", "spec", spec);
    SCOPED(client_close) struct client client = {0};
    if (client_open(&client, arguments, error) < 0)
        return -1;
    json_auto_t *cluster = cluster_fetch(&client, arguments->words[0], error);
    if (!cluster || cluster_patch(&client, arguments->words[0], patch, error) < 0)
        return -1;
    terminal_print("workercluster.ferry.dev/%s %s", arguments->words[0], outcome);
    return 0;
}

static int run_cordon(const struct arguments *arguments, struct error *error)
{
    return edit_spec(arguments, json_pack("{sb}", "unschedulable", 1), "cordoned", error);
}

static int run_uncordon(const struct arguments *arguments, struct error *error)
{
    return edit_spec(arguments, json_pack("{snsn}", "unschedulable", "drain"), "uncordoned", error);
}

static int run_drain(const struct arguments *arguments, struct error *error)
{
    return edit_spec(arguments, json_pack("{sbsb}", "unschedulable", 1, "drain", 1), "draining",
                     error);
}

const struct command cluster_cordon_command = {
    .name = "cluster cordon",
    .usage = "NAME",
    .summary = "Place no more jobs on a cluster",
    .details = "The jobs that are there go on.\n",
    .examples = "  ferry cluster cordon onprem\n",
    .options = COMMAND_OPTIONS(client_options),
    .least_words = 1,
    .most_words = 1,
    .words = COMMAND_WORDS_CLUSTERS,
    .run = run_cordon,
};

const struct command cluster_uncordon_command = {
    .name = "cluster uncordon",
    .usage = "NAME",
    .summary = "Let a cluster take jobs again",
    .details = "This ends a cordon or a drain.\n",
    .examples = "  ferry cluster uncordon onprem\n",
    .options = COMMAND_OPTIONS(client_options),
    .least_words = 1,
    .most_words = 1,
    .words = COMMAND_WORDS_CLUSTERS,
    .run = run_uncordon,
};

const struct command cluster_drain_command = {
    .name = "cluster drain",
    .usage = "NAME",
    .summary = "Stop a cluster's jobs and put them back in their queues",
    .details = "The cluster is cordoned too. The command returns at once; each job starts again\n"
               "elsewhere when its pods have stopped.\n",
    .examples = "  ferry cluster drain onprem\n"
                "  ferry get workerclusters -w\n",
    .options = COMMAND_OPTIONS(client_options),
    .least_words = 1,
    .most_words = 1,
    .words = COMMAND_WORDS_CLUSTERS,
    .run = run_drain,
};
