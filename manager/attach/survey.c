#include "manager/attach/survey.h"

#include <event2/event.h>
#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "manager/attach/rivals.h"
#include "manager/objects/owner.h"

#define INTERVAL (10 * CLOCK_SECOND)
#define RETRY (2 * CLOCK_SECOND)
#define CONFIGURATIONS "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"
#define CONFIGURATION_NAME "ferry"
#define KUEUE_LEASE "c1f6bfd2.kueue.x-k8s.io"
#define KUEUE_LEASES                                                                               \
    "/apis/coordination.k8s.io/v1/leases?fieldSelector=metadata.name%3D" KUEUE_LEASE
/* Allows for clocks that differ. */
#define LEASE_SLACK (30 * CLOCK_SECOND)

struct upstream_survey {
    struct upstream_survey_options options;
    struct kube_client *client;
    bool has_reported;
    struct rivals rivals;
    char *conflict;
    struct timer *timer;
    struct kube_call *call;
    char *evidence; /* of Kueue, in this round */
    bool failed;
    struct error failure;
};

/* The check at a start has no term, and tells of nothing but by its result. */
static bool is_in_term(const struct upstream_survey *survey)
{
    return survey->options.term != NULL;
}

static void finish(struct upstream_survey *survey, const struct error *failure, const char *doing)
{
    survey->call = NULL;
    if (failure && !survey->failed && is_in_term(survey))
        log_warning("%s: %s", doing, failure->message);
    survey->failed = failure != NULL;
    if (failure) {
        survey->failure = *failure;
        error_wrap(&survey->failure, "%s", doing);
    }
    survey->has_reported = true;
    int64_t pause = survey->rivals.is_unsure ? RIVALS_SECOND_LOOK : INTERVAL;
    timer_start(survey->timer, failure ? RETRY : pause);
    if (is_in_term(survey))
        survey->options.round_ended(survey->options.context);
}

static void registered(void *context, const struct kube_reply *reply, const struct error *failure)
{
    (void)reply;
    if (!failure)
        log_info("registered the webhook");
    finish(context, failure, "registering the webhook");
}

static void keep_registered(struct upstream_survey *survey, const json_t *present)
{
    json_auto_t *webhooks =
        registration_webhooks(survey->options.registration, survey->options.upstream);
    if (json_equal(webhooks, tree_get(present, "webhooks"))) {
        finish(survey, NULL, "");
        return;
    }
    const struct term *term = survey->options.term;
    if (!term_is_held(term)) {
        timer_start(survey->timer, RETRY);
        return;
    }
    json_auto_t *wanted =
        json_pack("{ss ss so sO}", "apiVersion", "admissionregistration.k8s.io/v1", "kind",
                  "MutatingWebhookConfiguration", "metadata",
                  present ? json_incref(tree_get(present, "metadata"))
                          : json_pack("{ss}", "name", CONFIGURATION_NAME),
                  "webhooks", webhooks);
    survey->call =
        kube_call_start(survey->client, &(struct kube_request){.method = present ? "PUT" : "POST",
                                                               .path = present ? CONFIGURATIONS
                                                                           "/" CONFIGURATION_NAME
                                                                               : CONFIGURATIONS,
                                                               .body = wanted,
                                                               .context = survey,
                                                               .done = registered});
}

/* For the caller to free(), or NULL. */
static char *describe_conflict(const struct upstream_survey *survey)
{
    if (survey->evidence)
        return text_format("conflict: Kueue is live on the attached cluster (%s), and both would "
                           "dispatch the same jobs; remove its controller and its webhooks, and "
                           "keep its CRDs",
                           survey->evidence);
    if (!survey->rivals.live)
        return NULL;
    return text_format("conflict: another Ferry manager is live on the attached cluster (%s), and "
                       "both would dispatch the same jobs; stop one, or make them replicas, each "
                       "with a --replica-url, the same --replica-namespace, and the rights that "
                       "the manager's chart gives",
                       survey->rivals.live);
}

static void note_conflict(struct upstream_survey *survey)
{
    SCOPED_FREE char *conflict = describe_conflict(survey);
    if (is_in_term(survey) && !text_equal(conflict, survey->conflict))
        log_write(conflict ? LOG_LEVEL_ERROR : LOG_LEVEL_INFO, "%s",
                  conflict ? conflict : "the conflict is over; placing jobs again");
    text_replace(&survey->conflict, conflict);
}

static bool is_kueues(const json_t *configuration)
{
    TREE_EACH_ITEM (webhook, tree_get(configuration, "webhooks"))
        if (text_starts_with(tree_string(webhook, "clientConfig", "service", "path"),
                             "/mutate-kueue-x-k8s-io-"))
            return true;
    return text_equal(object_name(configuration), "kueue-mutating-webhook-configuration");
}

