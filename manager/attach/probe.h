/* Finds out whether the attached cluster stores a job kind's managedBy. A server that does not know
 * the field drops it without a word, after the webhook has set it. */
#pragma once

#include "common/kube/kube_client.h"
#include "manager/resources/resource.h"

struct probe;

enum probe_verdict {
    PROBE_PENDING, /* no answer has come yet */
    PROBE_UNKNOWN, /* the cluster lacks the kind, or would not say */
    PROBE_STORED,
    PROBE_DROPPED,
};

/* `resource` is a job kind with the field. It asks at once, and again as the answer may change.
 * `changed` is called from the loop after each new verdict. */
struct probe *probe_create(struct kube_client *client, const struct resource *resource,
                           void (*changed)(void *context), void *context);
/* Accepts NULL. */
void probe_destroy(struct probe *probe);

/* There is a sign that the cluster has changed. Accepts NULL. */
void probe_repeat(struct probe *probe);

/* PROBE_UNKNOWN for NULL. A verdict stands while the cluster cannot be asked. */
enum probe_verdict probe_verdict(const struct probe *probe);
/* Why the verdict is PROBE_UNKNOWN although the cluster may have the kind; otherwise NULL. */
const struct error *probe_failure(const struct probe *probe);
