/* Follows one kind upstream, and works out from each full list what was deleted unseen. */
#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "manager/attach/state.h"

#define VERIFICATION_RETRY (5 * CLOCK_SECOND)

static void give_up_transaction(const struct source *source, const struct error *error)
{
    store_abandon(source->attach->store, error);
}

static void settle(struct source *source)
{
    source->settled = true;
    attach_update_gate(source->attach);
}

static void on_list_begin(void *context)
{
    struct source *source = context;
    kube_call_cancel(TAKE(source->verification));
    timer_stop(source->verification_retry);
    json_object_clear(source->replacements);
    source->lists++;
    source->verifying = true;
}

static void on_item(void *context, json_t *object)
{
    struct source *source = context;
    struct error error;
    if (!source->attach->foreign && import_object(source, object, &error) < 0)
        give_up_transaction(source, &error);
    forward_check_waiting(source->attach);
}

static void on_deleted(void *context, json_t *object)
{
    struct source *source = context;
    SCOPED_FREE char *key = link_key(object_namespace(object), object_name(object));
    tree_remove(source->replacements, key);
    struct error error;
    if (import_deletion(source, object_namespace(object), object_name(object),
                        tree_string(object, "metadata", "uid"), &error) < 0)
        give_up_transaction(source, &error);
    forward_check_waiting(source->attach);
}

struct census {
    struct source *source;
    json_t *missing;
};

static bool note_if_missing(void *context, const struct objects_row *row)
{
    const struct census *census = context;
    const struct source *source = census->source;
    const struct link *link =
        link_find(source->attach, source->resource, row->namespace, row->name);
    SCOPED_FREE char *key = link_key(row->namespace, row->name);
    if ((!link || link->listed != source->lists) && !tree_get(source->replacements, key))
        json_array_append_new(census->missing, json_pack("[ss]", row->namespace, row->name));
    return true;
}

/* The stored objects that the last list did not have. New reference. */
static json_t *find_missing(struct source *source, struct error *error)
{
    json_auto_t *missing = json_array();
    if (objects_scan(source->attach->objects, &(struct objects_query){.resource = source->resource},
                     note_if_missing, &(struct census){source, missing}, error) < 0)
        return NULL;
    return TAKE(missing);
}

static int sweep(struct source *source, struct error *error)
{
    json_auto_t *missing = find_missing(source, error);
    if (!missing)
        return -1;
    source->verifying = false;
    TREE_EACH_ITEM (entry, missing)
        if (import_deletion(source, tree_as_string(json_array_get(entry, 0)),
                            tree_as_string(json_array_get(entry, 1)), NULL, error) < 0)
            return -1;
    TREE_EACH_MEMBER (key, object, source->replacements)
        if (import_object(source, object, error) < 0)
            return -1;
    json_object_clear(source->replacements);
    settle(source);
    return 0;
}

static void verified(void *context, const struct kube_reply *reply, const struct error *failure)
{
    struct source *source = context;
    struct attach *attach = source->attach;
    source->verification = NULL;
    const char *identity = tree_string(reply->object, "metadata", "uid");
    struct error error;
    if (failure) {
        timer_start(source->verification_retry, VERIFICATION_RETRY);
    } else if (!text_equal(identity, attach->identity)) {
        if (!attach->foreign)
            log_error(
                "%s is now a different cluster (identity %s, not %s); nothing is taken from it, "
                "and no job is placed or stopped, until the manager is restarted on its own",
                kube_client_config(attach->client)->server, identity, attach->identity);
        attach->foreign = true;
        attach_update_gate(attach);
    } else if (sweep(source, &error) < 0) {
        give_up_transaction(source, &error);
    }
}

static void verify(void *context)
{
    struct source *source = context;
    source->verification = kube_call_start(
        source->attach->client,
        &(struct kube_request){.path = ATTACH_IDENTITY_PATH, .context = source, .done = verified});
}

/* An outage fails every watch at once, and is logged once. A refusal is about one kind. */
static void log_failure(const struct source *source, const struct error *failure)
{
    bool forbidden = failure->kind == ERROR_FORBIDDEN;
    MAP_EACH (struct source, other, source->attach->sources) {
        const struct error *theirs = kube_informer_failure(other->informer);
        if (!forbidden && other != source && theirs && theirs->kind != ERROR_FORBIDDEN)
            return;
    }
    /* ConfigMaps and Secrets are read only where the admin has chosen to allow it. */
    log_write(forbidden && import_is_optional(source->resource) ? LOG_LEVEL_INFO
                                                                : LOG_LEVEL_WARNING,
              "watching %s on the attached cluster: %s", source->resource->key, failure->message);
}

static void on_state_changed(void *context)
{
    struct source *source = context;
    const struct error *failure = kube_informer_failure(source->informer);
    bool forbidden = failure && failure->kind == ERROR_FORBIDDEN;
    if (failure && !(forbidden && source->settled))
        log_failure(source, failure);
    if (!source->settled &&
        (forbidden || kube_informer_state(source->informer) == KUBE_INFORMER_ABSENT))
        settle(source);
    /* The kind has come, or the server is back, perhaps as another version. */
    if (kube_informer_state(source->informer) == KUBE_INFORMER_CURRENT)
        probe_repeat(source->probe);
}

static void start_watching(struct source *source)
{
    SCOPED(buffer_release) struct buffer path = {0};
    kube_path(&path, source->api_version, source->resource->plural, NULL, NULL);
    kube_path_query(&path, "labelSelector", import_selector(source->resource));
    struct kube_informer_options options = {.path = path.bytes,
                                            .context = source,
                                            .list_begin = on_list_begin,
                                            .item = on_item,
                                            .list_end = verify,
                                            .deleted = on_deleted,
                                            .state_changed = on_state_changed,
                                            .state_context = source};
    source->informer = kube_informer_create(source->attach->client, &options);
}

static void on_verdict(void *context)
{
    struct source *source = context;
    bool is_dropped = probe_verdict(source->probe) == PROBE_DROPPED;
    /* For some seconds, a watch from before an upgrade of the CRD goes on dropping the field. */
    if (source->drops_managed_by && !is_dropped) {
        kube_informer_destroy(source->informer);
        start_watching(source);
    }
    source->drops_managed_by = is_dropped;
    if (is_dropped)
        log_warning("the attached cluster drops the managedBy of %s, so new ones are refused",
                    source->resource->key);
    attach_update_gate(source->attach);
    export_review(source);
}

struct source *source_create(struct attach *attach, const struct resource *resource)
{
    struct source *source = memory_allocate(sizeof *source);
    const char *version = attach_version(attach, resource);
    *source = (struct source){
        .attach = attach,
        .resource = resource,
        .version = version,
        .api_version = text_format("%s%s%s", resource->group, *resource->group ? "/" : "", version),
        .links = map_create(),
        .verification_retry = timer_new(attach->loop, verify, source),
        .replacements = json_object(),
        .warned = json_object()};
    start_watching(source);
    if (resource->adapter)
        source->probe = probe_create(attach->client, resource, on_verdict, source);
    return source;
}

void source_destroy(void *argument)
{
    struct source *source = argument;
    kube_informer_destroy(source->informer);
    probe_destroy(source->probe);
    kube_call_cancel(source->verification);
    timer_destroy(source->verification_retry);
    map_destroy(source->links, link_destroy);
    json_decref(source->replacements);
    json_decref(source->warned);
    free(source->api_version);
    free(source);
}
