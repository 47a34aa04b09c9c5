#include "cli/batch.h"

#include <string.h>

#include "cli/command.h"
#include "cli/kinds.h"
#include "cli/terminal.h"
#include "common/base/text.h"
#include "common/model/marks.h"

/* kubectl keeps the same record, so either tool can take over from the other. */
#define LAST_APPLIED "kubectl.kubernetes.io/last-applied-configuration"

enum stage {
    STAGE_NAMESPACES,
    STAGE_SETTINGS,
    STAGE_JOBS
};

struct batch {
    struct client *client;
    const struct batch_options *options;
    json_t *places;         /* where each object was first seen */
    json_t *new_namespaces; /* those that this batch will create */
};

struct outcome {
    json_t *object;
    json_t *warnings;
    const char *verb;
};

static void outcome_release(struct outcome *outcome)
{
    json_decref(outcome->object);
    json_decref(outcome->warnings);
}

static void add_removals(json_t *patch, const json_t *previous)
{
    TREE_EACH_MEMBER (key, old, previous) {
        json_t *wanted = json_object_get(patch, key);
        /* Others may have added to a map of labels that the manifest no longer has. */
        if (!wanted && (text_equal(key, "labels") || text_equal(key, "annotations")))
            wanted = tree_ensure(patch, key);
        if (!wanted)
            json_object_set_new(patch, key, json_null());
        else if (json_is_object(wanted))
            add_removals(wanted, old);
    }
}

json_t *batch_make_patch(const json_t *previous, const json_t *desired)
{
    json_t *patch = json_deep_copy(desired);
    add_removals(patch, previous);
    return patch;
}

/* A copy without what the server fills in, so that the output of "get" can be used again. */
static json_t *copy_intent(const json_t *object)
{
    static const char *const generated[] = {"uid", "resourceVersion", "creationTimestamp",
                                            "generation", "managedFields"};
    static const char *const recorded[] = {LAST_APPLIED, ANNOTATIONS_OF_MANAGER,
                                           ANNOTATIONS_OF_CLUSTER};
    json_t *copy = json_deep_copy(object);
    tree_remove(copy, "status");
    for (size_t i = 0; i < COUNT_OF(generated); i++)
        tree_remove(copy, "metadata", generated[i]);
    for (size_t i = 0; i < COUNT_OF(recorded); i++)
        tree_remove(copy, "metadata", "annotations", recorded[i]);
    const json_t *annotations = tree_get(copy, "metadata", "annotations");
    if (json_is_null(annotations) || (json_is_object(annotations) && !tree_first_key(annotations)))
        tree_remove(copy, "metadata", "annotations");
    return copy;
}

static int send_write(const struct batch *batch, const char *method, const char *path,
                      const json_t *body, bool is_dry_run, struct outcome *outcome,
                      struct error *error)
{
    const char *validate = batch->options->validate;
    SCOPED(buffer_release) struct buffer query = {0};
    buffer_append_text(&query, path);
    kube_path_query(&query, "fieldManager", "ferry");
    kube_path_query(&query, "fieldValidation",
                    text_equal(validate, "warn")     ? "Warn"
                    : text_equal(validate, "ignore") ? "Ignore"
                                                     : "Strict");
    kube_path_query(&query, "dryRun", is_dry_run ? "All" : NULL);
    const struct kube_request request = {.method = method, .path = query.bytes, .body = body};
    outcome->object = client_call(batch->client, &request, &outcome->warnings, error);
    return outcome->object ? 0 : -1;
}

static int create_object(const struct batch *batch, const struct kind *kind, const json_t *desired,
                         bool is_dry_run, struct outcome *outcome, struct error *error)
{
    SCOPED_FREE char *path = kind_path(kind, tree_string(desired, "metadata", "namespace"), NULL);
    outcome->verb = "created";
    return send_write(batch, "POST", path, desired, is_dry_run, outcome, error);
}

