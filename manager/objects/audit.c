#include "manager/objects/audit.h"

#include "common/base/text.h"
#include "manager/store/audit_table.h"

enum {
    DETAIL_SIZE = 256,
    DETAIL_DEPTH = 3 /* enough to name a label */
};

static bool is_bookkeeping(const char *key)
{
    return text_equal(key, "managedFields") || text_equal(key, "generation") ||
           text_equal(key, "resourceVersion") ||
           text_equal(key, "kubectl.kubernetes.io/last-applied-configuration");
}

static bool has_members(const json_t *value)
{
    return !value || json_is_object(value);
}

/* Appends the paths at which two objects differ. Either may be missing. */
static void list_changes(const json_t *before, const json_t *after, const char *prefix, int depth,
                         struct buffer *list)
{
    json_auto_t *keys = json_object();
    json_object_update(keys, (json_t *)before);
    json_object_update(keys, (json_t *)after);
    TREE_EACH_MEMBER (key, value, keys) {
        const json_t *old = json_object_get(before, key);
        const json_t *new = json_object_get(after, key);
        if (list->length >= DETAIL_SIZE || is_bookkeeping(key) || tree_equal(old, new))
            continue;
        SCOPED_FREE char *path = text_format("%s%s%s", prefix, *prefix ? "." : "", key);
        if (depth > 1 && has_members(old) && has_members(new))
            list_changes(old, new, path, depth - 1, list);
        else
            buffer_format(list, "%s%s", list->length ? ", " : "", path);
    }
}

int audit_write(struct store *store, const struct write *write, struct error *error)
{
    static const char *const verbs[] = {
        [WRITE_CREATE] = "create", [WRITE_UPDATE] = "update", [WRITE_DELETE] = "delete"};
    const struct write_request *request = write->request;
    if (!request->user)
        return 0;
    SCOPED(buffer_release) struct buffer changes = {0};
    if (request->verb == WRITE_UPDATE)
        list_changes(write->old, write->object.body, "", DETAIL_DEPTH, &changes);
    char detail[DETAIL_SIZE];
    text_store(detail, sizeof detail, buffer_text(&changes));
    /* What goes with a deleted namespace has no record of its own, so a search finds this one. */
    const char *name = object_name(write->object.body);
    bool is_namespace = text_equal(request->resource->key, "namespaces");
    const struct audit_row row = {.user = request->user,
                                  .token = request->token,
                                  .verb = verbs[request->verb],
                                  .resource = request->resource->key,
                                  .namespace = is_namespace ? name : request->namespace,
                                  .name = name,
                                  .detail = detail};
    return audit_table_add(store, &row, error);
}
