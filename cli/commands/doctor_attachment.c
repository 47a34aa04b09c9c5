#include <string.h>

#include "cli/commands/doctor.h"
#include "cli/kinds.h"
#include "common/base/text.h"

#define FIND(findings, level, ...) checkup_add(findings, CHECKUP_ATTACHMENT, level, __VA_ARGS__)

/* The API server quotes the webhook's URL before the cause, and the URL's path is a secret. */
static const char *cause_of(const char *message)
{
    const char *url = strstr(message, "https://");
    const char *end = url ? strstr(url, "\": ") : NULL;
    return end ? end + strlen("\": ") : url ? "the call failed" : message;
}

/* Only the API server can tell whether it reaches the webhook. So it is offered a job with no spec,
 * as a dry run: whoever refuses that first shows how far the job got. */
static void probe_webhook(struct client *client, const json_t *type, const char *address,
                          json_t *findings)
{
    struct error failure;
    json_auto_t *job = json_deep_copy(type);
    tree_set_string(job, "ferry-doctor-", "metadata", "generateName");
    const struct kind *kind = kinds_of_object(client, job, &failure);
    SCOPED(buffer_release) struct buffer path = {0};
    if (kind) {
        kind_append_path(&path, kind, "default", NULL);
        kube_path_query(&path, "dryRun", "All");
    }
    json_auto_t *accepted = kind ? client_request(client, "POST", path.bytes, job, &failure) : NULL;
    if (accepted || (kind && failure.kind == ERROR_INVALID))
        checkup_fix(
            FIND(findings, CHECKUP_FAULT,
                 "the cluster does not call the webhook, so it would run Ferry's jobs itself"),
            "The manager restores the MutatingWebhookConfiguration \"ferry\" every 10 s. If "
            "this lasts, find what deletes or edits it.");
    else if (strstr(failure.message, ".ferry.dev\" denied"))
        FIND(findings, CHECKUP_OK, "the cluster reaches the webhook at %s", address);
    else if (strstr(failure.message, ".ferry.dev\": failed to call"))
        checkup_fix(
            FIND(findings, CHECKUP_FAULT,
                 "the cluster cannot call the webhook at %s, so it refuses Ferry's jobs: %s",
                 address, cause_of(failure.message)),
            "Give the manager a --webhook-url or --webhook-service that the API server can "
            "reach and that its certificate names, and check firewalls and network policies.");
    else
        checkup_fix(
            FIND(findings, CHECKUP_WARNING, "the webhook could not be tried: %s", failure.message),
            "Mend that, and run `ferry doctor` again.");
}

/* Other backends run every kind, whether or not anyone wants it. */
static void check_absent_kind(const json_t *type, const json_t *clusters, json_t *findings)
{
    SCOPED_FREE char *kind =
        text_format("%s/%s", tree_string(type, "apiVersion"), tree_string(type, "kind"));
    TREE_EACH_ITEM (cluster, clusters) {
        if (!text_equal(tree_string(cluster, "status", "backend"), "kubernetes") ||
            !tree_contains_string(tree_get(cluster, "status", "kinds"), kind))
            continue;
        checkup_fix(
            FIND(findings, CHECKUP_WARNING,
                 "%s runs %s, but the attached cluster lacks that CRD, so none can be submitted",
                 tree_string(cluster, "metadata", "name"), kind),
            "Install the CRD on the attached cluster. It needs no operator there.");
        return;
    }
}

void doctor_check_attachment(struct client *client, const json_t *facts, const json_t *clusters,
                             json_t *findings)
{
    const json_t *served = json_array_get(tree_get(facts, "kinds"), 0);
    if (served)
        probe_webhook(client, served, tree_string(facts, "webhook"), findings);
    TREE_EACH_ITEM (type, tree_get(facts, "absentKinds"))
        check_absent_kind(type, clusters, findings);
}
