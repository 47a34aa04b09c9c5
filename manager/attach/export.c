/* Each turn compares the store with what upstream last showed and makes at most one request, so
 * changes coalesce and a lost write is made again. */
#include "manager/attach/export.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "adapters/operators.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "common/model/marks.h"
#include "manager/attach/events.h"
#include "manager/attach/job_facts.h"

enum {
    MOST_IN_FLIGHT = 8,
    TURNS_PER_STEP = 8,
    REVIEWS_PER_STEP = 1024,
    LONGEST_BACK_OFF_DOUBLINGS = 7,
    /* A person may edit a job's status once or twice. A controller does not stop. */
    CONTROLLER_OVERWRITES = 3
};

/* How long a status that is not final may wait for a newer one to replace it. */
#define JOB_STATUS_DELAY (CLOCK_SECOND / 2)
#define OTHER_STATUS_DELAY CLOCK_SECOND
#define FIRST_BACK_OFF (CLOCK_SECOND / 4)

/* Where a write-back waits for its next turn, in order of precedence. */
enum lane {
    LANE_URGENT,
    LANE_RELAXED,
    LANE_UNCOMMITTED, /* gets no turn until its object's latest change is durable, or is undone */
    LANE_NONE
};

struct exporter {
    struct exporter_options options;
    struct map *kinds; /* by resource key */
    TAILQ_HEAD(, write_back) lanes[LANE_NONE];
    int in_flight;
    int64_t revision; /* the feed has been read up to here */
    struct chore *turns;
};

struct export_kind {
    struct exporter *exporter;
    const struct resource *resource;
    const char *version;
    enum probe_verdict verdict;
    struct map *by_key; /* see upstream_key() */
    TAILQ_HEAD(, write_back) write_backs;
    size_t unreviewed; /* so many at the front have not had a turn since the verdict changed */
    struct chore *review;
};

struct write_back {
    struct export_kind *kind;
    TAILQ_ENTRY(write_back) siblings;
    char *namespace;
    char *name;
    char *uid;

    /* What upstream has of the fields that Ferry writes, as of `shown_revision`. */
    int64_t shown_revision;
    struct digest shown_marks;
    struct digest shown_status;
    /* The last status written, and what the server made of it: it may drop or add fields. */
    struct digest sent_status;
    struct digest echoed_status;
    int overwrites; /* how often someone else has changed these fields */

    enum lane lane;
    TAILQ_ENTRY(write_back) turn;
    struct timer *timer;
    struct kube_call *call;
    struct digest sending; /* what the request in flight sets */
    int64_t settle_at;     /* monotonic: when a status that can wait is written; 0 if none waits */
    int64_t retry_at;      /* monotonic */
    unsigned failures;
    struct upstream_events events;
};

static struct exporter *exporter_of(const struct write_back *write_back)
{
    return write_back->kind->exporter;
}

static void move_to_lane(struct write_back *write_back, enum lane lane)
{
    struct exporter *exporter = exporter_of(write_back);
    if (write_back->lane != LANE_NONE)
        TAILQ_REMOVE(&exporter->lanes[write_back->lane], write_back, turn);
    write_back->lane = lane;
    if (lane != LANE_NONE)
        TAILQ_INSERT_TAIL(&exporter->lanes[lane], write_back, turn);
}

static void enqueue(struct write_back *write_back, enum lane lane)
{
    /* The end of a request always brings another turn. */
    if (write_back->call || write_back->lane <= lane)
        return;
    move_to_lane(write_back, lane);
    chore_wake(exporter_of(write_back)->turns);
}

static void wake(void *write_back)
{
    enqueue(write_back, LANE_RELAXED);
}

