/* Authenticates, authorises and routes each request. */
#include "manager/api/api.h"

#include <string.h>
#include <strings.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "manager/api/cluster_user.h"
#include "manager/api/handlers.h"
#include "manager/api/history.h"
#include "manager/api/rate_limit.h"
#include "manager/api/request_queue.h"
#include "manager/api/task.h"
#include "manager/api/watch_index.h"
#include "manager/attach/reviewer.h"
#include "manager/auth/tokens.h"
#include "schema/protocol.h"

#define LONGEST_HOLD (15 * CLOCK_SECOND)

static bool has_status(const struct resource *resource)
{
    return resource->has_status;
}

static bool is_job(const struct resource *resource)
{
    return resource->adapter;
}

static bool is_pod(const struct resource *resource)
{
    return text_equal(resource->key, POD_KEY);
}

static bool is_worker_cluster(const struct resource *resource)
{
    return text_equal(resource->key, WORKER_CLUSTER_KEY);
}

static int refuse_status_write(const struct call *call, struct error *error)
{
    return error_set(error, ERROR_NOT_ALLOWED,
                     "the status of a %s is kept by the manager, and cannot be written",
                     call->resource->kind);
}

static const struct route {
    const char *verb;
    call_handler *handler;
    const char *subresource;
    bool (*applies)(const struct resource *resource); /* NULL for every kind */
} routes[] = {
    {.verb = "get", .handler = read_object},
    {.verb = "list", .handler = read_list},
    {.verb = "watch", .handler = watch_start},
    {.verb = "create", .handler = write_create},
    {.verb = "update", .handler = write_replace},
    {.verb = "patch", .handler = write_patch},
    {.verb = "delete", .handler = delete_object},
    {.verb = "deletecollection", .handler = delete_collection},
    {"get", read_object, "status", has_status},
    {"update", refuse_status_write, "status", has_status},
    {"patch", refuse_status_write, "status", has_status},
    {"get", subresource_details, "details", is_job},
    {"get", logs_of_job, "log", is_job},
    {"get", logs_of_pod, "log", is_pod},
    {"create", token_create_for_cluster, "token", is_worker_cluster},
    {"patch", node_rulings_change_standing, "nodes", is_worker_cluster},
    {"create", node_rulings_forget, "forgottennodes", is_worker_cluster},
    {"get", orphans_read, "orphans", is_worker_cluster},
    {"create", orphans_remove, "orphans", is_worker_cluster},
};

struct api *api_create(struct event_base *loop, struct chores *chores, struct store *store,
                       struct objects *objects, struct core *core, struct attach *attach,
                       int64_t request_rate)
{
    struct api *api = memory_allocate(sizeof *api);
    struct derived *derived = derived_create(loop, chores, store, core->jobs);
    *api = (struct api){
        .loop = loop,
        .chores = chores,
        .store = store,
        .objects = objects,
        .core = core,
        .attach = attach,
        .derived = derived,
        .rate_limit = rate_limit_create(request_rate),
        .request_queue = request_queue_create(loop, chores),
        .log_shares = map_create(),
        .tasks = tasks_create(),
        .stored_watches =
            watch_index_create(chores, (struct series){.stored = objects_feed(objects)}),
        .derived_watches = watch_index_create(chores, (struct series){.derived = derived}),
        .recorder = history_recorder_create(objects),
        .reviewer = attach ? reviewer_create(attach) : NULL};
    return api;
}

void api_set_admin_hook(struct api *api, struct api_admin_hook hook)
{
    api->admin_hook = hook;
}

void api_set_replica_hook(struct api *api, struct api_replica_hook hook)
{
    api->replica_hook = hook;
}

struct replica_facts api_replica_facts(const struct api *api)
{
    const struct api_replica_hook *hook = &api->replica_hook;
    return hook->read ? hook->read(hook->context)
                      : (struct replica_facts){.mode = REPLICA_STAND_ALONE};
}

void api_hold_users(struct api *api, bool is_data_whole)
{
    request_queue_hold(api->request_queue, !is_data_whole, LONGEST_HOLD);
}

void api_release_users(struct api *api)
{
    request_queue_release(api->request_queue);
}

