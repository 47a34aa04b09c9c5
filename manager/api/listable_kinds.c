#include "manager/api/listable_kinds.h"

#include "manager/api/cluster_user.h"

static int proceed(const struct call *call, listable_kinds_handler *handler, json_t *keys,
                   struct error *error)
{
    if (json_array_size(keys) > 0)
        return handler(call, keys, error);
    const struct access access = {.verb = "list", .resource = "jobs", .namespace = call->namespace};
    return access_refuse(call->caller.subject, &access,
                         call->namespace ? "no kind of job may be listed there"
                                         : "no kind of job may be listed in all namespaces",
                         error);
}

static struct access listing_of(const struct resource *resource, const char *namespace)
{
    return (struct access){.verb = "list",
                           .group = resource->group,
                           .resource = resource->plural,
                           .namespace = namespace};
}

static void ask_cluster(const struct call *call, json_t *rights);

static void on_cluster_answer(const struct call *call, json_t *rights, const struct error *refusal)
{
    if (refusal && refusal->kind != ERROR_FORBIDDEN) {
        json_decref(rights);
        call_reply_error(call, refusal);
        return;
    }
    json_t *unknown = tree_get(rights, "unknown");
    if (!refusal)
        json_array_append(tree_get(rights, "allowed"), json_array_get(unknown, 0));
    json_array_remove(unknown, 0);
    ask_cluster(call, rights);
}

/* Asks an attached cluster about one kind after another, and then proceeds. Takes over `rights`,
 * which is {"unknown": [key..], "allowed": [key..]}. */
static void ask_cluster(const struct call *call, json_t *rights)
{
    json_t *unknown = tree_get(rights, "unknown");
    for (; json_array_size(unknown) > 0; json_array_remove(unknown, 0)) {
        const struct resource *resource =
            resource_by_key(tree_as_string(json_array_get(unknown, 0)));
        if (!resource)
            continue; /* its JobKind has just been deleted */
        const struct access access = listing_of(resource, call->namespace);
        cluster_user_check(call, &access, rights, on_cluster_answer);
        return;
    }
    struct error error;
    if (proceed(call, call->with_kinds, tree_get(rights, "allowed"), &error) < 0)
        call_reply_error(call, &error);
    json_decref(rights);
}

static bool token_may_list(const struct call *call, const struct resource *resource)
{
    json_auto_t *namespaces = call_visible_namespaces(call);
    size_t index = 0;
    do {
        const struct access access =
            listing_of(resource, json_string_value(json_array_get(namespaces, index)));
        struct error refusal;
        if (access_check(&call->caller, &access, &refusal) < 0)
            return false;
    } while (++index < json_array_size(namespaces));
    return true;
}

int listable_kinds_serve(const struct call *call, listable_kinds_handler *handler,
                         struct error *error)
{
    json_auto_t *keys = json_array();
    for (size_t index = 0; index < resource_count(); index++) {
        const struct resource *resource = resource_at(index);
        if (resource->adapter && (call->cluster_user || token_may_list(call, resource)))
            json_array_append_new(keys, json_string(resource->key));
    }
    if (!call->cluster_user)
        return proceed(call, handler, keys, error);
    struct call waiting = *call;
    waiting.with_kinds = handler;
    ask_cluster(&waiting, json_pack("{sO s[]}", "unknown", keys, "allowed"));
    return 0;
}
