/* Starts a mirror with part of its work done (see adapters/finished_work.h). It is created
 * suspended, each of its batch Jobs is given the status that an earlier attempt reached, and then
 * it is let go. The mirror's annotation says how far that has got, so a new agent can carry on.
 * This says which request is next; its user sends it. */
#pragma once

#include "adapters/adapter.h"
#include "common/kube/kube_client.h"

/* Start from zero. */
struct resumption {
    json_t *statuses; /* those still to be written, by Job; NULL until a run order has come */
    json_t *body;     /* of the last request */
    char *since;      /* when the mirror was created; NULL unless it skips work */
    bool is_held;     /* the mirror is suspended for this */
};

/* What the requests need to know of the attempt. */
struct resumption_target {
    const struct adapter *adapter;
    const char *attempt, *namespace, *name, *uid;
    const char *local_queue; /* the worker's Kueue lets the mirror go; or NULL */
};

/* Takes in a run order's mirror. Does nothing after the first call. */
void resumption_read(struct resumption *resumption, const json_t *mirror);
/* Makes the manifest fit to be created. Returns false, and leaves it alone, if it skips nothing. */
bool resumption_prepare(const struct adapter *adapter, json_t *manifest);
/* Takes in the mirror as the worker has it. */
void resumption_observe(struct resumption *resumption, const json_t *mirror);
void resumption_release(struct resumption *resumption);

bool resumption_is_due(const struct resumption *resumption);
/* The request borrows from `path` and `resumption`. */
struct kube_request resumption_next(struct resumption *resumption,
                                    const struct resumption_target *target, struct buffer *path);
/* Takes that request's success. True if it was the last, whose answer is the mirror. */
bool resumption_succeeded(struct resumption *resumption);
