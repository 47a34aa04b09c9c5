/* Rendering a TrainJob into its runtime, as the Trainer controller does. */
#include <string.h>
#include <sys/param.h>

#include "adapters/kinds/job_set/job_set.h"
#include "adapters/kinds/trainer/train_job.h"
#include "adapters/overrides.h"
#include "adapters/paths.h"
#include "adapters/pod_template.h"
#include "common/base/text.h"

const char *train_job_runtime_kind(const json_t *job)
{
    const char *kind = tree_string(job, "spec", "runtimeRef", "kind");
    return *kind ? kind : "ClusterTrainingRuntime";
}

json_t *train_runtime_of_mirror(const json_t *mirror)
{
    const char *text = tree_string(mirror, "metadata", "annotations", ANNOTATION_RUNTIME);
    struct error ignored;
    json_auto_t *runtime = tree_parse_foreign(text, strlen(text), &ignored);
    bool is_its_own = text_equal(tree_string(runtime, "metadata", "name"),
                                 tree_string(mirror, "spec", "runtimeRef", "name"));
    return is_its_own ? TAKE(runtime) : NULL;
}

static const char *step_of(const struct pod_set *set)
{
    return tree_string(set->holder, "template", "metadata", "labels", TRAINER_STEP);
}

void train_runtime_list_pod_sets(const struct adapter *adapter, const json_t *runtime,
                                 struct pod_sets *sets)
{
    (void)adapter;
    job_set_list_pod_sets(tree_get(runtime, "spec", "template", "spec"), "spec.template.spec",
                          sets);
    POD_SETS_EACH (set, sets) {
        bool is_initializer = text_ends_with(step_of(set), "-initializer");
        set->main_container = is_initializer ? step_of(set) : TRAINER_CONTAINER;
        set->part = is_initializer ? POD_SET_HELPER : POD_SET_NODES;
        /* The status may be worked out from the pods so far, which is sure only for a lone pod. */
        if (set->count != 1 || tree_integer(set->holder, 1, "template", "spec", "completions") != 1)
            set->completions = 0;
    }
}

const struct pod_set *train_runtime_find_step(const struct pod_sets *sets, const char *step)
{
    POD_SETS_EACH (set, sets)
        if (text_equal(step_of(set), step))
            return set;
    return NULL;
}

static const struct pod_set *find_set(const struct pod_sets *sets, const char *name)
{
    POD_SETS_EACH (set, sets)
        if (text_equal(set->name, name))
            return set;
    return NULL;
}

static json_t *find_container(const struct pod_set *set, const char *list, const char *name)
{
    return set ? tree_find(tree_get(set->template, "spec", list), "name", name) : NULL;
}

/* `source` has labels and annotations, for the metadata of `object`. */
static void merge_marks(json_t *object, const json_t *source)
{
    static const char *const marks[] = {"labels", "annotations"};
    for (size_t index = 0; index < COUNT_OF(marks); index++)
        TREE_EACH_MEMBER (key, value, tree_get(source, marks[index]))
            tree_set(object, json_deep_copy(value), "metadata", marks[index], key);
}

static int apply_override(const struct pod_sets *sets, json_t *override, struct error *error)
{
    const char *path = tree_string(override, "path");
    const char *target = tree_as_string(json_array_get(tree_get(override, "podSets"), 0));
    const struct pod_set *set = find_set(sets, target);
    if (!set)
        return error_field(error, path, "the runtime has no job \"%s\"", target);
    static const char *const lists[] = {"initContainers", "containers"};
    for (size_t index = 0; index < COUNT_OF(lists); index++)
        TREE_EACH_ITEM (container, tree_get(override, "template", "spec", lists[index]))
            if (!find_container(set, lists[index], tree_string(container, "name")))
                return error_field(error, path, "the runtime's job %s has no \"%s\" among its %s",
                                   target, tree_string(container, "name"), lists[index]);
    merge_marks(tree_get(set->holder, "template"), tree_get(override, "jobMetadata"));
    json_auto_t *alone = json_pack("[O]", override);
    return overrides_apply(set, alone, OVERRIDE_MERGE, error);
}

