/* What the handlers in this folder share: a routed request, and the ways to read and answer it. */
#pragma once

#include "manager/api/api.h"
#include "manager/store/token_table.h"
#include "manager/views/derived/derived.h"

enum {
    CALL_BODY_LIMIT = 3 * 1024 * 1024 /* as in Kubernetes */
};

struct api {
    struct event_base *loop;
    struct chores *chores;
    struct store *store;
    struct objects *objects;
    struct core *core;
    struct attach *attach; /* NULL when not attached */
    struct derived *derived;
    struct request_queue *request_queue;
    struct tasks *tasks;
    struct watch_index *stored_watches;
    struct watch_index *derived_watches;
    struct map *log_shares; /* by cluster */
    struct rate_limit *rate_limit;
    struct history_recorder *recorder;
    struct reviewer *reviewer; /* NULL when not attached */
    struct api_admin_hook admin_hook;
    struct api_replica_hook replica_hook;
    int64_t revocations; /* of tokens, so far */
};

/* A plain value. Its strings belong to the request, so a copy is good until that is answered. */
struct call {
    struct api *api;
    struct http_request *request;
    struct token_row caller;
    /* The UserInfo of a caller whom the attached cluster vouches for, or NULL. Unlike the rest, it
     * lasts only until the handler returns. */
    json_t *cluster_user;
    const char *group; /* "" for the core group; NULL outside /api and /apis */
    const char *version;
    const char *plural;
    const struct resource *resource;
    const char *namespace; /* NULL for all of them, or for a cluster-wide kind */
    const char *name;
    const char *subresource;
    bool has_long_path; /* there is more to it than these */
    /* What goes on with it once an attached cluster has answered; see listable_kinds.h. */
    int (*with_kinds)(const struct call *call, json_t *keys, struct error *error);
};

/* Either answers the request, now or later, and returns 0, or leaves it alone and fails. */
typedef int call_handler(const struct call *call, struct error *error);

/* The namespace as the object store wants it. */
const char *call_namespace(const struct call *call);
/* The namespaces that the answer may cover: the one in the path, or else a submitter's own. A new
 * array, or NULL for all of them. */
json_t *call_visible_namespaces(const struct call *call);
/* "group/version", or just the version for the core group. The caller frees it. */
char *call_api_version(const char *group, const char *version);

/* Reads a query parameter that must be a whole number, at least 0. Leaves `value` alone if absent.
 */
int call_query_count(const struct call *call, const char *name, int64_t *value,
                     struct error *error);

/* Reads `limit` for one of Ferry's own lists, which have pages of 50, or of up to 500. */
int call_query_page_size(const struct call *call, int64_t *size, struct error *error);

/* True if the request's Content-Type, without its parameters, is `type`. */
bool call_has_media_type(const struct call *call, const char *type);
/* The body as JSON, or as the format that its Content-Type names. New references. */
json_t *call_read_json(const struct call *call, struct error *error);
json_t *call_read_yaml(const struct call *call, struct error *error);
json_t *call_read_object(const struct call *call, struct error *error);

/* The object that the path names, in its stored version. New reference. */
json_t *call_fetch(const struct call *call, struct error *error);

/* Each answers once all that the store has been given is durable, or with the failure to make it
 * so. The first takes over `text`, which is JSON. */
void call_reply_text(const struct call *call, int code, char *text);
void call_reply(const struct call *call, int code, const json_t *body);
void call_reply_error(const struct call *call, const struct error *error);
