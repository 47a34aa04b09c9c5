#include "manager/attach/export.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "manager/attach/export_parts.h"
#include "manager/jobs/recording.h"

enum {
    MOST_IN_FLIGHT = 8,
    TURNS_PER_STEP = 8,
    REVIEWS_PER_STEP = 1024
};

struct exporter {
    struct exporter_options options;
    struct map *kinds; /* by resource key */
    TAILQ_HEAD(, write_back) lanes[LANE_NONE];
    LIST_HEAD(, write_back) touched;
    int in_flight;
    int64_t revision; /* the feed has been read up to here */
    struct chore *turns;
};

static struct feed *feed_of(const struct exporter *exporter)
{
    return objects_feed(jobs_objects(exporter->options.jobs));
}

/* Turns */

static void move_to_lane(struct write_back *write_back, enum lane lane)
{
    struct exporter *exporter = write_back->kind->exporter;
    if (write_back->lane != LANE_NONE)
        TAILQ_REMOVE(&exporter->lanes[write_back->lane], write_back, turn);
    write_back->lane = lane;
    if (lane != LANE_NONE)
        TAILQ_INSERT_TAIL(&exporter->lanes[lane], write_back, turn);
}

void exporter_wake(struct exporter *exporter)
{
    chore_wake(exporter->turns);
}

void export_enqueue(struct write_back *write_back, enum lane lane)
{
    /* The end of a request always brings another turn. */
    if (write_back->call || write_back->lane <= lane)
        return;
    move_to_lane(write_back, lane);
    if (lane != LANE_UNCOMMITTED)
        exporter_wake(write_back->kind->exporter);
}

/* A record that has had to wait is holding an order back. */
static void wake(void *context)
{
    struct write_back *write_back = context;
    bool is_due = recording_is_due(write_back->kind->options->jobs, write_back->origin_id);
    export_enqueue(write_back, is_due ? LANE_URGENT : LANE_RELAXED);
}

bool export_has_come(struct write_back *write_back, int64_t instant)
{
    if (instant == CLOCK_NEVER)
        return false;
    int64_t delay = instant - clock_monotonic();
    if (delay <= 0)
        return true;
    if (!write_back->timer)
        write_back->timer =
            timer_new(upstream_loop(write_back->kind->options->upstream), wake, write_back);
    timer_start_within(write_back->timer, delay);
    return false;
}

void export_start_request(struct write_back *write_back, const struct kube_request *request)
{
    move_to_lane(write_back, LANE_NONE);
    write_back->kind->exporter->in_flight++;
    write_back->call =
        kube_call_start(upstream_client(write_back->kind->options->upstream), request);
}

void export_end_request(struct write_back *write_back)
{
    write_back->call = NULL;
    write_back->kind->exporter->in_flight--;
    export_enqueue(write_back, LANE_URGENT);
}

static void take_turns(void *context)
{
    struct exporter *exporter = context;
    const struct exporter_options *options = &exporter->options;
    for (int turns = 0; exporter->in_flight < MOST_IN_FLIGHT; turns++) {
        struct write_back *write_back = TAILQ_FIRST(&exporter->lanes[LANE_URGENT]);
        write_back = write_back ? write_back : TAILQ_FIRST(&exporter->lanes[LANE_RELAXED]);
        if (!write_back || !succession_may_write(options->succession) ||
            upstream_is_foreign(options->upstream))
            return;
        if (turns == TURNS_PER_STEP) {
            exporter_wake(exporter);
            return;
        }
        bool idle = write_back->lane == LANE_RELAXED;
        move_to_lane(write_back, LANE_NONE);
        if (write_back->kind->verdict != PROBE_PENDING)
            write_back_take_turn(write_back, idle);
    }
}

/* What brings them */

static struct write_back *find(const struct exporter *exporter, const struct resource *resource,
                               const char *namespace, const char *name)
{
    const struct export_kind *kind = resource ? map_get(exporter->kinds, resource->key) : NULL;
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
        find(exporter, resource, tree_string(subject, "namespace"), tree_string(subject, "name"));
    if (write_back && text_equal(write_back->uid, tree_string(subject, "uid")) &&
        upstream_events_note(&write_back->events, event))
        export_enqueue(write_back, LANE_URGENT);
}

/* After a rebuild every job has changed, and those must not hold up the ones that are new. */
static void read_feed(void *context)
{
    struct exporter *exporter = context;
    enum lane lane =
        succession_has_caught_up(exporter->options.succession) ? LANE_URGENT : LANE_RELAXED;
    for (const struct change *change; (change = feed_next(feed_of(exporter), exporter->revision));
         exporter->revision = change->revision) {
        struct write_back *write_back =
            find(exporter, change->resource, change->namespace, change->name);
        if (write_back)
            export_enqueue(write_back, lane);
        else if (text_equal(change->resource->key, "events"))
            follow_event(exporter, change);
    }
}

