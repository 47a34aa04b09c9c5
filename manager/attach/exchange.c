#include "manager/attach/exchange.h"

#include <stdlib.h>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "manager/attach/strays.h"
#include "manager/jobs/inheritance.h"
#include "manager/jobs/recording.h"

#define LONGEST_WIND_DOWN (CLOCK_SECOND / 4)
#define LOOK_INTERVAL (CLOCK_SECOND / 100)
#define RETRY_DELAY CLOCK_SECOND

/* The first cluster to report would get every job, and lose jobs to preemptors that have room
 * elsewhere. So the others are waited for, but only briefly, since one may stay silent. Agents come
 * at once from a leader that hands over. Data that began empty also lacks the attempts of deleted
 * jobs, which are charged only once their clusters report them. */
#define HEARING_AFTER_HAND_OVER CLOCK_SECOND
#define HEARING_AFTER_LOSS (3 * CLOCK_SECOND)

enum {
    STEP_UNDOINGS = 16
};

enum stage {
    STAGE_READING,
    STAGE_UNDOING,
    STAGE_COMMITTING,
    STAGE_HEARING,
    STAGE_LEADING
};

/* Outlives an exchange that is destroyed while it waits for the disk. */
struct commit_wait {
    struct exchange *exchange;
};

struct exchange {
    struct exchange_options options;
    struct succession *succession;
    struct exporter *exporter;
    struct sources *sources;
    struct strays *strays;

    enum stage stage;
    struct timer *timer; /* takes it through the stages */
    int64_t began;       /* monotonic */
    int64_t hearing_ends;
    int64_t *unrecorded; /* the jobs whose decisions are yet to be undone */
    size_t unrecorded_count;
    struct commit_wait *commit_wait;

    struct timer *wind_down; /* NULL until that begins */
    int64_t wind_down_ends;
    void (*wound_down)(void *context);
    void *wind_down_context;
};

static bool is_held(const struct exchange *exchange)
{
    return term_is_held(exchange->options.term);
}

/* With peers, an agent that stayed with a leader whose Lease has lapsed might miss its successor.
 */
static bool may_order(void *context)
{
    const struct exchange *exchange = context;
    return !exchange->options.term->has_peers || is_held(exchange);
}

static void doubt(void *context)
{
    const struct exchange *exchange = context;
    exchange->options.term->doubt(exchange->options.term->context);
}

void exchange_follow_lease(struct exchange *exchange)
{
    struct clusters *clusters = exchange->options.core->clusters;
    if (!may_order(exchange))
        clusters_close(clusters, "the manager cannot renew its Lease on the attached cluster");
    else if (exchange->stage < STAGE_HEARING)
        clusters_close(clusters, NULL);
    else
        clusters_open(clusters);
    exporter_wake(exchange->exporter);
    exchange->options.state_changed(exchange->options.context);
}

/* Catching up */

static void enter(struct exchange *exchange, enum stage stage, int64_t delay)
{
    exchange->stage = stage;
    timer_start(exchange->timer, delay);
}

static void committed(void *context, const struct error *failure)
{
    SCOPED_FREE struct commit_wait *wait = context;
    struct exchange *exchange = wait->exchange;
    if (!exchange)
        return;
    exchange->commit_wait = NULL;
    if (failure || !sources_are_ready(exchange->sources)) {
        enter(exchange, STAGE_READING, RETRY_DELAY);
        return;
    }
    const struct term *term = exchange->options.term;
    log_info("caught up with the attached cluster in %lld ms",
             (long long)(clock_monotonic() - exchange->began));
    succession_end_catching_up(exchange->succession);
    exchange->hearing_ends =
        clock_monotonic() +
        (term->is_whole && term->has_peers ? HEARING_AFTER_HAND_OVER : HEARING_AFTER_LOSS);
    enter(exchange, STAGE_HEARING, 0);
    exchange_follow_lease(exchange);
}

static void begin_undoing(struct exchange *exchange)
{
    const struct core *core = exchange->options.core;
    free(TAKE(exchange->unrecorded));
    exchange->unrecorded_count = 0;
    if (!exchange->options.term->is_whole)
        exchange->unrecorded = recording_list_due(core->jobs, &exchange->unrecorded_count);
    enter(exchange, STAGE_UNDOING, 0);
}

static bool has_all_clusters(const struct exchange *exchange)
{
    const struct kube_informer *informer =
        sources_informer(exchange->sources, resource_by_kind(NULL, "WorkerCluster"));
    return informer && kube_informer_state(informer) != KUBE_INFORMER_ABSENT &&
           !kube_informer_failure(informer);
}

/* Returns 1 while there is more to do. Without the ledger, a missing pin means nothing. */
static int undo_some(struct exchange *exchange, struct error *error)
{
    const struct core *core = exchange->options.core;
    for (int count = 0; count < STEP_UNDOINGS && exchange->unrecorded_count > 0; count++)
        if (inheritance_undo(core->jobs, exchange->unrecorded[--exchange->unrecorded_count],
                             error) < 0)
            return -1;
    if (exchange->unrecorded_count > 0)
        return 1;
    return exchange->options.term->epoch > 0 && has_all_clusters(exchange)
               ? clusters_forget_deleted(core->clusters, error)
               : 0;
}

static void undo(struct exchange *exchange)
{
    struct store *store = jobs_store(exchange->options.core->jobs);
    struct error error;
    int more = store_check(store, &error) < 0 ? -1 : undo_some(exchange, &error);
    if (more < 0) {
        store_abandon(store, &error);
        enter(exchange, STAGE_READING, RETRY_DELAY);
    } else if (more) {
        enter(exchange, STAGE_UNDOING, 0);
    } else {
        exchange->stage = STAGE_COMMITTING;
        exchange->commit_wait = memory_allocate(sizeof *exchange->commit_wait);
        exchange->commit_wait->exchange = exchange;
        store_when_durable(store, committed, exchange->commit_wait);
    }
}

