#include "worker-agent/simulated/simulated.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/base/map.h"
#include "common/base/text.h"
#include "worker-agent/backend/description.h"
#include "worker-agent/backend/node_options.h"
#include "worker-agent/simulated/simulated_attempt.h"
#include "worker-agent/simulated/simulated_log.h"

#define DEFAULT_RESOURCES "cpu=64,memory=512Gi"

struct simulated {
    struct backend backend;
    struct simulated_host host;
    /* What all nodes have in common. */
    json_t *labels;
    json_t *taints;
    struct requests resources;
    struct map *attempts; /* by ID */
};

static struct simulated *cluster_of(struct backend *backend)
{
    return (struct simulated *)backend;
}

static void notify(struct backend *backend, const char *id)
{
    backend->listener.attempt_changed(backend->listener.context, id);
}

/* Only an order to run starts one that is new. */
static struct simulated_attempt *take_order(struct backend *backend, const struct order *order,
                                            bool starts)
{
    struct simulated *cluster = cluster_of(backend);
    struct simulated_attempt *attempt = map_get(cluster->attempts, order->subject.id);
    if (!attempt) {
        attempt = simulated_attempt_create(&cluster->host, order, starts);
        map_put(cluster->attempts, order->subject.id, attempt);
    }
    notify(backend, order->subject.id);
    return attempt;
}

static void run_attempt(struct backend *backend, const struct order *order)
{
    take_order(backend, order, true);
}

static void stop_attempt(struct backend *backend, const struct order *order)
{
    simulated_attempt_stop(take_order(backend, order, false), order);
}

static void resize_attempt(struct backend *backend, const struct order *order)
{
    struct simulated_attempt *attempt = map_get(cluster_of(backend)->attempts, order->subject.id);
    if (!attempt)
        return;
    simulated_attempt_resize(attempt, order);
    notify(backend, order->subject.id);
}

static void abandon_pods(struct backend *backend, const struct order *order)
{
    struct simulated_attempt *attempt = map_get(cluster_of(backend)->attempts, order->subject.id);
    if (!attempt)
        return;
    simulated_attempt_abandon(attempt, order);
    notify(backend, order->subject.id);
}

static void on_node_changed(void *context, const char *name)
{
    const struct backend *backend = context;
    backend->listener.node_changed(backend->listener.context, name);
}

static void on_faults_edited(void *context)
{
    MAP_EACH (struct simulated_attempt, attempt, cluster_of(context)->attempts)
        simulated_attempt_follow_faults(attempt);
}

static void forget_attempt(struct backend *backend, const char *id)
{
    struct simulated_attempt *attempt = map_remove(cluster_of(backend)->attempts, id);
    if (attempt)
        simulated_attempt_destroy(attempt);
}

static bool report_attempt(struct backend *backend, const char *id, bool with_origin,
                           struct attempt_report *report)
{
    const struct simulated_attempt *attempt = map_get(cluster_of(backend)->attempts, id);
    if (attempt)
        *report = simulated_attempt_report(attempt, with_origin);
    return attempt != NULL;
}

static bool holds_run_order(struct backend *backend, const char *id)
{
    return map_get(cluster_of(backend)->attempts, id) != NULL;
}

static bool report_node(struct backend *backend, const char *name, struct node_report *report)
{
    const struct simulated *cluster = cluster_of(backend);
    enum node_fault_kind fault = node_faults_get(cluster->host.faults, name).kind;
    if (!node_faults_names_node(name, cluster->host.node_count) || fault == NODE_FAULT_DELETED)
        return false;
    *report = (struct node_report){.name = text_copy(name),
                                   .labels = json_copy(cluster->labels),
                                   .taints = json_incref(cluster->taints),
                                   .ready = fault != NODE_FAULT_LOST,
                                   .allocatable = requests_copy(&cluster->resources),
                                   .free = requests_copy(&cluster->resources)};
    tree_set_string(report->labels, name, "kubernetes.io/hostname");
    return true;
}

static const char *identity(struct backend *backend)
{
    (void)backend;
    return "simulated";
}

static struct cluster_report describe(struct backend *backend)
{
    (void)backend;
    struct cluster_report description =
        description_create("simulated", NULL, "This cluster is simulated: nothing really runs.");
    description.resizes = description.watches_stalls = description.abandons_pods = true;
    return description;
}

static void announce(struct backend *backend)
{
    const struct simulated *cluster = cluster_of(backend);
    for (int64_t index = 0; index < cluster->host.node_count; index++) {
        SCOPED_FREE char *name = text_format(SIMULATED_NODE_PREFIX "%" PRId64, index);
        on_node_changed(backend, name);
    }
    MAP_EACH (struct simulated_attempt, attempt, cluster->attempts)
        notify(backend, attempt_cursor.key);
}

static struct backend_log *open_log(struct backend *backend, const struct order *order,
                                    struct backend_log_reader reader, struct error *error)
{
    const struct simulated *cluster = cluster_of(backend);
    return simulated_log_open(cluster->host.loop, cluster->attempts, order, reader, error);
}

static void destroy(struct backend *backend)
{
    struct simulated *cluster = cluster_of(backend);
    map_destroy(cluster->attempts, simulated_attempt_destroy);
    node_faults_destroy(cluster->host.faults);
    json_decref(cluster->labels);
    json_decref(cluster->taints);
    requests_release(&cluster->resources);
    free(cluster);
}

static const struct backend_operations operations = {
    .identity = identity,
    .announce = announce,
    .describe = describe,
    .node = report_node,
    .attempt = report_attempt,
    .holds_run_order = holds_run_order,
    .run = run_attempt,
    .stop = stop_attempt,
    .remove = stop_attempt,
    .resize = resize_attempt,
    .abandon = abandon_pods,
    .forget = forget_attempt,
    .open_log = open_log,
    .resume_log = simulated_log_resume,
    .close_log = simulated_log_close,
    .destroy = destroy,
};

struct backend *simulated_backend_create(struct event_base *loop,
                                         const struct simulated_options *options,
                                         struct error *error)
{
    if (options->nodes < 1 || options->nodes > SIMULATED_NODE_LIMIT) {
        error_set(error, ERROR_INVALID, "--nodes must be from 1 to %d", SIMULATED_NODE_LIMIT);
        return NULL;
    }
    json_auto_t *allocatable = json_pack("{ss}", "pods", "110");
    json_auto_t *labels =
        json_pack("{ss ss}", "kubernetes.io/os", "linux", "kubernetes.io/arch", "amd64");
    json_auto_t *taints = json_array();
    const char *resources = options->resources ? options->resources : DEFAULT_RESOURCES;
    if (node_options_resources(resources, allocatable, error) < 0 ||
        node_options_labels(options->labels, labels, error) < 0 ||
        node_options_taints(options->taints, taints, error) < 0)
        return NULL;

    struct simulated *cluster = memory_allocate(sizeof *cluster);
    *cluster = (struct simulated){.backend.operations = &operations,
                                  .host = {.loop = loop,
                                           .node_count = options->nodes,
                                           .listener = &cluster->backend.listener},
                                  .labels = TAKE(labels),
                                  .taints = TAKE(taints),
                                  .resources = requests_decode(allocatable),
                                  .attempts = map_create()};
    if (!options->faults)
        return &cluster->backend;
    struct node_faults_listener listener = {cluster, on_node_changed, on_faults_edited};
    cluster->host.faults =
        node_faults_watch(loop, options->faults, options->nodes, listener, error);
    if (cluster->host.faults)
        return &cluster->backend;
    destroy(&cluster->backend);
    return NULL;
}
