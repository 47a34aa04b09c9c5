#include "cli/client.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/kinds.h"
#include "cli/service.h"
#include "cli/terminal.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "manager/auth/admin.h"

const struct option_entry client_options[] = {
    {"kubeconfig", 0, OPTION_TEXT, "FILE", "The manager's address and your credential"},
    {"context", 0, OPTION_TEXT, "NAME", "The context to use in the kubeconfig"},
    {"namespace", 'n', OPTION_TEXT, "NAME", "The namespace (default: the kubeconfig's)"},
    {0},
};

json_t *client_call(struct client *client, const struct kube_request *request, json_t **warnings,
                    struct error *error)
{
    struct kube_request typed = *request;
    if (!typed.timeout)
        typed.timeout = client->timeout;
    if (text_equal(request->method, "PATCH"))
        typed.content_type = "application/merge-patch+json";
    SCOPED(kube_reply_release) struct kube_reply reply = {0};
    int result = client->loop->is_interrupted
                     ? KUBE_INTERRUPTED
                     : kube_client_wait(client->kube, &typed, &reply, error);
    *warnings = TAKE(reply.warnings);
    if (result == KUBE_INTERRUPTED)
        error_set(error, ERROR_TIMEOUT, "interrupted");
    else if (result < 0 && reply.outcome_unknown && request->method)
        error_wrap(error, "the request may or may not have taken effect");
    else if (result == 0 && !json_is_object(reply.object))
        error_set(error, ERROR_BAD_REQUEST, "the reply to %s is not a JSON object", request->path);
    else if (result == 0)
        return TAKE(reply.object);
    return NULL;
}

static json_t *call_and_warn(struct client *client, const struct kube_request *request,
                             struct error *error)
{
    json_auto_t *warnings = NULL;
    json_t *reply = client_call(client, request, &warnings, error);
    terminal_warnings(warnings);
    return reply;
}

json_t *client_request(struct client *client, const char *method, const char *path,
                       const json_t *body, struct error *error)
{
    const struct kube_request request = {.method = method, .path = path, .body = body};
    return call_and_warn(client, &request, error);
}

json_t *client_get(struct client *client, const char *path, struct error *error)
{
    return client_request(client, NULL, path, NULL, error);
}

int client_list_pages(struct client *client, const char *path, const char *accept,
                      void (*visit)(void *context, json_t *page), void *context,
                      struct error *error)
{
    SCOPED_FREE char *token = NULL;
    do {
        SCOPED(buffer_release) struct buffer query = {0};
        buffer_append_text(&query, path);
        kube_path_query(&query, "limit", "500");
        kube_path_query(&query, "continue", token);
        const struct kube_request request = {.path = query.bytes, .accept = accept};
        json_auto_t *page = call_and_warn(client, &request, error);
        if (!page)
            return -1;
        text_replace(&token, tree_string(page, "metadata", "continue"));
        visit(context, page);
    } while (!text_is_empty(token));
    return 0;
}

static void collect_items(void *objects, json_t *page)
{
    json_array_extend(objects, tree_get(page, "items"));
}

json_t *client_list(struct client *client, const char *path, struct error *error)
{
    json_auto_t *objects = json_array();
    if (client_list_pages(client, path, NULL, collect_items, objects, error) < 0)
        return NULL;
    return TAKE(objects);
}

bool client_is_refusal(const struct error *failure)
{
    return failure->kind == ERROR_UNAUTHORIZED || failure->kind == ERROR_FORBIDDEN;
}

void client_query_number(struct buffer *path, const char *key, int64_t number)
{
    SCOPED_FREE char *text = text_format("%" PRId64, number);
    kube_path_query(path, key, text);
}

/* A Kubernetes cluster would accept a job too, and run it at once, outside every queue. */
static int check_server(struct client *client, struct error *error)
{
    const char *server = kube_client_config(client->kube)->server;
    json_auto_t *version = client_get(client, "/version", error);
    if (!version && error->kind == ERROR_UNAVAILABLE)
        return error_wrap(error, "no manager answers at %s", server);
    if (!version && error->kind != ERROR_NOT_FOUND && error->kind != ERROR_BAD_REQUEST)
        return -1;
    if (!strstr(tree_string(version, "gitVersion"), "ferry"))
        return error_set(error, ERROR_INVALID,
                         "%s is not a Ferry manager; name the manager's " ADMIN_KUBECONFIG
                         " with --kubeconfig or FERRY_KUBECONFIG",
                         server);
    return 0;
}

int client_connect(struct client *client, struct loop *loop,
                   const struct kubeconfig_options *options, struct error *error)
{
    SCOPED(kubeconfig_release) struct kubeconfig *config = kubeconfig_load(options, error);
    if (!config)
        return -1;
    client->loop = loop;
    client->kube = kube_client_create(loop->base, config, error);
    if (!client->kube)
        return -1;
    client->namespace = kube_client_config(client->kube)->namespace;
    if (check_server(client, error) < 0)
        return error_wrap(error, "%s", options->path ? options->path : "KUBECONFIG");
    return kinds_discover(client, error);
}

/* Leaves `path` NULL when the files in KUBECONFIG are to be merged. */
static int find_kubeconfig(const struct arguments *arguments, char **path, struct error *error)
{
    const char *given = arguments_text(arguments, "kubeconfig");
    if (!given)
        given = getenv("FERRY_KUBECONFIG");
    if (!text_is_empty(given)) {
        *path = text_copy(given);
        return 0;
    }
    if (!text_is_empty(getenv("KUBECONFIG")))
        return 0;
    SCOPED_FREE char *folder = service_data_folder(arguments, error);
    *path = text_format("%s/" ADMIN_KUBECONFIG, folder ? folder : "~/.local/share/ferry");
    if (folder && file_exists(*path))
        return 0;
    return error_set(error, ERROR_NOT_FOUND,
                     "no kubeconfig: there is no %s; start a manager with \"ferry up\", or name "
                     "one's kubeconfig with --kubeconfig or FERRY_KUBECONFIG",
                     *path);
}

int client_open(struct client *client, const struct arguments *arguments, struct error *error)
{
    SCOPED_FREE char *path = NULL;
    if (find_kubeconfig(arguments, &path, error) < 0)
        return -1;
    const struct kubeconfig_options options = {path, arguments_text(arguments, "context"), false};
    loop_open(&client->own_loop);
    if (client_connect(client, &client->own_loop, &options, error) < 0)
        return -1;
    const char *namespace = arguments_text(arguments, "namespace");
    client->has_namespace_flag = namespace != NULL;
    if (namespace)
        client->namespace = namespace;
    return 0;
}

void client_close(struct client *client)
{
    kube_client_destroy(client->kube);
    free(client->kinds);
    json_decref(client->discovery);
    loop_close(&client->own_loop);
    *client = (struct client){0};
}
