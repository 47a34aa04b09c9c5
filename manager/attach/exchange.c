#include "manager/attach/exchange.h"

#include <stdlib.h>

#include "common/base/timer.h"

#define LONGEST_WIND_DOWN (CLOCK_SECOND / 4)

struct exchange {
    struct exchange_options options;
    struct exporter *exporter;
    struct sources *sources;
    struct timer *wind_down; /* NULL until that begins */
};

struct exchange *exchange_create(const struct exchange_options *options)
{
    struct jobs *jobs = options->core->jobs;
    struct exchange *exchange = memory_allocate(sizeof *exchange);
    exchange->options = *options;
    exchange->exporter = exporter_create(
        &(struct exporter_options){options->chores, jobs_store(jobs), jobs_objects(jobs), jobs,
                                   options->upstream, options->warnings});
    exchange->sources = sources_create(&(struct sources_options){
        .chores = options->chores,
        .store = jobs_store(jobs),
        .upstream = options->upstream,
        .intake = {jobs_objects(jobs), jobs, options->authors, options->warnings},
        .exporter = exchange->exporter,
        .context = options->context,
        .took = options->took,
        .state_changed = options->state_changed,
    });
    return exchange;
}

void exchange_destroy(struct exchange *exchange)
{
    if (!exchange)
        return;
    timer_destroy(exchange->wind_down);
    sources_destroy(exchange->sources);
    exporter_destroy(exchange->exporter);
    free(exchange);
}

bool exchange_is_ready(const struct exchange *exchange)
{
    return sources_are_ready(exchange->sources);
}

const char *exchange_standstill(const struct exchange *exchange)
{
    const struct term *term = exchange->options.term;
    if (exchange->wind_down)
        return "the manager is handing over to another replica";
    if (!term->is_held(term->context))
        return "the manager cannot renew its Lease on the attached cluster";
    return exchange_is_ready(exchange) ? NULL : "the manager is still reading the attached cluster";
}

struct sources *exchange_sources(const struct exchange *exchange)
{
    return exchange->sources;
}

void exchange_follow_lease(struct exchange *exchange)
{
    exchange->options.state_changed(exchange->options.context);
}

void exchange_wind_down(struct exchange *exchange, void (*done)(void *context), void *context)
{
    exchange->wind_down = timer_new(upstream_loop(exchange->options.upstream), done, context);
    timer_start(exchange->wind_down, LONGEST_WIND_DOWN);
    exchange->options.state_changed(exchange->options.context);
}
