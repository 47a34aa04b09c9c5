#include "cli/command.h"
#include "cli/service.h"
#include "common/base/log.h"

static int run(const struct arguments *arguments, struct error *error)
{
    for (const struct option_entry *option = service_attach_options; option->name; option++)
        if (arguments_text(arguments, option->name) && !arguments_text(arguments, "attach"))
            return command_misused(error, "--%s needs --attach", option->name);
    if (arguments_text(arguments, "webhook-url") && arguments_text(arguments, "webhook-service"))
        return command_misused(error, "give only one of --webhook-url and --webhook-service");
    if (arguments_text(arguments, "attach") && arguments_text(arguments, "keep-jobs"))
        return command_misused(
            error, "--keep-jobs does not apply with --attach, where the cluster keeps the jobs");
    SCOPED(loop_close) struct loop loop = {0};
    if (service_open(&loop, arguments, error) < 0)
        return -1;
    struct manager *manager = service_start_manager(&loop, arguments, error);
    if (!manager)
        return loop.is_interrupted ? 0 : -1;
    loop_run(&loop);
    manager_stop(manager);
    log_info("the manager has stopped; running jobs go on");
    return 0;
}

const struct command manager_command = {
    .name = "manager",
    .usage = "[--data-dir DIR] [--listen HOST:PORT] [--attach KUBECONFIG]",
    .summary = "Run the manager, which queues jobs and places them on clusters",
    .details =
        "Once it listens it writes DIR/admin.kubeconfig, for ferry and kubectl. On its first\n"
        "start it makes its own CA and certificate. SIGTERM or Ctrl-C stops it; jobs go on.\n",
    .examples = "  ferry manager\n"
                "  ferry manager --data-dir /var/lib/ferry --listen 0.0.0.0:7443 \\\n"
                "      --tls-name ferry.example.com\n",
    .options =
        COMMAND_OPTIONS(service_manager_options, service_attach_options, service_log_options),
    .run = run,
};
