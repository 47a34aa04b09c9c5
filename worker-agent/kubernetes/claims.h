/* A job's own claims (see adapters/storage.h), which must exist before its mirror is created. This
 * says which request is next; its user sends it. */
#pragma once

#include "common/kube_client.h"
#include "worker-agent/kubernetes/copier.h"

/* Start from zero. */
struct claims {
    json_t *list; /* those that are not known to exist yet */
    bool taken;   /* something has the first one's name, and must be looked at */
};

bool claims_are_made(const struct claims *claims);
/* The request borrows from `path` and `claims`. */
struct kube_request claims_next(const struct claims *claims, struct buffer *path);
/* Takes the answer to that request. `error` is filled in unless all is well. */
enum copier_outcome claims_answered(struct claims *claims, const struct kube_reply *reply,
                                    const struct error *failure, struct error *error);