static int apply_overrides(const json_t *job, json_t *runtime, const struct pod_sets *sets,
                           struct error *error)
{
    json_t *job_set = tree_get(runtime, "spec", "template");
    merge_marks(job_set, tree_get(job, "spec"));
    TREE_EACH_ITEM (patch, tree_get(job, "spec", "runtimePatches"))
        merge_marks(job_set, tree_get(patch, "trainingRuntimeSpec", "template", "metadata"));
    json_auto_t *overrides = train_job_overrides(job);
    TREE_EACH_ITEM (override, overrides)
        if (apply_override(sets, override, error) < 0)
            return -1;
    return 0;
}

static int apply_initializer(const json_t *job, const struct pod_sets *sets, const char *source,
                             struct error *error)
{
    const json_t *settings = tree_get(job, "spec", "initializer", source);
    SCOPED_FREE char *step = text_format("%s-initializer", source);
    json_t *container = find_container(train_runtime_find_step(sets, step), "containers", step);
    if (!settings)
        return 0;
    if (!container)
        return error_field(error, "spec.initializer", "the runtime has no job and container %s",
                           step);
    if (tree_get(settings, "storageUri"))
        pod_template_set_variable(container, "STORAGE_URI", "%s",
                                  tree_string(settings, "storageUri"));
    TREE_EACH_ITEM (variable, tree_get(settings, "env"))
        pod_template_put_variable(container, variable);
    if (tree_get(settings, "secretRef"))
        json_array_append_new(
            path_ensure_array(container, "envFrom"),
            json_pack("{s:o}", "secretRef", json_deep_copy(tree_get(settings, "secretRef"))));
    return 0;
}

static void set_node_count(const struct pod_set *set, int64_t count)
{
    json_t *spec = tree_get(set->holder, "template", "spec");
    tree_set(spec, json_integer(count), "parallelism");
    tree_set(spec, json_integer(count), "completions");
}

/* The first two generations replace a node's resources, and the third merges them. A job that could
 * be of any counts as the third. */
static void configure_node(const json_t *job, json_t *container)
{
    const json_t *spec = tree_get(job, "spec");
    const json_t *resources = tree_get(spec, "trainer", "resourcesPerNode");
    if (resources && (tree_get(spec, "podSpecOverrides") || tree_get(spec, "podTemplateOverrides")))
        tree_remove(container, "resources");
    json_auto_t *copy = json_deep_copy(resources);
    if (copy)
        json_object_update_recursive(tree_ensure(container, "resources"), copy);
    TREE_EACH_ITEM (variable, tree_get(spec, "trainer", "env"))
        pod_template_put_variable(container, variable);
}

static int check_reserved_variables(const json_t *trainer, struct error *error)
{
    static const char *const reserved[] = {"PET_NNODES", "PET_NODE_RANK", "PET_MASTER_ADDR",
                                           "PET_MASTER_PORT", "PET_NPROC_PER_NODE"};
    for (size_t index = 0; index < COUNT_OF(reserved); index++)
        if (tree_find(tree_get(trainer, "env"), "name", reserved[index]))
            return error_field(error, "spec.trainer.env", "must not set %s, which the runtime sets",
                               reserved[index]);
    return 0;
}

/* Under MPI the trainer step is the launcher, and the nodes are the job named like the container.
 */
static void apply_mpi(const json_t *job, const json_t *policy, const struct pod_sets *sets)
{
    const struct pod_set *nodes = find_set(sets, TRAINER_CONTAINER);
    bool launcher_is_node = tree_is_true(policy, "mpi", "runLauncherAsNode");
    int64_t count = tree_integer(job, 0, "spec", "trainer", "numNodes");
    if (nodes && count > 0)
        set_node_count(nodes, MAX(1, count - launcher_is_node));
    json_t *container = find_container(nodes, "containers", TRAINER_CONTAINER);
    if (container && launcher_is_node)
        configure_node(job, container);
}