/* True if the monotonic `instant` has come. Otherwise the write-back gets a turn then. */
static bool has_come(struct write_back *write_back, int64_t instant)
{
    if (instant == CLOCK_NEVER)
        return false;
    int64_t delay = instant - clock_monotonic();
    if (delay <= 0)
        return true;
    if (!write_back->timer)
        write_back->timer =
            timer_new(upstream_loop(exporter_of(write_back)->options.upstream), wake, write_back);
    timer_start_within(write_back->timer, delay);
    return false;
}

/* True if the instant has come, on an idle turn. Otherwise the write-back gets such a turn. */
static bool may_write(struct write_back *write_back, int64_t instant, bool idle)
{
    if (!has_come(write_back, instant))
        return false;
    if (!idle)
        enqueue(write_back, LANE_RELAXED);
    return idle;
}

/* A merge patch that sets what Ferry owns outside a job's status. New reference. */
static json_t *marks_of(const struct adapter *adapter, const json_t *job)
{
    json_t *marks = json_pack("{ss ss}", "apiVersion", tree_string(job, "apiVersion"), "kind",
                              tree_string(job, "kind"));
    adapter_set_suspended(adapter, marks, adapter_is_suspended(adapter, job));
    const char *const keys[] = {ANNOTATION_CLUSTER, ANNOTATION_STALE_SINCE};
    for (size_t index = 0; index < COUNT_OF(keys); index++) {
        json_t *value = tree_get(job, "metadata", "annotations", keys[index]);
        tree_set(marks, value ? json_incref(value) : json_null(), "metadata", "annotations",
                 keys[index]);
    }
    return marks;
}

static bool has_status(const struct resource *resource)
{
    return resource->has_status && *resource->group;
}

/* Returns true if either differs from what was noted before. */
static bool note_shown(struct write_back *write_back, const json_t *object)
{
    const struct resource *resource = write_back->kind->resource;
    if (upstream_revision_of(object) <= write_back->shown_revision)
        return false;
    json_auto_t *marks = resource->adapter ? marks_of(resource->adapter, object) : NULL;
    struct digest shown_marks = digest_of(marks);
    struct digest shown_status = digest_of(tree_get(object, "status"));
    bool changed = !write_back->shown_revision ||
                   !digest_equal(shown_marks, write_back->shown_marks) ||
                   !digest_equal(shown_status, write_back->shown_status);
    write_back->shown_revision = upstream_revision_of(object);
    write_back->shown_marks = shown_marks;
    write_back->shown_status = shown_status;
    return changed;
}

static void back_off(struct write_back *write_back)
{
    unsigned doublings = write_back->failures < LONGEST_BACK_OFF_DOUBLINGS
                             ? write_back->failures
                             : LONGEST_BACK_OFF_DOUBLINGS;
    write_back->retry_at = clock_monotonic() + (FIRST_BACK_OFF << doublings);
    write_back->failures++;
}

static void note_overwrite(struct write_back *write_back, const json_t *object)
{
    /* Backing off keeps a fight from becoming a storm. A write that waits is not put off further.
     */
    if (write_back->retry_at <= clock_monotonic())
        back_off(write_back);
    if (++write_back->overwrites == CONTROLLER_OVERWRITES && write_back->kind->resource->adapter)
        warnings_add(exporter_of(write_back)->options.warnings, object, WARNING_CONTESTED,
                     "Something on this cluster keeps writing this job's status, perhaps an "
                     "operator that ignores managedBy. Ferry keeps the job suspended here, so that "
                     "it runs only on a worker");
}

void write_back_observe(struct write_back *write_back, const json_t *object)
{
    if (!write_back)
        return;
    bool first = !write_back->shown_revision;
    if (!note_shown(write_back, object))
        return;
    if (!first && !write_back->call)
        note_overwrite(write_back, object);
    enqueue(write_back, LANE_RELAXED);
}

