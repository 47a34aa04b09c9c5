#include "worker-agent/kubernetes/leftover.h"

#include <stdlib.h>

#include "common/base/text.h"

void leftover_read(struct leftover *leftover, const struct adapter *adapter, const json_t *mirror)
{
    if (!leftover->place)
        leftover->place = adapter_leftover(adapter, mirror);
}

void leftover_release(struct leftover *leftover)
{
    json_decref(leftover->place);
    free(leftover->uid);
}

bool leftover_remains(const struct leftover *leftover)
{
    return leftover->place && !leftover->is_settled;
}

void leftover_path(const struct leftover *leftover, const char *namespace, struct buffer *path)
{
    kube_path(path, tree_string(leftover->place, "apiVersion"),
              tree_string(leftover->place, "plural"), namespace,
              tree_string(leftover->place, "name"));
}

/* A 404 that names no object is for the whole API group, as from a server that is starting. */
static bool is_gone(const struct kube_reply *reply)
{
    return reply->code == 409 ||
           (reply->code == 404 && *tree_string(reply->object, "details", "name"));
}

bool leftover_answered(struct leftover *leftover, const char *mirror_uid,
                       const struct kube_reply *reply, const struct error *failure)
{
    if (failure && reply->code != 403 && !is_gone(reply))
        return false;
    const json_t *found = tree_get(reply->object, "metadata");
    if (!failure && !leftover->uid &&
        tree_find(tree_get(found, "ownerReferences"), "uid", mirror_uid)) {
        leftover->uid = text_copy(tree_string(found, "uid"));
        return true;
    }
    leftover->is_settled = true;
    leftover->is_forbidden = reply->code == 403;
    return true;
}
