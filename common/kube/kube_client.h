/* Authenticated requests to a Kubernetes-style server: a kube-apiserver, or Ferry's manager.
 *
 * A request is sent again, a bounded number of times, only when the server is known to have turned
 * it away: after a 429 with Retry-After, or a 401 if the credential can be refreshed. Callbacks
 * come from the loop, never from inside the function that starts a call. They may start, resume or
 * cancel any call, their own too, and may destroy the client. */
#pragma once

#include "common/base/buffer.h"
#include "common/kube/kubeconfig.h"

struct event_base;
struct kube_client;
struct kube_call;

/* Copies `config`. Nothing is sent until the first call. */
struct kube_client *kube_client_create(struct event_base *loop, const struct kubeconfig *config,
                                       struct error *error);
/* Cancels every call. Accepts NULL. */
void kube_client_destroy(struct kube_client *client);

/* Answers are read as tree_parse_foreign() does, and after this call as tree_parse_lean() does. */
void kube_client_drop_managed_fields(struct kube_client *client);

/* For an address with several servers behind it, of which one may be dead or hung. After this call,
 * a request that finds no connection, or is slow to find one, dials again a few times. */
void kube_client_redial(struct kube_client *client);

struct event_base *kube_client_loop(const struct kube_client *client);
const struct kubeconfig *kube_client_config(const struct kube_client *client);

enum {
    /* A stream that is far ahead of its reader must not keep the loop from its other work. */
    KUBE_RECORDS_PER_TURN = 16
};

struct kube_reply {
    int code;           /* 0 if no response came */
    json_t *object;     /* the body if it is JSON, also a failure's Status; otherwise NULL */
    struct buffer body; /* as it came; empty for a successful stream */
    json_t *warnings;   /* the text of each Warning header; NULL if there was none */
    /* With a failure: the server may have carried the request out all the same, or may yet. When
     * false, it certainly has not and will not. With a success: the same, of an earlier copy of the
     * request that went unanswered. */
    bool outcome_unknown;
    bool is_doubly_unknown; /* that holds for more than one copy of the request */
};

/* Everything is copied. Only `path` is required. */
struct kube_request {
    const char *method; /* default GET */
    const char *path;   /* escaped, with its query */
    const json_t *body;
    const char *raw_body; /* in place of `body` */
    size_t raw_length;
    const char *content_type; /* default application/json; for raw_body, application/octet-stream */
    const char *accept;       /* default application/json */
    int64_t timeout;          /* default 30 s, or no limit for a stream */
    int64_t idle_timeout;     /* give up after this much silence; default no limit */

    void *context;
    /* The server has answered with a 2xx code. */
    void (*opened)(void *context);
    /* Either of these makes the call a stream, and receives the body of a 2xx response: as bytes,
     * where false asks for a pause until kube_call_resume(), or as one borrowed JSON value for each
     * line that is not blank. A line that is not JSON fails the call. */
    bool (*bytes)(void *context, const char *bytes, size_t length);
    void (*record)(void *context, json_t *record);
    /* The last callback, after which the call and the reply are freed. `failure` is NULL for a
     * whole 2xx response. Otherwise it has the kind and words of the server's Status; when no
     * response came, its kind is as http_client.h says. */
    void (*done)(void *context, const struct kube_reply *reply, const struct error *failure);
};

struct kube_call *kube_call_start(struct kube_client *client, const struct kube_request *request);
void kube_call_resume(struct kube_call *call);
/* Frees the call, with no further callback. Accepts NULL. */
void kube_call_cancel(struct kube_call *call);

/* For commands: runs the loop, which must not be running already, until the call ends. Streams
 * work, but `done` is not used. `reply` may be NULL; otherwise it is filled in on failure too, and
 * starts from `SCOPED(kube_reply_release) struct kube_reply reply = {0};`.
 *
 * event_base_loopbreak(), from a stream's callback or a signal's, cancels the call. The result is
 * then KUBE_INTERRUPTED. */
int kube_client_wait(struct kube_client *client, const struct kube_request *request,
                     struct kube_reply *reply, struct error *error);
void kube_reply_release(struct kube_reply *reply);

enum {
    KUBE_INTERRUPTED = 1
};

/* Fills `error` from a Status object, such as the one in a watch's ERROR event. Returns -1. */
int kube_status_error(const json_t *status, struct error *error);

/* Appends the path of a collection, or with `name` of an object. `api_version` is "v1" or
 * "group/version". `namespace` and `name` may be NULL or empty. */
void kube_path(struct buffer *path, const char *api_version, const char *plural,
               const char *namespace, const char *name);
/* Appends "/segment", escaped. */
void kube_path_segment(struct buffer *path, const char *segment);
/* Appends "?key=value" or "&key=value", escaped; nothing if `value` is NULL or empty. */
void kube_path_query(struct buffer *path, const char *key, const char *value);