static void listed_webhooks(void *context, const struct kube_reply *reply,
                            const struct error *failure)
{
    struct upstream_survey *survey = context;
    if (failure) {
        finish(survey, failure, "listing the cluster's webhooks");
        return;
    }
    const json_t *ours = NULL;
    TREE_EACH_ITEM (item, tree_get(reply->object, "items")) {
        if (text_equal(object_name(item), CONFIGURATION_NAME))
            ours = item;
        else if (!survey->evidence && is_kueues(item))
            survey->evidence = text_format("MutatingWebhookConfiguration %s", object_name(item));
    }
    survey->call = NULL;
    note_conflict(survey);
    if (!is_in_term(survey) || survey->conflict || upstream_is_foreign(survey->options.upstream))
        finish(survey, NULL, "");
    else
        keep_registered(survey, ours);
}

static void listed_rivals(void *context, const struct kube_reply *reply,
                          const struct error *failure)
{
    struct upstream_survey *survey = context;
    if (failure) {
        finish(survey, failure, "looking for other managers");
        return;
    }
    rivals_look(&survey->rivals, reply->object, survey->options.lease_namespace);
    survey->call = kube_call_start(
        survey->client,
        &(struct kube_request){.path = CONFIGURATIONS, .context = survey, .done = listed_webhooks});
}

static void listed_leases(void *context, const struct kube_reply *reply,
                          const struct error *failure)
{
    struct upstream_survey *survey = context;
    if (failure) {
        finish(survey, failure, "looking for Kueue");
        return;
    }
    free(TAKE(survey->evidence));
    TREE_EACH_ITEM (lease, tree_get(reply->object, "items")) {
        int64_t renewed = 0;
        int64_t lasts = tree_integer(lease, 0, "spec", "leaseDurationSeconds") * CLOCK_SECOND;
        if (!survey->evidence && *tree_string(lease, "spec", "holderIdentity") &&
            clock_parse(tree_string(lease, "spec", "renewTime"), &renewed) &&
            clock_now() < renewed + lasts + LEASE_SLACK)
            survey->evidence = text_format("Lease %s/" KUEUE_LEASE, object_namespace(lease));
    }
    survey->call = kube_call_start(
        survey->client,
        &(struct kube_request){.path = RIVALS_PATH, .context = survey, .done = listed_rivals});
}

static void begin_round(void *context)
{
    struct upstream_survey *survey = context;
    if (survey->has_reported && is_in_term(survey))
        survey->options.round_begins(survey->options.context);
    survey->call = kube_call_start(
        survey->client,
        &(struct kube_request){.path = KUEUE_LEASES, .context = survey, .done = listed_leases});
}

struct upstream_survey *upstream_survey_create(const struct upstream_survey_options *options)
{
    struct upstream_survey *survey = memory_allocate(sizeof *survey);
    *survey = (struct upstream_survey){
        *options, upstream_client(options->upstream),
        .timer = timer_new(upstream_loop(options->upstream), begin_round, survey)};
    timer_start(survey->timer, 0);
    return survey;
}

void upstream_survey_destroy(struct upstream_survey *survey)
{
    if (!survey)
        return;
    kube_call_cancel(survey->call);
    timer_destroy(survey->timer);
    rivals_release(&survey->rivals);
    free(survey->evidence);
    free(survey->conflict);
    free(survey);
}

static int await_verdict(struct upstream_survey *survey, struct error *error)
{
    struct event_base *loop = upstream_loop(survey->options.upstream);
    while (!survey->failed && !survey->conflict &&
           (!survey->has_reported || survey->call || survey->rivals.is_unsure))
        if (event_base_loop(loop, EVLOOP_ONCE) < 0 || event_base_got_break(loop))
            return error_set(error, ERROR_UNAVAILABLE, "interrupted");
    if (survey->conflict)
        return error_set(error, ERROR_CONFLICT, "%s", survey->conflict);
    if (!survey->failed)
        return 0;
    *error = survey->failure;
    return -1;
}

int upstream_survey_check(struct upstream *upstream, const char *lease_namespace,
                          struct error *error)
{
    struct upstream_survey *survey = upstream_survey_create(&(struct upstream_survey_options){
        .upstream = upstream, .lease_namespace = lease_namespace});
    int result = await_verdict(survey, error);
    upstream_survey_destroy(survey);
    return result;
}

void upstream_survey_hasten(struct upstream_survey *survey)
{
    kube_call_cancel(TAKE(survey->call));
    timer_start(survey->timer, 0);
}

bool upstream_survey_has_reported(const struct upstream_survey *survey)
{
    return survey->has_reported;
}

const char *upstream_survey_remedy(const struct upstream_survey *survey)
{
    return survey->evidence ? "Uninstall Kueue but for its CRDs. The manager goes on by itself."
                            : "Stop the other manager. This one goes on by itself.";
}

const char *upstream_survey_conflict(const struct upstream_survey *survey)
{
    return survey->conflict;
}

const struct error *upstream_survey_failure(const struct upstream_survey *survey)
{
    return survey->failed ? &survey->failure : NULL;
}
