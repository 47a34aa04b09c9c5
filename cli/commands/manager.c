#include "cli/command.h"
#include "cli/service.h"
#include "common/base/log.h"

static const struct option_entry options[] = {
    {"offline", 0, OPTION_SWITCH, NULL,
     "Only serve reads from an attached manager's backup, with no cluster"},
    {0},
};

static int check_flags(const struct arguments *arguments, struct error *error)
{
    if (arguments_switch(arguments, "offline") && arguments_text(arguments, "attach"))
        return command_misused(error, "give only one of --offline and --attach");
    for (const struct option_entry *option = service_attach_options; option->name; option++)
        if (arguments_text(arguments, option->name) && !arguments_text(arguments, "attach"))
            return command_misused(error, "--%s needs --attach", option->name);
    if (arguments_text(arguments, "webhook-url") && arguments_text(arguments, "webhook-service"))
        return command_misused(error, "give only one of --webhook-url and --webhook-service");
    if (arguments_text(arguments, "attach") && arguments_text(arguments, "keep-jobs"))
        return command_misused(
            error, "--keep-jobs does not apply with --attach, where the cluster keeps the jobs");
    return 0;
}

/* A second signal cuts the hand-over short. */
static int run_until_ended(struct manager *manager, struct loop *loop, struct error *error)
{
    loop_run(loop);
    if (manager_failure(manager)) {
        *error = *manager_failure(manager);
        return -1;
    }
    loop->is_stopped = false;
    manager_leave(manager);
    loop_run(loop);
    return 0;
}

static int run(const struct arguments *arguments, struct error *error)
{
    int misuse = check_flags(arguments, error);
    if (misuse != 0)
        return misuse;
    SCOPED(loop_close) struct loop loop = {0};
    if (service_open(&loop, arguments, error) < 0)
        return -1;
    struct manager *manager = service_start_manager(&loop, arguments, error);
    if (!manager)
        return loop.is_interrupted ? 0 : -1;
    int result = run_until_ended(manager, &loop, error);
    manager_stop(manager);
    if (result == 0)
        log_info("the manager has stopped; running jobs go on");
    return result;
}

const struct command manager_command = {
    .name = "manager",
    .usage = "[--data-dir DIR] [--listen HOST:PORT] [--attach KUBECONFIG]",
    .summary = "Run the manager, which queues jobs and places them on clusters",
    .details =
        "Once it listens it writes DIR/admin.kubeconfig, for ferry and kubectl. On its first\n"
        "start it makes its own CA and certificate. SIGTERM or Ctrl-C stops it; jobs go on.\n"
        "\n"
        "Managers that are attached to one cluster, each with its own DIR and --replica-url, are\n"
        "replicas. They elect a leader, and each takes every request. On SIGTERM a leader first\n"
        "hands over; a second signal stops it at once.\n",
    .examples = "  ferry manager\n"
                "  ferry manager --data-dir /var/lib/ferry --listen 0.0.0.0:7443 \\\n"
                "      --tls-name ferry.example.com\n"
                "  ferry manager --listen 0.0.0.0:7443 --attach home.kubeconfig \\\n"
                "      --webhook-url https://ferry.example.com:7443 \\\n"
                "      --replica-url https://ferry-1.example.com:7443\n",
    .options = COMMAND_OPTIONS(service_manager_options, service_attach_options, options,
                               service_log_options),
    .run = run,
};
