/* A job's own claims (see adapters/storage.h), which must exist before its mirror is created. This
 * says which request is next; its user sends it.
 *
 * The agent has no right to delete claims, so that it cannot harm anyone's data. Those that are to
 * go with the job are owned by an empty ConfigMap, their anchor, and the cluster collects them when
 * the agent deletes that.
 *
 * A claim that should hold the output of skipped work is never made anew, since a later attempt
 * would take it for the old one. The attempt is refused instead, and the manager forgets that work.
 */
#pragma once

#include "adapters/adapter.h"
#include "common/kube/kube_client.h"
#include "worker-agent/kubernetes/copier.h"

/* Start from zero. */
struct claims {
    json_t *list;        /* the anchor and the claims that are not known to exist yet */
    json_t *with_output; /* the names of those that must exist already */
    bool output_is_lost; /* one of those does not */
    bool taken;          /* something has the first one's name, and must be looked at */
};

/* Takes the claims out of the manifest. */
void claims_plan(struct claims *claims, const struct adapter *adapter, json_t *manifest);
void claims_release(struct claims *claims);
/* The anchor of the job with this UID. New reference. */
json_t *claims_anchor(const char *namespace, const char *uid);

bool claims_are_made(const struct claims *claims);
/* The request borrows from `path` and `claims`. */
struct kube_request claims_next(const struct claims *claims, struct buffer *path);
/* Takes the answer to that request. `error` is filled in unless all is well. */
enum copier_outcome claims_answered(struct claims *claims, const struct kube_reply *reply,
                                    const struct error *failure, struct error *error);
