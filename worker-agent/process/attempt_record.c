#include "worker-agent/process/attempt_record.h"

#include <inttypes.h>
#include <string.h>

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/kube/names.h"
#include "worker-agent/process/journal.h"
#include "worker-agent/process/pod_folder.h"
#include "worker-agent/process/state_file.h"

#define PROGRESS_FILE "progress.json"

int attempt_record_create(const struct data_folder *data, const char *folder, const json_t *order,
                          struct error *error)
{
    if (data_folder_add_attempt(data, folder, error) < 0)
        return -1;
    json_auto_t *progress = json_object(); /* so that even the earliest copy can be told */
    if (state_file_write(folder, DATA_FOLDER_ORDER, order, error) == 0 &&
        journal_reserve(folder, PROGRESS_FILE, error) == 0 &&
        journal_write(folder, PROGRESS_FILE, progress, error) == 0)
        return 0;
    struct error ignored;
    file_remove_tree(folder, &ignored);
    return -1;
}

bool attempt_record_was_never_created(const char *folder)
{
    struct error ignored;
    json_auto_t *names = state_file_list(folder, &ignored);
    TREE_EACH_ITEM (name, names)
        if (!text_starts_with(tree_as_string(name), DATA_FOLDER_ORDER "."))
            return false;
    return names != NULL;
}

char *attempt_record_add_pod(json_t *progress, const char *name)
{
    int64_t number = tree_integer(progress, 0, "podsMade") + 1;
    char *key =
        text_format("%.200s.%" PRId64, name_fault(NAME_DNS_SUBDOMAIN, name) ? "pod" : name, number);
    tree_set(progress, json_integer(number), "podsMade");
    tree_set_string(progress, name, "pods", key);
    return key;
}

/* 0 for a name that is not a pod's key. */
static int64_t number_of(const char *key)
{
    const char *dot = strrchr(key, '.');
    int64_t number;
    return dot && text_to_integer(dot + 1, &number) ? number : 0;
}

static bool holds(const char *folder, const char *name)
{
    SCOPED_FREE char *path = text_format("%s/%s", folder, name);
    return file_exists(path);
}

int attempt_record_write_progress(const char *folder, const json_t *order, const json_t *progress,
                                  struct error *error)
{
    if (!holds(folder, DATA_FOLDER_ORDER) &&
        (file_make_folder(folder, error) < 0 ||
         state_file_write(folder, DATA_FOLDER_ORDER, order, error) < 0))
        return -1;
    return journal_write(folder, PROGRESS_FILE, progress, error);
}

/* Of two pods with one name, the later has replaced the earlier. */
static void list_found_pod(json_t *progress, const char *key, const char *name)
{
    json_auto_t *listed = json_copy(tree_ensure(progress, "pods"));
    TREE_EACH_MEMBER (other, other_name, listed) {
        if (!text_equal(tree_as_string(other_name), name))
            continue;
        if (number_of(other) > number_of(key))
            return;
        tree_remove(progress, "pods", other);
    }
    tree_set_string(progress, name, "pods", key);
    if (number_of(key) > tree_integer(progress, 0, "podsMade"))
        tree_set(progress, json_integer(number_of(key)), "podsMade");
    tree_set(progress, json_true(), "doubted");
}

/* A pod that was launched after the last one that the progress knows of shows that to be old. */
static int list_later_pods(const char *folder, json_t *progress, struct error *error)
{
    int64_t made = tree_integer(progress, 0, "podsMade");
    json_auto_t *keys = state_file_list(folder, error);
    TREE_EACH_ITEM (item, keys) {
        const char *key = tree_as_string(item);
        SCOPED_FREE char *pod = text_format("%s/%s", folder, key);
        if (number_of(key) <= made || !holds(pod, POD_PLAN))
            continue;
        json_auto_t *manifest = state_file_read(pod, POD_MANIFEST, error);
        if (!manifest)
            return -1;
        list_found_pod(progress, key, tree_string(manifest, "metadata", "name"));
    }
    return keys ? 0 : -1;
}

json_t *attempt_record_read_progress(const char *folder, struct error *error)
{
    bool copied = false;
    json_auto_t *progress = journal_read(folder, PROGRESS_FILE, &copied, error);
    if (!progress && error->kind != ERROR_NOT_FOUND)
        return NULL;
    if (!progress)
        progress = json_object();
    if (copied)
        tree_set(progress, json_true(), "doubted");
    json_auto_t *listed = json_copy(tree_get(progress, "pods"));
    TREE_EACH_MEMBER (key, unused, listed)
        if (!holds(folder, key)) {
            tree_remove(progress, "pods", key);
            tree_set(progress, json_true(), "doubted");
        }
    return list_later_pods(folder, progress, error) < 0 ? NULL : TAKE(progress);
}
