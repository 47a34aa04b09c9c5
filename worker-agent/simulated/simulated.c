#include "worker-agent/simulated/simulated.h"

#include <inttypes.h>
#include <stdlib.h>

#include "adapters/pod_sets.h"
#include "common/base/clock.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "common/model/marks.h"
#include "worker-agent/backend/description.h"
#include "worker-agent/backend/node_options.h"
#include "worker-agent/backend/order.h"

#define NODE_PREFIX "node-"
#define DEFAULT_RESOURCES "cpu=64,memory=512Gi"
#define LONGEST_SECONDS 1e9

enum {
    LOG_POLL_MS = 100
};

struct simulated {
    struct backend backend;
    struct event_base *loop;
    int64_t node_count;
    json_t *node; /* what all nodes have in common */
    struct map *attempts;
};

struct attempt {
    struct simulated *cluster;
    char *id;
    json_t *origin;
    json_t *report;
    int64_t started;
    int64_t duration;
    /* Only while it runs. */
    json_t *mirror;
    struct timer *timer;
};

struct backend_log {
    struct simulated *cluster;
    struct backend_log_reader reader;
    json_t *order;
    bool begun;
    struct timer *timer;
};

static struct simulated *cluster_of(struct backend *backend)
{
    return (struct simulated *)backend;
}

static void notify(const struct attempt *attempt)
{
    const struct backend_listener *listener = &attempt->cluster->backend.listener;
    listener->attempt_changed(listener->context, attempt->id);
}

static void stop_running(struct attempt *attempt)
{
    timer_destroy(TAKE(attempt->timer));
    json_decref(TAKE(attempt->mirror));
}

static void attempt_destroy(void *value)
{
    struct attempt *attempt = value;
    stop_running(attempt);
    json_decref(attempt->origin);
    json_decref(attempt->report);
    free(attempt->id);
    free(attempt);
}

static struct attempt *attempt_add(struct simulated *cluster, const json_t *order)
{
    struct attempt *attempt = memory_allocate(sizeof *attempt);
    attempt->cluster = cluster;
    attempt->id = text_copy(tree_string(order, "id"));
    attempt->origin = order_origin(order);
    map_put(cluster->attempts, attempt->id, attempt);
    return attempt;
}

static void set_state(struct attempt *attempt, enum job_state state, int64_t now)
{
    json_t *report = attempt->report;
    tree_set_string(report, job_state_name(state), "state");
    tree_set(report, json_boolean(state == JOB_SUCCEEDED), "quiet");
    tree_set(report,
             adapter_simulate_status(adapter_of(attempt->mirror), attempt->mirror, state,
                                     attempt->started, now),
             "status");
}

static void finish(void *context)
{
    struct attempt *attempt = context;
    set_state(attempt, JOB_SUCCEEDED, attempt->started + attempt->duration);
    TREE_EACH_ITEM (pod, tree_get(attempt->report, "pods")) {
        tree_set_string(pod, "Succeeded", "phase");
        tree_set(pod, json_integer(0), "exitCode");
        tree_remove(pod, "requests");
    }
    stop_running(attempt);
    notify(attempt);
}

static json_t *make_pod(const char *job, const json_t *pod_set, int64_t index, const char *node)
{
    const char *set = tree_string(pod_set, "name");
    return json_pack("{so ss s[s] ss ss sO*}", "name",
                     json_sprintf("%s-%s-%" PRId64, job, set, index), "podSet", set, "containers",
                     "main", "node", node, "phase", "Running", "requests",
                     tree_get(pod_set, "requests"));
}

static json_t *make_pods(const struct simulated *cluster, const json_t *order)
{
    json_t *pods = json_array();
    const char *job = tree_string(order, "name");
    TREE_EACH_ITEM (pod_set, tree_get(order, "placement", "podSets")) {
        int64_t index = 0;
        TREE_EACH_MEMBER (node, count, tree_get(pod_set, "nodes"))
            for (int64_t left = tree_as_integer(count, 0); left > 0; left--)
                json_array_append_new(pods, make_pod(job, pod_set, index++, node));
        /* Pods with no forecast take the nodes in turn. */
        for (; index < tree_integer(pod_set, 0, "count"); index++) {
            SCOPED_FREE char *node =
                text_format(NODE_PREFIX "%" PRId64, index % cluster->node_count);
            json_array_append_new(pods, make_pod(job, pod_set, index, node));
        }
    }
    return pods;
}

/* False if that would take `total` past POD_LIMIT. */
static bool add_pods(int64_t *total, const json_t *count)
{
    int64_t more = tree_as_integer(count, 0);
    return more >= 0 && more <= POD_LIMIT && (*total += more) <= POD_LIMIT;
}

