#include "manager/move/move.h"
#include "cli/command.h"
#include "cli/service.h"
#include "cli/terminal.h"

static const struct option_entry options[] = {
    {"attach", 0, OPTION_TEXT, "KUBECONFIG", "The cluster to move to, as its admin (required)"},
    {"data-dir", 0, OPTION_TEXT, "DIR", "The manager's folder (default ~/.local/share/ferry)"},
    {"start-over", 0, OPTION_SWITCH, NULL,
     "Go on though jobs lose finished work, own claims or kept mirrors"},
    {"undo", 0, OPTION_SWITCH, NULL, "Give up a move that was interrupted"},
    {"allow-insecure-tls", 0, OPTION_SWITCH, NULL,
     "Accept a kubeconfig that skips certificate checks"},
    {0},
};

static void print_remark(void *context, const char *text)
{
    (void)context;
    terminal_note("%s", text);
}

static int run(const struct arguments *arguments, struct error *error)
{
    if (!arguments_text(arguments, "attach"))
        return command_misused(error, "name the cluster with --attach KUBECONFIG");
    SCOPED(loop_close) struct loop loop = {0};
    SCOPED_FREE char *folder = service_data_folder(arguments, error);
    if (!folder)
        return -1;
    loop_open(&loop);
    const struct move_options move = {.data_folder = folder,
                                      .kubeconfig = arguments_text(arguments, "attach"),
                                      .allow_insecure =
                                          arguments_switch(arguments, "allow-insecure-tls"),
                                      .starts_over = arguments_switch(arguments, "start-over"),
                                      .remark = print_remark};
    bool undoes = arguments_switch(arguments, "undo");
    struct move_counts counts = {0};
    if ((undoes ? move_undo : move_run)(loop.base, &move, &counts, error) < 0)
        return -1;
    terminal_print("%s %zu job%s and %zu other object%s; start the manager on %s %s --attach",
                   undoes ? "took back" : "moved", counts.jobs, counts.jobs == 1 ? "" : "s",
                   counts.others, counts.others == 1 ? "" : "s", folder,
                   undoes ? "without" : "with");
    return 0;
}

const struct command move_command = {
    .name = "move",
    .usage = "--attach KUBECONFIG [--data-dir DIR]",
    .summary = "Move a stand-alone manager's queues and jobs to a Kubernetes cluster",
    .details =
        "Cordon the workers, wait until no job runs, and stop the manager first. Waiting and\n"
        "held jobs keep their order. Credentials, usage and the audit record stay in the\n"
        "folder, which then serves an attached manager. An interrupted move can be repeated.\n",
    .examples = "  ferry move --attach ~/.kube/config --data-dir /var/lib/ferry\n",
    .options = COMMAND_OPTIONS(options),
    .run = run,
};