void api_destroy(struct api *api)
{
    if (!api)
        return;
    struct error error;
    if (store_commit(api->store, &error) < 0)
        log_error("%s", error.message);
    reviewer_destroy(api->reviewer);
    request_queue_destroy(api->request_queue);
    tasks_destroy(api->tasks);
    watch_index_destroy(api->stored_watches);
    watch_index_destroy(api->derived_watches);
    logs_destroy_shares(api->log_shares);
    derived_destroy(api->derived);
    history_recorder_destroy(api->recorder);
    rate_limit_destroy(api->rate_limit);
    free(api);
}

/* NULL if there is none. */
static const char *bearer_token(const struct http_request *request)
{
    static const char scheme[] = "Bearer ";
    const char *header = http_header(request, "Authorization");
    return header && strncasecmp(header, scheme, strlen(scheme)) == 0 ? header + strlen(scheme)
                                                                      : NULL;
}

static void parse_path(struct call *call)
{
    const struct http_request *request = call->request;
    size_t next = 1;
    if (text_equal(http_segment(request, 0), "api"))
        call->group = "";
    else if (text_equal(http_segment(request, 0), "apis"))
        call->group = http_segment(request, next++);
    if (!call->group)
        return;
    call->version = http_segment(request, next++);
    const char *third = http_segment(request, next + 2);
    if (text_equal(http_segment(request, next), "namespaces") && third &&
        !text_equal(third, "status")) {
        call->namespace = http_segment(request, next + 1);
        next += 2;
    }
    call->plural = http_segment(request, next++);
    call->name = http_segment(request, next++);
    call->subresource = http_segment(request, next++);
    call->has_long_path = http_segment(request, next) != NULL;
}

/* "" if the method means nothing for this path. */
static const char *verb_of(const struct call *call)
{
    const char *method = http_method(call->request);
    if (text_equal(method, "GET") && !call->plural)
        return "get";
    if (text_equal(method, "GET") && !call->subresource && http_query_flag(call->request, "watch"))
        return "watch";
    if (text_equal(method, "GET"))
        return call->name ? "get" : "list";
    if (text_equal(method, "POST"))
        return !call->name || call->subresource ? "create" : "";
    if (text_equal(method, "DELETE"))
        return call->name ? "delete" : "deletecollection";
    if (text_equal(method, "PUT") && call->name)
        return "update";
    return text_equal(method, "PATCH") && call->name ? "patch" : "";
}

static struct access access_of(const struct call *call)
{
    return (struct access){
        .verb = verb_of(call),
        .path = call->plural ? NULL : http_path(call->request),
        .group = call->group,
        .resource = call->plural,
        .subresource = call->subresource,
        .namespace = call->namespace,
        .name = call->name,
    };
}

static int refuse_path(struct error *error)
{
    return error_set(error, ERROR_NOT_FOUND, "the server could not find the requested resource");
}

static int refuse_method(const struct call *call, struct error *error)
{
    return error_set(error, ERROR_NOT_ALLOWED, "%s is not allowed on %s",
                     http_method(call->request), http_path(call->request));
}

/* What is served at the path of a resource, but is no stored object. */
static const struct service {
    const char *group;
    const char *plural;
    const char *verb;
    call_handler *handler;
} services[] = {
    {REVIEW_ACCESS_GROUP, REVIEW_ACCESS_PLURAL, "create", review_access},
    {REVIEW_ACCESS_GROUP, REVIEW_RULES_PLURAL, "create", review_rules},
    {REVIEW_SELF_GROUP, REVIEW_SELF_PLURAL, "create", review_self},
    {FERRY_GROUP, TOKENS_PLURAL, "create", token_create},
    {FERRY_GROUP, TOKENS_PLURAL, "list", token_list},
    {FERRY_GROUP, TOKENS_PLURAL, "delete", token_revoke},
    {FERRY_GROUP, AUDIT_PLURAL, "list", audit_list},
    {FERRY_GROUP, JOB_SUMMARIES_PLURAL, "list", job_summaries_list},
    {FERRY_GROUP, HOLDUPS_PLURAL, "list", holdups_list},
    {FERRY_GROUP, HISTORY_PLURAL, "list", history_serve},
    {FERRY_GROUP, USAGE_PLURAL, "list", usage_serve},
    {FERRY_GROUP, WORKER_NODES_PLURAL, "list", node_list_serve},
    {FERRY_GROUP, REPLICAS_PLURAL, "list", replicas_read},
    {FERRY_GROUP, "checkup", "list", checkup_read},
};

