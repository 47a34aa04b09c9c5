#include "adapters/submit.h"

#include <inttypes.h>
#include <string.h>

#include "adapters/kind.h"
#include "adapters/kinds/kubeflow/kubeflow.h"
#include "adapters/kinds/kubeflow/torchrun.h"
#include "adapters/overrides.h"
#include "adapters/paths.h"
#include "adapters/shipped_files.h"
#include "common/base/text.h"
#include "common/kube/quantity.h"
#include "common/model/marks.h"

json_t *submit_new_job(void)
{
    /* The operator's own default would restart a crashing script for ever. */
    return json_pack("{s:s, s:s, s:{s:s}, s:{s:{s:{s:i, s:s}}}}", "apiVersion",
                     pytorch_job_adapter.kind.api_version, "kind", pytorch_job_adapter.kind.kind,
                     "metadata", "generateName", "job-", "spec", "pytorchReplicaSpecs", "Master",
                     "replicas", 1, "restartPolicy", "Never");
}

static int check_amount(const char *flag, const char *resource, const char *text,
                        struct error *error)
{
    int64_t amount;
    if (text && quantity_parse_text(resource, text, &amount, error) < 0)
        return error_wrap(error, "%s", flag);
    return 0;
}

static int check_flags(const struct submit_flags *flags, struct error *error)
{
    int64_t gpus;
    if (flags->nodes < 0 || flags->nodes > POD_LIMIT)
        return error_field(error, "--nodes", "must be from 1 to %d", POD_LIMIT);
    if (flags->gpus && (!text_to_integer(flags->gpus, &gpus) || gpus < 0))
        return error_field(error, "--gpus", "must be a whole number, not \"%s\"", flags->gpus);
    if (check_amount("--cpu", "cpu", flags->cpu, error) < 0 ||
        check_amount("--memory", "memory", flags->memory, error) < 0 ||
        (flags->queue && name_check(NAME_LABEL_VALUE, flags->queue, "--queue", error) < 0))
        return -1;
    return flags->priority ? name_check(NAME_LABEL_VALUE, flags->priority, "--priority", error) : 0;
}

/* Sets the request, and moves a limit along with it. A device needs both. */
static void patch_resource(json_t *patch, const json_t *container, const char *resource,
                           const char *text)
{
    if (!text)
        return;
    json_auto_t *value = json_string(text);
    json_t *amount = quantity_amount(resource, value) > 0 ? value : json_null();
    tree_set(patch, json_incref(amount), "resources", "requests", resource);
    if (strchr(resource, '/') || tree_get(container, "resources", "limits", resource))
        tree_set(patch, json_incref(amount), "resources", "limits", resource);
}

/* The make of GPU that the manifest asks for, if it asks. */
static const char *gpu_resource(const json_t *container)
{
    TREE_EACH_MEMBER (side, amounts, tree_get(container, "resources"))
        TREE_EACH_MEMBER (resource, unused, amounts)
            if (text_ends_with(resource, "/gpu"))
                return resource;
    return "nvidia.com/gpu";
}

static json_t *ensure_main_container(const struct pod_set *set)
{
    if (!pod_set_main_container(set))
        json_array_append_new(path_ensure_array(tree_ensure(set->template, "spec"), "containers"),
                              json_object());
    json_t *container = pod_set_main_container(set);
    if (!tree_get(container, "name"))
        tree_set_string(container, set->main_container ? set->main_container : "main", "name");
    return container;
}

static int apply_to_set(const struct pod_set *set, const void *context, struct error *error)
{
    const struct submit_flags *flags = context;
    if (set->part == POD_SET_HELPER || !json_is_object(set->template))
        return 0;
    const json_t *container = ensure_main_container(set);
    json_t *patch = json_pack("{s:s}", "name", tree_string(container, "name"));
    json_auto_t *overrides =
        json_pack("[{s:{s:{s:[o]}}}]", "template", "spec", "containers", patch);
    tree_set_string(patch, flags->image, "image");
    TREE_EACH_MEMBER (name, value, flags->environment)
        json_array_append_new(path_ensure_array(patch, "env"),
                              json_pack("{s:s, s:O}", "name", name, "value", value));
    /* With the same command, an earlier stage would do the work a second time. */
    if (json_array_size(flags->command) > 0 && !set->is_awaited) {
        tree_set(patch, json_deep_copy(flags->command), "command");
        tree_set(patch, json_null(), "args");
    }
    if (set->part == POD_SET_NODES) {
        patch_resource(patch, container, "cpu", flags->cpu);
        patch_resource(patch, container, "memory", flags->memory);
        patch_resource(patch, container, gpu_resource(container), flags->gpus);
    }
    return overrides_apply(set, overrides, OVERRIDE_ADD, error);
}

