#include "worker-agent/process/machine.h"

#include <ctype.h>
#include <inttypes.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/kube/amounts.h"
#include "common/kube/names.h"
#include "worker-agent/backend/node_options.h"
#include "worker-agent/process/account.h"
#include "worker-agent/process/environment.h"
#include "worker-agent/process/log_file.h"

enum {
    SMALL_FILE_LIMIT = 65536,
    PODS_PER_NODE = 110,
    MEBIBYTE = 1024 * 1024,
    USUAL_LOG_LIMIT = 1024 * MEBIBYTE
};

/* The number at `position` among the words of a file. 0 if there is none, as for "max". */
static int64_t read_number(const char *folder, const char *name, int position)
{
    SCOPED_FREE char *path = text_format("%s/%s", folder, name);
    SCOPED(buffer_release) struct buffer contents = {0};
    struct error ignored;
    if (file_read(path, SMALL_FILE_LIMIT, &contents, &ignored) < 0)
        return 0;
    const char *word = buffer_text(&contents);
    for (; position > 0; position--)
        word += strspn(word, " ") + strcspn(word + strspn(word, " "), " ");
    return strtoll(word, NULL, 10);
}

static void lower(int64_t *amount, int64_t limit)
{
    if (limit > 0 && limit < *amount)
        *amount = limit;
}

static void lower_cpu(int64_t *millicores, int64_t quota, int64_t period)
{
    if (period > 0 && quota < INT64_MAX / 1000)
        lower(millicores, quota * 1000 / period);
}

/* Inside a container the path may not exist, and the mount itself is then the container's group. */
static void apply_hierarchy(const char *mount, char *path, int64_t *millicores, int64_t *memory)
{
    for (char *end = path + strlen(path); end; end = strrchr(path, '/')) {
        *end = '\0';
        SCOPED_FREE char *folder = text_format("%s%s", mount, path);
        lower_cpu(millicores, read_number(folder, "cpu.max", 0), read_number(folder, "cpu.max", 1));
        lower_cpu(millicores, read_number(folder, "cpu.cfs_quota_us", 0),
                  read_number(folder, "cpu.cfs_period_us", 0));
        lower(memory, read_number(folder, "memory.max", 0));
        lower(memory, read_number(folder, "memory.limit_in_bytes", 0));
    }
}

void machine_apply_cgroups(const char *root, int64_t *millicores, int64_t *memory)
{
    SCOPED_FREE char *list = text_format("%s/proc/self/cgroup", root);
    SCOPED(buffer_release) struct buffer lines = {0};
    struct error ignored;
    if (file_read(list, SMALL_FILE_LIMIT, &lines, &ignored) < 0)
        return;
    /* Each line is "NUMBER:CONTROLLERS:PATH", and v2 names no controllers. */
    for (char *rest = lines.bytes, *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (!line)
            continue;
        SCOPED_FREE char *mount = text_format("%s/sys/fs/cgroup/%s", root, controllers);
        apply_hierarchy(mount, line, millicores, memory);
    }
}

static json_t *detect_resources(void)
{
    cpu_set_t allowed;
    int64_t millicores = 1000 * (sched_getaffinity(0, sizeof allowed, &allowed) == 0
                                     ? CPU_COUNT(&allowed)
                                     : sysconf(_SC_NPROCESSORS_ONLN));
    int64_t memory = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    machine_apply_cgroups("", &millicores, &memory);
    json_t *resources = json_object();
    amounts_set(resources, "cpu", millicores);
    amounts_set(resources, "memory", memory - memory % MEBIBYTE);
    amounts_set(resources, "pods", PODS_PER_NODE);
    return resources;
}

static void name_machine(struct machine *machine)
{
    struct utsname system = {0};
    uname(&system);
    for (char *next = system.nodename; *next; next++)
        *next = (char)tolower((unsigned char)*next);
    bool usable = system.nodename[0] && !name_fault(NAME_LABEL_VALUE, system.nodename);
    const char *name = usable ? system.nodename : "localhost";
    const char *architecture = text_equal(system.machine, "x86_64")    ? "amd64"
                               : text_equal(system.machine, "aarch64") ? "arm64"
                                                                       : system.machine;
    machine->node = (struct node_report){.name = text_copy(name), .taints = json_array()};
    machine->labels = json_pack("{ss ss ss}", "kubernetes.io/hostname", name, "kubernetes.io/os",
                                "linux", "kubernetes.io/arch", architecture);
}

