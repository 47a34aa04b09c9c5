#include "worker-agent/process/plan.h"

#include <string.h>
#include <sys/param.h>

#include "adapters/shipped_files.h"
#include "common/base/clock.h"
#include "common/base/crypto.h"
#include "common/base/text.h"
#include "common/kube/amounts.h"
#include "common/kube/names.h"
#include "worker-agent/process/environment.h"
#include "worker-agent/process/pod_folder.h"

enum {
    DEFAULT_GRACE_SECONDS = 30,
    EXPANSION_LIMIT = 4 * 1024 * 1024
};

struct planner {
    const struct machine *machine;
    struct environment_source source;
    json_t *plan;
    json_t *gpus; /* by resource: those that no earlier container still uses */
};

/* The files that a job carries are written into the pod's own working directory instead. */
static bool mounts_shipped_file(const json_t *pod, const json_t *mount)
{
    const json_t *volume =
        tree_find(tree_get(pod, "spec", "volumes"), "name", tree_string(mount, "name"));
    json_auto_t *files = tree_get(volume, "projected") ? shipped_files_of_pod(pod) : NULL;
    return tree_get(files, tree_string(mount, "subPath")) != NULL;
}

/* Kubernetes takes a path with slashes at its end for the same one. */
static bool is_same_path(const char *left, const char *right)
{
    size_t shared = 0;
    while (left[shared] && left[shared] == right[shared])
        shared++;
    return shared > 0 && !left[shared + strspn(left + shared, "/")] &&
           !right[shared + strspn(right + shared, "/")];
}

/* Nothing is mounted, so a mount passes only where the machine already looks as it would. */
static int check_mount(const json_t *pod, const json_t *mount, struct error *error)
{
    const char *name = tree_string(mount, "name");
    const char *path = tree_string(mount, "mountPath");
    const json_t *volume = tree_find(tree_get(pod, "spec", "volumes"), "name", name);
    if (tree_get(volume, "emptyDir") &&
        (is_same_path(path, "/dev/shm") || is_same_path(path, "/tmp")))
        return 0;
    if (is_same_path(tree_string(volume, "hostPath", "path"), path) &&
        text_is_empty(tree_string(mount, "subPath")) &&
        text_is_empty(tree_string(mount, "subPathExpr")))
        return 0;
    return error_set(error, ERROR_INVALID,
                     "a process worker cannot mount the volume \"%s\" at %s; it accepts only a "
                     "hostPath at its own path, and an emptyDir at /dev/shm or /tmp",
                     name, path);
}

static int check_container(const json_t *pod, const json_t *container, struct error *error)
{
    if (name_check(NAME_DNS_LABEL, tree_string(container, "name"), "name", error) < 0)
        return -1;
    if (json_array_size(tree_get(container, "command")) == 0)
        return error_set(error, ERROR_INVALID,
                         "no command is given, and a process worker does not use the image or its "
                         "entry point");
    TREE_EACH_ITEM (mount, tree_get(container, "volumeMounts"))
        if (!mounts_shipped_file(pod, mount) && check_mount(pod, mount, error) < 0)
            return -1;
    return 0;
}

static json_t *make_arguments(struct planner *planner, const json_t *container,
                              const json_t *variables, struct error *error)
{
    json_auto_t *words = json_copy(tree_get(container, "command"));
    json_array_extend(words, tree_get(container, "args"));
    TREE_EACH_ITEM (word, words) {
        json_t *expanded =
            environment_expand(&planner->source, variables, tree_as_string(word), error);
        if (!expanded)
            return NULL;
        json_array_set_new(words, word_index, expanded);
    }
    return TAKE(words);
}

static json_t *take_gpus(struct planner *planner, const json_t *container, const char *role)
{
    SCOPED(buffer_release) struct buffer list = {0};
    TREE_EACH_MEMBER (resource, names, planner->gpus) {
        const json_t *wanted = tree_get(container, "resources", "requests", resource);
        if (!wanted)
            wanted = tree_get(container, "resources", "limits", resource);
        size_t count = MIN((size_t)quantity_amount(resource, wanted), json_array_size(names));
        for (size_t index = 0; index < count; index++)
            buffer_format(&list, "%s%s", list.length ? "," : "",
                          tree_as_string(json_array_get(names, index)));
        for (; count > 0 && !text_equal(role, "init"); count--)
            json_array_remove(names, 0);
    }
    return json_string(buffer_text(&list));
}

