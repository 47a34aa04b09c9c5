/* Writes back what the store knows of an object. Each turn compares the store with what upstream
 * last showed and makes at most one request, so changes coalesce and a lost write is made again. */
#include <stdlib.h>

#include "adapters/operators.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "common/model/marks.h"
#include "manager/attach/events.h"

enum {
    MOST_IN_FLIGHT = 8,
    TURNS_PER_PUMP = 256,
    LONGEST_BACK_OFF_DOUBLINGS = 7,
    /* A person may edit a job's status once or twice. A controller does not stop. */
    CONTROLLER_OVERWRITES = 3
};

/* How long a status that is not final may wait for a newer one to replace it. */
#define JOB_STATUS_DELAY (CLOCK_SECOND / 2)
#define OTHER_STATUS_DELAY CLOCK_SECOND
#define FIRST_BACK_OFF (CLOCK_SECOND / 4)

/* A link that is ready for a turn waits in one of these, in order of precedence. */
enum lane {
    LANE_URGENT,
    LANE_RELAXED,
    LANE_COUNT
};

struct exporter {
    struct attach *attach;
    TAILQ_HEAD(, link) lanes[LANE_COUNT];
    int in_flight;
    int64_t revision; /* the feed has been read up to here */
    struct timer *pump;
    bool waiting_for_commit;
};

static struct exporter *exporter_of(const struct link *link)
{
    return link->source->attach->exporter;
}

static void leave_lane(struct link *link)
{
    if (link->queued)
        TAILQ_REMOVE(&exporter_of(link)->lanes[link->lane], link, turn);
    link->queued = false;
}

static void enqueue(struct link *link, enum lane lane)
{
    /* The end of a request always brings another turn. */
    if (link->call || (link->queued && link->lane <= (int)lane))
        return;
    leave_lane(link);
    link->queued = true;
    link->lane = lane;
    TAILQ_INSERT_TAIL(&exporter_of(link)->lanes[lane], link, turn);
    timer_start_within(exporter_of(link)->pump, 0);
}

static void wake(void *link)
{
    enqueue(link, LANE_RELAXED);
}

/* True if the monotonic `instant` has come. Otherwise the link gets a turn then. */
static bool has_come(struct link *link, int64_t instant)
{
    if (instant == CLOCK_NEVER)
        return false;
    int64_t delay = instant - clock_monotonic();
    if (delay <= 0)
        return true;
    if (!link->timer)
        link->timer = timer_new(link->source->attach->loop, wake, link);
    timer_start_within(link->timer, delay);
    return false;
}

/* True if the instant has come, on an idle turn. Otherwise the link gets such a turn. */
static bool may_write(struct link *link, int64_t instant, bool idle)
{
    if (!has_come(link, instant))
        return false;
    if (!idle)
        enqueue(link, LANE_RELAXED);
    return idle;
}