/* Returns whether the node has changed. */
static bool offer_gpus(struct machine *machine)
{
    struct node_report *node = &machine->node;
    SCOPED(requests_release) struct requests offered_before = node->allocatable;
    json_auto_t *labels_before = node->labels;
    json_auto_t *allocatable = json_copy(machine->resources);
    json_object_update_new(allocatable, gpu_pool_amounts(machine->gpus));
    node->allocatable = requests_decode(allocatable);
    SCOPED_FREE char *product = gpu_pool_product(machine->gpus);
    node->labels = json_pack("{ss*}", GPU_RESOURCE ".product", product);
    json_object_update(node->labels, machine->labels);
    return !requests_equal(&offered_before, &node->allocatable) ||
           !tree_equal(labels_before, node->labels);
}

struct node_report machine_report(const struct machine *machine)
{
    const struct node_report *node = &machine->node;
    return (struct node_report){.name = text_copy(node->name),
                                .labels = json_incref(node->labels),
                                .taints = json_incref(node->taints),
                                .ready = true,
                                .allocatable = requests_copy(&node->allocatable),
                                .free = requests_copy(&node->allocatable)};
}

static void on_gpus_looked_at(void *context)
{
    struct machine *machine = context;
    if (offer_gpus(machine))
        machine->changed(machine->context);
}

/* Too few GPUs do not keep the agent from starting: it has jobs to report, and they may come back.
 */
static void add_gpus(struct machine *machine, struct event_base *loop,
                     const struct process_options *options)
{
    bool shared = options->gpu_shares > 0;
    struct gpu_selection selection = {.visible = getenv("CUDA_VISIBLE_DEVICES"),
                                      .most = tree_get(machine->resources, GPU_RESOURCE)
                                                  ? amounts_get(machine->resources, GPU_RESOURCE)
                                                  : GPU_LIST_ALL,
                                      .share = shared ? (size_t)options->gpu_share : 0,
                                      .shares = shared ? (size_t)options->gpu_shares : 1};
    tree_remove(machine->resources, GPU_RESOURCE);
    machine->gpus =
        gpu_pool_create(loop, (struct gpu_pool_options){selection, options->gpu_interval, machine,
                                                        on_gpus_looked_at});
    offer_gpus(machine);
    int64_t found = requests_amount(&machine->node.allocatable, GPU_RESOURCE);
    if (found < selection.most)
        log_warning("--node-resources gives %" PRId64 " GPUs, but the agent can see only %" PRId64,
                    selection.most, found);
}

static int read_log_limit(const char *text, int64_t *limit, struct error *error)
{
    *limit = USUAL_LOG_LIMIT;
    if (text && quantity_parse_text("memory", text, limit, error) < 0)
        return error_wrap(error, "--max-log-size");
    if (*limit < LOG_FILE_LEAST_LIMIT)
        return error_field(error, "--max-log-size", "must be at least %s",
                           quantity_format("memory", LOG_FILE_LEAST_LIMIT).text);
    return 0;
}

int machine_detect(struct machine *machine, struct event_base *loop,
                   const struct process_options *options, struct error *error)
{
    name_machine(machine);
    machine->resources = detect_resources();
    machine->environment = environment_inherited(options->pass_env, error);
    if (!machine->environment ||
        node_options_resources(options->resources, machine->resources, error) < 0 ||
        node_options_labels(options->labels, machine->labels, error) < 0 ||
        read_log_limit(options->log_limit, &machine->log_limit, error) < 0)
        return -1;
    if (options->user) {
        machine->account = account_find(options->user, error);
        if (!machine->account)
            return -1;
        account_describe(machine->account, machine->environment);
    }
    add_gpus(machine, loop, options);
    return 0;
}

void machine_release(struct machine *machine)
{
    gpu_pool_destroy(machine->gpus);
    node_report_release(&machine->node);
    json_decref(machine->environment);
    json_decref(machine->account);
    json_decref(machine->resources);
    json_decref(machine->labels);
}