/* Not even a dry run can write to a namespace that is yet to be made, so it uses another. */
static int rehearse_elsewhere(const struct batch *batch, const struct kind *kind, json_t *desired,
                              struct outcome *outcome, struct error *error)
{
    json_auto_t *stand_in = json_deep_copy(desired);
    tree_set_string(stand_in, "default", "metadata", "namespace");
    if (create_object(batch, kind, stand_in, true, outcome, error) < 0 &&
        error->kind != ERROR_ALREADY_EXISTS)
        return -1;
    json_decref(outcome->object);
    outcome->object = json_incref(desired);
    return 0;
}

static int apply_object(const struct batch *batch, const struct kind *kind, json_t *desired,
                        bool is_dry_run, struct outcome *outcome, struct error *error)
{
    const json_t *annotations = tree_get(desired, "metadata", "annotations");
    if (annotations && !json_is_object(annotations))
        return error_field(error, "metadata.annotations", "must be an object");
    SCOPED_FREE char *record = tree_dump_canonical(desired);
    SCOPED_FREE char *line = text_format("%s\n", record);
    tree_set_string(desired, line, "metadata", "annotations", LAST_APPLIED);

    SCOPED_FREE char *path = kind_path(kind, tree_string(desired, "metadata", "namespace"),
                                       tree_string(desired, "metadata", "name"));
    json_auto_t *live = client_get(batch->client, path, error);
    if (!live && error->kind != ERROR_NOT_FOUND)
        return -1;
    if (!live)
        return create_object(batch, kind, desired, is_dry_run, outcome, error);

    const char *last = tree_string(live, "metadata", "annotations", LAST_APPLIED);
    json_auto_t *recorded = json_loads(last, 0, NULL);
    json_auto_t *previous = copy_intent(recorded);
    json_auto_t *patch = batch_make_patch(previous, desired);
    if (send_write(batch, "PATCH", path, patch, is_dry_run, outcome, error) < 0)
        return -1;
    json_auto_t *before = copy_intent(live);
    json_auto_t *after = copy_intent(outcome->object);
    outcome->verb = json_equal(before, after) ? "unchanged" : "configured";
    return 0;
}

static int write_object(const struct batch *batch, const struct kind *kind, const json_t *object,
                        bool is_dry_run, struct outcome *outcome, struct error *error)
{
    json_auto_t *desired = copy_intent(object);
    if (is_dry_run && tree_get(batch->new_namespaces, tree_string(object, "metadata", "namespace")))
        return rehearse_elsewhere(batch, kind, desired, outcome, error);
    if (!kind->is_job || !batch->options->creates_jobs)
        return apply_object(batch, kind, desired, is_dry_run, outcome, error);
    if (create_object(batch, kind, desired, is_dry_run, outcome, error) == 0)
        return 0;
    if (error->kind == ERROR_ALREADY_EXISTS)
        return error_field(error, "metadata.name",
                           "%s \"%s\" already exists; delete it, or use metadata.generateName",
                           kind->name, tree_string(object, "metadata", "name"));
    return -1;
}

static int check_name(const struct batch *batch, const struct kind *kind,
                      const struct manifest *manifest, struct error *error)
{
    const json_t *metadata = tree_get(manifest->object, "metadata");
    const char *name = tree_string(metadata, "name");
    if (!*name && !*tree_string(metadata, "generateName"))
        return error_field(error, "metadata.name", "is missing");
    if (!*name && !(kind->is_job && batch->options->creates_jobs))
        return error_field(error, "metadata.generateName",
                           "works only for a job given to \"ferry submit\"; set metadata.name");
    if (!*name)
        return 0;
    SCOPED_FREE char *key = text_format("%s/%s/%s/%s", kind->group, kind->name,
                                        tree_string(metadata, "namespace"), name);
    if (tree_get(batch->places, key))
        return error_field(error, "metadata.name", "%s \"%s\" is also defined at %s", kind->name,
                           name, tree_string(batch->places, key));
    SCOPED_FREE char *place = text_format("%s:%d", manifest->file, manifest_line(manifest, ""));
    tree_set_string(batch->places, place, key);
    return 0;
}