static void request_ended(struct write_back *write_back, const struct error *failure)
{
    write_back->call = NULL;
    exporter_of(write_back)->in_flight--;
    chore_wake(exporter_of(write_back)->turns);
    if (failure) {
        back_off(write_back);
        bool refused = failure->kind == ERROR_INVALID || failure->kind == ERROR_BAD_REQUEST ||
                       failure->kind == ERROR_FORBIDDEN;
        /* A deletion that the watch has yet to bring explains the first failure. */
        log_write(write_back->failures > 1 && refused ? LOG_LEVEL_WARNING : LOG_LEVEL_DEBUG,
                  "the attached cluster refused a write to %s %s/%s: %s",
                  write_back->kind->resource->kind, write_back->namespace, write_back->name,
                  failure->message);
    }
    enqueue(write_back, LANE_URGENT);
}

static void wrote_marks(void *context, const struct kube_reply *reply, const struct error *failure)
{
    struct write_back *write_back = context;
    if (!failure) {
        note_shown(write_back, reply->object);
        /* Another webhook may undo the write. */
        if (!digest_equal(write_back->shown_marks, write_back->sending))
            back_off(write_back);
    }
    request_ended(write_back, failure);
}

static void wrote_status(void *context, const struct kube_reply *reply, const struct error *failure)
{
    struct write_back *write_back = context;
    if (!failure) {
        if (!digest_equal(write_back->sent_status, write_back->sending))
            write_back->failures = 0;
        write_back->sent_status = write_back->sending;
        write_back->echoed_status = digest_of(tree_get(reply->object, "status"));
        write_back->settle_at = 0;
        note_shown(write_back, reply->object);
    }
    request_ended(write_back, failure);
}

static void sent_event(void *write_back, const struct kube_reply *reply,
                       const struct error *failure)
{
    (void)reply;
    if (failure && failure->kind != ERROR_ALREADY_EXISTS)
        log_debug("sending an Event: %s", failure->message);
    request_ended(write_back, NULL);
}

static void deleted(void *write_back, const struct kube_reply *reply, const struct error *failure)
{
    (void)reply;
    if (!failure)
        back_off(write_back);
    request_ended(write_back, failure);
}

static void send_request(struct write_back *write_back, struct kube_request request,
                         const char *subresource)
{
    SCOPED(buffer_release) struct buffer path = {0};
    if (!request.path) {
        upstream_path(&path, write_back->kind->resource, write_back->kind->version,
                      write_back->namespace, write_back->name);
        if (subresource)
            kube_path_segment(&path, subresource);
        kube_path_query(&path, "fieldManager", UPSTREAM_FIELD_MANAGER);
        /* Nobody would read the warnings, and they cost the server a second, strict decoding. */
        kube_path_query(&path, "fieldValidation", "Ignore");
        request.path = path.bytes;
    }
    request.context = write_back;
    move_to_lane(write_back, LANE_NONE);
    exporter_of(write_back)->in_flight++;
    write_back->call =
        kube_call_start(upstream_client(exporter_of(write_back)->options.upstream), &request);
}

/* True if the cluster's own controller might run an origin that is not suspended. */
static bool must_stay_suspended(const struct write_back *write_back)
{
    return operators_may_ignore_managed_by(write_back->kind->resource->adapter) ||
           write_back->kind->verdict == PROBE_DROPPED ||
           write_back->overwrites >= CONTROLLER_OVERWRITES;
}

/* Each of these returns true if it started a request. */
static bool write_marks(struct write_back *write_back, const json_t *job)
{
    json_auto_t *marks = marks_of(write_back->kind->resource->adapter, job);
    if (must_stay_suspended(write_back))
        adapter_set_suspended(write_back->kind->resource->adapter, marks, true);
    write_back->sending = digest_of(marks);
    if (digest_equal(write_back->sending, write_back->shown_marks))
        return false;
    tree_set_string(marks, write_back->uid, "metadata", "uid");
    send_request(write_back,
                 (struct kube_request){.method = "PATCH",
                                       .content_type = "application/merge-patch+json",
                                       .body = marks,
                                       .done = wrote_marks},
                 NULL);
    return true;
}