static void replace_program(const json_t *trainer, const json_t *policy, json_t *container)
{
    /* For TorchTune, the worker's Trainer builds the command, with paths that it reads from the
     * runtime's own. */
    json_auto_t *tune = json_pack("[s, s]", "tune", "run");
    bool tunes = tree_get(policy, "torch") && tree_equal(tree_get(trainer, "command"), tune);
    for (const char *const *key = TREE_PATH("image", "command", "args"); *key; key++)
        if (tree_get(trainer, *key) && !(tunes && text_equal(*key, "command")))
            tree_set(container, json_deep_copy(tree_get(trainer, *key)), *key);
}

static int apply_trainer(const json_t *job, json_t *policy, const struct pod_sets *sets,
                         struct error *error)
{
    const json_t *trainer = tree_get(job, "spec", "trainer");
    const struct pod_set *set = train_runtime_find_step(sets, "trainer");
    json_t *container = find_container(set, "containers", TRAINER_CONTAINER);
    if (trainer && !container)
        return error_field(error, "spec.trainer",
                           "the runtime has no job labelled %s=trainer with a container named %s",
                           TRAINER_STEP, TRAINER_CONTAINER);
    if (!container)
        return 0;
    if (tree_get(policy, "torch") && check_reserved_variables(trainer, error) < 0)
        return -1;
    /* The mirror says "auto" by saying nothing, so the runtime must not say otherwise. */
    if (text_equal(tree_string(trainer, "numProcPerNode"), "auto"))
        tree_remove(tree_get(policy, "torch"), "numProcPerNode");
    int64_t count = policy ? tree_integer(policy, 1, "numNodes") : set->count;
    bool is_mpi = tree_get(policy, "mpi");
    set_node_count(set, is_mpi ? count : tree_integer(trainer, count, "numNodes"));
    if (is_mpi)
        apply_mpi(job, policy, sets);
    replace_program(trainer, policy, container);
    configure_node(job, container);
    return pod_template_check_resources(tree_get(container, "resources"),
                                        "spec.trainer.resourcesPerNode", NULL, error);
}

static json_t *find_runtime(const json_t *job, const json_t *related, struct error *error)
{
    const char *kind = train_job_runtime_kind(job);
    const char *name = tree_string(job, "spec", "runtimeRef", "name");
    TREE_EACH_ITEM (object, related)
        if (text_equal(tree_string(object, "kind"), kind) &&
            text_equal(tree_string(object, "metadata", "name"), name))
            return json_deep_copy(object);
    error_set(error, ERROR_NOT_FOUND, "spec.runtimeRef: there is no %s \"%s\"", kind, name);
    return NULL;
}

json_t *train_runtime_render(const json_t *job, const json_t *related, struct error *error)
{
    json_t *carried = related ? NULL : train_runtime_of_mirror(job);
    if (carried)
        return carried;
    json_auto_t *runtime = find_runtime(job, related, error);
    if (!runtime)
        return NULL;
    struct pod_sets sets = {0};
    train_runtime_list_pod_sets(NULL, runtime, &sets);
    /* Overrides may replace the labels that name the steps, so the sets are listed again. */
    if (apply_overrides(job, runtime, &sets, error) < 0)
        return NULL;
    sets.count = 0;
    train_runtime_list_pod_sets(NULL, runtime, &sets);
    if (apply_initializer(job, &sets, "dataset", error) < 0 ||
        apply_initializer(job, &sets, "model", error) < 0 ||
        apply_trainer(job, tree_get(runtime, "spec", "mlPolicy"), &sets, error) < 0 ||
        overrides_apply_defaults(&sets, related, error) < 0)
        return NULL;
    if (job_set_check_pod_sets(&sets, tree_string(job, "metadata", "name"), NULL, error) < 0) {
        error_wrap(error, "with %s %s", train_job_runtime_kind(job),
                   tree_string(runtime, "metadata", "name"));
        return NULL;
    }
    return TAKE(runtime);
}
