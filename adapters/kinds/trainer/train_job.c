/* TrainJob. Its mirror names a runtime of its own, in which all overrides have been applied. So the
 * worker runs what was charged, whichever runtimes and generation of Trainer it has. */
#include "adapters/kinds/trainer/train_job.h"

#include <stdlib.h>
#include <string.h>

#include "adapters/comparison.h"
#include "adapters/kinds/job_set/job_set.h"
#include "adapters/paths.h"
#include "adapters/pod_template.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "common/model/marks.h"

enum {
    /* An object's annotations may hold 256 KiB in all, and the placement needs some. */
    LARGEST_RUNTIME = 200 * 1024,
    /* A runtime's name may have 63 characters. */
    NAME_PART = 26,
    ATTEMPT_PART = 36,
};

static size_t related_keys(const json_t *job, struct related_key *keys)
{
    const char *kind = train_job_runtime_kind(job);
    const char *namespace = tree_string(job, "metadata", "namespace");
    keys[0] = (struct related_key){train_job_adapter.kind.api_version, kind,
                                   text_equal(kind, "TrainingRuntime") ? namespace : NULL,
                                   tree_string(job, "spec", "runtimeRef", "name")};
    keys[1] = (struct related_key){"ferry.dev/v1", "JobDefaults", .namespace = namespace};
    return 2;
}

static void write_defaults(const struct adapter *adapter, json_t *spec)
{
    (void)adapter;
    comparison_fill(spec, "{\"managedBy\":\"" TRAINER_GROUP "/trainjob-controller\","
                          "\"runtimeRef\":{\"apiGroup\":\"" TRAINER_GROUP "\","
                          "\"kind\":\"ClusterTrainingRuntime\"}}");
    /* Trainer's webhook dates each patch. */
    TREE_EACH_ITEM (patch, tree_get(spec, "runtimePatches"))
        tree_remove(patch, "time");
}

static void list_made_objects(const struct adapter *adapter, const json_t *runtime,
                              const char *name, struct references *references)
{
    (void)adapter;
    job_set_list_claims(tree_get(runtime, "spec", "template", "spec"), name, references);
    if (tree_get(runtime, "spec", "mlPolicy", "mpi")) {
        references_note_made(references, "Secret", "%s-mpi-ssh-auth", name);
        references_note_made(references, "ConfigMap", "%s-mpi-hostfile", name);
    }
    if (tree_get(runtime, "spec", "mlPolicy", "flux")) {
        references_note_made(references, "Secret", "%s-flux-curve", name);
        references_note_made(references, "ConfigMap", "%s-flux-entrypoint", name);
    }
}

static int scale(const struct adapter *adapter, json_t *job, int64_t nodes, struct error *error)
{
    (void)adapter;
    (void)error;
    if (nodes > 0)
        tree_set(job, json_integer(nodes), "spec", "trainer", "numNodes");
    return 0;
}

static void move_member(json_t *to, const char *new_key, json_t *from, const char *key)
{
    json_t *value = json_incref(tree_get(from, key));
    tree_remove(from, key);
    tree_set(to, value, new_key);
}

/* `trainer` is much like a container, so it is edited as one. */
static int edit_settings(json_t *job,
                         int (*edit)(const struct pod_set *set, const void *context,
                                     struct error *error),
                         const void *context, struct error *error)
{
    json_t *trainer = tree_ensure(job, "spec", "trainer");
    move_member(trainer, "resources", trainer, "resourcesPerNode");
    json_auto_t *template =
        json_pack("{s:{s:[o*]}}", "spec", "containers", json_deep_copy(trainer));
    const struct pod_set set = {.path = "spec.trainer", .template = template};
    int result = edit(&set, context, error);
    trainer = pod_set_main_container(&set);
    tree_remove(trainer, "name");
    move_member(trainer, "resourcesPerNode", trainer, "resources");
    /* Without this, the runtime's own arguments would follow the new command. */
    if (tree_get(trainer, "command") && !tree_get(trainer, "args") &&
        !tree_equal(tree_get(trainer, "command"), tree_get(job, "spec", "trainer", "command")))
        tree_set(trainer, json_array(), "args");
    tree_set(job, json_incref(trainer), "spec", "trainer");
    return result;
}

