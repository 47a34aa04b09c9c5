#include "cli/targets.h"

#include <stdlib.h>
#include <string.h>

#include "cli/command.h"
#include "cli/documents.h"
#include "cli/kinds.h"
#include "cli/lookup.h"
#include "common/base/text.h"

const struct option_entry targets_selector_options[] = {
    {"selector", 'l', OPTION_TEXT, "SELECTOR", "Choose by labels, such as team=vision,tier!=low"},
    {0},
};

const char *target_name(const struct target *target)
{
    return tree_string(target->object, "metadata", "name");
}

const char *target_namespace(const struct target *target)
{
    return tree_string(target->object, "metadata", "namespace");
}

const char *target_uid(const struct target *target)
{
    return tree_string(target->object, "metadata", "uid");
}

json_t *target_details(struct client *client, const struct target *target, struct error *error)
{
    SCOPED_FREE char *path = text_format("%s/details", target->path);
    return client_get(client, path, error);
}

struct target *targets_add(struct target_list *targets, const struct kind *kind, json_t *object)
{
    targets->items = memory_reserve(targets->items, &targets->capacity, targets->count + 1,
                                    sizeof *targets->items);
    struct target *target = &targets->items[targets->count++];
    *target = (struct target){.kind = kind, .object = json_incref(object)};
    target->reference = kind_reference(kind, target_name(target));
    target->path = kind_path(kind, target_namespace(target), target_name(target));
    return target;
}

json_t *targets_objects(const struct target_list *targets)
{
    json_t *objects = json_array();
    for (size_t i = 0; i < targets->count; i++)
        json_array_append(objects, targets->items[i].object);
    return objects;
}

static void target_release(struct target *target)
{
    json_decref(target->object);
    free(target->reference);
    free(target->path);
}

void targets_release(struct target_list *targets)
{
    for (size_t i = 0; i < targets->count; i++)
        target_release(&targets->items[i]);
    free(targets->items);
    *targets = (struct target_list){0};
}

/* Adds the object if it exists. */
static int try_kind(struct target_list *targets, struct client *client, const struct kind *kind,
                    const char *namespace, const char *name, struct error *error)
{
    /* Each of these would make the path of the whole collection, or of its namespace. */
    if (!*name || text_equal(name, ".") || text_equal(name, ".."))
        return error_set(error, ERROR_INVALID, "\"%s\" is not a name", name);
    SCOPED_FREE char *path = kind_path(kind, namespace, name);
    json_auto_t *object = client_get(client, path, error);
    if (object)
        targets_add(targets, kind, object);
    return object || error->kind == ERROR_NOT_FOUND ? 0 : -1;
}

/* A user of an attached cluster may have rights to only some of the kinds. */
static int try_job_kinds(struct target_list *found, struct client *client, const char *name,
                         struct error *error)
{
    bool refused = false;
    bool allowed = false;
    for (size_t i = 0; i < client->kind_count; i++) {
        if (!client->kinds[i].is_job)
            continue;
        if (try_kind(found, client, &client->kinds[i], client->namespace, name, error) == 0)
            allowed = true;
        else if (error->kind == ERROR_FORBIDDEN)
            refused = true;
        else
            return -1;
    }
    return refused && !allowed ? -1 : 0;
}

static int find_any_job(struct target_list *targets, struct client *client, const char *name,
                        struct error *error)
{
    size_t first = targets->count;
    if (try_job_kinds(targets, client, name, error) < 0)
        return -1;
    if (targets->count > first + 1)
        return error_set(error, ERROR_CONFLICT, "\"%s\" is ambiguous: say %s or %s", name,
                         targets->items[first].reference, targets->items[first + 1].reference);
    if (targets->count > first || targets->skips_missing)
        return 0;
    error_set(error, ERROR_NOT_FOUND, "job \"%s\" not found in namespace \"%s\"", name,
              client->namespace);
    return lookup_add_hint(client, NULL, client->namespace, name, error);
}

static int find_of_kind(struct target_list *targets, struct client *client, const struct kind *kind,
                        const char *namespace, const char *name, struct error *error)
{
    size_t first = targets->count;
    if (try_kind(targets, client, kind, namespace, name, error) < 0)
        return -1;
    if (targets->count > first || targets->skips_missing)
        return 0;
    SCOPED(targets_release) struct target_list others = {0};
    if (kind->is_job && try_job_kinds(&others, client, name, error) == 0 && others.count > 0)
        return error_set(error, ERROR_NOT_FOUND, "%s \"%s\" not found (did you mean %s?)",
                         kind->name, name, others.items[0].reference);
    if (kind->is_namespaced)
        error_set(error, ERROR_NOT_FOUND, "%s \"%s\" not found in namespace \"%s\"", kind->name,
                  name, namespace);
    else
        error_set(error, ERROR_NOT_FOUND, "%s \"%s\" not found", kind->name, name);
    return lookup_add_hint(client, kind, namespace, name, error);
}

/* `kind` is the one that an earlier word named, or NULL. */
static int find_by_word(struct target_list *targets, struct client *client, const struct kind *kind,
                        const char *word, struct error *error)
{
    const char *slash = strchr(word, '/');
    if (slash) {
        SCOPED_FREE char *prefix = text_copy_part(word, (size_t)(slash - word));
        kind = kinds_require(client, prefix, error);
        if (!kind)
            return -1;
        word = slash + 1;
    }
    return kind ? find_of_kind(targets, client, kind, client->namespace, word, error)
                : find_any_job(targets, client, word, error);
}

