#include "worker-agent/process/machine.h"

#include <ctype.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "common/amounts.h"
#include "common/file.h"
#include "common/names.h"
#include "common/text.h"
#include "worker-agent/backend/node_options.h"
#include "worker-agent/process/account.h"
#include "worker-agent/process/environment.h"
#include "worker-agent/process/gpus.h"

enum {
    SMALL_FILE_LIMIT = 65536,
    PODS_PER_NODE = 110,
    MEBIBYTE = 1024 * 1024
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

static json_t *describe_node(void)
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
    return json_pack("{ss s{ss ss ss} s[] sb sb so}", "name", name, "labels",
                     "kubernetes.io/hostname", name, "kubernetes.io/os", "linux",
                     "kubernetes.io/arch", architecture, "taints", "ready", 1, "unschedulable", 0,
                     "allocatable", detect_resources());
}

static int add_gpus(struct machine *machine, const struct process_options *options,
                    struct error *error)
{
    json_t *allocatable = tree_get(machine->node, "allocatable");
    int64_t wanted =
        tree_get(allocatable, MACHINE_GPU) ? amounts_get(allocatable, MACHINE_GPU) : GPUS_ALL;
    json_auto_t *found = gpus_detect(wanted, error);
    if (!found)
        return -1;
    size_t count = json_array_size(tree_get(found, "devices"));
    size_t shares = options->gpu_shares > 0 ? (size_t)options->gpu_shares : 1;
    size_t own = options->gpu_shares > 0 ? (size_t)options->gpu_share : 0;
    machine->gpus = json_array();
    TREE_EACH_ITEM (device, tree_get(found, "devices"))
        if (device_index * shares / count == own)
            json_array_append(machine->gpus, device);

    tree_remove(allocatable, MACHINE_GPU);
    if (json_array_size(machine->gpus) > 0) {
        amounts_set(allocatable, MACHINE_GPU, (int64_t)json_array_size(machine->gpus));
        tree_set(machine->node, json_incref(tree_get(found, "product")), "labels",
                 MACHINE_GPU ".product");
    }
    return 0;
}

int machine_detect(struct machine *machine, const struct process_options *options,
                   struct error *error)
{
    machine->busy_gpus = json_object();
    machine->node = describe_node();
    json_t *allocatable = tree_get(machine->node, "allocatable");
    json_object_set(machine->node, "free", allocatable);
    machine->environment = environment_inherited(options->pass_env, error);
    if (!machine->environment ||
        node_options_resources(options->resources, allocatable, error) < 0 ||
        add_gpus(machine, options, error) < 0)
        return -1;
    if (options->user) {
        machine->account = account_find(options->user, error);
        if (!machine->account)
            return -1;
        account_describe(machine->account, machine->environment);
    }
    return node_options_labels(options->labels, tree_get(machine->node, "labels"), error);
}

void machine_release(struct machine *machine)
{
    json_decref(machine->node);
    json_decref(machine->environment);
    json_decref(machine->account);
    json_decref(machine->gpus);
    json_decref(machine->busy_gpus);
}

json_t *machine_free_gpus(const struct machine *machine, int64_t count)
{
    json_auto_t *chosen = json_array();
    TREE_EACH_ITEM (gpu, machine->gpus)
        if (count > 0 && !json_object_get(machine->busy_gpus, tree_as_string(gpu))) {
            json_array_append(chosen, gpu);
            count--;
        }
    return count > 0 ? NULL : TAKE(chosen);
}

void machine_set_gpus_busy(struct machine *machine, const json_t *gpus, bool busy)
{
    TREE_EACH_ITEM (gpu, gpus)
        if (busy)
            json_object_set_new(machine->busy_gpus, tree_as_string(gpu), json_true());
        else
            json_object_del(machine->busy_gpus, tree_as_string(gpu));
}
