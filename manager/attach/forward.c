/* Passes writes to the built-in API on to the cluster. The reply waits until the watch has brought
 * the change back, so that a client reads what it wrote. */
#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "common/model/marks.h"
#include "manager/attach/state.h"

/* After this, the cluster's own answer is given. */
#define IMPORT_PATIENCE (5 * CLOCK_SECOND)

struct forward {
    LIST_ENTRY(forward) others;
    struct attach *attach;
    const struct resource *resource;
    const char *version; /* these two belong to the request */
    const char *namespace;
    char *name;
    char *user;
    json_t *metadata; /* of the body, which names what is being created */
    struct http_request *request;
    struct kube_call *call;
    struct timer *patience;
    int code;
    json_t *answer;
};

static void answer_client(void *context, const struct error *failure)
{
    struct forward *forward = context;
    (void)failure; /* The cluster has the write, whatever became of the copy here. */
    http_reply_json(forward->request, forward->code, forward->answer);
    json_decref(forward->answer);
    json_decref(forward->metadata);
    free(forward->user);
    free(forward->name);
    free(forward);
}

static void finish(void *context)
{
    struct forward *forward = context;
    LIST_REMOVE(forward, others);
    timer_destroy(forward->patience);
    store_when_durable(forward->attach->store, answer_client, forward);
}

static void finish_if_imported(struct forward *forward)
{
    struct attach *attach = forward->attach;
    const struct link *link =
        link_find(attach, forward->resource, forward->namespace, forward->name);
    if (text_equal(http_method(forward->request), "DELETE")) {
        if (!link || tree_get(forward->answer, "metadata", "deletionTimestamp"))
            finish(forward);
        return;
    }
    if (!link || link->version < version_of(forward->answer))
        return;
    struct error error;
    json_t *stored =
        objects_get(attach->objects, forward->resource, forward->namespace, forward->name, &error);
    if (stored) {
        resource_convert(forward->resource, stored, forward->version);
        json_decref(forward->answer);
        forward->answer = stored;
    }
    finish(forward);
}

void forward_check_waiting(struct attach *attach)
{
    for (struct forward *next = LIST_FIRST(&attach->forwards), *forward; (forward = next);) {
        next = LIST_NEXT(forward, others);
        if (!forward->call)
            finish_if_imported(forward);
    }
}

static bool may_have_made(const struct forward *forward, const struct write_request *write)
{
    if (forward->resource != write->resource || !text_equal(forward->namespace, write->namespace) ||
        http_query(forward->request, "dryRun") ||
        text_equal(http_method(forward->request), "DELETE") != (write->verb == WRITE_DELETE))
        return false;
    if (forward->name)
        return text_equal(forward->name, write->name);
    const char *member = *tree_string(forward->metadata, "name") ? "name" : "generateName";
    return write->verb == WRITE_CREATE &&
           text_equal(tree_string(forward->metadata, member),
                      tree_string(write->object, "metadata", member));
}

void forward_add_authors(const struct attach *attach, const struct write_request *write,
                         json_t *users)
{
    const struct forward *forward;
    LIST_FOREACH (forward, &attach->forwards, others)
        if (may_have_made(forward, write))
            tree_set(users, json_true(), forward->user);
}

static void fail(struct forward *forward, const struct error *failure)
{
    struct error error = *failure;
    error_wrap(&error, "the attached cluster");
    forward->code = error_http_code(error.kind);
    forward->answer =
        json_pack("{ss ss ss si ss so}", "kind", "Status", "apiVersion", "v1", "status", "Failure",
                  "code", forward->code, "reason", error_reason(error.kind), "message",
                  tree_new_string(error.message));
    finish(forward);
}

static void forwarded(void *context, const struct kube_reply *reply, const struct error *failure)
{
    struct forward *forward = context;
    forward->call = NULL;
    TREE_EACH_ITEM (warning, reply->warnings)
        http_add_warning(forward->request, tree_as_string(warning));
    /* A 401 is about the manager's credential, and must not be taken for one about the client's. */
    if (failure && (!reply->object || failure->kind == ERROR_UNAUTHORIZED)) {
        struct error error = *failure;
        error.kind = error.kind == ERROR_UNAUTHORIZED ? ERROR_UNAVAILABLE : error.kind;
        fail(forward, &error);
        return;
    }
    forward->code = reply->code;
    forward->answer = reply->object ? json_incref(reply->object) : json_object();
    if (failure || http_query(forward->request, "dryRun")) {
        finish(forward);
        return;
    }
    if (!forward->name)
        forward->name = text_copy(object_name(forward->answer));
    timer_start(forward->patience, IMPORT_PATIENCE);
    finish_if_imported(forward);
}

