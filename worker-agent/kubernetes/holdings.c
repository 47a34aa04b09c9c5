#include "worker-agent/kubernetes/holdings.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/log.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "common/kube/kube_informer.h"
#include "common/model/marks.h"
#include "schema/protocol.h"

enum {
    REPORT_DELAY_MS = 200, /* each report makes the manager look at its waiting jobs again */
    DELETIONS_AT_ONCE = 32,
    NAME_OVERHEAD = 8 /* bytes of JSON */
};

static const struct holding_kind {
    const char *api_version, *kind, *plural;
    bool is_copied;
    const char *detail; /* a member that is reported with the name, or NULL */
} kinds[] = {{"v1", "ConfigMap", "configmaps", true, NULL},
             {"v1", "Secret", "secrets", true, NULL},
             {"v1", "PersistentVolumeClaim", "persistentvolumeclaims", false, NULL},
             {"v1", "ServiceAccount", "serviceaccounts", false, NULL}};

/* These are filed under the namespace "". */
static const struct holding_kind cluster_kinds[] = {
    {"v1", "Namespace", "namespaces", false, NULL},
    {"scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", false, NULL},
    {"node.k8s.io/v1", "RuntimeClass", "runtimeclasses", false, "scheduling"}};

/* Both maps are by namespace and then name. */
struct shelf {
    struct holdings *holdings;
    const struct holding_kind *kind;
    const char *namespace; /* "*" for all */
    struct kube_informer *informer;
    json_t *names;  /* the cluster's own objects; NULL until listed */
    json_t *listed; /* the same, of the list that is under way, or NULL */
    json_t *copies; /* the preconditions for deleting each */
    LIST_ENTRY(shelf) link;
};

struct deletion {
    struct holdings *holdings;
    char *key;
    struct kube_call *call;
};

struct holdings {
    struct holdings_options options;
    LIST_HEAD(, shelf) shelves;
    struct map *deletions; /* by key */
    struct timer *report_timer;
};

static void note_change(const struct shelf *shelf)
{
    timer_start_within(shelf->holdings->report_timer, REPORT_DELAY_MS);
}

static void file_under(json_t *map, const json_t *metadata, json_t *value)
{
    const char *namespace = tree_string(metadata, "namespace");
    tree_set(map, value, namespace, tree_string(metadata, "name"));
    if (json_object_size(tree_get(map, namespace)) == 0)
        tree_remove(map, namespace);
}

static void record(struct shelf *shelf, const json_t *object, bool exists)
{
    const json_t *metadata = tree_get(object, "metadata");
    json_t *detail = shelf->kind->detail ? tree_get(object, shelf->kind->detail) : NULL;
    bool is_copy = shelf->kind->is_copied && tree_get(metadata, "labels", LABEL_COPIED) &&
                   tree_get(metadata, "labels", LABEL_MANAGER);
    bool is_own = exists && !is_copy && !tree_get(metadata, "deletionTimestamp");
    json_t *names = shelf->listed ? shelf->listed : shelf->names;
    json_t *entry = !is_own ? NULL : detail ? detail : json_true();
    if (!tree_equal(entry, tree_get(names, tree_string(metadata, "namespace"),
                                    tree_string(metadata, "name"))))
        note_change(shelf);
    file_under(names, metadata, json_incref(entry));
    file_under(shelf->copies, metadata,
               exists && is_copy
                   ? json_pack("{ss ss}", "uid", tree_string(metadata, "uid"), "resourceVersion",
                               tree_string(metadata, "resourceVersion"))
                   : NULL);
}

static void object_seen(void *context, json_t *object)
{
    record(context, object, true);
}

static void object_deleted(void *context, json_t *object)
{
    record(context, object, false);
}

static void list_begun(void *context)
{
    struct shelf *shelf = context;
    json_decref(shelf->listed);
    shelf->listed = json_object();
    json_object_clear(shelf->copies);
}

static void list_ended(void *context)
{
    struct shelf *shelf = context;
    json_decref(shelf->names);
    shelf->names = TAKE(shelf->listed);
    note_change(shelf);
}

static bool is_forbidden(const struct shelf *shelf)
{
    const struct error *failure = kube_informer_failure(shelf->informer);
    return failure && failure->kind == ERROR_FORBIDDEN;
}

static void state_changed(void *context)
{
    const struct shelf *shelf = context;
    if (is_forbidden(shelf))
        log_warning("jobs are placed without knowing this cluster's %s: %s", shelf->kind->plural,
                    kube_informer_failure(shelf->informer)->message);
    note_change(shelf);
}

static void add_shelf(struct holdings *holdings, const struct holding_kind *kind,
                      const char *namespace)
{
    SCOPED(buffer_release) struct buffer path = {0};
    kube_path(&path, kind->api_version, kind->plural, text_equal(namespace, "*") ? NULL : namespace,
              NULL);
    struct shelf *shelf = memory_allocate(sizeof *shelf);
    *shelf = (struct shelf){
        .holdings = holdings, .kind = kind, .namespace = namespace, .copies = json_object()};
    struct kube_informer_options options = {.path = path.bytes,
                                            .metadata_only = !kind->detail,
                                            .context = shelf,
                                            .list_begin = list_begun,
                                            .item = object_seen,
                                            .list_end = list_ended,
                                            .deleted = object_deleted,
                                            .state_changed = state_changed};
    shelf->informer = kube_informer_create(holdings->options.client, &options);
    LIST_INSERT_HEAD(&holdings->shelves, shelf, link);
}

