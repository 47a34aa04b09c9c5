/* The one path by which a user's write reaches the store. */
#include <string.h>

#include "common/base/clock.h"
#include "common/base/crypto.h"
#include "common/base/text.h"
#include "common/document/overlay.h"
#include "manager/objects/audit.h"
#include "manager/objects/internal.h"
#include "manager/objects/storable.h"

enum {
    GENERATED_SUFFIX_SIZE = 6,
    GENERATED_PREFIX_LIMIT = 58
};

static void write_release(struct write *write)
{
    object_release(&write->object);
    if (write->note)
        write->free_note(write->note);
}

enum hook_stage {
    HOOK_PREPARE,
    HOOK_ADMIT,
    HOOK_CHECK,
    HOOK_STORED
};

static int call_hooks(struct objects *objects, enum hook_stage stage, struct write *write,
                      struct error *error)
{
    for (size_t index = 0; index < objects->hook_count; index++) {
        const struct write_hook *hook = &objects->hooks[index];
        int (*const callbacks[])(void *, struct write *, struct error *) = {
            hook->prepare, hook->admit, hook->check, hook->stored};
        if (callbacks[stage] && callbacks[stage](hook->context, write, error) < 0)
            return -1;
    }
    return 0;
}

static int check_kind(const struct write_request *request, struct error *error)
{
    const struct resource *resource = request->resource;
    const json_t *object = request->object;
    if (!json_is_object(object))
        return error_set(error, ERROR_BAD_REQUEST, "the body must be an object");
    const char *api_version = tree_string(object, "apiVersion");
    const char *kind = tree_string(object, "kind");
    if (resource_by_kind(api_version, kind) != resource)
        return error_set(error, ERROR_BAD_REQUEST,
                         "apiVersion \"%s\" and kind \"%s\" do not belong at the address of %s",
                         api_version, kind, resource->key);
    const json_t *metadata = tree_get(object, "metadata");
    if (metadata && !json_is_object(metadata) && !json_is_null(metadata))
        return error_field(error, "metadata", "must be an object");
    return 0;
}

/* Makes the object's name and namespace those of the request. */
static int settle_address(const struct write_request *request, struct error *error)
{
    json_t *object = request->object;
    const char *const members[] = {"name", "namespace"};
    const char *const wanted[] = {request->name, request->namespace};
    if (!request->resource->namespaced)
        tree_remove(object, "metadata", "namespace");
    for (size_t index = 0; index < COUNT_OF(members); index++) {
        const json_t *given = tree_get(object, "metadata", members[index]);
        SCOPED_FREE char *path = text_format("metadata.%s", members[index]);
        if (given && !json_is_string(given) && !json_is_null(given))
            return error_field(error, path, "must be a string");
        if (text_is_empty(wanted[index]))
            continue;
        if (*tree_as_string(given) && !text_equal(tree_as_string(given), wanted[index]))
            return error_set(error, ERROR_BAD_REQUEST,
                             "%s is \"%s\", but the request's address says \"%s\"", path,
                             tree_as_string(given), wanted[index]);
        tree_set_string(object, wanted[index], "metadata", members[index]);
    }
    return 0;
}

/* Finds a name that no object has, if the object asks for one to be generated. */
static int claim_name(struct objects *objects, const struct write_request *request,
                      struct error *error)
{
    json_t *object = request->object;
    const char *prefix = tree_string(object, "metadata", "generateName");
    bool generated = !*object_name(object);
    if (generated && !*prefix)
        return error_field(error, "metadata.name", "a name or generateName is required");
    for (int tries = generated ? 32 : 1; tries > 0; tries--) {
        if (generated) {
            char suffix[GENERATED_SUFFIX_SIZE];
            crypto_random_hex(suffix, sizeof suffix);
            SCOPED_FREE char *name = text_format("%.*s%s", GENERATED_PREFIX_LIMIT, prefix, suffix);
            tree_set_string(object, name, "metadata", "name");
        }
        SCOPED(object_release) struct object holder = {0};
        int found = objects_find(objects, request->resource, request->namespace,
                                 object_name(object), &holder, error);
        if (found <= 0)
            return found;
    }
    return error_set(error, ERROR_ALREADY_EXISTS, "%s \"%s\" already exists",
                     request->resource->key, object_name(object));
}

static int check_namespace(struct objects *objects, const struct write_request *request,
                           struct error *error)
{
    if (!request->resource->namespaced || request->imported)
        return 0;
    json_auto_t *namespace =
        objects_get(objects, resource_by_key("namespaces"), "", request->namespace, error);
    if (tree_get(namespace, "metadata", "deletionTimestamp"))
        return error_set(error, ERROR_FORBIDDEN, "forbidden: the namespace \"%s\" is being deleted",
                         request->namespace);
    return namespace ? 0 : -1;
}