/* `forced` outranks the container's own variables, which outrank the rest. */
static json_t *make_environment(const struct planner *planner, json_t *variables, json_t *forced)
{
    const json_t *pod = planner->source.pod;
    const char *host = tree_string(pod, "spec", "hostname");
    json_auto_t *all = json_copy(planner->machine->environment);
    tree_set_string(all, text_is_empty(host) ? tree_string(pod, "metadata", "name") : host,
                    "HOSTNAME");
    json_object_update(all, variables);
    json_object_update(all, forced);
    json_t *entries = json_array();
    TREE_EACH_MEMBER (name, value, all)
        json_array_append_new(entries, json_sprintf("%s=%s", name, tree_as_string(value)));
    return entries;
}

/* A relative path starts from the pod's folder, which is the supervisor's working directory. */
static json_t *make_working_folder(const json_t *pod, const json_t *container)
{
    TREE_EACH_ITEM (mount, tree_get(container, "volumeMounts"))
        if (mounts_shipped_file(pod, mount))
            return json_string(POD_WORK);
    const char *given = tree_string(container, "workingDir");
    return given[0] == '/' ? json_string(given) : json_sprintf(POD_WORK "/%s", given);
}

static int add_container(struct planner *planner, const json_t *container, const char *role,
                         struct error *error)
{
    const char *name = tree_string(container, "name");
    if (check_container(planner->source.pod, container, error) < 0)
        return error_wrap(error, "container %s", name);
    json_auto_t *variables = environment_of_container(&planner->source, container, error);
    json_t *arguments = variables ? make_arguments(planner, container, variables, error) : NULL;
    if (!arguments)
        return error_wrap(error, "container %s", name);

    SCOPED_FREE char *marker = text_format("%s%s/", tree_string(planner->plan, "marker"), name);
    json_auto_t *forced =
        json_pack("{so ss ss}", "CUDA_VISIBLE_DEVICES", take_gpus(planner, container, role),
                  "CUDA_DEVICE_ORDER", "PCI_BUS_ID", POD_MARKER_VARIABLE, marker);
    json_array_append_new(tree_get(planner->plan, "containers"),
                          json_pack("{ss ss ss so so so}", "name", name, "role", role, "marker",
                                    marker, "arguments", arguments, "environment",
                                    make_environment(planner, variables, forced), "workingDir",
                                    make_working_folder(planner->source.pod, container)));
    return 0;
}

static int add_containers(struct planner *planner, const json_t *spec, struct error *error)
{
    TREE_EACH_ITEM (container, tree_get(spec, "initContainers")) {
        bool is_sidecar = text_equal(tree_string(container, "restartPolicy"), "Always");
        if (add_container(planner, container, is_sidecar ? "sidecar" : "init", error) < 0)
            return -1;
    }
    TREE_EACH_ITEM (container, tree_get(spec, "containers"))
        if (add_container(planner, container, "main", error) < 0)
            return -1;
    return 0;
}

static json_t *read_duration(const json_t *spec, const char *field, int64_t fallback)
{
    int64_t seconds = tree_integer(spec, fallback, field);
    return json_integer((seconds < 0           ? 0
                         : seconds > INT32_MAX ? INT32_MAX
                                               : seconds) *
                        CLOCK_SECOND);
}

json_t *plan_create(const struct machine *machine, const json_t *pod, const json_t *copies,
                    const json_t *gpus, struct error *error)
{
    char uid[CRYPTO_UUID_SIZE];
    crypto_random_uuid(uid);
    json_auto_t *bound = json_deep_copy(pod);
    tree_set_string(bound, uid, "metadata", "uid");
    tree_set_string(bound, machine->node.name, "spec", "nodeName");
    json_auto_t *allocatable = requests_encode(&machine->node.allocatable);
    tree_set_string(bound, PLAN_ADDRESS, "status", "podIP");

    const json_t *spec = tree_get(bound, "spec");
    const char *policy = tree_string(spec, "restartPolicy");
    json_auto_t *plan =
        json_pack("{ss+ ss so so sI s[] s[]}", "marker", uid, "/", "restartPolicy",
                  text_is_empty(policy) ? "Always" : policy, "grace",
                  read_duration(spec, "terminationGracePeriodSeconds", DEFAULT_GRACE_SECONDS),
                  "deadline", read_duration(spec, "activeDeadlineSeconds", 0), "logLimit",
                  (json_int_t)machine->log_limit, "gpus", "containers");
    json_auto_t *unused_gpus = json_deep_copy(gpus);
    TREE_EACH_MEMBER (resource, names, unused_gpus)
        json_array_extend(tree_get(plan, "gpus"), names);
    tree_set(plan, json_incref(machine->account), "account");
    tree_set_string(plan, clock_boot_id(), "boot");
    struct planner planner = {.machine = machine,
                              .source = {bound, allocatable, copies, EXPANSION_LIMIT},
                              .plan = plan,
                              .gpus = unused_gpus};
    return add_containers(&planner, spec, error) < 0 ? NULL : TAKE(plan);
}
