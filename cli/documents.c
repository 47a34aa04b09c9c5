#include "cli/documents.h"

#include <string.h>

#include "cli/command.h"
#include "cli/kinds.h"
#include "cli/terminal.h"
#include "common/base/text.h"

#define UNKNOWN_FIELD "unknown field \""

const struct option_entry documents_options[] = {
    {"filename", 'f', OPTION_TEXT, "FILE", "A file, a folder, or - for standard input; repeatable"},
    {"recursive", 'R', OPTION_SWITCH, NULL, "Also read the folders within a folder"},
    {0},
};

const struct option_entry documents_validate_options[] = {
    {"validate", 0, OPTION_CHOICE, "strict|warn|ignore",
     "What an unknown field leads to (default strict: an error)"},
    {0},
};

int documents_read(struct manifest_list *list, const struct arguments *arguments,
                   struct error *error)
{
    SCOPED_FREE const char **paths = arguments_list(arguments, "filename");
    if (!*paths)
        return command_misused(error, "-f FILE is required");
    for (const char **path = paths; *path; path++)
        if (manifest_read(list, *path, arguments_switch(arguments, "recursive"), error) < 0)
            return -1;
    terminal_warnings(list->findings.warnings);
    if (list->count > 0)
        return 0;
    SCOPED_FREE char *names = arguments_join(arguments, "filename");
    return error_set(error, ERROR_INVALID, "%s: found no objects",
                     text_equal(names, "-") ? "standard input" : names);
}

const struct kind *documents_resolve(const struct client *client, const struct manifest *manifest,
                                     struct error *error)
{
    const struct kind *kind = kinds_of_object(client, manifest->object, error);
    if (!kind)
        return NULL;
    const char *namespace = tree_string(manifest->object, "metadata", "namespace");
    if (!kind->is_namespaced) {
        tree_remove(manifest->object, "metadata", "namespace");
    } else if (!*namespace) {
        tree_set_string(manifest->object, client->namespace, "metadata", "namespace");
    } else if (client->has_namespace_flag && !text_equal(namespace, client->namespace)) {
        error_field(error, "metadata.namespace", "is \"%s\", but --namespace is \"%s\"", namespace,
                    client->namespace);
        return NULL;
    }
    return kind;
}

/* The path in `unknown field "PATH"`, or else what the sentence starts with, as in "PATH: ...". */
static char *guess_path(const char *sentence)
{
    const char *quote = strstr(sentence, UNKNOWN_FIELD);
    const char *start = quote ? quote + strlen(UNKNOWN_FIELD) : sentence;
    return text_copy_part(start, strcspn(start, quote ? "\"" : ": "));
}

int documents_blame(const struct manifest *manifest, struct error *error)
{
    SCOPED_FREE char *path = guess_path(error->message);
    if (!*error->field)
        text_store(error->field, sizeof error->field, path);
    return manifest_blame(manifest, error);
}

void documents_warn(const struct manifest *manifest, const json_t *warnings)
{
    TREE_EACH_ITEM (warning, warnings) {
        SCOPED_FREE char *path = guess_path(tree_as_string(warning));
        terminal_warning("%s:%d: %s", manifest->file, manifest_line(manifest, path),
                         tree_as_string(warning));
    }
}
