#include "cli/cluster.h"
#include "cli/command.h"
#include "cli/terminal.h"
#include "common/model/marks.h"

static const struct option_entry options[] = {
    {"force", 0, OPTION_SWITCH, NULL, "Forget it even though it is connected and has jobs"},
    {0},
};

static int run(const struct arguments *arguments, struct error *error)
{
    const char *name = arguments->words[0];
    SCOPED(client_close) struct client client = {0};
    if (client_open(&client, arguments, error) < 0)
        return -1;
    SCOPED_FREE char *path = cluster_path(name);
    json_auto_t *cluster = cluster_fetch(&client, name, error);
    if (!cluster)
        return -1;
    /* Without the mark, the manager itself refuses while the cluster has live attempts. */
    if (!cluster_is_ready(cluster) || arguments_switch(arguments, "force")) {
        json_auto_t *patch =
            json_pack("{s{s{ss}}}", "metadata", "annotations", ANNOTATION_FORGET, "true");
        if (cluster_patch(&client, name, patch, error) < 0)
            return -1;
    } else if (tree_integer(cluster, 0, "status", "jobs") > 0) {
        return error_set(error, ERROR_CONFLICT,
                         "cluster \"%s\" is connected and has jobs, which would then run twice; "
                         "drain it first, or add --force",
                         name);
    }
    json_auto_t *deleted = client_request(&client, "DELETE", path, NULL, error);
    if (!deleted)
        return -1;
    terminal_print("workercluster.ferry.dev/%s forgotten", name);
    return 0;
}

const struct command cluster_forget_command = {
    .name = "cluster forget",
    .usage = "NAME",
    .summary = "Declare a cluster gone for good",
    .details = "Its credentials are revoked, and its jobs go back in their queues. Ferry cannot\n"
               "stop them there: if the cluster is still alive, they run twice.\n",
    .examples = "  ferry cluster forget onprem\n",
    .options = COMMAND_OPTIONS(options, client_options),
    .least_words = 1,
    .most_words = 1,
    .words = COMMAND_WORDS_CLUSTERS,
    .run = run,
};