static bool status_is_shown(const struct write_back *write_back, struct digest status)
{
    return digest_equal(status, write_back->shown_status) ||
           (digest_equal(status, write_back->sent_status) &&
            digest_equal(write_back->shown_status, write_back->echoed_status));
}

static bool write_status(struct write_back *write_back, const json_t *object, bool finished,
                         bool idle)
{
    json_t *status = tree_get(object, "status");
    write_back->sending = digest_of(status);
    if (!status || status_is_shown(write_back, write_back->sending)) {
        write_back->settle_at = 0;
        return false;
    }
    if (!write_back->settle_at)
        write_back->settle_at =
            clock_monotonic() +
            (write_back->kind->resource->adapter ? JOB_STATUS_DELAY : OTHER_STATUS_DELAY);
    if (!finished && !may_write(write_back, write_back->settle_at, idle))
        return false;
    json_auto_t *patch =
        json_pack("[{ss ss ss} {ss ss sO}]", "op", "test", "path", "/metadata/uid", "value",
                  write_back->uid, "op", "add", "path", "/status", "value", status);
    send_request(write_back,
                 (struct kube_request){.method = "PATCH",
                                       .content_type = "application/json-patch+json",
                                       .body = patch,
                                       .done = wrote_status},
                 "status");
    return true;
}

static bool write_event(struct write_back *write_back, const struct object *job,
                        enum job_state state, bool idle)
{
    upstream_events_review(&write_back->events, state);
    if (may_write(write_back, write_back->events.explain_at, idle)) {
        SCOPED_FREE char *why = job_facts_why_waiting(exporter_of(write_back)->options.jobs, job);
        upstream_events_explain(&write_back->events, job->body, why);
    }
    if (!may_write(write_back, upstream_events_due_time(&write_back->events), idle))
        return false;
    SCOPED(buffer_release) struct buffer path = {0};
    kube_path(&path, "v1", "events", write_back->namespace, NULL);
    json_auto_t *event = upstream_events_take(&write_back->events);
    send_request(write_back,
                 (struct kube_request){
                     .method = "POST", .path = path.bytes, .body = event, .done = sent_event},
                 NULL);
    return true;
}

/* The cluster's operator leaves a job with managedBy alone, so its TTL falls to Ferry. */
static void delete_if_expired(struct write_back *write_back, int64_t expires)
{
    if (expires == CLOCK_NEVER ||
        !has_come(write_back, clock_monotonic() + (expires - clock_steady())))
        return;
    json_auto_t *options = json_pack("{ss s{ss}}", "propagationPolicy", "Background",
                                     "preconditions", "uid", write_back->uid);
    send_request(write_back,
                 (struct kube_request){.method = "DELETE", .body = options, .done = deleted}, NULL);
}

/* What can wait is written only on an `idle` turn, which comes when no urgent write-back is queued.
 */
static void write_next(struct write_back *write_back, const struct object *stored, bool idle)
{
    resource_convert(write_back->kind->resource, stored->body, write_back->kind->version);
    if (!write_back->kind->resource->adapter) {
        write_status(write_back, stored->body, false, true);
        return;
    }
    /* After a failed commit, the store may again hold an earlier job of this name. */
    if (!text_equal(tree_string(stored->body, "metadata", "uid"), write_back->uid))
        return;
    struct job_facts job = job_facts_of(exporter_of(write_back)->options.jobs, stored);
    bool finished = job_state_is_finished(job.state);
    if (job.awaits_cluster || write_marks(write_back, stored->body) ||
        write_status(write_back, stored->body, finished, idle))
        return;
    if (!write_event(write_back, stored, job.state, idle) && finished)
        delete_if_expired(write_back, job.expires_at);
}

