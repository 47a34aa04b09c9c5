/* A job's own claims (see adapters/storage.h), which must exist before its mirror is created. This
 * says which request is next; its user sends it.
 *
 * The agent has no right to delete claims, so that it cannot harm anyone's data. Those that are to
 * go with the job are owned by an empty ConfigMap, their anchor, and the cluster collects them when
 * the agent deletes that. */
#pragma once

#include "common/kube_client.h"
#include "worker-agent/kubernetes/copier.h"

/* Start from zero. */
struct claims {
    json_t *list;   /* the anchor and the claims that are not known to exist yet */
    bool made_anew; /* one of the claims did not exist, and so is empty */
    bool taken;     /* something has the first one's name, and must be looked at */
};

/* Takes over `list`, which is from storage_take_claims(). */
void claims_plan(struct claims *claims, json_t *list);
/* The anchor of the job with this UID. New reference. */
json_t *claims_anchor(const char *namespace, const char *uid);

bool claims_are_made(const struct claims *claims);
/* The request borrows from `path` and `claims`. */
struct kube_request claims_next(const struct claims *claims, struct buffer *path);
/* Takes the answer to that request. `error` is filled in unless all is well. */
enum copier_outcome claims_answered(struct claims *claims, const struct kube_reply *reply,
                                    const struct error *failure, struct error *error);
