#include "manager/attach/sources.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "common/model/marks.h"
#include "manager/attach/barrier.h"
#include "manager/attach/resuming.h"

#define VERIFICATION_RETRY (5 * CLOCK_SECOND)
/* Gives a store that has failed some time to recover. */
#define RELIST_DELAY (2 * CLOCK_SECOND)
/* Longer than an informer waits before it tries again. */
#define REFUSAL_PATIENCE (15 * CLOCK_SECOND)

struct sources {
    struct sources_options options;
    struct map *by_key;     /* of the resource */
    bool has_configuration; /* every kind but jobs has been read once */
    bool has_met_outage;
    struct timer *configuration_check;
    struct tickets *tickets;
};

/* One kind that is watched. */
struct source {
    struct sources *sources;
    const struct resource *resource;
    struct kube_informer *informer; /* NULL while a job kind waits to be read */
    struct chore *loading;          /* only for a job kind */
    struct barrier *barrier;        /* while a watch that has gone on is behind */
    struct probe *probe;            /* only for a job kind */
    bool drops_managed_by;          /* by the probe's last verdict */
    struct export_kind *export_kind;
    struct importer *importer;
    /* The check, after each list, that it came from the right cluster. */
    struct kube_call *verification;
    struct timer *verification_retry;
    struct timer *refusal_check;
};

static void announce_state(void *context)
{
    const struct source *source = context;
    const struct sources_options *options = &source->sources->options;
    if (!source->sources->has_configuration)
        timer_start(source->sources->configuration_check, 0);
    options->state_changed(options->context);
}

static void cancel_verification(struct source *source)
{
    barrier_destroy(TAKE(source->barrier));
    kube_call_cancel(TAKE(source->verification));
    timer_stop(source->verification_retry);
}

static void verified(void *context, const struct kube_reply *reply, const struct error *failure)
{
    struct source *source = context;
    struct upstream *upstream = source->sources->options.upstream;
    source->verification = NULL;
    if (failure)
        timer_start(source->verification_retry, VERIFICATION_RETRY);
    else if (upstream_confirm_identity(upstream, reply->object) && !upstream_is_foreign(upstream))
        importer_sweep(source->importer);
    else
        announce_state(source);
}

static void verify(void *context)
{
    struct source *source = context;
    source->verification =
        kube_call_start(upstream_client(source->sources->options.upstream),
                        &(struct kube_request){
                            .path = UPSTREAM_IDENTITY_PATH, .context = source, .done = verified});
}

static void on_list_begin(void *context)
{
    struct source *source = context;
    cancel_verification(source);
    importer_begin_list(source->importer);
}

static int64_t position_of(void *context)
{
    const struct source *source = context;
    const char *text = kube_informer_position(source->informer);
    int64_t position = 0;
    return text && text_to_integer(text, &position) ? position : 0;
}

static void on_item(void *context, json_t *object)
{
    struct source *source = context;
    if (upstream_is_foreign(source->sources->options.upstream))
        return;
    importer_take(source->importer, object);
    barrier_note_position(source->barrier, upstream_revision_of(object));
}

static void on_deleted(void *context, json_t *object)
{
    struct source *source = context;
    importer_take_deletion(source->importer, object);
    barrier_note_position(source->barrier, upstream_revision_of(object));
}

/* An outage fails every watch at once, and is logged once. A refusal is about one kind. */
static void log_failure(const struct source *source, const struct error *failure)
{
    bool forbidden = failure->kind == ERROR_FORBIDDEN;
    MAP_EACH (struct source, other, source->sources->by_key) {
        const struct error *theirs =
            other->informer ? kube_informer_failure(other->informer) : NULL;
        if (!forbidden && other != source && theirs && theirs->kind != ERROR_FORBIDDEN)
            return;
    }
    /* ConfigMaps and Secrets are read only where the admin has chosen to allow it. */
    log_write(forbidden && upstream_is_optional(source->resource) ? LOG_LEVEL_INFO
                                                                  : LOG_LEVEL_WARNING,
              "watching %s on the attached cluster: %s", source->resource->key, failure->message);
}

static void settle_if_refused(void *context)
{
    const struct source *source = context;
    const struct error *failure = kube_informer_failure(source->informer);
    if (failure && failure->kind == ERROR_FORBIDDEN)
        importer_settle(source->importer);
}