/* What a failed commit had undone is to be undone again. */
static void follow_commit(void *context, const struct error *failure)
{
    struct exchange *exchange = context;
    if (failure && exchange->stage == STAGE_UNDOING)
        enter(exchange, STAGE_READING, RETRY_DELAY);
}

static bool has_heard_all(const struct exchange *exchange)
{
    MAP_EACH (struct cluster, cluster, clusters_all(exchange->options.core->clusters))
        if (cluster->declared && cluster->connected_before && !cluster->has_been_online)
            return false;
    return strays_are_settled(exchange->strays);
}

static void advance(void *context)
{
    struct exchange *exchange = context;
    if (exchange->stage == STAGE_READING && sources_are_ready(exchange->sources)) {
        begin_undoing(exchange);
    } else if (exchange->stage == STAGE_UNDOING) {
        undo(exchange);
    } else if (exchange->stage == STAGE_HEARING) {
        if (!has_heard_all(exchange) && clock_monotonic() < exchange->hearing_ends) {
            enter(exchange, STAGE_HEARING, LOOK_INTERVAL);
            return;
        }
        exchange->stage = STAGE_LEADING;
        exchange->options.state_changed(exchange->options.context);
    }
}

static void follow_sources(void *context)
{
    struct exchange *exchange = context;
    if (exchange->stage == STAGE_READING && !timer_is_running(exchange->timer))
        timer_start(exchange->timer, 0);
    exchange->options.state_changed(exchange->options.context);
}

static void follow_import(void *context, const struct resource *resource, const char *namespace,
                          const char *name)
{
    const struct exchange *exchange = context;
    exchange->options.took(exchange->options.context, resource, namespace, name);
}

struct exchange *exchange_create(const struct exchange_options *options)
{
    struct jobs *jobs = options->core->jobs;
    struct exchange *exchange = memory_allocate(sizeof *exchange);
    *exchange =
        (struct exchange){*options, succession_create(jobs, options->term),
                          .strays = strays_create(options->upstream, options->core->orphans),
                          .timer = timer_new(upstream_loop(options->upstream), advance, exchange),
                          .began = clock_monotonic()};
    exchange->exporter = exporter_create(&(struct exporter_options){
        options->chores, jobs, options->upstream, options->warnings, exchange->succession});
    exchange->sources = sources_create(&(struct sources_options){
        .chores = options->chores,
        .store = jobs_store(jobs),
        .upstream = options->upstream,
        .term = options->term,
        .intake = {jobs_objects(jobs), jobs, options->authors, options->warnings},
        .exporter = exchange->exporter,
        .context = exchange,
        .took = follow_import,
        .state_changed = follow_sources,
    });
    warnings_set_term(options->warnings, options->term);
    clusters_set_fence(options->core->clusters,
                       (struct cluster_fence){options->term->epoch, options->term->has_peers,
                                              exchange, may_order, doubt});
    clusters_close(options->core->clusters, NULL);
    store_on_commit(jobs_store(jobs), follow_commit, exchange);
    return exchange;
}

void exchange_destroy(struct exchange *exchange)
{
    if (!exchange)
        return;
    const struct core *core = exchange->options.core;
    store_forget(jobs_store(core->jobs), exchange);
    clusters_close(core->clusters, "the manager is stopping");
    clusters_set_fence(core->clusters, (struct cluster_fence){0});
    warnings_set_term(exchange->options.warnings, NULL);
    if (exchange->commit_wait)
        exchange->commit_wait->exchange = NULL;
    timer_destroy(exchange->wind_down);
    timer_destroy(exchange->timer);
    strays_destroy(exchange->strays);
    sources_destroy(exchange->sources);
    exporter_destroy(exchange->exporter);
    succession_destroy(exchange->succession);
    free(exchange->unrecorded);
    free(exchange);
}

bool exchange_is_ready(const struct exchange *exchange)
{
    return exchange->stage >= STAGE_HEARING && sources_are_ready(exchange->sources);
}

const char *exchange_standstill(const struct exchange *exchange)
{
    if (exchange->wind_down)
        return "the manager is handing over to another replica";
    if (!is_held(exchange))
        return "the manager cannot renew its Lease on the attached cluster";
    if (!exchange_is_ready(exchange))
        return "the manager is still reading the attached cluster";
    return exchange->stage == STAGE_HEARING
               ? "the manager has just started, and waits a moment for its clusters to report"
               : NULL;
}

struct sources *exchange_sources(const struct exchange *exchange)
{
    return exchange->sources;
}

static void check_wind_down(void *context)
{
    struct exchange *exchange = context;
    if (recording_backlog(exchange->options.core->jobs).count > 0 &&
        succession_may_write(exchange->succession) && clock_monotonic() < exchange->wind_down_ends)
        timer_start(exchange->wind_down, LOOK_INTERVAL);
    else
        exchange->wound_down(exchange->wind_down_context);
}

void exchange_wind_down(struct exchange *exchange, void (*done)(void *context), void *context)
{
    exchange->wind_down =
        timer_new(upstream_loop(exchange->options.upstream), check_wind_down, exchange);
    exchange->wind_down_ends = clock_monotonic() + LONGEST_WIND_DOWN;
    exchange->wound_down = done;
    exchange->wind_down_context = context;
    timer_start(exchange->wind_down, 0);
    exchange->options.state_changed(exchange->options.context);
}
