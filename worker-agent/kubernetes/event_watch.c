/* An Event names its object and nothing more. A pod is found in the inventory. Any other object is
 * read, and then its owners, until one has an attempt's stamp: a name proves nothing, and where
 * pods are denied there is no pod to start from. */
#include "worker-agent/kubernetes/event_watch.h"

#include <stdlib.h>

#include "adapters/adapter.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "common/kube/kube_informer.h"
#include "common/model/marks.h"

enum {
    /* Each report costs the manager a commit, so news waits for company, and repeats for longer. */
    NEWS_DELAY_MS = 1000,
    REPEAT_DELAY_MS = 30000,
    POD_PATIENCE_MS = 10000,
    READ_INTERVAL_MS = 50,
    READ_RETRY_MS = 2000,
    READ_TRIES = 3,
    OWNER_DEPTH_LIMIT = 5,
    SUBJECT_LIMIT = 1024,
    ANSWER_LIMIT = 4096,
};

/* An object with warnings, whose attempt is not known yet. */
struct subject {
    char *uid, *namespace;
    struct worker_warnings warnings;
    json_t *next; /* the reference to it, or to the owner that is to be read next */
    int depth, tries;
    int64_t since; /* monotonic */
};

struct feed {
    struct event_watch *watch;
    struct kube_informer *informer;
};

/* Attempts whose warnings are to be reported when the timer fires. */
struct batch {
    struct inventory *inventory;
    json_t *attempts; /* a set of IDs */
    struct timer *timer;
};

struct event_watch {
    struct kube_client *client;
    struct inventory *inventory;
    struct feed *feeds;
    size_t feed_count;
    struct batch news, repeats;

    struct map *early_pods; /* subjects by UID; an Event may overtake the news of its pod */
    struct timer *early_timer;
    struct map *unread; /* subjects by UID, of which the first is being read */
    struct kube_call *call;
    struct timer *read_timer;
    json_t *answers; /* the attempt of each UID that has been read; "" for a stranger's */
};

static void report_batch(void *context)
{
    const struct batch *batch = context;
    TREE_EACH_MEMBER (attempt, unused, batch->attempts)
        pod_groups_announce(inventory_groups(batch->inventory), attempt);
    json_object_clear(batch->attempts);
}

static void deliver(struct event_watch *watch, const char *namespace, const char *attempt,
                    const struct worker_warning *warning)
{
    struct worker_warnings *warnings =
        pod_groups_warnings(inventory_groups(watch->inventory), namespace, attempt);
    if (!warnings)
        return;
    bool is_news = worker_warnings_add(warnings, warning);
    struct batch *batch = is_news ? &watch->news : &watch->repeats;
    tree_set(batch->attempts, json_true(), attempt);
    timer_start_within(batch->timer, is_news ? NEWS_DELAY_MS : REPEAT_DELAY_MS);
}

static void free_subject(void *value)
{
    struct subject *subject = value;
    worker_warnings_release(&subject->warnings);
    json_decref(subject->next);
    free(subject->uid);
    free(subject->namespace);
    free(subject);
}

static void settle(struct event_watch *watch, struct map *subjects, struct subject *subject,
                   const char *attempt)
{
    for (size_t index = 0; index < subject->warnings.count; index++)
        deliver(watch, subject->namespace, attempt, &subject->warnings.items[index]);
    free_subject(map_remove(subjects, subject->uid));
}

static void set_aside(struct map *subjects, const char *namespace, json_t *reference,
                      const struct worker_warning *warning)
{
    const char *uid = tree_string(reference, "uid");
    struct subject *subject = map_get(subjects, uid);
    if (!subject && map_size(subjects) == SUBJECT_LIMIT)
        return;
    if (!subject) {
        subject = memory_allocate(sizeof *subject);
        *subject = (struct subject){.uid = text_copy(uid),
                                    .namespace = text_copy(namespace),
                                    .next = json_incref(reference),
                                    .since = clock_monotonic()};
        map_put(subjects, uid, subject);
    }
    worker_warnings_add(&subject->warnings, warning);
}

