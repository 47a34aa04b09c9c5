/* Makes the parts, and joins them. */
#include "manager/attach/attach.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "manager/attach/checkup.h"
#include "manager/attach/exchange.h"
#include "manager/attach/setup.h"
#include "manager/attach/webhook.h"

/* Changes trickle in from an API server, and few would otherwise share a commit. */
#define COMMIT_PACE (CLOCK_SECOND / 20)

struct attach {
    struct chores *chores;
    struct store *store;
    struct objects *objects;
    struct upstream *upstream;
    struct registration *registration;
    struct authors *authors;
    struct warnings *warnings;

    /* From attach_start() on. */
    struct jobs *jobs;
    struct exchange *exchange;
    struct sources *sources;
    struct forwarder *forwarder;
    struct upstream_survey *survey;
};

int attach_check_unattached(struct store *store, struct error *error)
{
    return setup_check_untied(store, error);
}

static struct kube_client *connect_to_cluster(struct event_base *loop,
                                              const struct attach_options *options,
                                              struct error *error)
{
    struct kubeconfig_options wanted = {.path = options->kubeconfig,
                                        .allow_insecure = options->allow_insecure};
    SCOPED(kubeconfig_release)
    struct kubeconfig *config = text_equal(options->kubeconfig, ATTACH_IN_CLUSTER)
                                    ? kubeconfig_in_cluster(error)
                                    : kubeconfig_load(&wanted, error);
    struct kube_client *client = config ? kube_client_create(loop, config, error) : NULL;
    if (client)
        kube_client_drop_managed_fields(client);
    else
        error_wrap(error, "--attach");
    return client;
}

static int set_up(struct attach *attach, struct event_base *loop,
                  const struct attach_options *options, struct error *error)
{
    attach->registration =
        registration_create(options->webhook_url, options->webhook_service, error);
    struct kube_client *client =
        attach->registration ? connect_to_cluster(loop, options, error) : NULL;
    if (!client)
        return -1;
    SCOPED(upstream_facts_release) struct upstream_facts facts = {0};
    if (setup_cluster(client, attach->store, attach->objects, &facts, error) < 0) {
        kube_client_destroy(client);
        return -1;
    }
    attach->upstream = upstream_create(client, &facts);
    attach->authors = authors_create(upstream_user(attach->upstream));
    attach->warnings = warnings_create(attach->upstream);
    SCOPED_FREE char *secret = setup_webhook_secret(attach->store, error);
    if (!secret)
        return -1;
    registration_set_secret(attach->registration, secret);
    return 0;
}

struct attach *attach_create(struct event_base *loop, struct chores *chores, struct store *store,
                             struct objects *objects, const struct attach_options *options,
                             struct error *error)
{
    struct attach *attach = memory_allocate(sizeof *attach);
    *attach = (struct attach){.chores = chores, .store = store, .objects = objects};
    if (set_up(attach, loop, options, error) == 0)
        return attach;
    attach_destroy(attach);
    return NULL;
}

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

static bool is_always_held(void *context)
{
    (void)context;
    return true;
}

static void ignore_doubt(void *context)
{
    (void)context;
}

static const struct term only_term = {
    .is_whole = true, .is_held = is_always_held, .doubt = ignore_doubt};

int attach_start(struct attach *attach, struct core *core, const char *url, const char *authority,
                 struct error *error)
{
    attach->jobs = core->jobs;
    store_set_pace(attach->store, COMMIT_PACE);
    registration_set_authority(attach->registration, authority);
    registration_set_fallback(attach->registration, url);
    attach->exchange = exchange_create(&(struct exchange_options){
        attach->chores, core, attach->upstream, attach->authors, attach->warnings, &only_term,
        attach, follow_import, update_gate});
    attach->sources = exchange_sources(attach->exchange);
    attach->forwarder = forwarder_create(&(struct forwarder_options){
        attach->store, attach->objects, attach->upstream, attach->sources, attach->authors});
    attach->survey = upstream_survey_create(&(struct upstream_survey_options){
        attach->upstream, attach->registration, attach, update_sources, update_gate});
    update_gate(attach);
    if (upstream_survey_start(attach->survey, error) < 0)
        return -1;
    update_sources(attach);
    return 0;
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
    registration_destroy(attach->registration);
    upstream_destroy(attach->upstream);
    free(attach);
}

const char *attach_webhook_host(const struct attach *attach)
{
    return registration_host(attach->registration);
}

void attach_set_authority(struct attach *attach, const char *authority)
{
    registration_set_authority(attach->registration, authority);
}

struct upstream *attach_upstream(const struct attach *attach)
{
    return attach->upstream;
}

bool attach_is_ready(const struct attach *attach)
{
    return attach->exchange && exchange_is_ready(attach->exchange);
}

json_t *attach_check_up(const struct attach *attach, json_t *findings)
{
    return checkup_attachment(attach->upstream, attach->sources, attach->survey,
                              registration_address(attach->registration), findings);
}

bool attach_serve_webhook(struct attach *attach, struct http_request *request)
{
    if (!registration_is_path(attach->registration, http_path(request)))
        return false;
    webhook_serve(&(struct webhook){attach->objects, attach->jobs, attach->sources, attach->survey,
                                    attach->authors},
                  request);
    return true;
}

int attach_forward(struct attach *attach, const struct attach_write *write,
                   struct http_request *request, struct error *error)
{
    return forwarder_start(attach->forwarder, write, request, error);
}