/* NULL if the path is not that of a service. */
static call_handler *find_service(const struct call *call, const char *verb)
{
    bool is_namespaced = text_equal(call->plural, USAGE_PLURAL) ||
                         text_equal(call->plural, JOB_SUMMARIES_PLURAL) ||
                         text_equal(call->plural, HOLDUPS_PLURAL);
    if (!text_equal(call->version, "v1") || call->subresource ||
        (call->namespace && !is_namespaced))
        return NULL;
    call_handler *found = NULL;
    for (const struct service *next = services; next < services + COUNT_OF(services); next++) {
        if (!text_equal(call->group, next->group) || !text_equal(call->plural, next->plural))
            continue;
        if (text_equal(verb, next->verb))
            return next->handler;
        found = refuse_method;
    }
    return found;
}

static bool enters_pod(const struct call *call)
{
    return text_equal(call->subresource, "exec") || text_equal(call->subresource, "attach") ||
           text_equal(call->subresource, "portforward");
}

static int refuse_derived_write(const struct resource *resource, struct error *error)
{
    return error_set(error, ERROR_NOT_ALLOWED,
                     "%s are read-only here: they only show jobs that run on worker clusters. "
                     "Submit, hold (`ferry suspend`) or delete the job instead",
                     resource->plural);
}

static int route_resource(struct call *call, const char *verb, struct error *error)
{
    call_handler *service = find_service(call, verb);
    if (service)
        return service(call, error);
    const struct resource *resource = resource_find(call->group, call->version, call->plural);
    if (!resource || (call->namespace && !resource->namespaced))
        return refuse_path(error);
    if (is_pod(resource) && enters_pod(call))
        return error_set(error, ERROR_NOT_ALLOWED,
                         "%s is not served: the pod runs on a worker cluster, whose agent passes "
                         "on only its state and its logs",
                         call->subresource);
    if (resource->derived && !text_equal(http_method(call->request), "GET"))
        return refuse_derived_write(resource, error);
    bool all_namespaces = resource->namespaced && !call->namespace;
    if (all_namespaces && call->name)
        return refuse_path(error);
    if (all_namespaces && !text_equal(verb, "list") && !text_equal(verb, "watch"))
        return refuse_method(call, error);

    bool path_exists = false;
    for (const struct route *route = routes; route < routes + COUNT_OF(routes); route++) {
        if (!text_equal(route->subresource, call->subresource) ||
            (route->applies && !route->applies(resource)))
            continue;
        path_exists = true;
        if (text_equal(route->verb, verb)) {
            call->resource = resource;
            return route->handler(call, error);
        }
    }
    return path_exists ? refuse_method(call, error) : refuse_path(error);
}

static int route(struct call *call, struct error *error)
{
    const char *verb = verb_of(call);
    if (call->has_long_path)
        return refuse_path(error);
    if (call->plural)
        return route_resource(call, verb, error);
    if (!text_equal(verb, "get"))
        return refuse_method(call, error);
    return text_equal(http_path(call->request), METRICS_PATH) ? metrics_serve(call, error)
                                                              : discovery_serve(call, error);
}

static void serve(struct call *call)
{
    struct error error;
    if (route(call, &error) < 0)
        call_reply_error(call, &error);
}

struct queued_call {
    struct call call;
    int64_t revocations; /* when it was queued */
};

/* A token of Ferry's may have ended while the request waited. */
static int check_token_again(struct queued_call *queued, struct error *error)
{
    struct call *call = &queued->call;
    if (call->cluster_user ||
        (queued->revocations == call->api->revocations && call->caller.expires_at > clock_now()))
        return 0;
    return tokens_identify(call->api->store, bearer_token(call->request), &call->caller, error);
}