static void retry_early_pods(void *context)
{
    struct event_watch *watch = context;
    MAP_EACH (struct subject, subject, watch->early_pods) {
        const char *attempt = inventory_attempt_of_pod(watch->inventory, subject->uid);
        if (attempt || clock_monotonic() - subject->since > POD_PATIENCE_MS)
            settle(watch, watch->early_pods, subject, attempt ? attempt : "");
    }
    if (map_size(watch->early_pods) > 0)
        timer_start(watch->early_timer, NEWS_DELAY_MS);
}

/* NULL for a kind that stands between no mirror and its pods. */
static const char *plural_of(const json_t *reference)
{
    const struct adapter *adapter = adapter_of(reference);
    if (adapter)
        return adapter_kind(adapter)->plural;
    bool is_replica_set = text_equal(tree_string(reference, "apiVersion"), "apps/v1") &&
                          text_equal(tree_string(reference, "kind"), "ReplicaSet");
    return is_replica_set ? "replicasets" : NULL;
}

static struct subject *first_unread(const struct event_watch *watch)
{
    struct map_cursor cursor = map_begin(watch->unread);
    return map_next(&cursor);
}

static void object_read(void *context, const struct kube_reply *reply, const struct error *failure)
{
    struct event_watch *watch = context;
    struct subject *subject = first_unread(watch);
    watch->call = NULL;
    bool is_unanswered = failure && reply->code != 403 && reply->code != 404;
    timer_start(watch->read_timer, is_unanswered ? READ_RETRY_MS : READ_INTERVAL_MS);
    if (is_unanswered) {
        if (++subject->tries == READ_TRIES)
            settle(watch, watch->unread, subject, "");
        return;
    }
    const json_t *metadata = tree_get(reply->object, "metadata");
    if (!text_equal(tree_string(metadata, "uid"), tree_string(subject->next, "uid")))
        metadata = NULL;
    const char *attempt = tree_string(metadata, "labels", LABEL_ATTEMPT);
    json_t *owner = json_array_get(tree_get(metadata, "ownerReferences"), 0);
    if (!*attempt && plural_of(owner) && ++subject->depth < OWNER_DEPTH_LIMIT) {
        json_decref(subject->next);
        subject->next = json_incref(owner);
        return;
    }
    /* An object with no owner is a mirror, or a copy of one. */
    if (pod_groups_is_foreign(inventory_groups(watch->inventory), owner ? owner : subject->next,
                              tree_get(metadata, "labels")))
        attempt = "";
    if (json_object_size(watch->answers) == ANSWER_LIMIT)
        json_object_del(watch->answers, tree_first_key(watch->answers));
    tree_set_string(watch->answers, attempt, subject->uid);
    settle(watch, watch->unread, subject, attempt);
}

static void read_next(void *context)
{
    struct event_watch *watch = context;
    const struct subject *subject = first_unread(watch);
    if (!subject || watch->call)
        return;
    SCOPED(buffer_release) struct buffer path = {0};
    kube_path(&path, tree_string(subject->next, "apiVersion"), plural_of(subject->next),
              subject->namespace, tree_string(subject->next, "name"));
    struct kube_request request = {
        .path = path.bytes,
        .accept = "application/json;g=meta.k8s.io;v=v1;as=PartialObjectMetadata",
        .context = watch,
        .done = object_read};
    watch->call = kube_call_start(watch->client, &request);
}

/* An Event that was written through events.k8s.io has its time and count in other members. */
static struct worker_warning read_warning(const json_t *event)
{
    struct worker_warning warning = {
        .count = tree_integer(event, tree_integer(event, 1, "count"), "series", "count")};
    text_store(warning.kind, sizeof warning.kind, tree_string(event, "involvedObject", "kind"));
    text_store(warning.name, sizeof warning.name, tree_string(event, "involvedObject", "name"));
    text_store(warning.reason, sizeof warning.reason, tree_string(event, "reason"));
    text_store(warning.message, sizeof warning.message, tree_string(event, "message"));
    const char *const times[] = {
        tree_string(event, "series", "lastObservedTime"), tree_string(event, "lastTimestamp"),
        tree_string(event, "eventTime"), tree_string(event, "metadata", "creationTimestamp")};
    for (size_t index = 0; index < COUNT_OF(times); index++)
        if (clock_parse(times[index], &warning.last_at))
            break;
    return warning;
}