/* Every pod takes memory here, so the order's numbers are not taken on trust. */
static int check_size(const json_t *order, struct error *error)
{
    int64_t wanted = 0;
    int64_t forecast = 0;
    bool fits = true;
    TREE_EACH_ITEM (pod_set, tree_get(order, "placement", "podSets")) {
        fits = fits && add_pods(&wanted, tree_get(pod_set, "count"));
        TREE_EACH_MEMBER (node, count, tree_get(pod_set, "nodes"))
            fits = fits && add_pods(&forecast, count);
    }
    return fits ? 0 : error_field(error, "placement", "must have 0 to %d pods", POD_LIMIT);
}

static int read_duration(const json_t *mirror, int64_t *duration, struct error *error)
{
    const char *text = tree_string(mirror, "metadata", "annotations", ANNOTATION_SIMULATED_SECONDS);
    char *end;
    double seconds = strtod(text, &end);
    if (*end != '\0' || !(seconds >= 0 && seconds <= LONGEST_SECONDS))
        return error_field(error, "metadata.annotations[" ANNOTATION_SIMULATED_SECONDS "]",
                           "\"%s\" is not a number of seconds from 0 to %.0f", text,
                           LONGEST_SECONDS);
    *duration = (int64_t)(seconds * 1000);
    return 0;
}

static int start(struct attempt *attempt, const json_t *order, struct error *error)
{
    json_t *mirror = tree_get(order, "mirror");
    if (!adapter_of(mirror))
        return error_set(error, ERROR_INVALID, "this agent does not know the kind %s",
                         tree_string(order, "kind"));
    if (check_size(order, error) < 0 || read_duration(mirror, &attempt->duration, error) < 0)
        return -1;
    int64_t now = clock_now();
    int64_t resumed = tree_is_true(order, "created") ? tree_integer(order, 0, "startedAt") : 0;
    attempt->started = resumed > 0 && resumed < now ? resumed : now;
    attempt->mirror = json_incref(mirror);
    attempt->report = json_pack("{ss ss so}", "id", attempt->id, "mirror", "present", "pods",
                                make_pods(attempt->cluster, order));
    int64_t left = attempt->started + attempt->duration - now;
    bool ends = adapter_ends(adapter_of(mirror));
    if (ends && left <= 0) {
        finish(attempt);
        return 0;
    }
    set_state(attempt, JOB_RUNNING, now);
    attempt->timer = timer_new(attempt->cluster->loop, finish, attempt);
    if (ends)
        timer_start(attempt->timer, left);
    return 0;
}

static void run_attempt(struct backend *backend, const json_t *order)
{
    struct simulated *cluster = cluster_of(backend);
    struct attempt *attempt = map_get(cluster->attempts, tree_string(order, "id"));
    struct error error;
    if (!attempt) {
        attempt = attempt_add(cluster, order);
        if (start(attempt, order, &error) < 0)
            attempt->report = order_report_gone(attempt->id, &error);
    }
    notify(attempt);
}

static void stop_pods(struct attempt *attempt)
{
    TREE_EACH_ITEM (pod, tree_get(attempt->report, "pods")) {
        tree_set_string(pod, "Failed", "phase");
        tree_set_string(pod, "Stopped", "reason");
        tree_set(pod, json_true(), "terminating");
        tree_remove(pod, "requests");
    }
    tree_set(attempt->report, json_true(), "quiet");
}

static void end_attempt(struct simulated *cluster, const json_t *order, bool keep_logs)
{
    struct attempt *attempt = map_get(cluster->attempts, tree_string(order, "id"));
    if (!attempt)
        attempt = attempt_add(cluster, order);
    if (!keep_logs || !attempt->report) {
        json_decref(attempt->report);
        attempt->report = order_report_gone(attempt->id, NULL);
    } else if (!tree_is_true(attempt->report, "quiet")) {
        stop_pods(attempt);
    }
    stop_running(attempt);
    notify(attempt);
}

static void stop_attempt(struct backend *backend, const json_t *order)
{
    end_attempt(cluster_of(backend), order, true);
}

static void remove_attempt(struct backend *backend, const json_t *order)
{
    end_attempt(cluster_of(backend), order, false);
}

static void forget_attempt(struct backend *backend, const char *id)
{
    struct attempt *attempt = map_remove(cluster_of(backend)->attempts, id);
    if (attempt)
        attempt_destroy(attempt);
}

static json_t *report_attempt(struct backend *backend, const char *id, bool with_origin)
{
    const struct attempt *attempt = map_get(cluster_of(backend)->attempts, id);
    if (!attempt)
        return NULL;
    if (!with_origin)
        return json_incref(attempt->report);
    json_t *report = json_copy(attempt->report);
    json_object_set(report, "origin", attempt->origin);
    return report;
}

static json_t *report_node(struct backend *backend, const char *name)
{
    const struct simulated *cluster = cluster_of(backend);
    int64_t index;
    if (!text_starts_with(name, NODE_PREFIX) ||
        !text_to_integer(name + sizeof NODE_PREFIX - 1, &index) || index < 0 ||
        index >= cluster->node_count)
        return NULL;
    json_t *node = json_deep_copy(cluster->node);
    tree_set_string(node, name, "name");
    tree_set_string(node, name, "labels", "kubernetes.io/hostname");
    return node;
}