bool holdings_are_listed(const struct holdings *holdings)
{
    const struct shelf *shelf;
    LIST_FOREACH (shelf, &holdings->shelves, link)
        if (!shelf->names && kube_informer_state(shelf->informer) == KUBE_INFORMER_LISTING)
            return false;
    return true;
}

static size_t size_of(const json_t *names)
{
    size_t size = 0;
    TREE_EACH_MEMBER (namespace, members, names) {
        size += strlen(namespace) + NAME_OVERHEAD;
        TREE_EACH_MEMBER (name, entry, members)
            size += strlen(name) + NAME_OVERHEAD +
                    (json_is_object(entry) ? json_dumpb(entry, NULL, 0, JSON_COMPACT) : 0);
    }
    return size;
}

json_t *holdings_report(const struct holdings *holdings)
{
    json_t *report = json_object();
    const struct shelf *shelf;
    LIST_FOREACH (shelf, &holdings->shelves, link) {
        json_t *names = tree_ensure(report, shelf->kind->kind);
        if (!shelf->names || is_forbidden(shelf) ||
            size_of(names) + size_of(shelf->names) > PROTOCOL_NAMES_BYTES)
            continue;
        tree_ensure(names, shelf->namespace);
        json_object_update_new(names, json_deep_copy(shelf->names));
    }
    return report;
}

/* Deleting copies */

static void deletion_destroy(void *argument)
{
    struct deletion *deletion = argument;
    kube_call_cancel(deletion->call);
    free(deletion->key);
    free(deletion);
}

static void deletion_answered(void *context, const struct kube_reply *reply,
                              const struct error *failure)
{
    struct deletion *deletion = context;
    if (!failure)
        log_info("deleted the copy %s", deletion->key);
    else if (reply->code != 404 && reply->code != 409)
        log_warning("cannot delete the copy %s: %s", deletion->key, failure->message);
    deletion->call = NULL;
    deletion_destroy(map_remove(deletion->holdings->deletions, deletion->key));
}

static void delete_copy(const struct shelf *shelf, const char *namespace, const char *name,
                        json_t *preconditions)
{
    struct holdings *holdings = shelf->holdings;
    SCOPED_FREE char *key = text_format("%s %s/%s", shelf->kind->kind, namespace, name);
    if (map_size(holdings->deletions) >= DELETIONS_AT_ONCE || map_get(holdings->deletions, key))
        return;
    SCOPED(buffer_release) struct buffer path = {0};
    kube_path(&path, shelf->kind->api_version, shelf->kind->plural, namespace, name);
    json_auto_t *options = json_pack("{sO}", "preconditions", preconditions);
    struct deletion *deletion = memory_allocate(sizeof *deletion);
    struct kube_request request = {.method = "DELETE",
                                   .path = path.bytes,
                                   .body = options,
                                   .context = deletion,
                                   .done = deletion_answered};
    *deletion =
        (struct deletion){holdings, TAKE(key), kube_call_start(holdings->options.client, &request)};
    map_put(holdings->deletions, deletion->key, deletion);
}

static void sweep_shelf(const struct shelf *shelf, const struct attempts *attempts)
{
    TREE_EACH_MEMBER (namespace, copies, shelf->copies)
        TREE_EACH_MEMBER (name, preconditions, copies)
            if (!attempts_use_copy(attempts, shelf->kind->kind, namespace, name))
                delete_copy(shelf, namespace, name, preconditions);
}

void holdings_sweep(struct holdings *holdings, const struct attempts *attempts)
{
    const struct shelf *shelf;
    LIST_FOREACH (shelf, &holdings->shelves, link)
        sweep_shelf(shelf, attempts);
}

struct holdings *holdings_create(const struct holdings_options *options)
{
    struct holdings *holdings = memory_allocate(sizeof *holdings);
    holdings->options = *options;
    holdings->deletions = map_create();
    holdings->report_timer =
        timer_new(kube_client_loop(options->client), options->changed, options->context);
    for (size_t index = 0; index < COUNT_OF(kinds); index++)
        TREE_EACH_ITEM (namespace, options->namespaces)
            add_shelf(holdings, &kinds[index], tree_as_string(namespace));
    for (size_t index = 0; index < COUNT_OF(cluster_kinds); index++)
        add_shelf(holdings, &cluster_kinds[index], "*");
    return holdings;
}

void holdings_destroy(struct holdings *holdings)
{
    for (struct shelf *shelf = LIST_FIRST(&holdings->shelves), *next; shelf; shelf = next) {
        next = LIST_NEXT(shelf, link);
        kube_informer_destroy(shelf->informer);
        json_decref(shelf->names);
        json_decref(shelf->listed);
        json_decref(shelf->copies);
        free(shelf);
    }
    map_destroy(holdings->deletions, deletion_destroy);
    timer_destroy(holdings->report_timer);
    free(holdings);
}
