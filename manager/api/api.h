/* The Kubernetes-compatible API: the requests of users, of agents and to the webhook start here. */
#pragma once

#include "common/base/chores.h"
#include "manager/api/replica_facts.h"
#include "manager/attach/attach.h"
#include "manager/core/core.h"
#include "manager/http/server.h"
#include "manager/objects/objects.h"

struct api;

/* The parts must outlive the API. `attach` is NULL unless the manager is attached to a cluster.
 * `request_rate` is as for rate_limit_create(). */
struct api *api_create(struct event_base *loop, struct chores *chores, struct store *store,
                       struct objects *objects, struct core *core, struct attach *attach,
                       int64_t request_rate);
/* Commits what is pending, answers every request that it still holds, and ends the watches. It
 * must be given no request afterwards. Accepts NULL. */
void api_destroy(struct api *api);

/* What admins' requests need of the manager's files. */
struct api_admin_hook {
    /* The token in admin.kubeconfig has been revoked, so the file must be written again. */
    int (*replace)(void *context, struct error *error);
    /* Appends findings on the certificates; see common/model/checkup.h. */
    void (*check_up)(void *context, json_t *findings);
    void *context;
};

/* Must be set before anything is served. */
void api_set_admin_hook(struct api *api, struct api_admin_hook hook);

struct api_replica_hook {
    struct replica_facts (*read)(void *context);
    void *context;
};

/* Without it, the facts are those of a stand-alone manager. */
void api_set_replica_hook(struct api *api, struct api_replica_hook hook);
struct replica_facts api_replica_facts(const struct api *api);

/* For a new leader that has yet to catch up with its cluster. It could only refuse users' writes,
 * and unless its data is whole it would deny jobs that exist. So their requests wait for the
 * release, or for some seconds. */
void api_hold_users(struct api *api, bool is_data_whole);
void api_release_users(struct api *api);

/* The `handle` of http_server_options; `context` is the API. */
void api_handle(void *context, struct http_request *request);