/* A record can become due with no change to the origin. */
static int follow_change(void *context, const struct job_change *change, struct error *error)
{
    (void)error;
    const struct exporter *exporter = context;
    struct write_back *write_back =
        recording_is_due(exporter->options.jobs, change->origin_id)
            ? find(exporter, change->resource, change->namespace, change->name)
            : NULL;
    if (!write_back)
        return 0;
    write_back_hasten(write_back);
    if (!write_back->call)
        move_to_lane(write_back, LANE_UNCOMMITTED);
    return 0;
}

static void end_waits(void *context, const struct error *failure)
{
    (void)failure;
    struct exporter *exporter = context;
    for (struct write_back *write_back;
         (write_back = TAILQ_FIRST(&exporter->lanes[LANE_UNCOMMITTED]));)
        export_enqueue(write_back, LANE_URGENT);
}

void export_touch(struct write_back *write_back)
{
    if (!write_back->is_touched)
        LIST_INSERT_HEAD(&write_back->kind->exporter->touched, write_back, touch);
    write_back->is_touched = true;
}

static void untouch(struct write_back *write_back)
{
    if (write_back->is_touched)
        LIST_REMOVE(write_back, touch);
    write_back->is_touched = false;
}

/* A change that is undone never reaches the feed. */
static void follow_commit(void *context, const struct error *failure)
{
    struct exporter *exporter = context;
    for (struct write_back *write_back; (write_back = LIST_FIRST(&exporter->touched));) {
        untouch(write_back);
        if (!failure)
            continue;
        /* Its link is saved again, and must not tell the next term that the store has these. */
        write_back->shown.content = write_back->shown.record = (struct digest){0};
        write_back->is_outdated = true;
        write_back_back_off(write_back);
        export_enqueue(write_back, LANE_URGENT);
    }
    if (failure)
        end_waits(exporter, failure);
}

struct exporter *exporter_create(const struct exporter_options *options)
{
    struct exporter *exporter = memory_allocate(sizeof *exporter);
    *exporter = (struct exporter){
        *options, map_create(),
        .turns = chore_create(options->chores, CHORE_OWNER_SYSTEM, take_turns, exporter)};
    exporter->revision = feed_revision(feed_of(exporter));
    for (int lane = 0; lane < LANE_NONE; lane++)
        TAILQ_INIT(&exporter->lanes[lane]);
    feed_subscribe(feed_of(exporter), read_feed, exporter);
    stream_subscribe(jobs_stream(options->jobs),
                     (struct stream_subscriber){exporter, .record = follow_change});
    store_on_commit(jobs_store(options->jobs), follow_commit, exporter);
    store_on_durable(jobs_store(options->jobs), end_waits, exporter);
    return exporter;
}

void exporter_destroy(struct exporter *exporter)
{
    if (!exporter)
        return;
    store_forget(jobs_store(exporter->options.jobs), exporter);
    stream_unsubscribe(jobs_stream(exporter->options.jobs), exporter);
    feed_unsubscribe(feed_of(exporter), exporter);
    chore_destroy(exporter->turns);
    map_destroy(exporter->kinds, NULL);
    free(exporter);
}

/* Kinds */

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
        export_enqueue(write_back, LANE_RELAXED);
    }
    if (kind->unreviewed > 0)
        chore_wake(kind->review);
}

struct export_kind *export_kind_create(struct exporter *exporter, const struct resource *resource)
{
    struct export_kind *kind = memory_allocate(sizeof *kind);
    *kind = (struct export_kind){
        exporter,
        &exporter->options,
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

void export_add(struct write_back *write_back)
{
    SCOPED_FREE char *key = upstream_key(write_back->namespace, write_back->name);
    map_put(write_back->kind->by_key, key, write_back);
    TAILQ_INSERT_TAIL(&write_back->kind->write_backs, write_back, siblings);
    write_back->lane = LANE_NONE;
    export_enqueue(write_back, LANE_RELAXED);
}

void export_remove(struct write_back *write_back)
{
    SCOPED_FREE char *key = upstream_key(write_back->namespace, write_back->name);
    map_remove(write_back->kind->by_key, key);
    TAILQ_REMOVE(&write_back->kind->write_backs, write_back, siblings);
    move_to_lane(write_back, LANE_NONE);
    untouch(write_back);
    if (write_back->call) {
        write_back->kind->exporter->in_flight--;
        exporter_wake(write_back->kind->exporter);
    }
    kube_call_cancel(write_back->call);
    timer_destroy(write_back->timer);
}
