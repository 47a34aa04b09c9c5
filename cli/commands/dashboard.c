#include <stdio.h>

#include "cli/browser.h"
#include "cli/client.h"
#include "cli/command.h"
#include "cli/dashboard_server.h"
#include "cli/terminal.h"

static const struct option_entry options[] = {
    {"port", 0, OPTION_COUNT, "PORT", "The port on 127.0.0.1 (default: a free one)"},
    {"no-open", 0, OPTION_SWITCH, NULL, "Print the link, and start no browser"},
    {0},
};

static int run(const struct arguments *arguments, struct error *error)
{
    int64_t port = arguments_count(arguments, "port", 0);
    if (port > UINT16_MAX)
        return command_misused(error, "--port: must be at most %d", UINT16_MAX);
    SCOPED(client_close) struct client client = {0};
    if (client_open(&client, arguments, error) < 0)
        return -1;
    const char *manager = kube_client_config(client.kube)->server;
    json_auto_t *session = json_pack("{so so sb}", "server", tree_new_string(manager), "namespace",
                                     tree_new_string(client.namespace), "isNamespaceChosen",
                                     client.has_namespace_flag);
    struct dashboard_server *server =
        dashboard_server_create(client.kube, session, (int)port, error);
    if (!server)
        return -1;
    loop_catch_signals(client.loop);

    SCOPED_FREE char *link = dashboard_server_link(server);
    terminal_note("The dashboard of %s is at this link, which acts with your rights. Ctrl-C stops "
                  "it.",
                  manager);
    terminal_print("%s", link);
    fflush(stdout);
    SCOPED(browser_release) struct browser browser = {0};
    if (!arguments_switch(arguments, "no-open") && browser_open(&browser, link, error) < 0)
        terminal_warning("%s; open the link yourself", error->message);
    loop_run(client.loop);
    dashboard_server_destroy(server);
    return 0;
}

const struct command dashboard_command = {
    .name = "dashboard",
    .usage = "[--port PORT] [--no-open]",
    .summary = "Show clusters, queues and jobs in a browser",
    .details = "It serves the page on this machine, and passes the page's requests to the manager\n"
               "with your credential. The link holds a secret that lasts until the command ends.\n",
    .examples = "  ferry dashboard\n"
                "  ferry dashboard --port 8080 --no-open    # for ssh -L 8080:127.0.0.1:8080\n",
    .options = COMMAND_OPTIONS(options, client_options),
    .run = run,
};
