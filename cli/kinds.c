#include "cli/kinds.h"

#include <string.h>
#include <strings.h>

#include "adapters/adapter.h"
#include "cli/terminal.h"
#include "common/base/suggest.h"
#include "common/base/text.h"

static int discover_version(struct client *client, const json_t *group, const char *api_version,
                            struct error *error)
{
    SCOPED_FREE char *path = text_format("/%s/%s", group ? "apis" : "api", api_version);
    json_t *list = client_get(client, path, error);
    if (!list)
        return -1;
    json_array_append_new(client->discovery, list);
    const char *preferred = group ? tree_string(group, "preferredVersion", "groupVersion") : "v1";
    TREE_EACH_ITEM (entry, tree_get(list, "resources")) {
        if (strchr(tree_string(entry, "name"), '/'))
            continue;
        client->kinds = memory_resize(client->kinds, client->kind_count + 1, sizeof *client->kinds);
        client->kinds[client->kind_count++] = (struct kind){
            .api_version = api_version,
            .group = tree_string(group, "name"),
            .name = tree_string(entry, "kind"),
            .plural = tree_string(entry, "name"),
            .singular = tree_string(entry, "singularName"),
            .short_names = tree_get(entry, "shortNames"),
            .is_namespaced = tree_is_true(entry, "namespaced"),
            .is_preferred = text_equal(api_version, preferred),
        };
    }
    return 0;
}

/* An administrator may have taught the manager kinds of job that are not compiled in. */
static int mark_job_kinds(struct client *client, struct error *error)
{
    json_auto_t *definitions = kinds_list(client, "jobkinds.ferry.dev", error);
    if (!definitions)
        return -1;
    TREE_EACH_ITEM (definition, definitions)
        if (!adapter_register(definition, error))
            terminal_warning("%s", error->message);
    for (size_t i = 0; i < client->kind_count; i++) {
        struct kind *kind = &client->kinds[i];
        kind->is_job = adapter_find(kind->api_version, kind->name) != NULL;
    }
    return 0;
}

int kinds_discover(struct client *client, struct error *error)
{
    json_t *groups = client_get(client, "/apis", error);
    if (!groups)
        return -1;
    client->discovery = json_pack("[o]", groups);
    if (discover_version(client, NULL, "v1", error) < 0)
        return -1;
    TREE_EACH_ITEM (group, tree_get(groups, "groups"))
        TREE_EACH_ITEM (version, tree_get(group, "versions"))
            if (discover_version(client, group, tree_string(version, "groupVersion"), error) < 0)
                return -1;
    return mark_job_kinds(client, error);
}

static bool has_name(const struct kind *kind, const char *name)
{
    return strcasecmp(name, kind->plural) == 0 || strcasecmp(name, kind->name) == 0 ||
           tree_contains_string(kind->short_names, name);
}

static bool has_qualifier(const struct kind *kind, const char *qualifier)
{
    const char *slash = strchr(kind->api_version, '/');
    SCOPED_FREE char *versioned =
        text_format("%s.%s", slash ? slash + 1 : kind->api_version, kind->group);
    return text_equal(qualifier, kind->group) || text_equal(qualifier, versioned);
}

/* What the manual and the other commands call these kinds. */
static const char *expand_alias(const char *word)
{
    if (text_equal(word, "cluster") || text_equal(word, "clusters"))
        return "workerclusters";
    return text_equal(word, "queues") ? "localqueues" : word;
}

const struct kind *kinds_find(const struct client *client, const char *word)
{
    word = expand_alias(word);
    size_t length = strcspn(word, ".");
    SCOPED_FREE char *name = text_copy_part(word, length);
    const struct kind *found = NULL;
    for (size_t i = 0; i < client->kind_count; i++) {
        const struct kind *kind = &client->kinds[i];
        if (!has_name(kind, name) || (word[length] && !has_qualifier(kind, word + length + 1)))
            continue;
        if (!found || (kind->is_preferred && !found->is_preferred))
            found = kind;
    }
    return found;
}

const struct kind *kinds_require(const struct client *client, const char *word, struct error *error)
{
    const struct kind *kind = kinds_find(client, word);
    if (kind)
        return kind;
    struct suggestion suggestion = {.word = word};
    for (size_t i = 0; client->kinds && i < client->kind_count; i++) {
        suggest_consider(&suggestion, client->kinds[i].plural);
        suggest_consider(&suggestion, client->kinds[i].singular);
    }
    if (suggestion.best)
        error_set(error, ERROR_INVALID, "unknown kind \"%s\" (did you mean \"%s\"?)", word,
                  suggestion.best);
    else
        error_set(error, ERROR_NOT_FOUND, "unknown kind \"%s\"", word);
    return NULL;
}

const struct kind *kinds_of_object(const struct client *client, const json_t *object,
                                   struct error *error)
{
    const char *name = tree_string(object, "kind");
    const char *api_version = tree_string(object, "apiVersion");
    struct suggestion suggestion = {.word = name};
    for (size_t i = 0; i < client->kind_count; i++) {
        const struct kind *kind = &client->kinds[i];
        if (text_equal(kind->name, name) && text_equal(kind->api_version, api_version))
            return kind;
        suggest_consider(&suggestion, kind->name);
    }
    const struct kind *namesake = kinds_find(client, name);
    if (namesake && text_equal(namesake->name, name))
        error_field(error, "apiVersion", "the manager serves %s as %s, not as %s", name,
                    namesake->api_version, api_version);
    else if (suggestion.best)
        error_field(error, "kind", "the manager does not serve %s (did you mean %s?)", name,
                    suggestion.best);
    else
        error_field(error, "kind", "the manager does not serve %s", name);
    return NULL;
}

json_t *kinds_list(struct client *client, const char *word, struct error *error)
{
    const struct kind *kind = kinds_require(client, word, error);
    if (!kind)
        return NULL;
    SCOPED_FREE char *path = kind_path(kind, NULL, NULL);
    return client_list(client, path, error);
}

void kind_append_path(struct buffer *path, const struct kind *kind, const char *namespace,
                      const char *name)
{
    kube_path(path, kind->api_version, kind->plural, kind->is_namespaced ? namespace : NULL, name);
}

char *kind_path(const struct kind *kind, const char *namespace, const char *name)
{
    struct buffer path = {0};
    kind_append_path(&path, kind, namespace, name);
    return buffer_take(&path);
}

char *kind_reference(const struct kind *kind, const char *name)
{
    return text_format("%s%s%s/%s", kind->singular, *kind->group ? "." : "", kind->group, name);
}
