/* Makes a real Kubernetes cluster the place where jobs and queues live. Its objects enter the store
 * through the ordinary write path, and what the manager adds to them is written back.
 *
 *   webhook.h   admits a change before the cluster stores it
 *   sources.h   watches each kind; import.h and intake.h bring its objects into the store
 *   export.h    writes statuses back
 *   forward.h   passes on the writes that clients make to the built-in API
 *   survey.h    looks for Kueue, and keeps the webhook registered */
#pragma once

#include "common/base/chores.h"
#include "manager/attach/forward.h"
#include "manager/core/core.h"

struct attach;
struct upstream;

#define ATTACH_IN_CLUSTER "in-cluster"

struct attach_options {
    const char *kubeconfig; /* a path, or ATTACH_IN_CLUSTER */
    bool allow_insecure;
    /* How the cluster's API server reaches the manager: an https URL, or a Service on port 443 as
     * NAMESPACE/NAME. With neither, it is given the manager's own address. */
    const char *webhook_url;
    const char *webhook_service;
};

/* Refuses data that belongs to a cluster, for a manager that is not attached. */
int attach_check_unattached(struct store *store, struct error *error);

/* Checks that the cluster is the one that the data belongs to, and installs the CRDs that it lacks.
 * Runs the loop, so call it before anything is served, and before the job core is made. */
struct attach *attach_create(struct event_base *loop, struct chores *chores, struct store *store,
                             struct objects *objects, const struct attach_options *options,
                             struct error *error);

/* The host that the manager's certificate must also name, or NULL. */
const char *attach_webhook_host(const struct attach *attach);

/* Registers the webhook and starts watching. Runs the loop, and fails if Kueue is live on the
 * cluster. `authority` is the PEM that signs the manager's certificate, or NULL for a public one.
 */
int attach_start(struct attach *attach, struct core *core, const char *url, const char *authority,
                 struct error *error);

/* For when the manager's certificate gets another CA. The next check registers it. */
void attach_set_authority(struct attach *attach, const char *authority);

/* The way to the cluster, for reviewer.h. */
struct upstream *attach_upstream(const struct attach *attach);

/* Answers the requests that it still holds. No transaction may be open. Accepts NULL. */
void attach_destroy(struct attach *attach);

/* True once everything has been listed. */
bool attach_is_ready(const struct attach *attach);

/* Appends findings; see common/model/checkup.h. Returns what a client needs for checks of its own,
 * as a new reference: the webhook's address, and the job kinds that the cluster has and lacks.
 *
 *   {"webhook": "..", "kinds": [{"apiVersion": "..", "kind": ".."}], "absentKinds": [..]} */
json_t *attach_check_up(const struct attach *attach, json_t *findings);

/* Answers the request and returns true if it is the API server's call to the webhook. */
bool attach_serve_webhook(struct attach *attach, struct http_request *request);

/* Makes a client's write on the cluster, with the method and query of its request, and answers once
 * the store shows the result. On failure the request is left to the caller. */
int attach_forward(struct attach *attach, const struct attach_write *write,
                   struct http_request *request, struct error *error);
