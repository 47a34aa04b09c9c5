/* Makes a real Kubernetes cluster the place where jobs and queues live. Its objects enter the store
 * through the ordinary write path, and what the manager adds to them is written back.
 *
 *   webhook.h   admits a change before the cluster stores it
 *   sources.h   watches each kind; import.h and intake.h bring its objects into the store
 *   export.h    writes statuses back
 *   forward.h   passes on the writes that clients make to the built-in API
 *   survey.h    looks for Kueue, and keeps the webhook registered
 *
 * It lasts for one term. attachment.h has what lasts for the process. */
#pragma once

#include "common/base/chores.h"
#include "manager/attach/attachment.h"
#include "manager/attach/forward.h"
#include "manager/attach/term.h"
#include "manager/core/core.h"

struct attach;

/* All must outlive it. */
struct attach_options {
    const struct attachment *attachment;
    const char *lease_namespace; /* NULL for a manager that has no Lease */
    const struct term *term;
    struct chores *chores;
    struct core *core;

    void *context;
    /* attach_is_ready() or attach_is_registered() may have changed. It must destroy nothing. */
    void (*state_changed)(void *context);
};

/* Starts watching, and registering the webhook. Call it before the loop next runs after the core
 * was made. It never runs the loop. */
struct attach *attach_create(const struct attach_options *options);

/* As exchange_follow_lease() and exchange_wind_down(). */
void attach_follow_lease(struct attach *attach);
void attach_wind_down(struct attach *attach, void (*done)(void *context), void *context);

/* The way to the cluster, for reviewer.h. */
struct upstream *attach_upstream(const struct attach *attach);

/* Answers the requests that it still holds. No transaction may be open. Accepts NULL. */
void attach_destroy(struct attach *attach);

/* True once everything has been listed. */
bool attach_is_ready(const struct attach *attach);
/* True once the webhook has been registered, or that has been tried. The second says why the last
 * try failed, or is NULL. */
bool attach_is_registered(const struct attach *attach);
const struct error *attach_registration_failure(const struct attach *attach);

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