/* Leaves in the mirror only what the controller's plug-ins read from the job itself. */
static void trim_settings(json_t *spec, const json_t *runtime, const struct pod_sets *sets)
{
    static const char *const applied[] = {"podSpecOverrides", "podTemplateOverrides",
                                          "runtimePatches", "labels", "annotations"};
    for (size_t index = 0; index < COUNT_OF(applied); index++)
        tree_remove(spec, applied[index]);
    TREE_EACH_MEMBER (source, settings, tree_get(spec, "initializer")) {
        tree_remove(settings, "env");
        tree_remove(settings, "secretRef");
    }
    json_t *trainer = tree_get(spec, "trainer");
    tree_remove(trainer, "image");
    tree_remove(trainer, "env");
    /* It is the default, and the third generation takes only a number. */
    if (text_equal(tree_string(trainer, "numProcPerNode"), "auto"))
        tree_remove(trainer, "numProcPerNode");
    const struct pod_set *nodes = train_runtime_find_step(sets, "trainer");
    /* Given in full, these mean the same whether the worker merges or replaces them. */
    if (nodes && !tree_get(runtime, "spec", "mlPolicy", "mpi") &&
        tree_get(trainer, "resourcesPerNode"))
        tree_set(trainer, json_deep_copy(tree_get(pod_set_main_container(nodes), "resources")),
                 "resourcesPerNode");
    else
        tree_remove(trainer, "resourcesPerNode");
}

/* Trainer reads a TorchTune model from a runtime's name, which must then have exactly three fields,
 * as in torchtune-llama3.2-1b. So the last two of such a name are kept, after one that is unique.
 */
static json_t *name_companion(const struct mirror_draft *draft)
{
    const char *original = tree_string(draft->origin, "spec", "runtimeRef", "name");
    const char *last = strrchr(original, '-');
    const char *model = last ? memrchr(original, '-', (size_t)(last - original)) : NULL;
    SCOPED_FREE char *name =
        model ? text_format("r%.*s%s", ATTEMPT_PART, draft->stamp->attempt, model) : NULL;
    if (name && strlen(name) <= NAME_LABEL_LIMIT)
        return json_string(name);
    return json_sprintf("%.*s-%.*s", NAME_PART, tree_string(draft->mirror, "metadata", "name"),
                        ATTEMPT_PART, draft->stamp->attempt);
}

static json_t *make_companion(const struct mirror_draft *draft)
{
    const json_t *metadata = tree_get(draft->mirror, "metadata");
    json_t *runtime =
        json_pack("{s:s, s:s, s:{s:o, s:s}, s:O}", "apiVersion", train_job_adapter.kind.api_version,
                  "kind", "TrainingRuntime", "metadata", "name", name_companion(draft), "namespace",
                  tree_string(metadata, "namespace"), "spec", tree_get(draft->workload, "spec"));
    static const char *const stamp[] = {LABEL_ATTEMPT, LABEL_ORIGIN_UID, LABEL_MANAGER};
    for (size_t index = 0; index < COUNT_OF(stamp); index++)
        tree_set_string(runtime, tree_string(metadata, "labels", stamp[index]), "metadata",
                        "labels", stamp[index]);
    json_t *job_set = tree_get(runtime, "spec", "template");
    tree_remove(job_set, "metadata", "labels", LABEL_QUEUE);
    tree_remove(job_set, "spec", "ttlSecondsAfterFinished");
    tree_remove(job_set, "spec", "managedBy");
    tree_remove(job_set, "spec", "suspend");
    POD_SETS_EACH (set, draft->sets)
        tree_remove(set->holder, "template", "spec", "ttlSecondsAfterFinished");
    return runtime;
}

static int finish_mirror(const struct adapter *adapter, const struct mirror_draft *draft,
                         struct error *error)
{
    (void)adapter;
    json_auto_t *runtime = make_companion(draft);
    SCOPED_FREE char *text = tree_dump(runtime);
    if (strlen(text) > LARGEST_RUNTIME)
        return error_set(error, ERROR_INVALID, "the rendered runtime is larger than %d KiB",
                         LARGEST_RUNTIME / 1024);
    tree_set_string(draft->mirror, text, "metadata", "annotations", ANNOTATION_RUNTIME);
    json_t *spec = tree_get(draft->mirror, "spec");
    trim_settings(spec, runtime, draft->sets);
    tree_set(spec,
             json_pack("{s:s, s:s, s:s}", "apiGroup", TRAINER_GROUP, "kind", "TrainingRuntime",
                       "name", tree_string(runtime, "metadata", "name")),
             "runtimeRef");
    return 0;
}

static void companions(const json_t *mirror, json_t *list)
{
    json_t *runtime = train_runtime_of_mirror(mirror);
    if (runtime)
        json_array_append_new(
            list, json_pack("{s:s, s:o}", "plural", "trainingruntimes", "object", runtime));
}