void forward_end_all(struct attach *attach)
{
    struct error error;
    error_set(&error, ERROR_TIMEOUT, "the manager stopped before it had an answer");
    for (struct forward *next = LIST_FIRST(&attach->forwards), *forward; (forward = next);) {
        next = LIST_NEXT(forward, others);
        kube_call_cancel(forward->call);
        if (forward->call)
            fail(forward, &error);
        else
            finish(forward);
    }
}

/* A client's resourceVersion is the store's, which the cluster does not know. */
static int translate_version(struct attach *attach, const struct attach_write *write,
                             const struct link *link, struct error *error)
{
    json_t *holder = tree_get(write->body, "metadata");
    holder =
        tree_get(write->body, "preconditions") ? tree_get(write->body, "preconditions") : holder;
    const char *given = tree_string(holder, "resourceVersion");
    if (!*given || !link)
        return 0;
    json_auto_t *stored =
        objects_get(attach->objects, write->resource, write->namespace, write->name, error);
    if (!stored)
        return -1;
    if (!text_equal(given, tree_string(stored, "metadata", "resourceVersion")))
        return objects_modified(write->resource, write->name, error);
    int64_t version = link->shown_version > link->version ? link->shown_version : link->version;
    tree_set(holder, json_sprintf("%lld", (long long)version), "resourceVersion");
    return 0;
}

static int prepare(struct attach *attach, const struct attach_write *write,
                   const struct http_request *request, struct error *error)
{
    if (!attach_is_ready(attach) || attach->foreign)
        return error_set(error, ERROR_UNAVAILABLE,
                         "the manager is not in step with its cluster yet");
    if (!attach_holds(write->resource))
        return error_set(error, ERROR_FORBIDDEN,
                         "an attached manager cannot take a %s, because that "
                         "kind has no managedBy field",
                         write->resource->kind);
    if (text_equal(http_query(request, "fieldManager"), ATTACH_FIELD_MANAGER))
        return error_set(error, ERROR_FORBIDDEN, "fieldManager: that name is reserved");
    bool may_create =
        !write->name || text_equal(write->content_type, "application/apply-patch+yaml");
    const struct link *link =
        write->name ? link_find(attach, write->resource, write->namespace, write->name) : NULL;
    /* The cluster's other objects are none of this API's business. */
    if (!link && !may_create)
        return objects_not_found(write->resource, write->name, error);
    /* Without the mark, a job with no queue label would run on the cluster itself. */
    if (may_create && write->resource->adapter)
        tree_set_string(write->body, "true", "metadata", "labels", LABEL_MANAGED);
    return translate_version(attach, write, link, error);
}

int attach_forward(struct attach *attach, const struct attach_write *write,
                   struct http_request *request, struct error *error)
{
    if (prepare(attach, write, request, error) < 0)
        return -1;
    const char *group = write->resource->group;
    SCOPED_FREE char *api_version = text_format("%s%s%s", group, *group ? "/" : "", write->version);
    SCOPED(buffer_release) struct buffer path = {0};
    kube_path(&path, api_version, write->resource->plural, write->namespace, write->name);
    const char *const options[] = {"dryRun", "fieldManager", "fieldValidation", "force"};
    for (size_t index = 0; index < COUNT_OF(options); index++)
        kube_path_query(&path, options[index], http_query(request, options[index]));

    struct forward *forward = memory_allocate(sizeof *forward);
    *forward = (struct forward){.attach = attach,
                                .resource = write->resource,
                                .version = write->version,
                                .namespace = write->namespace,
                                .name = text_copy(write->name),
                                .user = text_copy(write->user),
                                .metadata = json_incref(tree_get(write->body, "metadata")),
                                .request = request,
                                .patience = timer_new(attach->loop, finish, forward)};
    LIST_INSERT_HEAD(&attach->forwards, forward, others);
    forward->call =
        kube_call_start(attach->client, &(struct kube_request){.method = http_method(request),
                                                               .path = path.bytes,
                                                               .body = write->body,
                                                               .content_type = write->content_type,
                                                               .context = forward,
                                                               .done = forwarded});
    return 0;
}
