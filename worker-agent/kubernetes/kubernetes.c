#include "worker-agent/kubernetes/kubernetes.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "common/kube/names.h"
#include "worker-agent/backend/description.h"
#include "worker-agent/kubernetes/pod_log.h"
#include "worker-agent/kubernetes/survey.h"

enum {
    CREATE_TIMEOUT_MS = 15000
};

struct kubernetes {
    struct backend backend;
    json_t *namespaces;
    char *local_queue;
    struct kube_client *client;
    struct inventory *inventory;
    struct attempts *attempts;
    struct survey *survey;
};

static struct kubernetes *self(struct backend *backend)
{
    return (struct kubernetes *)backend;
}

static void cluster_changed(void *context)
{
    const struct backend_listener *listener = &((struct backend *)context)->listener;
    listener->cluster_changed(listener->context);
}

static void node_changed(void *context, const char *name)
{
    const struct backend_listener *listener = &((struct backend *)context)->listener;
    if (listener->node_changed)
        listener->node_changed(listener->context, name);
}

static void attempt_changed(void *context, const char *id)
{
    const struct backend_listener *listener = &((struct backend *)context)->listener;
    listener->attempt_changed(listener->context, id);
}

static void group_changed(void *context, const char *id)
{
    attempts_pods_changed(self(context)->attempts, id);
}

static const char *identity(struct backend *backend)
{
    return survey_identity(self(backend)->survey);
}

static void announce(struct backend *backend)
{
    inventory_announce(self(backend)->inventory);
    attempts_announce(self(backend)->attempts);
}

static void follow_kinds(struct backend *backend, bool must_look_again)
{
    survey_follow_kinds(self(backend)->survey, must_look_again);
}

static struct cluster_report describe(struct backend *backend)
{
    const struct kubernetes *cluster = self(backend);
    struct cluster_report description = {.backend = text_copy("kubernetes"),
                                         .objects = survey_objects(cluster->survey),
                                         .skips_finished_work = true,
                                         .problem = text_copy(survey_problem(cluster->survey))};
    survey_describe(cluster->survey, &description);
    TREE_EACH_ITEM (namespace, cluster->namespaces)
        description_add_namespace(&description, tree_as_string(namespace));
    if (cluster->local_queue)
        description.notice =
            text_format("jobs also wait in this cluster's own LocalQueue %s", cluster->local_queue);
    return description;
}

static bool report_node(struct backend *backend, const char *name, struct node_report *report)
{
    return inventory_node_report(self(backend)->inventory, name, report);
}

static bool report_attempt(struct backend *backend, const char *id, bool with_origin,
                           struct attempt_report *report)
{
    return attempts_report(self(backend)->attempts, id, with_origin, report);
}

static bool holds_run_order(struct backend *backend, const char *id)
{
    return attempts_hold_run_order(self(backend)->attempts, id);
}

static void run_attempt(struct backend *backend, const struct order *order)
{
    attempts_run(self(backend)->attempts, order);
}

static void stop_attempt(struct backend *backend, const struct order *order)
{
    attempts_stop(self(backend)->attempts, order);
}

static void remove_attempt(struct backend *backend, const struct order *order)
{
    attempts_remove(self(backend)->attempts, order);
}

static void abandon_pods(struct backend *backend, const struct order *order)
{
    attempts_abandon(self(backend)->attempts, order);
}

static void resize_attempt(struct backend *backend, const struct order *order)
{
    attempts_resize(self(backend)->attempts, order);
}

static void forget_attempt(struct backend *backend, const char *id)
{
    attempts_forget(self(backend)->attempts, id);
}

static struct backend_log *open_log(struct backend *backend, const struct order *order,
                                    struct backend_log_reader reader, struct error *error)
{
    return pod_log_open(self(backend)->client, self(backend)->attempts, order, reader, error);
}

static void destroy(struct backend *backend)
{
    struct kubernetes *cluster = self(backend);
    backend->listener.node_changed = NULL; /* attempts release their pods as they go */
    survey_destroy(cluster->survey);
    attempts_destroy(cluster->attempts);
    inventory_destroy(cluster->inventory);
    kube_client_destroy(cluster->client);
    json_decref(cluster->namespaces);
    free(cluster->local_queue);
    free(cluster);
}

static const struct backend_operations operations = {
    .identity = identity,
    .announce = announce,
    .follow_kinds = follow_kinds,
    .describe = describe,
    .node = report_node,
    .attempt = report_attempt,
    .holds_run_order = holds_run_order,
    .run = run_attempt,
    .stop = stop_attempt,
    .remove = remove_attempt,
    .resize = resize_attempt,
    .abandon = abandon_pods,
    .forget = forget_attempt,
    .open_log = open_log,
    .resume_log = pod_log_resume,
    .close_log = pod_log_close,
    .destroy = destroy,
};

static json_t *read_namespaces(const struct kubernetes_options *options, struct error *error)
{
    json_auto_t *namespaces = json_array();
    for (size_t index = 0; index < options->namespace_count; index++) {
        const char *name = options->namespaces[index];
        if (!text_equal(name, "*") && name_check(NAME_DNS_LABEL, name, "--namespace", error) < 0)
            return NULL;
        if (!tree_contains_string(namespaces, name))
            json_array_append_new(namespaces, json_string(name));
    }
    if (tree_contains_string(namespaces, "*"))
        return json_pack("[s]", "*");
    return options->namespace_count ? json_incref(namespaces) : json_pack("[s]", "default");
}

static struct kube_client *connect_to_cluster(struct event_base *loop,
                                              const struct kubernetes_options *options,
                                              struct error *error)
{
    struct kubeconfig_options source = {options->kubeconfig, options->context,
                                        options->allow_insecure};
    bool in_pod = !text_is_empty(getenv("KUBERNETES_SERVICE_HOST"));
    SCOPED(kubeconfig_release)
    struct kubeconfig *config = in_pod && !source.path && !source.context
                                    ? kubeconfig_in_cluster(error)
                                    : kubeconfig_load(&source, error);
    struct kube_client *client = config ? kube_client_create(loop, config, error) : NULL;
    if (client)
        kube_client_drop_managed_fields(client);
    return client;
}

struct backend *kubernetes_backend_create(struct event_base *loop,
                                          const struct kubernetes_options *options,
                                          struct error *error)
{
    const char *queue = text_is_empty(options->local_queue) ? NULL : options->local_queue;
    if (queue && name_check(NAME_LABEL_VALUE, queue, "--local-queue", error) < 0)
        return NULL;
    json_auto_t *namespaces = read_namespaces(options, error);
    struct kube_client *client = namespaces ? connect_to_cluster(loop, options, error) : NULL;
    if (!client)
        return NULL;

    struct kubernetes *cluster = memory_allocate(sizeof *cluster);
    cluster->backend.operations = &operations;
    cluster->namespaces = json_incref(namespaces);
    cluster->local_queue = text_copy(queue);
    cluster->client = client;
    cluster->inventory =
        inventory_create((struct inventory_listener){cluster, node_changed, group_changed});
    cluster->attempts = attempts_create(&(struct attempts_options){
        .client = client,
        .inventory = cluster->inventory,
        .namespaces = namespaces,
        .local_queue = cluster->local_queue,
        .create_timeout = CREATE_TIMEOUT_MS,
        .context = cluster,
        .changed = attempt_changed,
    });
    cluster->survey = survey_create(&(struct survey_options){
        .client = client,
        .inventory = cluster->inventory,
        .attempts = cluster->attempts,
        .namespaces = namespaces,
        .context = cluster,
        .changed = cluster_changed,
    });
    return &cluster->backend;
}
