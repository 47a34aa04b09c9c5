#include "manager/auth/access.h"

#include <string.h>

#include "common/base/text.h"
#include "manager/auth/tokens.h"
#include "manager/resources/resource.h"
#include "schema/protocol.h"

#define IS_ONE_OF(text, ...) is_listed(text, TREE_PATH(__VA_ARGS__))

static bool is_listed(const char *text, const char *const *list)
{
    while (*list && !text_equal(text, *list))
        list++;
    return *list;
}

static bool is_under(const char *path, const char *top)
{
    return path && text_starts_with(path, top) && (!path[strlen(top)] || path[strlen(top)] == '/');
}

static bool is_read(const struct access *access)
{
    if (text_is_empty(access->subresource))
        return IS_ONE_OF(access->verb, "get", "list", "watch");
    return text_equal(access->verb, "get") &&
           IS_ONE_OF(access->subresource, "status", "details", "log");
}

static bool is_write(const struct access *access)
{
    return text_is_empty(access->subresource) &&
           IS_ONE_OF(access->verb, "create", "update", "patch", "delete", "deletecollection");
}

static bool is_list_of(const struct access *access, const char *service)
{
    return text_equal(access->group, "ferry.dev") && text_equal(access->resource, service) &&
           text_equal(access->verb, "list");
}

bool access_is_open(const struct access *access)
{
    const char *path = access->path;
    if (!text_is_empty(path))
        return text_equal(access->verb, "get") &&
               (is_under(path, "/api") || is_under(path, "/apis") || is_under(path, "/openapi") ||
                IS_ONE_OF(path, "/", "/version", "/version/", "/healthz", "/readyz", "/livez"));
    if (text_equal(access->group, REVIEW_ACCESS_GROUP))
        return text_equal(access->verb, "create") &&
               IS_ONE_OF(access->resource, REVIEW_ACCESS_PLURAL, REVIEW_RULES_PLURAL);
    if (text_equal(access->group, REVIEW_SELF_GROUP))
        return text_equal(access->verb, "create") &&
               text_equal(access->resource, REVIEW_SELF_PLURAL);
    /* These themselves keep to the jobs that their caller may list. */
    if (is_list_of(access, JOB_SUMMARIES_PLURAL) || is_list_of(access, HOLDUPS_PLURAL))
        return true;
    /* These tell a client which kinds are jobs, so they are a part of discovery. */
    return text_equal(access->group, "ferry.dev") && text_equal(access->resource, "jobkinds") &&
           is_read(access);
}

struct access access_underlying(const struct access *access)
{
    if (is_list_of(access, HISTORY_PLURAL))
        return (struct access){
            .verb = "list", .group = "kueue.x-k8s.io", .resource = "clusterqueues"};
    if (is_list_of(access, WORKER_NODES_PLURAL) || is_list_of(access, REPLICAS_PLURAL))
        return (struct access){.verb = "list", .group = "ferry.dev", .resource = "workerclusters"};
    return *access;
}

int access_refuse(const char *user, const struct access *access, const char *why,
                  struct error *error)
{
    if (!text_is_empty(access->path))
        return error_set(error, ERROR_FORBIDDEN, "forbidden: user \"%s\" cannot %s %.256s: %s",
                         user, access->verb, access->path, why);
    SCOPED(buffer_release) struct buffer what = {0};
    buffer_format(&what, "%.64s", access->resource ? access->resource : "");
    if (!text_is_empty(access->group))
        buffer_format(&what, ".%.64s", access->group);
    if (!text_is_empty(access->subresource))
        buffer_format(&what, "/%.64s", access->subresource);
    if (!text_is_empty(access->namespace))
        buffer_format(&what, " in the namespace \"%.64s\"", access->namespace);
    return error_set(error, ERROR_FORBIDDEN, "forbidden: user \"%s\" cannot %s %s: %s", user,
                     text_is_empty(access->verb) ? "do that to" : access->verb, what.bytes, why);
}

/* What a submitter needs in order to choose a queue. WorkerClusters are left out, since their
 * status names other people's jobs. */
