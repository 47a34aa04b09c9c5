#include "manager/attach/probe.h"

#include <stdlib.h>
#include <string.h>

#include "adapters/operators.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "common/model/marks.h"
#include "manager/attach/registration.h"
#include "manager/attach/upstream.h"

#define INTERVAL (10 * CLOCK_SECOND)
#define PATIENCE (10 * CLOCK_SECOND)

struct probe {
    struct kube_client *client;
    const struct resource *resource;
    void (*changed)(void *context);
    void *context;
    struct timer *timer;
    struct kube_call *call;
    enum probe_verdict verdict;
    bool failed;
    struct error failure;
    char *grounds; /* the CRD's resourceVersion and the field's path that the verdict is from */
};

static void conclude(struct probe *probe, enum probe_verdict verdict)
{
    probe->call = NULL;
    probe->failed = false;
    timer_start(probe->timer, INTERVAL);
    if (verdict == probe->verdict)
        return;
    probe->verdict = verdict;
    probe->changed(probe->context);
}

static void give_up(struct probe *probe, const struct error *failure)
{
    conclude(probe, probe->verdict == PROBE_PENDING ? PROBE_UNKNOWN : probe->verdict);
    probe->failed = true;
    probe->failure = *failure;
}

static void ask(struct probe *probe, struct kube_request request)
{
    request.context = probe;
    request.timeout = PATIENCE;
    probe->call = kube_call_start(probe->client, &request);
}

/* Kinds with a CRD */

static bool schema_keeps(const json_t *schema, const char *path)
{
    SCOPED_FREE char *keys = text_copy(path);
    for (char *rest = keys, *key; (key = strsep(&rest, "."));) {
        const json_t *inner = tree_get(schema, "properties", key);
        inner = inner ? inner : tree_get(schema, "additionalProperties");
        if (!inner)
            return tree_is_true(schema, "x-kubernetes-preserve-unknown-fields");
        schema = inner;
    }
    return true;
}

static enum probe_verdict judge_definition(const struct resource *resource, const json_t *spec)
{
    const json_t *version = tree_find(tree_get(spec, "versions"), "name", resource->versions[0]);
    if (!tree_is_true(version, "served"))
        return PROBE_UNKNOWN;
    return tree_is_true(spec, "preserveUnknownFields") ||
                   schema_keeps(tree_get(version, "schema", "openAPIV3Schema"),
                                operators_managed_by_path(resource->adapter))
               ? PROBE_STORED
               : PROBE_DROPPED;
}

static void read_definition(struct probe *probe, bool whole);

static void definition_read(void *context, const struct kube_reply *reply,
                            const struct error *failure)
{
    struct probe *probe = context;
    SCOPED_FREE char *grounds =
        text_format("%s %s", tree_string(reply->object, "metadata", "resourceVersion"),
                    operators_managed_by_path(probe->resource->adapter));
    const json_t *spec = tree_get(reply->object, "spec");
    if (failure && failure->kind != ERROR_NOT_FOUND) {
        give_up(probe, failure);
    } else if (failure || spec) {
        text_replace(&probe->grounds, grounds);
        conclude(probe, judge_definition(probe->resource, spec));
    } else if (text_equal(grounds, probe->grounds)) {
        conclude(probe, probe->verdict);
    } else {
        read_definition(probe, true);
    }
}

/* A job kind's CRD can be a megabyte long, so it is read whole only when it has changed. */
static void read_definition(struct probe *probe, bool whole)
{
    SCOPED(buffer_release) struct buffer path = {0};
    kube_path(&path, "apiextensions.k8s.io/v1", "customresourcedefinitions", NULL,
              probe->resource->key);
    ask(probe,
        (struct kube_request){
            .path = path.bytes,
            .accept = whole ? NULL : "application/json;g=meta.k8s.io;v=v1;as=PartialObjectMetadata",
            .done = definition_read});
}

/* Kinds that are built in */

static void offer_answered(void *context, const struct kube_reply *reply,
                           const struct error *failure)
{
    static const struct error accepted = {ERROR_INTERNAL, "", "it accepts a job with no pods"};
    struct probe *probe = context;
    const json_t *causes = tree_get(reply->object, "details", "causes");
    bool validated = false;
    TREE_EACH_ITEM (cause, causes)
        validated |= text_starts_with(tree_string(cause, "field"), "spec.");
    if (!validated) {
        give_up(probe, failure ? failure : &accepted);
    } else if (tree_find(causes, "field", operators_managed_by_path(probe->resource->adapter))) {
        conclude(probe, PROBE_STORED);
        /* This lasts as long as the server does, and an idle manager sends no writes. */
        timer_stop(probe->timer);
    } else {
        conclude(probe, PROBE_DROPPED);
    }
}

/* The published schema has the field even where its feature gate is off. So the server is offered
 * a job with no pods and a malformed managedBy, and finds fault with the latter only if it has kept
 * it. That happens before any admission policy or quota is consulted. */
static void offer_job(struct probe *probe)
{
    const struct adapter_kind *kind = adapter_kind(probe->resource->adapter);
    /* The labels and the field manager take it past Ferry's own webhook. */
    json_auto_t *job = json_pack("{ss ss s{ss s{ss ss}}}", "apiVersion", kind->api_version, "kind",
                                 kind->kind, "metadata", "name", "ferry-probe", "labels",
                                 LABEL_MANAGED, "true", LABEL_PROBE, "true");
    adapter_set_managed_by(probe->resource->adapter, job, "not a name");
    SCOPED(buffer_release) struct buffer path = {0};
    kube_path(&path, kind->api_version, kind->plural, "default", NULL);
    kube_path_query(&path, "dryRun", "All");
    kube_path_query(&path, "fieldManager", UPSTREAM_FIELD_MANAGER);
    ask(probe, (struct kube_request){
                   .method = "POST", .path = path.bytes, .body = job, .done = offer_answered});
}

static void begin(void *context)
{
    struct probe *probe = context;
    if (adapter_kind(probe->resource->adapter)->built_in)
        offer_job(probe);
    else
        read_definition(probe, false);
}

struct probe *probe_create(struct kube_client *client, const struct resource *resource,
                           void (*changed)(void *context), void *context)
{
    struct probe *probe = memory_allocate(sizeof *probe);
    *probe = (struct probe){.client = client,
                            .resource = resource,
                            .changed = changed,
                            .context = context,
                            .timer = timer_new(kube_client_loop(client), begin, probe)};
    timer_start(probe->timer, 0);
    return probe;
}

void probe_destroy(struct probe *probe)
{
    if (!probe)
        return;
    kube_call_cancel(probe->call);
    timer_destroy(probe->timer);
    free(probe->grounds);
    free(probe);
}

void probe_repeat(struct probe *probe)
{
    if (probe && !probe->call)
        timer_start(probe->timer, 0);
}

enum probe_verdict probe_verdict(const struct probe *probe)
{
    return probe ? probe->verdict : PROBE_UNKNOWN;
}

const struct error *probe_failure(const struct probe *probe)
{
    return probe && probe->failed && probe->verdict == PROBE_UNKNOWN ? &probe->failure : NULL;
}
