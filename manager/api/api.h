/* The Kubernetes-compatible API: every request that the manager's server receives starts here. */
#pragma once

#include "manager/attach/attach.h"
#include "manager/dispatch/dispatch.h"
#include "manager/http/server.h"
#include "manager/objects/objects.h"

struct api;

/* The parts must outlive the API. `attach` is NULL unless the manager is attached to a cluster.
 * `request_rate` is as for rate_limit_create(). */
struct api *api_create(struct event_base *loop, struct store *store, struct objects *objects,
                       struct dispatch *dispatch, struct attach *attach, int64_t request_rate);
/* Commits what is pending, answers every request that it still holds, and ends the watches. Call it
 * before http_server_destroy(), and do not run the loop between the two. Accepts NULL. */
void api_destroy(struct api *api);

/* Called when the token in admin.kubeconfig has been revoked, to write the file again. */
struct api_admin_hook {
    int (*replace)(void *context, struct error *error);
    void *context;
};

/* Must be set before anything is served. */
void api_set_admin_hook(struct api *api, struct api_admin_hook hook);

/* The `handle` of http_server_options; `context` is the API. */
void api_handle(void *context, struct http_request *request);