static void serve_queued(void *context, const struct error *refusal)
{
    SCOPED_FREE struct queued_call *queued = context;
    struct error error;
    if (refusal || check_token_again(queued, &error) < 0)
        http_reply_error(queued->call.request, refusal ? refusal : &error);
    else
        serve(&queued->call);
    json_decref(queued->call.cluster_user);
}

static int serve_in_turn(struct call *call, struct error *error)
{
    struct request_queue *queue = call->api->request_queue;
    const struct request_lane lane = {call->caller.subject,
                                      !text_equal(http_method(call->request), "GET")};
    if (request_queue_begin(queue, lane)) {
        serve(call);
        request_queue_end(queue);
        return 0;
    }
    struct queued_call *queued = memory_allocate(sizeof *queued);
    *queued = (struct queued_call){*call, call->api->revocations};
    if (request_queue_add(queue, lane, http_body_length(call->request), serve_queued, queued,
                          error) < 0) {
        free(queued);
        return -1;
    }
    json_incref(call->cluster_user);
    return 0;
}

static int check_offline(const struct call *call, struct error *error)
{
    if (api_replica_facts(call->api).mode != REPLICA_OFFLINE)
        return 0;
    if (text_starts_with(http_path(call->request), PROTOCOL_PREFIX))
        return error_set(error, ERROR_UNAVAILABLE,
                         "this manager was started with --offline, and takes no agents");
    bool is_question =
        text_equal(call->group, REVIEW_ACCESS_GROUP) || text_equal(call->group, REVIEW_SELF_GROUP);
    if (is_question || text_equal(http_method(call->request), "GET"))
        return 0;
    return error_set(error, ERROR_NOT_ALLOWED,
                     "this manager was started with --offline, and only serves reads");
}

/* Agents are held to none of the users' limits. */
static int apply_limits(struct call *call, struct error *error)
{
    /* Ignoring `kubectl --as` would do with full rights what was meant to be tried with fewer. */
    if (http_header(call->request, "Impersonate-User"))
        return error_set(error, ERROR_FORBIDDEN, "forbidden: impersonation is not supported");
    if (text_starts_with(http_path(call->request), PROTOCOL_PREFIX)) {
        http_count_essential(call->request);
        clusters_serve_agent(call->api->core->clusters, call->caller.subject, call->request);
        return 0;
    }
    /* An attached cluster's users have no token ID here, and count by name. */
    const char *holder = *call->caller.id ? call->caller.id : call->caller.subject;
    if (rate_limit_take(call->api->rate_limit, holder, clock_monotonic(), error) < 0 ||
        http_count_connections(call->request, call->caller.subject, 1, error) < 0)
        return -1;
    return serve_in_turn(call, error);
}

/* For a call whose caller may do what it asks. */
static void proceed(struct call *call)
{
    struct error error;
    if (check_offline(call, &error) < 0 || apply_limits(call, &error) < 0)
        call_reply_error(call, &error);
}

static int admit(struct call *call, struct error *error)
{
    parse_path(call);
    const struct access access = access_of(call);
    const char *token = bearer_token(call->request);
    bool is_foreign = !text_is_empty(token) && !text_starts_with(token, TOKEN_PREFIX);
    /* An agent is never a cluster's user, whatever rights that user has. */
    if (is_foreign && call->api->attach && !text_starts_with(access.path, PROTOCOL_PREFIX)) {
        /* Until the cluster has named the user, the token stands for them. */
        if (http_count_connections(call->request, token, 1, error) < 0)
            return -1;
        cluster_user_admit(call, token, &access, proceed);
        return 0;
    }
    if (tokens_identify(call->api->store, token, &call->caller, error) < 0 ||
        access_check(&call->caller, &access, error) < 0)
        return -1;
    http_lease(call->request, call->caller.id, call->caller.expires_at);
    proceed(call);
    return 0;
}

void api_handle(void *context, struct http_request *request)
{
    log_debug("%s %s", http_method(request), http_path(request));
    struct api *api = context;
    if (api->attach && attach_serve_webhook(api->attach, request))
        return;
    struct call call = {.api = api, .request = request};
    struct error error;
    if (admit(&call, &error) < 0)
        call_reply_error(&call, &error);
}