/* An API server that has just started refuses everything until it has read its roles. To take that
 * for a missing right would be to lead without the jobs' records, and so without their charges. */
static void follow_refusal(struct source *source)
{
    if (source->sources->has_met_outage && !upstream_is_optional(source->resource))
        timer_start(source->refusal_check, REFUSAL_PATIENCE);
    else
        importer_settle(source->importer);
}

static void on_state_changed(void *context)
{
    struct source *source = context;
    const struct error *failure = kube_informer_failure(source->informer);
    bool forbidden = failure && failure->kind == ERROR_FORBIDDEN;
    if (failure && !(forbidden && importer_is_settled(source->importer)))
        log_failure(source, failure);
    source->sources->has_met_outage |= failure && !forbidden;
    if (forbidden)
        follow_refusal(source);
    else if (kube_informer_state(source->informer) == KUBE_INFORMER_ABSENT)
        importer_settle(source->importer);
    /* The kind has come, or the server is back, perhaps as another version. */
    if (kube_informer_state(source->informer) == KUBE_INFORMER_CURRENT)
        probe_repeat(source->probe);
}

static void on_verdict(void *context)
{
    struct source *source = context;
    bool is_dropped = probe_verdict(source->probe) == PROBE_DROPPED;
    /* For some seconds, a watch from before an upgrade of the CRD goes on dropping the field. */
    if (source->drops_managed_by && !is_dropped && source->informer)
        kube_informer_relist(source->informer, 0);
    source->drops_managed_by = is_dropped;
    if (is_dropped)
        log_warning("the attached cluster drops the managedBy of %s, so new ones are refused",
                    source->resource->key);
    export_kind_set_verdict(source->export_kind, probe_verdict(source->probe));
    announce_state(source);
}

static void on_taken(void *context, const char *namespace, const char *name)
{
    const struct source *source = context;
    const struct sources_options *options = &source->sources->options;
    options->took(options->context, source->resource, namespace, name);
}

static void probe_again(void *context)
{
    const struct source *source = context;
    probe_repeat(source->probe);
}

static void list_again(void *context)
{
    struct source *source = context;
    cancel_verification(source);
    kube_informer_relist(source->informer, RELIST_DELAY);
    announce_state(source);
}

/* `resume_from` may be NULL. */
static struct kube_informer *watch(struct source *source, const char *resume_from)
{
    const struct upstream *upstream = source->sources->options.upstream;
    const struct resource *resource = source->resource;
    SCOPED(buffer_release) struct buffer path = {0};
    upstream_path(&path, resource, upstream_version(upstream, resource), NULL, NULL);
    kube_path_query(&path, "labelSelector",
                    upstream_is_optional(resource) ? LABEL_COPY "=true" : NULL);
    struct kube_informer_options options = {.path = path.bytes,
                                            .resume_from = resume_from,
                                            .context = source,
                                            .list_begin = on_list_begin,
                                            .item = on_item,
                                            .list_end = verify,
                                            .deleted = on_deleted,
                                            .state_changed = on_state_changed};
    return kube_informer_create(upstream_client(upstream), &options);
}

static void on_barrier_ended(void *context, bool was_passed)
{
    struct source *source = context;
    barrier_destroy(TAKE(source->barrier));
    if (was_passed)
        importer_settle(source->importer);
    else if (kube_informer_position(source->informer))
        kube_informer_relist(source->informer, 0);
}

static void load_job_kind(void *context)
{
    struct source *source = context;
    const struct sources_options *options = &source->sources->options;
    struct error error;
    int64_t position = 0;
    int more = importer_load(source->importer, &position, &error);
    if (more > 0)
        chore_wake(source->loading);
    if (more > 0 || !source->sources->has_configuration)
        return;
    if (more < 0)
        log_warning("%s", error.message);
    if (more < 0 || position == 0 || !sources_should_resume(importer_count(source->importer))) {
        source->informer = watch(source, NULL);
        return;
    }
    SCOPED_FREE char *text = text_format("%lld", (long long)position);
    importer_resume(source->importer);
    source->informer = watch(source, text);
    source->barrier = barrier_create(&(struct barrier_options){options->upstream, options->term,
                                                               source->resource, source->importer,
                                                               position, source, on_barrier_ended});
}

