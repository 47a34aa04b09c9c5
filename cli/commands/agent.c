#include "worker-agent/agent.h"

#include "cli/command.h"
#include "cli/service.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "worker-agent/health.h"
#include "worker-agent/kubernetes/kubernetes.h"
#include "worker-agent/process/process.h"
#include "worker-agent/simulated/simulated.h"

static const struct option_entry options[] = {
    {"manager", 0, OPTION_TEXT, "FILE", "The credential that \"ferry cluster add\" printed"},
    {"backend", 0, OPTION_CHOICE, "kubernetes|process|simulated", "What runs the jobs"},
    {"health-listen", 0, OPTION_TEXT, "HOST:PORT", "Answer liveness probes there, over plain HTTP"},
    {0},
};

static const struct option_entry backend_options[] = {
    {"kubeconfig", 0, OPTION_TEXT, "FILE", "kubernetes: the cluster (default: the pod's own)"},
    {"context", 0, OPTION_TEXT, "NAME", "kubernetes: the context to use in the kubeconfig"},
    {"namespace", 'n', OPTION_TEXT, "NAME",
     "kubernetes: where jobs may run; repeatable, * for all (default \"default\")"},
    {"local-queue", 0, OPTION_TEXT, "NAME", "kubernetes: the queue to join if it runs Kueue"},
    {"allow-insecure-tls", 0, OPTION_SWITCH, NULL,
     "kubernetes: accept a kubeconfig that skips certificate checks"},
    {"data-dir", 0, OPTION_TEXT, "DIR", "process: where jobs' state and logs are kept"},
    {"pass-env", 0, OPTION_TEXT, "NAME", "process: a variable that jobs inherit; repeatable"},
    {"max-log-size", 0, OPTION_TEXT, "SIZE",
     "process: how much of a container's log is kept (default 1Gi)"},
    {"user", 0, OPTION_TEXT, "NAME", "process: run jobs as this account; the agent must be root"},
    {"node-resources", 0, OPTION_TEXT, "R=N,...", "process, simulated: what a node offers"},
    {"node-labels", 0, OPTION_TEXT, "K=V,...", "process, simulated: the labels of a node"},
    {"nodes", 0, OPTION_COUNT, "N", "simulated: how many nodes (default 1)"},
    {"node-taints", 0, OPTION_TEXT, "K=V:EFFECT,...", "simulated: the taints of a node"},
    {"node-faults", 0, OPTION_TEXT, "FILE",
     "simulated: which nodes are bad or lost; it may change"},
    {0},
};

static struct backend *create_kubernetes(struct event_base *loop, const struct arguments *arguments,
                                         struct error *error)
{
    SCOPED_FREE const char **namespaces = arguments_list(arguments, "namespace");
    struct kubernetes_options chosen = {
        .kubeconfig = arguments_text(arguments, "kubeconfig"),
        .context = arguments_text(arguments, "context"),
        .allow_insecure = arguments_switch(arguments, "allow-insecure-tls"),
        .namespaces = namespaces,
        .local_queue = arguments_text(arguments, "local-queue"),
    };
    while (namespaces[chosen.namespace_count])
        chosen.namespace_count++;
    return kubernetes_backend_create(loop, &chosen, error);
}

static struct backend *create_process(struct event_base *loop, const struct arguments *arguments,
                                      struct error *error)
{
    SCOPED_FREE char *resources = arguments_join(arguments, "node-resources");
    SCOPED_FREE char *labels = arguments_join(arguments, "node-labels");
    SCOPED_FREE char *variables = arguments_join(arguments, "pass-env");
    const struct process_options chosen = {
        .data_folder = arguments_text(arguments, "data-dir"),
        .resources = resources,
        .labels = labels,
        .pass_env = variables,
        .log_limit = arguments_text(arguments, "max-log-size"),
        .user = arguments_text(arguments, "user"),
        .credential = arguments_text(arguments, "manager"),
    };
    return process_backend_create(loop, &chosen, error);
}

