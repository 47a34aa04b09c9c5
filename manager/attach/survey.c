/* Every few seconds: is Kueue running here, and is the webhook registered as it should be? It only
 * reads, unless the registration is wrong. */
#include <event2/event.h>
#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "manager/attach/state.h"

#define INTERVAL (10 * CLOCK_SECOND)
#define CONFIGURATIONS "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"
#define CONFIGURATION_NAME "ferry"
#define KUEUE_LEASE "c1f6bfd2.kueue.x-k8s.io"
#define KUEUE_LEASES                                                                               \
    "/apis/coordination.k8s.io/v1/leases?fieldSelector=metadata.name%3D" KUEUE_LEASE
/* Allows for clocks that differ. */
#define LEASE_SLACK (30 * CLOCK_SECOND)

struct survey {
    struct timer *timer;
    struct kube_call *call;
    char *evidence; /* of Kueue, in this round */
    bool failed;
    struct error failure;
};

static void finish(struct attach *attach, const struct error *failure, const char *doing)
{
    struct survey *survey = attach->survey;
    survey->call = NULL;
    if (failure && !survey->failed && map_size(attach->sources) > 0)
        log_warning("%s: %s", doing, failure->message);
    survey->failed = failure != NULL;
    if (failure) {
        survey->failure = *failure;
        error_wrap(&survey->failure, "%s", doing);
    }
    timer_start(survey->timer, INTERVAL);
}

static void registered(void *context, const struct kube_reply *reply, const struct error *failure)
{
    (void)reply;
    if (!failure)
        log_info("registered the webhook");
    finish(context, failure, "registering the webhook");
}

static void keep_registered(struct attach *attach, const json_t *present)
{
    json_auto_t *webhooks = registration_webhooks(attach);
    if (json_equal(webhooks, tree_get(present, "webhooks"))) {
        finish(attach, NULL, "");
        return;
    }
    json_auto_t *wanted =
        json_pack("{ss ss so sO}", "apiVersion", "admissionregistration.k8s.io/v1", "kind",
                  "MutatingWebhookConfiguration", "metadata",
                  present ? json_incref(tree_get(present, "metadata"))
                          : json_pack("{ss}", "name", CONFIGURATION_NAME),
                  "webhooks", webhooks);
    attach->survey->call =
        kube_call_start(attach->client, &(struct kube_request){.method = present ? "PUT" : "POST",
                                                               .path = present ? CONFIGURATIONS
                                                                           "/" CONFIGURATION_NAME
                                                                               : CONFIGURATIONS,
                                                               .body = wanted,
                                                               .context = attach,
                                                               .done = registered});
}

static void note_conflict(struct attach *attach, const char *evidence)
{
    SCOPED_FREE char *conflict =
        evidence
            ? text_format("conflict: Kueue is live on the attached cluster (%s), and both would "
                          "dispatch the same jobs; remove its controller and its webhooks, and "
                          "keep its CRDs",
                          evidence)
            : NULL;
    if (text_equal(conflict, attach->conflict))
        return;
    if (map_size(attach->sources) > 0)
        log_write(conflict ? LOG_LEVEL_ERROR : LOG_LEVEL_INFO, "%s",
                  conflict ? conflict : "Kueue has gone; placing jobs again");
    text_replace(&attach->conflict, conflict);
    attach_update_gate(attach);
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
    struct attach *attach = context;
    struct survey *survey = attach->survey;
    if (failure) {
        finish(attach, failure, "listing the cluster's webhooks");
        return;
    }
    const json_t *ours = NULL;
    TREE_EACH_ITEM (item, tree_get(reply->object, "items")) {
        if (text_equal(object_name(item), CONFIGURATION_NAME))
            ours = item;
        else if (!survey->evidence && is_kueues(item))
            survey->evidence = text_format("MutatingWebhookConfiguration %s", object_name(item));
    }
    note_conflict(attach, survey->evidence);
    if (attach->conflict || attach->foreign)
        finish(attach, NULL, "");
    else
        keep_registered(attach, ours);
}

static void listed_leases(void *context, const struct kube_reply *reply,
                          const struct error *failure)
{
    struct attach *attach = context;
    struct survey *survey = attach->survey;
    if (failure) {
        finish(attach, failure, "looking for Kueue");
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
        attach->client,
        &(struct kube_request){.path = CONFIGURATIONS, .context = attach, .done = listed_webhooks});
}

static void begin_round(void *context)
{
    struct attach *attach = context;
    if (map_size(attach->sources) > 0)
        attach_add_sources(attach);
    attach->survey->call = kube_call_start(
        attach->client,
        &(struct kube_request){.path = KUEUE_LEASES, .context = attach, .done = listed_leases});
}

int survey_start(struct attach *attach, struct error *error)
{
    struct survey *survey = attach->survey = memory_allocate(sizeof *survey);
    survey->timer = timer_new(attach->loop, begin_round, attach);
    begin_round(attach);
    while (survey->call)
        if (event_base_loop(attach->loop, EVLOOP_ONCE) < 0 || event_base_got_break(attach->loop))
            return error_set(error, ERROR_UNAVAILABLE, "interrupted");
    if (attach->conflict)
        return error_set(error, ERROR_CONFLICT, "%s", attach->conflict);
    if (survey->failed) {
        *error = survey->failure;
        return -1;
    }
    attach_add_sources(attach);
    return 0;
}

void survey_hasten(struct attach *attach)
{
    kube_call_cancel(TAKE(attach->survey->call));
    timer_start(attach->survey->timer, 0);
}

const struct error *survey_failure(const struct attach *attach)
{
    return attach->survey && attach->survey->failed ? &attach->survey->failure : NULL;
}

void survey_stop(struct attach *attach)
{
    struct survey *survey = TAKE(attach->survey);
    if (!survey)
        return;
    kube_call_cancel(survey->call);
    timer_destroy(survey->timer);
    free(survey->evidence);
    free(survey);
}
