#include "manager/attach/forward.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "common/model/marks.h"
#include "manager/attach/sources.h"
#include "manager/store/keeper.h"

/* After this, the cluster's own answer is given. */
#define IMPORT_PATIENCE (5 * CLOCK_SECOND)

struct forwarder {
    struct forwarder_options options;
    LIST_HEAD(, forward) forwards;
};

struct forward {
    LIST_ENTRY(forward) others;
    const struct forwarder_options *options;
    struct forwarded_write authorship; /* its user is NULL for a dry run */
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
    authors_remove_forwarded(&forward->authorship);
    timer_destroy(forward->patience);
    /* The deletion of a cluster also revokes its tokens. */
    if (text_equal(forward->resource->kind, "WorkerCluster"))
        keeper_await(forward->options->store,
                     &(struct keeper_wait){forward, .done = answer_client});
    else
        store_when_durable(forward->options->store, answer_client, forward);
}

static void finish_if_imported(struct forward *forward)
{
    const struct forwarder_options *options = forward->options;
    struct import_progress progress =
        sources_progress(options->sources, forward->resource, forward->namespace, forward->name);
    if (text_equal(http_method(forward->request), "DELETE")) {
        if (!progress.is_known || tree_get(forward->answer, "metadata", "deletionTimestamp"))
            finish(forward);
        return;
    }
    if (!progress.is_known || progress.imported < upstream_revision_of(forward->answer))
        return;
    struct error error;
    json_t *stored =
        objects_get(options->objects, forward->resource, forward->namespace, forward->name, &error);
    if (stored) {
        resource_convert(forward->resource, stored, forward->version);
        json_decref(forward->answer);
        forward->answer = stored;
    }
    finish(forward);
}

void forwarder_note_import(struct forwarder *forwarder, const struct resource *resource,
                           const char *namespace, const char *name)
{
    for (struct forward *next = LIST_FIRST(&forwarder->forwards), *forward; (forward = next);) {
        next = LIST_NEXT(forward, others);
        if (!forward->call && forward->resource == resource && text_equal(forward->name, name) &&
            text_equal(forward->namespace, namespace))
            finish_if_imported(forward);
    }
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
        forward->authorship.name = forward->name = text_copy(object_name(forward->answer));
    timer_start(forward->patience, IMPORT_PATIENCE);
    finish_if_imported(forward);
}

struct forwarder *forwarder_create(const struct forwarder_options *options)
{
    struct forwarder *forwarder = memory_allocate(sizeof *forwarder);
    forwarder->options = *options;
    return forwarder;
}

void forwarder_destroy(struct forwarder *forwarder)
{
    if (!forwarder)
        return;
    struct error error;
    error_set(&error, ERROR_TIMEOUT, "the manager stopped before it had an answer");
    for (struct forward *next = LIST_FIRST(&forwarder->forwards), *forward; (forward = next);) {
        next = LIST_NEXT(forward, others);
        kube_call_cancel(forward->call);
        if (forward->call)
            fail(forward, &error);
        else
            finish(forward);
    }
    free(forwarder);
}

/* A client's resourceVersion is the store's, which the cluster does not know. */
static int translate_version(const struct forwarder_options *options,
                             const struct attach_write *write, struct import_progress progress,
                             struct error *error)
{
    json_t *holder = tree_get(write->body, "metadata");
    holder =
        tree_get(write->body, "preconditions") ? tree_get(write->body, "preconditions") : holder;
    const char *given = tree_string(holder, "resourceVersion");
    if (!*given || !progress.is_known)
        return 0;
    json_auto_t *stored =
        objects_get(options->objects, write->resource, write->namespace, write->name, error);
    if (!stored)
        return -1;
    if (!text_equal(given, tree_string(stored, "metadata", "resourceVersion")))
        return objects_modified(write->resource, write->name, error);
    tree_set(holder, json_sprintf("%lld", (long long)progress.latest), "resourceVersion");
    return 0;
}

static int prepare(const struct forwarder_options *options, const struct attach_write *write,
                   const struct http_request *request, struct error *error)
{
    if (!sources_are_ready(options->sources) || upstream_is_foreign(options->upstream))
        return error_set(error, ERROR_UNAVAILABLE,
                         "the manager is not in step with its cluster yet");
    if (!upstream_holds(write->resource))
        return error_set(error, ERROR_FORBIDDEN,
                         "an attached manager cannot take a %s, because that "
                         "kind has no managedBy field",
                         write->resource->kind);
    if (text_equal(http_query(request, "fieldManager"), UPSTREAM_FIELD_MANAGER))
        return error_set(error, ERROR_FORBIDDEN, "fieldManager: that name is reserved");
    bool may_create =
        !write->name || text_equal(write->content_type, "application/apply-patch+yaml");
    struct import_progress progress = {0};
    if (write->name)
        progress =
            sources_progress(options->sources, write->resource, write->namespace, write->name);
    /* The cluster's other objects are none of this API's business. */
    if (!progress.is_known && !may_create)
        return objects_not_found(write->resource, write->name, error);
    /* Without the mark, a job with no queue label would run on the cluster itself. */
    if (may_create && write->resource->adapter)
        tree_set_string(write->body, "true", "metadata", "labels", LABEL_MANAGED);
    return translate_version(options, write, progress, error);
}

int forwarder_start(struct forwarder *forwarder, const struct attach_write *write,
                    struct http_request *request, struct error *error)
{
    const struct forwarder_options *options = &forwarder->options;
    if (prepare(options, write, request, error) < 0)
        return -1;
    SCOPED(buffer_release) struct buffer path = {0};
    upstream_path(&path, write->resource, write->version, write->namespace, write->name);
    const char *const passed_on[] = {"dryRun", "fieldManager", "fieldValidation", "force"};
    for (size_t index = 0; index < COUNT_OF(passed_on); index++)
        kube_path_query(&path, passed_on[index], http_query(request, passed_on[index]));

    struct forward *forward = memory_allocate(sizeof *forward);
    *forward =
        (struct forward){.options = options,
                         .resource = write->resource,
                         .version = write->version,
                         .namespace = write->namespace,
                         .name = text_copy(write->name),
                         .user = text_copy(write->user),
                         .metadata = json_incref(tree_get(write->body, "metadata")),
                         .request = request,
                         .patience = timer_new(upstream_loop(options->upstream), finish, forward)};
    forward->authorship =
        (struct forwarded_write){write->resource,
                                 write->namespace,
                                 forward->name,
                                 forward->metadata,
                                 .is_deletion = text_equal(http_method(request), "DELETE"),
                                 .user = http_query(request, "dryRun") ? NULL : forward->user};
    authors_add_forwarded(options->authors, &forward->authorship);
    LIST_INSERT_HEAD(&forwarder->forwards, forward, others);
    forward->call = kube_call_start(upstream_client(options->upstream),
                                    &(struct kube_request){.method = http_method(request),
                                                           .path = path.bytes,
                                                           .body = write->body,
                                                           .content_type = write->content_type,
                                                           .context = forward,
                                                           .done = forwarded});
    return 0;
}