/* The words as one line for a POSIX shell. */
static json_t *quote_command(const json_t *command)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./:,+@%";
    SCOPED(buffer_release) struct buffer line = {0};
    TREE_EACH_ITEM (item, command) {
        const char *word = tree_as_string(item);
        const char *quote = *word && !word[strspn(word, plain)] ? "" : "'";
        buffer_format(&line, "%s%s", item_index ? " " : "", quote);
        for (; *word; word++)
            buffer_append(&line, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
        buffer_append_text(&line, quote);
    }
    return tree_new_string(buffer_text(&line));
}

static int apply_to_pods(const struct adapter *adapter, json_t *job,
                         const struct submit_flags *flags, struct error *error)
{
    if (adapter->operations->edit_settings)
        return adapter->operations->edit_settings(job, apply_to_set, flags, error);
    struct pod_sets sets = {0};
    adapter->operations->pod_sets(adapter, job, &sets);
    /* Where something else starts the work, the nodes keep the command that they have. */
    struct submit_flags for_nodes = *flags;
    if (adapter->entrypoint || sets.items[0].part == POD_SET_LAUNCHER)
        for_nodes.command = NULL;
    if (adapter->entrypoint && json_array_size(flags->command) > 0)
        path_set(job, adapter->entrypoint, quote_command(flags->command));
    POD_SETS_EACH (set, &sets)
        if (apply_to_set(set, set->part == POD_SET_LAUNCHER ? flags : &for_nodes, error) < 0)
            return -1;
    return 0;
}

int submit_apply_flags(const struct adapter *adapter, json_t *job, const struct submit_flags *flags,
                       struct error *error)
{
    if (check_flags(flags, error) < 0)
        return -1;
    if (flags->name) {
        tree_set_string(job, flags->name, "metadata", "name");
        tree_remove(job, "metadata", "generateName");
    }
    if (flags->queue)
        tree_set_string(job, flags->queue, "metadata", "labels", LABEL_QUEUE);
    if (flags->priority)
        tree_set_string(job, flags->priority, "metadata", "labels", LABEL_PRIORITY_CLASS);
    if (flags->expected_time)
        tree_set_string(job, flags->expected_time, "metadata", "annotations",
                        ANNOTATION_EXPECTED_RUN_TIME);
    if (flags->time_limit)
        tree_set(job, json_sprintf("%lld", (long long)flags->time_limit), "metadata", "labels",
                 LABEL_MAX_EXECUTION_TIME);
    if (shipped_files_add(job, flags->files, error) < 0)
        return error_wrap(error, "--file");
    /* With nothing to put in them, made-up parts would only hide what the manifest lacks. */
    if (!flags->nodes && !flags->image && !flags->gpus && !flags->cpu && !flags->memory &&
        json_object_size(flags->environment) == 0 && json_array_size(flags->command) == 0)
        return 0;
    if (adapter->operations->scale(adapter, job, flags->nodes, error) < 0)
        return error_wrap(error, "--nodes");
    if (apply_to_pods(adapter, job, flags, error) < 0)
        return -1;
    if (flags->cpu && adapter == &pytorch_job_adapter) {
        struct pod_sets sets = {0};
        adapter->operations->pod_sets(adapter, job, &sets);
        torchrun_limit_pytorch_job(job, &sets);
    }
    return 0;
}

int submit_apply_defaults(const struct adapter *adapter, json_t *job, const json_t *objects,
                          struct error *error)
{
    TREE_EACH_ITEM (defaults, objects) {
        if (!text_equal(tree_string(defaults, "kind"), "JobDefaults"))
            continue;
        static const char *const marks[] = {"labels", "annotations"};
        for (size_t index = 0; index < COUNT_OF(marks); index++)
            TREE_EACH_MEMBER (key, value, tree_get(defaults, "spec", marks[index]))
                if (!tree_get(job, "metadata", marks[index], key))
                    tree_set(job, json_deep_copy(value), "metadata", marks[index], key);
    }
    /* A kind that renders has no templates yet, and takes their defaults from `related`. */
    struct pod_sets sets = {0};
    if (!adapter->operations->render)
        adapter->operations->pod_sets(adapter, job, &sets);
    return overrides_apply_defaults(&sets, objects, error);
}
