/* The objects that must exist before a mirror is created, and go when it has gone (see
 * adapter_companions). This says which request is next; its user sends it. */
#pragma once

#include "adapters/adapter.h"
#include "common/kube/kube_client.h"
#include "common/model/order.h"

/* Start from zero. */
struct companions {
    json_t *list; /* loses each entry as that is removed */
    bool is_read;
    size_t made;     /* how many at the front are known to exist */
    json_t *removal; /* the DeleteOptions for the first, once a read has shown our stamp on it */
};

/* Does nothing after the first call. */
void companions_read(struct companions *companions, const struct adapter *adapter,
                     const json_t *mirror);
/* Adds the anchor of a remove order's `claims` (see claims.h) to what must go. */
void companions_add_claims(struct companions *companions, const struct order *order);
void companions_release(struct companions *companions);

bool companions_are_made(const struct companions *companions);
/* The request borrows from `path` and `companions`. On success, the user counts it in `made`. */
struct kube_request companions_next_create(const struct companions *companions,
                                           struct buffer *path);

bool companions_remain(const struct companions *companions);
struct kube_request companions_next_removal(const struct companions *companions,
                                            struct buffer *path);
/* Takes the answer to that request. False if it failed in a way that is worth another try. */
bool companions_removal_answered(struct companions *companions, const struct kube_reply *reply,
                                 const struct error *failure);
