#include "cli/lookup.h"

#include "cli/kinds.h"
#include "cli/terminal.h"
#include "common/base/suggest.h"
#include "common/base/text.h"

#define NAME_LIMIT "2000" /* for each kind */
#define METADATA_ONLY "application/json;as=PartialObjectMetadataList;v=v1;g=meta.k8s.io"

/* One member of the metadata of each object that the field selector, if any, picks. */
static json_t *collect(struct client *client, const struct kind *only, const char *namespace,
                       const char *selector, const char *member)
{
    json_t *values = json_array();
    for (const struct kind *kind = client->kinds; kind < client->kinds + client->kind_count;
         kind++) {
        if (only ? kind != only : !kind->is_job)
            continue;
        SCOPED(buffer_release) struct buffer path = {0};
        kind_append_path(&path, kind, namespace, NULL);
        kube_path_query(&path, "fieldSelector", selector);
        kube_path_query(&path, "limit", NAME_LIMIT);
        const struct kube_request request = {.path = path.bytes, .accept = METADATA_ONLY};
        struct error failure;
        json_auto_t *warnings = NULL;
        json_auto_t *page = client_call(client, &request, &warnings, &failure);
        if (!page && (failure.kind == ERROR_UNAVAILABLE || failure.kind == ERROR_TIMEOUT))
            break;
        TREE_EACH_ITEM (item, tree_get(page, "items"))
            json_array_append(values, tree_get(item, "metadata", member));
    }
    return values;
}

json_t *lookup_names(struct client *client, const struct kind *kind, const char *namespace)
{
    return collect(client, kind, namespace, NULL, "name");
}

static const char *find_nearest(const json_t *names, const char *word)
{
    struct suggestion suggestion = {.word = word};
    TREE_EACH_ITEM (name, names)
        if (!text_equal(tree_as_string(name), word))
            suggest_consider(&suggestion, tree_as_string(name));
    return suggestion.best;
}

char *lookup_namespace_hint(struct client *client, const char *namespace)
{
    const struct kind *kind = kinds_find(client, "namespaces");
    if (!kind)
        return text_copy("");
    SCOPED_FREE char *path = kind_path(kind, NULL, namespace);
    struct error failure;
    json_auto_t *found = client_get(client, path, &failure);
    if (found || failure.kind != ERROR_NOT_FOUND)
        return text_copy("");
    json_auto_t *names = lookup_names(client, kind, NULL);
    const char *nearest = find_nearest(names, namespace);
    return nearest ? text_format(" (there is no such namespace; did you mean \"%s\"?)", nearest)
                   : text_copy(" (there is no such namespace)");
}

static char *make_hint(struct client *client, const struct kind *kind, const char *namespace,
                       const char *name)
{
    json_auto_t *names = lookup_names(client, kind, namespace);
    const char *nearest = find_nearest(names, name);
    if (nearest)
        return text_format(" (did you mean \"%s\"?)", nearest);
    if (kind && !kind->is_namespaced)
        return text_copy("");
    SCOPED_FREE char *selector = text_format("metadata.name=%s", name);
    json_auto_t *homes = collect(client, kind, NULL, selector, "namespace");
    if (json_array_size(homes) > 0)
        return text_format(" (did you mean -n %s?)", tree_as_string(json_array_get(homes, 0)));
    return lookup_namespace_hint(client, namespace);
}

int lookup_add_hint(struct client *client, const struct kind *kind, const char *namespace,
                    const char *name, struct error *error)
{
    SCOPED_FREE char *hint = make_hint(client, kind, namespace, name);
    SCOPED_FREE char *message = text_copy(error->message);
    return error_set(error, error->kind, "%s%s", message, hint);
}

void lookup_check_flag(struct client *client, const struct arguments *arguments, const char *flag,
                       const char *kind_word)
{
    const char *name = arguments_text(arguments, flag);
    const struct kind *kind = kinds_find(client, kind_word);
    if (!name || !kind)
        return;
    json_auto_t *names = lookup_names(client, kind, client->namespace);
    const char *nearest = tree_contains_string(names, name) ? NULL : find_nearest(names, name);
    if (nearest)
        terminal_warning("--%s: there is no %s \"%s\" (did you mean \"%s\"?)", flag, kind->name,
                         name, nearest);
}