static enum stage stage_of(const struct client *client, const json_t *object)
{
    struct error ignored;
    const struct kind *kind = kinds_of_object(client, object, &ignored);
    if (kind && kind->is_job)
        return STAGE_JOBS;
    return kind && text_equal(kind->name, "Namespace") ? STAGE_NAMESPACES : STAGE_SETTINGS;
}

/* The indexes of the manifests, in the order in which to write them. */
static size_t *put_in_order(const struct client *client, const struct manifest_list *manifests)
{
    size_t *order = memory_allocate_array(manifests->count, sizeof *order);
    size_t count = 0;
    for (enum stage stage = STAGE_NAMESPACES; stage <= STAGE_JOBS; stage++)
        for (size_t i = 0; i < manifests->count; i++)
            if (stage_of(client, manifests->items[i].object) == stage)
                order[count++] = i;
    return order;
}

static int check_manifest(const struct batch *batch, const struct manifest *manifest,
                          struct error *error)
{
    SCOPED(outcome_release) struct outcome outcome = {0};
    const struct kind *kind = documents_resolve(batch->client, manifest, error);
    if (!kind || check_name(batch, kind, manifest, error) < 0 ||
        write_object(batch, kind, manifest->object, true, &outcome, error) < 0)
        return documents_blame(manifest, error);
    if (text_equal(kind->name, "Namespace") && text_equal(outcome.verb, "created"))
        tree_set(batch->new_namespaces, json_true(),
                 tree_string(manifest->object, "metadata", "name"));
    return 0;
}

static int write_manifest(const struct batch *batch, const struct manifest *manifest,
                          struct target_list *written, struct error *error)
{
    const struct batch_options *options = batch->options;
    SCOPED(outcome_release) struct outcome outcome = {0};
    const struct kind *kind = kinds_of_object(batch->client, manifest->object, error);
    if (!kind ||
        write_object(batch, kind, manifest->object, options->is_dry_run, &outcome, error) < 0)
        return documents_blame(manifest, error);
    documents_warn(manifest, outcome.warnings);
    const struct target *target = targets_add(written, kind, outcome.object);
    if (!options->output)
        (options->progress == stdout ? terminal_print : terminal_note)(
            "%s %s%s", target->reference, outcome.verb, options->is_dry_run ? " (dry run)" : "");
    else if (text_equal(options->output, "name"))
        terminal_print("%s", target->reference);
    return 0;
}

/* Reports every bad manifest, so that they can be mended in one go. */
static bool check_all(const struct batch *batch, const struct manifest_list *manifests,
                      const size_t *order)
{
    bool is_good = true;
    for (size_t i = 0; i < manifests->count; i++) {
        struct error error;
        if (check_manifest(batch, &manifests->items[order[i]], &error) == 0)
            continue;
        terminal_error(&error);
        is_good = false;
        if (error.kind == ERROR_UNAVAILABLE || error.kind == ERROR_TIMEOUT)
            break;
    }
    if (!is_good && manifests->count > 1)
        terminal_note("Nothing was changed.");
    return is_good;
}

int batch_write(struct client *client, const struct manifest_list *manifests,
                const struct batch_options *options, struct target_list *written)
{
    json_auto_t *places = json_object();
    json_auto_t *new_namespaces = json_object();
    const struct batch batch = {client, options, places, new_namespaces};
    SCOPED_FREE size_t *order = put_in_order(client, manifests);
    if (!check_all(&batch, manifests, order))
        return COMMAND_FAILED;
    for (size_t i = 0; i < manifests->count; i++) {
        struct error error;
        if (write_manifest(&batch, &manifests->items[order[i]], written, &error) < 0) {
            terminal_error(&error);
            terminal_note("Stopped after %zu of %zu objects.", i, manifests->count);
            return COMMAND_FAILED;
        }
    }
    if (options->output && !text_equal(options->output, "name")) {
        json_auto_t *objects = targets_objects(written);
        terminal_print_objects(objects, options->output, false);
    }
    return 0;
}