static void take_turn(struct write_back *write_back)
{
    const struct exporter_options *options = &exporter_of(write_back)->options;
    bool idle = write_back->lane == LANE_RELAXED;
    move_to_lane(write_back, LANE_NONE);
    if (upstream_is_foreign(options->upstream) || write_back->kind->verdict == PROBE_PENDING ||
        !has_come(write_back, write_back->retry_at))
        return;
    SCOPED(object_release) struct object stored = {0};
    struct error error;
    int found = objects_find(options->objects, write_back->kind->resource, write_back->namespace,
                             write_back->name, &stored, &error);
    if (found < 0) {
        /* A finished job has no further change that would bring another turn. */
        back_off(write_back);
        log_write(write_back->failures == 2 ? LOG_LEVEL_WARNING : LOG_LEVEL_DEBUG,
                  "reading %s %s/%s for the attached cluster: %s", write_back->kind->resource->kind,
                  write_back->namespace, write_back->name, error.message);
        may_write(write_back, write_back->retry_at, false);
    } else if (upstream_revision_of(stored.body) > feed_revision(objects_feed(options->objects))) {
        move_to_lane(write_back, LANE_UNCOMMITTED);
    } else if (found) {
        write_next(write_back, &stored, idle);
    }
}

static void take_turns(void *context)
{
    struct exporter *exporter = context;
    for (int turns = 0; exporter->in_flight < MOST_IN_FLIGHT; turns++) {
        struct write_back *write_back = TAILQ_FIRST(&exporter->lanes[LANE_URGENT]);
        write_back = write_back ? write_back : TAILQ_FIRST(&exporter->lanes[LANE_RELAXED]);
        if (!write_back)
            return;
        if (turns == TURNS_PER_STEP) {
            chore_wake(exporter->turns);
            return;
        }
        take_turn(write_back);
    }
}

static struct write_back *find(const struct exporter *exporter, const struct resource *resource,
                               const char *namespace, const char *name)
{
    const struct export_kind *kind = map_get(exporter->kinds, resource->key);
    if (!kind)
        return NULL;
    SCOPED_FREE char *key = upstream_key(namespace, name);
    return map_get(kind->by_key, key);
}

static void follow_event(const struct exporter *exporter, const struct change *change)
{
    json_auto_t *event = upstream_events_read_change(change);
    const json_t *subject = tree_get(event, "involvedObject");
    const struct resource *resource =
        subject ? resource_by_kind(tree_string(subject, "apiVersion"), tree_string(subject, "kind"))
                : NULL;
    struct write_back *write_back =
        resource && resource->adapter
            ? find(exporter, resource, change->namespace, tree_string(subject, "name"))
            : NULL;
    if (write_back && text_equal(write_back->uid, tree_string(subject, "uid")) &&
        upstream_events_note(&write_back->events, event))
        enqueue(write_back, LANE_URGENT);
}

static void read_feed(void *context)
{
    struct exporter *exporter = context;
    const struct feed *feed = objects_feed(exporter->options.objects);
    for (const struct change *change; (change = feed_next(feed, exporter->revision));
         exporter->revision = change->revision) {
        struct write_back *write_back =
            find(exporter, change->resource, change->namespace, change->name);
        if (write_back)
            enqueue(write_back, LANE_URGENT);
        else if (text_equal(change->resource->key, "events"))
            follow_event(exporter, change);
    }
}

/* A change that is undone never reaches the feed. */
static void follow_commit(void *context, const struct error *failure)
{
    struct exporter *exporter = context;
    for (struct write_back *write_back;
         failure && (write_back = TAILQ_FIRST(&exporter->lanes[LANE_UNCOMMITTED]));)
        enqueue(write_back, LANE_URGENT);
}

struct exporter *exporter_create(const struct exporter_options *options)
{
    struct exporter *exporter = memory_allocate(sizeof *exporter);
    *exporter = (struct exporter){
        *options, map_create(), .revision = feed_revision(objects_feed(options->objects)),
        .turns = chore_create(options->chores, CHORE_OWNER_SYSTEM, take_turns, exporter)};
    for (int lane = 0; lane < LANE_NONE; lane++)
        TAILQ_INIT(&exporter->lanes[lane]);
    feed_subscribe(objects_feed(options->objects), read_feed, exporter);
    store_on_commit(options->store, follow_commit, exporter);
    return exporter;
}

