#include "worker-agent/process/state_file.h"

#include <dirent.h>
#include <string.h>

#include "common/base/file.h"
#include "common/base/text.h"

enum {
    FILE_LIMIT = 64 * 1024 * 1024
};

json_t *state_file_read(const char *folder, const char *name, struct error *error)
{
    SCOPED_FREE char *path = text_format("%s/%s", folder, name);
    SCOPED(buffer_release) struct buffer contents = {0};
    if (file_read(path, FILE_LIMIT, &contents, error) < 0)
        return NULL;
    json_t *value = tree_parse_foreign(buffer_text(&contents), contents.length, error);
    if (!value)
        error_wrap(error, "%s", path);
    return value;
}

int state_file_write(const char *folder, const char *name, const json_t *value, struct error *error)
{
    SCOPED_FREE char *path = text_format("%s/%s", folder, name);
    SCOPED_FREE char *text = tree_dump(value);
    return file_write(path, text, strlen(text), 0600, error);
}

json_t *state_file_list(const char *folder, struct error *error)
{
    DIR *entries = opendir(folder);
    if (!entries) {
        error_system(error, "%s", folder);
        return NULL;
    }
    json_t *names = json_array();
    for (const struct dirent *entry; (entry = readdir(entries));)
        if (entry->d_name[0] != '.')
            json_array_append_new(names, tree_new_string(entry->d_name));
    closedir(entries);
    return names;
}
