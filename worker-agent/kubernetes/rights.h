/* Asks the worker whether the agent has the rights that only some jobs need. An agent may have been
 * upgraded without its Role, and such a job must still run. This says which request is next; its
 * user sends it. */
#pragma once

#include "adapters/adapter.h"
#include "common/kube/kube_client.h"

/* Each text is "" if it does not apply. */
struct right {
    const char *namespace, *verb, *group, *resource, *subresource;
};

/* The object that asks for one right, as a new reference; and a request that borrows it. */
json_t *rights_review(struct right right);
struct kube_request rights_request(const json_t *review);
/* Takes the answer to such a request. False if it failed in a way that is worth another try. */
bool rights_read_review(const struct kube_reply *reply, const struct error *failure,
                        bool *is_allowed);

/* What one job needs. Start from zero. */
struct rights {
    json_t *claim_questions;      /* the reviews that are still to be sent */
    json_t *resumption_questions; /* the same */
    bool lacks_claims;            /* it may not make the job's own claims */
    bool lacks_resumption;        /* it may not mark the job's finished work */
};

/* Works out what this mirror needs, which is usually nothing. */
void rights_plan(struct rights *rights, const struct adapter *adapter, const json_t *mirror);
void rights_release(struct rights *rights);

bool rights_are_known(const struct rights *rights);
/* The request borrows from `rights`. */
struct kube_request rights_next(const struct rights *rights);
/* Takes the answer to that request. False if it failed in a way that is worth another try. */
bool rights_answered(struct rights *rights, const struct kube_reply *reply,
                     const struct error *failure);

/* What the job's user must be told, or NULL. */
const char *rights_describe_lack(const struct rights *rights);