void exporter_destroy(struct exporter *exporter)
{
    if (!exporter)
        return;
    store_forget(exporter->options.store, exporter);
    feed_unsubscribe(objects_feed(exporter->options.objects), exporter);
    chore_destroy(exporter->turns);
    map_destroy(exporter->kinds, NULL);
    free(exporter);
}

static void review_some(void *context)
{
    struct export_kind *kind = context;
    for (int count = 0; count < REVIEWS_PER_STEP && kind->unreviewed > 0; count++) {
        struct write_back *write_back = TAILQ_FIRST(&kind->write_backs);
        if (!write_back)
            return;
        TAILQ_REMOVE(&kind->write_backs, write_back, siblings);
        TAILQ_INSERT_TAIL(&kind->write_backs, write_back, siblings);
        kind->unreviewed--;
        enqueue(write_back, LANE_RELAXED);
    }
    if (kind->unreviewed > 0)
        chore_wake(kind->review);
}

struct export_kind *export_kind_create(struct exporter *exporter, const struct resource *resource)
{
    struct export_kind *kind = memory_allocate(sizeof *kind);
    *kind = (struct export_kind){
        exporter,
        resource,
        upstream_version(exporter->options.upstream, resource),
        .verdict = resource->adapter ? PROBE_PENDING : PROBE_UNKNOWN,
        .by_key = map_create(),
        .review = chore_create(exporter->options.chores, CHORE_OWNER_SYSTEM, review_some, kind)};
    TAILQ_INIT(&kind->write_backs);
    map_put(exporter->kinds, resource->key, kind);
    return kind;
}

void export_kind_destroy(struct export_kind *kind)
{
    map_remove(kind->exporter->kinds, kind->resource->key);
    chore_destroy(kind->review);
    map_destroy(kind->by_key, NULL);
    free(kind);
}

void export_kind_set_verdict(struct export_kind *kind, enum probe_verdict verdict)
{
    if (verdict == kind->verdict)
        return;
    kind->verdict = verdict;
    kind->unreviewed = map_size(kind->by_key);
    chore_wake(kind->review);
}

struct write_back *write_back_create(struct export_kind *kind, const json_t *object)
{
    if (!has_status(kind->resource))
        return NULL;
    struct write_back *write_back = memory_allocate(sizeof *write_back);
    *write_back = (struct write_back){kind, .namespace = text_copy(object_namespace(object)),
                                      .name = text_copy(object_name(object)),
                                      .uid = text_copy(tree_string(object, "metadata", "uid")),
                                      .lane = LANE_NONE};
    SCOPED_FREE char *key = upstream_key(write_back->namespace, write_back->name);
    map_put(kind->by_key, key, write_back);
    TAILQ_INSERT_TAIL(&kind->write_backs, write_back, siblings);
    return write_back;
}

void write_back_destroy(struct write_back *write_back)
{
    if (!write_back)
        return;
    SCOPED_FREE char *key = upstream_key(write_back->namespace, write_back->name);
    map_remove(write_back->kind->by_key, key);
    TAILQ_REMOVE(&write_back->kind->write_backs, write_back, siblings);
    move_to_lane(write_back, LANE_NONE);
    if (write_back->call) {
        exporter_of(write_back)->in_flight--;
        chore_wake(exporter_of(write_back)->turns);
    }
    kube_call_cancel(write_back->call);
    timer_destroy(write_back->timer);
    upstream_events_release(&write_back->events);
    free(write_back->namespace);
    free(write_back->name);
    free(write_back->uid);
    free(write_back);
}

int64_t write_back_revision(const struct write_back *write_back)
{
    return write_back ? write_back->shown_revision : 0;
}
