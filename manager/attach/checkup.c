/* What is wrong between the manager and its cluster, as far as the watches and the survey know. */
#include "common/model/checkup.h"
#include "adapters/operators.h"
#include "common/base/text.h"
#include "manager/attach/state.h"

#define FIND(findings, level, ...) checkup_add(findings, CHECKUP_ATTACHMENT, level, __VA_ARGS__)
#define GRANT_RIGHTS "Give %s the rights that the manager's chart gives."

static void check_managed_by(const struct source *source, json_t *findings)
{
    const struct resource *resource = source->resource;
    const struct error *failure = probe_failure(source->probe);
    if (probe_verdict(source->probe) == PROBE_DROPPED)
        checkup_fix(FIND(findings, CHECKUP_FAULT,
                         "the cluster drops %s from every %s, so Ferry refuses that kind",
                         operators_managed_by_path(resource->adapter), resource->kind),
                    "Give it %s. The manager notices by itself.",
                    operators_managed_by_needs(resource->adapter));
    else if (failure)
        checkup_fix(
            FIND(findings, CHECKUP_WARNING,
                 "the manager cannot tell whether the cluster keeps managedBy in each %s: %s",
                 resource->kind, failure->message),
            "Mend that, or check that the cluster has %s.",
            operators_managed_by_needs(resource->adapter));
}

/* Returns the failure of its watch, unless that is a refusal, which it reports itself. */
static const struct error *check_source(const struct source *source, json_t *findings,
                                        json_t *facts)
{
    const struct resource *resource = source->resource;
    const struct error *failure = kube_informer_failure(source->informer);
    enum kube_informer_state state = kube_informer_state(source->informer);
    if (failure && failure->kind != ERROR_FORBIDDEN)
        return failure;
    if (failure && !import_is_optional(resource))
        checkup_fix(FIND(findings, resource->adapter ? CHECKUP_WARNING : CHECKUP_FAULT,
                         "the manager may not watch %s", resource->key),
                    GRANT_RIGHTS, source->attach->user);
    /* The manager notes a version for just those kinds whose CRDs it installs. */
    if (state == KUBE_INFORMER_ABSENT && tree_get(source->attach->versions, resource->key))
        checkup_fix(FIND(findings, CHECKUP_FAULT, "the CRD %s is missing", resource->key),
                    "Restart the manager, which installs it, and apply its objects again.");
    if (state == KUBE_INFORMER_CURRENT)
        check_managed_by(source, findings);
    if (resource->adapter && (state == KUBE_INFORMER_ABSENT || state == KUBE_INFORMER_CURRENT))
        json_array_append_new(
            tree_get(facts, state == KUBE_INFORMER_ABSENT ? "absentKinds" : "kinds"),
            json_pack("{ss ss}", "apiVersion", source->api_version, "kind", resource->kind));
    return NULL;
}

json_t *attach_check_up(const struct attach *attach, json_t *findings)
{
    const char *server = kube_client_config(attach->client)->server;
    json_t *facts = json_pack("{ss s[] s[]}", "webhook",
                              attach->webhook_service ? attach->webhook_host : attach->webhook_url,
                              "kinds", "absentKinds");
    size_t before = json_array_size(findings);
    const struct error *failure = survey_failure(attach);
    MAP_EACH (struct source, source, attach->sources) {
        const struct error *outage = check_source(source, findings, facts);
        failure = failure ? failure : outage;
    }
    if (attach->foreign)
        checkup_fix(FIND(findings, CHECKUP_FAULT, "another cluster now answers at %s", server),
                    "Restart the manager with --attach naming its own cluster.");
    if (attach->conflict)
        checkup_fix(FIND(findings, CHECKUP_FAULT, "%s", attach->conflict),
                    "Uninstall Kueue but for its CRDs. The manager goes on by itself.");
    if (failure && failure->kind == ERROR_FORBIDDEN)
        checkup_fix(FIND(findings, CHECKUP_FAULT, "%s", failure->message), GRANT_RIGHTS,
                    attach->user);
    else if (failure)
        checkup_fix(
            FIND(findings, CHECKUP_FAULT, "the manager has lost its cluster: %s", failure->message),
            "Check that API server, and the credential given with --attach. Jobs go on.");
    if (json_array_size(findings) == before)
        FIND(findings, CHECKUP_OK, "the manager %s %s",
             attach_is_ready(attach) ? "is in step with" : "is still reading", server);
    return facts;
}