static int check_preconditions(const struct write_request *request, const json_t *old,
                               struct error *error)
{
    const json_t *given =
        tree_get(request->object, request->verb == WRITE_DELETE ? "preconditions" : "metadata");
    const char *uid = tree_string(given, "uid");
    const char *version = tree_string(given, "resourceVersion");
    if (*uid && !text_equal(uid, tree_string(old, "metadata", "uid")))
        return error_set(error, ERROR_CONFLICT,
                         "Operation cannot be fulfilled on %s \"%s\": Precondition failed: the "
                         "object with that UID has been deleted",
                         request->resource->key, request->name);
    if (*version && !text_equal(version, tree_string(old, "metadata", "resourceVersion")))
        return objects_modified(request->resource, request->name, error);
    return 0;
}

/* Replaces whatever the user sent for the fields that only the manager sets. */
static void restore_system_fields(const struct write *write)
{
    json_t *object = write->object.body;
    const json_t *imported = write->request->imported;
    const char *const members[] = {"uid",      "creationTimestamp", "generation",
                                   "selfLink", "deletionTimestamp", "deletionGracePeriodSeconds"};
    for (size_t index = 0; index < COUNT_OF(members); index++)
        tree_set(
            object,
            json_incref(tree_get(imported ? imported : write->old, "metadata", members[index])),
            "metadata", members[index]);
    tree_set(object, json_incref(tree_get(write->old, "metadata", "resourceVersion")), "metadata",
             "resourceVersion");
    if (write->request->resource->has_status)
        tree_remove(object, "status");
    if (write->old || imported)
        return;
    objects_stamp_new(object);
    tree_set(object, json_integer(1), "metadata", "generation");
}

static int check_findings(const struct write *write, struct error *error)
{
    const json_t *unknown = write->findings->unknown_fields;
    if (!write->request->strict || !unknown)
        return 0;
    SCOPED(buffer_release) struct buffer list = {0};
    TREE_EACH_ITEM (sentence, unknown)
        buffer_format(&list, "%s%s", list.length ? ", " : "", tree_as_string(sentence));
    return error_set(error, ERROR_BAD_REQUEST, "%s \"%s\": strict decoding error: %s",
                     write->request->resource->kind, object_name(write->object.body),
                     buffer_text(&list));
}

static int validate(struct objects *objects, struct write *write, struct error *error)
{
    if (!write->request->imported && call_hooks(objects, HOOK_PREPARE, write, error) < 0)
        return -1;
    if (storable_check(write->object.body, write->old, OBJECTS_SIZE_LIMIT, error) < 0)
        return -1;
    struct error invalid;
    int admitted = resource_admit(write->request->resource, write->object.body, write->old,
                                  write->findings, &invalid);
    if (admitted == 0)
        admitted = call_hooks(objects, HOOK_ADMIT, write, &invalid);
    /* A misspelt field is often why a required one is missing, so it is named too. */
    if (check_findings(write, error) < 0)
        return admitted < 0 ? error_wrap(error, "%s", invalid.message) : -1;
    if (admitted < 0)
        *error = invalid;
    return admitted;
}

static int admit(struct objects *objects, struct write *write, struct error *error)
{
    const struct resource *resource = write->request->resource;
    const json_t *imported = write->request->imported;
    json_t *object = write->object.body;
    const json_t *old = write->old;
    /* This drops the status, which the writer cannot make smaller. */
    restore_system_fields(write);
    if (validate(objects, write, error) < 0)
        return -1;
    if (!old && imported)
        resource_admit_history(resource, object, imported);
    if (resource->has_status && tree_get(old, "status"))
        tree_set(object, json_incref(tree_get(old, "status")), "status");
    if (old && !imported && !tree_equal(tree_get(object, "spec"), tree_get(old, "spec")))
        tree_set(object, json_integer(tree_integer(old, 0, "metadata", "generation") + 1),
                 "metadata", "generation");
    return 0;
}

/* The ID of the stored object that `old` is a copy of, or 0. */
static int find_stored(struct objects *objects, const struct resource *resource, const json_t *old,
                       int64_t *id, struct error *error)
{
    SCOPED(object_release) struct object stored = {0};
    if (objects_find(objects, resource, object_namespace(old), object_name(old), &stored, error) <
        0)
        return -1;
    if (tree_equal(tree_get(stored.body, "metadata", "uid"), tree_get(old, "metadata", "uid")))
        *id = stored.id;
    return 0;
}

int objects_review(struct objects *objects, const struct resource *resource, json_t *object,
                   const json_t *old, struct findings *findings, struct error *error)
{
    struct write_request request = {
        .verb = old ? WRITE_UPDATE : WRITE_CREATE, .resource = resource, .dry_run = true};
    request.verb = object ? request.verb : WRITE_DELETE;
    SCOPED(write_release)
    struct write write = {&request, findings, old, .object = {0, resource, json_incref(object)}};
    if ((old && find_stored(objects, resource, old, &write.object.id, error) < 0) ||
        (object && validate(objects, &write, error) < 0))
        return -1;
    return call_hooks(objects, HOOK_CHECK, &write, error);
}

static bool deletes_namespace(const struct write_request *request)
{
    return request->verb == WRITE_DELETE && !request->imported &&
           text_equal(request->resource->key, "namespaces");
}

/* A namespace that is too full to empty at once stays, Terminating, and expires again and again
 * until it is empty. Returns 1 while it stays. */
