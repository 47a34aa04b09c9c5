/* A manager and two process workers on one event loop. They are set up through the API, as an
 * administrator would do it. */
#include <inttypes.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/cluster.h"
#include "cli/command.h"
#include "cli/kinds.h"
#include "cli/service.h"
#include "cli/terminal.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/kube/amounts.h"
#include "common/model/marks.h"
#include "manager/auth/admin.h"
#include "worker-agent/agent.h"
#include "worker-agent/process/process.h"

#define QUEUE_API_VERSION "kueue.x-k8s.io/v1beta2"
#define GPU_RESOURCE "nvidia.com/gpu"
/* Its presence keeps a later start from bringing back what an administrator has deleted. */
#define QUEUES_MADE_FILE "default-queues-made"
#define MEBIBYTE (INT64_C(1) << 20)
#define LEAST_MEMORY (8192 * MEBIBYTE)

enum {
    WORKER_COUNT = 2,
    LEAST_CPUS = 4
};

static const char *const worker_names[WORKER_COUNT] = {"local-1", "local-2"};

struct sandbox {
    struct loop loop;
    char *folder;
    char *kubeconfig;
    struct manager *manager;
    struct client client;
    struct agent *agents[WORKER_COUNT];
};

static void sandbox_close(struct sandbox *sandbox)
{
    for (size_t i = 0; i < WORKER_COUNT; i++)
        agent_stop(sandbox->agents[i]);
    client_close(&sandbox->client);
    manager_stop(sandbox->manager);
    loop_close(&sandbox->loop);
    free(sandbox->folder);
    free(sandbox->kubeconfig);
    *sandbox = (struct sandbox){0};
}

/* A job has to fit one worker, and half of a small machine holds too few ranks to try anything. So
 * on such a machine the workers offer more than their share. */
static char *choose_worker_resources(void)
{
    cpu_set_t usable;
    int cpus = sched_getaffinity(0, sizeof usable, &usable) == 0 ? CPU_COUNT(&usable) : 1;
    cpus = cpus / WORKER_COUNT < LEAST_CPUS ? LEAST_CPUS : cpus / WORKER_COUNT;
    int64_t total = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    int64_t memory = total / WORKER_COUNT;
    if (memory < LEAST_MEMORY)
        memory = total < LEAST_MEMORY ? total : LEAST_MEMORY;
    return text_format("cpu=%d,memory=%" PRId64 "Mi", cpus, memory / MEBIBYTE);
}

/* The credential is made anew at each start, since the manager's port may have changed. */
static int start_worker(struct sandbox *sandbox, int index, const struct arguments *arguments,
                        struct error *error)
{
    const char *name = worker_names[index];
    const struct cluster_registration registration = {.name = name, .revokes_tokens = true};
    SCOPED_FREE char *credential = cluster_register(&sandbox->client, &registration, error);
    SCOPED_FREE char *folder = text_format("%s/workers/%s", sandbox->folder, name);
    SCOPED_FREE char *path = text_format("%s.kubeconfig", folder);
    if (!credential || file_make_folder(folder, error) < 0 ||
        file_write(path, credential, strlen(credential), 0600, error) < 0)
        return -1;
    SCOPED_FREE char *resources = choose_worker_resources();
    SCOPED_FREE char *variables = arguments_join(arguments, "pass-env");
    const struct process_options process = {
        .data_folder = folder,
        .resources = resources,
        .pass_env = variables,
        .gpu_share = index,
        .gpu_shares = WORKER_COUNT,
    };
    struct backend *backend = process_backend_create(sandbox->loop.base, &process, error);
    if (backend)
        sandbox->agents[index] = agent_start(sandbox->loop.base, path, backend, error);
    return sandbox->agents[index] ? 0 : -1;
}

/* Adds what the worker offers to `total`. */
static int await_worker(struct sandbox *sandbox, const char *name, json_t *total,
                        struct error *error)
{
    for (int64_t start = clock_monotonic(); clock_monotonic() - start < 2 * CLOCK_MINUTE;) {
        json_auto_t *cluster = cluster_fetch(&sandbox->client, name, error);
        if (!cluster)
            return -1;
        if (cluster_is_ready(cluster) && tree_integer(cluster, 0, "status", "nodes") > 0) {
            amounts_add(total, tree_get(cluster, "status", "allocatable"), 1);
            return 0;
        }
        loop_run_for(&sandbox->loop, CLOCK_SECOND / 20);
    }
    return error_set(error, ERROR_TIMEOUT, "it did not become ready");
}

/* Takes over `spec`. */
static int create_default(struct client *client, const char *kind_name, json_t *spec,
                          struct error *error)
{
    json_auto_t *object = json_pack("{sssss{ss}so}", "apiVersion", QUEUE_API_VERSION, "kind",
                                    kind_name, "metadata", "name", DEFAULT_QUEUE, "spec", spec);
    const struct kind *kind = kinds_of_object(client, object, error);
    if (!kind)
        return -1;
    SCOPED_FREE char *path = kind_path(kind, "default", NULL);
    json_auto_t *created = client_request(client, "POST", path, object, error);
    return created || error->kind == ERROR_ALREADY_EXISTS ? 0 : -1;
}