void export_cancel(struct link *link)
{
    leave_lane(link);
    if (link->call) {
        exporter_of(link)->in_flight--;
        timer_start_within(exporter_of(link)->pump, 0);
    }
    kube_call_cancel(link->call);
    timer_destroy(link->timer);
    json_decref(link->events);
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
static bool note_shown(struct link *link, const json_t *object)
{
    const struct resource *resource = link->source->resource;
    if (!has_status(resource) || version_of(object) <= link->shown_version)
        return false;
    json_auto_t *marks = resource->adapter ? marks_of(resource->adapter, object) : NULL;
    struct digest shown_marks = digest_of(marks);
    struct digest shown_status = digest_of(tree_get(object, "status"));
    bool changed = !link->shown_version || !digest_equal(shown_marks, link->shown_marks) ||
                   !digest_equal(shown_status, link->shown_status);
    link->shown_version = version_of(object);
    link->shown_marks = shown_marks;
    link->shown_status = shown_status;
    return changed;
}

static void back_off(struct link *link)
{
    int doublings =
        link->failures < LONGEST_BACK_OFF_DOUBLINGS ? link->failures : LONGEST_BACK_OFF_DOUBLINGS;
    link->retry_at = clock_monotonic() + (FIRST_BACK_OFF << doublings);
    link->failures++;
}

static void note_overwrite(struct link *link, const json_t *object)
{
    /* Backing off keeps a fight from becoming a storm. A write that waits is not put off further.
     */
    if (link->retry_at <= clock_monotonic())
        back_off(link);
    if (++link->overwrites == CONTROLLER_OVERWRITES && link->source->resource->adapter)
        events_warn(link->source->attach, object, "Contested",
                    "Something on this cluster keeps writing this job's status, perhaps an "
                    "operator that ignores managedBy. Ferry keeps the job suspended here, so that "
                    "it runs only on a worker");
}

void export_observe(struct link *link, const json_t *object)
{
    bool first = !link->shown_version;
    if (!note_shown(link, object))
        return;
    if (!first && !link->call)
        note_overwrite(link, object);
    enqueue(link, LANE_RELAXED);
}

void export_review(struct source *source)
{
    MAP_EACH (struct link, link, source->links)
        enqueue(link, LANE_RELAXED);
}

static void request_ended(struct link *link, const struct error *failure)
{
    link->call = NULL;
    exporter_of(link)->in_flight--;
    if (failure) {
        back_off(link);
        bool refused = failure->kind == ERROR_INVALID || failure->kind == ERROR_BAD_REQUEST ||
                       failure->kind == ERROR_FORBIDDEN;
        /* A deletion that the watch has yet to bring explains the first failure. */
        log_write(link->failures > 1 && refused ? LOG_LEVEL_WARNING : LOG_LEVEL_DEBUG,
                  "the attached cluster refused a write to %s %s/%s: %s",
                  link->source->resource->kind, link->namespace, link->name, failure->message);
    }
    enqueue(link, LANE_URGENT);
}

static void wrote_marks(void *context, const struct kube_reply *reply, const struct error *failure)
{
    struct link *link = context;
    if (!failure) {
        note_shown(link, reply->object);
        /* Another webhook may undo the write. */
        if (!digest_equal(link->shown_marks, link->sending))
            back_off(link);
    }
    request_ended(link, failure);
}

static void wrote_status(void *context, const struct kube_reply *reply, const struct error *failure)
{
    struct link *link = context;
    if (!failure) {
        if (!digest_equal(link->sent_status, link->sending))
            link->failures = 0;
        link->sent_status = link->sending;
        link->echoed_status = digest_of(tree_get(reply->object, "status"));
        link->settle_at = 0;
        note_shown(link, reply->object);
    }
    request_ended(link, failure);
}

static void sent_event(void *link, const struct kube_reply *reply, const struct error *failure)
{
    (void)reply;
    if (failure && failure->kind != ERROR_ALREADY_EXISTS)
        log_debug("sending an Event: %s", failure->message);
    request_ended(link, NULL);
}

static void deleted(void *link, const struct kube_reply *reply, const struct error *failure)
{
    (void)reply;
    if (!failure)
        back_off(link);
    request_ended(link, failure);
}

static void send_request(struct link *link, struct kube_request request, const char *subresource)
{
    SCOPED(buffer_release) struct buffer path = {0};
    if (!request.path) {
        link_path(link, &path);
        if (subresource)
            kube_path_segment(&path, subresource);
        kube_path_query(&path, "fieldManager", ATTACH_FIELD_MANAGER);
        /* Nobody would read the warnings, and they cost the server a second, strict decoding. */
        kube_path_query(&path, "fieldValidation", "Ignore");
        request.path = path.bytes;
    }
    request.context = link;
    leave_lane(link);
    exporter_of(link)->in_flight++;
    link->call = kube_call_start(link->source->attach->client, &request);
}

/* True if the cluster's own controller might run an origin that is not suspended. */
static bool must_stay_suspended(const struct link *link)
{
    return operators_may_ignore_managed_by(link->source->resource->adapter) ||
           probe_verdict(link->source->probe) == PROBE_DROPPED ||
           link->overwrites >= CONTROLLER_OVERWRITES;
}

/* Each of these returns true if it started a request. */
static bool write_marks(struct link *link, const json_t *job)
{
    json_auto_t *marks = marks_of(link->source->resource->adapter, job);
    if (must_stay_suspended(link))
        adapter_set_suspended(link->source->resource->adapter, marks, true);
    link->sending = digest_of(marks);
    if (digest_equal(link->sending, link->shown_marks))
        return false;
    tree_set_string(marks, link->uid, "metadata", "uid");
    send_request(link,
                 (struct kube_request){.method = "PATCH",
                                       .content_type = "application/merge-patch+json",
                                       .body = marks,
                                       .done = wrote_marks},
                 NULL);
    return true;
}

static bool status_is_shown(const struct link *link, struct digest status)
{
    return digest_equal(status, link->shown_status) ||
           (digest_equal(status, link->sent_status) &&
            digest_equal(link->shown_status, link->echoed_status));
}

static bool write_status(struct link *link, const json_t *object, bool finished, bool idle)
{
    json_t *status = tree_get(object, "status");
    link->sending = digest_of(status);
    if (!status || status_is_shown(link, link->sending)) {
        link->settle_at = 0;
        return false;
    }
    if (!link->settle_at)
        link->settle_at = clock_monotonic() +
                          (link->source->resource->adapter ? JOB_STATUS_DELAY : OTHER_STATUS_DELAY);
    if (!finished && !may_write(link, link->settle_at, idle))
        return false;
    json_auto_t *patch =
        json_pack("[{ss ss ss} {ss ss sO}]", "op", "test", "path", "/metadata/uid", "value",
                  link->uid, "op", "add", "path", "/status", "value", status);
    send_request(link,
                 (struct kube_request){.method = "PATCH",
                                       .content_type = "application/json-patch+json",
                                       .body = patch,
                                       .done = wrote_status},
                 "status");
    return true;
}

static bool write_event(struct link *link, const json_t *job, bool idle)
{
    events_review(link, job);
    if (may_write(link, link->explain_at, idle))
        events_explain(link, job);
    if (json_array_size(link->events) == 0 || !may_write(link, link->events_at, idle))
        return false;
    SCOPED(buffer_release) struct buffer path = {0};
    json_auto_t *event = events_take(link, &path);
    send_request(link,
                 (struct kube_request){
                     .method = "POST", .path = path.bytes, .body = event, .done = sent_event},
                 NULL);
    return true;
}

/* The cluster's operator leaves a job with managedBy alone, so its TTL falls to Ferry. */
static void delete_if_expired(struct link *link, const struct object *job)
{
    int64_t expires = dispatch_origin_expiry(job);
    if (expires == CLOCK_NEVER || !has_come(link, clock_monotonic() + (expires - clock_steady())))
        return;
    json_auto_t *options = json_pack("{ss s{ss}}", "propagationPolicy", "Background",
                                     "preconditions", "uid", link->uid);
    send_request(link, (struct kube_request){.method = "DELETE", .body = options, .done = deleted},
                 NULL);
}

/* What can wait is written only on an `idle` turn, which comes when no urgent link is queued. */
static void write_back(struct link *link, const struct object *stored, bool idle)
{
    const struct source *source = link->source;
    if (tree_get(stored->body, "metadata", "annotations", ANNOTATION_AWAITED_CLUSTER))
        return;
    resource_convert(source->resource, stored->body, source->version);
    if (!source->resource->adapter) {
        write_status(link, stored->body, false, true);
        return;
    }
    bool finished = job_state_is_finished(job_state_of(stored->body));
    if (write_marks(link, stored->body) || write_status(link, stored->body, finished, idle))
        return;
    if (!write_event(link, stored->body, idle) && finished)
        delete_if_expired(link, stored);
}

/* Only what is durable may be written back. False if the link keeps its place for that reason. */
static bool take_turn(struct link *link)
{
    struct attach *attach = link->source->attach;
    SCOPED(object_release) struct object stored = {0};
    struct error error;
    if (!attach->foreign && probe_verdict(link->source->probe) != PROBE_PENDING &&
        has_come(link, link->retry_at))
        objects_find(attach->objects, link->source->resource, link->namespace, link->name, &stored,
                     &error);
    if (version_of(stored.body) > feed_revision(objects_feed(attach->objects)))
        return false;
    leave_lane(link);
    if (stored.body)
        write_back(link, &stored, link->lane == LANE_RELAXED);
    return true;
}

static void pump(void *context);

static void pump_after_commit(void *context, const struct error *failure)
{
    struct exporter *exporter = context;
    exporter->waiting_for_commit = false;
    if (!failure)
        pump(exporter);
}

static void pump(void *context)
{
    struct exporter *exporter = context;
    for (int turns = 0; exporter->in_flight < MOST_IN_FLIGHT && !exporter->waiting_for_commit;
         turns++) {
        struct link *link = TAILQ_FIRST(&exporter->lanes[LANE_URGENT]);
        link = link ? link : TAILQ_FIRST(&exporter->lanes[LANE_RELAXED]);
        if (!link)
            return;
        if (turns == TURNS_PER_PUMP) {
            timer_start(exporter->pump, 0);
            return;
        }
        if (!take_turn(link)) {
            exporter->waiting_for_commit = true;
            store_when_durable(exporter->attach->store, pump_after_commit, exporter);
            return;
        }
    }
}

static void read_feed(void *context)
{
    struct exporter *exporter = context;
    struct attach *attach = exporter->attach;
    for (const struct change *change;
         (change = feed_next(objects_feed(attach->objects), exporter->revision));
         exporter->revision = change->revision) {
        struct link *link =
            text_equal(change->resource->key, "events")
                ? events_collect(attach, change)
                : link_find(attach, change->resource, change->namespace, change->name);
        if (link && has_status(link->source->resource))
            enqueue(link, LANE_URGENT);
    }
}

struct exporter *exporter_create(struct attach *attach)
{
    struct exporter *exporter = memory_allocate(sizeof *exporter);
    exporter->attach = attach;
    for (int lane = 0; lane < LANE_COUNT; lane++)
        TAILQ_INIT(&exporter->lanes[lane]);
    exporter->revision = feed_revision(objects_feed(attach->objects));
    exporter->pump = timer_new(attach->loop, pump, exporter);
    feed_subscribe(objects_feed(attach->objects), read_feed, exporter);
    return exporter;
}

void exporter_destroy(struct exporter *exporter)
{
    if (!exporter)
        return;
    feed_unsubscribe(objects_feed(exporter->attach->objects), exporter);
    timer_destroy(exporter->pump);
    free(exporter);
}