static int drain_namespace(struct objects *objects, struct object *namespace, struct error *error)
{
    int more = expiry_empty_namespace(objects, object_name(namespace->body), error);
    if (more <= 0 || tree_get(namespace->body, "metadata", "deletionTimestamp"))
        return more;
    tree_set_string(namespace->body, clock_format(clock_now()).text, "metadata",
                    "deletionTimestamp");
    tree_set_string(namespace->body, "Terminating", "status", "phase");
    if (objects_put(objects, namespace, error) < 0 ||
        objects_set_expiry(objects, namespace->id, clock_steady(), error) < 0)
        return -1;
    return 1;
}

static int carry_out(struct objects *objects, struct write *write, const char *stored,
                     struct error *error)
{
    const struct write_request *request = write->request;
    const enum change_type types[] = {[WRITE_CREATE] = CHANGE_ADDED,
                                      [WRITE_UPDATE] = CHANGE_MODIFIED,
                                      [WRITE_DELETE] = CHANGE_DELETED};
    if (audit_write(objects->store, write, error) < 0)
        return -1;
    int stays = deletes_namespace(request) ? drain_namespace(objects, &write->object, error) : 0;
    if (stays > 0)
        return 0;
    if (stays < 0 ||
        objects_record(objects, types[request->verb], &write->object, write->old, stored, error) <
            0 ||
        call_hooks(objects, HOOK_STORED, write, error) < 0) {
        store_abandon(objects->store, error);
        return -1;
    }
    return 0;
}

/* Its type and metadata, as a new reference. NULL if the text is damaged. */
static json_t *parse_head(const char *text)
{
    json_auto_t *head = json_object();
    for (const char *const *key = TREE_PATH("apiVersion", "kind", "metadata"); *key; key++) {
        size_t length = 0;
        const char *value = overlay_find_member(text, strlen(text), *key, &length);
        if (!value || json_object_set_new_nocheck(head, *key, tree_parse_stored(value, length)) < 0)
            return NULL;
    }
    return TAKE(head);
}

int write_delete_stored(struct objects *objects, int64_t id, const struct resource *resource,
                        const char *text, struct error *error)
{
    /* A namespace may stay, and be written again. */
    bool needs_all = resource && text_equal(resource->key, "namespaces");
    json_auto_t *body = needs_all ? tree_parse_stored(text, strlen(text)) : parse_head(text);
    if (!resource || !body)
        return error_set(error, ERROR_INTERNAL, "the database is damaged: cannot read object %lld",
                         (long long)id);
    const struct write_request request = {.verb = WRITE_DELETE,
                                          .resource = resource,
                                          .namespace = object_namespace(body),
                                          .name = object_name(body)};
    SCOPED(findings_release) struct findings unwanted = {0};
    SCOPED(write_release)
    struct write write = {&request, &unwanted, body, .object = {id, resource, json_incref(body)}};
    if (call_hooks(objects, HOOK_CHECK, &write, error) < 0)
        return -1;
    return carry_out(objects, &write, needs_all ? NULL : text, error);
}

/* Finds what the write replaces, and checks that it may. */
static int locate(struct objects *objects, const struct write_request *request, struct object *old,
                  struct error *error)
{
    if (request->verb != WRITE_DELETE &&
        (check_kind(request, error) < 0 || settle_address(request, error) < 0))
        return -1;
    if (request->verb == WRITE_CREATE)
        return check_namespace(objects, request, error) < 0 ? -1
                                                            : claim_name(objects, request, error);
    if (objects_require(objects, request->resource, request->namespace, request->name, old, error) <
        0)
        return -1;
    if (deletes_namespace(request) && text_equal(request->name, "default"))
        return error_set(error, ERROR_FORBIDDEN, "the namespace \"default\" may not be deleted");
    return request->imported ? 0 : check_preconditions(request, old->body, error);
}

json_t *objects_write(struct objects *objects, const struct write_request *request,
                      struct findings *findings, struct error *error)
{
    SCOPED(object_release) struct object old = {0};
    if (locate(objects, request, &old, error) < 0)
        return NULL;
    bool deleting = request->verb == WRITE_DELETE;
    SCOPED(findings_release) struct findings unwanted = {0};
    SCOPED(write_release)
    struct write write = {.request = request,
                          .findings = findings ? findings : &unwanted,
                          .old = old.body,
                          .object = {old.body ? old.id : request->id, request->resource,
                                     json_incref(deleting ? old.body : request->object)}};
    if (!deleting && admit(objects, &write, error) < 0)
        return NULL;
    if (!deleting && json_equal(write.object.body, old.body))
        return TAKE(old.body);
    if (call_hooks(objects, HOOK_CHECK, &write, error) < 0)
        return NULL;
    int64_t revision = store_revision(objects->store);
    if (!request->dry_run && carry_out(objects, &write, NULL, error) < 0)
        return NULL;
    /* What followed from an edit, such as a hold, may have changed the object again. */
    if (request->verb == WRITE_UPDATE && store_revision(objects->store) > revision + 1 &&
        objects_find_id(objects, old.id, &write.object, error) < 0)
        return NULL;
    return TAKE(write.object.body);
}