static json_t *make_quota(json_t *total)
{
    json_t *names = json_array();
    json_t *quotas = json_array();
    tree_remove(total, "pods");
    if (!tree_get(total, GPU_RESOURCE))
        tree_set_string(total, "0", GPU_RESOURCE);
    TREE_EACH_MEMBER (name, amount, total) {
        json_array_append_new(names, json_string(name));
        json_array_append_new(quotas, json_pack("{sssO}", "name", name, "nominalQuota", amount));
    }
    return json_pack("{s{}s[{sos[{ssso}]}]}", "namespaceSelector", "resourceGroups",
                     "coveredResources", names, "flavors", "name", DEFAULT_QUEUE, "resources",
                     quotas);
}

static int create_queues(struct sandbox *sandbox, json_t *total, struct error *error)
{
    struct client *client = &sandbox->client;
    SCOPED_FREE char *mark = text_format("%s/" QUEUES_MADE_FILE, sandbox->folder);
    if (file_exists(mark))
        return 0;
    if (create_default(client, "ResourceFlavor", json_object(), error) < 0 ||
        create_default(client, "ClusterQueue", make_quota(total), error) < 0 ||
        create_default(client, "LocalQueue", json_pack("{ss}", "clusterQueue", DEFAULT_QUEUE),
                       error) < 0)
        return error_wrap(error, "cannot make the default queue");
    return file_write(mark, "", 0, 0600, error);
}

static void print_welcome(const struct sandbox *sandbox, json_t *total)
{
    tree_remove(total, "pods");
    SCOPED_FREE char *offer = amounts_describe(total);
    SCOPED_FREE char *path = realpath(sandbox->kubeconfig, NULL);
    terminal_print("Ferry is up at %s", manager_url(sandbox->manager));
    terminal_print("Workers %s and %s offer %s between them.", worker_names[0], worker_names[1],
                   offer);
    puts("They run jobs as processes on this machine, without their images.\n\n"
         "In another terminal, try:\n");
    fputs("  export KUBECONFIG='", stdout);
    for (const char *byte = path ? path : sandbox->kubeconfig; *byte; byte++)
        printf(*byte == '\'' ? "'\\'%c" : "%c", *byte);
    puts("'\n"
         "  ferry submit -f JOB.yaml --follow\n"
         "  ferry get\n"
         "  ferry get workerclusters\n\n"
         "kubectl works with it too. Ctrl-C stops Ferry.");
    fflush(stdout);
}

static int start(struct sandbox *sandbox, const struct arguments *arguments, struct error *error)
{
    sandbox->manager = service_start_manager(&sandbox->loop, arguments, error);
    sandbox->folder = sandbox->manager ? service_data_folder(arguments, error) : NULL;
    if (!sandbox->folder)
        return -1;
    sandbox->kubeconfig = text_format("%s/" ADMIN_KUBECONFIG, sandbox->folder);
    const struct kubeconfig_options admin = {.path = sandbox->kubeconfig};
    if (client_connect(&sandbox->client, &sandbox->loop, &admin, error) < 0)
        return -1;
    for (int i = 0; i < WORKER_COUNT; i++)
        if (start_worker(sandbox, i, arguments, error) < 0)
            return error_wrap(error, "worker %s", worker_names[i]);
    json_auto_t *total = json_object();
    for (int i = 0; i < WORKER_COUNT; i++)
        if (await_worker(sandbox, worker_names[i], total, error) < 0)
            return error_wrap(error, "worker %s", worker_names[i]);
    if (create_queues(sandbox, total, error) < 0)
        return -1;
    print_welcome(sandbox, total);
    return 0;
}

static int run(const struct arguments *arguments, struct error *error)
{
    SCOPED(sandbox_close) struct sandbox sandbox = {0};
    /* Routine records would bury the advice that this command prints. */
    if (log_configure("warning", NULL, error) < 0 ||
        service_open(&sandbox.loop, arguments, error) < 0)
        return -1;
    if (start(&sandbox, arguments, error) < 0 && !sandbox.loop.is_interrupted)
        return -1;
    loop_run(&sandbox.loop);
    sandbox_close(&sandbox);
    terminal_note(
        "Ferry has stopped. Running jobs go on, and \"ferry up\" on the same folder picks "
        "them up again.");
    return 0;
}

static const struct option_entry options[] = {
    {"pass-env", 0, OPTION_TEXT, "NAME", "A variable that jobs inherit; repeatable"},
    {0},
};

const struct command up_command = {
    .name = "up",
    .usage = "[--data-dir DIR] [--listen HOST:PORT]",
    .summary = "Run a manager, two local workers and a default queue",
    .details =
        "The workers run jobs as processes, and share this machine's CPUs, memory and GPUs. The\n"
        "queue is made on the first start only, so your edits to it stay. SIGTERM or Ctrl-C\n"
        "stops Ferry; running jobs go on.\n",
    .examples = "  ferry up\n"
                "  ferry up --data-dir /tmp/ferry --listen 127.0.0.1:0\n",
    .options = COMMAND_OPTIONS(service_manager_options, options, service_log_options),
    .run = run,
};
