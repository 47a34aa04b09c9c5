#include "cli/cluster.h"

#include "cli/kinds.h"
#include "cli/lookup.h"
#include "common/base/text.h"
#include "common/kube/names.h"

char *cluster_path(const char *name)
{
    struct buffer path = {0};
    kube_path(&path, FERRY_API_VERSION, "workerclusters", NULL, name);
    return buffer_take(&path);
}

bool cluster_is_ready(const json_t *cluster)
{
    const json_t *ready = tree_find(tree_get(cluster, "status", "conditions"), "type", "Ready");
    return text_equal(tree_string(ready, "status"), "True");
}

json_t *cluster_fetch(struct client *client, const char *name, struct error *error)
{
    if (name_check(NAME_DNS_SUBDOMAIN, name, "NAME", error) < 0)
        return NULL;
    SCOPED_FREE char *path = cluster_path(name);
    json_t *cluster = client_get(client, path, error);
    if (!cluster && error->kind == ERROR_NOT_FOUND)
        lookup_add_hint(client, kinds_find(client, "workerclusters"), NULL, name, error);
    return cluster;
}

int cluster_patch(struct client *client, const char *name, const json_t *patch, struct error *error)
{
    SCOPED_FREE char *path = cluster_path(name);
    json_auto_t *cluster = client_request(client, "PATCH", path, patch, error);
    return cluster ? 0 : -1;
}

static int ensure_cluster(struct client *client, const struct cluster_registration *registration,
                          struct error *error)
{
    json_auto_t *cluster = json_pack(
        "{sssss{so*sO*}}", "apiVersion", FERRY_API_VERSION, "kind", "WorkerCluster", "metadata",
        "name", tree_new_string(registration->name), "labels", registration->labels);
    SCOPED_FREE char *collection = cluster_path(NULL);
    json_auto_t *created = client_request(client, "POST", collection, cluster, error);
    if (created)
        return 0;
    if (error->kind != ERROR_ALREADY_EXISTS)
        return -1;
    return cluster_patch(client, registration->name, cluster, error);
}

char *cluster_register(struct client *client, const struct cluster_registration *registration,
                       struct error *error)
{
    if (ensure_cluster(client, registration, error) < 0)
        return NULL;
    SCOPED_FREE char *cluster = cluster_path(registration->name);
    SCOPED_FREE char *path =
        text_format("%s/token%s", cluster, registration->revokes_tokens ? "?revoke=true" : "");
    json_auto_t *empty = json_object();
    json_auto_t *reply = client_request(client, "POST", path, empty, error);
    if (!reply)
        return NULL;
    const struct kubeconfig *own = kube_client_config(client->kube);
    const char *authority = registration->authority ? registration->authority : own->ca;
    return kubeconfig_render("ferry", registration->server ? registration->server : own->server,
                             text_is_empty(authority) ? NULL : authority, registration->name,
                             tree_string(reply, "token"));
}
