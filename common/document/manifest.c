#include "common/document/manifest.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/document/yaml_reader.h"

struct reading {
    struct manifest_list *list;
    const char *name;
};

static int add_object(const struct reading *reading, json_t *object, json_t *positions,
                      struct error *error);

int manifest_line(const struct manifest *manifest, const char *path)
{
    return yaml_position_line(yaml_position_find(manifest->positions, path));
}

int manifest_blame(const struct manifest *manifest, struct error *error)
{
    return error_wrap(error, "%s:%d", manifest->file, manifest_line(manifest, error->field));
}

static int check_string(const json_t *value, const char *path, bool is_required,
                        struct error *error)
{
    if (value && !json_is_null(value) && !json_is_string(value))
        return error_field(error, path, "must be a string; put it in quotes");
    if (is_required && !*tree_as_string(value))
        return error_field(error, path, "is missing, and every object needs it");
    return 0;
}

static int check_object(const json_t *object, struct error *error)
{
    if (!json_is_object(object))
        return error_set(
            error, ERROR_INVALID, "expected an object with apiVersion and kind, not %s",
            json_is_array(object) ? "a list; separate objects with ---" : "a single value");
    const json_t *metadata = tree_get(object, "metadata");
    if (check_string(tree_get(object, "kind"), "kind", true, error) < 0 ||
        check_string(tree_get(object, "apiVersion"), "apiVersion", true, error) < 0)
        return -1;
    if (metadata && !json_is_null(metadata) && !json_is_object(metadata))
        return error_field(error, "metadata", "must be an object");
    if (check_string(tree_get(metadata, "name"), "metadata.name", false, error) < 0)
        return -1;
    return check_string(tree_get(metadata, "namespace"), "metadata.namespace", false, error);
}

/* The items of a JobList, as a server returns it, leave out their kind and version. */
static void inherit_type(json_t *item, const json_t *list)
{
    const char *kind = tree_string(list, "kind");
    if (!json_is_object(item) || tree_get(item, "kind") || tree_get(item, "apiVersion"))
        return;
    tree_set(item, json_stringn(kind, strlen(kind) - strlen("List")), "kind");
    tree_set_string(item, tree_string(list, "apiVersion"), "apiVersion");
}

static int add_items(const struct reading *reading, const struct manifest *list,
                     struct error *error)
{
    const json_t *items = tree_get(list->object, "items");
    if (items && !json_is_array(items) && !json_is_null(items)) {
        error_field(error, "items", "must be a list");
        return manifest_blame(list, error);
    }
    TREE_EACH_ITEM (item, items) {
        SCOPED_FREE char *path = text_format("items[%zu]", item_index);
        inherit_type(item, list->object);
        if (add_object(reading, item, yaml_position_find(list->positions, path), error) < 0)
            return -1;
    }
    return 0;
}

static int add_object(const struct reading *reading, json_t *object, json_t *positions,
                      struct error *error)
{
    SCOPED_FREE char *file = text_copy(reading->name);
    const struct manifest manifest = {object, file, positions};
    if (check_object(object, error) < 0)
        return manifest_blame(&manifest, error);
    if (text_ends_with(tree_string(object, "kind"), "List") && tree_get(object, "items"))
        return add_items(reading, &manifest, error);
    struct manifest_list *list = reading->list;
    list->items = memory_reserve(list->items, &list->capacity, list->count + 1, sizeof manifest);
    list->items[list->count++] =
        (struct manifest){json_incref(object), TAKE(file), json_incref(positions)};
    return 0;
}

static int add_document(void *reading, const struct yaml_value *document, struct error *error)
{
    return add_object(reading, document->tree, document->positions, error);
}

int manifest_parse(struct manifest_list *list, const char *bytes, size_t length, const char *name,
                   struct error *error)
{
    struct reading reading = {list, name};
    return yaml_read_each(bytes, length, name, add_document, &reading, &list->findings, error);
}

static int read_file(struct manifest_list *list, const char *path, struct error *error)
{
    SCOPED(buffer_release) struct buffer text = {0};
    bool is_input = text_equal(path, "-");
    const char *name = is_input ? "standard input" : path;
    if ((is_input ? file_read_descriptor(STDIN_FILENO, name, MANIFEST_FILE_LIMIT, &text, error)
                  : file_read(path, MANIFEST_FILE_LIMIT, &text, error)) < 0)
        return -1;
    return manifest_parse(list, text.bytes, text.length, name, error);
}

/* macOS leaves a binary "._name" beside each file that it copies. */
static int is_worth_reading(const struct dirent *entry)
{
    const char *name = entry->d_name;
    return !text_equal(name, ".") && !text_starts_with(name, "..") && !text_starts_with(name, "._");
}

static bool has_manifest_extension(const char *path)
{
    return text_ends_with(path, ".yaml") || text_ends_with(path, ".yml") ||
           text_ends_with(path, ".json");
}

static int read_folder(struct manifest_list *list, const char *folder, bool recursive,
                       struct error *error)
{
    SCOPED_FREE struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_worth_reading, alphasort);
    if (count < 0)
        return error_system(error, "%s", folder);
    int result = 0;
    for (int i = 0; i < count; i++) {
        SCOPED_FREE struct dirent *entry = entries[i];
        SCOPED_FREE char *path =
            text_format("%s%s%s", folder, text_ends_with(folder, "/") ? "" : "/", entry->d_name);
        struct stat status;
        if (result < 0)
            continue;
        /* A link to a folder is not followed, since it could lead in a circle. */
        if (lstat(path, &status) == 0 && S_ISDIR(status.st_mode))
            result = recursive ? read_folder(list, path, true, error) : 0;
        else if (has_manifest_extension(path))
            result = read_file(list, path, error);
    }
    return result;
}

int manifest_read(struct manifest_list *list, const char *path, bool recursive, struct error *error)
{
    struct stat status;
    if (!text_equal(path, "-") && stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return read_folder(list, path, recursive, error);
    return read_file(list, path, error);
}

void manifest_list_release(struct manifest_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        json_decref(list->items[i].object);
        json_decref(list->items[i].positions);
        free(list->items[i].file);
    }
    free(list->items);
    findings_release(&list->findings);
    *list = (struct manifest_list){0};
}
