/* A command's connection to the manager, and the kinds that the manager serves. */
#pragma once

#include "cli/loop.h"
#include "cli/options.h"
#include "common/kube/kube_client.h"

#define FERRY_API_VERSION "ferry.dev/v1"
#define TOKENS_PATH "/apis/" FERRY_API_VERSION "/tokens"

/* What commands that outlast an outage say of it. The first takes the cause. */
#define CLIENT_OUTAGE "Lost the manager, and trying again: %s"
#define CLIENT_OUTAGE_OVER "The manager is back."

/* One kind in one version. The strings belong to the client. */
struct kind {
    const char *api_version;
    const char *group; /* "" for the core group */
    const char *name;
    const char *plural;
    const char *singular;
    const json_t *short_names;
    bool is_namespaced;
    bool is_preferred; /* the version to use when none is named */
    bool is_job;
};

/* Start from `SCOPED(client_close) struct client client = {0};`. */
struct client {
    int64_t timeout; /* for each request; may be set before opening */
    struct kube_client *kube;
    const char *namespace;
    bool has_namespace_flag;
    struct kind *kinds;
    size_t kind_count;
    json_t *discovery;
    struct loop *loop;
    struct loop own_loop;
};

extern const struct option_entry client_options[];

/* Finds the kubeconfig, checks that its server is a Ferry manager, and learns its kinds. */
int client_open(struct client *client, const struct arguments *arguments, struct error *error);
/* The same with a given kubeconfig, on a loop that outlives the client. */
int client_connect(struct client *client, struct loop *loop,
                   const struct kubeconfig_options *options, struct error *error);
void client_close(struct client *client);

/* Sends a request and waits for its JSON reply, a new reference. PATCH is a merge patch.
 * client_call() hands the server's warnings over in `warnings`; the others print them. */
json_t *client_call(struct client *client, const struct kube_request *request, json_t **warnings,
                    struct error *error);
json_t *client_request(struct client *client, const char *method, const char *path,
                       const json_t *body, struct error *error);
json_t *client_get(struct client *client, const char *path, struct error *error);

/* Gives `visit` each page of a collection, in the form that `accept` asks for unless it is NULL. */
int client_list_pages(struct client *client, const char *path, const char *accept,
                      void (*visit)(void *context, json_t *page), void *context,
                      struct error *error);
/* All the objects of a collection, as a new array. */
json_t *client_list(struct client *client, const char *path, struct error *error);

/* True if the manager has turned the credential away, so that trying again is pointless. */
bool client_is_refusal(const struct error *failure);
/* Appends a number to a path's query. */
void client_query_number(struct buffer *path, const char *key, int64_t number);
