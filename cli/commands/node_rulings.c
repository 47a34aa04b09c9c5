/* `ferry node exclude`, `include` and `forget`. */
#include <inttypes.h>

#include "cli/cluster.h"
#include "cli/command.h"
#include "cli/node_search.h"
#include "cli/terminal.h"
#include "common/base/text.h"
#include "common/kube/names.h"

/* New reference. */
static json_t *send_ruling(const struct arguments *arguments, const char *method,
                           const char *subresource, const json_t *ruling, struct error *error)
{
    if (name_check(NAME_DNS_SUBDOMAIN, arguments->words[0], "CLUSTER", error) < 0)
        return NULL;
    SCOPED(client_close) struct client client = {0};
    if (client_open(&client, arguments, error) < 0)
        return NULL;
    SCOPED_FREE char *cluster = cluster_path(arguments->words[0]);
    SCOPED_FREE char *path = text_format("%s/%s", cluster, subresource);
    json_t *reply = client_request(&client, method, path, ruling, error);
    if (!reply)
        node_search_suggest_cluster(&client, arguments->words[0], error);
    return reply;
}

static int change_standing(const struct arguments *arguments, bool excludes, struct error *error)
{
    json_auto_t *ruling = json_pack("{s[]sbsb}", "nodes", "excluded", excludes, "force",
                                    arguments_switch(arguments, "force"));
    tree_set_string(ruling, arguments_text(arguments, "reason"), "reason");
    for (size_t index = 1; index < arguments->word_count; index++)
        json_array_append_new(tree_get(ruling, "nodes"), tree_new_string(arguments->words[index]));
    json_auto_t *reply = send_ruling(arguments, "PATCH", "nodes", ruling, error);
    if (!reply)
        return -1;
    for (size_t index = 1; index < arguments->word_count; index++)
        terminal_print("node %s of cluster %s %s", arguments->words[index], arguments->words[0],
                       excludes ? "excluded" : "included");
    return 0;
}

static int exclude(const struct arguments *arguments, struct error *error)
{
    return change_standing(arguments, true, error);
}

static int include(const struct arguments *arguments, struct error *error)
{
    return change_standing(arguments, false, error);
}

static int forget(const struct arguments *arguments, struct error *error)
{
    const char *node = arguments->words[1];
    json_auto_t *ruling = json_pack("{so}", "node", tree_new_string(node));
    json_auto_t *reply = send_ruling(arguments, "POST", "forgottennodes", ruling, error);
    if (!reply)
        return -1;
    int64_t jobs = tree_integer(reply, 0, "attempts");
    terminal_print("node %s of cluster %s forgotten, with the pods of %" PRId64 " job%s", node,
                   arguments->words[0], jobs, jobs == 1 ? "" : "s");
    terminal_warning("Ferry cannot stop those pods: if the node is still alive, their jobs run "
                     "twice. See that it stays off, or is restarted.");
    return 0;
}

static const struct option_entry exclude_options[] = {
    {"reason", 0, OPTION_TEXT, "TEXT", "A note for the list of nodes"},
    {"force", 0, OPTION_SWITCH, NULL, "Exclude it even though the cluster does not report it"},
    {0},
};

const struct command node_exclude_command = {
    .name = "node exclude",
    .usage = "CLUSTER NODE...",
    .summary = "Keep jobs off nodes",
    .details = "No job is placed there until `ferry node include`. Those that run there go on.\n",
    .examples = "  ferry node exclude onprem gpu-17 gpu-18 --reason 'fans, ticket 4411'\n",
    .options = COMMAND_OPTIONS(exclude_options, client_options),
    .least_words = 2,
    .most_words = COMMAND_ANY_WORDS,
    .words = COMMAND_WORDS_NODES,
    .run = exclude,
};

const struct command node_include_command = {
    .name = "node include",
    .usage = "CLUSTER NODE...",
    .summary = "Trust nodes again",
    .details =
        "It ends their exclusion and their suspicion, and drops the evidence against them.\n",
    .examples = "  ferry node include onprem gpu-17\n",
    .options = COMMAND_OPTIONS(client_options),
    .least_words = 2,
    .most_words = COMMAND_ANY_WORDS,
    .words = COMMAND_WORDS_NODES,
    .run = include,
};

const struct command node_forget_command = {
    .name = "node forget",
    .usage = "CLUSTER NODE",
    .summary = "Declare the pods on a lost node dead",
    .details =
        "Their jobs stop waiting for the node. Ferry cannot stop the pods there: if the node\n"
        "is still alive, those jobs run twice. A node that is in touch is refused.\n",
    .examples = "  ferry node forget onprem gpu-17\n",
    .options = COMMAND_OPTIONS(client_options),
    .least_words = 2,
    .most_words = 2,
    .words = COMMAND_WORDS_NODES,
    .run = forget,
};
