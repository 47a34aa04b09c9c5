#include "worker-agent/process/attempt_record.h"

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/model/members.h"
#include "worker-agent/process/journal.h"
#include "worker-agent/process/pod_folder.h"
#include "worker-agent/process/state_file.h"

#define PROGRESS_FILE "progress.json"

void kept_order_release(struct kept_order *order)
{
    report_origin_release(&order->origin);
    json_decref(order->mirror);
    json_decref(order->copies);
    *order = (struct kept_order){0};
}

int attempt_record_write_order(const char *folder, const struct kept_order *order,
                               struct error *error)
{
    json_auto_t *encoded = json_object();
    member_put(encoded, "origin", report_origin_encode(&order->origin));
    member_put(encoded, "mirror", json_incref(order->mirror));
    member_put(encoded, "copies", json_incref(order->copies));
    member_put_nonzero(encoded, "port", order->port);
    member_put_nonzero(encoded, "started", order->started);
    member_put_nonzero(encoded, "stallTimeout", order->stall_timeout);
    return state_file_write(folder, DATA_FOLDER_ORDER, encoded, error);
}

int attempt_record_read_order(const char *folder, struct kept_order *order, struct error *error)
{
    json_auto_t *encoded = state_file_read(folder, DATA_FOLDER_ORDER, error);
    if (!encoded)
        return -1;
    *order = (struct kept_order){.origin = report_origin_decode(tree_get(encoded, "origin")),
                                 .mirror = member_document(encoded, "mirror", JSON_OBJECT),
                                 .copies = member_document(encoded, "copies", JSON_ARRAY),
                                 .port = (int)tree_integer(encoded, 0, "port"),
                                 .started = tree_integer(encoded, 0, "started"),
                                 .stall_timeout = tree_integer(encoded, 0, "stallTimeout")};
    return 0;
}

int attempt_record_create(const struct data_folder *data, const char *folder,
                          const struct kept_order *order, struct error *error)
{
    if (data_folder_add_attempt(data, folder, error) < 0)
        return -1;
    json_auto_t *progress = json_object(); /* so that even the earliest copy can be told */
    if (attempt_record_write_order(folder, order, error) == 0 &&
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

static bool holds(const char *folder, const char *name)
{
    SCOPED_FREE char *path = text_format("%s/%s", folder, name);
    return file_exists(path);
}

int attempt_record_write_progress(const char *folder, const struct kept_order *order,
                                  const struct attempt_progress *progress, struct error *error)
{
    if (!holds(folder, DATA_FOLDER_ORDER) && (file_make_folder(folder, error) < 0 ||
                                              attempt_record_write_order(folder, order, error) < 0))
        return -1;
    json_auto_t *encoded = attempt_progress_encode(progress);
    return journal_write(folder, PROGRESS_FILE, encoded, error);
}

/* A pod that was launched after the last one that the progress knows of shows that to be old. */
static int list_later_pods(const char *folder, struct attempt_progress *progress,
                           struct error *error)
{
    int64_t made = progress->pods_made;
    json_auto_t *keys = state_file_list(folder, error);
    TREE_EACH_ITEM (item, keys) {
        const char *key = tree_as_string(item);
        SCOPED_FREE char *pod = text_format("%s/%s", folder, key);
        if (attempt_progress_pod_number(key) <= made || !holds(pod, POD_PLAN))
            continue;
        json_auto_t *manifest = state_file_read(pod, POD_MANIFEST, error);
        if (!manifest)
            return -1;
        attempt_progress_add_found_pod(progress, key, tree_string(manifest, "metadata", "name"));
    }
    return keys ? 0 : -1;
}

int attempt_record_read_progress(const char *folder, struct attempt_progress *progress,
                                 struct error *error)
{
    bool copied = false;
    json_auto_t *encoded = journal_read(folder, PROGRESS_FILE, &copied, error);
    if (!encoded && error->kind != ERROR_NOT_FOUND)
        return -1;
    attempt_progress_release(progress);
    *progress = attempt_progress_decode(encoded);
    progress->doubted |= copied;
    MAP_EACH (const char, name, progress->pods)
        if (!holds(folder, name_cursor.key)) {
            attempt_progress_remove_pod(progress, name_cursor.key);
            progress->doubted = true;
        }
    return list_later_pods(folder, progress, error);
}
