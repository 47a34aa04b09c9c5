#include "manager/attach/checkup.h"

#include "adapters/operators.h"
#include "common/base/text.h"
#include "common/model/checkup.h"

#define FIND(findings, level, ...) checkup_add(findings, CHECKUP_ATTACHMENT, level, __VA_ARGS__)
#define GRANT_RIGHTS "Give %s the rights that the manager's chart gives."

static void check_managed_by(const struct resource *resource, const struct probe *probe,
                             json_t *findings)
{
    const struct error *failure = probe_failure(probe);
    if (probe_verdict(probe) == PROBE_DROPPED)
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
static const struct error *check_kind(const struct upstream *upstream,
                                      const struct sources *sources,
                                      const struct resource *resource, json_t *findings,
                                      json_t *facts)
{
    const struct kube_informer *informer = sources_informer(sources, resource);
    if (!informer)
        return NULL;
    const struct error *failure = kube_informer_failure(informer);
    enum kube_informer_state state = kube_informer_state(informer);
    enum checkup_level level = upstream_can_do_without(resource) ? CHECKUP_WARNING : CHECKUP_FAULT;
    if (failure && failure->kind != ERROR_FORBIDDEN)
        return failure;
    if (failure && !upstream_is_optional(resource))
        checkup_fix(FIND(findings, resource->adapter ? CHECKUP_WARNING : level,
                         "the manager may not watch %s", resource->key),
                    GRANT_RIGHTS, upstream_user(upstream));
    if (state == KUBE_INFORMER_ABSENT && upstream_needs_definition(upstream, resource))
        checkup_fix(FIND(findings, level, "the CRD %s is missing", resource->key),
                    "Restart the manager, which installs it, and apply its objects again.");
    else if (state == KUBE_INFORMER_ABSENT && upstream_can_do_without(resource))
        checkup_fix(FIND(findings, level, "the manager may not install the CRD %s", resource->key),
                    "Apply it from Ferry's schema/crds. The manager notices by itself.");
    if (state == KUBE_INFORMER_CURRENT)
        check_managed_by(resource, sources_probe(sources, resource), findings);
    if (resource->adapter && (state == KUBE_INFORMER_ABSENT || state == KUBE_INFORMER_CURRENT))
        json_array_append_new(
            tree_get(facts, state == KUBE_INFORMER_ABSENT ? "absentKinds" : "kinds"),
            json_pack("{ss ss}", "apiVersion", adapter_kind(resource->adapter)->api_version, "kind",
                      resource->kind));
    return NULL;
}

json_t *checkup_attachment(const struct upstream *upstream, const struct sources *sources,
                           const struct upstream_survey *survey, const char *webhook,
                           bool holds_lease, json_t *findings)
{
    const char *server = kube_client_config(upstream_client(upstream))->server;
    json_t *facts = json_pack("{ss s[] s[]}", "webhook", webhook, "kinds", "absentKinds");
    size_t before = json_array_size(findings);
    const struct error *failure = upstream_survey_failure(survey);
    for (size_t index = 0; index < resource_count(); index++) {
        const struct error *outage =
            check_kind(upstream, sources, resource_at(index), findings, facts);
        failure = failure ? failure : outage;
    }
    if (upstream_is_foreign(upstream))
        checkup_fix(FIND(findings, CHECKUP_FAULT, "another cluster now answers at %s", server),
                    "Restart the manager with --attach naming its own cluster.");
    if (upstream_survey_conflict(survey))
        checkup_fix(FIND(findings, CHECKUP_FAULT, "%s", upstream_survey_conflict(survey)), "%s",
                    upstream_survey_remedy(survey));
    if (failure && failure->kind == ERROR_FORBIDDEN)
        checkup_fix(FIND(findings, CHECKUP_FAULT, "%s", failure->message), GRANT_RIGHTS,
                    upstream_user(upstream));
    else if (failure)
        checkup_fix(
            FIND(findings, CHECKUP_FAULT, "the manager has lost its cluster: %s", failure->message),
            "Check that API server, and the credential given with --attach. Jobs go on.");
    if (json_array_size(findings) == before && holds_lease)
        FIND(findings, CHECKUP_OK, "the manager %s %s",
             sources_are_ready(sources) ? "is in step with" : "is still reading", server);
    return facts;
}
