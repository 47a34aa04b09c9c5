#include "adapters/shipped_files.h"

#include <string.h>

#include "adapters/paths.h"
#include "adapters/pod_sets.h"
#include "common/base/text.h"

#define VOLUME "ferry-files"
#define POD_ANNOTATION "files.ferry.dev/%zu"
#define FIELD "metadata.annotations." ANNOTATION_FILES

enum {
    LONGEST_PATH = 255,
    EXECUTABLE_MODE = 0755
};

static bool stays_inside(const char *path)
{
    SCOPED_FREE char *wrapped = text_format("/%s/", path);
    return strlen(path) <= LONGEST_PATH && !strstr(wrapped, "//") && !strstr(wrapped, "/./") &&
           !strstr(wrapped, "/..");
}

static int check_files(const json_t *files, size_t size, struct error *error)
{
    if (!json_is_object(files))
        return error_set(error, ERROR_INVALID, "must be a JSON object of paths and their text");
    if (size > SHIPPED_FILES_SIZE_LIMIT || json_object_size(files) > SHIPPED_FILES_COUNT_LIMIT)
        return error_set(error, ERROR_INVALID,
                         "a job can carry %d files, of %d KiB in all; put more in the image or on "
                         "a volume",
                         SHIPPED_FILES_COUNT_LIMIT, SHIPPED_FILES_SIZE_LIMIT / 1024);
    TREE_EACH_MEMBER (path, text, files) {
        if (!stays_inside(path))
            return error_set(error, ERROR_INVALID, "\"%s\" must be a relative path without . or ..",
                             path);
        if (!json_is_string(text) || strlen(tree_as_string(text)) != json_string_length(text))
            return error_set(error, ERROR_INVALID, "%s must be text", path);
    }
    return 0;
}

/* An empty object if the job has none, and NULL if they cannot be read. */
static json_t *read_files(const json_t *job)
{
    const char *text = tree_string(job, "metadata", "annotations", ANNOTATION_FILES);
    struct error ignored;
    return *text ? tree_parse(text, strlen(text), &ignored) : json_object();
}

int shipped_files_add(json_t *job, const json_t *files, struct error *error)
{
    if (json_object_size(files) == 0)
        return 0;
    json_auto_t *all = read_files(job);
    json_object_update(all, (json_t *)files);
    SCOPED_FREE char *text = tree_dump(all);
    if (check_files(all, strlen(text), error) < 0)
        return -1;
    tree_set_string(job, text, "metadata", "annotations", ANNOTATION_FILES);
    return 0;
}

int shipped_files_check(const json_t *job, struct error *error)
{
    json_auto_t *files = read_files(job);
    size_t size = json_string_length(tree_get(job, "metadata", "annotations", ANNOTATION_FILES));
    struct error cause;
    return check_files(files, size, &cause) < 0 ? error_field(error, FIELD, "%s", cause.message)
                                                : 0;
}

void shipped_files_mount(const json_t *origin, const struct pod_set *set)
{
    json_auto_t *files = read_files(origin);
    json_t *container = pod_set_main_container(set);
    if (json_object_size(files) == 0 || !container || set->part == POD_SET_HELPER)
        return;
    if (!*tree_string(container, "workingDir"))
        tree_set_string(container, "/workspace", "workingDir");
    json_t *items = json_array();
    TREE_EACH_MEMBER (path, text, files) {
        SCOPED_FREE char *key = text_format(POD_ANNOTATION, json_array_size(items));
        tree_set(set->template, json_incref(text), "metadata", "annotations", key);
        json_array_append_new(items,
                              json_pack("{s:s, s:{s:o}}", "path", path, "fieldRef", "fieldPath",
                                        json_sprintf("metadata.annotations['%s']", key)));
        /* One mount for each file leaves the folder itself writable. */
        json_array_append_new(
            path_ensure_array(container, "volumeMounts"),
            json_pack("{s:s, s:o, s:s, s:b}", "name", VOLUME, "mountPath",
                      json_sprintf("%s/%s", tree_string(container, "workingDir"), path), "subPath",
                      path, "readOnly", true));
    }
    json_array_append_new(path_ensure_array(tree_get(set->template, "spec"), "volumes"),
                          json_pack("{s:s, s:{s:i, s:[{s:{s:o}}]}}", "name", VOLUME, "projected",
                                    "defaultMode", EXECUTABLE_MODE, "sources", "downwardAPI",
                                    "items", items));
}

json_t *shipped_files_of_pod(const json_t *pod)
{
    const json_t *volume = tree_find(tree_get(pod, "spec", "volumes"), "name", VOLUME);
    const json_t *source = json_array_get(tree_get(volume, "projected", "sources"), 0);
    json_t *files = json_object();
    TREE_EACH_ITEM (item, tree_get(source, "downwardAPI", "items")) {
        SCOPED_FREE char *key = text_format(POD_ANNOTATION, item_index);
        if (stays_inside(tree_string(item, "path")))
            tree_set_string(files, tree_string(pod, "metadata", "annotations", key),
                            tree_string(item, "path"));
    }
    return files;
}
