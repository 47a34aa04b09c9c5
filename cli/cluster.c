#include "cli/cluster.h"

#include "cli/command.h"
#include "cli/kinds.h"
#include "cli/lookup.h"
#include "cli/terminal.h"
#include "common/marks.h"
#include "common/names.h"
#include "common/text.h"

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

static int patch_cluster(struct client *client, const char *name, const json_t *patch,
                         struct error *error)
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
    return patch_cluster(client, registration->name, cluster, error);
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

/* Takes over `spec`. */
static int edit_spec(const struct arguments *arguments, json_t *spec, const char *outcome,
                     struct error *error)
{
    json_auto_t *patch = json_pack("{so}", "spec", spec);
    SCOPED(client_close) struct client client = {0};
    if (client_open(&client, arguments, error) < 0)
        return -1;
    json_auto_t *cluster = cluster_fetch(&client, arguments->words[0], error);
    if (!cluster || patch_cluster(&client, arguments->words[0], patch, error) < 0)
        return -1;
    terminal_print("workercluster.ferry.dev/%s %s", arguments->words[0], outcome);
    return 0;
}

static int run_cordon(const struct arguments *arguments, struct error *error)
{
    return edit_spec(arguments, json_pack("{sb}", "unschedulable", 1), "cordoned", error);
}

static int run_uncordon(const struct arguments *arguments, struct error *error)
{
    return edit_spec(arguments, json_pack("{snsn}", "unschedulable", "drain"), "uncordoned", error);
}

static int run_drain(const struct arguments *arguments, struct error *error)
{
    return edit_spec(arguments, json_pack("{sbsb}", "unschedulable", 1, "drain", 1), "draining",
                     error);
}

static int run_forget(const struct arguments *arguments, struct error *error)
{
    const char *name = arguments->words[0];
    SCOPED(client_close) struct client client = {0};
    if (client_open(&client, arguments, error) < 0)
        return -1;
    SCOPED_FREE char *path = cluster_path(name);
    json_auto_t *cluster = cluster_fetch(&client, name, error);
    if (!cluster)
        return -1;
    /* Without the mark, the manager itself refuses while the cluster has live attempts. */
    if (!cluster_is_ready(cluster) || arguments_switch(arguments, "force")) {
        json_auto_t *patch =
            json_pack("{s{s{ss}}}", "metadata", "annotations", ANNOTATION_FORGET, "true");
        if (patch_cluster(&client, name, patch, error) < 0)
            return -1;
    } else if (tree_integer(cluster, 0, "status", "jobs") > 0) {
        return error_set(error, ERROR_CONFLICT,
                         "cluster \"%s\" is connected and has jobs, which would then run twice; "
                         "drain it first, or add --force",
                         name);
    }
    json_auto_t *deleted = client_request(&client, "DELETE", path, NULL, error);
    if (!deleted)
        return -1;
    terminal_print("workercluster.ferry.dev/%s forgotten", name);
    return 0;
}

static const struct option_entry forget_options[] = {
    {"force", 0, OPTION_SWITCH, NULL, "Forget it even though it is connected and has jobs"},
    {0},
};

const struct command cluster_cordon_command = {
    .name = "cluster cordon",
    .usage = "NAME",
    .summary = "Place no more jobs on a cluster",
    .details = "The jobs that are there go on.\n",
    .examples = "  ferry cluster cordon onprem\n",
    .options = COMMAND_OPTIONS(client_options),
    .least_words = 1,
    .most_words = 1,
    .words = COMMAND_WORDS_CLUSTERS,
    .run = run_cordon,
};

const struct command cluster_uncordon_command = {
    .name = "cluster uncordon",
    .usage = "NAME",
    .summary = "Let a cluster take jobs again",
    .details = "This ends a cordon or a drain.\n",
    .examples = "  ferry cluster uncordon onprem\n",
    .options = COMMAND_OPTIONS(client_options),
    .least_words = 1,
    .most_words = 1,
    .words = COMMAND_WORDS_CLUSTERS,
    .run = run_uncordon,
};

const struct command cluster_drain_command = {
    .name = "cluster drain",
    .usage = "NAME",
    .summary = "Stop a cluster's jobs and put them back in their queues",
    .details = "The cluster is cordoned too. The command returns at once; each job starts again\n"
               "elsewhere when its pods have stopped.\n",
    .examples = "  ferry cluster drain onprem\n"
                "  ferry get workerclusters -w\n",
    .options = COMMAND_OPTIONS(client_options),
    .least_words = 1,
    .most_words = 1,
    .words = COMMAND_WORDS_CLUSTERS,
    .run = run_drain,
};

const struct command cluster_forget_command = {
    .name = "cluster forget",
    .usage = "NAME",
    .summary = "Declare a cluster gone for good",
    .details = "Its credentials are revoked, and its jobs go back in their queues. Ferry cannot\n"
               "stop them there: if the cluster is still alive, they run twice.\n",
    .examples = "  ferry cluster forget onprem\n",
    .options = COMMAND_OPTIONS(forget_options, client_options),
    .least_words = 1,
    .most_words = 1,
    .words = COMMAND_WORDS_CLUSTERS,
    .run = run_forget,
};
