#include "worker-agent/kubernetes/companions.h"

#include "common/base/log.h"
#include "worker-agent/kubernetes/claims.h"

/* Takes over the reference. */
static void add(struct companions *companions, json_t *companion)
{
    if (!companions->list)
        companions->list = json_array();
    json_array_append_new(companions->list, companion);
}

void companions_read(struct companions *companions, const struct adapter *adapter,
                     const json_t *mirror)
{
    if (companions->is_read)
        return;
    json_auto_t *own = adapter_companions(adapter, mirror);
    TREE_EACH_ITEM (companion, own)
        add(companions, json_incref(companion));
    companions->is_read = true;
}

void companions_add_claims(struct companions *companions, const struct order *order)
{
    if (order->claims_owner)
        add(companions, json_pack("{ss so}", "plural", "configmaps", "object",
                                  claims_anchor(order->subject.namespace, order->claims_owner)));
}

void companions_release(struct companions *companions)
{
    json_decref(companions->list);
    json_decref(companions->removal);
}

static void append_path(struct buffer *path, const json_t *companion, bool named)
{
    const json_t *object = tree_get(companion, "object");
    kube_path(path, tree_string(object, "apiVersion"), tree_string(companion, "plural"),
              tree_string(object, "metadata", "namespace"),
              named ? tree_string(object, "metadata", "name") : NULL);
}

bool companions_are_made(const struct companions *companions)
{
    return companions->made >= json_array_size(companions->list);
}

struct kube_request companions_next_create(const struct companions *companions, struct buffer *path)
{
    const json_t *companion = json_array_get(companions->list, companions->made);
    append_path(path, companion, false);
    return (struct kube_request){
        .method = "POST", .path = path->bytes, .body = tree_get(companion, "object")};
}

bool companions_remain(const struct companions *companions)
{
    return json_array_size(companions->list) > 0;
}

struct kube_request companions_next_removal(const struct companions *companions,
                                            struct buffer *path)
{
    append_path(path, json_array_get(companions->list, 0), true);
    return (struct kube_request){.method = companions->removal ? "DELETE" : "GET",
                                 .path = path->bytes,
                                 .body = companions->removal};
}

static bool has_stamp(const json_t *found, const json_t *wanted)
{
    TREE_EACH_MEMBER (key, value, tree_get(wanted, "labels"))
        if (!tree_equal(tree_get(found, "labels", key), value))
            return false;
    return true;
}

bool companions_removal_answered(struct companions *companions, const struct kube_reply *reply,
                                 const struct error *failure)
{
    json_auto_t *removal = TAKE(companions->removal);
    const json_t *wanted = tree_get(json_array_get(companions->list, 0), "object", "metadata");
    const json_t *found = tree_get(reply->object, "metadata");
    if (!failure && !removal && has_stamp(found, wanted)) {
        companions->removal = json_pack("{ss s{ss}}", "propagationPolicy", "Background",
                                        "preconditions", "uid", tree_string(found, "uid"));
        return true;
    }
    /* A companion runs nothing, so one that we may not delete is no reason to hold quota. */
    if (failure && reply->code == 403)
        log_warning("cannot clean up: %s", failure->message);
    else if (failure && reply->code != 404)
        return false;
    json_array_remove(companions->list, 0);
    return true;
}
