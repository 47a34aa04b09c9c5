/* Makes the parts, and joins them. */
#include "manager/attach/attach.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "manager/attach/checkup.h"
#include "manager/attach/exchange.h"
#include "manager/attach/webhook.h"

/* Changes trickle in from an API server, and few would otherwise share a commit. */
#define COMMIT_PACE (CLOCK_SECOND / 20)

struct attach {
    struct attach_options options;
    struct upstream *upstream;
    struct registration *registration;
    struct jobs *jobs;
    struct authors *authors;
    struct warnings *warnings;
    struct exchange *exchange;
    struct sources *sources;
    struct forwarder *forwarder;
    struct upstream_survey *survey;
};

/* Lets jobs be placed, or stops that, as readiness and conflicts demand. */
static void update_gate(void *context)
{
    struct attach *attach = context;
    const char *why = upstream_survey_conflict(attach->survey);
    if (upstream_is_foreign(attach->upstream))
        why = "the attached cluster is not the one that this manager's data belongs to";
    else if (!why)
        why = exchange_standstill(attach->exchange);
    jobs_set_standstill(attach->jobs, why);
    attach->options.state_changed(attach->options.context);
}

static void follow_import(void *context, const struct resource *resource, const char *namespace,
                          const char *name)
{
    struct attach *attach = context;
    forwarder_note_import(attach->forwarder, resource, namespace, name);
    if (text_equal(resource->kind, "JobKind"))
        upstream_survey_hasten(attach->survey);
}

static void update_sources(void *context)
{
    struct attach *attach = context;
    sources_update(attach->sources);
}

struct attach *attach_create(const struct attach_options *options)
{
    struct upstream *upstream = options->attachment->upstream;
    struct jobs *jobs = options->core->jobs;
    struct attach *attach = memory_allocate(sizeof *attach);
    *attach = (struct attach){.options = *options,
                              .upstream = upstream,
                              .registration = options->attachment->registration,
                              .jobs = jobs,
                              .authors = authors_create(upstream_user(upstream)),
                              .warnings = warnings_create(upstream)};
    store_set_pace(jobs_store(jobs), COMMIT_PACE);
    attach->survey = upstream_survey_create(
        &(struct upstream_survey_options){upstream, options->lease_namespace, attach->registration,
                                          options->term, attach, update_sources, update_gate});
    attach->exchange = exchange_create(&(struct exchange_options){
        options->chores, options->core, upstream, attach->authors, attach->warnings, options->term,
        attach, follow_import, update_gate});
    attach->sources = exchange_sources(attach->exchange);
    attach->forwarder = forwarder_create(&(struct forwarder_options){
        jobs_store(jobs), jobs_objects(jobs), upstream, attach->sources, attach->authors});
    update_gate(attach);
    update_sources(attach);
    return attach;
}

void attach_destroy(struct attach *attach)
{
    if (!attach)
        return;
    forwarder_destroy(attach->forwarder);
    upstream_survey_destroy(attach->survey);
    exchange_destroy(attach->exchange);
    warnings_destroy(attach->warnings);
    authors_destroy(attach->authors);
    free(attach);
}

void attach_follow_lease(struct attach *attach)
{
    exchange_follow_lease(attach->exchange);
}

void attach_wind_down(struct attach *attach, void (*done)(void *context), void *context)
{
    exchange_wind_down(attach->exchange, done, context);
}

struct upstream *attach_upstream(const struct attach *attach)
{
    return attach->upstream;
}

bool attach_is_ready(const struct attach *attach)
{
    return exchange_is_ready(attach->exchange);
}

bool attach_is_registered(const struct attach *attach)
{
    return upstream_survey_has_reported(attach->survey);
}

const struct error *attach_registration_failure(const struct attach *attach)
{
    return upstream_survey_failure(attach->survey);
}

json_t *attach_check_up(const struct attach *attach, json_t *findings)
{
    const struct term *term = attach->options.term;
    return checkup_attachment(attach->upstream, attach->sources, attach->survey,
                              registration_address(attach->registration), term_is_held(term),
                              findings);
}

bool attach_serve_webhook(struct attach *attach, struct http_request *request)
{
    if (!registration_is_path(attach->registration, http_path(request)))
        return false;
    webhook_serve(&(struct webhook){jobs_objects(attach->jobs), attach->jobs, attach->sources,
                                    attach->survey, attach->authors},
                  request);
    return true;
}

int attach_forward(struct attach *attach, const struct attach_write *write,
                   struct http_request *request, struct error *error)
{
    return forwarder_start(attach->forwarder, write, request, error);
}
