/* Reading objects, and recording changes that have been decided. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/crypto.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/model/marks.h"
#include "manager/objects/event.h"
#include "manager/objects/internal.h"
#include "manager/store/object_table.h"

void object_release(struct object *object)
{
    json_decref(object->body);
    *object = (struct object){0};
}

const char *object_name(const json_t *body)
{
    return tree_string(body, "metadata", "name");
}

const char *object_namespace(const json_t *body)
{
    return tree_string(body, "metadata", "namespace");
}

void objects_give_up(const struct error *cause)
{
    log_error("the manager cannot read its database after a failed write, so it stops: %s",
              cause->message);
    _exit(EXIT_FAILURE);
}

static int undo(struct objects *objects, const struct change *change, struct error *error)
{
    if (change->resource->adapter || text_equal(change->resource->key, "events"))
        return 0;
    SCOPED(object_release) struct object object = {0};
    int exists =
        objects_find(objects, change->resource, change->namespace, change->name, &object, error);
    if (exists == 0)
        object =
            (struct object){0, change->resource, tree_parse_stored(change->text, change->length)};
    for (size_t index = 0; exists >= 0 && index < objects->hook_count; index++) {
        const struct write_hook *hook = &objects->hooks[index];
        if (hook->undone && hook->undone(hook->context, &object, exists, error) < 0)
            return -1;
    }
    return exists < 0 ? -1 : 0;
}

static void follow_commit(void *context, const struct error *failure)
{
    struct objects *objects = context;
    if (!failure)
        return;
    int64_t revision = store_revision(objects->store);
    struct error error;
    for (const struct change *change = feed_next_unpublished(objects->feed, revision); change;
         change = feed_next_unpublished(objects->feed, change->revision))
        if (undo(objects, change, &error) < 0)
            objects_give_up(&error);
    feed_discard_after(objects->feed, revision);
    objects->next_expiry = 0;
}

static void publish(void *context, const struct error *failure)
{
    (void)failure;
    struct objects *objects = context;
    feed_publish_through(objects->feed, store_durable_revision(objects->store));
}

static bool append_row(void *text, const struct object_row *row)
{
    buffer_append(text, row->text, row->length);
    return false;
}

static int read_manifest(void *context, int64_t id, struct buffer *text, struct error *error)
{
    struct objects *objects = context;
    return object_table_scan(objects->store, &(struct object_filter){.id = id}, append_row, text,
                             error);
}

static int add_default_namespace(struct objects *objects, struct error *error)
{
    json_auto_t *namespace = json_pack("{ss ss s{ss}}", "apiVersion", "v1", "kind", "Namespace",
                                       "metadata", "name", "default");
    struct write_request request = {.verb = WRITE_CREATE,
                                    .resource = resource_by_key("namespaces"),
                                    .namespace = "",
                                    .object = namespace};
    json_auto_t *stored = objects_write(objects, &request, NULL, error);
    return stored ? 0 : -1;
}

struct objects *objects_create(struct store *store, struct error *error)
{
    struct objects *objects = memory_allocate(sizeof *objects);
    objects->store = store;
    objects->retention = (struct retention){CLOCK_NEVER, CLOCK_NEVER, FEED_DEFAULT_BYTES};
    objects->feed = feed_create(store_revision(store));
    feed_set_manifest_reader(objects->feed, read_manifest, objects);
    store_on_commit(store, follow_commit, objects);
    store_on_durable(store, publish, objects);
    if (store_revision(store) == 0 && add_default_namespace(objects, error) < 0) {
        objects_destroy(objects);
        return NULL;
    }
    return objects;
}

void objects_destroy(struct objects *objects)
{
    if (!objects)
        return;
    store_forget(objects->store, objects);
    feed_destroy(objects->feed);
    free(objects->hooks);
    free(objects);
}

struct feed *objects_feed(struct objects *objects)
{
    return objects->feed;
}

int64_t objects_revision(const struct objects *objects)
{
    return store_revision(objects->store);
}

void objects_add_hook(struct objects *objects, struct write_hook hook)
{
    objects->hooks = memory_resize(objects->hooks, objects->hook_count + 1, sizeof hook);
    objects->hooks[objects->hook_count++] = hook;
}

void objects_remove_hooks(struct objects *objects, const void *context)
{
    size_t kept = 0;
    for (size_t index = 0; index < objects->hook_count; index++)
        if (objects->hooks[index].context != context)
            objects->hooks[kept++] = objects->hooks[index];
    objects->hook_count = kept;
}

/* Each row becomes an element of `bodies`; the ID and resource are those of the last. */
struct loading {
    json_t *bodies;
    int64_t id;
    const struct resource *resource;
    int64_t damaged;
};

static bool load_row(void *context, const struct object_row *row)
{
    struct loading *loading = context;
    json_t *body = tree_parse_stored(row->text, row->length);
    loading->id = row->id;
    loading->resource = resource_by_key(row->resource);
    loading->damaged = body && loading->resource ? 0 : row->id;
    json_array_append_new(loading->bodies, body);
    return !loading->damaged;
}