static struct backend *create_simulated(struct event_base *loop, const struct arguments *arguments,
                                        struct error *error)
{
    SCOPED_FREE char *resources = arguments_join(arguments, "node-resources");
    SCOPED_FREE char *labels = arguments_join(arguments, "node-labels");
    SCOPED_FREE char *taints = arguments_join(arguments, "node-taints");
    const struct simulated_options chosen = {
        .nodes = arguments_count(arguments, "nodes", 1),
        .resources = resources,
        .labels = labels,
        .taints = taints,
        .faults = arguments_text(arguments, "node-faults"),
    };
    return simulated_backend_create(loop, &chosen, error);
}

static const struct backend_choice {
    const char *name;
    const char *flags[7];
    const char *required_flag;
    struct backend *(*create)(struct event_base *loop, const struct arguments *arguments,
                              struct error *error);
} backends[] = {
    {"kubernetes",
     {"kubeconfig", "context", "namespace", "local-queue", "allow-insecure-tls"},
     NULL,
     create_kubernetes},
    {"process",
     {"data-dir", "pass-env", "max-log-size", "user", "node-resources", "node-labels"},
     "data-dir",
     create_process},
    {"simulated",
     {"nodes", "node-resources", "node-labels", "node-taints", "node-faults"},
     NULL,
     create_simulated},
};

static int check_flags(const struct backend_choice *choice, const struct arguments *arguments,
                       struct error *error)
{
    for (const struct option_entry *option = backend_options; option->name; option++) {
        const char *const *flag = choice->flags;
        while (*flag && !text_equal(*flag, option->name))
            flag++;
        if (!*flag && arguments_text(arguments, option->name))
            return command_misused(error, "--%s does not apply to the %s backend", option->name,
                                   choice->name);
    }
    if (choice->required_flag && !arguments_text(arguments, choice->required_flag))
        return command_misused(error, "the %s backend needs --%s", choice->name,
                               choice->required_flag);
    return 0;
}

static int run(const struct arguments *arguments, struct error *error)
{
    const char *credential = arguments_text(arguments, "manager");
    const struct backend_choice *choice = NULL;
    for (size_t i = 0; i < COUNT_OF(backends); i++)
        if (text_equal(backends[i].name, arguments_text(arguments, "backend")))
            choice = &backends[i];
    if (!credential || !choice)
        return command_misused(error, "--%s is required", credential ? "backend" : "manager");
    if (check_flags(choice, arguments, error) != 0)
        return COMMAND_MISUSED;

    SCOPED(loop_close) struct loop loop = {0};
    if (service_open(&loop, arguments, error) < 0)
        return -1;
    const char *address = arguments_text(arguments, "health-listen");
    struct health_server *health = address ? health_server_start(loop.base, address, error) : NULL;
    if (address && !health)
        return -1;
    struct backend *backend = choice->create(loop.base, arguments, error);
    struct agent *agent = backend ? agent_start(loop.base, credential, backend, error) : NULL;
    if (agent)
        loop_run(&loop);
    health_server_stop(health);
    if (!agent)
        return -1;
    agent_stop(agent);
    log_info("the agent has stopped; running jobs go on");
    return 0;
}

const struct command agent_command = {
    .name = "agent",
    .usage = "--manager FILE --backend kubernetes|process|simulated",
    .summary = "Run the agent of one worker cluster",
    .details =
        "The agent dials the manager, reports what the cluster has free, and carries out its\n"
        "orders. The process backend runs each pod's command on this machine, without its\n"
        "image. The simulated one runs nothing. SIGTERM or Ctrl-C stops it; jobs go on.\n",
    .examples =
        "  ferry agent --manager a.kubeconfig --backend kubernetes --namespace ml\n"
        "  ferry agent --manager b.kubeconfig --backend process --data-dir /var/lib/ferry-agent\n"
        "  ferry agent --manager c.kubeconfig --backend simulated --nodes 100 \\\n"
        "      --node-resources cpu=64,memory=512Gi,nvidia.com/gpu=8\n",
    .options = COMMAND_OPTIONS(options, backend_options, service_log_options),
    .run = run,
};