static struct source *create_source(struct sources *sources, const struct resource *resource)
{
    const struct sources_options *options = &sources->options;
    struct source *source = memory_allocate(sizeof *source);
    *source = (struct source){
        sources, resource, .export_kind = export_kind_create(options->exporter, resource),
        .verification_retry = timer_new(upstream_loop(options->upstream), verify, source),
        .refusal_check = timer_new(upstream_loop(options->upstream), settle_if_refused, source)};
    source->importer = importer_create(&(struct importer_options){
        .resource = resource,
        .loop = upstream_loop(options->upstream),
        .chores = options->chores,
        .store = options->store,
        .intake = options->intake,
        .export_kind = source->export_kind,
        .context = source,
        .took = on_taken,
        .settled = announce_state,
        .lacks_managed_by = probe_again,
        .needs_list = list_again,
        .position = position_of,
    });
    if (!resource->adapter) {
        source->informer = watch(source, NULL);
        return source;
    }
    source->probe = probe_create(upstream_client(options->upstream), resource, on_verdict, source);
    source->loading = chore_create(options->chores, CHORE_OWNER_SYSTEM, load_job_kind, source);
    chore_wake(source->loading);
    return source;
}

static void destroy_source(void *value)
{
    struct source *source = value;
    if (source->loading)
        chore_destroy(source->loading);
    barrier_destroy(source->barrier);
    kube_informer_destroy(source->informer);
    probe_destroy(source->probe);
    kube_call_cancel(source->verification);
    timer_destroy(source->verification_retry);
    timer_destroy(source->refusal_check);
    importer_destroy(source->importer);
    export_kind_destroy(source->export_kind);
    free(source);
}

static void check_configuration(void *context)
{
    struct sources *sources = context;
    MAP_EACH (struct source, source, sources->by_key)
        if (!source->resource->adapter && !importer_is_settled(source->importer))
            return;
    sources_update(sources);
    sources->has_configuration = true;
    MAP_EACH (struct source, source, sources->by_key)
        if (!source->informer)
            chore_wake(source->loading);
}

struct sources *sources_create(const struct sources_options *options)
{
    struct sources *sources = memory_allocate(sizeof *sources);
    *sources = (struct sources){*options, map_create(),
                                .configuration_check = timer_new(upstream_loop(options->upstream),
                                                                 check_configuration, sources),
                                .tickets = memory_allocate(sizeof *sources->tickets)};
    return sources;
}

void sources_destroy(struct sources *sources)
{
    if (!sources)
        return;
    map_destroy(sources->by_key, destroy_source);
    timer_destroy(sources->configuration_check);
    free(sources->tickets);
    free(sources);
}

void sources_update(struct sources *sources)
{
    MAP_EACH (struct source, source, sources->by_key)
        if (resource_by_key(source->resource->key) != source->resource ||
            !upstream_holds(source->resource))
            destroy_source(map_remove(sources->by_key, source->resource->key));
    for (size_t index = 0; index < resource_count(); index++) {
        const struct resource *resource = resource_at(index);
        if (upstream_holds(resource) && !map_get(sources->by_key, resource->key))
            map_put(sources->by_key, resource->key, create_source(sources, resource));
    }
}

bool sources_are_ready(const struct sources *sources)
{
    MAP_EACH (struct source, source, sources->by_key)
        if (!importer_is_settled(source->importer) || probe_verdict(source->probe) == PROBE_PENDING)
            return false;
    return map_size(sources->by_key) > 0;
}

const struct kube_informer *sources_informer(const struct sources *sources,
                                             const struct resource *resource)
{
    const struct source *source = map_get(sources->by_key, resource->key);
    return source ? source->informer : NULL;
}

const struct probe *sources_probe(const struct sources *sources, const struct resource *resource)
{
    const struct source *source = map_get(sources->by_key, resource->key);
    return source ? source->probe : NULL;
}

struct tickets *sources_tickets(const struct sources *sources)
{
    return sources->tickets;
}

struct import_progress sources_progress(const struct sources *sources,
                                        const struct resource *resource, const char *namespace,
                                        const char *name)
{
    const struct source *source = map_get(sources->by_key, resource->key);
    return source ? importer_progress(source->importer, namespace, name)
                  : (struct import_progress){0};
}