static const char *identity(struct backend *backend)
{
    (void)backend;
    return "simulated";
}

static json_t *describe(struct backend *backend)
{
    (void)backend;
    return description_create("simulated", NULL, "This cluster is simulated: nothing really runs.");
}

static void announce(struct backend *backend)
{
    const struct simulated *cluster = cluster_of(backend);
    for (int64_t index = 0; index < cluster->node_count; index++) {
        SCOPED_FREE char *name = text_format(NODE_PREFIX "%" PRId64, index);
        backend->listener.node_changed(backend->listener.context, name);
    }
    MAP_EACH (struct attempt, attempt, cluster->attempts)
        notify(attempt);
}

/* The log has one line for the start and one for the end, each with its instant. */
static void write_line(struct backend_log *log, int64_t instant, int64_t lines_after,
                       const char *text)
{
    int64_t tail = log->begun ? -1 : tree_integer(log->order, -1, "tailLines");
    if ((tail >= 0 && lines_after >= tail) || instant < order_log_since(log->order))
        return;
    SCOPED(buffer_release) struct buffer line = {0};
    if (tree_is_true(log->order, "timestamps"))
        buffer_format(&line, "%s ", clock_format(instant).text);
    buffer_format(&line, "simulated pod %s %s\n", tree_string(log->order, "pod"), text);
    log->reader.write(log->reader.context, line.bytes, line.length);
}

static void advance_log(void *context)
{
    struct backend_log *log = context;
    const struct attempt *attempt = map_get(log->cluster->attempts, tree_string(log->order, "id"));
    bool succeeded = attempt && text_equal(tree_string(attempt->report, "state"), "Succeeded");
    if (attempt && !log->begun)
        write_line(log, attempt->started, succeeded ? 1 : 0, "started");
    if (succeeded)
        write_line(log, attempt->started + attempt->duration, 0, "succeeded");
    log->begun = true;
    if (attempt && attempt->timer && tree_is_true(log->order, "follow"))
        timer_start(log->timer, LOG_POLL_MS);
    else
        log->reader.end(log->reader.context, NULL);
}

static struct backend_log *open_log(struct backend *backend, const json_t *order,
                                    struct backend_log_reader reader, struct error *error)
{
    struct simulated *cluster = cluster_of(backend);
    const struct attempt *attempt = map_get(cluster->attempts, tree_string(order, "id"));
    const char *pod = tree_string(order, "pod");
    if (!attempt || !tree_find(tree_get(attempt->report, "pods"), "name", pod)) {
        error_set(error, ERROR_NOT_FOUND, "the simulated cluster has no pod \"%s\"", pod);
        return NULL;
    }
    if (tree_is_true(order, "previous")) {
        error_set(error, ERROR_BAD_REQUEST, "the simulated pod \"%s\" has not restarted", pod);
        return NULL;
    }
    struct backend_log *log = memory_allocate(sizeof *log);
    *log = (struct backend_log){cluster, reader, json_deep_copy(order), false,
                                timer_new(cluster->loop, advance_log, log)};
    timer_start(log->timer, 0);
    return log;
}

static void resume_log(struct backend_log *log)
{
    (void)log; /* two lines never need to pause */
}

static void close_log(struct backend_log *log)
{
    timer_destroy(log->timer);
    json_decref(log->order);
    free(log);
}

static void destroy(struct backend *backend)
{
    struct simulated *cluster = cluster_of(backend);
    map_destroy(cluster->attempts, attempt_destroy);
    json_decref(cluster->node);
    free(cluster);
}

static const struct backend_operations operations = {
    .identity = identity,
    .announce = announce,
    .describe = describe,
    .node = report_node,
    .attempt = report_attempt,
    .run = run_attempt,
    .stop = stop_attempt,
    .remove = remove_attempt,
    .forget = forget_attempt,
    .open_log = open_log,
    .resume_log = resume_log,
    .close_log = close_log,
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
    json_auto_t *node = json_pack("{s{ss ss} s[] sb sb s{ss}}", "labels", "kubernetes.io/os",
                                  "linux", "kubernetes.io/arch", "amd64", "taints", "ready", 1,
                                  "unschedulable", 0, "allocatable", "pods", "110");
    json_t *allocatable = tree_get(node, "allocatable");
    const char *resources = options->resources ? options->resources : DEFAULT_RESOURCES;
    if (node_options_resources(resources, allocatable, error) < 0 ||
        node_options_labels(options->labels, tree_get(node, "labels"), error) < 0 ||
        node_options_taints(options->taints, tree_get(node, "taints"), error) < 0)
        return NULL;
    json_object_set(node, "free", allocatable);

    struct simulated *cluster = memory_allocate(sizeof *cluster);
    *cluster = (struct simulated){.backend.operations = &operations,
                                  .loop = loop,
                                  .node_count = options->nodes,
                                  .node = TAKE(node),
                                  .attempts = map_create()};
    return &cluster->backend;
}