static int load(struct objects *objects, const struct object_filter *filter,
                struct loading *loading, struct error *error)
{
    if (object_table_scan(objects->store, filter, load_row, loading, error) < 0)
        return -1;
    if (loading->damaged)
        return error_set(error, ERROR_INTERNAL, "the database is damaged: cannot read object %lld",
                         (long long)loading->damaged);
    return 0;
}

static int find(struct objects *objects, const struct object_filter *filter, struct object *object,
                struct error *error)
{
    json_auto_t *bodies = json_array();
    struct loading loading = {.bodies = bodies};
    if (load(objects, filter, &loading, error) < 0)
        return -1;
    object_release(object);
    *object = (struct object){loading.id, loading.resource, json_incref(json_array_get(bodies, 0))};
    return object->body != NULL;
}

int objects_find(struct objects *objects, const struct resource *resource, const char *namespace,
                 const char *name, struct object *object, struct error *error)
{
    struct object_filter filter = {.resource = resource->key, .namespace = namespace, .name = name};
    return find(objects, &filter, object, error);
}

int objects_find_id(struct objects *objects, int64_t id, struct object *object, struct error *error)
{
    return find(objects, &(struct object_filter){.id = id}, object, error);
}

int objects_exists(struct objects *objects, int64_t id, struct error *error)
{
    return object_table_has(objects->store, id, error);
}

int objects_newest_id(struct objects *objects, int64_t *id, struct error *error)
{
    return object_table_highest_id(objects->store, id, error);
}

json_t *objects_list(struct objects *objects, const struct resource *resource,
                     const char *namespace, struct error *error)
{
    json_auto_t *bodies = json_array();
    struct object_filter filter = {.resource = resource->key, .namespace = namespace};
    return load(objects, &filter, &(struct loading){.bodies = bodies}, error) < 0 ? NULL
                                                                                  : TAKE(bodies);
}

int objects_not_found(const struct resource *resource, const char *name, struct error *error)
{
    return error_set(error, ERROR_NOT_FOUND, "%s \"%s\" not found", resource->key, name);
}

int objects_modified(const struct resource *resource, const char *name, struct error *error)
{
    return error_set(error, ERROR_CONFLICT,
                     "Operation cannot be fulfilled on %s \"%s\": the object has been modified; "
                     "please apply your changes to the latest version and try again",
                     resource->key, name);
}

int objects_require(struct objects *objects, const struct resource *resource, const char *namespace,
                    const char *name, struct object *object, struct error *error)
{
    int found = objects_find(objects, resource, namespace, name, object, error);
    return found == 0 ? objects_not_found(resource, name, error) : found < 0 ? -1 : 0;
}

json_t *objects_get(struct objects *objects, const struct resource *resource, const char *namespace,
                    const char *name, struct error *error)
{
    struct object object = {0};
    objects_require(objects, resource, namespace, name, &object, error);
    return object.body;
}

struct scan {
    bool (*visit)(void *context, const struct objects_row *row);
    void *context;
};

static bool pass_row(void *context, const struct object_row *row)
{
    const struct scan *scan = context;
    return scan->visit(scan->context,
                       &(struct objects_row){row->namespace, row->name, row->text, row->length});
}

int objects_scan(struct objects *objects, const struct objects_query *query,
                 bool (*visit)(void *context, const struct objects_row *row), void *context,
                 struct error *error)
{
    struct object_filter filter = {.resource = query->resource->key,
                                   .namespace = query->resource->namespaced ? query->namespace : "",
                                   .name = query->name,
                                   .subject = query->subject,
                                   .after_namespace = query->after_namespace,
                                   .after_name = query->after_name};
    return object_table_scan(objects->store, &filter, pass_row, &(struct scan){visit, context},
                             error);
}

void objects_stamp_new(json_t *body)
{
    char uid[CRYPTO_UUID_SIZE];
    crypto_random_uuid(uid);
    tree_set_string(body, uid, "metadata", "uid");
    tree_set_string(body, clock_format(clock_now()).text, "metadata", "creationTimestamp");
}

static int insert_row(struct objects *objects, const struct object *object,
                      const struct change *change, struct error *error)
{
    bool is_event = text_equal(object->resource->key, "events");
    struct object_row row = {
        .id = object->id,
        .resource = object->resource->key,
        .namespace = change->namespace,
        .name = change->name,
        .subject = is_event ? tree_string(object->body, "involvedObject", "name") : NULL,
        .ended_at = is_event ? clock_steady() : CLOCK_NEVER,
        .text = change->text};
    expiry_note(objects, row.ended_at, objects->retention.events);
    return object_table_insert(objects->store, &row, error);
}

/* Gives the object the next resourceVersion, and begins its change. The caller frees `*labels`. */
static struct change begin_change(struct objects *objects, enum change_type type,
                                  const struct object *object, char **labels)
{
    int64_t revision = store_next_revision(objects->store);
    tree_set(object->body, json_sprintf("%lld", (long long)revision), "metadata",
             "resourceVersion");
    const json_t *present = tree_get(object->body, "metadata", "labels");
    *labels = present ? tree_dump(present) : NULL;
    return (struct change){.revision = revision,
                           .type = type,
                           .resource = object->resource,
                           .namespace = object_namespace(object->body),
                           .name = object_name(object->body),
                           .id = object->id ? object->id : revision,
                           .labels = *labels};
}