static void event_seen(void *context, json_t *event)
{
    struct event_watch *watch = ((struct feed *)context)->watch;
    json_t *reference = tree_get(event, "involvedObject");
    const char *namespace = tree_string(event, "metadata", "namespace");
    const char *uid = tree_string(reference, "uid");
    struct worker_warning warning = read_warning(event);
    if (!*uid || !*warning.name)
        return;
    bool is_pod = text_equal(warning.kind, "Pod");
    const char *attempt = is_pod ? inventory_attempt_of_pod(watch->inventory, uid)
                                 : json_string_value(tree_get(watch->answers, uid));
    if (attempt) {
        deliver(watch, namespace, attempt, &warning);
    } else if (is_pod) {
        set_aside(watch->early_pods, namespace, reference, &warning);
        timer_start_within(watch->early_timer, NEWS_DELAY_MS);
    } else if (plural_of(reference)) {
        set_aside(watch->unread, namespace, reference, &warning);
        if (map_size(watch->unread) == 1)
            timer_start_within(watch->read_timer, READ_INTERVAL_MS);
    }
}

static void state_changed(void *context)
{
    const struct error *failure = kube_informer_failure(((struct feed *)context)->informer);
    if (failure && failure->kind == ERROR_FORBIDDEN)
        log_warning("users are not shown this cluster's warnings: %s", failure->message);
}

static void begin_batch(struct batch *batch, const struct event_watch *watch)
{
    *batch = (struct batch){watch->inventory, json_object(),
                            timer_new(kube_client_loop(watch->client), report_batch, batch)};
}

struct event_watch *event_watch_create(struct kube_client *client, struct inventory *inventory,
                                       const json_t *namespaces)
{
    struct event_watch *watch = memory_allocate(sizeof *watch);
    *watch = (struct event_watch){
        .client = client,
        .inventory = inventory,
        .feeds = memory_allocate_array(json_array_size(namespaces), sizeof *watch->feeds),
        .feed_count = json_array_size(namespaces),
        .early_pods = map_create(),
        .early_timer = timer_new(kube_client_loop(client), retry_early_pods, watch),
        .unread = map_create(),
        .read_timer = timer_new(kube_client_loop(client), read_next, watch),
        .answers = json_object()};
    begin_batch(&watch->news, watch);
    begin_batch(&watch->repeats, watch);
    TREE_EACH_ITEM (item, namespaces) {
        const char *namespace = tree_as_string(item);
        SCOPED(buffer_release) struct buffer path = {0};
        kube_path(&path, "v1", "events", text_equal(namespace, "*") ? NULL : namespace, NULL);
        kube_path_query(&path, "fieldSelector", "type=Warning");
        struct feed *feed = &watch->feeds[item_index];
        struct kube_informer_options options = {.path = path.bytes,
                                                .context = feed,
                                                .item = event_seen,
                                                .state_changed = state_changed};
        *feed = (struct feed){watch, kube_informer_create(client, &options)};
    }
    return watch;
}

static void end_batch(struct batch *batch)
{
    timer_destroy(batch->timer);
    json_decref(batch->attempts);
}

void event_watch_destroy(struct event_watch *watch)
{
    if (!watch)
        return;
    for (size_t index = 0; index < watch->feed_count; index++)
        kube_informer_destroy(watch->feeds[index].informer);
    kube_call_cancel(watch->call);
    timer_destroy(watch->early_timer);
    timer_destroy(watch->read_timer);
    end_batch(&watch->news);
    end_batch(&watch->repeats);
    map_destroy(watch->early_pods, free_subject);
    map_destroy(watch->unread, free_subject);
    json_decref(watch->answers);
    free(watch->feeds);
    free(watch);
}