static bool is_shared_with_submitters(const struct resource *resource)
{
    return IS_ONE_OF(resource->plural, "clusterqueues", "cohorts", "resourceflavors", "topologies",
                     "admissionchecks", "workloadpriorityclasses", "priorityclasses", "clustersets",
                     "clustertrainingruntimes", "reservations");
}

static int refuse_namespace(const struct token_row *caller, const struct access *access,
                            struct error *error)
{
    SCOPED_FREE char *why =
        text_format("this token is only for the namespace%s %s",
                    strchr(caller->namespaces, ',') ? "s" : "", caller->namespaces);
    return access_refuse(caller->subject, access, why, error);
}

static int check_submitter(const struct token_row *caller, const struct access *access,
                           const struct resource *resource, struct error *error)
{
    bool is_namespace = text_equal(resource->key, "namespaces");
    if ((resource->namespaced || is_namespace) &&
        !tokens_cover(caller, is_namespace ? access->name : access->namespace))
        return refuse_namespace(caller, access, error);
    if (!resource->namespaced && !is_namespace && !is_shared_with_submitters(resource))
        return access_refuse(caller->subject, access, "that is not for submitters", error);
    bool is_theirs = resource->namespaced &&
                     (resource->adapter || IS_ONE_OF(resource->key, "configmaps", "secrets"));
    if (is_read(access) || (is_theirs && is_write(access)))
        return 0;
    return access_refuse(caller->subject, access,
                         "a submitter changes only jobs, ConfigMaps and Secrets, and no status",
                         error);
}

static int check_viewer(const struct token_row *caller, const struct access *access,
                        const struct resource *resource, struct error *error)
{
    if (text_equal(resource->key, "secrets"))
        return access_refuse(caller->subject, access, "Secrets are kept from viewers", error);
    return is_read(access) ? 0
                           : access_refuse(caller->subject, access, "a viewer only reads", error);
}

/* Asked about all namespaces, the route itself keeps a submitter to their own. */
static int check_usage(const struct token_row *caller, const struct access *access,
                       struct error *error)
{
    if (text_equal(caller->role, ROLE_VIEWER) || text_is_empty(access->namespace) ||
        tokens_cover(caller, access->namespace))
        return 0;
    return refuse_namespace(caller, access, error);
}

static int check_user(const struct token_row *caller, const struct access *access,
                      struct error *error)
{
    bool is_viewer = text_equal(caller->role, ROLE_VIEWER);
    if (!is_viewer && !text_equal(caller->role, ROLE_SUBMITTER))
        return error_set(error, ERROR_FORBIDDEN,
                         "forbidden: user \"%s\" has the unknown role \"%s\"", caller->subject,
                         caller->role);
    if (access_is_open(access))
        return 0;
    if (text_equal(access->path, METRICS_PATH) && text_equal(access->verb, "get"))
        return is_viewer
                   ? 0
                   : access_refuse(caller->subject, access, "that is not for submitters", error);
    if (is_list_of(access, USAGE_PLURAL))
        return check_usage(caller, access, error);
    const struct resource *resource = text_is_empty(access->path) && access->resource
                                          ? resource_find(access->group, NULL, access->resource)
                                          : NULL;
    if (!resource)
        return access_refuse(caller->subject, access,
                             "that is only for admins, if the manager serves it at all", error);
    return (is_viewer ? check_viewer : check_submitter)(caller, access, resource, error);
}

int access_check(const struct token_row *caller, const struct access *access, struct error *error)
{
    bool agent_route = text_starts_with(access->path, PROTOCOL_PREFIX);
    if (text_equal(caller->role, ROLE_AGENT)) {
        if (agent_route)
            return 0;
        return error_set(error, ERROR_FORBIDDEN,
                         "forbidden: this is the token of the agent of cluster \"%s\", which "
                         "reaches only the routes under " PROTOCOL_PREFIX,
                         caller->subject);
    }
    if (agent_route)
        return error_set(error, ERROR_FORBIDDEN,
                         "forbidden: the routes under " PROTOCOL_PREFIX
                         " need an agent's token; get one with `ferry cluster add`");
    const struct access needed = access_underlying(access);
    return text_equal(caller->role, ROLE_ADMIN) ? 0 : check_user(caller, &needed, error);
}
