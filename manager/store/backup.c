#include "manager/store/backup.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/text.h"
#include "manager/store/clock_setting.h"
#include "manager/store/connection.h"
#include "manager/store/sql.h"

#define KEY_FOLDER "tls"
#define DRAFT_FILE STORE_FILE ".partial"

enum {
    KEY_FILE_LIMIT = 1024 * 1024
};

static json_t *list_names(const char *folder, struct error *error)
{
    DIR *entries = opendir(folder);
    if (!entries) {
        error_system(error, "%s", folder);
        return NULL;
    }
    json_t *names = json_array();
    for (const struct dirent *entry; (entry = readdir(entries));)
        if (entry->d_name[0] != '.' && !text_equal(entry->d_name, "lost+found"))
            json_array_append_new(names, tree_new_string(entry->d_name));
    closedir(entries);
    return names;
}

/* Keys, certificates and credentials are all small. Other folders, such as the workers of `ferry
 * up`, are not the manager's. */
static int copy_keys(const char *source, const char *target, struct error *error)
{
    json_auto_t *names = list_names(source, error);
    if (!names || file_make_folder(target, error) < 0)
        return -1;
    TREE_EACH_ITEM (item, names) {
        const char *name = tree_as_string(item);
        SCOPED_FREE char *from = text_format("%s/%s", source, name);
        SCOPED_FREE char *to = text_format("%s/%s", target, name);
        struct stat found;
        if (text_starts_with(name, STORE_FILE) || text_equal(name, STORE_LOCK_FILE) ||
            stat(from, &found) < 0)
            continue;
        if (S_ISDIR(found.st_mode) && text_equal(name, KEY_FOLDER) &&
            copy_keys(from, to, error) < 0)
            return -1;
        if (!S_ISREG(found.st_mode) || found.st_size > KEY_FILE_LIMIT)
            continue;
        SCOPED(buffer_release) struct buffer contents = {0};
        if (file_read(from, KEY_FILE_LIMIT, &contents, error) < 0 ||
            file_write(to, buffer_text(&contents), contents.length, 0600, error) < 0)
            return -1;
    }
    return 0;
}

static int connect_to(struct store *store, const char *folder, const char *name, int flags,
                      struct error *error)
{
    SCOPED_FREE char *path = text_format("%s/%s", folder, name);
    return store_connect(store, path, flags, error);
}

/* One read transaction, which in WAL mode no writer waits for. */
static int copy_database(struct store *source, const char *draft, struct error *error)
{
    if (file_write(draft, "", 0, 0600, error) < 0)
        return -1;
    if (sql_read(source, "VACUUM INTO ?", SQL_VALUES(sql_text(draft)), NULL, NULL, error) < 0)
        return error_wrap(error, "copying to %s", draft);
    return 0;
}

static int mark_copy(const char *target, struct error *error)
{
    SCOPED(store_disconnect) struct store copy = {0};
    SCOPED_FREE char *stage = NULL;
    if (connect_to(&copy, target, DRAFT_FILE, SQLITE_OPEN_READWRITE, error) < 0 ||
        store_get_setting(&copy, BACKUP_SETTING, &stage, error) < 0)
        return -1;
    /* A copy of a backup keeps that backup's moment. */
    if (!text_equal(stage, BACKUP_SETTING_FRESH) && clock_setting_date_copy(&copy, error) < 0)
        return -1;
    return sql_execute(&copy,
                       ANCESTRY_ERASE "; REPLACE INTO settings VALUES ('" BACKUP_SETTING
                                      "', '" BACKUP_SETTING_FRESH "')",
                       error);
}

static int sync_path(const char *path, struct error *error)
{
    SCOPED(file_close) int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    return descriptor < 0 || fsync(descriptor) < 0 ? error_system(error, "writing %s", path) : 0;
}

static int fill(struct store *database, const char *source, const char *target, struct error *error)
{
    SCOPED_FREE char *draft = text_format("%s/" DRAFT_FILE, target);
    SCOPED_FREE char *path = text_format("%s/" STORE_FILE, target);
    /* The keys come second, so that they include any that the copied rows were sealed with. */
    if (copy_database(database, draft, error) < 0 || mark_copy(target, error) < 0 ||
        copy_keys(source, target, error) < 0 || sync_path(draft, error) < 0)
        return -1;
    if (rename(draft, path) < 0)
        return error_system(error, "writing %s", path);
    return sync_path(target, error);
}

static int prepare_target(const char *target, struct error *error)
{
    if (file_make_folder(target, error) < 0)
        return -1;
    json_auto_t *names = list_names(target, error);
    if (json_array_size(names) > 0)
        return error_set(error, ERROR_ALREADY_EXISTS,
                         "%s is not empty (it holds %s); name a new folder, or move that one away",
                         target, tree_as_string(json_array_get(names, 0)));
    return names ? 0 : -1;
}

static void empty_target(const char *target)
{
    struct error ignored;
    json_auto_t *names = list_names(target, &ignored);
    TREE_EACH_ITEM (name, names) {
        SCOPED_FREE char *path = text_format("%s/%s", target, tree_as_string(name));
        file_remove_tree(path, &ignored);
    }
}

int backup_copy(const char *source, const char *target, struct error *error)
{
    SCOPED(store_disconnect) struct store database = {0};
    int64_t version = 0;
    if (connect_to(&database, source, STORE_FILE, SQLITE_OPEN_READONLY, error) < 0 ||
        store_check_version(&database, &version, error) < 0)
        return -1;
    if (version == 0)
        return error_set(error, ERROR_INTERNAL, "%s is damaged (it holds nothing)", database.path);
    bool existed = file_exists(target);
    if (store_check_pages(&database, error) < 0 || prepare_target(target, error) < 0)
        return -1;
    if (fill(&database, source, target, error) == 0)
        return 0;
    empty_target(target);
    if (!existed)
        rmdir(target);
    return -1;
}
