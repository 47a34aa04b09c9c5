/* Puts one attempt's ConfigMaps and Secrets on the cluster, before its mirror. This says which
 * request is next; its user sends it.
 *
 * Attempts share a copy, and holdings.h deletes it when none uses it. So an attempt writes a copy
 * even if it is up to date: a deletion that is already on its way then fails its precondition. */
#pragma once

#include "common/kube/kube_client.h"
#include "common/model/order.h"

/* Start from zero. */
struct copier {
    json_t *list; /* loses each entry once that is on the cluster */
    enum {
        COPIER_READ,
        COPIER_CREATE,
        COPIER_UPDATE
    } step;
    bool overtaken; /* someone else wrote the first entry after we had read it */
};

/* Fails if the run order lacks a copy that its placement names. */
int copier_read(struct copier *copier, const struct order *order, struct error *error);
void copier_release(struct copier *copier);

bool copier_is_done(const struct copier *copier);
/* The request borrows from `path` and `copier`. */
struct kube_request copier_next(const struct copier *copier, struct buffer *path);

enum copier_outcome {
    COPIER_GO_ON,
    COPIER_RETRY,  /* after a while */
    COPIER_REFUSED /* for now: the job itself is not at fault */
};

/* What a failed request for something that a mirror needs comes to. Sets `error`. */
enum copier_outcome copier_judge_failure(const struct kube_reply *reply,
                                         const struct error *failure, struct error *error);

/* Takes the answer to that request. `error` is set unless the outcome is COPIER_GO_ON. */
enum copier_outcome copier_answered(struct copier *copier, const struct kube_reply *reply,
                                    const struct error *failure, struct error *error);