static int find_by_words(struct target_list *targets, struct client *client,
                         const struct arguments *arguments, struct error *error)
{
    const char *first = arguments->words[0];
    const struct kind *kind = arguments->word_count > 1 ? kinds_find(client, first) : NULL;
    for (size_t i = kind ? 1 : 0; i < arguments->word_count; i++) {
        if (find_by_word(targets, client, kind, arguments->words[i], error) == 0)
            continue;
        /* A first word that names no job may be a misspelt kind. */
        struct error as_kind;
        if (i == 0 && error->kind == ERROR_NOT_FOUND && !kinds_require(client, first, &as_kind) &&
            as_kind.kind == ERROR_INVALID)
            error_set(error, ERROR_NOT_FOUND, "%s, and %s", error->message, as_kind.message);
        return -1;
    }
    return 0;
}

static int find_by_selector(struct target_list *targets, struct client *client,
                            const char *kind_word, const char *selector, struct error *error)
{
    const struct kind *only = kind_word ? kinds_require(client, kind_word, error) : NULL;
    if (kind_word && !only)
        return -1;
    bool allowed = false; /* for at least one kind; see try_job_kinds() */
    for (size_t i = 0; i < client->kind_count; i++) {
        const struct kind *kind = &client->kinds[i];
        if (only ? kind != only : !kind->is_job)
            continue;
        SCOPED(buffer_release) struct buffer path = {0};
        kind_append_path(&path, kind, client->namespace, NULL);
        kube_path_query(&path, "labelSelector", selector);
        json_auto_t *objects = client_list(client, path.bytes, error);
        if (!objects && error->kind != ERROR_FORBIDDEN)
            return -1;
        allowed |= objects != NULL;
        TREE_EACH_ITEM (object, objects)
            targets_add(targets, kind, object);
    }
    if (!allowed)
        return -1;
    if (targets->count > 0 || targets->skips_missing)
        return 0;
    return error_set(error, ERROR_NOT_FOUND, "nothing matches \"%s\"", selector);
}

static int find_in_manifest(struct target_list *targets, struct client *client,
                            const struct manifest *manifest, struct error *error)
{
    const struct kind *kind = documents_resolve(client, manifest, error);
    if (!kind)
        return -1;
    if (targets->needs_jobs && !kind->is_job)
        return 0;
    const json_t *metadata = tree_get(manifest->object, "metadata");
    if (!*tree_string(metadata, "name"))
        return error_field(error, "metadata.name", "is missing");
    return find_of_kind(targets, client, kind, tree_string(metadata, "namespace"),
                        tree_string(metadata, "name"), error);
}

static int find_by_files(struct target_list *targets, struct client *client,
                         const struct arguments *arguments, struct error *error)
{
    SCOPED(manifest_list_release) struct manifest_list manifests = {0};
    if (documents_read(&manifests, arguments, error) != 0)
        return -1;
    for (size_t i = 0; i < manifests.count; i++)
        if (find_in_manifest(targets, client, &manifests.items[i], error) < 0)
            return manifest_blame(&manifests.items[i], error);
    if (targets->count > 0 || targets->skips_missing)
        return 0;
    return error_set(error, ERROR_NOT_FOUND, "the files hold no job");
}

static void drop_repeats(struct target_list *targets)
{
    json_auto_t *seen = json_object();
    size_t kept = 0;
    for (size_t i = 0; i < targets->count; i++) {
        struct target *target = &targets->items[i];
        if (tree_get(seen, target_uid(target))) {
            target_release(target);
            continue;
        }
        tree_set(seen, json_true(), target_uid(target));
        targets->items[kept++] = *target;
    }
    targets->count = kept;
}

int targets_find(struct target_list *targets, struct client *client,
                 const struct arguments *arguments, struct error *error)
{
    const char *selector = arguments_text(arguments, "selector");
    bool has_files = arguments_text(arguments, "filename") != NULL;
    size_t name_count = arguments->word_count - (selector && arguments->word_count > 0);
    int ways = (selector != NULL) + has_files + (name_count > 0);
    if (ways != 1)
        return command_misused(error, "give %s names, -l SELECTOR or -f FILE",
                               ways == 0 ? "one or more" : "only one of");
    /* The manager would read a blank selector as "everything". */
    if (selector && !selector[strspn(selector, " \t\r\n")])
        return command_misused(error, "--selector is blank");
    int result = selector ? find_by_selector(targets, client, arguments->words[0], selector, error)
                 : has_files ? find_by_files(targets, client, arguments, error)
                             : find_by_words(targets, client, arguments, error);
    drop_repeats(targets);
    for (size_t i = 0; result == 0 && i < targets->count; i++)
        if (targets->needs_jobs && !targets->items[i].kind->is_job)
            return error_set(error, ERROR_INVALID, "%s is not a job", targets->items[i].reference);
    return result;
}

int targets_find_job(struct target_list *targets, struct client *client,
                     const struct arguments *arguments, struct error *error)
{
    targets->needs_jobs = true;
    int result = targets_find(targets, client, arguments, error);
    if (result == 0 && targets->count != 1)
        return command_misused(error, "name one job, not %zu", targets->count);
    return result;
}