static char *revise_text(const struct change *change, const char *stored, struct error *error)
{
    SCOPED_FREE char *overlay =
        text_format("{\"metadata\":{\"resourceVersion\":\"%lld\"}}", (long long)change->revision);
    SCOPED(buffer_release) struct buffer text = {0};
    return object_table_join(change->id, stored, strlen(stored), overlay, &text, error) < 0
               ? NULL
               : buffer_take(&text);
}

int objects_record(struct objects *objects, enum change_type type, struct object *object,
                   const json_t *old, const char *stored, struct error *error)
{
    SCOPED_FREE char *new_labels = NULL;
    struct change change = begin_change(objects, type, object, &new_labels);
    SCOPED_FREE char *text = stored ? revise_text(&change, stored, error) : tree_dump(object->body);
    if (!text)
        return -1;
    if (feed_needs_manifest(objects->feed, change.id)) {
        SCOPED(buffer_release) struct buffer replaced = {0};
        if (type == CHANGE_MODIFIED && read_manifest(objects, change.id, &replaced, error) < 0) {
            store_abandon(objects->store, error);
            return -1;
        }
        feed_keep_manifest(objects->feed, change.id, replaced.bytes ? replaced.bytes : text);
    }
    const json_t *labels = tree_get(old, "metadata", "labels");
    SCOPED_FREE char *old_labels = NULL;
    if (old && !tree_equal(labels, tree_get(object->body, "metadata", "labels")))
        old_labels = labels ? tree_dump(labels) : text_copy("{}");
    change.text = text;
    change.length = strlen(text);
    change.old_labels = old_labels;
    feed_add(objects->feed, &change);

    if (type == CHANGE_MODIFIED)
        return object_table_update(objects->store,
                                   &(struct object_row){.id = object->id,
                                                        .resource = object->resource->key,
                                                        .namespace = change.namespace,
                                                        .name = change.name,
                                                        .text = text},
                                   error);
    if (type == CHANGE_DELETED)
        return object_table_delete(objects->store, object->id, error);
    object->id = change.id;
    return insert_row(objects, object, &change, error);
}

int objects_put(struct objects *objects, struct object *object, struct error *error)
{
    return objects_record(objects, CHANGE_MODIFIED, object, NULL, NULL, error);
}

/* It sets every field that the manager owns, so it does not depend on the overlays before it. */
static json_t *make_overlay(const struct object *origin)
{
    static const char *const owned[] = {ANNOTATIONS_OF_MANAGER};
    const json_t *metadata = tree_get(origin->body, "metadata");
    json_t *overlay = json_object();
    tree_set(overlay, json_incref(tree_get(metadata, "resourceVersion")), "metadata",
             "resourceVersion");
    json_t *annotations = tree_ensure(overlay, "metadata", "annotations");
    for (size_t index = 0; index < COUNT_OF(owned); index++) {
        json_t *value = tree_get(metadata, "annotations", owned[index]);
        json_object_set_nocheck(annotations, owned[index], value ? value : json_null());
    }
    const struct adapter *adapter = origin->resource->adapter;
    adapter_set_suspended(adapter, overlay, adapter_is_suspended(adapter, origin->body));
    json_t *status = tree_get(origin->body, "status");
    json_object_set_nocheck(overlay, "status", status ? status : json_null());
    return overlay;
}

int objects_put_state(struct objects *objects, const struct object *origin, enum job_state state,
                      const char *cluster, struct error *error)
{
    SCOPED_FREE char *labels = NULL;
    struct change change = begin_change(objects, CHANGE_MODIFIED, origin, &labels);
    json_auto_t *overlay = make_overlay(origin);
    SCOPED_FREE char *text = tree_dump(overlay);
    change.overlay = text;
    feed_add(objects->feed, &change);
    return object_table_set_state(
        objects->store, &(struct origin_state_row){origin->id, state, cluster, text}, error);
}

int objects_add_event(struct objects *objects, const json_t *about, const char *type,
                      const char *reason, const char *message, struct error *error)
{
    /* Names sort in the order of the events, which is the order in which lists show them. */
    SCOPED_FREE char *name = text_format("%.200s.%012llx", object_name(about),
                                         (unsigned long long)store_revision(objects->store) + 1);
    SCOPED(object_release) struct object event = {.resource = resource_by_key("events")};
    event.body = event_make(about, name, type, reason, message);
    objects_stamp_new(event.body);

    SCOPED(object_release) struct object taken = {0};
    int found =
        objects_find(objects, event.resource, object_namespace(event.body), name, &taken, error);
    return found != 0 ? (found < 0 ? -1 : 0)
                      : objects_record(objects, CHANGE_ADDED, &event, NULL, NULL, error);
}