struct pod_set_progress {
    bool waits;
    bool runs;
    bool has_succeeded;
};

static void note_progress(struct map *by_pod_set, const struct pod_status *pod)
{
    const char *name = pod->pod_set ? pod->pod_set : "";
    struct pod_set_progress *progress = map_get(by_pod_set, name);
    if (!progress) {
        progress = memory_allocate(sizeof *progress);
        progress->has_succeeded = true;
        map_put(by_pod_set, name, progress);
    }
    progress->waits |= !pod->terminating && pod->phase == POD_PENDING;
    progress->runs |= !pod->terminating && pod->phase == POD_RUNNING;
    progress->has_succeeded &= !pod->terminating && pod->phase == POD_SUCCEEDED;
}

/* Trainer 2.0 writes no jobsStatus. Each pod set counts as one Job, as a runtime's steps do. */
static json_t *status_from_pods(const json_t *status, const struct pod_list *pods)
{
    if (json_array_size(tree_get(status, "jobsStatus")) > 0 || pods->count == 0)
        return NULL;
    struct map *by_pod_set = map_create();
    for (size_t index = 0; index < pods->count; index++)
        note_progress(by_pod_set, &pods->items[index]);
    json_t *completed = json_is_object(status) ? json_deep_copy(status) : json_object();
    MAP_EACH (struct pod_set_progress, set, by_pod_set)
        json_array_append_new(path_ensure_array(completed, "jobsStatus"),
                              json_pack("{s:s, s:i, s:i, s:i, s:i, s:i}", "name", set_cursor.key,
                                        "active", set->waits || set->runs, "ready",
                                        set->runs && !set->waits, "succeeded", set->has_succeeded,
                                        "failed", 0, "suspended", 0));
    map_destroy(by_pod_set, free);
    return completed;
}

/* Kubeflow's SDK takes a TrainJob for running only if it has no condition at all, like one that was
 * never suspended. But the schema allows no empty status, so the condition stays until Jobs show.
 */
static void translate(const struct adapter *adapter, const json_t *origin,
                      const struct adapter_view *view, json_t *status)
{
    job_set_translate(adapter, origin, view, status);
    if (!status_is_suspended(view) && json_array_size(tree_get(status, "jobsStatus")) > 0)
        status_remove_condition(status, "Suspended");
}

static json_t *read_job_set(const json_t *mirror)
{
    json_auto_t *runtime = train_runtime_of_mirror(mirror);
    return json_incref(tree_get(runtime, "spec", "template", "spec"));
}

static void write_job_set(json_t *mirror, json_t *spec)
{
    json_auto_t *runtime = train_runtime_of_mirror(mirror);
    tree_set(runtime, json_incref(spec), "spec", "template", "spec");
    SCOPED_FREE char *text = tree_dump(runtime);
    tree_set_string(mirror, text, "metadata", "annotations", ANNOTATION_RUNTIME);
}

static void count_pods(const struct adapter *adapter, const json_t *mirror, enum job_state state,
                       json_t *status)
{
    json_auto_t *spec = read_job_set(mirror);
    job_set_count_jobs(adapter, spec, state, status);
}

static const struct adapter_kind *job_set_kind(const json_t *mirror)
{
    (void)mirror;
    return &job_set_adapter.kind;
}

static const struct adapter_operations operations = {
    .validate = train_job_validate,
    .pod_sets = train_runtime_list_pod_sets,
    .label_pods = job_set_label_pods,
    .scale = scale,
    .observe = job_set_observe,
    .translate = translate,
    .write_defaults = write_defaults,
    .made_objects = list_made_objects,
    .status_from_pods = status_from_pods,
    .count_pods = count_pods,
    .render = train_runtime_render,
    .edit_settings = edit_settings,
    .related_keys = related_keys,
    .finish_mirror = finish_mirror,
    .read_job_set = read_job_set,
    .write_job_set = write_job_set,
    .companions = companions,
    .namesake = job_set_kind,
    .pods_wanted = job_set_pods_wanted,
};

static const struct job_set_dialect dialect = {"jobsStatus", "Complete"};

const struct adapter train_job_adapter = {
    ADAPTER_KIND(TRAINER_GROUP, TRAINER_VERSION, "TrainJob", "trainjobs", "trainjob", false),
    &operations,
    &dialect,
    .suspend = "spec.suspend",
    .managed_by = "spec.managedBy",
    .deadline = "spec.activeDeadlineSeconds",
};
